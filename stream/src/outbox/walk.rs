//! Visits an owner's items in the background, some in each commit.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::flow::{Effort, Flow, Kind, Place};
use super::holder::Holder;
use super::notes::Filed;
use super::owner::Owner;
use super::{Census, Depth, Details, Pick, Policy};
use crate::{Context, Result};

/// A job goes round its queues this many items at a time, since each waits for it.
const JOB_SLICE: usize = 64;
/// A census that nobody has asked about for this long is given up.
const CENSUS_TICKS: u32 = 15;

/// An owner has at most one of each under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Walk {
    /// A move or a purge. Only this one is stored.
    Job,
    Review,
    Census,
}

#[derive(Default)]
pub(super) struct Walks {
    /// The queues that each walk has yet to finish, next first.
    routes: [VecDeque<(Bytes, Kind)>; 3],
    pub census: Option<Counting>,
}

pub(super) struct Counting {
    pub census: Census,
    pub depths: BTreeMap<Bytes, Depth>,
    pub unasked_ticks: u32,
    pub is_answered: bool,
}

impl Walks {
    pub fn is_under_way(&self, walk: Walk) -> bool {
        !self.routes[walk as usize].is_empty()
    }

    pub fn tick(&mut self) {
        self.census.take_if(|counting| {
            counting.unasked_ticks += 1;
            counting.unasked_ticks > CENSUS_TICKS
        });
    }
}

impl Depth {
    pub(super) fn of(flow: &Flow) -> Self {
        let (lane, sender) = (flow.lane.into(), flow.sender.clone());
        Self { lane, sender, is_paused: flow.is_paused, ..Self::default() }
    }

    pub(super) fn unleased(&mut self, kind: Kind) -> &mut u64 {
        match kind {
            Kind::Fresh | Kind::Retry => &mut self.waiting,
            Kind::Delayed => &mut self.retrying,
            Kind::Scheduled => &mut self.scheduled,
        }
    }

    pub(super) fn saw(&mut self, item: &Details) {
        self.oldest = self.oldest.into_iter().chain([item.since.0]).min();
        self.due_since = self.due_since.into_iter().chain([item.due_since.0]).min();
    }
}

impl Owner {
    /// Sets a walk to visit what the chosen queues hold now, and nothing else.
    pub fn begin(&mut self, walk: Walk, choose: impl Fn(&Flow, Kind) -> bool) {
        for flow in self.flows.values_mut() {
            for kind in Kind::ALL {
                let is_chosen = choose(flow, kind);
                flow[kind].set_unvisited(walk, is_chosen);
            }
        }
        self.plan(walk);
        if walk != Walk::Census && self.walks.is_under_way(walk) {
            self.call_back();
        }
    }

    /// Lists the queues that a walk has yet to finish, urgent lanes first.
    pub fn plan(&mut self, walk: Walk) {
        let flows = self.flows.values().filter(|flow| walk != Walk::Review || !flow.is_paused);
        let queues = flows.flat_map(|flow| Kind::ALL.map(|kind| (flow, kind)));
        let mut route: Vec<_> = queues
            .filter(|(flow, kind)| flow[*kind].peek(walk).is_some())
            .map(|(flow, kind)| (flow.key.clone(), kind))
            .collect();
        route.sort_unstable();
        self.walks.routes[walk as usize] = route.into();
    }

    /// Whether the next commit would bring a walk further.
    pub fn can_walk(&self) -> bool {
        let is_waiting = self.holders.iter().any(Holder::is_handing_back);
        !is_waiting && self.walks.routes.iter().any(|route| !route.is_empty())
    }

