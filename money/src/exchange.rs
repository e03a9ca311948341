//! Comparing sums in different currencies, at rates that the operator has stated.

use std::cmp::Ordering;

use crate::{Amount, Currency, Money};

/// What one unit of each currency is worth, in any common measure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exchange(Vec<(Currency, Amount)>);

impl Exchange {
    /// `rate` is above zero. Returns false, and changes nothing, if the currency has one already.
    pub fn add(&mut self, currency: Currency, rate: Amount) -> bool {
        let Err(at) = self.0.binary_search_by_key(&currency, |it| it.0) else { return false };
        self.0.insert(at, (currency, rate));
        true
    }

    pub fn can_compare(&self, a: Currency, b: Currency) -> bool {
        self.rates(a, b).is_some()
    }

    /// Exact, since nothing is divided. `None` without a rate for both.
    pub fn compare(&self, a: Money, b: Money) -> Option<Ordering> {
        let (a_rate, b_rate) = self.rates(a.currency, b.currency)?;
        Some(a.amount.0.checked_mul(a_rate)?.cmp(&b.amount.0.checked_mul(b_rate)?))
    }

    /// In the price's currency. It is rounded down, so the smallest loss still shows as one.
    pub fn margin(&self, price: Money, cost: Money) -> Option<Money> {
        let (price_rate, cost_rate) = self.rates(price.currency, cost.currency)?;
        let spent = cost.amount.0.checked_mul(-cost_rate)?.checked_div_euclid(price_rate)?;
        Some(Money { amount: price.amount + Amount(spent), ..price })
    }

    fn rates(&self, a: Currency, b: Currency) -> Option<(i128, i128)> {
        let rate = |of| self.0.iter().find(|it| it.0 == of).map(|it| it.1.0);
        if a == b { Some((1, 1)) } else { rate(a).zip(rate(b)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn money(text: &str) -> Money {
        let (amount, currency) = text.split_once(' ').unwrap();
        Money { amount: amount.parse().unwrap(), currency: currency.parse().unwrap() }
    }

    #[test]
    fn currencies_compare_only_at_stated_rates() {
        let mut exchange = Exchange::default();
        for rate in ["3 EUR", "1 USD"].map(money) {
            assert!(exchange.add(rate.currency, rate.amount));
        }
        let compare = |a, b| exchange.compare(money(a), money(b));
        assert_eq!(compare("1 EUR", "3 USD"), Some(Ordering::Equal));
        assert_eq!(compare("1 EUR", "3.000000001 USD"), Some(Ordering::Less));
        assert_eq!(compare("2 GBP", "1 GBP"), Some(Ordering::Greater));
        assert_eq!(compare("1 EUR", "1 GBP"), None);

        let margin = |a, b| exchange.margin(money(a), money(b)).unwrap().to_string();
        assert_eq!(margin("1 EUR", "1.5 USD"), "0.5 EUR");
        assert_eq!(margin("1 EUR", "3.000000001 USD"), "-0.000000001 EUR");
    }
}
