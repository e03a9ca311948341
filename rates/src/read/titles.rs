//! Which row has the column titles, and which column is which.

use catalogue::rates::{Column, Format};
use catalogue::sheet::{Fault, shown, title};
use csv::StringRecord;
use money::Currency;

use super::currency::{self, Mark};

// Each list has the surest title first.
const PREFIX: &str = "prefix prefixes numberprefix dialprefix dialingprefix diallingprefix \
    e164prefix e164 destinationprefix destinationcode destinationcodes prefixcode vorwahl präfix \
    préfixe prefijo prefisso";
/// A whole prefix in some sheets, and only the country's part in others.
const DIAL_CODE: &str = "dialcode dialcodes dialingcode diallingcode code codes";
const CALLING_CODE: &str = "callingcode countryprefix countrydialcode countrycallingcode \
    countrycode cc";
const AREA_CODE: &str = "areacode areacodes ndc nationaldestinationcode citycode citycodes";
const MCC: &str = "mcc mobilecountrycode";
const MNC: &str = "mnc mncs mobilenetworkcode";
const MCC_MNC: &str = "mccmnc mccmncs mccmnccode plmn plmnid hni e212 nnc";
const COUNTRY: &str = "country countryname destination destinationname land pays país paese \
    countryiso iso iso2";
const CURRENCY: &str = "currency currencycode curr cur ccy währung devise moneda valuta";
const EFFECTIVE: &str = "effectivedate effectivefrom effective effectivedatetime dateeffective \
    effdate effectivesince effectiveon validfrom validfromdate validsince startdate fromdate \
    activefrom gültigab";
const TIME: &str = "effectivetime starttime time";
const STATUS: &str = "status ratestatus changetype change action comment comments remark \
    remarks note notes";

const PRICE: &str = "price prices rate rates cost costs tariff fee charge preis prix precio prezzo";
/// Words that leave a price's title a price's title.
const BESIDE_PRICE: &str = "current per sms mt message msg part segment unit in your net buy buying \
    sell selling outbound standard us";
/// Of two prices, these mark the one that is meant.
const NEW: &str = "new future next upcoming updated revised";
/// A title with one word of each list, and otherwise only those of a price, is the effective date.
const STARTS: [&str; 2] = [
    "effective eff valid validity start activation active implementation apply applicable change",
    "date datetime from since on as of",
];
const ZONES: &str = "utc gmt cet cest eet eest";

#[derive(Debug)]
pub(super) struct Titles {
    /// How many rows are above them.
    pub depth: usize,
    pub cells: StringRecord,
    pub prefix: Option<usize>,
    pub calling_code: Option<usize>,
    /// The rest of the prefix, where that column has only the country's part.
    pub area_code: Option<usize>,
    pub mcc: Option<usize>,
    pub mnc: Option<usize>,
    pub mcc_mnc: Option<usize>,
    pub country: Option<usize>,
    pub price: usize,
    pub currency: Option<usize>,
    pub effective: Option<usize>,
    pub time: Option<usize>,
    /// Those in which a row may say that it is withdrawn.
    pub statuses: Vec<usize>,
}

/// Why a row will not do as the titles.
#[derive(Debug)]
pub(super) struct Miss {
    /// How many of its cells are known titles.
    known: usize,
    cause: String,
}

impl Miss {
    /// Whether the row is a rate sheet's titles, though they do not say enough.
    pub fn is_near(&self) -> bool {
        self.known > 1
    }
}

impl From<Miss> for Fault {
    fn from(miss: Miss) -> Self {
        Self::of_file(miss.cause)
    }
}

/// Orders the attempts at finding titles, the best last.
pub(super) fn likelihood(found: &Result<Titles, Miss>) -> (bool, usize) {
    match found {
        Ok(titles) => (true, titles.cells.len()),
        Err(miss) => (false, miss.known),
    }
}

impl Titles {
    pub fn find(
        top: &[StringRecord],
        format: &Format,
        currency: Option<Currency>,
    ) -> Result<Self, Miss> {
        let mut nearest = Miss {
            known: 0,
            cause: "has no row of column titles; add one, like Prefix,Country,Price,Currency"
                .into(),
        };
        if top.iter().flatten().all(|cell| cell.trim().is_empty()) {
            nearest.cause = "is empty".into();
        }
        for (depth, cells) in top.iter().enumerate() {
            match Self::of(depth, cells, format, currency) {
                Ok(titles) => return Ok(titles),
                Err(miss) if miss.known > nearest.known => nearest = miss,
                Err(_) => {}
            }
        }
        Err(nearest)
    }

