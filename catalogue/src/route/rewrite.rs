//! What a route changes in a message.

use sms::number::{is_overlong_name, normalise};

use crate::error::Result;
use crate::prefix::{self, Pattern, PatternMap};
use crate::reader::{Table, Value};

/// message_payload and the three sar_ tags, which carry or number the parts.
const OURS: [u16; 4] = [0x0424, 0x020C, 0x020E, 0x020F];
const MOST_TLV_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewrite {
    fixed_sender: Option<String>,
    sender: PatternMap<String>,
    number: PatternMap<String>,
    /// Tags and values, in order of tag.
    pub tlvs: Vec<(u16, Vec<u8>)>,
}

impl Rewrite {
    /// `None` leaves it as it is.
    pub fn sender(&self, sender: &[u8]) -> Option<String> {
        let replaced = || replace(&self.sender, sender).filter(|it| prefix::is_digits(it));
        self.fixed_sender.clone().or_else(replaced)
    }

    pub(super) fn number(&self, number: &[u8]) -> Option<String> {
        replace(&self.number, number)
    }

    pub(super) fn read(table: &Table) -> Result<Self> {
        let mut rewrite = Self {
            number: table.optional("rewrite_number", replacements)?.unwrap_or_default(),
            tlvs: table.optional("tlvs", tlvs)?.unwrap_or_default(),
            ..Self::default()
        };
        match table.get("rewrite_sender") {
            Some(value) if value.toml.is_table() => rewrite.sender = replacements(value)?,
            Some(value) => rewrite.fixed_sender = Some(sender(value)?),
            None => {}
        }
        Ok(rewrite)
    }
}

fn replace(replacements: &PatternMap<String>, address: &[u8]) -> Option<String> {
    if replacements.is_empty() {
        return None;
    }
    let number = str::from_utf8(normalise(address)).ok().filter(|it| prefix::is_digits(it))?;
    let (length, start) = replacements.fitting(number.as_bytes()).next()?;
    Some(format!("{start}{}", &number[length..]))
}

fn sender(value: &Value) -> Result<String> {
    const MEND: &str =
        r#"must be a number, a name of up to 11 ASCII characters, or like { "0" = "44" }"#;
    let sender = prefix::typed(value).map(str::as_bytes);
    let is_valid = |it: &&[u8]| prefix::is_sender(it) && !is_overlong_name(it);
    let sender = sender.filter(is_valid).ok_or_else(|| value.place.error(MEND))?;
    Ok(String::from_utf8_lossy(normalise(sender)).into_owned())
}

fn replacements(value: &Value) -> Result<PatternMap<String>> {
    const MEND: &str = r#"must give new starts for old ones, in digits, like { "0" = "44" }"#;
    let mut replacements = PatternMap::default();
    for (old, new) in value.entries().ok_or_else(|| value.place.error(MEND))? {
        let old = if old.is_empty() { Some(old) } else { prefix::normalise(old) };
        let start = prefix::typed(&new).map(|it| it.strip_prefix('+').unwrap_or(it));
        let start = start.filter(|it| it.is_empty() || prefix::is_digits(it));
        let (old, start) = old.zip(start).ok_or_else(|| new.place.error(MEND))?;
        if replacements.insert(Pattern::prefix(old), start.to_owned()).is_some() {
            return Err(new.place.error("is here in another spelling too; keep one"));
        }
    }
    Ok(replacements)
}

fn tlvs(value: &Value) -> Result<Vec<(u16, Vec<u8>)>> {
    let entries = value.entries().ok_or_else(|| {
        value.place.error(r#"must be a table, like { 0x1400 = "text", 0x1401 = { hex = "01" } }"#)
    })?;
    let mut tlvs = std::collections::BTreeMap::new();
    for (tag, value) in entries {
        let tag = match tag.to_ascii_lowercase().strip_prefix("0x") {
            Some(digits) => u16::from_str_radix(digits, 16).ok(),
            None => None,
        };
        let tag = tag.ok_or_else(|| value.place.error("must be a tag in hex, like 0x1400"))?;
        if OURS.contains(&tag) {
            return Err(value
                .place
                .error("carries or numbers the parts, so a route cannot set it"));
        }
        let bytes = match value.entries().as_deref() {
            Some([("hex", digits)]) => {
                digits.toml.as_str().and_then(|it| hex::decode(it.replace(' ', "")).ok())
            }
            _ => value.toml.as_str().map(Into::into),
        };
        let bytes = bytes.ok_or_else(|| {
            value.place.error(r#"must be "text" in quotes, or bytes like { hex = "01ff" }"#)
        })?;
        if tlvs.insert(tag, bytes).is_some() {
            return Err(value.place.error("is here in another spelling too; keep one"));
        }
    }
    if tlvs.values().map(|bytes: &Vec<u8>| 4 + bytes.len()).sum::<usize>() > MOST_TLV_BYTES {
        return Err(value.place.error(format!("must take at most {MOST_TLV_BYTES} bytes in all")));
    }
    Ok(tlvs.into_iter().collect())
}
