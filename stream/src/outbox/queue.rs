//! A run of items, numbered densely so that each is found by a point read, never a scan.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use bytes::Bytes;

use super::notes::Filed;
use super::walk::Walk;
use crate::store::{Key, join};
use crate::{Context, Result, Table, Timestamp};

/// By queue key.
pub(super) const QUEUES: Table<Bounds> = Table::new(0);
/// By queue key and number.
pub(super) const ITEMS: Table<Filed> = Table::new(1);
/// By id: the key of an item that is too far from the front to be looked for.
pub(super) const INDEX: Table<Bytes> = Table::new(2);

/// An item that expires this little before one ahead of it is left to the sweep of the front.
const EXPIRY_SLACK_MS: u64 = 2000;
/// An item within this many ticks' work of the front gets no index row: its id stays in memory.
const SHALLOW_TICKS: u64 = 4;
/// The least and the most items that this may be.
const SHALLOW: (u64, u64) = (512, 131_072);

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
    #[prost(uint64, tag = "6")]
    count: u64,
    /// Items from this number on have index rows.
    #[prost(uint64, tag = "7")]
    indexed_from: u64,
    /// What a move or a purge has yet to visit.
    #[prost(uint64, tag = "8")]
    job_start: u64,
    #[prost(uint64, tag = "9")]
    job_end: u64,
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

fn digest(id: [u8; 16]) -> u64 {
    let id = u128::from_be_bytes(id);
    (id >> 64) as u64 ^ id as u64
}

pub(super) struct Queue {
    key: Key,
    is_saved: bool,
    next: u64,
    tail: u64,
    /// Its items, leased or not. Numbers between them may be gaps.
    count: u64,
    latest_expiry: u64,
    indexed_from: u64,
    /// The number and a digest of the id of each item from `next` on that has no index row.
    shallow: VecDeque<(u64, u64)>,
    /// Those below this were stored before the queue was opened. The first `find` adds them.
    unread_until: u64,
    leased: BTreeSet<u64>,
    returned: BTreeSet<u64>,
    /// What each [`Walk`] has yet to visit.
    unvisited: [Range<u64>; 3],
    /// Items leased in this tick and the last.
    pace: [u64; 2],
}

impl Queue {
    pub fn new(key: Key, bounds: Bounds) -> Self {
        let Bounds { next, tail, count, latest_expiry, indexed_from, .. } = bounds;
        let mut unvisited = <[Range<u64>; 3]>::default();
        unvisited[Walk::Job as usize] = bounds.job_start..bounds.job_end;
        Self {
            key,
            is_saved: true,
            next,
            tail,
            count,
            latest_expiry,
            indexed_from,
            shallow: VecDeque::new(),
            unread_until: indexed_from,
            leased: from_runs(&bounds.leased),
            returned: from_runs(&bounds.returned),
            unvisited,
            pace: [0; 2],
        }
    }

    /// An item with a time to `wake` at leaves then, whatever is ahead of it.
    pub fn push(&mut self, mut filed: Filed, wake: Option<Timestamp>, cx: &mut Context) {
        let key = self.item_key(self.tail);
        self.tail += 1;
        let shallow = (SHALLOW_TICKS * self.pace[0].max(self.pace[1])).clamp(SHALLOW.0, SHALLOW.1);
        match filed.id() {
            Some(id) if wake.is_some() || self.tail - self.next > shallow => {
                filed.is_indexed = true;
                INDEX.insert(cx, &id, &Bytes::copy_from_slice(&key), None);
            }
            id => {
                self.shallow.extend(id.map(|id| (self.tail - 1, digest(id))));
                self.indexed_from = self.tail;
            }
        }
        // Most items expire in the order in which they came, and need no timer of their own.
        let is_early = filed.expires_at.saturating_add(EXPIRY_SLACK_MS) < self.latest_expiry;
        ITEMS.insert(cx, &key, &filed, wake.or(is_early.then_some(Timestamp(filed.expires_at))));
        self.count += 1;
        self.latest_expiry = self.latest_expiry.max(filed.expires_at);
        self.is_saved = false;
    }

    /// The first number that is not leased. Its item may have gone.
    pub fn front(&self) -> Option<u64> {
        self.returned.first().copied().or((self.next < self.tail).then_some(self.next))
    }

    /// The lowest number from `start` on that may have an item, leased or not.
    pub fn first_from(&self, start: u64) -> Option<u64> {
        let behind = [&self.leased, &self.returned].map(|set| set.range(start..).next().copied());
        behind.into_iter().flatten().chain(start.max(self.next)..self.tail).take(3).min()
    }

