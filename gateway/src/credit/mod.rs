//! Prices each part, and pays for it from credit that the accounts stage has leased to this node.
//!
//! A submit takes a [`Hold`] before it is stored, and waits only when the lease is used up. It is
//! refused for money only on the stage's word, given after it came. `docs/balances.md` is the manual.

mod pricing;
mod purse;
mod shell;
#[cfg(test)]
mod tests;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use money::Amount;
use parking_lot::Mutex;
pub(crate) use pricing::{demand, price};
use prost::Message;
use prost::bytes::Bytes;
use proto::accounts::note::Question;
use proto::accounts::{Claim, Grant, Note};
use proto::records::Part;
use proto::topics::ACCOUNTS;
pub(crate) use purse::Demand;
use purse::{Outcome, Purse, Taken};
pub use shell::serve;
use stream::{Address, Outgoing, Reach};
pub(crate) use waiting::{Submit, Unpaid};

/// How long a submit waits to hear whether there is credit. Less than clients wait for us.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Shortfall {
    #[error("the customer is out of credit")]
    NoCredit,
    #[error("no billing node answered in time, or the credit is held by a node that is silent")]
    Unknown,
}

/// Every customer's purse on this node. No I/O, and time is passed in.
#[derive(Default)]
pub struct Credit(Mutex<Purses>);

#[derive(Default)]
struct Purses {
    by_customer: BTreeMap<Arc<str>, Slot>,
    agenda: BTreeSet<(Instant, Arc<str>)>,
    /// Of whoever calls `turn`.
    waker: Option<Waker>,
    /// The latest time that was passed in, for a hold that is dropped.
    now: Option<Instant>,
}

struct Slot {
    customer: Arc<str>,
    purse: Purse,
    /// Its place on the agenda, which is no later than it is due.
    listed_at: Instant,
}

/// Credit that is taken for parts on their way to be stored. If it is dropped unsettled, they may
/// or may not be.
pub(crate) struct Hold {
    credit: Arc<Credit>,
    customer: Arc<str>,
    lease: u64,
    amount: Amount,
    outcome: Outcome,
}

impl Credit {
    /// If it is pending, the waker is woken before long, but not at [`Demand::deadline`].
    pub(crate) fn poll_take(
        self: &Arc<Self>,
        customer: &str,
        demand: Demand,
        now: Instant,
        waker: &Waker,
    ) -> Poll<Result<Hold, Shortfall>> {
        let mut purses = self.0.lock();
        purses.now = Some(now);
        if !purses.by_customer.contains_key(customer) {
            purses.add(customer, Purse::new(demand, now));
        }
        let take = |slot: &mut Slot| (slot.purse.take(demand, now, waker), slot.customer.clone());
        Poll::Ready(match purses.with(customer, take).expect("it was just checked or made") {
            (Taken::From { lease }, customer) => {
                let (credit, amount) = (self.clone(), demand.amount);
                Ok(Hold { credit, customer, lease, amount, outcome: Outcome::Unknown })
            }
            (Taken::NoCredit, _) => Err(Shortfall::NoCredit),
            (Taken::Outdated, _) => Err(Shortfall::Unknown),
            (Taken::NotYet, _) if now >= demand.deadline() => Err(Shortfall::Unknown),
            (Taken::NotYet, _) => return Poll::Pending,
        })
    }

    /// Takes a note that came to the address given to [`turn`](Self::turn).
    pub fn hear(&self, note: Bytes, now: Instant) {
        match Grant::decode(note) {
            Ok(grant) => drop(self.0.lock().with(&grant.customer, |it| it.purse.hear(&grant, now))),
            Err(error) => tracing::warn!("skipped an unreadable grant of credit: {error}"),
        }
    }

    /// Makes the claims that are due, and says when the next is. The waker is woken if one comes
    /// due sooner.
    pub fn turn(
        &self,
        now: Instant,
        address: Address,
        out: &mut Outgoing,
        waker: &Waker,
    ) -> Option<Instant> {
        let Purses { by_customer, agenda, waker: own, .. } = &mut *self.0.lock();
        *own = Some(waker.clone());
        let due = agenda.iter().take_while(|(at, _)| *at <= now).count();
        for (_, customer) in Vec::from_iter((0..due).filter_map(|_| agenda.pop_first())) {
            let Some(mut slot) = by_customer.remove(&customer) else { continue };
            if slot.purse.is_idle(now) {
                tell(&customer, slot.purse.close(now), address, out);
                continue;
            }
            tell(&customer, slot.purse.claims(now), address, out);
            slot.listed_at = slot.purse.due();
            agenda.insert((slot.listed_at, customer.clone()));
            by_customer.insert(customer, slot);
        }
        agenda.first().map(|(at, _)| *at)
    }

    /// Gives back all credit that is not spent, as a node does when it stops.
    pub fn give_back(&self, now: Instant, address: Address, out: &mut Outgoing) {
        let mut purses = self.0.lock();
        purses.agenda.clear();
        for (customer, slot) in std::mem::take(&mut purses.by_customer) {
            tell(&customer, slot.purse.close(now), address, out);
        }
    }
}

impl Purses {
    fn add(&mut self, customer: &str, purse: Purse) {
        let (customer, listed_at) = (Arc::<str>::from(customer), purse.due());
        self.agenda.insert((listed_at, customer.clone()));
        self.by_customer.insert(customer.clone(), Slot { customer, purse, listed_at });
    }

    /// Changes a purse, and moves it up the agenda if that has made it due sooner.
    fn with<T>(&mut self, customer: &str, change: impl FnOnce(&mut Slot) -> T) -> Option<T> {
        let slot = self.by_customer.get_mut(customer)?;
        let (outcome, due) = (change(slot), slot.purse.due());
        if due < slot.listed_at {
            self.agenda.remove(&(slot.listed_at, slot.customer.clone()));
            self.agenda.insert((due, slot.customer.clone()));
            slot.listed_at = due;
            self.waker.iter().for_each(Waker::wake_by_ref);
        }
        Some(outcome)
    }
}

impl Demand {
    pub fn deadline(&self) -> Instant {
        self.since + PATIENCE
    }
}

impl Hold {
    /// Tells the accounts stage, by way of the part, which lease paid for it.
    pub fn mark(&self, part: &mut Part) {
        if let Some(charge) = &mut part.charge {
            charge.lease = self.lease;
        }
    }

    pub fn settle(mut self, is_stored: bool) {
        self.outcome = if is_stored { Outcome::Stored } else { Outcome::Refused };
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut purses = self.credit.0.lock();
        if let Some(now) = purses.now {
            let settle =
                |it: &mut Slot| it.purse.settle(self.lease, self.amount, self.outcome, now);
            purses.with(&self.customer, settle);
        }
    }
}

fn tell(customer: &str, claims: Vec<Claim>, from: Address, out: &mut Outgoing) {
    for claim in claims {
        let note = Note::new(from, customer, Question::Claim(claim));
        out.tell(&ACCOUNTS, customer.as_bytes(), Reach::Cluster, &note);
    }
}
