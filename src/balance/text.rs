//! Balances, statements and margins for a terminal.

use admin::accounts::{Balance, Balances, Kind, Margin, Margins, Paid, Payment, Statement};

use crate::output::{printable, table};

pub fn balances(Balances { balances }: &Balances) -> String {
    if balances.is_empty() {
        return "No customer has prices or a balance\n".into();
    }
    let row = |it: &Balance| {
        let remark = match it {
            Balance { is_current: false, .. } => "not in use",
            Balance { is_low: true, .. } => "low",
            _ => "",
        };
        [
            it.customer.clone(),
            it.currency.clone(),
            it.balance.clone(),
            or_dash(&it.credit_limit),
            or_dash(&it.available),
            it.paid.clone(),
            it.charged.clone(),
            remark.into(),
        ]
    };
    let titles = ["CUSTOMER", "CURRENCY", "BALANCE", "LIMIT", "AVAILABLE", "PAID", "CHARGED", ""];
    table(titles, balances.iter().map(row))
}

pub fn paid(customer: &str, Paid { payment, is_repeat }: &Paid, now: &[Balance]) -> String {
    let Payment { reference, amount, currency, at, .. } = payment;
    let mut line = match is_repeat {
        true => format!("{reference} was made at {at}, so nothing has changed"),
        false => format!("Added {amount} {currency} to {customer} as {reference}"),
    };
    if let Some(now) = now.iter().find(|it| it.currency == *currency) {
        line += &format!("; its balance is {} {currency}", now.balance);
        if now.is_current && now.credit_limit.is_none() {
            line += ". It is never refused for money: credit_limit = 0 makes it prepaid";
        }
    }
    printable(&line) + "\n"
}

pub fn statement(Statement { payments, next_before }: &Statement) -> String {
    if payments.is_empty() {
        return "No top-ups or corrections\n".into();
    }
    let row = |it: &Payment| {
        [
            it.number.to_string(),
            it.at.clone(),
            if it.kind == Kind::TopUp { "top-up" } else { "correction" }.into(),
            it.reference.clone(),
            format!("{} {}", it.amount, it.currency),
            format!("{} {}", it.balance, it.currency),
            it.note.clone(),
        ]
    };
    let titles = ["NUMBER", "TIME", "KIND", "REFERENCE", "AMOUNT", "BALANCE AFTER", "NOTE"];
    let more = next_before.map(|it| format!("For earlier ones, add --before {it}\n"));
    table(titles, payments.iter().map(row)) + &more.unwrap_or_default()
}

pub fn margins(Margins { from, to, rows, totals }: &Margins) -> String {
    if totals.is_empty() {
        return format!("No message with a price or a cost has ended, from {from} to {to}\n");
    }
    let money = |amount: &Option<String>, currency: &Option<String>| {
        or_dash(&amount.as_ref().zip(currency.as_ref()).map(|(a, c)| format!("{a} {c}")))
    };
    let names = |it: &Margin| {
        let supplier = it.supplier.as_deref().map(|it| if it.is_empty() { "(none)" } else { it });
        let names = [it.day.as_deref(), it.customer.as_deref(), supplier];
        Vec::from_iter(names.into_iter().flatten()).join("  ")
    };
    let row = |(name, it): (String, &Margin)| {
        [
            name,
            it.messages.to_string(),
            it.refunded.to_string(),
            it.parts.to_string(),
            it.sent_parts.to_string(),
            money(&it.revenue, &it.currency),
            money(&it.cost, &it.cost_currency),
            money(&it.margin, &it.currency),
        ]
    };
    let rows = rows.iter().map(|it| (names(it), it)).filter(|(name, _)| !name.is_empty());
    let rows = rows.chain(totals.iter().map(|it| ("Total".into(), it)));
    let days = format!("{from} to {to}");
    let titles = [&days, "MESSAGES", "REFUNDED", "PARTS", "SENT", "REVENUE", "COST", "MARGIN"];
    table(titles, rows.map(row))
}

fn or_dash(text: &Option<String>) -> String {
    text.clone().unwrap_or("-".into())
}
