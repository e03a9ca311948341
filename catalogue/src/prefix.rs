//! Numbers, senders and their prefixes: how they are typed, and finding those that fit an address.

use std::fmt;

use foldhash::HashMap;
use smallvec::SmallVec;
use toml::de::DeValue;

use crate::reader::Value;

/// The longest address that SMPP carries.
pub(crate) const LONGEST: usize = 20;

/// Inline, so that a probe of a large table misses the cache once.
type Text = SmallVec<[u8; 16]>;

/// One address, or all that start with some text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    text: Text,
    is_prefix: bool,
}

impl Pattern {
    pub fn exact(text: &str) -> Self {
        Self { text: Text::from_slice(text.as_bytes()), is_prefix: false }
    }

    /// Of at most [`LONGEST`] bytes.
    pub fn prefix(text: &str) -> Self {
        Self { is_prefix: true, ..Self::exact(text) }
    }

    /// A number in any spelling, or a prefix and `*`.
    pub fn number(typed: &str) -> Option<Self> {
        match typed.strip_suffix('*') {
            Some("") => Some(Self::prefix("")),
            Some(start) => normalise(start).map(Self::prefix),
            None => {
                let digits = str::from_utf8(sms::number::normalise(typed.as_bytes())).ok()?;
                is_digits(digits).then(|| Self::exact(digits))
            }
        }
    }

    /// A number or a name, or the start of one and `*`. It fits what [`fold_sender`] returns.
    pub fn sender(typed: &str) -> Option<Self> {
        Self::number(typed).or_else(|| {
            let name = typed.to_ascii_lowercase();
            match name.strip_suffix('*') {
                Some(start) => is_sender(start).then(|| Self::prefix(start)),
                None => is_sender(&name).then(|| Self::exact(&name)),
            }
        })
    }

    pub fn is_prefix(&self) -> bool {
        self.is_prefix
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.text).expect("it was made of a str")
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.text(), if self.is_prefix { "*" } else { "" })
    }
}

/// A lookup costs one hash probe per distinct prefix length, however many patterns there are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PatternMap<T> {
    exact: HashMap<Text, T>,
    prefixes: HashMap<Text, T>,
    /// A bit for each length that a prefix has.
    lengths: u32,
}

impl<T> PatternMap<T> {
    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.prefixes.is_empty()
    }

    /// Returns what the same pattern held before.
    pub fn insert(&mut self, pattern: Pattern, value: T) -> Option<T> {
        self.map_for(&pattern).insert(pattern.text, value)
    }

    pub fn entry(&mut self, pattern: Pattern) -> &mut T
    where
        T: Default,
    {
        self.map_for(&pattern).entry(pattern.text).or_default()
    }

    /// What fits an address, the closest first, with how much of the address each spells out.
    pub fn fitting<'a>(&'a self, address: &[u8]) -> impl Iterator<Item = (usize, &'a T)> {
        self.search(address, false)
    }

    pub fn closest(&self, address: &[u8]) -> Option<&T> {
        self.fitting(address).next().map(|(_, value)| value)
    }

    /// What fits every address that `pattern` does.
    pub fn covering<'a>(&'a self, pattern: &Pattern) -> impl Iterator<Item = &'a T> {
        self.search(&pattern.text, pattern.is_prefix).map(|(_, value)| value)
    }

    fn search<'a>(&'a self, text: &[u8], is_prefix: bool) -> impl Iterator<Item = (usize, &'a T)> {
        let exact = if is_prefix { None } else { self.exact.get(text) };
        let mut lengths = self.lengths & ((2 << text.len().min(LONGEST)) - 1);
        let lengths = std::iter::from_fn(move || {
            let longest = lengths.checked_ilog2()?;
            lengths ^= 1 << longest;
            Some(longest as usize)
        });
        let prefixes = lengths.filter_map(|len| Some((len, self.prefixes.get(&text[..len])?)));
        exact.map(|value| (text.len(), value)).into_iter().chain(prefixes)
    }

    fn map_for(&mut self, pattern: &Pattern) -> &mut HashMap<Text, T> {
        if !pattern.is_prefix {
            return &mut self.exact;
        }
        self.lengths |= 1 << pattern.text.len();
        &mut self.prefixes
    }
}

impl<T> Default for PatternMap<T> {
    fn default() -> Self {
        Self { exact: HashMap::default(), prefixes: HashMap::default(), lengths: 0 }
    }
}

pub(crate) type PatternSet = PatternMap<()>;

impl PatternSet {
    pub fn has(&self, address: &[u8]) -> bool {
        self.closest(address).is_some()
    }

    /// Prefixes do not count.
    pub fn has_exactly(&self, address: &[u8]) -> bool {
        self.exact.contains_key(address)
    }
}

impl FromIterator<Pattern> for PatternSet {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Self {
        let mut set = Self::default();
        patterns.into_iter().for_each(|pattern| _ = set.insert(pattern, ()));
        set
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

/// A whole number as a person types it, normalised.
pub fn handset(typed: &str) -> Option<String> {
    let pattern = Pattern::number(&crate::sheet::ungrouped(typed).ok()?)?;
    (!pattern.is_prefix).then(|| pattern.text().into())
}

pub(crate) fn is_digits(text: impl AsRef<[u8]>) -> bool {
    let text = text.as_ref();
    (1..=LONGEST).contains(&text.len()) && text.iter().all(u8::is_ascii_digit)
}

/// Peers encode anything but printable ASCII in different ways.
pub(crate) fn is_sender(text: impl AsRef<[u8]>) -> bool {
    let text = text.as_ref();
    (1..=LONGEST).contains(&text.len()) && text.iter().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The form in which senders are compared.
pub(crate) fn fold_sender(sender: &[u8]) -> SmallVec<[u8; 24]> {
    sms::number::normalise(sender).iter().map(u8::to_ascii_lowercase).collect()
}
