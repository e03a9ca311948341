//! How far a customer may spend. What it has spent is outside the catalogue.

use money::Amount;

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::route::decimal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credit {
    /// How far below zero its balance may go. Without one, it is never refused for money.
    pub limit: Option<Amount>,
    /// With this much or less left to spend, the operator is alerted.
    pub low: Option<Amount>,
}

impl Credit {
    pub(crate) fn read(customer: &Table) -> Result<Self> {
        for (key, needed, example) in
            [("credit_limit", "currency", r#""EUR""#), ("low_balance", "credit_limit", "0")]
        {
            if let (Some(value), None) = (customer.get(key), customer.get(needed)) {
                let mend =
                    format!("needs a {needed}; add one beside it, like {needed} = {example}");
                return Err(value.place.error(mend));
            }
        }
        Ok(Self {
            limit: customer.optional("credit_limit", amount)?,
            low: customer.optional("low_balance", amount)?,
        })
    }
}

fn amount(value: &Value) -> Result<Amount> {
    let amount = Some(decimal(value)?).filter(|amount| *amount >= Amount::ZERO);
    amount.ok_or_else(|| value.place.error("must be 0 or more; leave out the minus sign"))
}

#[cfg(test)]
mod tests {
    use crate::testing::{load, refusal};

    const ACME: &str = "[customers.acme]\npassword = 'pw'\n";

    #[test]
    fn a_limit_is_exact_and_needs_its_currency() {
        let config = load(&format!("{ACME}currency = 'EUR'\ncredit_limit = 25000000.1"));
        let credit = config.catalogue.customer("acme").unwrap().credit;
        assert_eq!((credit.limit, credit.low), ("25000000.1".parse().ok(), None));
        for (keys, mend) in [
            ("credit_limit = 0", r#"like currency = "EUR""#),
            ("currency = 'EUR'\nlow_balance = 5", "like credit_limit = 0"),
            ("currency = 'EUR'\ncredit_limit = -5", "leave out the minus sign"),
        ] {
            assert!(refusal(&format!("{ACME}{keys}")).ends_with(mend), "{keys}");
        }
    }
}
