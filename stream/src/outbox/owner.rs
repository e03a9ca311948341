//! One owner's flows, and the takers that hold leases on them.

use bytes::Bytes;

use super::Map;
use super::control::Orders;
use super::flow::{Flow, Kind, Place, Swept};
use super::holder::Holder;
use super::notes::Filed;
use super::queue::{Bounds, Queue};
use super::turns::Turns;
use super::walk::Walks;
use crate::{Context, Error, Result, Timestamp};

#[derive(Default)]
pub(super) struct Owner {
    pub flows: Map<Bytes, Flow>,
    flows_made: u64,
    /// The flows that may have an item to lease.
    turns: Turns<Bytes>,
    pub holders: Vec<Holder>,
    /// The items whose leases were lost.
    in_doubt: Vec<Place>,
    pub orders: Orders,
    pub walks: Walks,
    /// Whether the next flush will look at it.
    pub is_touched: bool,
    pub needs_sweep: bool,
    /// When it last left work for the next commit. An engine may flush many times in one commit,
    /// but it does so at one time.
    pub tired_at: Option<Timestamp>,
}

impl Owner {
    pub fn load(&mut self, key: &[u8], kind: Kind, bounds: Bounds) -> Result<()> {
        let flow = self.flow(key)?;
        flow.load(kind, bounds);
        let place = |number: &u64| Place { flow: flow.key.clone(), kind, number: *number };
        let leased: Vec<_> = flow[kind].leased().iter().map(place).collect();
        self.in_doubt.extend(leased);
        self.give_turn(key);
        Ok(())
    }

    pub fn push(
        &mut self,
        key: &[u8],
        kind: Kind,
        filed: Filed,
        wake: Option<Timestamp>,
        cx: &mut Context,
    ) -> Result<()> {
        let flow = self.flow(key)?;
        flow[kind].push(filed, wake, cx);
        if !flow.has_turn {
            self.give_turn(key);
        }
        Ok(())
    }

    /// The queue of an item that is known to be there.
    pub fn queue(&mut self, place: &Place) -> Result<&mut Queue> {
        let flow = self.flows.get_mut(&place.flow).ok_or_else(|| Error::damaged("an outbox"))?;
        Ok(&mut flow[place.kind])
    }

    /// Ends a lease and takes its item out of the outbox.
    pub fn finish(&mut self, holder: usize, lease: u64, cx: &mut Context) -> Result<Option<Filed>> {
        let Some(place) = self.holders[holder].end_lease(lease) else { return Ok(None) };
        self.queue(&place)?.remove(place.number, cx)
    }

    /// Ends a lease and leaves its item where it was.
    pub fn restore(&mut self, holder: usize, lease: u64) -> Result<()> {
        self.holders[holder].end_lease(lease).map_or(Ok(()), |place| self.put_back(&place))
    }

    /// For a taker that has said that it started none of its leases.
    pub fn release(&mut self, holder: usize) -> Result<()> {
        self.holders.swap_remove(holder).into_places().try_for_each(|place| self.put_back(&place))
    }

    /// For a taker that went without a word.
    pub fn forget(&mut self, holder: usize) {
        self.in_doubt.extend(self.holders.swap_remove(holder).into_places());
    }

    /// Has the takers hand back what they have not started.
    pub fn call_back(&mut self) {
        self.holders.iter_mut().for_each(Holder::call_back);
    }

    /// Takes the items whose leases were lost out of the outbox, in order.
    pub fn take_in_doubt(&mut self, cx: &mut Context) -> Result<Vec<Filed>> {
        self.in_doubt.sort_unstable();
        let mut items = Vec::new();
        for place in std::mem::take(&mut self.in_doubt) {
            items.extend(self.queue(&place)?.remove(place.number, cx)?);
        }
        Ok(items)
    }

    /// Gives up on silent takers and on leases that were lost, and drops empty flows.
    pub fn tick(&mut self, now: Timestamp) {
        self.holders.retain_mut(|holder| holder.tick(&mut self.in_doubt));
        self.flows.retain(|_, flow| {
            flow.queues().for_each(|(_, queue)| queue.tick());
            flow.count() > 0 || !flow.queues().all(|(_, queue)| queue.is_saved())
        });
        self.turns.retain(|key| self.flows.contains_key(key));
        self.orders.tick(now);
        self.walks.tick();
        self.needs_sweep = true;
    }

    /// Evicts from the front of each queue what has expired by `until`.
    pub fn sweep(&mut self, until: Timestamp, swept: &mut Swept, cx: &mut Context) -> Result<()> {
        for (kind, queue) in self.flows.values_mut().flat_map(Flow::queues) {
            // The others have timers.
            swept.live_front(queue, if kind.is_ready() { until } else { Timestamp(0) }, cx)?;
        }
        self.needs_sweep = swept.effort.is_spent();
        Ok(())
    }

    /// Leases items in turn, each to the taker that holds least.
    pub fn lease(&mut self, limit: u32, swept: &mut Swept, cx: &mut Context) -> Result<()> {
        let mut load: u32 = self.holders.iter().map(|holder| holder.load).sum();
        let mut unswept = Vec::new();
        loop {
            let wanting = self.holders.iter_mut().filter(|holder| holder.wants_more());
            let Some(holder) = wanting.min_by_key(|holder| holder.load) else { break };
            let Some(flow) = self.turns.next().and_then(|key| self.flows.get_mut(key)) else {
                break;
            };
            let Some((kind, number, filed)) = flow.front(swept, cx)? else {
                flow.has_turn = false;
                unswept.extend(self.turns.leave().filter(|_| swept.effort.is_spent()));
                continue;
            };
            if load > 0 && load + filed.cost > limit {
                break;
            }
            load += filed.cost;
            self.turns.charge(filed.cost);
            let place = flow.lease(kind, number);
            holder.grant(flow, place, filed);
        }
        self.needs_sweep |= !unswept.is_empty();
        unswept.iter().for_each(|key| self.give_turn(key));
        Ok(())
    }

    /// Tells `changed` by how much each sender's count has.
    pub fn flush(
        &mut self,
        recall: bool,
        mut changed: impl FnMut(&str, i64),
        cx: &mut Context,
    ) -> Result<()> {
        self.holders.iter_mut().for_each(|holder| holder.post_grants(recall, cx));
        for flow in self.flows.values_mut() {
            flow.queues().try_for_each(|(_, queue)| queue.save(cx))?;
            let count = flow.count();
            if count != flow.flushed {
                changed(&flow.sender, count as i64 - flow.flushed as i64);
                flow.flushed = count;
            }
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        let has_work = !self.flows.is_empty() || !self.holders.is_empty();
        !has_work && self.orders.is_empty() && self.walks.census.is_none()
    }

    /// For a flow that may have gained an item to lease.
    pub fn give_turn(&mut self, key: &[u8]) {
        if let Some(flow) = self.flows.get_mut(key).filter(|flow| !flow.is_paused)
            && !std::mem::replace(&mut flow.has_turn, true)
        {
            self.turns.join(flow.lane, flow.key.clone());
        }
    }

    fn put_back(&mut self, place: &Place) -> Result<()> {
        self.queue(place)?.restore(place.number);
        self.give_turn(&place.flow);
        Ok(())
    }

    fn flow(&mut self, key: &[u8]) -> Result<&mut Flow> {
        if !self.flows.contains_key(key) {
            self.flows_made += 1;
            let mut flow = Flow::new(key, self.flows_made)?;
            flow.is_paused = self.orders.pauses(&flow);
            self.flows.insert(flow.key.clone(), flow);
        }
        Ok(self.flows.get_mut(key).expect("just added"))
    }
}
