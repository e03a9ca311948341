//! Counts of traffic over time: in all, and by customer, supplier and country.
//!
//! Stages [tally](proto::tally) their events in the commit that publishes them, so the counts are
//! exact. One task adds the tallies up in steps of several sizes, and answers [`Question`]s.

pub mod country;
mod counts;
mod ledger;
mod sheet;
mod stage;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use counts::{Counts, FINAL_STATES, Failure};
use proto::tally::Tally;
use proto::topics::TALLIES;
pub(crate) use stage::Totals;
pub use stage::Traffic;
use stream::{Address, Node, Unanswered};

pub const LONGEST_WINDOW: Duration = Duration::from_hours(30 * 24);

/// What counts are kept by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
pub enum Dimension {
    /// It has one name, the empty one.
    All = 0,
    Customer = 1,
    Supplier = 2,
    /// By calling code.
    Country = 3,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Question {
    #[prost(message, required, tag = "1")]
    reply_to: Address,
    /// In seconds, back from now.
    #[prost(uint64, tag = "2")]
    window: u64,
    #[prost(enumeration = "Dimension", tag = "3")]
    dimension: i32,
    /// With one, it asks for that name's series. Without, for each name's sum.
    #[prost(string, optional, tag = "4")]
    name: Option<String>,
}

impl Question {
    pub fn series(dimension: Dimension, name: &str, window: Duration) -> Self {
        Self { name: Some(name.into()), ..Self::breakdown(dimension, window) }
    }

    pub fn breakdown(dimension: Dimension, window: Duration) -> Self {
        Self { window: window.as_secs(), dimension: dimension.into(), ..Self::default() }
    }

    pub async fn ask(self, node: &Node, patience: Duration) -> Result<Answer, Unanswered> {
        node.ask(&TALLIES, Tally::KEY, |reply_to| Self { reply_to, ..self }, patience).await
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Answer {
    /// Unix milliseconds. It is the start of a step, so it may lie before the window's.
    #[prost(uint64, tag = "1")]
    pub from: u64,
    #[prost(uint64, tag = "2")]
    pub to: u64,
    /// In seconds.
    #[prost(uint64, tag = "3")]
    pub step: u64,
    /// Of a series: one for each step, oldest first.
    #[prost(message, repeated, tag = "4")]
    pub points: Vec<Counts>,
    /// Of a breakdown: busiest first.
    #[prost(message, repeated, tag = "5")]
    pub shares: Vec<Share>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Share {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub counts: Counts,
}
