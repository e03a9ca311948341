//! The outbox as a stage.

use std::time::Duration;

use bytes::Bytes;

use super::notes::{Demand, Filed, Settled};
use super::owner::{Holder, Owner, SILENT_TICKS, Swept};
use super::queue::{self, ITEMS, QUEUES};
use super::{Eviction, Map, Policy};
use crate::{Address, Context, DueRow, Error, Record, Result, Stage, Table, Timestamp};

const TICK: Duration = Duration::from_secs(1);

pub struct Outbox<P> {
    policy: P,
    owners: Owners,
    /// Takers that have left: the epoch, and the ticks for which its late notes are still ignored.
    left: Map<Address, (u64, u32)>,
    next_tick: Timestamp,
    /// Counts up from the task's address, which no other task has had.
    serial: u64,
    is_draining: bool,
}

#[derive(Default)]
struct Owners {
    by_name: Map<String, Owner>,
    touched: Vec<String>,
}

impl Owners {
    /// An owner that the next flush will look at.
    fn touch(&mut self, name: &str) -> &mut Owner {
        if !self.by_name.get(name).is_some_and(|owner| owner.is_touched) {
            self.by_name.entry(name.into()).or_default().is_touched = true;
            self.touched.push(name.into());
        }
        self.by_name.get_mut(name).expect("just added")
    }

    fn touch_all(&mut self, mut change: impl FnMut(&mut Owner)) {
        for (name, owner) in &mut self.by_name {
            change(owner);
            if !std::mem::replace(&mut owner.is_touched, true) {
                self.touched.push(name.clone());
            }
        }
    }
}

impl<P: Policy> Outbox<P> {
    /// Items whose `not_before` has yet to come, by the task's address and a serial number.
    const DEFERRED: Table<P::Item> = Table::new(2);

    pub fn new(policy: P) -> Self {
        let (owners, left, next_tick) = Default::default();
        Self { policy, owners, left, next_tick, serial: 0, is_draining: false }
    }

    fn file(&mut self, item: P::Item, cx: &mut Context) {
        let filing = P::file(&item);
        if filing.expires_at <= cx.now() {
            return self.evict(item, Eviction::Expired, cx);
        }
        match filing.not_before.filter(|at| *at > cx.now()) {
            Some(at) => {
                let key = [cx.address().port, self.next_serial()].map(u64::to_be_bytes);
                Self::DEFERRED.insert(
                    cx,
                    key.as_flattened(),
                    &item,
                    Some(at.min(filing.expires_at)),
                );
            }
            None => {
                let (cost, expires_at) = (filing.cost.max(1), filing.expires_at.0);
                let filed = Filed { cost, expires_at, item: item.to_bytes() };
                self.owners.touch(filing.owner).push(&queue::key_of(&filing), &filed, cx);
            }
        }
    }

    /// The place of a demand's taker among its owner's holders, unless it is to be ignored.
    fn holder(&mut self, demand: &Demand) -> Option<usize> {
        if self.left.get(&demand.taker).is_some_and(|(epoch, _)| *epoch >= demand.epoch) {
            return None;
        }
        let term = self.next_serial();
        let owner = self.owners.touch(&demand.owner);
        if let Some(known) = owner.holders.iter().position(|holder| holder.address == demand.taker)
        {
            if owner.holders[known].epoch >= demand.epoch {
                return (owner.holders[known].epoch == demand.epoch).then_some(known);
            }
            owner.forget(known);
        }
        (!self.is_draining).then(|| {
            owner.holders.push(Holder::new(demand, term));
            owner.holders.len() - 1
        })
    }

    fn settle(&mut self, name: &str, holder: usize, news: Settled, cx: &mut Context) -> Result<()> {
        let owner = self.owners.touch(name);
        let Some(outcome) = news.outcome else {
            owner.restore(holder, news.lease);
            return Ok(());
        };
        if let Some(filed) = owner.finish(holder, news.lease, cx)?
            && let Some(again) = self.policy.settle(decode(filed.item)?, decode(outcome)?, cx)
        {
            self.file(again, cx);
        }
        Ok(())
    }

    fn tick(&mut self, now: Timestamp) {
        self.next_tick = (now + Duration::from_millis(1)).round_up(TICK);
        self.left.retain(|_, (_, ticks)| ticks.checked_sub(1).map(|left| *ticks = left).is_some());
        self.owners.touch_all(Owner::tick);
    }

