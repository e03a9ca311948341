//! Top-ups and corrections. They are kept for ever, so a reference never counts twice.

use proto::accounts::{Account, Page, Paid, Payment, Statement};
use stream::{Context, Error, Result, Table};

use crate::stage::{balance_in, key};

/// By customer and number.
const PAYMENTS: Table<Payment> = Table::new(1);
/// By customer and reference: the payment's number.
const REFERENCES: Table<u64> = Table::new(2);

pub fn pay(
    customer: &str,
    account: &mut Account,
    mut payment: Payment,
    cx: &mut Context,
) -> Result<Paid> {
    let reference = key(customer, payment.reference.as_bytes());
    if let Some(number) = REFERENCES.get(cx, &reference)? {
        let first = read(customer, number, cx)?;
        return Ok(Paid { is_repeat: first.asker != payment.asker, payment: first });
    }
    account.payments += 1;
    (payment.number, payment.at) = (account.payments, cx.now().0);
    let balance = balance_in(account, payment.currency);
    balance.paid += payment.amount.get();
    payment.balance = balance.amount().into();
    if !payment.is_correction {
        balance.topped_up_to = payment.balance;
    }
    REFERENCES.insert(cx, &reference, &payment.number, None);
    PAYMENTS.insert(cx, &key(customer, &payment.number.to_be_bytes()), &payment, None);
    Ok(Paid { payment, is_repeat: false })
}

pub fn statement(customer: &str, account: &Account, page: Page, cx: &Context) -> Result<Statement> {
    let numbers = (1..page.before.min(account.payments + 1)).rev().take(page.limit as usize);
    Ok(Statement { payments: numbers.map(|it| read(customer, it, cx)).collect::<Result<_>>()? })
}

fn read(customer: &str, number: u64, cx: &Context) -> Result<Payment> {
    let payment = PAYMENTS.get(cx, &key(customer, &number.to_be_bytes()))?;
    payment.ok_or_else(|| Error::Fatal(format!("payment {number} of {customer} is missing")))
}
