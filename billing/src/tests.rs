//! The stage alone. The gateway's tests have it with its leases' holders.

use std::time::Duration;

use catalogue::{Catalogue, Current};
use money::{Amount, Currency};
use proto::accounting::{DAYS_KEPT, day_of};
use proto::accounts::note::Question;
use proto::accounts::{
    Account, Claim, Days, Entry, Grant, Line, Lines, Movement, Note, Page, Paid, Payment, Roster,
    Statement, Total,
};
use proto::topics::{ACCOUNTS, ALERTS};
use stream::{Address, Driver, Outgoing, Reach, Record, Topology};

use crate::leases::LEASE_LIFE;
use crate::{Accounts, Holders};

struct Rig {
    driver: Driver,
    askers: u64,
}

fn currency(letters: &str) -> Currency {
    letters.parse().unwrap()
}

fn total(text: &str) -> Total {
    text.parse::<Amount>().unwrap().into()
}

impl Rig {
    fn new(keys: &str) -> Self {
        let text = format!("[customers.acme]\npassword = 'pw'\ncurrency = 'EUR'\n{keys}");
        let catalogue = Current::new(Catalogue::parse(&text).unwrap());
        let build = move || Accounts::new(catalogue.clone(), Holders::Cluster);
        Self { driver: Driver::new(Topology::default().stage(&ACCOUNTS, build)), askers: 0 }
    }

    fn ask<A: Record>(&mut self, question: Question) -> A {
        self.askers += 1;
        let (from, mut out) = (Address { node: 1, port: self.askers }, Outgoing::default());
        out.tell(&ACCOUNTS, b"acme", Reach::Cluster, &Note::new(from, "acme", question));
        self.driver.apply(&mut out);
        A::decode(self.driver.take_notes(from).remove(0)).unwrap()
    }

    fn pay(&mut self, reference: &str, amount: &str, letters: &str) -> Paid {
        let (reference, currency) = (reference.into(), currency(letters).to_bits());
        let payment = Payment { reference, amount: total(amount), currency, ..Payment::default() };
        self.ask(Question::Payment(payment))
    }

    fn send(&mut self, movement: Movement) {
        self.driver.send(&ACCOUNTS, b"acme", &Movement { customer: "acme".into(), ..movement });
    }

    fn charge(&mut self, amount: &str, lease: u64) {
        let (currency, amount) = (currency("EUR").to_bits(), total(amount));
        let entries = vec![Entry { currency, lease, drawn: amount, charged: amount }];
        self.send(Movement { entries, ..Movement::default() });
    }

    fn claim(&mut self, lease: u64, serial: u64, wanted: &str, stored: &str) -> String {
        let (currency, wanted, stored) = (currency("EUR").to_bits(), total(wanted), total(stored));
        let claim = Claim { lease, serial, currency, wanted, stored, ..Claim::default() };
        let claim = Claim { needed: wanted, is_new: serial == 1, ..claim };
        self.ask::<Grant>(Question::Claim(claim)).granted.get().to_string()
    }

    fn balance(&mut self, letters: &str) -> String {
        self.ask::<Account>(Question::Show(true)).balance(currency(letters)).to_string()
    }

    fn alerts(&mut self) -> Vec<bool> {
        self.driver.take(&ALERTS).iter().map(|alert| alert.is_raised).collect()
    }
}

#[test]
fn a_reference_counts_once_whatever_comes_under_it_later() {
    let mut rig = Rig::new("");
    let first = rig.pay("INV-1", "100.10", "EUR");
    rig.driver.restart(Duration::from_hours(24 * 1000));
    let again = rig.pay("INV-1", "7", "USD");
    assert_eq!((first.is_repeat, again.is_repeat), (false, true));
    assert_eq!(again.payment, first.payment);
    rig.askers = 0;
    assert_eq!(rig.pay("INV-1", "100.10", "EUR"), first, "a repeated note is the same request");
    assert_eq!([rig.balance("EUR"), rig.balance("USD")], ["100.1", "0"]);
    assert_eq!(rig.ask::<Roster>(Question::Roster(true)).customers, ["acme"]);
}

