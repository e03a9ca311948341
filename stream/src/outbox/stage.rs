//! The outbox as a stage.

use std::time::Duration;

use super::control::ORDERS;
use super::flow::{self, Effort, Kind, Place, Swept};
use super::holder::{Holder, SILENT_TICKS};
use super::notes::{Asked, Demand, Filed, Note, Settled, decode};
use super::owner::Owner;
use super::queue::{ITEMS, QUEUES};
use super::walk::Walk;
use super::{Eviction, Map, Policy};
use crate::{Address, Context, DueRow, Result, Stage, Timestamp};

const TICK: Duration = Duration::from_secs(1);

pub struct Outbox<P> {
    policy: P,
    owners: Owners,
    /// Takers that have left: the epoch, and the ticks for which its late notes are still ignored.
    left: Map<Address, (u64, u32)>,
    next_tick: Timestamp,
    flushed_at: Timestamp,
    /// Counts up from the task's address, which no other task has had.
    serial: u64,
    is_draining: bool,
    meter: Option<Meter>,
}

/// Keeps somebody told how many items each sender has.
struct Meter {
    counts: Map<String, u64>,
    tell: Box<Tell>,
}

type Tell = dyn FnMut(&str, u64) + Send;

impl Meter {
    fn add(&mut self, sender: &str, change: i64) {
        let count = match self.counts.get_mut(sender) {
            Some(count) => count,
            None => self.counts.entry(sender.into()).or_default(),
        };
        *count = count.saturating_add_signed(change);
        (self.tell)(sender, *count);
    }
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
    pub fn new(policy: P) -> Self {
        let (owners, left, next_tick, flushed_at) = Default::default();
        Self {
            policy,
            owners,
            left,
            next_tick,
            flushed_at,
            serial: 0,
            is_draining: false,
            meter: None,
        }
    }

    /// Calls `tell` with a sender and its number of items, on opening and whenever that changes.
    pub fn metered(self, tell: impl FnMut(&str, u64) + Send + 'static) -> Self {
        Self { meter: Some(Meter { counts: Map::default(), tell: Box::new(tell) }), ..self }
    }

    fn file(&mut self, item: P::Item, cx: &mut Context) -> Result<()> {
        let filing = P::file(&item);
        if filing.expires_at <= cx.now() {
            return self.evict(item, Eviction::Expired, cx);
        }
        let wake = filing.not_before.filter(|at| *at > cx.now());
        let (key, kind) = (flow::key_of(&filing), Kind::of(filing.is_retry, wake.is_none()));
        let wake = wake.map(|at| at.min(filing.expires_at));
        self.owners.touch(filing.owner).push(&key, kind, Filed::new(&item, &filing), wake, cx)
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

    fn hear(&mut self, demand: Demand, cx: &mut Context) -> Result<()> {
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
            self.owners.touch(&demand.owner).release(holder)?;
            self.left.insert(demand.taker, (demand.epoch, SILENT_TICKS));
        }
        Ok(())
    }

    fn settle(&mut self, name: &str, holder: usize, news: Settled, cx: &mut Context) -> Result<()> {
        let owner = self.owners.touch(name);
        let Some(outcome) = news.outcome else { return owner.restore(holder, news.lease) };
        let Some(filed) = owner.finish(holder, news.lease, cx)? else { return Ok(()) };
        let again = self.policy.settle(filed.into_item()?, decode(outcome)?, cx);
        again.map_or(Ok(()), |item| self.file(item, cx))
    }

    fn tick(&mut self, cx: &mut Context) {
        let now = cx.now();
        self.next_tick = (now + Duration::from_millis(1)).round_up(TICK);
        self.left.retain(|_, (_, ticks)| ticks.checked_sub(1).map(|left| *ticks = left).is_some());
        self.owners.touch_all(|owner| owner.tick(now));
        self.owners.by_name.keys().for_each(|name| self.policy.tick(name, cx));
    }

