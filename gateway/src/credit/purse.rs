//! One customer's credit on this node: a lease from the accounts stage, and when to ask about it.
//!
//! The stage has always granted at least what this node thinks it may spend. So the node lowers
//! its own figure before it asks for less, and then heeds no answer to an earlier claim.

use std::task::Waker;
use std::time::{Duration, Instant};

use money::{Amount, Currency};
use proto::accounting::LEASE_TERM;
use proto::accounts::{Claim, Grant, grant};

/// A lease has room for this many parts, or for what was spent in the last two spans.
const LEAST_PARTS: i128 = 256;
const SPAN: Duration = Duration::from_secs(1);
const RENEWAL: Duration = Duration::from_secs(3);
/// A claim or its answer may be lost.
const REPEAT: Duration = Duration::from_millis(500);
/// Between claims for a submit whose credit is on its way back from elsewhere.
const PAUSE: Duration = Duration::from_millis(10);
const IDLE: Duration = Duration::from_secs(60);

/// A lease holds only under the terms that it was granted on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub currency: Currency,
    pub limit: Amount,
}

/// What a submit asks of a purse.
#[derive(Clone, Copy)]
pub struct Demand {
    pub terms: Terms,
    pub amount: Amount,
    pub parts: u32,
    /// When the submit came. Only the answer to a later claim can refuse it.
    pub since: Instant,
}

pub enum Taken {
    From {
        lease: u64,
    },
    NoCredit,
    NotYet,
    /// It was priced in a currency that the customer has since left.
    Outdated,
}

/// What became of the parts that credit was taken for.
#[derive(Clone, Copy)]
pub enum Outcome {
    Stored,
    Refused,
    Unknown,
}

pub struct Purse {
    lease: Lease,
    /// The last claims of the leases before it.
    farewells: Vec<Claim>,
    latest: Demand,
    /// What was spent in the span from `span_at`, and in the one before.
    recent: [Amount; 2],
    span_at: Instant,
    waiting: Vec<Waker>,
    /// The most that a waiting submit needs.
    need: Amount,
    /// What the submits that were last woken are about to take, which a recall leaves them.
    promised: Amount,
}

struct Lease {
    id: u64,
    terms: Terms,
    opened_at: Instant,
    granted: Amount,
    spent: Amount,
    stored: Amount,
    /// With less room than this, more is asked for.
    refill_below: Amount,
    /// Of the last claim. A serial is the nanoseconds from `opened_at` to its sending.
    serial: u64,
    wanted: Amount,
    /// The last claim that asked for less than the one before it.
    lowered_by: u64,
    answer: Option<Answer>,
    is_recalled: bool,
}

#[derive(Clone, Copy)]
struct Answer {
    serial: u64,
    available: Amount,
}

impl Purse {
    pub fn new(first: Demand, now: Instant) -> Self {
        let (farewells, recent, waiting, need, promised) = Default::default();
        let lease = Lease::new(first.terms, now);
        Self { lease, farewells, latest: first, recent, span_at: now, waiting, need, promised }
    }

    /// After `NotYet`, the waker is woken when it is worth trying again.
    pub fn take(&mut self, demand: Demand, now: Instant, waker: &Waker) -> Taken {
        // The latest terms hold for all, or submits that wait would end each other's leases.
        if demand.since >= self.latest.since {
            self.latest = demand;
        } else if demand.terms.currency != self.latest.terms.currency {
            return Taken::Outdated;
        }
        if self.latest.terms != self.lease.terms || self.lease.has_lapsed(now) {
            self.start_over(now);
        }
        if demand.amount <= self.lease.room() {
            self.age(now);
            self.lease.spent += demand.amount;
            self.recent[0] += demand.amount;
            self.promised = Amount::ZERO;
            return Taken::From { lease: self.lease.id };
        }
        let fresh = self.lease.answer.filter(|it| self.lease.sent_at(it.serial) >= demand.since);
        if fresh.is_some_and(|answer| answer.available < demand.amount) {
            return Taken::NoCredit;
        }
        self.need = self.need.max(demand.amount);
        if !self.waiting.last().is_some_and(|last| last.will_wake(waker)) {
            self.waiting.push(waker.clone());
        }
        Taken::NotYet
    }

    pub fn settle(&mut self, lease: u64, amount: Amount, outcome: Outcome, now: Instant) {
        match outcome {
            _ if lease != self.lease.id => {}
            Outcome::Stored => self.lease.stored += amount,
            Outcome::Refused => self.lease.spent -= amount,
            // The stage frees whatever of a closed lease never arrives.
            Outcome::Unknown => self.start_over(now),
        }
    }

