//! Slows a peer that sends faster than its messages can be stored.

use std::time::{Duration, Instant};

use super::{Event, Session};
use crate::Status;

const MOST_OWED: usize = 2048;
const MOST_OWED_BYTES: usize = 1 << 20;
/// Longer than a commit, and shorter than peers wait for the answer to an enquire_link.
const LONGEST_HOLD: Duration = Duration::from_secs(3);

/// Set while the peer is owed too much.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    /// Until then nothing is decoded, which slows the peer and refuses nothing.
    until: Instant,
    try_later: Status,
}

impl<T> Session<T> {
    /// As [`poll_event`](Self::poll_event), but gives no more requests while too many are owed.
    /// If that lasts, they are answered with `try_later`, so that the probes and responses behind
    /// them are reached.
    pub fn poll_event_or_hold(&mut self, now: Instant, try_later: Status) -> Option<Event<T>> {
        let is_full = self.owed >= MOST_OWED || self.owed_bytes >= MOST_OWED_BYTES;
        self.now = now;
        self.hold = (is_full && !self.is_closed()).then(|| Hold {
            until: self.hold.map_or(now + LONGEST_HOLD, |hold| hold.until),
            try_later,
        });
        if self.held_until().is_some() { None } else { self.poll_event(now) }
    }

    pub(super) fn held_until(&self) -> Option<Instant> {
        self.hold.map(|hold| hold.until).filter(|until| self.now < *until)
    }

    /// What a request gets in place of an event, if the peer is owed too much.
    pub(super) fn try_later(&self) -> Option<Status> {
        self.hold.map(|hold| hold.try_later)
    }
}
