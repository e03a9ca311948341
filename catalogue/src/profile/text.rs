//! How a peer writes a message: alphabets, long messages, addresses, times and TLVs.

use sms::coding::{self, ClassForm, LAST_PLAIN};
use sms::number::{Country, Format};
use sms::{Alphabet, MAX_PARTS, Method, Shape};

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::{self, boolean, count, integer, one_of};

/// UCS-2 comes before the 8-bit alphabets, since more peers really take it.
const ALPHABETS: [(&str, Alphabet); 5] = [
    ("gsm", Alphabet::Gsm7),
    ("ucs2", Alphabet::Ucs2),
    ("latin1", Alphabet::Latin1),
    ("ascii", Alphabet::Ascii),
    ("binary", Alphabet::Binary),
];
const METHODS: [(&str, Method); 4] = [
    ("udh", Method::Udh),
    ("udh16", Method::Udh16),
    ("sar", Method::Sar),
    ("payload", Method::Payload),
];
const NUMBER_FORMATS: [(&str, Format); 4] = [
    ("international", Format::International),
    ("plus", Format::Plus),
    ("00", Format::Zeros),
    ("national", Format::National),
];
const VALIDITY_FORMATS: [(&str, ValidityFormat); 3] = [
    ("relative", ValidityFormat::Relative),
    ("absolute", ValidityFormat::Absolute),
    ("omit", ValidityFormat::Omit),
];
/// SMPP's two values for binary data.
const OCTETS: [u8; 2] = [0x04, 0x02];

