//! One owner's queues, and the takers that hold leases on them.

use std::collections::VecDeque;

use bytes::Bytes;

use super::Map;
use super::notes::{Demand, Filed, Grant, Lease};
use super::queue::{Bounds, QUEUES, Queue};
use crate::{Address, Context, Result, Timestamp};

/// A taker that is silent for this many ticks is gone. Ticks are counted rather than seconds, so
/// that an outbox which was itself held up blames nobody.
pub(super) const SILENT_TICKS: u32 = 12;
/// A taker that has missed a heartbeat gets nothing new. Otherwise each bind of a frozen node
/// would in turn be given the whole limit, and send it on waking.
const QUIET_TICKS: u32 = 5;
/// A lease that its taker has not claimed for this many ticks was lost on the way, or its outcome was.
const UNCLAIMED_TICKS: u32 = 30;
/// Grants are cut at this size, so that each fits a record.
const GRANT_BYTES: usize = 256 << 10;
/// Dead items passed for one owner in a commit, so that a flood of them holds up nobody else.
const SWEEP_BUDGET: usize = 2048;

/// What has been cleared from the fronts of one owner's queues in this commit.
#[derive(Default)]
pub(super) struct Swept {
    pub evicted: Vec<Filed>,
    passed: usize,
}

impl Swept {
    fn is_spent(&self) -> bool {
        self.passed >= SWEEP_BUDGET
    }

    /// The first item that outlives `until`. `None` if there is none, or the budget is spent first.
    fn live_front(
        &mut self,
        queue: &mut Queue,
        until: Timestamp,
        cx: &mut Context,
    ) -> Result<Option<(u64, Filed)>> {
        while let Some(number) = queue.front().filter(|_| !self.is_spent()) {
            match queue.get(number, cx)? {
                Some(filed) if filed.expires_at > until.0 => return Ok(Some((number, filed))),
                Some(_) => self.evicted.extend(queue.remove(number, cx)?),
                // Its own timer has taken it.
                None => {}
            }
            queue.pass_front();
            self.passed += 1;
        }
        Ok(None)
    }
}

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
    oldest: Option<u64>,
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
    unclaimed_ticks: u32,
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
            oldest: None,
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
        let is_current = demand.term == Some(self.term);
        if demand.at >= self.heard_at {
            (self.heard_at, self.room) = (demand.at, demand.room);
            self.oldest = demand.oldest.filter(|_| is_current);
        }
        self.is_owed_grant |= demand.confirm || !is_current;
        is_current
    }

    fn wants_more(&self) -> bool {
        self.load < self.room && self.silent_ticks <= QUIET_TICKS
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

    /// Gives up on silent takers, and on leases that were lost.
    pub fn tick(&mut self) {
        for index in (0..self.holders.len()).rev() {
            let holder = &mut self.holders[index];
            holder.silent_ticks += 1;
            if holder.silent_ticks > SILENT_TICKS {
                self.forget(index);
                continue;
            }
            let is_lost = |lease: &u64, leased: &mut Leased| {
                let is_claimed = holder.oldest.is_some_and(|oldest| oldest <= *lease);
                leased.unclaimed_ticks = if is_claimed { 0 } else { leased.unclaimed_ticks + 1 };
                leased.unclaimed_ticks > UNCLAIMED_TICKS
            };
            for (_, leased) in holder.leases.extract_if(is_lost) {
                holder.load -= leased.cost;
                self.in_doubt.push((leased.queue, leased.number));
            }
        }
        self.needs_sweep = true;
    }

    /// Evicts from the front of each queue what has expired by `until`, and drops empty queues.
    pub fn sweep(&mut self, until: Timestamp, swept: &mut Swept, cx: &mut Context) -> Result<()> {
        for queue in self.queues.values_mut() {
            swept.live_front(queue, until, cx)?;
        }
        self.needs_sweep = swept.is_spent();
        for (key, _) in self.queues.extract_if(|_, queue| queue.is_empty()) {
            QUEUES.take(cx, &key)?;
        }
        self.turns.retain(|key| self.queues.contains_key(key));
        Ok(())
    }

    /// Leases items, a queue at a time, each to the taker that holds least.
    pub fn lease(&mut self, limit: u32, swept: &mut Swept, cx: &mut Context) -> Result<()> {
        let mut load: u32 = self.holders.iter().map(|holder| holder.load).sum();
        while let Some(queue) = self.turns.front().and_then(|key| self.queues.get_mut(key)) {
            let wanting = self.holders.iter_mut().filter(|holder| holder.wants_more());
            let Some(holder) = wanting.min_by_key(|holder| holder.load) else { break };
            let Some((number, filed)) = swept.live_front(queue, cx.now(), cx)? else {
                if swept.is_spent() {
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
            let leased = Leased { queue: queue.key.clone(), number, cost, unclaimed_ticks: 0 };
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
