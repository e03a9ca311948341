//! How urgent a message is.

use std::fmt;
use std::str::FromStr;

use crate::error::Result;
use crate::reader::Value;
use crate::value;

/// The more urgent is the lesser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    High = 0,
    #[default]
    Normal = 1,
    Bulk = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(r#"must be "high", "normal" or "bulk""#)]
pub struct UnknownLane;

impl Lane {
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Bulk];

    /// From a message's `lane` field.
    pub fn of(number: Option<u32>) -> Self {
        number.map_or(Self::Normal, |it| Self::ALL.get(it as usize).copied().unwrap_or(Self::Bulk))
    }

    pub fn number(self) -> u32 {
        self as u32
    }

    pub fn name(self) -> &'static str {
        ["high", "normal", "bulk"][self as usize]
    }

    pub(crate) fn read(value: &Value) -> Result<Self> {
        value::text(value)?.parse().map_err(|error| value.place.error(format!("{error}")))
    }
}

impl FromStr for Lane {
    type Err = UnknownLane;

    fn from_str(word: &str) -> std::result::Result<Self, UnknownLane> {
        let is_named = |lane: &Self| lane.name().eq_ignore_ascii_case(word.trim());
        Self::ALL.into_iter().find(is_named).ok_or(UnknownLane)
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
