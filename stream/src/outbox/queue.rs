//! One sender's items, numbered densely so that each is found by a point read, never a scan.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::Filing;
use super::notes::Filed;
use crate::store::Key;
use crate::{Context, Result, Table, Timestamp};

/// By queue key.
pub(super) const QUEUES: Table<Bounds> = Table::new(0);
/// By queue key and number.
pub(super) const ITEMS: Table<Filed> = Table::new(1);

/// An item that expires this little before one ahead of it is left to the sweep of the front.
const EXPIRY_SLACK_MS: u64 = 2000;

/// A queue as it is stored.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Bounds {
    /// The lowest number that has never been leased.
    #[prost(uint64, tag = "1")]
    next: u64,
    /// The next item's number.
    #[prost(uint64, tag = "2")]
    tail: u64,
    #[prost(uint64, tag = "3")]
    latest_expiry: u64,
    /// The start and end of each run of numbers.
    #[prost(uint64, repeated, tag = "4")]
    leased: Vec<u64>,
    /// The same, for items that were leased and handed back.
    #[prost(uint64, repeated, tag = "5")]
    returned: Vec<u64>,
}

fn to_runs(numbers: &BTreeSet<u64>) -> Vec<u64> {
    let mut runs = Vec::new();
    for &number in numbers {
        match runs.last_mut() {
            Some(end) if *end == number => *end += 1,
            _ => runs.extend([number, number + 1]),
        }
    }
    runs
}

fn from_runs(runs: &[u64]) -> BTreeSet<u64> {
    runs.as_chunks().0.iter().flat_map(|&[start, end]| start..end).collect()
}

pub(super) fn key_of(filing: &Filing) -> Key {
    let mut key = Key::from_slice(filing.owner.as_bytes());
    key.extend_from_slice(&[0, filing.is_retry.into()]);
    key.extend_from_slice(filing.sender.as_bytes());
    key
}

/// The owner named at the start of a queue's or an item's key.
pub(super) fn owner_in(key: &[u8]) -> String {
    String::from_utf8_lossy(key.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

pub(super) struct Queue {
    pub key: Bytes,
    /// Whether it is among its owner's turns.
    pub has_turn: bool,
    is_saved: bool,
    next: u64,
    tail: u64,
    latest_expiry: u64,
    leased: BTreeSet<u64>,
    returned: BTreeSet<u64>,
}

impl Queue {
    pub fn new(key: Bytes, Bounds { next, tail, latest_expiry, leased, returned }: Bounds) -> Self {
        let (leased, returned) = (from_runs(&leased), from_runs(&returned));
        Self { key, has_turn: false, is_saved: true, next, tail, latest_expiry, leased, returned }
    }

    pub fn push(&mut self, filed: &Filed, cx: &mut Context) {
        // Most items expire in the order in which they came, and need no timer of their own.
        let is_early = filed.expires_at.saturating_add(EXPIRY_SLACK_MS) < self.latest_expiry;
        let due = is_early.then_some(Timestamp(filed.expires_at));
        ITEMS.insert(cx, &self.item_key(self.tail), filed, due);
        self.tail += 1;
        self.latest_expiry = self.latest_expiry.max(filed.expires_at);
        self.is_saved = false;
    }

    /// The first number that is not leased. Its item may have expired and gone.
    pub fn front(&self) -> Option<u64> {
        self.returned.first().copied().or((self.next < self.tail).then_some(self.next))
    }

    pub fn get(&self, number: u64, cx: &Context) -> Result<Option<Filed>> {
        ITEMS.get(cx, &self.item_key(number))
    }

    /// Leases the item that `front` gave.
    pub fn lease(&mut self, number: u64) {
        self.pass_front();
        self.leased.insert(number);
    }

    pub fn leased(&self) -> &BTreeSet<u64> {
        &self.leased
    }

    /// Puts a leased item back in its old place.
    pub fn restore(&mut self, number: u64) {
        self.leased.remove(&number);
        self.returned.insert(number);
        self.is_saved = false;
    }

    pub fn remove(&mut self, number: u64, cx: &mut Context) -> Result<Option<Filed>> {
        self.is_saved &= !self.leased.remove(&number);
        ITEMS.take(cx, &self.item_key(number))
    }

    pub fn is_empty(&self) -> bool {
        self.next == self.tail && self.leased.is_empty() && self.returned.is_empty()
    }

    pub fn save(&mut self, cx: &mut Context) -> Result<()> {
        if std::mem::replace(&mut self.is_saved, true) {
            return Ok(());
        }
        let Self { next, tail, latest_expiry, .. } = *self;
        let (leased, returned) = (to_runs(&self.leased), to_runs(&self.returned));
        QUEUES.put(cx, &self.key, &Bounds { next, tail, latest_expiry, leased, returned }, None)
    }

    pub fn pass_front(&mut self) {
        if self.returned.pop_first().is_none() {
            self.next += 1;
        }
        self.is_saved = false;
    }

    fn item_key(&self, number: u64) -> Key {
        let mut key = Key::from_slice(&self.key);
        key.extend_from_slice(&number.to_be_bytes());
        key
    }
}
