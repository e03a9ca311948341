//! Answers requests.

use std::time::Duration;

use bytes::Bytes;

use super::flow::{Flow, Kind, Place};
use super::owner::Owner;
use super::queue::{INDEX, Queue};
use super::walk::{Counting, Walk};
use super::{
    Census, Depth, Details, Job, Order, Pause, Policy, Report, Request, Selection, Withdraw,
    Withdrawal, Withdrawn,
};
use crate::{Address, Context, Result, Table, Timestamp};

/// By owner.
pub(super) const ORDERS: Table<Standing> = Table::new(3);
/// By id: the sender of an item that was withdrawn, for a request that is repeated.
const WITHDRAWN: Table<String> = Table::new(4);

/// How long a withdrawal and a job that has ended are remembered.
const MEMORY: Duration = Duration::from_secs(600);
/// How far past gaps a list looks for a queue's first item.
const GAPS: usize = 64;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Standing {
    #[prost(message, repeated, tag = "1")]
    pauses: Vec<Pause>,
    #[prost(message, optional, tag = "2")]
    job: Option<Job>,
}

/// The operator's standing orders for one owner.
#[derive(Default)]
pub(super) struct Orders {
    standing: Standing,
    is_changed: bool,
}

impl From<Standing> for Orders {
    fn from(standing: Standing) -> Self {
        Self { standing, is_changed: false }
    }
}

impl Orders {
    pub fn pauses(&self, flow: &Flow) -> bool {
        self.standing.pauses.iter().any(|pause| pause.has_flow(flow))
    }

    /// Counts the item as done or skipped, if the job selects it.
    pub fn job_takes(&mut self, details: &Details, is_leased: bool) -> bool {
        let job = self.standing.job.as_mut().filter(|job| job.ended_at.is_none());
        let Some(job) = job.filter(|job| job.selection.has_item(details)) else { return false };
        let takes = !(is_leased || details.is_begun && job.to.is_some());
        *if takes { &mut job.done } else { &mut job.skipped } += 1;
        self.is_changed = true;
        takes
    }

    /// For an item that the job has taken.
    pub fn carry_out<P: Policy>(&self, policy: &mut P, item: P::Item, cx: &mut Context) {
        policy.obey(item, self.standing.job.as_ref().expect("a job took it").order(), cx);
    }

    pub fn end_job(&mut self, now: Timestamp) {
        if let Some(job) = self.standing.job.as_mut().filter(|job| job.ended_at.is_none()) {
            (job.ended_at, self.is_changed) = (Some(now.0), true);
        }
    }

    /// For an owner that is gone, which nobody could resume.
    pub fn end_pauses(&mut self) {
        self.is_changed |= !std::mem::take(&mut self.standing.pauses).is_empty();
    }

    pub fn tick(&mut self, now: Timestamp) {
        let is_old = |job: &mut Job| job.ended_at.is_some_and(|at| Timestamp(at) + MEMORY <= now);
        self.is_changed |= self.standing.job.take_if(is_old).is_some();
    }

    pub fn is_empty(&self) -> bool {
        self.standing.pauses.is_empty() && self.standing.job.is_none()
    }

    pub fn save(&mut self, owner: &str, cx: &mut Context) -> Result<()> {
        match std::mem::take(&mut self.is_changed) {
            true if self.is_empty() => ORDERS.take(cx, owner.as_bytes()).map(drop),
            true => ORDERS.put(cx, owner.as_bytes(), &self.standing, None),
            false => Ok(()),
        }
    }
}

impl Owner {
    pub fn answer<P: Policy>(
        &mut self,
        request: Request,
        reply_to: Address,
        annexes: Vec<String>,
        policy: &mut P,
        cx: &mut Context,
    ) -> Result<()> {
        let mut depths = Some(Vec::new());
        match request {
            Request::List(selection) => depths = Some(self.list::<P>(&selection, cx)?),
            Request::Census(census) => depths = self.census(census),
            Request::Pause(pause) => self.set_paused(pause, true),
            Request::Resume(pause) => self.set_paused(pause, false),
            Request::Start(job) => self.start(job),
            Request::Withdraw(withdraw) => {
                let outcome = self.withdraw(withdraw, policy, cx)?.into();
                cx.post(reply_to, &Withdrawn { outcome });
                return Ok(());
            }
        }
        let Standing { pauses, job } = self.orders.standing.clone();
        let queues = self.flows.values_mut().flat_map(Flow::queues);
        let job = job.map(|job| Job { left: queues.map(|it| it.1.left(Walk::Job)).sum(), ..job });
        let (is_busy, mut depths) = (depths.is_none(), depths.unwrap_or_default());
        depths.sort_unstable_by(|a, b| (a.lane, &a.sender).cmp(&(b.lane, &b.sender)));
        cx.post(reply_to, &Report { depths, pauses, job, is_busy, annexes });
        Ok(())
    }