    fn of(
        depth: usize,
        cells: &StringRecord,
        format: &Format,
        currency: Option<Currency>,
    ) -> Result<Self, Miss> {
        let mapped = |column| format.columns.iter().find(|it| it.0 == column).map(|it| &it.1);
        let titled = |wanted: &str| {
            let exact = cells.iter().position(|it| it.trim() == wanted.trim());
            exact.or_else(|| cells.iter().position(|it| title(it) == title(wanted)))
        };
        let taken = Vec::from_iter(format.columns.iter().filter_map(|it| titled(&it.1)));
        let plain = Vec::from_iter(cells.iter().map(plain));
        let usual = |names: &str| {
            let free = |name| (0..plain.len()).find(|at| plain[*at] == name && !taken.contains(at));
            names.split(' ').find_map(free)
        };
        let find = |column, names| mapped(column).map_or_else(|| usual(names), |it| titled(it));

        // A title that has a word of each list, and no other but those of a price.
        let worded = |lists: &[&str]| {
            let is_known = |word: &String| {
                [PRICE, BESIDE_PRICE, NEW, "time"].iter().chain(lists).any(|it| has(it, word))
            };
            (0..cells.len()).filter(|at| !taken.contains(at)).find(|at| {
                let words = words(bare(&cells[*at]));
                let words = Vec::from_iter(words.iter().take_while(|it| !has(ZONES, it)));
                lists.iter().all(|list| words.iter().any(|it| has(list, it)))
                    && words.into_iter().all(is_known)
            })
        };

        let (mut prefix, dial_code) = (find(Column::Prefix, PREFIX), usual(DIAL_CODE));
        let (mut calling_code, mut area_code) = (usual(CALLING_CODE), None);
        let (mut mcc, mut mnc) = (find(Column::Mcc, MCC), find(Column::Mnc, MNC));
        let mut mcc_mnc = find(Column::MccMnc, MCC_MNC);
        // Whoever names a column of one kind wants prices to go by it.
        if [Column::Mcc, Column::Mnc, Column::MccMnc].into_iter().any(|it| mapped(it).is_some()) {
            prefix = prefix.filter(|_| mapped(Column::Prefix).is_some());
        } else if mapped(Column::Prefix).is_some() {
            (mcc, mnc, mcc_mnc) = (None, None, None);
        }
        if prefix.or(mcc).or(mcc_mnc).is_some() {
            calling_code = calling_code.or(dial_code);
        } else if dial_code.and(calling_code).is_some() {
            prefix = dial_code;
        // Beside a network's code, a "country code" may as well be an MCC.
        } else if mnc.or(usual("networkcode")).is_none() {
            prefix = dial_code.or(calling_code.take());
            area_code = prefix.and(usual(AREA_CODE));
            prefix = prefix.or_else(|| usual("destination"));
        }
        let prices = match mapped(Column::Price) {
            Some(wanted) => Vec::from_iter(titled(wanted)),
            None => price_columns(cells, currency),
        };
        let country = find(Column::Country, COUNTRY).filter(|it| Some(*it) != prefix);
        let currency = find(Column::Currency, CURRENCY).or_else(|| worded(&["currency"]));

        let all = [prefix, mcc, mnc, mcc_mnc, country, currency, prices.first().copied()];
        let miss = |cause: String| Miss { known: all.iter().flatten().count(), cause };
        let lacks = |what: &str, mend: &str| {
            let titles = cells.iter().filter(|it| !it.trim().is_empty()).take(20).map(shown);
            let titles = Vec::from_iter(titles).join(", ");
            miss(format!("has no {what} among its titles ({titles}); {mend}"))
        };
        if let Some((_, wanted)) = format.columns.iter().find(|it| titled(&it.1).is_none()) {
            return Err(lacks(&shown(wanted), "correct the account's rates.columns"));
        }
        if prefix.or(mcc).or(mcc_mnc).is_none() {
            let mend = "call one column Prefix, MCC or MCCMNC, or map it, like \
                        columns = { prefix = \"TITLE\" }";
            return Err(lacks("prefix or MCC", mend));
        }
        let price = match prices[..] {
            [price] => price,
            [] => {
                let mend = r#"call one column Price, or map it: columns = { price = "TITLE" }"#;
                return Err(lacks("price", mend));
            }
            [one, other, ..] => {
                let (one, other) = (shown(&cells[one]), shown(&cells[other]));
                return Err(miss(format!(
                    "has two columns of prices, {one} and {other}; remove one, or choose: \
                     columns = {{ price = {other} }}"
                )));
            }
        };
        let effective = find(Column::Effective, EFFECTIVE).or_else(|| worded(&STARTS));
        let statuses = match mapped(Column::Status) {
            Some(wanted) => Vec::from_iter(titled(wanted)),
            None => STATUS.split(' ').filter_map(usual).collect(),
        };
        Ok(Self {
            depth,
            cells: cells.clone(),
            prefix,
            calling_code,
            area_code,
            mcc,
            mnc,
            mcc_mnc,
            country,
            price,
            currency,
            effective: effective.or_else(|| usual("date")),
            time: usual(TIME),
            statuses,
        })
    }

