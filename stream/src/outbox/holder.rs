//! The outbox's view of a taker.

use super::Map;
use super::flow::{Flow, Place};
use super::notes::{Demand, Filed, Grant, Lease};
use crate::{Address, Context};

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

pub(super) struct Holder {
    pub address: Address,
    pub epoch: u64,
    term: u64,
    heard_at: u64,
    silent_ticks: u32,
    room: u32,
    oldest: Option<u64>,
    pub load: u32,
    next_lease: u64,
    leases: Map<u64, Leased>,
    /// How often it has been asked to hand back what it has not started, and how often it has.
    round: u32,
    heard_round: u32,
    pub is_owed_grant: bool,
    granting: Vec<Lease>,
}

struct Leased {
    place: Place,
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
            round: 0,
            heard_round: 0,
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
        if is_current {
            self.heard_round = self.heard_round.max(demand.round);
        }
        self.is_owed_grant |= demand.confirm || !is_current || self.is_handing_back();
        is_current
    }

    pub fn wants_more(&self) -> bool {
        self.load < self.room && self.silent_ticks <= QUIET_TICKS && !self.is_handing_back()
    }

    /// Asks for the leases that it has not started.
    pub fn call_back(&mut self) {
        if self.load > 0 {
            self.round += 1;
            self.is_owed_grant = true;
        }
    }

    pub fn is_handing_back(&self) -> bool {
        self.heard_round < self.round
    }

    pub fn grant(&mut self, flow: &Flow, place: Place, filed: Filed) {
        self.load += filed.cost;
        self.next_lease += 1;
        let id = self.next_lease;
        self.leases.insert(id, Leased { place, cost: filed.cost, unclaimed_ticks: 0 });
        self.granting.push(Lease { id, filed, lane: flow.lane.into(), flow: flow.serial });
    }

    pub fn end_lease(&mut self, lease: u64) -> Option<Place> {
        let leased = self.leases.remove(&lease)?;
        self.load -= leased.cost;
        Some(leased.place)
    }

    pub fn into_places(self) -> impl Iterator<Item = Place> {
        self.leases.into_values().map(|leased| leased.place)
    }

    /// Gives up the leases that were lost. Returns whether the taker is still there.
    pub fn tick(&mut self, lost: &mut Vec<Place>) -> bool {
        self.silent_ticks += 1;
        let is_there = self.silent_ticks <= SILENT_TICKS;
        let is_lost = |lease: &u64, leased: &mut Leased| {
            let is_claimed = self.oldest.is_some_and(|oldest| oldest <= *lease);
            leased.unclaimed_ticks = if is_claimed { 0 } else { leased.unclaimed_ticks + 1 };
            !is_there || leased.unclaimed_ticks > UNCLAIMED_TICKS
        };
        for (_, leased) in self.leases.extract_if(is_lost) {
            self.load -= leased.cost;
            lost.push(leased.place);
        }
        is_there
    }

    pub fn post_grants(&mut self, recall: bool, cx: &mut Context) {
        let Self { epoch, term, heard_at: echo, round, .. } = *self;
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
            let (from, leases) = (cx.address(), fits.collect());
            cx.post(self.address, &Grant { from, epoch, term, echo, recall, leases, round });
        }
    }
}