    fn list<P: Policy>(&self, selection: &Selection, cx: &Context) -> Result<Vec<Depth>> {
        let flows = self.flows.values().filter(|flow| flow.count() > 0 && selection.has_flow(flow));
        let depth = |flow: &Flow| {
            let mut depth = Depth::of(flow);
            for kind in Kind::ALL {
                let leased = flow[kind].leased().len() as u64;
                depth.leased += leased;
                *depth.unleased(kind) += flow[kind].count() - leased;
                if let Some(item) = first_item::<P>(&flow[kind], cx)? {
                    depth.saw(&P::describe(&item));
                }
            }
            Ok(depth)
        };
        flows.map(depth).collect()
    }

    /// The depths, once they are all counted.
    fn census(&mut self, census: Census) -> Option<Vec<Depth>> {
        let is_free = |it: &Counting| it.is_answered && it.census.id != census.id;
        if self.walks.census.as_ref().is_none_or(is_free) {
            self.begin(Walk::Census, |flow, _| census.selection.has_flow(flow));
            let (census, depths) = (census.clone(), Default::default());
            self.walks.census =
                Some(Counting { census, depths, unasked_ticks: 0, is_answered: false });
        }
        let is_done = !self.walks.is_under_way(Walk::Census);
        let counting = self.walks.census.as_mut().filter(|it| it.census.id == census.id)?;
        (counting.unasked_ticks, counting.is_answered) = (0, is_done);
        is_done.then(|| counting.depths.values().cloned().collect())
    }

    fn set_paused(&mut self, pause: Pause, is_paused: bool) {
        let pauses = &mut self.orders.standing.pauses;
        if !is_paused {
            pauses.retain(|other| !pause.includes(other));
        } else if !pauses.contains(&pause) {
            pauses.push(pause);
            self.call_back();
        }
        self.orders.is_changed = true;
        self.follow_pauses();
    }

    fn follow_pauses(&mut self) {
        self.flows.values_mut().for_each(|flow| flow.is_paused = self.orders.pauses(flow));
        let keys: Vec<Bytes> = self.flows.keys().cloned().collect();
        keys.iter().for_each(|key| self.give_turn(key));
        self.plan(Walk::Review);
    }

    fn start(&mut self, job: Job) {
        let old = self.orders.standing.job.as_ref();
        if old.is_none_or(|old| old.id != job.id && old.ended_at.is_some()) {
            self.begin(Walk::Job, |flow, _| job.selection.has_flow(flow));
            let Job { id, selection, to, .. } = job;
            self.orders.standing.job = Some(Job { id, selection, to, ..Job::default() });
            self.orders.is_changed = true;
        }
    }

    fn withdraw<P: Policy>(
        &mut self,
        Withdraw { sender, id }: Withdraw,
        policy: &mut P,
        cx: &mut Context,
    ) -> Result<Withdrawal> {
        let Ok(id) = <[u8; 16]>::try_from(&id[..]) else { return Ok(Withdrawal::NotHere) };
        if WITHDRAWN.get(cx, &id)?.is_some_and(|by| by == sender) {
            return Ok(Withdrawal::Withdrawn);
        }
        let Some(place) = self.find(&sender, id, cx)? else { return Ok(Withdrawal::NotHere) };
        let queue = self.queue(&place)?;
        let Some(filed) = queue.get(place.number, cx)? else { return Ok(Withdrawal::NotHere) };
        let item = filed.read()?;
        let Details { is_begun, is_in_doubt, .. } = P::describe(&item);
        if queue.leased().contains(&place.number) || is_begun || is_in_doubt {
            return Ok(Withdrawal::Sending);
        }
        queue.remove(place.number, cx)?;
        WITHDRAWN.put(cx, &id, &sender, Some(cx.now() + MEMORY))?;
        policy.obey(item, Order::Withdraw, cx);
        Ok(Withdrawal::Withdrawn)
    }

    fn find(&mut self, sender: &str, id: [u8; 16], cx: &Context) -> Result<Option<Place>> {
        if let Some(key) = INDEX.get(cx, &id)? {
            let place = Place::of_item(&key)?;
            let is_theirs = self.flows.get(&place.flow).is_some_and(|it| it.sender == sender);
            return Ok(is_theirs.then_some(place));
        }
        for flow in self.flows.values_mut().filter(|flow| flow.sender == sender) {
            for kind in [Kind::Fresh, Kind::Retry] {
                if let Some(number) = flow[kind].find(id, cx)? {
                    return Ok(Some(Place { flow: flow.key.clone(), kind, number }));
                }
            }
        }
        Ok(None)
    }
}

fn first_item<P: Policy>(queue: &Queue, cx: &Context) -> Result<Option<P::Item>> {
    let numbers = std::iter::successors(queue.first_from(0), |last| queue.first_from(last + 1));
    for number in numbers.take(GAPS) {
        if let Some(filed) = queue.get(number, cx)? {
            return filed.read().map(Some);
        }
    }
    Ok(None)
}
