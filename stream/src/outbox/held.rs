//! The leases that a taker has yet to start. They take turns as they did in the outbox, so that a
//! newcomer does not wait behind what was leased before it came.

use std::collections::VecDeque;

use super::Map;
use super::notes::Lease;
use super::turns::Turns;

#[derive(Default)]
pub(super) struct Held {
    /// Each of these has a turn.
    flows: Map<u64, VecDeque<Lease>>,
    turns: Turns<u64>,
    len: usize,
}

impl Held {
    pub fn push(&mut self, lease: Lease) {
        let flow = self.flows.entry(lease.flow).or_insert_with(|| {
            self.turns.join(lease.lane.try_into().unwrap_or(u8::MAX), lease.flow);
            VecDeque::new()
        });
        flow.push_back(lease);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<Lease> {
        while self.len > 0 {
            let flow = *self.turns.next()?;
            if let Some(lease) = self.flows.get_mut(&flow).and_then(VecDeque::pop_front) {
                self.turns.charge(lease.filed.cost);
                self.len -= 1;
                return Some(lease);
            }
            self.flows.remove(&flow);
            self.turns.leave();
        }
        None
    }

    /// Keeps the first `keep`, and returns the ids of the rest.
    pub fn truncate(&mut self, keep: usize) -> Vec<u64> {
        if self.len <= keep {
            return Vec::new();
        }
        let mut old = std::mem::take(self);
        let mut leases = std::iter::from_fn(|| old.pop());
        leases.by_ref().take(keep).for_each(|lease| self.push(lease));
        leases.map(|lease| lease.id).collect()
    }

    pub fn lowest(&self) -> Option<u64> {
        self.flows.values().filter_map(|flow| Some(flow.front()?.id)).min()
    }
}