    /// Those of a row further down, if it has titles too.
    pub fn again(
        &self,
        cells: &StringRecord,
        format: &Format,
        ours: Option<Currency>,
    ) -> Option<Self> {
        let has_price = |cell| words(cell).iter().any(|it| has(PRICE, it));
        let may_be = cells.len() > 1 && *cells != self.cells && cells.iter().any(has_price);
        may_be.then(|| Self::of(0, cells, format, ours).ok())?
    }

    /// The columns that make a price.
    pub fn layout(&self) -> [Option<usize>; 8] {
        let Self { prefix, area_code, mcc, mnc, mcc_mnc, price, currency, effective, .. } = *self;
        [prefix, area_code, mcc, mnc, mcc_mnc, Some(price), currency, effective]
    }

    /// Those of the effective date and its time, the time's first.
    pub fn of_dates(&self) -> impl Iterator<Item = &str> {
        [self.time, self.effective].into_iter().flatten().map(|at| &self.cells[at])
    }

    /// A title that speaks of a time zone, like "Time zone" or "Effective (IST)".
    pub fn on_zone(&self) -> Option<&str> {
        let is_zone = |word: &str| {
            (3..=4).contains(&word.len()) && word.ends_with('T') && word == word.to_uppercase()
        };
        let named = self.of_dates().find(|it| currency::words(it).any(is_zone));
        named.or_else(|| self.cells.iter().find(|it| plain(it) == "timezone"))
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// Without what brackets or a time zone add.
fn plain(cell: &str) -> String {
    currency::words(&bare(cell).to_lowercase()).take_while(|it| !has(ZONES, it)).collect()
}

fn bare(cell: &str) -> &str {
    cell.split(['(', '[']).next().unwrap_or(cell)
}

/// A title's words, also where only capitals part them.
pub(super) fn words(cell: &str) -> Vec<String> {
    let (mut spaced, mut follows_small) = (String::new(), false);
    for c in cell.chars() {
        spaced.extend((follows_small && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        follows_small = c.is_lowercase();
    }
    currency::words(&spaced).map(Into::into).collect()
}

/// Of several, the new prices are meant, and those in the account's currency.
fn price_columns(cells: &StringRecord, account: Option<Currency>) -> Vec<usize> {
    let is_known = |word: &String| {
        has(PRICE, word)
            || has(BESIDE_PRICE, word)
            || has(NEW, word)
            || currency::is_cents(word)
            || Mark::of_word(word).is_some()
    };
    let titles = Vec::from_iter(cells.iter().map(words));
    let is_price = |at: &usize| {
        titles[*at].iter().any(|it| has(PRICE, it)) && titles[*at].iter().all(is_known)
    };
    let mut columns = Vec::from_iter((0..titles.len()).filter(is_price));
    let is_ours =
        |word: &str| Mark::of_word(word).zip(account).is_some_and(|(it, ours)| it.allows(ours));
    for is_meant in [&(|word: &str| has(NEW, word)) as &dyn Fn(&str) -> bool, &is_ours] {
        let has_word = |at: &usize| titles[*at].iter().any(|it| is_meant(it));
        if columns.iter().any(has_word) {
            columns.retain(has_word);
        }
    }
    columns
}
