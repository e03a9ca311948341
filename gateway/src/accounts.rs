//! Who may log in, by any protocol, and how many binds each customer holds on all nodes.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hint::black_box;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use catalogue::{Current, Customer, Denial};
use parking_lot::Mutex;
use proto::records::Part;
use smpp::Status;
use stream::Timestamp;
use tokio::sync::Notify;
use view::{Bound, Contact, View};

use crate::backoff::Backoff;
use crate::door::{Peer, Source};
use crate::hush::Hush;
use crate::quota::{Limit, Quota};
use crate::refusals::{Refusals, Why};

/// When a customer runs out of binds, each that it has gets this long to show that it is alive.
pub(crate) const ROLL_CALL: Duration = Duration::from_secs(10);

pub struct Accounts {
    pub(crate) view: View,
    pub credit: Arc<crate::credit::Credit>,
    /// Wakes idle binds, to a new catalogue or a roll call.
    pub(crate) news: Notify,
    by_name: Mutex<BTreeMap<String, Arc<Account>>>,
    backoff: Mutex<Backoff>,
    refusals: Hush<30>,
}

/// What one customer uses on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    pub customer: String,
    pub binds: u32,
    /// Parts per second, counted only if it has a `rate`.
    pub rate: u32,
}

struct Account {
    quota: Quota,
    binds: Mutex<Binds>,
    roll_calls: AtomicU32,
    comings_and_goings: Hush<256>,
    faults: Hush<10>,
    refusals: Refusals,
}

#[derive(Default)]
struct Binds {
    /// By the number of their seat.
    here: BTreeMap<u64, Bound>,
    seats: u64,
    elsewhere: u32,
    called_at: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such customer")]
    UnknownCustomer,
    #[error("the password is wrong")]
    WrongPassword,
    #[error("no customer has that token")]
    UnknownToken,
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("it already has max_binds binds")]
    TooManyBinds,
    #[error("this node already has max_connections")]
    TooManyConnections,
}

impl Refusal {
    /// A stranger is not told which names exist, nor that a password was right.
    pub fn status(&self) -> Status {
        match self {
            Self::UnknownCustomer | Self::WrongPassword | Self::UnknownToken | Self::Denied(_) => {
                Status::INVALID_PASSWORD
            }
            Self::TooManyBinds | Self::TooManyConnections => Status::BIND_FAILED,
        }
    }
}

/// A customer that has proved who it is, with its limits.
pub struct Login {
    pub customer: Arc<Customer>,
    catalogue: Current,
    account: Arc<Account>,
    last_group: u64,
}

/// One of a customer's binds, counted until it is dropped.
pub(crate) struct Seat {
    login: Login,
    number: u64,
    roll_calls: u32,
}

impl Accounts {
    pub fn new(view: impl Into<View>) -> Arc<Self> {
        let (credit, news, by_name, backoff, refusals) = Default::default();
        Arc::new(Self { view: view.into(), credit, news, by_name, backoff, refusals })
    }

    /// What to tell the other nodes. `span` is the time since the last call.
    pub fn report(&self, span: Duration) -> Vec<Usage> {
        let usage = |(name, account): (&String, &Arc<Account>)| {
            let taken = f64::from(std::mem::take(&mut account.quota.pace.lock().taken));
            let (binds, rate) = (
                account.binds.lock().here.len() as u32,
                (taken / span.as_secs_f64()).ceil() as u32,
            );
            (binds > 0 || rate > 0).then(|| Usage { customer: name.clone(), binds, rate })
        };
        self.by_name.lock().iter().filter_map(usage).collect()
    }

    /// Each customer's binds and last refusal on this node.
    pub fn contacts(&self) -> Vec<Contact> {
        let accounts = self.by_name.lock().clone();
        let contact = |(name, account): (String, Arc<Account>)| {
            let binds = account.binds.lock().here.values().cloned().collect();
            Contact { name, binds, last_refusal: account.refusals.last() }
        };
        accounts.into_iter().map(contact).collect()
    }

    /// How often this node has refused each customer, by reason.
    pub fn refusals(&self) -> Vec<(String, &'static str, u64)> {
        let accounts = self.by_name.lock().clone();
        let counts = accounts.iter().flat_map(|(name, account)| {
            let counts = account.refusals.counts.lock().clone();
            counts.into_iter().map(|(reason, count)| (name.clone(), reason, count))
        });
        counts.collect()
    }

