//! A durable queue between a stage and the sockets that work it off.
//!
//! Items belong to an *owner*, and wait in one queue for each *sender*; the queues take turns.
//! A socket's [`Taker`] asks for work, is granted *leases* after a commit, and settles each with an
//! outcome. An item stays stored until it is settled, and so does the fact that it is leased. After a
//! crash just those items are in doubt, and [`Policy::limit`] caps them.
//!
//! Memory holds a few numbers for each queue and each lease. The items are in the store.

mod notes;
mod owner;
mod queue;
mod stage;
mod taker;
#[cfg(test)]
mod tests;

pub use stage::Outbox;
pub use taker::{Taker, Ticket};

use crate::{Context, Record, Timestamp};

/// Its keys are ours, and with a fixed seed a simulation can be run again.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// What an outbox's items mean.
pub trait Policy: Send + 'static {
    type Item: Record;
    type Outcome: Record;

    /// An item has arrived, or its `not_before` has come. Returns it if it is to be filed.
    fn admit(&mut self, item: Self::Item, cx: &mut Context) -> Option<Self::Item>;

    fn file(item: &Self::Item) -> Filing<'_>;

    /// A taker has tried the item. Returns it if it needs another try.
    fn settle(
        &mut self,
        item: Self::Item,
        outcome: Self::Outcome,
        cx: &mut Context,
    ) -> Option<Self::Item>;

    /// An item has left its queue unsettled. Returns it if it is to be filed again.
    fn evict(&mut self, item: Self::Item, why: Eviction, cx: &mut Context) -> Option<Self::Item>;

    /// The most cost that an owner may have leased, or one item if that costs more.
    /// `None` evicts all of its items.
    fn limit(&self, owner: &str) -> Option<u32>;
}

/// Where an item waits, and for how long.
pub struct Filing<'a> {
    /// Has no NUL.
    pub owner: &'a str,
    pub sender: &'a str,
    /// Retries have queues of their own, so that they neither wait behind a backlog nor hold it up.
    pub is_retry: bool,
    pub cost: u32,
    pub not_before: Option<Timestamp>,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Expired,
    /// Its owner is gone.
    Orphaned,
    /// It was leased, and the taker or the outbox itself went away. It may have been sent.
    InDoubt,
}
