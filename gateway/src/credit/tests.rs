//! Nodes' purses against the real accounts stage, over a network that the test can spoil.

use billing::{Accounts, Holders};
use catalogue::{Catalogue, Current};
use proto::accounts::{Account, Entry, Movement, Payment};
use stream::{Driver, Topology};

use super::purse::Terms;
use super::*;

const STEP: Duration = Duration::from_millis(10);
const CENT: i128 = 10_000_000;
const ASKER: Address = Address { node: 99, port: 1 };

fn cents(count: i128) -> Amount {
    Amount::from_nanos(count * CENT)
}

struct Rig {
    driver: Driver,
    now: Instant,
    nodes: Vec<(Address, Arc<Credit>)>,
    terms: Terms,
    /// One in this many claims, and batches of answers, is lost. Others are late.
    loss: Option<(fastrand::Rng, u32)>,
    late: Vec<Outgoing>,
    /// Parts that are stored, and that no assembler has read.
    unread: Vec<Entry>,
    payments: u32,
}

impl Rig {
    fn new(holders: Holders, nodes: u64, paid: i128) -> Self {
        let catalogue = Current::new(Catalogue::parse("").unwrap());
        let build = move || Accounts::new(catalogue.clone(), holders);
        let mut rig = Self {
            driver: Driver::new(Topology::default().stage(&ACCOUNTS, build)),
            now: Instant::now(),
            nodes: (0..nodes).map(|node| (Address { node, port: 1 }, Arc::default())).collect(),
            terms: Terms { currency: "EUR".parse().unwrap(), limit: Amount::ZERO },
            loss: None,
            late: Vec::new(),
            unread: Vec::new(),
            payments: 0,
        };
        rig.pay(paid);
        rig
    }

    fn ask(&mut self, question: Question) -> Bytes {
        let mut out = Outgoing::default();
        out.tell(&ACCOUNTS, b"acme", Reach::Cluster, &Note::new(ASKER, "acme", question));
        self.driver.apply(&mut out);
        self.driver.take_notes(ASKER).remove(0)
    }

    fn pay(&mut self, amount: i128) {
        self.payments += 1;
        let (reference, currency) = (self.payments.to_string(), self.terms.currency.to_bits());
        let amount = cents(amount).into();
        self.ask(Question::Payment(Payment { reference, currency, amount, ..Payment::default() }));
    }

    fn account(&mut self) -> Account {
        Account::decode(self.ask(Question::Show(true))).unwrap()
    }

    fn is_unlucky(&mut self) -> bool {
        self.loss.as_mut().is_some_and(|(rng, one_in)| rng.u32(..*one_in) == 0)
    }

    fn step(&mut self) {
        self.now += STEP;
        self.driver.advance(STEP);
        if !self.is_unlucky() && !self.unread.is_empty() {
            let (customer, entries) = ("acme".into(), std::mem::take(&mut self.unread));
            self.driver.send(&ACCOUNTS, b"acme", &Movement { customer, entries, ..<_>::default() });
        }
        for (address, credit) in self.nodes.clone() {
            let mut out = Outgoing::default();
            credit.turn(self.now, address, &mut out, Waker::noop());
            match self.is_unlucky() {
                true => self.late.push(out),
                false => drop(self.driver.apply(&mut out)),
            }
            if let (true, Some(mut late)) = (self.is_unlucky(), self.late.pop()) {
                self.driver.apply(&mut late);
            }
            if !self.is_unlucky() {
                for note in self.driver.take_notes(address) {
                    if !self.is_unlucky() {
                        credit.hear(note, self.now);
                    }
                }
            }
        }
    }

    fn wait(&mut self, time: Duration) {
        (0..time.as_millis() / STEP.as_millis()).for_each(|_| self.step());
    }

    fn demand(&self, parts: u32) -> Demand {
        Demand { terms: self.terms, amount: cents(parts.into()), parts, since: self.now + STEP / 2 }
    }

