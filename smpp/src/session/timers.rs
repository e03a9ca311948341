//! A session's deadlines.

use std::time::{Duration, Instant};

use super::{CloseReason, Phase, Session};
use crate::Status;
use crate::codec::{Command, encode};

/// How long overdue timers wait for a socket's backlog, which may hold the answers. It has a
/// limit so that a peer cannot stop the clock by flooding us.
const REPRIEVE: Duration = Duration::from_secs(1);

impl<T> Session<T> {
    /// When [`poll_event`](Self::poll_event) should next be called, if no input comes first.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.phase {
            Phase::Closed => None,
            Phase::Closing(_) => Some(self.now),
            _ if self.held_until().is_some() => self.held_until(),
            _ if !self.unsendable.is_empty() => Some(self.now),
            _ => self.reprieve.filter(|_| self.behind).max(self.next_timer()),
        }
    }

    /// Probes now, and closes unless some PDU arrives within `limit`.
    pub fn probe_within(&mut self, now: Instant, limit: Duration) {
        if self.is_bound() {
            let earlier = self.probe_deadline;
            self.now = now;
            self.probe();
            self.probe_deadline = earlier.into_iter().chain([now + limit]).min();
        }
    }

    fn next_timer(&self) -> Option<Instant> {
        let own = match self.phase {
            Phase::Bound if self.config.enquire_link_interval.is_zero() => None,
            Phase::Bound => Some(self.probe_deadline.unwrap_or(self.next_probe)),
            _ => Some(self.deadline),
        };
        own.into_iter().chain(self.window.deadline()).min()
    }

    /// Acts on what is due. Returns a message whose time has run out, if there is one.
    pub(super) fn run_timers(&mut self) -> Option<T> {
        let now = self.now;
        let due = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        if !due(self.next_timer()) {
            self.reprieve = None;
            return None;
        }
        if self.behind && now < *self.reprieve.get_or_insert(now + REPRIEVE) {
            return None;
        }
        if due(self.window.deadline()) {
            let (sequence, tag) = self.window.time_out_oldest().unzip();
            self.timed_out = sequence;
            if self.phase == Phase::Bound && self.window.overdue() >= self.config.window {
                self.abort(CloseReason::Stalled);
            }
            return tag;
        }
        match self.phase {
            Phase::Opening | Phase::Deciding(_) => self.abort(CloseReason::BindTimedOut),
            Phase::Bound if self.probe_deadline.is_some() => self.abort(CloseReason::TimedOut),
            Phase::Bound => self.probe(),
            Phase::Draining => self.send_unbind(),
            Phase::UnbindSent { .. } => self.abort(CloseReason::UnbindTimedOut),
            Phase::PeerUnbinding { sequence } => self.confirm_unbind(sequence),
            Phase::Finishing(reason) => self.abort(reason),
            Phase::Closing(_) | Phase::Closed => {}
        }
        self.reprieve = None;
        None
    }

    /// Sent on a busy link too, since some peers count only enquire_link as a sign of life.
    fn probe(&mut self) {
        let sequence = self.window.next_sequence();
        self.write(|out| encode::bare(out, Command::ENQUIRE_LINK, Status::OK, sequence));
        self.next_probe = self.now + self.config.enquire_link_interval;
        self.probe_deadline = Some(self.now + self.config.response_timeout);
        // A fine moment to give back what a past burst took.
        self.window.shrink();
    }
}