    pub fn hear(&mut self, grant: &Grant, now: Instant) {
        let lease = &mut self.lease;
        match grant.kind() {
            _ if grant.lease != lease.id => {}
            grant::Kind::Gone => self.start_over(now),
            grant::Kind::Recall => {
                let kept = std::mem::take(&mut self.promised);
                if lease.room() > kept {
                    lease.granted = lease.spent + kept;
                    // Answers that are on their way would undo it.
                    (lease.lowered_by, lease.is_recalled) = (lease.serial + 1, true);
                }
            }
            grant::Kind::Answer if grant.serial < lease.lowered_by => {}
            grant::Kind::Answer if lease.answer.is_some_and(|it| it.serial >= grant.serial) => {}
            grant::Kind::Answer => {
                lease.granted = grant.granted.get();
                lease.refill_below = Amount::from_nanos(lease.room().nanos() / 2);
                let available = grant.available.get();
                lease.answer = Some(Answer { serial: grant.serial, available });
                self.promised = if self.need <= lease.room() { self.need } else { Amount::ZERO };
                self.wake();
            }
        }
    }

    /// When [`claims`](Self::claims) next has any.
    pub fn due(&self) -> Instant {
        let lease = &self.lease;
        let asked_at = lease.sent_at(lease.serial);
        let wait = if !self.farewells.is_empty() || lease.is_recalled {
            Duration::ZERO
        } else if lease.serial == 0 {
            if self.waiting.is_empty() { IDLE } else { Duration::ZERO }
        } else if lease.is_asking() {
            REPEAT
        } else if lease.room() < lease.refill_below {
            Duration::ZERO
        } else if self.waiting.is_empty() {
            RENEWAL
        } else if self.latest.since > asked_at {
            Duration::ZERO
        } else {
            PAUSE
        };
        asked_at + wait
    }

    pub fn is_idle(&self, now: Instant) -> bool {
        now >= self.latest.since + IDLE
    }

    /// What to tell the stage now.
    pub fn claims(&mut self, now: Instant) -> Vec<Claim> {
        if self.lease.has_lapsed(now) {
            self.start_over(now);
        }
        let mut claims = std::mem::take(&mut self.farewells);
        if self.due() > now {
            return claims;
        }
        self.age(now);
        let least = self.latest.amount.nanos() * LEAST_PARTS / i128::from(self.latest.parts.max(1));
        let size = Amount::from_nanos(least).max(self.recent.into_iter().sum()).max(self.need);
        let lease = &mut self.lease;
        let (is_repeat, is_recalled) = (lease.is_asking(), std::mem::take(&mut lease.is_recalled));
        let is_short = !self.waiting.is_empty() || lease.room() < lease.refill_below;
        let (wanted, needed) = match is_short && !is_recalled {
            true => (lease.spent + size, lease.spent + self.need),
            false => (lease.granted.min(lease.spent + size), Amount::ZERO),
        };
        claims.push(Claim { needed: needed.into(), ..lease.claim(wanted, now) });
        if is_repeat {
            // Those that have given up meanwhile do not come back.
            self.wake();
        }
        claims
    }

    /// Gives back all that is not spent.
    pub fn close(mut self, now: Instant) -> Vec<Claim> {
        self.start_over(now);
        self.farewells
    }

    fn start_over(&mut self, now: Instant) {
        let mut old = std::mem::replace(&mut self.lease, Lease::new(self.latest.terms, now));
        if old.serial > 0 {
            self.farewells.push(Claim { is_last: true, ..old.claim(old.spent, now) });
        }
        self.wake();
    }

    fn wake(&mut self) {
        self.need = Amount::ZERO;
        self.waiting.drain(..).for_each(Waker::wake);
    }

    fn age(&mut self, now: Instant) {
        let age = now.saturating_duration_since(self.span_at);
        if age >= SPAN {
            let before = if age < 2 * SPAN { self.recent[0] } else { Amount::ZERO };
            (self.recent, self.span_at) = ([Amount::ZERO, before], now);
        }
    }
}

impl Lease {
    fn new(terms: Terms, now: Instant) -> Self {
        Self {
            id: fastrand::u64(1..),
            terms,
            opened_at: now,
            granted: Amount::ZERO,
            spent: Amount::ZERO,
            stored: Amount::ZERO,
            refill_below: Amount::ZERO,
            serial: 0,
            wanted: Amount::ZERO,
            lowered_by: 0,
            answer: None,
            is_recalled: false,
        }
    }

    fn room(&self) -> Amount {
        self.granted - self.spent
    }

    fn sent_at(&self, serial: u64) -> Instant {
        self.opened_at + Duration::from_nanos(serial)
    }

    fn is_asking(&self) -> bool {
        self.serial > self.answer.map_or(0, |answer| answer.serial)
    }

    fn has_lapsed(&self, now: Instant) -> bool {
        self.answer.is_some_and(|answer| now >= self.sent_at(answer.serial) + LEASE_TERM)
    }

    fn claim(&mut self, wanted: Amount, now: Instant) -> Claim {
        let age = now.saturating_duration_since(self.opened_at).as_nanos() as u64;
        self.serial = age.max(self.serial + 1);
        if wanted < self.wanted {
            self.lowered_by = self.serial;
        }
        (self.wanted, self.granted) = (wanted, self.granted.min(wanted));
        Claim {
            lease: self.id,
            serial: self.serial,
            currency: self.terms.currency.to_bits(),
            credit_limit: self.terms.limit.into(),
            wanted: wanted.into(),
            needed: Amount::ZERO.into(),
            stored: self.stored.into(),
            is_new: self.answer.is_none(),
            is_last: false,
        }
    }
}
