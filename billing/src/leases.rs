//! How one balance is shared out among the nodes that spend it.

use std::time::Duration;

use money::Amount;
use proto::accounting::LEASE_TERM;
use proto::accounts::{Balance, Claim, Entry, Lease};
use stream::{Address, Timestamp};

/// From a claim to its lease's end: the holder's term, and as long again for what it stored last.
pub const LEASE_LIFE: Duration = LEASE_TERM.saturating_mul(2);
/// How long parts that are known to be stored keep their credit while no assembler reads them.
const LONGEST_ARRIVAL: Duration = Duration::from_hours(7 * 24);

/// Who may hold leases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holders {
    /// This process alone, whose parts are charged in the commit that stores them. What an earlier
    /// run held is therefore free at once.
    ThisProcess,
    Cluster,
}

pub trait BalanceExt {
    fn enter(&mut self, entry: &Entry);
    /// What is neither charged nor leased. Below zero after a correction or a lower limit.
    fn free(&self, credit_limit: Amount) -> Amount;
    /// Returns what the lease now comes to, or nothing if it has ended.
    fn claim(&mut self, claim: &Claim, holder: Address, now: Timestamp) -> Option<Amount>;
    /// The leases whose holders may have something to give back.
    fn unspent(&self) -> impl Iterator<Item = &Lease>;
    /// Ends the leases whose holders are silent.
    fn lapse(&mut self, now: Timestamp);
}

impl BalanceExt for Balance {
    fn enter(&mut self, entry: &Entry) {
        self.charged += entry.charged.get();
        if let Some(lease) = self.leases.iter_mut().find(|it| it.id == entry.lease) {
            lease.drawn += entry.drawn.get();
        }
        forget_settled(self);
    }

    fn free(&self, credit_limit: Amount) -> Amount {
        self.amount() + credit_limit - self.leases.iter().map(outstanding).sum()
    }

    fn claim(&mut self, claim: &Claim, holder: Address, now: Timestamp) -> Option<Amount> {
        if claim.is_new && self.leases.iter().all(|it| it.id != claim.lease) {
            let Address { node, port } = holder;
            self.leases.push(Lease { id: claim.lease, node, port, ..Lease::default() });
        }
        let free = self.free(claim.credit_limit.get()).max(Amount::ZERO);
        let holders = self.leases.iter().filter(|it| !it.is_closed).count();
        let lease = self.leases.iter_mut().find(|it| it.id == claim.lease && !it.is_closed)?;
        let mut granted = lease.granted.get();
        if claim.serial > lease.serial {
            let share = Amount::from_nanos(free.nanos() / holders as i128);
            let most = (granted + share).max(claim.needed.get()).min(granted + free);
            granted = claim.wanted.get().min(most);
            lease.granted = granted.into();
            (lease.serial, lease.stored) = (claim.serial, claim.stored);
            (lease.until, lease.is_closed) = ((now + LEASE_LIFE).0, claim.is_last);
            forget_settled(self);
        }
        Some(granted)
    }

    fn unspent(&self) -> impl Iterator<Item = &Lease> {
        let has_some = |it: &Lease| it.granted.get() > it.stored.get().max(it.drawn.get());
        self.leases.iter().filter(move |it| !it.is_closed && has_some(it))
    }

    fn lapse(&mut self, now: Timestamp) {
        for lease in self.leases.iter_mut().filter(|it| it.until <= now.0) {
            // Were what is stored freed too, a stalled assembler would let it be spent again.
            lease.granted = std::mem::take(&mut lease.stored);
            (lease.until, lease.is_closed) = ((now + LONGEST_ARRIVAL).0, true);
        }
        forget_settled(self);
    }
}

pub fn holder(lease: &Lease) -> Address {
    Address { node: lease.node, port: lease.port }
}

fn outstanding(lease: &Lease) -> Amount {
    (lease.granted.get() - lease.drawn.get()).max(Amount::ZERO)
}

fn forget_settled(balance: &mut Balance) {
    balance.leases.retain(|it| !it.is_closed || outstanding(it) > Amount::ZERO);
}
