//! What may be asked of an outbox, and its answers. Every request is safe to repeat.

use std::time::Duration;

use bytes::Bytes;

use super::flow::Flow;
use super::notes::{Asked, Note};
use super::{Details, Order};
use crate::{Address, Node, Record, Topic, Unanswered};

/// Each is answered with a [`Report`], but for `Withdraw`.
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Request {
    /// Reads no more than the first item of each queue, so prefix and age are not looked at.
    #[prost(message, tag = "3")]
    List(Selection),
    /// Reads every item, in the background. Ask again until the report is not `is_busy`.
    #[prost(message, tag = "4")]
    Census(Census),
    #[prost(message, tag = "5")]
    Pause(Pause),
    /// Ends this pause and those within it.
    #[prost(message, tag = "6")]
    Resume(Pause),
    /// Starts the job unless one is under way. The report says which one the owner has.
    #[prost(message, tag = "7")]
    Start(Job),
    /// Answered with [`Withdrawn`].
    #[prost(message, tag = "8")]
    Withdraw(Withdraw),
}

impl Request {
    /// The note that asks this about one owner.
    pub fn note(self, owner: &str, reply_to: Address) -> impl Record + use<> {
        let asked = Asked { reply_to, owner: owner.into(), request: Some(self) };
        Note { demand: None, asked: Some(asked) }
    }

    pub async fn ask<I, A: Record>(
        self,
        node: &Node,
        topic: &Topic<I>,
        owner: &str,
        patience: Duration,
    ) -> Result<A, Unanswered> {
        let key = super::home_of(owner).as_bytes();
        node.ask(topic, key, |reply_to| self.note(owner, reply_to), patience).await
    }
}

/// Some of an owner's items. What is left out selects all.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Selection {
    #[prost(string, optional, tag = "1")]
    pub sender: Option<String>,
    #[prost(uint32, optional, tag = "2")]
    pub lane: Option<u32>,
    #[prost(bytes = "bytes", tag = "3")]
    pub prefix: Bytes,
    /// The earliest and the latest [`Details::since`].
    #[prost(uint64, optional, tag = "4")]
    pub earliest: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    pub latest: Option<u64>,
}

impl Selection {
    pub(super) fn has_flow(&self, flow: &Flow) -> bool {
        is_within(&self.sender, self.lane, flow)
    }

    pub(super) fn has_item(&self, details: &Details) -> bool {
        let span = self.earliest.unwrap_or(0)..=self.latest.unwrap_or(u64::MAX);
        details.address.starts_with(&self.prefix) && span.contains(&details.since.0)
    }
}

fn is_within(sender: &Option<String>, lane: Option<u32>, flow: &Flow) -> bool {
    sender.as_ref().is_none_or(|sender| *sender == flow.sender)
        && lane.is_none_or(|lane| lane == u32::from(flow.lane))
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Census {
    /// Tells a repeat from another census.
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub selection: Selection,
}

/// Nothing of these flows is leased, present or future. What is left out pauses all.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Pause {
    #[prost(string, optional, tag = "1")]
    pub sender: Option<String>,
    #[prost(uint32, optional, tag = "2")]
    pub lane: Option<u32>,
}

impl Pause {
    pub fn includes(&self, other: &Self) -> bool {
        (self.sender.is_none() || self.sender == other.sender)
            && (self.lane.is_none() || self.lane == other.lane)
    }

    pub(super) fn has_flow(&self, flow: &Flow) -> bool {
        is_within(&self.sender, self.lane, flow)
    }
}

/// A move or a purge of the items that are there when it starts, other than those being sent.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Job {
    /// Tells a repeat from another job.
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub selection: Selection,
    /// The new owner. Without one, it is a purge.
    #[prost(string, optional, tag = "3")]
    pub to: Option<String>,
    /// Items moved or purged so far.
    #[prost(uint64, tag = "4")]
    pub done: u64,
    /// Items that it selects but has left, as they were being sent or partly sent.
    #[prost(uint64, tag = "5")]
    pub skipped: u64,
    /// About how many items it has yet to look at. Only in a report.
    #[prost(uint64, tag = "6")]
    pub left: u64,
    #[prost(uint64, optional, tag = "7")]
    pub ended_at: Option<u64>,
}

impl Job {
    pub(super) fn order(&self) -> Order<'_> {
        self.to.as_deref().map_or(Order::Purge, Order::MoveTo)
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Withdraw {
    #[prost(string, tag = "1")]
    pub sender: String,
    /// The item's [`Filing::id`](super::Filing::id).
    #[prost(bytes = "bytes", tag = "2")]
    pub id: Bytes,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Withdrawn {
    #[prost(enumeration = "Withdrawal", tag = "1")]
    pub outcome: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Withdrawal {
    /// It has left or has yet to arrive, or it is another sender's.
    NotHere = 0,
    /// Now, or a moment ago.
    Withdrawn = 1,
    /// A taker has it, or a peer may have some of it.
    Sending = 2,
}

/// How an owner stands.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Report {
    /// For a list or a census, by lane and sender.
    #[prost(message, repeated, tag = "1")]
    pub depths: Vec<Depth>,
    #[prost(message, repeated, tag = "2")]
    pub pauses: Vec<Pause>,
    /// The one under way, or one that has just ended.
    #[prost(message, optional, tag = "3")]
    pub job: Option<Job>,
    /// The census has not ended, or waits for another.
    #[prost(bool, tag = "4")]
    pub is_busy: bool,
    /// The owner's [annexes](super::ANNEX), which are asked by themselves.
    #[prost(string, repeated, tag = "5")]
    pub annexes: Vec<String>,
}

/// The items of one sender in one lane.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Depth {
    #[prost(uint32, tag = "1")]
    pub lane: u32,
    #[prost(string, tag = "2")]
    pub sender: String,
    #[prost(uint64, tag = "3")]
    pub waiting: u64,
    #[prost(uint64, tag = "4")]
    pub scheduled: u64,
    /// Between two tries.
    #[prost(uint64, tag = "5")]
    pub retrying: u64,
    #[prost(uint64, tag = "6")]
    pub leased: u64,
    /// The earliest [`Details::since`] among the items that were read.
    #[prost(uint64, optional, tag = "7")]
    pub oldest: Option<u64>,
    #[prost(bool, tag = "8")]
    pub is_paused: bool,
    /// The earliest [`Details::due_since`] among them.
    #[prost(uint64, optional, tag = "9")]
    pub due_since: Option<u64>,
}
