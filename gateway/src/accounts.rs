//! Who may bind, and each customer's limits, which it shares with its binds on other nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::{Current, Customer};
use parking_lot::Mutex;
use smpp::Status;
use view::View;

/// A customer may run this far ahead of its rate.
const BURST: Duration = Duration::from_secs(1);

pub struct Accounts {
    pub(crate) view: View,
    by_name: Mutex<BTreeMap<String, Arc<Mutex<Account>>>>,
}

/// What one customer uses on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    pub customer: String,
    pub binds: u32,
    /// Parts per second, counted only if it has a `rate`.
    pub rate: u32,
}

#[derive(Default)]
struct Account {
    binds: u32,
    /// Parts taken since the last report.
    taken: u32,
    /// When the parts taken so far would have been taken, at an even pace.
    paced_until: Option<Instant>,
    elsewhere: Elsewhere,
}

#[derive(Default)]
struct Elsewhere {
    binds: u32,
    rate: u32,
    busy_nodes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such customer")]
    UnknownCustomer,
    #[error("the password is wrong")]
    WrongPassword,
    #[error("it already has max_binds binds")]
    TooManyBinds,
}

impl Refusal {
    /// A stranger is not told which names exist.
    pub fn status(self) -> Status {
        match self {
            Self::UnknownCustomer | Self::WrongPassword => Status::INVALID_PASSWORD,
            Self::TooManyBinds => Status::BIND_FAILED,
        }
    }
}

/// One of a customer's binds, counted until it is dropped.
pub struct Seat {
    pub customer: Arc<Customer>,
    catalogue: Current,
    account: Arc<Mutex<Account>>,
}

impl Accounts {
    pub fn new(view: impl Into<View>) -> Arc<Self> {
        Arc::new(Self { view: view.into(), by_name: Mutex::default() })
    }

    /// What to tell the other nodes. `span` is the time since the last call.
    pub fn report(&self, span: Duration) -> Vec<Usage> {
        let usage = |(name, account): (&String, &Arc<Mutex<Account>>)| {
            let mut account = account.lock();
            let taken = f64::from(std::mem::take(&mut account.taken));
            let (binds, rate) = (account.binds, (taken / span.as_secs_f64()).ceil() as u32);
            (binds > 0 || rate > 0).then(|| Usage { customer: name.clone(), binds, rate })
        };
        self.by_name.lock().iter().filter_map(usage).collect()
    }

    /// Takes the latest reports of all other live nodes, in place of the earlier ones.
    pub fn hear<'a>(&self, reports: impl IntoIterator<Item = &'a Usage>) {
        let mut totals = BTreeMap::<&str, Elsewhere>::new();
        for usage in reports {
            let total = totals.entry(&usage.customer).or_default();
            total.binds = total.binds.saturating_add(usage.binds);
            total.rate = total.rate.saturating_add(usage.rate);
            total.busy_nodes += u32::from(usage.rate > 0);
        }
        let mut accounts = self.by_name.lock();
        for name in totals.keys() {
            accounts.entry((*name).into()).or_default();
        }
        accounts.retain(|name, account| {
            let total = totals.remove(name.as_str());
            let is_used = total.is_some() || Arc::strong_count(account) > 1;
            let mut account = account.lock();
            account.elsewhere = total.unwrap_or_default();
            // Or binding again would buy a new burst.
            is_used || account.paced_until.is_some()
        });
    }

    pub(crate) fn admit(&self, bind: &smpp::Bind) -> Result<Seat, Refusal> {
        let customer = self.view.catalogue.load().customer(&bind.system_id).cloned();
        let customer = customer.ok_or(Refusal::UnknownCustomer)?;
        if !customer.accepts(bind.password.as_bytes()) {
            return Err(Refusal::WrongPassword);
        }
        let account = self.by_name.lock().entry(customer.name.clone()).or_default().clone();
        let mut held = account.lock();
        if held.binds.saturating_add(held.elsewhere.binds) as usize >= customer.max_binds {
            return Err(Refusal::TooManyBinds);
        }
        held.binds += 1;
        drop(held);
        Ok(Seat { customer, catalogue: self.view.catalogue.clone(), account })
    }
}

impl Seat {
    /// Takes up the catalogue's present settings. Returns false if the customer is gone, or its
    /// password has changed.
    pub fn refresh(&mut self) -> bool {
        match self.catalogue.load().customer(&self.customer.name) {
            Some(new) if Arc::ptr_eq(new, &self.customer) => {}
            Some(new) if new.password == self.customer.password => self.customer = new.clone(),
            _ => return false,
        }
        true
    }

    /// Counts a part against the customer's rate, unless that is used up.
    pub fn take_part(&self, now: Instant) -> bool {
        let Some(rate) = self.customer.rate else { return true };
        let mut account = self.account.lock();
        // What the others leave, or else an even share, which they then give way to.
        let Elsewhere { rate: used, busy_nodes, .. } = account.elsewhere;
        let even = f64::from(rate) / f64::from(busy_nodes + 1);
        let interval = Duration::from_secs(1).div_f64(even.max(rate.saturating_sub(used).into()));
        let start = account.paced_until.map_or(now, |until| until.max(now));
        let has_room = start == now || start + interval <= now + BURST;
        if has_room {
            account.paced_until = Some(start + interval);
            account.taken = account.taken.saturating_add(1);
        }
        has_room
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.account.lock().binds -= 1;
    }
}