    /// Does one commit's share of each walk. Returns the items that a review has picked.
    pub fn walk<P: Policy>(&mut self, policy: &mut P, cx: &mut Context) -> Result<Vec<P::Item>> {
        let mut picked = Vec::new();
        if self.can_walk() {
            self.step(Walk::Job, cx, |owner, place, filed, cx| {
                if let Some(item) = owner.job_takes::<P>(place, filed)? {
                    owner.queue(place)?.remove(place.number, cx)?;
                    owner.orders.carry_out(policy, item, cx);
                }
                Ok(true)
            })?;
            self.step(Walk::Review, cx, |owner, place, filed, cx| {
                let queue = owner.queue(place)?;
                if queue.leased().contains(&place.number) {
                    return Ok(true);
                }
                let item = filed.read()?;
                let pick = policy.review(&item, cx.now());
                if pick == Pick::Evict {
                    queue.remove(place.number, cx)?;
                    picked.push(item);
                }
                Ok(pick != Pick::Stop)
            })?;
            self.step(Walk::Census, cx, |owner, place, filed, _| owner.count::<P>(place, filed))?;
        }
        if !self.walks.is_under_way(Walk::Job) {
            self.orders.end_job(cx.now());
        }
        Ok(picked)
    }

    /// An item is leaving for a queue that the walks have passed, so they see it now. Returns it
    /// unless the job has taken it.
    pub fn see_off<P: Policy>(
        &mut self,
        place: &Place,
        filed: &Filed,
        policy: &mut P,
        cx: &mut Context,
    ) -> Result<Option<P::Item>> {
        if self.queue(place)?.is_unvisited(Walk::Census, place.number) {
            self.count::<P>(place, filed)?;
        }
        if self.queue(place)?.is_unvisited(Walk::Job, place.number)
            && let Some(item) = self.job_takes::<P>(place, filed)?
        {
            self.orders.carry_out(policy, item, cx);
            return Ok(None);
        }
        filed.read().map(Some)
    }

    /// `visit` says whether to go on with the walk.
    fn step(
        &mut self,
        walk: Walk,
        cx: &mut Context,
        mut visit: impl FnMut(&mut Self, &Place, &Filed, &mut Context) -> Result<bool>,
    ) -> Result<()> {
        let (mut effort, mut visits) = (Effort::default(), 0);
        while let Some((flow, kind)) = self.walks.routes[walk as usize].front().cloned()
            && !effort.is_spent()
        {
            let queue = self.flows.get_mut(&flow).map(|flow| &mut flow[kind]);
            let Some((number, queue)) = queue.and_then(|it| Some((it.peek(walk)?, it))) else {
                self.walks.routes[walk as usize].pop_front();
                continue;
            };
            queue.visited(walk, number);
            let filed = queue.get(number, cx)?;
            effort.spend(&filed);
            let place = Place { flow, kind, number };
            if filed.is_none() && queue.front() == Some(number) {
                queue.pass(number);
            }
            if let Some(filed) = filed
                && !visit(self, &place, &filed, cx)?
            {
                self.begin(walk, |_, _| false);
            }
            if walk == Walk::Job {
                self.give_turn(&place.flow);
                visits += 1;
                if visits % JOB_SLICE == 0 {
                    self.walks.routes[walk as usize].rotate_left(1);
                }
            }
        }
        Ok(())
    }

    fn job_takes<P: Policy>(&mut self, place: &Place, filed: &Filed) -> Result<Option<P::Item>> {
        let is_leased = self.queue(place)?.leased().contains(&place.number);
        let item = filed.read()?;
        Ok(self.orders.job_takes(&P::describe(&item), is_leased).then_some(item))
    }

    /// Returns whether the census is still wanted.
    fn count<P: Policy>(&mut self, place: &Place, filed: &Filed) -> Result<bool> {
        let (Some(counting), Some(flow)) = (&mut self.walks.census, self.flows.get(&place.flow))
        else {
            return Ok(false);
        };
        let item = filed.read()?;
        let details = P::describe(&item);
        if counting.census.selection.has_item(&details) {
            let depth = counting.depths.entry(flow.key.clone()).or_insert_with(|| Depth::of(flow));
            match flow[place.kind].leased().contains(&place.number) {
                true => depth.leased += 1,
                false => *depth.unleased(place.kind) += 1,
            }
            depth.saw(&details);
        }
        Ok(true)
    }
}
