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

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(super) struct Bounds {
    /// No item has a lower number.
    #[prost(uint64, tag = "1")]
    head: u64,
    /// The next item's number.
    #[prost(uint64, tag = "2")]
    tail: u64,
    #[prost(uint64, tag = "3")]
    latest_expiry: u64,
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
    bounds: Bounds,
    saved: Bounds,
    /// The lowest number that has not been leased since the task opened.
    next: u64,
    leased: BTreeSet<u64>,
    returned: BTreeSet<u64>,
}

impl Queue {
    pub fn new(key: Bytes, bounds: Bounds) -> Self {
        let (leased, returned) = Default::default();
        Self { key, has_turn: false, bounds, saved: bounds, next: bounds.head, leased, returned }
    }

    pub fn push(&mut self, filed: &Filed, cx: &mut Context) {
        // Most items expire in the order in which they came, and need no timer of their own.
        let is_early = filed.expires_at.saturating_add(EXPIRY_SLACK_MS) < self.bounds.latest_expiry;
        let due = is_early.then_some(Timestamp(filed.expires_at));
        ITEMS.insert(cx, &self.item_key(self.bounds.tail), filed, due);
        self.bounds.tail += 1;
        self.bounds.latest_expiry = self.bounds.latest_expiry.max(filed.expires_at);
    }

    /// The first item that is not leased, and its number.
    pub fn front(&mut self, cx: &Context) -> Result<Option<(u64, Filed)>> {
        loop {
            let number = self.returned.first().copied().unwrap_or(self.next);
            if number == self.bounds.tail {
                return Ok(None);
            }
            match ITEMS.get(cx, &self.item_key(number))? {
                Some(filed) => return Ok(Some((number, filed))),
                None => self.pass_front(),
            }
        }
    }

    /// Leases the item that `front` gave.
    pub fn lease(&mut self, number: u64) {
        self.pass_front();
        self.leased.insert(number);
    }

    pub fn is_leased(&self, number: u64) -> bool {
        self.leased.contains(&number)
    }

    /// Puts a leased item back in its old place.
    pub fn restore(&mut self, number: u64) {
        self.leased.remove(&number);
        self.returned.insert(number);
    }

    pub fn remove(&mut self, number: u64, cx: &mut Context) -> Result<Option<Filed>> {
        self.leased.remove(&number);
        ITEMS.take(cx, &self.item_key(number))
    }

    pub fn is_empty(&self) -> bool {
        self.head() == self.bounds.tail
    }

    pub fn save(&mut self, cx: &mut Context) -> Result<()> {
        self.bounds.head = self.head();
        if self.bounds != self.saved {
            self.saved = self.bounds;
            QUEUES.put(cx, &self.key, &self.bounds, None)?;
        }
        Ok(())
    }

    fn head(&self) -> u64 {
        let out = [self.leased.first(), self.returned.first()];
        out.into_iter().flatten().fold(self.next, |head, number| head.min(*number))
    }

    fn pass_front(&mut self) {
        if self.returned.pop_first().is_none() {
            self.next += 1;
        }
    }

    fn item_key(&self, number: u64) -> Key {
        let mut key = Key::from_slice(&self.key);
        key.extend_from_slice(&number.to_be_bytes());
        key
    }
}