/// A `None` leaves that aspect of a message as it came.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextProfile {
    /// The values that mean something else to this peer, lowest first.
    pub data_codings: Vec<(u8, Alphabet)>,
    /// What it may be sent, in order of preference.
    pub alphabets: Option<Vec<Alphabet>>,
    pub lacks_national_shifts: bool,
    pub class_form: Option<ClassForm>,
    pub shape: Shape,
    pub guess_udh: bool,
    pub country: Option<Country>,
    pub number_format: Option<Format>,
    pub source: AddressType,
    pub destination: AddressType,
    pub default_destination: Option<String>,
    pub validity_format: ValidityFormat,
    pub forward_tlvs: Option<Vec<u16>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AddressType {
    pub ton: Option<u8>,
    pub npi: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValidityFormat {
    #[default]
    Relative,
    Absolute,
    Omit,
}

impl TextProfile {
    /// The standard value for what this peer means by `data_coding`.
    pub fn read_data_coding(&self, data_coding: u8) -> u8 {
        self.meaning(data_coding).map_or(data_coding, Alphabet::data_coding)
    }

    /// This peer's value for a standard one. `None` if it has none, or does not take the alphabet.
    pub fn write_data_coding(&self, standard: u8) -> Option<u8> {
        let alphabet = Alphabet::of(standard);
        let is_taken = self.alphabets.as_ref().is_none_or(|taken| taken.contains(&alphabet));
        self.value_for(standard).filter(|_| is_taken || alphabet == Alphabet::Binary)
    }

    /// This peer's value for a standard one, whether or not it wants to be sent that alphabet.
    pub fn value_for(&self, standard: u8) -> Option<u8> {
        let alphabet = Alphabet::of(standard);
        if standard > LAST_PLAIN {
            return Some(self.class_form.map_or(standard, |form| coding::in_form(standard, form)));
        }
        let is_free = |value: &u8| self.meaning(*value).is_none();
        let named = self.data_codings.iter().find(|entry| entry.1 == alphabet).map(|entry| entry.0);
        let own = Some(standard).filter(is_free);
        match alphabet {
            Alphabet::Binary if OCTETS.contains(&standard) => {
                named.or(own).or(OCTETS.into_iter().find(is_free))
            }
            // Text in a coding that we cannot read, which no other value would describe.
            Alphabet::Binary => own,
            _ => named.or(own),
        }
    }

    /// The alphabets to try, in order, for a text that the peer cannot take as it is.
    pub fn conversions(&self) -> impl Iterator<Item = Alphabet> {
        let listed = self.alphabets.iter().flatten().copied();
        self.meaning(0).into_iter().chain(listed).chain(ALPHABETS.map(|(_, alphabet)| alphabet))
    }

    fn meaning(&self, data_coding: u8) -> Option<Alphabet> {
        self.data_codings.iter().find(|entry| entry.0 == data_coding).map(|entry| entry.1)
    }

    pub(crate) fn read(table: &Table) -> Result<Self> {
        let flag = |key| table.optional(key, boolean);
        let byte = |key| Ok(table.optional(key, integer(0..=255))?.map(|number| number as u8));
        let profile = Self {
            data_codings: table.optional("data_codings", data_codings)?.unwrap_or_default(),
            alphabets: table.optional("alphabets", alphabets)?,
            lacks_national_shifts: flag("national_shifts")? == Some(false),
            class_form: table.optional("class_form", class_form)?,
            shape: Shape {
                method: table
                    .optional("long_messages", |it| one_of(it, &METHODS))?
                    .unwrap_or_default(),
                is_packed: flag("packed")?.unwrap_or(false),
                max_bytes: table
                    .optional("max_bytes", count(70..=Shape::MAX_BYTES as u32))?
                    .unwrap_or(Shape::MAX_BYTES),
                max_parts: table
                    .optional("max_parts", count(1..=MAX_PARTS as u32))?
                    .unwrap_or(MAX_PARTS),
            },
            guess_udh: flag("guess_udh")?.unwrap_or(false),
            country: country(table)?,
            number_format: table.optional("number_format", |it| one_of(it, &NUMBER_FORMATS))?,
            source: AddressType { ton: byte("source_ton")?, npi: byte("source_npi")? },
            destination: AddressType {
                ton: byte("destination_ton")?,
                npi: byte("destination_npi")?,
            },
            default_destination: table
                .optional("default_destination", digits(1..=20, r#""70123""#))?,
            validity_format: table
                .optional("validity_format", |it| one_of(it, &VALIDITY_FORMATS))?
                .unwrap_or_default(),
            forward_tlvs: table.optional("forward_tlvs", tags)?,
        };
        profile.check(table)?;
        Ok(profile)
    }

    fn check(&self, table: &Table) -> Result<()> {
        if self.number_format == Some(Format::National) && self.country.is_none() {
            return Err(table.place_of("number_format").error(NEEDS_COUNTRY));
        }
        if table.place.dotted_key().starts_with("customers.") {
            for key in ["default_destination", "validity_format"] {
                if let Some(value) = table.get(key) {
                    value.place.warn("has an effect only in a supplier's profile");
                }
            }
        }
        Ok(())
    }
}

const NEEDS_COUNTRY: &str = r#"needs the peer's country; add a line like country_code = "44""#;

fn data_codings(value: &Value) -> Result<Vec<(u8, Alphabet)>> {
    let entries = value.entries();
    let entries =
        entries.ok_or_else(|| value.place.error(r#"must be a table, like { 0 = "latin1" }"#))?;
    let mut table = Vec::new();
    for (key, value) in entries {
        let number = key.strip_prefix("0x").map_or(key.parse(), |hex| u8::from_str_radix(hex, 16));
        let Some(number) = number.ok().filter(|number| *number <= LAST_PLAIN) else {
            return Err(value.place.error(
                "the key must be a data_coding from 0 to 15; higher ones mean the same to every peer",
            ));
        };
        if table.iter().any(|&(seen, _)| seen == number) {
            return Err(value.place.error("this data_coding is named twice; keep one of the two"));
        }
        table.push((number, one_of(&value, &ALPHABETS)?));
    }
    table.sort_by_key(|entry| entry.0);
    Ok(table)
}

fn alphabets(value: &Value) -> Result<Vec<Alphabet>> {
    value::non_empty_list(value, r#"["gsm", "ucs2"]"#)?
        .iter()
        .map(|it| one_of(it, &ALPHABETS))
        .collect()
}

fn class_form(value: &Value) -> Result<ClassForm> {
    match integer(0..=255)(value) {
        Ok(0x10) => Ok(ClassForm::General),
        Ok(0xF0) => Ok(ClassForm::Short),
        _ => Err(value.place.error("must be 0x10 or 0xF0, without quotes")),
    }
}

fn country(table: &Table) -> Result<Option<Country>> {
    let national_prefix = table.optional("national_prefix", digits(0..=3, r#""0""#))?;
    match table.optional("country_code", country_code)? {
        Some(code) => {
            Ok(Some(Country { code, national_prefix: national_prefix.unwrap_or("0".into()) }))
        }
        None if national_prefix.is_some() => {
            Err(table.place_of("national_prefix").error(NEEDS_COUNTRY))
        }
        None => Ok(None),
    }
}

fn country_code(value: &Value) -> Result<String> {
    let code = digits(1..=3, r#""44""#)(value)?;
    if code.starts_with('0') {
        return Err(value.place.error(r#"must not start with 0; write it like "44""#));
    }
    Ok(code)
}

/// A leading `+` is dropped.
fn digits(
    lengths: std::ops::RangeInclusive<usize>,
    example: &str,
) -> impl Fn(&Value) -> Result<String> {
    move |value| {
        let digits = value.toml.as_str().map(|text| text.strip_prefix('+').unwrap_or(text));
        let is_good =
            |it: &&str| lengths.contains(&it.len()) && it.bytes().all(|it| it.is_ascii_digit());
        digits.filter(is_good).map(str::to_owned).ok_or_else(|| {
            let most = lengths.end();
            value.place.error(format!("must be up to {most} digits in quotes, like {example}"))
        })
    }
}

fn tags(value: &Value) -> Result<Vec<u16>> {
    let tags = value::list(value, "[0x1400, 0x1401]")?;
    tags.iter().map(|tag| Ok(integer(0..=0xFFFF)(tag)? as u16)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, load, refusal, warnings};

    fn profile(keys: &str) -> TextProfile {
        let config = load(&format!("{CARRIER}profile = {{ {keys} }}"));
        config.catalogue.supplier("carrier").unwrap().profile.text.clone()
    }

    #[test]
    fn words_are_read_in_any_case_and_punctuation() {
        let read = profile("alphabets = ['Latin-1', 'UCS_2'], long_messages = 'UDH-16'");
        assert_eq!(read.alphabets, Some(vec![Alphabet::Latin1, Alphabet::Ucs2]));
        assert_eq!(read.shape.method, Method::Udh16);
    }

    #[test]
    fn a_value_that_is_written_for_a_peer_means_the_same_when_read_from_it() {
        for table in ["", "0 = 'latin1', 0x01 = 'gsm'", "4 = 'gsm'", "6 = 'binary', 8 = 'ascii'"] {
            let profile = profile(&format!("data_codings = {{ {table} }}"));
            for standard in 0..=255 {
                let written = profile.write_data_coding(standard);
                assert!(!table.is_empty() || written == Some(standard));
                let read = written.map(|it| Alphabet::of(profile.read_data_coding(it)));
                assert!(read.is_none_or(|it| it == Alphabet::of(standard)), "{table}: {standard}");
            }
        }
    }

    #[test]
    fn a_bad_setting_is_told_what_would_do() {
        for (keys, mend) in [
            ("alphabets = ['utf8']", r#"one of "gsm", "ucs2", "latin1", "ascii", "binary""#),
            ("data_codings = 'latin1'", r#"like { 0 = "latin1" }"#),
            ("data_codings = { 240 = 'gsm' }", "from 0 to 15"),
            ("data_codings = { 1 = 'gsm', 0x01 = 'ascii' }", "named twice"),
            ("class_form = 'F0'", "0x10 or 0xF0, without quotes"),
            ("max_bytes = 254", "from 70 to 160"),
            ("country_code = 44", r#"digits in quotes, like "44""#),
            ("country_code = '044'", "must not start with 0"),
            ("national_prefix = '8'", "add a line like country_code"),
            ("number_format = 'national'", "add a line like country_code"),
            ("forward_tlvs = ['0x1400']", "from 0 to 65535, without quotes"),
        ] {
            let refusal = refusal(&format!("{CARRIER}profile = {{ {keys} }}"));
            assert!(refusal.contains(":5: suppliers.carrier.profile."), "{refusal}");
            assert!(refusal.contains(mend), "{refusal}");
        }
    }

    #[test]
    fn a_suppliers_setting_on_a_customer_is_warned_of() {
        let text = "[customers.acme]\npassword = 'pw'\nprofile.validity_format = 'omit'";
        assert!(warnings(text).contains("only in a supplier's profile"));
    }
}
