//! When a span's time is up, and what outlives it.

use std::time::Duration;

use foldhash::HashMap;
use proto::history::Extent;
use proto::journal::{Entry, Mark, Slot, entries, span_at, start_of};
use stream::Timestamp;

/// How often a span that is past its time is looked at again. A message of such a span stays at
/// least this long after it ends.
pub const REVIEW: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub max_age: Duration,
    pub max_bytes: u64,
}

impl Retention {
    /// When the oldest span must go, if there is one. No span goes while ids are made in it.
    pub(crate) fn next_drop(&self, extent: &Extent) -> Option<Timestamp> {
        let wait = if extent.bytes > self.max_bytes { Duration::ZERO } else { self.max_age };
        (extent.bytes > 0).then(|| start_of(extent.oldest + 1) + wait)
    }

    pub(crate) fn has_aged(&self, span: u64, now: Timestamp) -> bool {
        span < span_at(now) && start_of(span + 1) + self.max_age <= now
    }

    /// How far back history reaches at present.
    pub(crate) fn reach(&self, extent: &Extent, now: Timestamp) -> Duration {
        now.since(start_of(extent.floor)).max(REVIEW).min(self.max_age)
    }
}

/// Picks the entries of messages in progress from a span whose time is up.
pub struct Sieve {
    pub span: u64,
    /// Messages that ended after this stay too.
    pub ended_after: Option<Timestamp>,
    /// Whether a message of another span has ended cannot be seen from here, so a pointer to one
    /// stays if that message is valid beyond this.
    pub valid_after: Option<Timestamp>,
}

impl Sieve {
    pub fn survivors(&self, runs: &[Vec<u8>]) -> Vec<u8> {
        let all = || runs.iter().flat_map(|run| entries(run));
        let mut open = HashMap::<Slot, i32>::default();
        for entry in all() {
            let change = match entry.mark {
                Mark::Accepted => 1,
                Mark::Ended if self.has_just_ended(entry) => 1,
                Mark::Ended => -1,
                _ => continue,
            };
            let balance = open.entry(entry.slot).or_default();
            *balance += change;
            if *balance == 0 {
                open.remove(&entry.slot);
            }
        }
        let is_open = |slot: Slot| open.get(&slot).is_some_and(|balance| *balance > 0);
        let stays = |entry: &Entry| match entry.target() {
            None => is_open(entry.slot),
            Some((message, _)) if message.span() == self.span => is_open(message.slot()),
            Some((_, expires_at)) => self.valid_after.is_some_and(|after| expires_at > after),
        };
        let mut survivors = Vec::new();
        all().filter(stays).for_each(|entry| survivors.extend_from_slice(entry.bytes));
        survivors
    }

    fn has_just_ended(&self, entry: Entry) -> bool {
        self.ended_after
            .is_some_and(|after| entry.event(self.span).is_some_and(|it| it.time > after.0))
    }
}
