//! When a balance counts as low.

use catalogue::{Catalogue, Side};
use money::{Amount, Money};
use proto::accounts::Account;
use proto::alerts::Alert;

/// What the customer has left to spend, if that is low.
pub fn shortage(customer: &str, account: &Account, catalogue: &Catalogue) -> Option<Money> {
    let credit = catalogue.customer(customer)?.credit;
    let limit = credit.limit?;
    let currency = catalogue.routing().currency(Side::Customer, customer)?;
    let full = account.of(currency).map_or(Amount::ZERO, |it| it.topped_up_to.get()) + limit;
    let threshold = credit.low.unwrap_or(Amount::from_nanos(full.nanos().max(0) / 10));
    let amount = account.balance(currency) + limit;
    (amount <= threshold).then_some(Money { amount, currency })
}

pub fn alert(customer: &str, shortage: Option<Money>) -> Alert {
    let summary = match shortage {
        Some(left) => format!(
            "Customer {customer} has {left} left to spend, and is refused when that runs out. Add \
             to it with `smsluice balance top-up`."
        ),
        None => format!("Customer {customer} is no longer short of credit."),
    };
    let (kind, subject) = ("low_balance".into(), customer.into());
    Alert { kind, subject, is_raised: shortage.is_some(), summary }
}