    fn poll(&self, node: usize, demand: Demand) -> Poll<Result<Hold, Shortfall>> {
        self.nodes[node].1.poll_take("acme", demand, self.now.max(demand.since), Waker::noop())
    }

    fn take(&mut self, node: usize, parts: u32) -> Result<Hold, Shortfall> {
        let demand = self.demand(parts);
        loop {
            match self.poll(node, demand) {
                Poll::Ready(taken) => return taken,
                Poll::Pending => self.step(),
            }
        }
    }

    fn store(&mut self, hold: Hold) {
        let (currency, amount) = (self.terms.currency.to_bits(), hold.amount.into());
        self.unread.push(Entry { currency, lease: hold.lease, drawn: amount, charged: amount });
        hold.settle(true);
    }

    /// Sends one part after another until one is refused. Returns how many went, and why no more.
    fn drain(&mut self, node: usize) -> (u32, Shortfall) {
        let mut sent = 0;
        loop {
            match self.take(node, 1) {
                Ok(hold) => self.store(hold),
                Err(shortfall) => return (sent, shortfall),
            }
            sent += 1;
        }
    }

    fn send(&mut self, node: usize, parts: u32) {
        let hold = self.take(node, parts).unwrap();
        self.store(hold);
    }
}

#[test]
fn the_last_cent_is_spent_and_a_top_up_counts_at_once() {
    let mut rig = Rig::new(Holders::ThisProcess, 1, 1000);
    assert_eq!(rig.drain(0), (1000, Shortfall::NoCredit));
    rig.pay(3);
    assert_eq!(rig.take(0, 4).err(), Some(Shortfall::NoCredit));
    assert_eq!(rig.drain(0), (3, Shortfall::NoCredit));
    rig.terms.limit = cents(5);
    assert_eq!(rig.drain(0), (5, Shortfall::NoCredit));
}

#[test]
fn steady_traffic_never_waits_once_it_has_a_lease_and_an_idle_one_is_given_back() {
    let mut rig = Rig::new(Holders::Cluster, 1, 10_000_000);
    rig.send(0, 1);
    for step in 0..3000 {
        let Poll::Ready(hold) = rig.poll(0, rig.demand(100)) else { panic!("{step} waited") };
        rig.store(hold.unwrap());
        rig.wait(if step == 2000 { Duration::from_secs(50) } else { STEP });
    }
    rig.wait(Duration::from_secs(65));
    assert_eq!(rig.account().balances[0].leases, []);
}

#[test]
fn a_process_that_is_killed_leaves_its_successor_all_that_it_had_not_stored() {
    let mut rig = Rig::new(Holders::ThisProcess, 1, 100);
    rig.send(0, 30);
    rig.step();
    let lost = rig.take(0, 10).unwrap();
    rig.nodes[0] = (Address { node: 0, port: 2 }, Arc::default());
    drop(lost);
    rig.driver.restart(Duration::ZERO);
    assert_eq!(rig.drain(0), (70, Shortfall::NoCredit));
}

#[test]
fn a_refused_store_costs_nothing_and_one_in_doubt_is_held_until_its_lease_lapses() {
    let mut rig = Rig::new(Holders::ThisProcess, 1, 100);
    rig.take(0, 100).unwrap().settle(false);
    drop(rig.take(0, 10).unwrap());
    assert_eq!(rig.drain(0), (90, Shortfall::Unknown));
    rig.wait(Duration::from_secs(20));
    assert_eq!(rig.drain(0), (10, Shortfall::NoCredit));
}

#[test]
fn credit_comes_back_from_an_idle_node_at_once_and_from_a_dead_one_in_time() {
    let mut rig = Rig::new(Holders::Cluster, 3, 1000);
    rig.send(1, 1);
    rig.send(2, 1);
    rig.nodes.pop();
    assert_eq!(rig.drain(0), (743, Shortfall::Unknown));
    rig.wait(Duration::from_secs(20));
    assert_eq!(rig.drain(0), (255, Shortfall::NoCredit));
}

