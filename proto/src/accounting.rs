//! What the accounts stage's records mean, and how it is asked.

use std::ops::AddAssign;
use std::time::Duration;

use money::{Amount, Currency, Money};
use stream::{Address, Node, Record, Timestamp, Unanswered};

use crate::accounts::note::Question;
use crate::accounts::{Account, Balance, Line, Note, Roster, Total};
use crate::events::Event;
use crate::records::Sum;
use crate::topics::ACCOUNTS;

/// A holder spends from a lease for at most this long after it sent a claim that was answered.
pub const LEASE_TERM: Duration = Duration::from_secs(10);
/// Days of totals that are kept.
pub const DAYS_KEPT: u32 = 400;
pub const DAY_MILLIS: u64 = 86_400_000;
const PATIENCE: Duration = Duration::from_secs(5);

pub fn day_of(time: Timestamp) -> u32 {
    (time.0 / DAY_MILLIS) as u32
}

/// Asks the task that has the customer. [`Question`] says what answers each.
pub async fn ask<A: Record>(
    node: &Node,
    customer: &str,
    question: Question,
) -> Result<A, Unanswered> {
    let note = |from| Note::new(from, customer, question);
    node.ask(&ACCOUNTS, customer.as_bytes(), note, PATIENCE).await
}

impl Note {
    pub fn new(Address { node, port }: Address, customer: &str, question: Question) -> Self {
        Self { node, port, customer: customer.into(), question: Some(question) }
    }
}

impl Roster {
    /// No customer has this name.
    pub const KEY: &str = "";
}

impl Total {
    pub fn get(self) -> Amount {
        Amount::from_nanos((i128::from(self.high) << 64) + i128::from(self.low))
    }
}

impl From<Amount> for Total {
    /// The low half has a sign of its own, so that a small debt is as short as a small credit.
    fn from(amount: Amount) -> Self {
        let low = amount.nanos() as i64;
        Self { high: ((amount.nanos() - i128::from(low)) >> 64) as i64, low }
    }
}

impl AddAssign<Amount> for Total {
    fn add_assign(&mut self, amount: Amount) {
        *self = (self.get() + amount).into();
    }
}

impl Sum {
    pub fn amount(self) -> Amount {
        Amount::from_nanos(self.nanos.into())
    }
}

impl Account {
    /// What was paid, less what was charged.
    pub fn balance(&self, currency: Currency) -> Amount {
        self.of(currency).map_or(Amount::ZERO, Balance::amount)
    }

    pub fn of(&self, currency: Currency) -> Option<&Balance> {
        self.balances.iter().find(|it| it.currency == currency.to_bits())
    }
}

impl Balance {
    pub fn amount(&self) -> Amount {
        self.paid.get() - self.charged.get()
    }
}

impl Line {
    /// Lines with one key may be added together.
    pub fn key(&self) -> (u32, &str, u32, u32) {
        (self.day, &self.supplier, self.currency, self.cost_currency)
    }

    pub fn add(&mut self, other: &Self) {
        self.messages += other.messages;
        self.refunded += other.refunded;
        self.parts += other.parts;
        self.sent_parts += other.sent_parts;
        self.revenue += other.revenue.get();
        self.cost += other.cost.get();
    }
}

impl Event {
    pub fn price(&self) -> Option<Money> {
        money(self.price_nanos, &self.price_currency)
    }

    pub fn cost(&self) -> Option<Money> {
        money(self.cost_nanos, &self.cost_currency)
    }

    pub fn with_money(self, price: Option<Sum>, cost: Option<Sum>) -> Self {
        let spell = |sum: Option<Sum>| {
            let currency = sum.and_then(Sum::money).map(|it| it.currency.as_str().to_owned());
            (sum.map_or(0, |sum| sum.nanos), currency.unwrap_or_default())
        };
        let ((price_nanos, price_currency), (cost_nanos, cost_currency)) =
            (spell(price), spell(cost));
        Self { price_nanos, price_currency, cost_nanos, cost_currency, ..self }
    }
}

fn money(nanos: u64, currency: &str) -> Option<Money> {
    Some(Money { currency: currency.parse().ok()?, amount: Amount::from_nanos(nanos.into()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_holds_any_amount_exactly() {
        for nanos in [0, 1, i64::MAX.into(), 1 << 63, 1 << 64, 10i128.pow(27) + 7] {
            for amount in [nanos, -nanos].map(Amount::from_nanos) {
                assert_eq!(Total::from(amount).get(), amount);
            }
        }
    }
}