    fn serve(&mut self, name: String, cx: &mut Context) -> Result<()> {
        for filed in self.owners.touch(&name).take_in_doubt(cx)? {
            self.evict(decode(filed.item)?, Eviction::InDoubt, cx);
        }
        let owner = self.owners.touch(&name);
        let limit = self.policy.limit(&name);
        let mut swept = Swept::default();
        if owner.needs_sweep {
            owner.sweep(limit.map_or(Timestamp(u64::MAX), |_| cx.now()), &mut swept, cx)?;
        }
        if let Some(limit) = limit.filter(|_| !self.is_draining) {
            owner.lease(limit, &mut swept, cx)?;
        }
        owner.flush(self.is_draining, cx)?;
        owner.is_touched = owner.needs_sweep;
        if owner.is_touched {
            self.owners.touched.push(name);
        } else if owner.is_idle() {
            self.owners.by_name.remove(&name);
        }
        swept.evicted.into_iter().try_for_each(|filed| self.sweep_out(filed, cx))
    }

    fn sweep_out(&mut self, filed: Filed, cx: &mut Context) -> Result<()> {
        let has_expired = filed.expires_at <= cx.now().0;
        let why = if has_expired { Eviction::Expired } else { Eviction::Orphaned };
        self.evict(decode(filed.item)?, why, cx);
        Ok(())
    }

    fn evict(&mut self, item: P::Item, why: Eviction, cx: &mut Context) {
        if let Some(again) = self.policy.evict(item, why, cx) {
            self.file(again, cx);
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial = self.serial.wrapping_add(1);
        self.serial
    }
}

impl<P: Policy> Stage for Outbox<P> {
    type Input = P::Item;
    type Note = Demand;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        // Ports are handed out in sequence, so they are spread before counting starts.
        self.serial = cx.address().port.rotate_left(32);
        for (key, bounds) in QUEUES.all(cx)? {
            self.owners.touch(&queue::owner_in(&key)).load(&key, bounds);
        }
        Ok(())
    }

    fn process(&mut self, item: P::Item, cx: &mut Context) -> Result<()> {
        if let Some(item) = self.policy.admit(item, cx) {
            self.file(item, cx);
        }
        Ok(())
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        if let Some((_, item)) = Self::DEFERRED.claim(&row)? {
            return self.process(item, cx);
        }
        let Some((key, filed)) = ITEMS.claim(&row)? else { return Ok(()) };
        let (queue, number) = key.split_last_chunk().ok_or_else(|| Error::damaged("an outbox"))?;
        if self.owners.touch(&queue::owner_in(key)).is_leased(queue, u64::from_be_bytes(*number)) {
            ITEMS.insert(cx, key, &filed, Some(cx.now() + TICK));
            return Ok(());
        }
        self.sweep_out(filed, cx)
    }

    fn on_note(&mut self, demand: Demand, cx: &mut Context) -> Result<()> {
        let Some(holder) = self.holder(&demand) else { return Ok(()) };
        let state = &mut self.owners.touch(&demand.owner).holders[holder];
        // The recall itself may have been lost.
        state.is_owed_grant |= self.is_draining;
        if state.hear(&demand) {
            for news in demand.settled {
                self.settle(&demand.owner, holder, news, cx)?;
            }
        }
        if demand.leave {
            self.owners.touch(&demand.owner).release(holder);
            self.left.insert(demand.taker, (demand.epoch, SILENT_TICKS));
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        if cx.now() >= self.next_tick || self.next_tick.since(cx.now()) > TICK {
            self.tick(cx.now());
        }
        std::mem::take(&mut self.owners.touched)
            .into_iter()
            .try_for_each(|name| self.serve(name, cx))
    }

    fn wake_at(&self) -> Option<Timestamp> {
        if !self.owners.touched.is_empty() {
            return Some(Timestamp(0));
        }
        (!self.owners.by_name.is_empty() || !self.left.is_empty()).then_some(self.next_tick)
    }

    fn drain(&mut self, _: &mut Context) {
        self.is_draining = true;
        let recall = |holder: &mut Holder| holder.is_owed_grant = true;
        self.owners.touch_all(|owner| owner.holders.iter_mut().for_each(recall));
    }

    fn is_drained(&self) -> bool {
        self.owners.by_name.values().all(|owner| owner.holders.is_empty())
    }
}

fn decode<R: Record>(bytes: Bytes) -> Result<R> {
    R::decode(bytes).map_err(|_| Error::damaged("an item in an outbox"))
}
