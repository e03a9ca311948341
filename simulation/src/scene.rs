//! What all actors share: the clock, chance, the network and the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use edge::Now;
use fastrand::Rng;
use stream::{Address, Driver, Timestamp};

use crate::ledger::Ledger;
use crate::net::Pipe;
use crate::plan::Plan;

/// Milliseconds since the run began.
pub type Ms = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    Customer(usize),
    Supplier(usize),
}

impl std::fmt::Display for Account {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Customer(number) => write!(f, "customer{number}"),
            Self::Supplier(number) => write!(f, "supplier{number}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Actor {
    Peer(Account),
    Socket(Address),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ailment {
    Dead,
    Failing,
}

pub struct Scene {
    pub plan: Plan,
    pub now: Ms,
    pub rng: Rng,
    pub pipes: Vec<Pipe>,
    pub ledger: Ledger,
    /// Who is due a turn, and when.
    pub agenda: BTreeSet<(Ms, Actor)>,
    /// The account that is away: a supplier takes no connection, and a customer only submits.
    pub absent: Option<Account>,
    /// The suppliers that are unwell for a while.
    pub ailments: BTreeMap<Account, Ailment>,
    pub trace: Option<Vec<String>>,
    began_at: Instant,
}

impl Scene {
    pub fn new(plan: Plan, rng: Rng, is_traced: bool) -> Self {
        Self {
            now: 0,
            rng,
            pipes: Vec::new(),
            ledger: Ledger::new(&plan),
            agenda: BTreeSet::new(),
            absent: plan.absent,
            ailments: BTreeMap::new(),
            trace: is_traced.then(Vec::new),
            began_at: Instant::now(),
            plan,
        }
    }

    pub fn clock(&self) -> Now {
        let instant = self.began_at + Duration::from_millis(self.now);
        Now { instant, wall: Timestamp(Driver::START.0 + self.now) }
    }

    /// Rounds up, and never to the present, so that time moves on.
    pub fn ms(&self, at: Instant) -> Ms {
        ((at - self.began_at).as_nanos().div_ceil(1_000_000) as Ms).max(self.now + 1)
    }

    pub fn wake(&mut self, actor: Actor, at: Ms) {
        self.agenda.insert((at, actor));
    }

    pub fn refuses_connections(&self, supplier: Account) -> bool {
        self.absent == Some(supplier) || self.ailments.get(&supplier) == Some(&Ailment::Dead)
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.rng.f64() < chance
    }
}