    /// Takes the latest reports of all other live nodes, in place of the earlier ones.
    pub fn hear<'a>(&self, reports: impl IntoIterator<Item = &'a Usage>) {
        let mut totals = BTreeMap::<&str, (u32, u32, u32)>::new();
        for usage in reports {
            let (binds, rate, busy_nodes) = totals.entry(&usage.customer).or_default();
            *binds = binds.saturating_add(usage.binds);
            *rate = rate.saturating_add(usage.rate);
            *busy_nodes += u32::from(usage.rate > 0);
        }
        totals.keys().for_each(|name| drop(self.account(name)));
        let catalogue = self.view.catalogue.load();
        self.by_name.lock().retain(|name, account| {
            let (binds, rate, busy_nodes) = totals.remove(name.as_str()).unwrap_or_default();
            account.binds.lock().elsewhere = binds;
            account.quota.pace.lock().elsewhere = (rate, busy_nodes);
            catalogue.customer(name).is_some() || Arc::strong_count(account) > 1
        });
    }

    /// How long to wait before [`log_in`](Self::log_in), because of earlier failures.
    pub fn delay(&self, peer: &Peer, name: &str, now: Instant) -> Duration {
        self.backoff.lock().delay(Source::of(peer.address.ip()), name, now)
    }

    /// Whether this name has logged in from the peer's address before.
    pub fn is_regular(&self, peer: &Peer, name: &str) -> bool {
        self.backoff.lock().is_regular(Source::of(peer.address.ip()), name)
    }

    /// Checks the password, the address and any certificate. A refusal is logged.
    pub fn log_in(
        &self,
        peer: &Peer,
        name: &str,
        password: &[u8],
        now: Instant,
    ) -> Result<Login, Refusal> {
        self.conclude(peer, name, self.judge(peer, name, password), now)
    }

    /// As [`log_in`](Self::log_in), for the customer that a token belongs to, if any.
    pub(crate) fn log_in_bearer(
        &self,
        peer: &Peer,
        bearer: Option<Arc<Customer>>,
        now: Instant,
    ) -> Result<Login, Refusal> {
        let Some(it) = bearer else {
            return self.conclude(peer, "", Err(Refusal::UnknownToken), now);
        };
        self.conclude(
            peer,
            &it.name,
            check(&it, peer).map(|()| it.clone()).map_err(Into::into),
            now,
        )
    }

    fn conclude(
        &self,
        peer: &Peer,
        name: &str,
        verdict: Result<Arc<Customer>, Refusal>,
        now: Instant,
    ) -> Result<Login, Refusal> {
        let source = Source::of(peer.address.ip());
        let customer = verdict.map_err(|refusal| {
            self.backoff.lock().failed(source, name, now);
            self.refuse(peer, name, refusal, now)
        })?;
        self.backoff.lock().succeeded(source, name);
        Ok(self.login(customer))
    }

    /// For an operator, who needs no password.
    pub(crate) fn act_as(&self, name: &str) -> Option<Login> {
        Some(self.login(self.view.catalogue.load().customer(name)?.clone()))
    }

    fn login(&self, customer: Arc<Customer>) -> Login {
        let (catalogue, account) = (self.view.catalogue.clone(), self.account(&customer.name));
        Login { customer, catalogue, account, last_group: 0 }
    }

    /// Logs in a bind, and counts it against its customer and its listener.
    pub(crate) fn admit(
        &self,
        peer: &mut Peer,
        bind: &smpp::Bind,
        now: Instant,
    ) -> Result<Seat, Refusal> {
        let login = self.log_in(peer, &bind.system_id, bind.password.as_bytes(), now)?;
        let (mode, address) = (bind.kind.to_string(), peer.address.to_string());
        let seat = self.seat(login, Bound { mode, peer: address, since: Timestamp::now().0 }, now);
        seat.and_then(|seat| peer.admit().then_some(seat).ok_or(Refusal::TooManyConnections))
            .map_err(|refusal| self.refuse(peer, &bind.system_id, refusal, now))
    }

    /// Every check is made whatever the others say, and an unknown name is checked against some
    /// other customer, so that the time taken does not tell which of them failed.
    fn judge(&self, peer: &Peer, name: &str, password: &[u8]) -> Result<Arc<Customer>, Refusal> {
        let catalogue = self.view.catalogue.load();
        let named = catalogue.customer(name);
        let customer = named.or(catalogue.customers().next()).ok_or(Refusal::UnknownCustomer)?;
        let (is_right, access) = black_box((customer.accepts(password), check(customer, peer)));
        named.ok_or(Refusal::UnknownCustomer)?;
        access?;
        is_right.then(|| customer.clone()).ok_or(Refusal::WrongPassword)
    }

    fn seat(&self, login: Login, bound: Bound, now: Instant) -> Result<Seat, Refusal> {
        let mut binds = login.account.binds.lock();
        if binds.here.len() + binds.elsewhere as usize >= login.customer.max_binds {
            // Often it has lost its connections without our hearing of it.
            if binds.called_at.is_none_or(|at| now >= at + ROLL_CALL) {
                binds.called_at = Some(now);
                login.account.roll_calls.fetch_add(1, Relaxed);
                self.news.notify_waiters();
            }
            return Err(Refusal::TooManyBinds);
        }
        binds.seats += 1;
        let number = binds.seats;
        binds.here.insert(number, bound);
        drop(binds);
        let roll_calls = login.account.roll_calls.load(Relaxed);
        Ok(Seat { login, number, roll_calls })
    }

    pub(crate) fn refuse(
        &self,
        peer: &Peer,
        name: &str,
        refusal: Refusal,
        now: Instant,
    ) -> Refusal {
        let catalogue = self.view.catalogue.load();
        let customer = catalogue.customer(name).map(|it| it.name.as_str());
        if let Some(customer) = customer {
            self.account(customer).refusals.add(Why::Login(refusal.clone(), peer.address));
        }
        if let Some(skipped) = self.refusals.allow(now) {
            // A client that mixes up its fields would have us log its password.
            let is_secret = refusal == Refusal::UnknownCustomer
                && catalogue.customers().any(|it| it.accepts(name.as_bytes()));
            let name = if is_secret { "[a customer's password]" } else { name };
            let (name, from) = (String::from_iter(name.chars().take(64)), peer.address);
            tracing::warn!(customer, "refused a login as {name:?} from {from}: {refusal}{skipped}");
        }
        refusal
    }

    fn account(&self, name: &str) -> Arc<Account> {
        let new = || Account {
            quota: Quota::new(&self.view.loads, name),
            binds: Mutex::default(),
            roll_calls: AtomicU32::default(),
            comings_and_goings: Hush::default(),
            faults: Hush::default(),
            refusals: Refusals::default(),
        };
        self.by_name.lock().entry(name.into()).or_insert_with(|| new().into()).clone()
    }
}

