//! One owner's queues, and the takers that hold leases on them.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use super::Map;
use super::notes::{Demand, Filed, Grant, Lease};
use super::queue::{Bounds, QUEUES, Queue};
use crate::{Address, Context, Result, Timestamp};

/// A taker that is silent for this many ticks is gone. Ticks are counted rather than seconds, so
/// that an outbox which was itself held up blames nobody.
pub(super) const SILENT_TICKS: u32 = 12;
/// Grants are cut at this size, so that each fits a record.
const GRANT_BYTES: usize = 256 << 10;
/// Items evicted from one owner in a commit, so that a flood of them holds up nobody else.
const EVICTIONS: usize = 2048;

#[derive(Default)]
pub(super) struct Owner {
    queues: Map<Bytes, Queue>,
    /// The queues that may have an item to lease, next first.
    turns: VecDeque<Bytes>,
    pub holders: Vec<Holder>,
    /// The queue and number of each item whose lease was lost.
    in_doubt: Vec<(Bytes, u64)>,
    /// Whether the next flush will look at it.
    pub is_touched: bool,
    pub needs_sweep: bool,
}

/// The outbox's view of a taker.
pub(super) struct Holder {
    pub address: Address,
    pub epoch: u64,
    term: u64,
    heard_at: u64,
    silent_ticks: u32,
    room: u32,
    load: u32,
    next_lease: u64,
    leases: Map<u64, Leased>,
    pub is_owed_grant: bool,
    granting: Vec<Lease>,
}

struct Leased {
    queue: Bytes,
    number: u64,
    cost: u32,
    at: Timestamp,
}

impl Holder {
    pub fn new(demand: &Demand, term: u64) -> Self {
        Self {
            address: demand.taker,
            epoch: demand.epoch,
            term,
            heard_at: 0,
            silent_ticks: 0,
            room: 0,
            load: 0,
            next_lease: 0,
            leases: Map::default(),
            is_owed_grant: false,
            granting: Vec::new(),
        }
    }

    /// Returns whether the demand speaks of this term's leases.
    pub fn hear(&mut self, demand: &Demand) -> bool {
        self.silent_ticks = 0;
        if demand.at >= self.heard_at {
            (self.heard_at, self.room) = (demand.at, demand.room);
        }
        let is_current = demand.term == Some(self.term);
        self.is_owed_grant |= demand.confirm || !is_current;
        is_current
    }

    fn post_grants(&mut self, recall: bool, cx: &mut Context) {
        let mut leases = self.granting.drain(..).peekable();
        while std::mem::take(&mut self.is_owed_grant) || leases.peek().is_some() {
            let mut bytes = 0;
            let fits = std::iter::from_fn(|| {
                leases.next_if(|lease| {
                    let is_first = bytes == 0;
                    bytes += lease.filed.item.len() + 1;
                    is_first || bytes <= GRANT_BYTES
                })
            });
            let (from, epoch, term, echo) = (cx.address(), self.epoch, self.term, self.heard_at);
            cx.post(
                self.address,
                &Grant { from, epoch, term, echo, recall, leases: fits.collect() },
            );
        }
    }
}

impl Owner {
    pub fn load(&mut self, key: &[u8], bounds: Bounds) {
        let key = Bytes::copy_from_slice(key);
        let queue = Queue::new(key.clone(), bounds);
        self.in_doubt.extend(queue.leased().iter().map(|number| (key.clone(), *number)));
        self.queues.insert(key.clone(), queue);
        self.with_turn(&key, |_| {});
    }

    pub fn push(&mut self, key: &[u8], filed: &Filed, cx: &mut Context) {
        if !self.queues.contains_key(key) {
            self.load(key, Bounds::default());
        }
        self.with_turn(key, |queue| queue.push(filed, cx));
    }

    pub fn is_leased(&self, key: &[u8], number: u64) -> bool {
        self.queues.get(key).is_some_and(|queue| queue.leased().contains(&number))
    }

    /// Ends a lease and takes its item out of the outbox.
    pub fn finish(&mut self, holder: usize, lease: u64, cx: &mut Context) -> Result<Option<Filed>> {
        let Some(leased) = self.end_lease(holder, lease) else { return Ok(None) };
        self.queues.get_mut(&leased.queue).map_or(Ok(None), |queue| queue.remove(leased.number, cx))
    }

    /// Ends a lease and leaves its item where it was.
    pub fn restore(&mut self, holder: usize, lease: u64) {
        if let Some(leased) = self.end_lease(holder, lease) {
            self.with_turn(&leased.queue, |queue| queue.restore(leased.number));
        }
    }

    /// For a taker that has said that it started none of its leases.
    pub fn release(&mut self, holder: usize) {
        for leased in self.holders.swap_remove(holder).leases.into_values() {
            self.with_turn(&leased.queue, |queue| queue.restore(leased.number));
        }
    }

