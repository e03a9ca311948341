//! The operator's side of the money: it tops up the prepaid customer whenever that is refused, by
//! as little as it can, and at the end holds the accounts against the events.

use std::collections::BTreeMap;

use money::{Amount, Currency};
use prost::Message;
use prost::bytes::Bytes;
use proto::accounts::note::Question;
use proto::accounts::{self, Note, Paid, Payment};
use proto::events::{Event, Kind};
use proto::topics::ACCOUNTS;
use stream::simulated::Cluster;
use stream::{Address, Outgoing, Reach};

use crate::checks::{Breach, Promise};
use crate::ledger::{Journey, Ledger};
use crate::plan::CUSTOMERS;
use crate::scene::{Account, Scene};

pub const PREPAID: Account = Account::Customer(0);
/// Of one part.
pub const PRICE: Amount = Amount::from_nanos(31_000_007);
pub const COST: Amount = Amount::from_nanos(20_000_003);

#[derive(Default)]
pub struct Bank {
    /// Top-ups of one part's price. Each is asked for until it is confirmed.
    asked: u32,
    confirmed: u32,
    refusals_seen: usize,
    /// What is being asked at each address: a customer's account, or else a top-up.
    questions: BTreeMap<Address, Option<Account>>,
    accounts: BTreeMap<Account, accounts::Account>,
}

fn euros() -> Currency {
    "EUR".parse().expect("it is three letters")
}

fn events(ledger: &Ledger, customer: Account, kind: Kind) -> impl Iterator<Item = &Event> {
    let (all, name) = (ledger.journeys.iter().flat_map(Journey::events), customer.to_string());
    all.filter(move |event| event.kind() == kind && event.customer == name)
}

fn breach(detail: String) -> Result<(), Breach> {
    Err(Breach { promise: Promise::Money, detail })
}

impl Bank {
    pub fn top_up(&mut self, node: usize, cluster: &mut Cluster, scene: &Scene) {
        if self.asked == self.confirmed && self.refusals_seen < scene.ledger.refused_for_money {
            self.asked += 1;
        }
        self.refusals_seen = scene.ledger.refused_for_money;
        if self.asked > self.confirmed {
            let (reference, currency) = (self.asked.to_string(), euros().to_bits());
            let payment = Payment { reference, currency, amount: PRICE.into(), ..<_>::default() };
            self.ask(PREPAID, Question::Payment(payment), node, cluster);
        }
    }

    pub fn read_accounts(&mut self, node: usize, cluster: &mut Cluster) {
        for customer in (0..CUSTOMERS).map(Account::Customer) {
            self.ask(customer, Question::Show(true), node, cluster);
        }
    }

    pub fn has_read_accounts(&self) -> bool {
        self.accounts.len() == CUSTOMERS
    }

    fn ask(&mut self, customer: Account, question: Question, node: usize, cluster: &mut Cluster) {
        let (from, name, mut out) =
            (cluster.address(node), customer.to_string(), Outgoing::default());
        self.questions.insert(from, matches!(question, Question::Show(_)).then_some(customer));
        out.tell(&ACCOUNTS, name.as_bytes(), Reach::Cluster, &Note::new(from, &name, question));
        cluster.send(from, &mut out);
    }

    /// Says whether the note was for the bank.
    pub fn hear(&mut self, to: Address, note: Bytes) -> bool {
        let Some(question) = self.questions.get(&to) else { return false };
        match *question {
            Some(customer) => drop(self.accounts.insert(customer, Message::decode(note).unwrap())),
            None => {
                let Paid { payment, .. } = Message::decode(note).unwrap();
                self.confirmed = self.confirmed.max(payment.reference.parse().unwrap());
            }
        }
        true
    }

    /// What a supplier has taken is never refunded, so it must have been paid for. Only a node that
    /// fails, or a store in doubt, may overdraw.
    pub fn check_overdraft(&self, scene: &Scene) -> Result<(), Breach> {
        let sent: u32 = events(&scene.ledger, PREPAID, Kind::Sent).map(|event| event.parts).sum();
        match scene.plan.is_calm && sent > self.asked {
            true => breach(format!("{sent} parts were sent, and {} paid for", self.asked)),
            false => Ok(()),
        }
    }

    pub fn check_accounts(&self, ledger: &Ledger) -> Result<(), Breach> {
        for (customer, account) in &self.accounts {
            let sent = events(ledger, *customer, Kind::Sent);
            let sent = BTreeMap::from_iter(sent.map(|it| (&it.message_id, it.parts)));
            let mut charged = Amount::ZERO;
            for event in events(ledger, *customer, Kind::Ended) {
                let [price, cost] = [event.price(), event.cost()].map(|it| it.map(|it| it.amount));
                let is_right = match sent.get(&event.message_id) {
                    Some(&parts) => (price, cost) == (Some(PRICE * parts), Some(COST * parts)),
                    None => price.unwrap_or_default() == Amount::ZERO,
                };
                if !is_right {
                    return breach(format!("{} has {price:?} and {cost:?}", event.message_id));
                }
                charged += price.unwrap_or_default();
            }
            let paid = if *customer == PREPAID { PRICE * self.confirmed } else { Amount::ZERO };
            let has_leases = account.balances.iter().any(|it| !it.leases.is_empty());
            if account.balance(euros()) != paid - charged || has_leases {
                return breach(format!("{customer} paid {paid} and owes {charged}: {account:?}"));
            }
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.asked == self.confirmed
    }
}
