//! The stage: finds each customer's row, and keeps it after a movement, a note or a timer.

use std::time::Duration;

use catalogue::Current;
use money::Amount;
use proto::accounts::note::Question;
use proto::accounts::{Account, Balance, Claim, Grant, Movement, Note, Payment, Roster, grant};
use proto::topics::ACCOUNTS;
use stream::{Address, Context, DueRow, Result, Stage, Table, Timestamp};

use crate::alert::{alert, shortage};
use crate::leases::{BalanceExt, Holders, LEASE_LIFE, holder};
use crate::{margins, payments};

const CUSTOMERS: Table<Account> = Table::new(0);
/// Only the task that has the roster's key has rows here.
const ROSTER: Table<()> = Table::new(4);

/// How often a low balance is looked at, for refunds and changes to the catalogue.
const REVIEW: Duration = Duration::from_secs(30);

pub struct Accounts {
    catalogue: Current,
    holders: Holders,
    /// No lease lapses before this, since its holder could not reach a task that was not open.
    grace_until: Timestamp,
}

impl Accounts {
    pub fn new(catalogue: Current, holders: Holders) -> Self {
        Self { catalogue, holders, grace_until: Timestamp(0) }
    }

    fn claim(&self, customer: &str, claim: &Claim, from: Address, cx: &mut Context) -> Result<()> {
        let mut account = take(customer, cx)?;
        let balance = balance_in(&mut account, claim.currency);
        if self.holders == Holders::ThisProcess {
            balance.leases.retain(|lease| holder(lease) == from);
        }
        let (granted, limit) = (balance.claim(claim, from, cx.now()), claim.credit_limit.get());
        let answer = Grant {
            customer: customer.into(),
            lease: claim.lease,
            kind: if granted.is_some() { grant::Kind::Answer } else { grant::Kind::Gone }.into(),
            serial: claim.serial,
            granted: granted.unwrap_or_default().into(),
            available: (balance.amount() + limit).into(),
        };
        cx.post(from, &answer);
        if balance.free(limit) < Amount::ZERO {
            recall(customer, balance, None, cx);
        } else if granted.is_some_and(|granted| granted < claim.needed.get()) {
            recall(customer, balance, Some(claim.lease), cx);
        }
        self.keep(customer, account, cx);
        Ok(())
    }

    fn pay(&self, customer: &str, payment: Payment, from: Address, cx: &mut Context) -> Result<()> {
        let mut account = take(customer, cx)?;
        let payment = Payment { asker: from.port, ..payment };
        let paid = payments::pay(customer, &mut account, payment, cx)?;
        if paid.payment.amount.get() < Amount::ZERO {
            recall(customer, balance_in(&mut account, paid.payment.currency), None, cx);
        }
        cx.post(from, &paid);
        self.review(customer, &mut account, cx);
        self.keep(customer, account, cx);
        Ok(())
    }

    /// Only this ends an alert, so that a trickle of refunds does not make it flap.
    fn review(&self, customer: &str, account: &mut Account, cx: &mut Context) {
        if account.is_low {
            let shortage = shortage(customer, account, &self.catalogue.load());
            account.is_low = shortage.is_some();
            alert(customer, shortage).emit(cx);
        }
    }

    fn keep(&self, customer: &str, mut account: Account, cx: &mut Context) {
        if !account.is_low
            && let Some(left) = shortage(customer, &account, &self.catalogue.load())
        {
            account.is_low = true;
            alert(customer, Some(left)).emit(cx);
        }
        let leases = account.balances.iter().flat_map(|it| &it.leases);
        let lapses = leases.map(|it| Timestamp(it.until).max(self.grace_until));
        // On a grid, so that traffic does not put it off.
        let review = Timestamp((cx.now().0 + 1).next_multiple_of(REVIEW.as_millis() as u64));
        let due = lapses.chain(account.is_low.then_some(review)).min();
        CUSTOMERS.insert(cx, customer.as_bytes(), &account, due);
    }
}

impl Stage for Accounts {
    type Input = Movement;
    type Note = Note;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.grace_until = cx.now() + LEASE_LIFE;
        Ok(())
    }

    fn process(&mut self, movement: Movement, cx: &mut Context) -> Result<()> {
        let customer = &movement.customer;
        if movement.is_enrolment() {
            return ROSTER.put(cx, customer.as_bytes(), &(), None);
        }
        if !movement.entries.is_empty() || CUSTOMERS.get(cx, customer.as_bytes())?.is_none() {
            let mut account = take(customer, cx)?;
            movement.entries.iter().for_each(|it| balance_in(&mut account, it.currency).enter(it));
            self.keep(customer, account, cx);
        }
        margins::add(customer, movement.lines, cx)
    }

    fn on_note(&mut self, note: Note, cx: &mut Context) -> Result<()> {
        let (from, customer) = (Address { node: note.node, port: note.port }, &note.customer);
        let account = |cx: &Context| CUSTOMERS.get(cx, customer.as_bytes());
        match note.question {
            Some(Question::Claim(claim)) => self.claim(customer, &claim, from, cx)?,
            Some(Question::Payment(payment)) => self.pay(customer, payment, from, cx)?,
            Some(Question::Show(_)) => cx.post(from, &account(cx)?.unwrap_or_default()),
            Some(Question::Statement(page)) => {
                let account = account(cx)?.unwrap_or_default();
                cx.post(from, &payments::statement(customer, &account, page, cx)?);
            }
            Some(Question::Margins(days)) => cx.post(from, &margins::read(customer, days, cx)?),
            Some(Question::Roster(_)) => {
                let names = ROSTER.all(cx)?.into_iter();
                let customers = names.map(|(it, ())| String::from_utf8_lossy(&it).into()).collect();
                cx.post(from, &Roster { customers });
            }
            None => {}
        }
        Ok(())
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        // Any other row is a day that is no longer kept.
        let Some((customer, mut account)) = CUSTOMERS.claim(&row)? else { return Ok(()) };
        let customer = String::from_utf8_lossy(customer);
        if cx.now() >= self.grace_until {
            account.balances.iter_mut().for_each(|balance| balance.lapse(cx.now()));
        }
        self.review(&customer, &mut account, cx);
        self.keep(&customer, account, cx);
        Ok(())
    }
}

/// A customer's first row also puts it on the roster.
fn take(customer: &str, cx: &mut Context) -> Result<Account> {
    Ok(CUSTOMERS.take(cx, customer.as_bytes())?.unwrap_or_else(|| {
        let enrolment =
            Movement { customer: customer.into(), is_enrolment: Some(true), ..<_>::default() };
        cx.emit_under(&ACCOUNTS, Roster::KEY.as_bytes(), enrolment);
        Account::default()
    }))
}

fn recall(customer: &str, balance: &Balance, but: Option<u64>, cx: &mut Context) {
    for lease in balance.unspent().filter(|lease| Some(lease.id) != but) {
        let (customer, kind) = (customer.into(), grant::Kind::Recall.into());
        cx.post(holder(lease), &Grant { customer, lease: lease.id, kind, ..Grant::default() });
    }
}

pub(crate) fn balance_in(account: &mut Account, currency: u32) -> &mut Balance {
    let at = account.balances.iter().position(|it| it.currency == currency).unwrap_or_else(|| {
        account.balances.push(Balance { currency, ..Balance::default() });
        account.balances.len() - 1
    });
    &mut account.balances[at]
}

/// A customer's name has no NUL.
pub(crate) fn key(customer: &str, rest: &[u8]) -> Vec<u8> {
    [customer.as_bytes(), rest].join(&0)
}