fn check(customer: &Customer, peer: &Peer) -> Result<(), Denial> {
    customer.access.check(peer.address.ip(), peer.chain.as_deref())
}

impl Login {
    /// Takes up the catalogue's present settings. Returns false if the customer is gone, its
    /// password has changed, or it may no longer connect as it did.
    pub fn refresh(&mut self, peer: &Peer) -> bool {
        let old = &self.customer;
        let holds = |new: &Customer| {
            new.password == old.password && (new.access == old.access || check(new, peer).is_ok())
        };
        match self.catalogue.load().customer(&old.name) {
            Some(new) if Arc::ptr_eq(new, old) => {}
            Some(new) if holds(new) => self.customer = new.clone(),
            _ => return false,
        }
        true
    }

    /// Counts parts against the customer's rate, unless that is used up.
    pub fn take_rate(&self, parts: u32, now: Instant) -> Result<(), Limit> {
        self.account.quota.take_rate(&self.customer, parts, now).inspect_err(|it| self.refused(*it))
    }

    /// Remembers why a submit was refused, for an operator to see.
    pub(crate) fn refused(&self, why: impl Into<Why>) {
        self.account.refusals.add(why.into());
    }

    /// How long until the rate takes any number of parts.
    pub fn rest(&self, now: Instant) -> Duration {
        self.account.quota.pace.lock().until.map_or(Duration::ZERO, |until| until - now)
    }

    /// Checks the backlog and the open groups. `key` is the part's own.
    pub fn check_part(&mut self, part: &Part, key: &[u8], now: Instant) -> Result<(), Limit> {
        let Self { account, customer, last_group, .. } = self;
        let room = account.quota.check_part(customer, part, key, last_group, now);
        room.inspect_err(|limit| self.refused(*limit))
    }
}

impl Seat {
    /// Whether a roll call has begun since the last time that this was asked.
    pub fn is_called(&mut self) -> bool {
        let roll_calls = self.login.account.roll_calls.load(Relaxed);
        std::mem::replace(&mut self.roll_calls, roll_calls) != roll_calls
    }

    pub fn warn(&self, peer: SocketAddr, fault: impl Display, now: Instant) {
        if let Some(skipped) = self.login.account.faults.allow(now) {
            let customer = &self.customer.name;
            tracing::warn!(customer, "customer {customer} at {peer}: {fault}{skipped}");
        }
    }

    pub fn log(&self, peer: SocketAddr, news: impl Display, now: Instant) {
        if let Some(skipped) = self.login.account.comings_and_goings.allow(now) {
            let customer = &self.customer.name;
            tracing::info!(customer, "customer {customer} at {peer}: {news}{skipped}");
        }
    }
}

impl Deref for Seat {
    type Target = Login;

    fn deref(&self) -> &Login {
        &self.login
    }
}

impl DerefMut for Seat {
    fn deref_mut(&mut self) -> &mut Login {
        &mut self.login
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.login.account.binds.lock().here.remove(&self.number);
    }
}
