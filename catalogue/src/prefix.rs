//! Number prefixes: how they are typed, and finding the longest that starts a number.

use std::collections::BTreeSet;

use foldhash::HashMap;
use toml::de::DeValue;

use crate::reader::Value;

/// The longest address that SMPP carries.
const LONGEST: usize = 20;

/// A lookup costs one hash probe per distinct prefix length, however many prefixes there are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PrefixMap<T> {
    entries: HashMap<Box<[u8]>, T>,
    lengths: BTreeSet<usize>,
}

impl<T> PrefixMap<T> {
    /// Returns what the same prefix held before.
    pub fn insert(&mut self, prefix: &[u8], value: T) -> Option<T> {
        self.lengths.insert(prefix.len());
        self.entries.insert(prefix.into(), value)
    }

    pub fn longest_match(&self, number: &[u8]) -> Option<&T> {
        self.lengths.iter().rev().find_map(|&len| self.entries.get(number.get(..len)?))
    }
}

impl<T> Default for PrefixMap<T> {
    fn default() -> Self {
        Self { entries: HashMap::default(), lengths: BTreeSet::new() }
    }
}

/// The characters of a number, whether or not it was typed in quotes.
pub(crate) fn typed<'a>(value: &Value<'a>) -> Option<&'a str> {
    match value.toml {
        DeValue::Integer(integer) if integer.radix() == 10 => Some(integer.as_str()),
        other => other.as_str(),
    }
}

/// The digits with which a normalised number would start, or `None` if this is no prefix.
pub(crate) fn normalise(typed: &str) -> Option<&str> {
    let digits = typed.strip_prefix('+').or(typed.strip_prefix("00")).unwrap_or(typed);
    is_digits(digits).then_some(digits)
}

pub(crate) fn is_digits(text: &str) -> bool {
    (1..=LONGEST).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
