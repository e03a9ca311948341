//! Keeps back every receipt of a run, in 16 bytes each, and returns them in random order.

use std::time::Instant;

use fastrand::Rng;

use super::ledger::Ledger;
use super::report::Held;
use crate::supplier::{MessageId, Smsc};

/// How many receipts the supplier has in hand: more than its binds' windows take in one turn.
const IN_HAND: usize = 16_384;

pub struct Hold {
    /// The supplier's id for each copy that it took, and the part's number.
    owed: Vec<(MessageId, u64)>,
    rng: Rng,
    pub may_release: bool,
    filled: Option<Instant>,
    released: Option<Instant>,
    first_back: Option<Instant>,
}

impl Hold {
    pub fn new(seed: u64) -> Self {
        Self {
            owed: Vec::new(),
            rng: Rng::with_seed(seed),
            may_release: false,
            filled: None,
            released: None,
            first_back: None,
        }
    }

    pub fn keep(&mut self, id: MessageId, part: u64) {
        self.owed.push((id, part));
    }

    /// Whether the run stands still of its own accord.
    pub fn is_waiting(&self) -> bool {
        self.filled.is_some() && self.released.is_none()
    }

    /// Hands the supplier its next receipts, if it is time. Returns whether there were any.
    pub fn turn(&mut self, now: Instant, is_full: bool, ledger: &Ledger, smsc: &mut Smsc) -> bool {
        if is_full {
            self.filled.get_or_insert(now);
        }
        if ledger.report.receipts > 0 {
            self.first_back.get_or_insert(now);
        }
        if self.filled.is_none() || !self.may_release {
            return false;
        }
        self.released.get_or_insert(now);
        let count = IN_HAND.saturating_sub(smsc.totals().held).min(self.owed.len());
        for _ in 0..count {
            let (id, part) = self.owed.swap_remove(self.rng.usize(..self.owed.len()));
            let (source, destination) = ledger.addresses(part).unwrap_or_default();
            smsc.deliver_late(id, source, destination);
        }
        count > 0
    }

    /// `None` unless a receipt came back.
    pub fn report(&self, ledger: &Ledger) -> Option<Held> {
        let (began, ended) = ledger.span()?;
        let (filled, released, first_back) = (self.filled?, self.released?, self.first_back?);
        Some(Held {
            fill_seconds: (filled - began).as_secs_f64(),
            first_receipt_seconds: (first_back - released).as_secs_f64(),
            return_seconds: (ended - first_back).as_secs_f64(),
        })
    }
}
