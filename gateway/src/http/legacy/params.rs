//! Query strings and forms. Their values are bytes, since they may hold headers or UTF-16.

use std::borrow::Cow;
use std::str::FromStr;

use axum::body::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

/// Far more than either product has, so that a stranger's form cannot take much memory.
const MOST: usize = 256;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// It holds a password, so it has no `Debug`.
#[derive(Default)]
pub struct Params(Vec<(String, Bytes)>);

#[derive(Debug)]
pub struct TooMany;

#[derive(Debug)]
pub struct NotANumber;

impl Params {
    pub fn add_form(&mut self, form: &[u8]) -> Result<(), TooMany> {
        pairs(form).try_for_each(|(name, value)| self.add(name, value))
    }

    pub fn add(&mut self, name: impl Into<String>, value: impl Into<Bytes>) -> Result<(), TooMany> {
        (self.0.len() < MOST).then(|| self.0.push((name.into(), value.into()))).ok_or(TooMany)
    }

    /// In both products, the first of a name counts.
    pub fn get(&self, name: &str) -> Option<&Bytes> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// As `get`, but an empty value is none.
    pub fn filled(&self, name: &str) -> Option<&Bytes> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}

pub fn number<T: FromStr>(value: &[u8]) -> Result<T, NotANumber> {
    str::from_utf8(value).ok().and_then(|text| text.trim().parse().ok()).ok_or(NotANumber)
}

pub fn pairs(form: &[u8]) -> impl Iterator<Item = (String, Vec<u8>)> {
    form.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
        let mut halves = pair.splitn(2, |byte| *byte == b'=').map(decode);
        let name = String::from_utf8_lossy(&halves.next().unwrap_or_default()).into_owned();
        (name, halves.next().unwrap_or_default())
    })
}

pub fn decode(encoded: &[u8]) -> Vec<u8> {
    let pieces = encoded.split(|byte| *byte == b'+').map(|piece| percent_decode(piece).into());
    pieces.collect::<Vec<Cow<[u8]>>>().join(&b' ')
}

/// Nothing in the result has a meaning in a URL, but `+` for a space.
pub fn encode(value: impl AsRef<[u8]>) -> String {
    let words = value.as_ref().split(|byte| *byte == b' ');
    words.map(|word| percent_encode(word, RESERVED).to_string()).collect::<Vec<_>>().join("+")
}

pub fn form<N: AsRef<[u8]>, V: AsRef<[u8]>>(fields: impl IntoIterator<Item = (N, V)>) -> String {
    let pairs = fields.into_iter().map(|(name, value)| encode(name) + "=" + &encode(value));
    pairs.collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_a_form() {
        let bytes = Vec::from_iter(0..=255);
        let written = form([("a b", &bytes[..]), ("c", b"")]);
        let read: Vec<_> = pairs(written.as_bytes()).collect();
        assert_eq!(read, [("a b".into(), bytes), ("c".into(), Vec::new())]);
    }

    #[test]
    fn a_careless_form_is_read_as_the_originals_read_it() {
        let mut params = Params::default();
        params.add_form(b"&a=100%+sure=%2B&flag&a=2").unwrap();
        assert_eq!(params.get("a").unwrap(), "100% sure=+");
        assert!(params.get("flag").is_some() && params.filled("flag").is_none());
        assert!(params.add_form("a&".repeat(MOST).as_bytes()).is_err());
    }
}
