//! What one customer may submit: its rate, its backlog and its open groups, on all nodes together.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::Customer;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use proto::records::Part;
use smpp::Status;
use view::{Gauge, Load, Loads};

use crate::hush::Hush;
use crate::recent::Recent;

/// A customer may run this far ahead of its rate, or else by the window that most clients have,
/// which they send at once however low their rate.
const BURST: Duration = Duration::from_secs(1);
const BURST_PARTS: u32 = 10;

/// Each means "try later".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("it is over its rate")]
    Rate,
    #[error("it has max_backlog messages waiting")]
    Backlog,
    #[error("it has max_open_groups long messages that lack parts")]
    OpenGroups,
}

impl From<Limit> for Status {
    fn from(limit: Limit) -> Self {
        match limit {
            Limit::Rate => Self::THROTTLED,
            Limit::Backlog | Limit::OpenGroups => Self::QUEUE_FULL,
        }
    }
}

pub(crate) struct Quota {
    pub pace: Mutex<Pace>,
    backlog: Arc<Gauge>,
    open_groups: Arc<Gauge>,
    /// Groups that may be open without their first part. Only the assembler knows for sure.
    headless: Mutex<Recent<u64, (), 4096>>,
    groups: RandomState,
    complaints: Hush<1>,
}

#[derive(Default)]
pub(crate) struct Pace {
    /// Parts taken since the last report.
    pub taken: u32,
    /// What other nodes take in a second, and how many of them take any.
    pub elsewhere: (u32, u32),
    /// When the parts taken so far would have been taken, at an even pace.
    pub until: Option<Instant>,
}

impl Quota {
    pub fn new(loads: &Loads, customer: &str) -> Self {
        Self {
            pace: Mutex::default(),
            backlog: loads.gauge(Load::Backlog, customer),
            open_groups: loads.gauge(Load::OpenGroups, customer),
            headless: Mutex::default(),
            groups: RandomState::default(),
            complaints: Hush::default(),
        }
    }

    /// Takes all the parts or none. More than a burst are taken only after a rest.
    pub fn take_rate(&self, customer: &Customer, parts: u32, now: Instant) -> Result<(), Limit> {
        let Some(rate) = customer.rate else { return Ok(()) };
        let mut pace = self.pace.lock();
        // What the others leave, or else an even share, which they then give way to.
        let (used, busy_nodes) = pace.elsewhere;
        let even = f64::from(rate) / f64::from(busy_nodes + 1);
        let interval = Duration::from_secs(1).div_f64(even.max(rate.saturating_sub(used).into()));
        let start = pace.until.map_or(now, |until| until.max(now));
        let end = start + interval * parts;
        if start > now && end > now + BURST.max(interval * BURST_PARTS) {
            return Err(Limit::Rate);
        }
        pace.until = Some(end);
        pace.taken = pace.taken.saturating_add(parts);
        Ok(())
    }

    pub fn check_backlog(&self, customer: &Customer, now: Instant) -> Result<(), Limit> {
        match self.backlog.total() < customer.max_backlog.into() {
            true => Ok(()),
            false => Err(self.refuse(customer, Limit::Backlog, now)),
        }
    }

    /// Only first parts are refused, so that what is open can be finished. The assembler bounds
    /// what later parts open. `last_group` is the connection's own, and spares parts that come in
    /// order the lock.
    pub fn check_part(
        &self,
        customer: &Customer,
        part: &Part,
        key: &[u8],
        last_group: &mut u64,
        now: Instant,
    ) -> Result<(), Limit> {
        if part.total <= 1 {
            return self.check_backlog(customer, now);
        }
        let group = self.groups.hash_one((key, part.reference, part.total));
        if part.content.index <= 1 {
            *last_group = 0;
            self.check_backlog(customer, now)?;
            if self.open_groups.total() >= customer.max_open_groups.into()
                && self.headless.lock().remove(&group).is_none()
            {
                return Err(self.refuse(customer, Limit::OpenGroups, now));
            }
        } else if group != *last_group {
            self.headless.lock().insert(group, ());
        }
        *last_group = group;
        Ok(())
    }

    fn refuse(&self, customer: &Customer, limit: Limit, now: Instant) -> Limit {
        if let Some(skipped) = self.complaints.allow(now) {
            let customer = &customer.name;
            tracing::warn!(customer, "customer {customer}: told to try later, as {limit}{skipped}");
        }
        limit
    }
}