#[test]
fn a_correction_takes_back_what_is_leased() {
    let mut rig = Rig::new(Holders::Cluster, 1, 100);
    rig.send(0, 1);
    rig.pay(-90);
    rig.step();
    assert_eq!(rig.drain(0), (9, Shortfall::NoCredit));
}

#[test]
fn a_balance_in_another_currency_pays_for_nothing() {
    let mut rig = Rig::new(Holders::ThisProcess, 1, 100);
    rig.send(0, 1);
    rig.terms.currency = "USD".parse().unwrap();
    rig.pay(2);
    assert_eq!(rig.drain(0), (2, Shortfall::NoCredit));
    assert_eq!(rig.account().balance("EUR".parse().unwrap()), cents(99));
}

#[test]
fn submits_that_wait_across_a_change_of_terms_go_by_the_new_ones() {
    for (currency, earlier_fate) in [("EUR", Ok(())), ("USD", Err(Shortfall::Unknown))] {
        let mut rig = Rig::new(Holders::ThisProcess, 1, 0);
        let earlier = rig.demand(1);
        assert!(rig.poll(0, earlier).is_pending());
        rig.terms = Terms { currency: currency.parse().unwrap(), limit: cents(5) };
        let later = Demand { since: earlier.since + STEP / 4, ..rig.demand(1) };
        let mut fates = [None; 2];
        for _ in 0..5 {
            for (demand, fate) in [later, earlier].into_iter().zip(&mut fates) {
                if let Some(Poll::Ready(taken)) = fate.is_none().then(|| rig.poll(0, demand)) {
                    *fate = Some(taken.map(|hold| rig.store(hold)));
                }
            }
            rig.step();
        }
        assert_eq!(fates, [Some(Ok(())), Some(earlier_fate)]);
    }
}

#[test]
fn of_two_nodes_that_each_want_most_of_the_credit_one_gets_it() {
    let mut rig = Rig::new(Holders::Cluster, 2, 1002);
    (0..2).for_each(|node| rig.send(node, 1));
    let (demand, mut outcomes) = (rig.demand(600), [None; 2]);
    while outcomes.contains(&None) {
        for (node, outcome) in outcomes.iter_mut().enumerate().filter(|(_, it)| it.is_none()) {
            if let Poll::Ready(taken) = rig.poll(node, demand) {
                *outcome = Some(taken.map(|hold| rig.store(hold)));
            }
        }
        rig.step();
    }
    assert!(outcomes.contains(&Some(Ok(()))) && outcomes.contains(&Some(Err(Shortfall::NoCredit))));
}

#[test]
fn lost_and_late_notes_cause_no_overdraft_and_no_false_refusal() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut left = rng.i128(1..3000);
        let mut rig = Rig::new(Holders::Cluster, 3, left);
        rig.loss = Some((rng.fork(), rng.u32(3..20)));
        let mut demands = [None; 3];
        for _ in 0..600 {
            for (node, waiting) in demands.iter_mut().enumerate() {
                if waiting.is_none() && rng.bool() {
                    *waiting = Some(rig.demand(rng.u32(1..40)));
                }
                let Some(demand) = *waiting else { continue };
                match rig.poll(node, demand) {
                    Poll::Pending => continue,
                    Poll::Ready(Ok(hold)) => {
                        left -= i128::from(demand.parts);
                        rig.store(hold);
                    }
                    Poll::Ready(Err(Shortfall::NoCredit)) => {
                        assert!(left < demand.parts.into(), "seed {seed}: refused with {left}");
                    }
                    Poll::Ready(Err(Shortfall::Unknown)) => {}
                }
                assert!(left >= 0, "seed {seed}: overdrawn by {left}");
                *waiting = None;
            }
            rig.step();
        }
        rig.loss = None;
        assert_eq!(rig.drain(0), (left as u32, Shortfall::NoCredit), "seed {seed}");
    }
}
