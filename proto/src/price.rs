//! Money as records hold it.

use money::{Amount, Currency, Money};

use crate::records::Sum;

impl Sum {
    /// Fails for a negative amount, and for one above 18,000,000,000.
    pub fn of(money: Money) -> Option<Self> {
        let nanos = money.amount.nanos().try_into().ok()?;
        Some(Self { nanos, currency: money.currency.to_bits() })
    }

    /// Fails only for a damaged record.
    pub fn money(self) -> Option<Money> {
        let currency = Currency::from_bits(self.currency)?;
        Some(Money { amount: Amount::from_nanos(self.nanos.into()), currency })
    }
}
