//! A durable queue between a stage and the sockets that work it off.
//!
//! Items belong to an *owner*, and wait in one *flow* for each lane and sender. Urgent lanes go
//! first, and the flows of a lane take turns. A socket's [`Taker`] asks for work, is granted
//! *leases* after a commit, and settles each with an outcome. An item stays stored until it is
//! settled, and so does the fact that it is leased. After a crash just those items are in doubt,
//! and [`Policy::limit`] caps them.
//!
//! A [`Request`] lists, pauses, moves, purges or withdraws what waits.
//!
//! Memory holds a few numbers for each flow and each lease. The items are in the store.

mod control;
mod flow;
mod held;
mod holder;
mod notes;
mod owner;
mod queue;
mod request;
mod stage;
mod taker;
#[cfg(test)]
mod tests;
mod turns;
mod walk;

pub use request::{
    Census, Depth, Job, Pause, Report, Request, Selection, Withdraw, Withdrawal, Withdrawn,
};
pub use stage::Outbox;
pub use taker::{Taker, Ticket};

use crate::{Context, Record, Timestamp};

/// Its keys are ours, and with a fixed seed a simulation can be run again.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// An owner named `home`, this and more is an *annex*: an owner like any other, on `home`'s task.
pub const ANNEX: char = '\x1f';

/// The key of an owner's task.
pub fn home_of(owner: &str) -> &str {
    owner.split_once(ANNEX).map_or(owner, |(home, _)| home)
}

/// What an outbox's items mean.
pub trait Policy: Send + 'static {
    type Item: Record;
    type Outcome: Record;

    /// An item has arrived, or its `not_before` has come. Returns it if it is to be filed.
    fn admit(&mut self, item: Self::Item, cx: &mut Context) -> Option<Self::Item>;

    fn file(item: &Self::Item) -> Filing<'_>;

    fn describe(item: &Self::Item) -> Details<'_>;

    /// A taker has tried the item. Returns it if it needs another try.
    fn settle(
        &mut self,
        item: Self::Item,
        outcome: Self::Outcome,
        cx: &mut Context,
    ) -> Option<Self::Item>;

    /// An item has left its queue unsettled. Returns it if it is to be filed again.
    fn evict(&mut self, item: Self::Item, why: Eviction, cx: &mut Context) -> Option<Self::Item>;

    /// An item has left its queue for good, because somebody asked for that.
    fn obey(&mut self, item: Self::Item, order: Order<'_>, cx: &mut Context);

    /// The most cost that an owner may have leased, or one item if that costs more.
    /// `None` evicts all of its items. Asked in each commit that concerns the owner.
    fn limit(&mut self, owner: &str, now: Timestamp) -> Option<u32>;

    /// Called each second for each owner that has items or takers.
    fn tick(&mut self, _owner: &str, _cx: &mut Context) {}

    /// Whether to start a review of the items that the owner has now. Asked after `limit`, unless a
    /// review is under way. A restart forgets a review.
    ///
    /// A review has takers hand back what they have not started, and then shows each waiting or
    /// retrying item to [`review`](Self::review), urgent lanes first and some in each commit.
    /// Paused items are shown once they are resumed. Scheduled ones are left to `admit`.
    fn wants_review(&mut self, _owner: &str, _now: Timestamp) -> bool {
        false
    }

    fn review(&mut self, _item: &Self::Item, _now: Timestamp) -> Pick {
        Pick::Stop
    }
}

/// Where an item waits, and for how long.
pub struct Filing<'a> {
    /// Has no NUL.
    pub owner: &'a str,
    /// 0 is the most urgent.
    pub lane: u8,
    pub sender: &'a str,
    /// What a [`Withdraw`] names it by.
    pub id: Option<[u8; 16]>,
    /// Retries have queues of their own, so that they neither wait behind a backlog nor hold it up.
    pub is_retry: bool,
    pub cost: u32,
    pub not_before: Option<Timestamp>,
    pub expires_at: Timestamp,
}

/// What a [`Request`] needs to know of an item.
pub struct Details<'a> {
    /// Its age counts from this.
    pub since: Timestamp,
    /// Later than `since`, if it was scheduled.
    pub due_since: Timestamp,
    /// What a [`Selection`]'s prefix is held against.
    pub address: &'a [u8],
    /// The peer has some of it, so it can be neither moved nor withdrawn.
    pub is_begun: bool,
    /// A peer may have it, so it cannot be withdrawn.
    pub is_in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Expired,
    /// Its owner is gone.
    Orphaned,
    /// It was leased, and the taker or the outbox itself went away. It may have been sent.
    InDoubt,
    /// A review picked it.
    Picked,
}

/// What a review does with an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Keep,
    Evict,
    /// Keeps it, and ends the review.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order<'a> {
    Withdraw,
    Purge,
    MoveTo(&'a str),
}