    /// For a taker that went without a word.
    pub fn forget(&mut self, holder: usize) {
        let leases = self.holders.swap_remove(holder).leases.into_values();
        self.in_doubt.extend(leases.map(|leased| (leased.queue, leased.number)));
    }

    /// Takes the items whose leases were lost out of the outbox, in order.
    pub fn take_in_doubt(&mut self, cx: &mut Context) -> Result<Vec<Filed>> {
        self.in_doubt.sort_unstable();
        let mut items = Vec::new();
        for (key, number) in self.in_doubt.drain(..) {
            if let Some(queue) = self.queues.get_mut(&key) {
                items.extend(queue.remove(number, cx)?);
            }
        }
        Ok(items)
    }

    /// Gives up on silent takers, and on leases that are too old.
    pub fn tick(&mut self, now: Timestamp, lease_timeout: Duration) {
        for index in (0..self.holders.len()).rev() {
            let holder = &mut self.holders[index];
            holder.silent_ticks += 1;
            if holder.silent_ticks > SILENT_TICKS {
                self.forget(index);
                continue;
            }
            for (_, leased) in holder.leases.extract_if(|_, it| now.since(it.at) > lease_timeout) {
                holder.load -= leased.cost;
                self.in_doubt.push((leased.queue, leased.number));
            }
        }
        self.needs_sweep = true;
    }

    /// Evicts from the front of each queue what has expired by `until`, and drops empty queues.
    pub fn sweep(
        &mut self,
        until: Timestamp,
        evicted: &mut Vec<Filed>,
        cx: &mut Context,
    ) -> Result<()> {
        for queue in self.queues.values_mut() {
            live_front(queue, until, evicted, cx)?;
        }
        self.needs_sweep = evicted.len() >= EVICTIONS;
        for (key, _) in self.queues.extract_if(|_, queue| queue.is_empty()) {
            QUEUES.take(cx, &key)?;
        }
        self.turns.retain(|key| self.queues.contains_key(key));
        Ok(())
    }

    /// Leases items, a queue at a time, each to the taker that holds least.
    pub fn lease(&mut self, limit: u32, evicted: &mut Vec<Filed>, cx: &mut Context) -> Result<()> {
        let mut load: u32 = self.holders.iter().map(|holder| holder.load).sum();
        while let Some(queue) = self.turns.front().and_then(|key| self.queues.get_mut(key)) {
            let wanting = self.holders.iter_mut().filter(|holder| holder.load < holder.room);
            let Some(holder) = wanting.min_by_key(|holder| holder.load) else { break };
            let Some((number, filed)) = live_front(queue, cx.now(), evicted, cx)? else {
                if evicted.len() >= EVICTIONS {
                    self.needs_sweep = true;
                    break;
                }
                queue.has_turn = false;
                self.turns.pop_front();
                continue;
            };
            let cost = filed.cost;
            if load > 0 && load + cost > limit {
                break;
            }
            queue.lease(number);
            load += cost;
            holder.load += cost;
            holder.next_lease += 1;
            let leased = Leased { queue: queue.key.clone(), number, cost, at: cx.now() };
            holder.leases.insert(holder.next_lease, leased);
            holder.granting.push(Lease { id: holder.next_lease, filed });
            self.turns.rotate_left(1);
        }
        Ok(())
    }

    pub fn flush(&mut self, recall: bool, cx: &mut Context) -> Result<()> {
        self.holders.iter_mut().for_each(|holder| holder.post_grants(recall, cx));
        self.queues.values_mut().try_for_each(|queue| queue.save(cx))
    }

    pub fn is_idle(&self) -> bool {
        self.queues.is_empty() && self.holders.is_empty()
    }

    fn end_lease(&mut self, holder: usize, lease: u64) -> Option<Leased> {
        let holder = &mut self.holders[holder];
        holder.leases.remove(&lease).inspect(|leased| holder.load -= leased.cost)
    }

    /// Changes a queue so that it has an item to lease.
    fn with_turn(&mut self, key: &[u8], change: impl FnOnce(&mut Queue)) {
        let Some(queue) = self.queues.get_mut(key) else { return };
        change(queue);
        if !std::mem::replace(&mut queue.has_turn, true) {
            self.turns.push_back(queue.key.clone());
        }
    }
}

/// The first item that outlives `until`. `None` if there is none, or if `evicted` is full first.
fn live_front(
    queue: &mut Queue,
    until: Timestamp,
    evicted: &mut Vec<Filed>,
    cx: &mut Context,
) -> Result<Option<(u64, Filed)>> {
    while evicted.len() < EVICTIONS {
        match queue.front(cx)? {
            Some((number, filed)) if filed.expires_at <= until.0 => {
                evicted.extend(queue.remove(number, cx)?);
            }
            front => return Ok(front),
        }
    }
    Ok(None)
}
