//! Joins receipts to the ids that the gateway gave, in either order.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

/// Beyond this many ids that match nothing, further ones are only counted.
const MAX_UNMATCHED: usize = 1_000_000;

/// A final receipt.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub at_us: u64,
    pub delivered: bool,
}

/// Ids are held as 64-bit hashes. Settled ones are only appended to a log, which costs far less
/// than a table: whether an unmatched receipt was a repeat is worked out as they leave that log.
pub struct Receipts {
    /// The part that each id was given for.
    awaited: HashMap<u64, u64>,
    /// The first arrival under each id, and how many there were.
    unmatched: HashMap<u64, (Arrival, u64)>,
    settled: VecDeque<u64>,
    horizon: usize,
    repeated: u64,
    overflow: u64,
}

impl Receipts {
    pub fn new(horizon: usize) -> Self {
        let (awaited, unmatched, settled) = Default::default();
        Self { awaited, unmatched, settled, horizon, repeated: 0, overflow: 0 }
    }

    /// Notes a part's id, and returns its receipt if that came first.
    pub fn expect(&mut self, id: &[u8], part: u64) -> Option<Arrival> {
        let key = key(id);
        let Some((arrival, count)) = self.unmatched.remove(&key) else {
            self.awaited.insert(key, part);
            return None;
        };
        self.repeated += count - 1;
        self.settle(key);
        Some(arrival)
    }

    /// Notes a receipt, and returns the part that awaited it.
    pub fn arrive(&mut self, id: &[u8], arrival: Arrival) -> Option<u64> {
        let key = key(id);
        let part = self.awaited.remove(&key);
        match part {
            Some(_) => self.settle(key),
            None if self.unmatched.len() >= MAX_UNMATCHED => self.overflow += 1,
            None => self.unmatched.entry(key).or_insert((arrival, 0)).1 += 1,
        }
        part
    }

    fn settle(&mut self, key: u64) {
        if self.settled.len() == self.horizon {
            self.forget_oldest();
        }
        self.settled.push_back(key);
    }

    fn forget_oldest(&mut self) {
        let unmatched = self.settled.pop_front().and_then(|key| self.unmatched.remove(&key));
        self.repeated += unmatched.map_or(0, |(_, count)| count);
    }

    /// How many receipts were repeats, and how many ids were never given to us.
    pub fn finish(&mut self) -> (u64, u64) {
        while !self.settled.is_empty() && !self.unmatched.is_empty() {
            self.forget_oldest();
        }
        let repeats: u64 = self.unmatched.values().map(|(_, count)| count - 1).sum();
        (self.repeated + repeats, self.unmatched.len() as u64 + self.overflow)
    }
}

fn key(id: &[u8]) -> u64 {
    FixedState::default().hash_one(id)
}