    pub fn get(&self, number: u64, cx: &Context) -> Result<Option<Filed>> {
        ITEMS.get(cx, &self.item_key(number))
    }

    /// Looks for an item among those that have no index row.
    pub fn find(&mut self, id: [u8; 16], cx: &Context) -> Result<Option<u64>> {
        while self.unread_until > self.next {
            self.unread_until -= 1;
            if let Some(id) = self.get(self.unread_until, cx)?.and_then(|filed| filed.id()) {
                self.shallow.push_front((self.unread_until, digest(id)));
            }
        }
        let alike = self.shallow.iter().filter(|(_, it)| *it == digest(id)).map(|(at, _)| at);
        for &number in alike.chain(&self.leased).chain(&self.returned) {
            if self.get(number, cx)?.is_some_and(|filed| filed.id() == Some(id)) {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// Leases the item that `front` gave.
    pub fn lease(&mut self, number: u64) {
        self.pass(number);
        self.leased.insert(number);
        self.pace[0] += 1;
    }

    pub fn leased(&self) -> &BTreeSet<u64> {
        &self.leased
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Puts a leased item back in its old place.
    pub fn restore(&mut self, number: u64) {
        self.leased.remove(&number);
        self.returned.insert(number);
        self.is_saved = false;
    }

    pub fn remove(&mut self, number: u64, cx: &mut Context) -> Result<Option<Filed>> {
        let filed = ITEMS.take(cx, &self.item_key(number))?;
        Ok(filed.inspect(|filed| self.forget(number, filed, cx)))
    }

    /// For an item whose row has been removed.
    pub fn forget(&mut self, number: u64, filed: &Filed, cx: &mut Context) {
        if !self.leased.remove(&number) {
            self.pass(number);
        }
        self.is_saved = false;
        self.count -= 1;
        if self.count == self.leased.len() as u64 {
            self.next = self.tail;
        }
        if let Some(id) = filed.id().filter(|_| filed.is_indexed) {
            INDEX.remove(cx, &id);
        }
    }

    /// Nothing waits under this number any more.
    pub fn pass(&mut self, number: u64) {
        if number == self.next {
            self.next += 1;
        } else {
            self.returned.remove(&number);
        }
        self.is_saved = false;
    }

    /// Has a walk visit all that is here now, or nothing.
    pub fn set_unvisited(&mut self, walk: Walk, all: bool) {
        self.unvisited[walk as usize] = 0..if all { self.tail } else { 0 };
        self.is_saved &= walk != Walk::Job;
    }

    pub fn is_unvisited(&self, walk: Walk, number: u64) -> bool {
        self.unvisited[walk as usize].contains(&number)
    }

    /// The next number that a walk visits. Its item may have gone.
    pub fn peek(&self, walk: Walk) -> Option<u64> {
        let Range { start, end } = self.unvisited[walk as usize];
        self.first_from(start).filter(|number| *number < end)
    }

    pub fn visited(&mut self, walk: Walk, number: u64) {
        self.unvisited[walk as usize].start = number + 1;
        self.is_saved &= walk != Walk::Job;
    }

    /// How many numbers a walk has yet to visit, or how many items there are if that is fewer.
    pub fn left(&self, walk: Walk) -> u64 {
        let end = self.unvisited[walk as usize].end;
        self.peek(walk).map_or(0, |number| self.count.min(end - number))
    }

    pub fn tick(&mut self) {
        self.pace = [0, self.pace[0]];
        self.shallow.shrink_to(2 * self.shallow.len());
    }

    pub fn is_saved(&self) -> bool {
        self.is_saved
    }

    pub fn save(&mut self, cx: &mut Context) -> Result<()> {
        if std::mem::replace(&mut self.is_saved, true) {
            return Ok(());
        }
        self.shallow.drain(..self.shallow.partition_point(|(number, _)| *number < self.next));
        if self.count == 0 {
            self.latest_expiry = 0;
            return QUEUES.take(cx, &self.key).map(drop);
        }
        let Self { next, tail, count, latest_expiry, indexed_from, .. } = *self;
        let Range { start: job_start, end: job_end } = self.unvisited[Walk::Job as usize];
        let (leased, returned) = (to_runs(&self.leased), to_runs(&self.returned));
        let bounds = Bounds {
            next,
            tail,
            latest_expiry,
            leased,
            returned,
            count,
            indexed_from,
            job_start,
            job_end,
        };
        QUEUES.put(cx, &self.key, &bounds, None)
    }

    fn item_key(&self, number: u64) -> Key {
        join(&self.key, &number.to_be_bytes())
    }
}