    fn serve(&mut self, name: String, cx: &mut Context) -> Result<()> {
        for filed in self.owners.touch(&name).take_in_doubt(cx)? {
            self.evict(filed.into_item()?, Eviction::InDoubt, cx)?;
        }
        let limit = self.policy.limit(&name, cx.now());
        let is_tired = self.owners.touch(&name).tired_at == Some(cx.now());
        if !self.is_draining && !is_tired {
            self.walk(&name, cx)?;
        }
        let owner = self.owners.touch(&name);
        let mut swept = Swept::default();
        if is_tired {
            swept.effort = Effort::SPENT;
        } else if owner.needs_sweep {
            owner.sweep(limit.map_or(Timestamp(u64::MAX), |_| cx.now()), &mut swept, cx)?;
        }
        match limit {
            Some(_) if self.is_draining => {}
            Some(limit) => owner.lease(limit, &mut swept, cx)?,
            None => owner.orders.end_pauses(),
        }
        swept.evicted.into_iter().try_for_each(|filed| self.sweep_out(filed, cx))?;

        let owner = self.owners.touch(&name);
        let changed = |sender: &str, by| self.meter.iter_mut().for_each(|it| it.add(sender, by));
        owner.flush(self.is_draining, changed, cx)?;
        owner.orders.save(&name, cx)?;
        owner.is_touched = owner.needs_sweep || owner.can_walk() && !self.is_draining;
        if owner.is_touched {
            owner.tired_at = Some(cx.now());
            self.owners.touched.push(name);
        } else if owner.is_idle() {
            self.owners.by_name.remove(&name);
        }
        Ok(())
    }

    fn walk(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        let owner = self.owners.touch(name);
        if !owner.walks.is_under_way(Walk::Review) && self.policy.wants_review(name, cx.now()) {
            owner.begin(Walk::Review, |_, kind| kind != Kind::Scheduled);
        }
        let picked = owner.walk(&mut self.policy, cx)?;
        picked.into_iter().try_for_each(|item| self.evict(item, Eviction::Picked, cx))
    }

    fn sweep_out(&mut self, filed: Filed, cx: &mut Context) -> Result<()> {
        let has_expired = filed.expires_at <= cx.now().0;
        let why = if has_expired { Eviction::Expired } else { Eviction::Orphaned };
        self.evict(filed.into_item()?, why, cx)
    }

    fn evict(&mut self, item: P::Item, why: Eviction, cx: &mut Context) -> Result<()> {
        self.policy.evict(item, why, cx).map_or(Ok(()), |again| self.file(again, cx))
    }

    fn next_serial(&mut self) -> u64 {
        self.serial = self.serial.wrapping_add(1);
        self.serial
    }
}

impl<P: Policy> Stage for Outbox<P> {
    type Input = P::Item;
    type Note = Note;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        // Ports are handed out in sequence, so they are spread before counting starts.
        self.serial = cx.address().port.rotate_left(32);
        for (name, standing) in ORDERS.all(cx)? {
            self.owners.touch(&String::from_utf8_lossy(&name)).orders = standing.into();
        }
        for (key, bounds) in QUEUES.all(cx)? {
            let (flow, kind) = flow::split_queue_key(&key)?;
            self.owners.touch(flow::parse_key(flow)?.0).load(flow, kind, bounds)?;
        }
        self.owners.touch_all(|owner| owner.plan(Walk::Job));
        Ok(())
    }

    fn process(&mut self, item: P::Item, cx: &mut Context) -> Result<()> {
        self.policy.admit(item, cx).map_or(Ok(()), |item| self.file(item, cx))
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        let Some((key, filed)) = ITEMS.claim(&row)? else { return Ok(()) };
        let place = Place::of_item(key)?;
        let owner = self.owners.touch(flow::parse_key(&place.flow)?.0);
        let queue = owner.queue(&place)?;
        if queue.leased().contains(&place.number) {
            ITEMS.insert(cx, key, &filed, Some(cx.now() + TICK));
            return Ok(());
        }
        queue.forget(place.number, &filed, cx);
        if place.kind.is_ready() {
            return self.sweep_out(filed, cx);
        }
        let item = owner.see_off(&place, &filed, &mut self.policy, cx)?;
        item.map_or(Ok(()), |item| self.process(item, cx))
    }

    fn on_note(&mut self, note: Note, cx: &mut Context) -> Result<()> {
        if let Some(Asked { reply_to, owner, request: Some(request) }) = note.asked {
            let is_annex = |name: &&String| **name != owner && super::home_of(name) == owner;
            let annexes = self.owners.by_name.keys().filter(is_annex).cloned().collect();
            self.owners.touch(&owner).answer(request, reply_to, annexes, &mut self.policy, cx)?;
        }
        note.demand.map_or(Ok(()), |demand| self.hear(demand, cx))
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.flushed_at = cx.now();
        if cx.now() >= self.next_tick || self.next_tick.since(cx.now()) > TICK {
            self.tick(cx);
        }
        std::mem::take(&mut self.owners.touched)
            .into_iter()
            .try_for_each(|name| self.serve(name, cx))
    }

    fn wake_at(&self) -> Option<Timestamp> {
        if !self.owners.touched.is_empty() {
            return Some(self.flushed_at + Duration::from_millis(1));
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
