//! Which country and mobile network a number belongs to, by the operator's prefix table.

use std::sync::Arc;

use csv::StringRecord;
use foldhash::HashMap;

use crate::error::Result;
use crate::item::Item;
use crate::prefix::{self, Pattern, PatternMap, PatternSet};
use crate::reader::{Place, Value};
use crate::sheet::{self, Layout, Sheet, shown};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Network {
    /// `MCC-MNC`, `MCC-` if the table gives no MNC, or empty.
    pub code: String,
    /// In upper case, or empty.
    pub country: String,
}

impl Network {
    /// Its country and its code, for people.
    pub fn names(&self) -> (Option<String>, Option<String>) {
        let filled = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        (filled(&self.country), filled(self.code.trim_end_matches('-')))
    }

    /// Its MCC and MNC.
    pub fn codes(&self) -> Option<(u16, Option<u16>)> {
        let (mcc, rest) = self.code.split_at_checked(3)?;
        Some((mcc.parse().ok()?, rest.get(1..)?.parse().ok()))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Networks {
    by_prefix: PatternMap<Arc<Network>>,
    /// Each code, and each `MCC-`.
    pub codes: PatternSet,
    pub countries: PatternSet,
}

/// Reads a table's rows, which share few networks.
#[derive(Default)]
struct Builder {
    networks: Networks,
    known: HashMap<Network, Arc<Network>>,
}

struct Columns {
    prefix: usize,
    mcc: Option<usize>,
    mnc: Option<usize>,
    /// Both in one.
    code: Option<usize>,
    country: Option<usize>,
    calling_code: Option<usize>,
}

impl Networks {
    /// Checks that a network or a country which the file names is among those `known`.
    pub fn expect(&self, known: &PatternSet, name: &str, place: &Place) -> Result<()> {
        // A stored version has passed this, and a removed supplier is read without the table.
        if self.by_prefix.is_empty() && place.version_key().is_none() {
            return Err(place.error(
                r#"needs a prefix table; add networks = { file = "PATH" } under [routing]"#,
            ));
        }
        if !known.has(name.as_bytes()) {
            place.warn(format!("no row of routing.networks has {name:?}, so it matches nothing"));
        }
        Ok(())
    }

    /// Also returns the length of the prefix that decided.
    pub fn of(&self, number: &[u8]) -> Option<(usize, &Network)> {
        self.by_prefix.fitting(number).next().map(|(length, network)| (length, &**network))
    }

    pub fn read(value: &Value) -> Result<Self> {
        let mut builder = Builder::default();
        if let Some(lines) = Item::stored_lines(value) {
            for line in lines {
                let (prefix, rest) = line.split_once(' ').unwrap_or((line, ""));
                let (code, country) = rest.split_once(' ').unwrap_or((rest, ""));
                let network = Network { code: code.into(), country: country.into() };
                builder.add(prefix, network).map_err(|fault| value.place.error(fault))?;
            }
            return Ok(builder.networks);
        }
        let sheet = Sheet::open(value)?
            .ok_or_else(|| value.place.error(r#"must name a table, like { file = "PATH" }"#))?;
        let layout = sheet.titled(|layout| Columns::of(layout).is_some());
        let Some((columns, layout)) = layout.and_then(|it| Some((Columns::of(&it)?, it))) else {
            return Err(sheet.error("needs a row of column titles, like prefix,mcc,mnc,country"));
        };
        let mut lines = Vec::new();
        sheet.each_row(&layout, |row| {
            let (prefix, network) = columns.read(row)?;
            lines.push(format!("{prefix} {} {}", network.code, network.country));
            builder.add(&prefix, network)
        })?;
        if lines.is_empty() {
            return Err(sheet.error("has no rows below its titles"));
        }
        value.place.stand_in(Item::lines(lines));
        Ok(builder.networks)
    }
}

impl Builder {
    fn add(&mut self, prefix: &str, network: Network) -> std::result::Result<(), String> {
        if !prefix::is_digits(prefix) {
            return Err(format!("{} is no prefix", shown(prefix)));
        }
        let Networks { by_prefix, codes, countries } = &mut self.networks;
        let network = self.known.entry(network).or_insert_with_key(|network| {
            let mcc = network.code.split_inclusive('-').next().unwrap_or("");
            codes.insert(Pattern::exact(mcc), ());
            codes.insert(Pattern::exact(&network.code), ());
            countries.insert(Pattern::exact(&network.country), ());
            network.clone().into()
        });
        match by_prefix.insert(Pattern::prefix(prefix), network.clone()) {
            Some(other) if other != *network => Err(format!(
                "an earlier row gives {prefix} to {}; keep one of the two",
                format!("{} {}", other.code, other.country).trim()
            )),
            _ => Ok(()),
        }
    }
}

impl Columns {
    fn of(layout: &Layout) -> Option<Self> {
        const PREFIX: &[&str] = &["prefix", "prefixes", "numberprefix", "e164", "e164prefix"];
        const ISO: &[&str] = &["iso", "iso2", "isocode", "countryiso", "isocountry", "iso3166"];
        let calling_code = layout.column(&["countrycode", "cc", "callingcode", "dialcode"]);
        let columns = Self {
            prefix: layout.column(PREFIX)?,
            mcc: layout.column(&["mcc", "mobilecountrycode"]),
            mnc: layout.column(&["mnc", "mobilenetworkcode"]),
            code: layout.column(&["mccmnc", "plmn", "hni"]),
            country: layout.column(ISO).or(layout.column(&["country", "countryname"])),
            calling_code,
        };
        columns.mcc.or(columns.code).or(columns.country).or(calling_code).map(|_| columns)
    }

    fn read(&self, row: &StringRecord) -> std::result::Result<(String, Network), String> {
        let cell = |column: Option<usize>| column.map_or("", |at| sheet::cell(row, at));
        let typed = sheet::ungrouped(cell(Some(self.prefix)))?;
        let prefix =
            prefix::normalise(typed.strip_suffix('*').unwrap_or(&typed)).ok_or_else(|| {
                format!("{} must be the digits that start a number", shown(cell(Some(self.prefix))))
            })?;

        // A "country code" is 44 in some tables, and GB in others.
        let (mut country, country_code) = (cell(self.country), cell(self.calling_code));
        match prefix::normalise(country_code) {
            Some(code) if !prefix.starts_with(code) => {
                return Err(format!("prefix {prefix} must start with its country code, {code}"));
            }
            None if country_code.starts_with(char::is_alphabetic) => country = country_code,
            _ => {}
        }
        if country.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
            return Err(format!("{} is garbled; save the file as CSV in UTF-8", shown(country)));
        }

        let code = match (cell(self.mcc), cell(self.mnc), cell(self.code)) {
            ("", "", "") => Some(String::new()),
            ("", "", both) => code(both.trim_end_matches(".0")),
            (mcc, mnc, _) => code_of(mcc.trim_end_matches(".0"), mnc.trim_end_matches(".0")),
        };
        let code = code.ok_or_else(|| {
            let typed = [self.mcc, self.mnc, self.code].map(cell).join(" ");
            format!("{} must be an MCC of three digits and an MNC of up to three", shown(&typed))
        })?;
        Ok((prefix.into(), Network { code, country: fold_country(country) }))
    }
}

pub(super) fn fold_country(country: &str) -> String {
    Vec::from_iter(country.split_whitespace()).join(" ").to_uppercase()
}

/// The code of a network typed like `234-15` or `23415`, or of all that share an MCC.
pub(super) fn code(typed: &str) -> Option<String> {
    let (mcc, mnc) = typed.split_once(['-', '/', ' ']).or(typed.split_at_checked(3))?;
    code_of(mcc, mnc).filter(|_| mcc.len() == 3)
}

/// Spreadsheets drop leading zeros, so 1, 01 and 001 are one MNC.
fn code_of(mcc: &str, mnc: &str) -> Option<String> {
    let number = |text: &str| text.parse::<u16>().ok().filter(|it| *it <= 999);
    match mnc {
        "" | "*" => Some(format!("{:03}-", number(mcc)?)),
        mnc => Some(format!("{:03}-{:02}", number(mcc)?, number(mnc)?)),
    }
}

pub(super) fn pattern(code: &str) -> Pattern {
    if code.ends_with('-') { Pattern::prefix(code) } else { Pattern::exact(code) }
}