#[test]
fn a_statement_pages_backwards_and_keeps_currencies_apart() {
    let mut rig = Rig::new("");
    rig.pay("a", "10", "EUR");
    rig.charge("0.25", 0);
    rig.pay("b", "3", "USD");
    rig.pay("c", "-20", "EUR");
    let mut page = |before| {
        let page: Statement = rig.ask(Question::Statement(Page { before, limit: 2 }));
        Vec::from_iter(page.payments.iter().map(|it| format!("{} {}", it.number, it.balance.get())))
    };
    assert_eq!(page(u64::MAX), ["3 -10.25", "2 3"]);
    assert_eq!(page(2), ["1 10"]);
}

#[test]
fn a_late_claim_takes_back_nothing_that_a_later_one_was_granted() {
    let mut rig = Rig::new("");
    rig.pay("a", "10", "EUR");
    assert_eq!([rig.claim(7, 1, "2", "0"), rig.claim(7, 3, "8", "0")], ["2", "8"]);
    rig.claim(7, 2, "1", "0");
    assert_eq!(rig.claim(8, 1, "10", "0"), "2");
}

#[test]
fn a_silent_holder_loses_its_lease_but_for_what_it_is_known_to_have_stored() {
    let mut rig = Rig::new("");
    rig.pay("a", "10", "EUR");
    rig.claim(7, 1, "8", "0");
    rig.claim(7, 2, "8", "3");
    rig.driver.restart(10 * LEASE_LIFE);
    assert_eq!(rig.claim(8, 1, "10", "0"), "2", "nobody could renew while the task was away");
    rig.driver.advance(LEASE_LIFE + Duration::from_secs(1));
    assert_eq!(rig.claim(9, 1, "10", "0"), "7");
    rig.charge("3", 7);
    assert_eq!([rig.claim(9, 2, "10", "0"), rig.claim(7, 3, "8", "3")], ["7", "0"]);
}

#[test]
fn the_alert_comes_at_a_tenth_of_the_last_top_up_and_goes_with_the_next() {
    let mut rig = Rig::new("credit_limit = 0");
    rig.pay("a", "100", "EUR");
    rig.charge("89.99", 0);
    assert!(rig.alerts().is_empty());
    rig.charge("0.01", 0);
    rig.charge("-1", 0);
    rig.charge("2", 0);
    assert_eq!(rig.alerts(), [true]);
    rig.pay("b", "50", "EUR");
    assert_eq!(rig.alerts(), [false]);
}

#[test]
fn refunds_end_the_alert_in_time_and_a_customer_without_a_limit_has_none() {
    let mut rig = Rig::new("credit_limit = 20\nlow_balance = 5");
    rig.charge("15", 0);
    rig.charge("-1", 0);
    rig.driver.advance(Duration::from_secs(120));
    assert_eq!(rig.alerts(), [true, false]);
    let mut rig = Rig::new("");
    rig.charge("1000", 0);
    assert!(rig.alerts().is_empty());
}

#[test]
fn days_are_added_up_read_in_pages_and_forgotten() {
    let mut rig = Rig::new("");
    let today = day_of(rig.driver.now());
    let line = |day, supplier: u32| {
        let (supplier, revenue) = (supplier.to_string(), total("0.1"));
        Line { day, supplier, revenue, ..Line::default() }
    };
    let wide = (today - 10..today).flat_map(|day| (0..200).map(move |it| line(day, it)));
    let lines = wide.chain([line(today, 0), line(today, 0)]).collect();
    rig.send(Movement { lines, ..Movement::default() });
    let mut read = |from| rig.ask::<Lines>(Question::Margins(Days { from, to: u32::MAX }));
    assert_eq!(read(0).next_day, Some(today));
    assert_eq!(read(today).lines, [Line { revenue: total("0.2"), ..line(today, 0) }]);
    rig.driver.restart(Duration::from_hours(24) * (DAYS_KEPT + 1));
    assert_eq!(rig.driver.rows(), 2, "the account and the roster");
}
