//! The outbox and its takers, in the driver.

mod requests;

use std::time::{Duration, Instant};

use super::{Details, Eviction, Filing, Order, Outbox, Pick, Policy, Taker, Ticket};
use crate::{Address, Context, Driver, Outgoing, Reach, Timestamp, Topic, Topology};

const JOBS: Topic<Job> = Topic::per_key("jobs");
const DONE: Topic<u32> = Topic::hashed("done");
const EVICTED: Topic<u32> = Topic::hashed("evicted");
const DOUBTED: Topic<u32> = Topic::hashed("doubted");
const PICKED: Topic<u32> = Topic::hashed("picked");
/// A job's number, and the order that it was given.
const OBEYED: Topic<String> = Topic::hashed("obeyed");
const LIMIT: u32 = 8;
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, prost::Message)]
struct Job {
    #[prost(uint32, tag = "1")]
    number: u32,
    #[prost(string, tag = "2")]
    owner: String,
    #[prost(string, tag = "3")]
    sender: String,
    #[prost(uint32, tag = "4")]
    cost: u32,
    #[prost(uint64, optional, tag = "5")]
    not_before: Option<u64>,
    #[prost(uint64, tag = "6")]
    expires_at: u64,
    #[prost(uint32, tag = "7")]
    lane: u32,
    #[prost(bool, tag = "8")]
    is_retry: bool,
    #[prost(string, tag = "9")]
    address: String,
    #[prost(bool, tag = "10")]
    is_begun: bool,
}

fn id_of(number: u32) -> [u8; 16] {
    (u128::from(number) + 1).to_be_bytes()
}

fn job(number: u32) -> Job {
    let expires_at = (Driver::START + HOUR).0;
    Job { number, owner: "ours".into(), cost: 1, expires_at, ..Job::default() }
}

/// An outcome says whether the job is done. If not, it is tried again a second later.
/// A job for the address "review" starts one, which picks those for "picked".
#[derive(Default)]
struct Jobs {
    wants_review: bool,
}

impl Policy for Jobs {
    type Item = Job;
    type Outcome = bool;

    fn admit(&mut self, job: Job, _: &mut Context) -> Option<Job> {
        self.wants_review |= job.address == "review";
        Some(job).filter(|job| job.address != "review")
    }

    fn file(job: &Job) -> Filing<'_> {
        Filing {
            owner: &job.owner,
            sender: &job.sender,
            lane: job.lane as u8,
            id: Some(id_of(job.number)),
            is_retry: job.is_retry,
            cost: job.cost,
            not_before: job.not_before.map(Timestamp),
            expires_at: Timestamp(job.expires_at),
        }
    }

    /// A job's number is also the time at which it was made.
    fn describe(job: &Job) -> Details<'_> {
        let since = Timestamp(job.number.into());
        Details {
            since,
            due_since: since,
            address: job.address.as_bytes(),
            is_begun: job.is_begun,
            is_in_doubt: job.address == "doubted",
        }
    }

    fn obey(&mut self, job: Job, order: Order, cx: &mut Context) {
        cx.emit(&OBEYED, |_| &[], format!("{} {order:?}", job.number));
    }

    fn wants_review(&mut self, _: &str, _: Timestamp) -> bool {
        std::mem::take(&mut self.wants_review)
    }

    fn review(&mut self, job: &Job, _: Timestamp) -> Pick {
        match &*job.address {
            "picked" => Pick::Evict,
            "stop" => Pick::Stop,
            _ => Pick::Keep,
        }
    }

    fn settle(&mut self, job: Job, is_done: bool, cx: &mut Context) -> Option<Job> {
        if is_done {
            cx.emit(&DONE, |_| &[], job.number);
        }
        (!is_done).then(|| Job { not_before: Some((cx.now() + SECOND).0), is_retry: true, ..job })
    }

    fn evict(&mut self, job: Job, why: Eviction, cx: &mut Context) -> Option<Job> {
        assert_eq!(why == Eviction::Orphaned, job.owner != "ours");
        let topic = match why {
            Eviction::InDoubt => &DOUBTED,
            Eviction::Picked => &PICKED,
            Eviction::Expired | Eviction::Orphaned => &EVICTED,
        };
        cx.emit(topic, |_| &[], job.number);
        (why == Eviction::InDoubt).then_some(job)
    }

    fn limit(&mut self, owner: &str, _: Timestamp) -> Option<u32> {
        (owner == "ours").then_some(LIMIT)
    }
}

struct Rig {
    driver: Driver,
    origin: Instant,
    takers: Vec<Taker<Job>>,
    /// Takers whose notes are lost, both ways.
    cut_off: Vec<usize>,
}

impl Rig {
    fn new(jobs: impl IntoIterator<Item = Job>) -> Self {
        let driver = Driver::new(Topology::default().stage(&JOBS, || Outbox::new(Jobs::default())));
        let mut rig = Self { driver, origin: Instant::now(), takers: vec![], cut_off: vec![] };
        jobs.into_iter().for_each(|job| rig.add(job));
        rig
    }

    fn add(&mut self, job: Job) {
        self.driver.send(&JOBS, job.owner.as_bytes(), &job);
    }

    fn now(&self) -> Instant {
        self.origin + self.driver.now().since(Driver::START)
    }

    fn join(&mut self, ahead: u32) -> usize {
        let address = Address { node: 1, port: self.takers.len() as u64 };
        let mut taker = Taker::new(&JOBS, "ours", address, Reach::ThisNode, self.now());
        taker.want(ahead);
        self.takers.push(taker);
        self.talk();
        self.takers.len() - 1
    }

    fn talk(&mut self) {
        let now = self.now();
        for _ in 0..2 {
            for (index, taker) in self.takers.iter_mut().enumerate() {
                let mut out = Outgoing::default();
                taker.flush(now, &mut out);
                let is_heard = !self.cut_off.contains(&index);
                if is_heard {
                    self.driver.apply(&mut out);
                }
                let notes = self.driver.take_notes(Address { node: 1, port: index as u64 });
                notes.into_iter().filter(|_| is_heard).for_each(|note| taker.receive(note));
            }
        }
    }

    fn wait(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / 250 {
            self.driver.advance(Duration::from_millis(250));
            self.talk();
        }
    }

    fn take(&mut self, taker: usize) -> (Vec<Ticket>, Vec<u32>) {
        self.talk();
        let now = self.driver.now();
        let taken = std::iter::from_fn(|| self.takers[taker].take(now));
        taken.map(|(ticket, job)| (ticket, job.number)).unzip()
    }

    fn settle(&mut self, taker: usize, tickets: Vec<Ticket>, is_done: bool) {
        tickets.into_iter().for_each(|ticket| self.takers[taker].settle(ticket, &is_done));
        self.talk();
    }

    /// Does every job that is on offer, and returns them in order.
    fn work(&mut self, taker: usize) -> Vec<u32> {
        let mut all = Vec::new();
        loop {
            let (tickets, numbers) = self.take(taker);
            if numbers.is_empty() {
                return all;
            }
            all.extend(numbers);
            self.settle(taker, tickets, true);
        }
    }

    fn leave(&mut self, taker: usize) {
        let (now, mut out) = (self.now(), Outgoing::default());
        self.takers[taker].leave(now, &mut out);
        self.takers[taker].want(0);
        self.driver.apply(&mut out);
    }
}

#[test]
fn items_leave_in_order_and_leave_no_rows() {
    let mut rig = Rig::new((0..100).map(job));
    let taker = rig.join(4);
    assert_eq!(rig.work(taker), Vec::from_iter(0..100));
    assert_eq!(rig.driver.take(&DONE).len(), 100);
    rig.wait(2 * SECOND);
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn a_backlog_does_not_hold_up_another_sender() {
    let mut rig = Rig::new((0..100).map(job));
    rig.add(Job { sender: "other".into(), ..job(500) });
    let taker = rig.join(2);
    assert_eq!(rig.take(taker).1, [0, 500]);
}

#[test]
fn an_urgent_item_and_a_new_sender_pass_what_the_taker_already_holds() {
    let bulk = |number| Job { lane: 2, ..job(number) };
    let mut rig = Rig::new((0..100).map(bulk));
    let taker = rig.join(8);
    let mut started_before = |newcomer: Job| {
        let number = newcomer.number;
        rig.add(newcomer);
        let started = std::iter::repeat_with(|| {
            let (ticket, job) = rig.takers[taker].take(Driver::START).unwrap();
            rig.settle(taker, vec![ticket], true);
            job.number
        });
        started.take_while(|other| *other != number).count()
    };
    assert_eq!(started_before(job(500)), 1);
    assert!(started_before(Job { sender: "other".into(), ..bulk(600) }) <= 3);
}

#[test]
fn a_senders_retries_come_out_of_its_own_share() {
    let of = |sender: &str, number| Job { sender: sender.into(), ..job(number) };
    let retries = (100..200).map(|number| Job { is_retry: true, ..of("a", number) });
    let jobs = (0..100).map(|n| of("a", n)).chain(retries).chain((200..300).map(|n| of("b", n)));
    let mut rig = Rig::new(jobs);
    let taker = rig.join(1);
    let first = rig.work(taker);
    let share = |hundred| first[..100].iter().filter(|number| *number / 100 == hundred).count();
    for (hundred, fair) in [(0, 25), (1, 25), (2, 50)] {
        assert!(share(hundred).abs_diff(fair) <= 1, "{first:?}");
    }
}

#[test]
fn no_more_than_the_limit_is_leased_unless_one_item_costs_more() {
    let mut rig =
        Rig::new([3, 3, 3, 20, 1].into_iter().zip(0..).map(|(cost, n)| Job { cost, ..job(n) }));
    let taker = rig.join(100);
    for expected in [&[0, 1][..], &[2], &[3], &[4]] {
        let (tickets, numbers) = rig.take(taker);
        assert_eq!(numbers, expected);
        rig.settle(taker, tickets, true);
    }
}

#[test]
fn after_a_restart_only_what_was_leased_and_not_settled_is_in_doubt() {
    let mut rig = Rig::new((0..9).map(job));
    let taker = rig.join(6);
    let mut tickets =
        Vec::from_iter((0..4).map(|_| rig.takers[taker].take(Driver::START).unwrap().0));
    let settled = tickets.drain(1..3).collect();
    rig.takers[taker].want(0);
    rig.settle(taker, settled, true);
    rig.driver.restart(SECOND);
    assert_eq!(rig.driver.take(&DOUBTED), [0, 3]);

    rig.takers[taker].want(2);
    rig.wait(SECOND);
    rig.settle(taker, tickets, true);
    assert_eq!(rig.work(taker), [4, 5, 6, 7, 8, 0, 3]);
    assert_eq!(rig.driver.take(&DONE).len(), 9);
}

#[test]
fn a_retry_waits_its_time_and_then_passes_the_backlog() {
    let mut rig = Rig::new((0..100).map(job));
    let taker = rig.join(1);
    let (tickets, _) = rig.take(taker);
    rig.settle(taker, tickets, false);
    let (tickets, numbers) = rig.take(taker);
    assert!(!numbers.contains(&0));
    rig.wait(2 * SECOND);
    rig.settle(taker, tickets, true);
    assert!(rig.work(taker)[..4].contains(&0));
}

#[test]
fn items_expire_on_time_wherever_they_wait() {
    let expiring = |number, after| Job { expires_at: (Driver::START + after).0, ..job(number) };
    let scheduled = Job { not_before: Some((Driver::START + HOUR).0), ..expiring(3, 30 * SECOND) };
    let mut rig = Rig::new([expiring(0, 10 * SECOND), job(1), expiring(2, 20 * SECOND), scheduled]);
    for number in [0, 2, 3] {
        rig.wait(9 * SECOND);
        assert!(rig.driver.take(&EVICTED).is_empty());
        rig.wait(SECOND);
        assert_eq!(rig.driver.take(&EVICTED), [number]);
    }
    let taker = rig.join(4);
    assert_eq!(rig.work(taker), [1]);
}

#[test]
fn an_item_that_expires_while_leased_is_not_started_and_ends_once() {
    let expiring = |number| Job { expires_at: (Driver::START + SECOND).0, ..job(number) };
    let mut rig = Rig::new([job(0), expiring(1), expiring(2)]);
    let taker = rig.join(4);
    let now = rig.driver.now();
    let tickets = (0..2).map(|_| rig.takers[taker].take(now).unwrap().0).collect();
    rig.wait(3 * SECOND);
    assert!(rig.take(taker).1.is_empty());
    rig.settle(taker, tickets, true);
    assert_eq!((rig.driver.take(&DONE), rig.driver.take(&EVICTED)), (vec![0, 1], vec![2]));
}

#[test]
fn a_large_backlog_of_an_owner_that_is_gone_is_evicted_whole() {
    let mut rig = Rig::new((0..5000).map(|number| Job { owner: "gone".into(), ..job(number) }));
    rig.wait(2 * SECOND);
    assert_eq!(rig.driver.take(&EVICTED), Vec::from_iter(0..5000));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn what_a_taker_held_goes_to_another_when_it_leaves_or_falls_silent() {
    let mut rig = Rig::new((0..4).map(job));
    let (leaving, silent, staying) = (rig.join(2), rig.join(2), rig.join(2));
    rig.cut_off.push(silent);
    rig.leave(leaving);
    assert_eq!(rig.work(staying), [0, 1]);
    rig.wait(14 * SECOND);
    assert_eq!(rig.work(staying), [2, 3]);
    assert_eq!(rig.driver.take(&DOUBTED), [2, 3]);

    rig.cut_off.clear();
    rig.wait(SECOND);
    assert!(rig.work(silent).is_empty());
}

#[test]
fn a_taker_that_has_fallen_silent_is_given_nothing_more() {
    let mut rig = Rig::new([]);
    let (silent, heard) = (rig.join(2), rig.join(2));
    rig.cut_off.push(silent);
    rig.wait(7 * SECOND);
    (0..2).for_each(|number| rig.add(job(number)));
    assert_eq!(rig.work(heard), [0, 1]);
}

#[test]
fn a_grant_that_was_lost_is_made_again() {
    let mut rig = Rig::new([]);
    let taker = rig.join(2);
    rig.add(job(0));
    assert_eq!(rig.driver.take_notes(Address { node: 1, port: 0 }).len(), 1);
    rig.wait(33 * SECOND);
    assert_eq!(rig.work(taker), [0]);
}

#[test]
fn a_slow_taker_keeps_its_leases() {
    let mut rig = Rig::new((0..2).map(job));
    let taker = rig.join(2);
    let (ticket, _) = rig.takers[taker].take(Driver::START).unwrap();
    rig.wait(600 * SECOND);
    rig.settle(taker, vec![ticket], true);
    assert_eq!(rig.work(taker), [1]);
    assert_eq!((rig.driver.take(&DONE), rig.driver.take(&DOUBTED)), (vec![0, 1], vec![]));
}

#[test]
fn tenure_ends_before_the_outbox_forgets_a_taker() {
    let mut rig = Rig::new([job(0)]);
    let (taker, other) = (rig.join(2), rig.join(2));
    rig.wait(30 * SECOND);
    assert!(rig.takers[taker].tenure().unwrap() > rig.now());
    rig.cut_off.push(taker);
    rig.wait(6 * SECOND);
    assert!(rig.takers[taker].tenure().unwrap() <= rig.now());
    assert!(rig.work(other).is_empty());
}

#[test]
fn a_drain_waits_for_what_was_started_and_starts_no_more() {
    let mut rig = Rig::new((0..4).map(job));
    let taker = rig.join(2);
    let (ticket, _) = rig.takers[taker].take(Driver::START).unwrap();
    rig.driver.drain();
    assert!(rig.take(taker).1.is_empty());
    assert!(rig.takers[taker].is_recalled() && !rig.driver.is_drained());
    rig.settle(taker, vec![ticket], true);
    rig.leave(taker);
    rig.wait(SECOND);
    assert!(rig.driver.is_drained());

    rig.driver.restart(SECOND);
    let taker = rig.join(2);
    assert_eq!(rig.work(taker), [1, 2, 3]);
}

#[test]
fn every_item_ends_once_whatever_happens() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new([]);
        let mut held: Vec<(usize, Ticket)> = Vec::new();
        for _ in 0..3 {
            rig.join(3);
        }
        for number in 0..150 {
            let life = Duration::from_secs(if random.bool() { random.u64(1..30) } else { 3000 });
            let (sender, expires_at) = (random.u8(..3).to_string(), (rig.driver.now() + life).0);
            let (cost, lane) = (random.u32(1..4), random.u32(..3));
            rig.add(Job { sender, expires_at, cost, lane, ..job(number) });
            rig.meddle(&mut random, number);
            let taker = random.usize(..3);
            match random.u8(..20) {
                0 => rig.driver.restart(SECOND),
                1 => rig.cut_off = vec![taker],
                2 => rig.leave(taker),
                3..6 => rig.wait(random.u32(1..6) * SECOND),
                6..10 => held.extend(rig.take(taker).0.into_iter().map(|ticket| (taker, ticket))),
                _ if held.is_empty() => rig.takers[taker].want(3),
                _ => {
                    let (taker, ticket) = held.swap_remove(random.usize(..held.len()));
                    rig.settle(taker, vec![ticket], random.bool());
                }
            }
        }
        rig.cut_off.clear();
        rig.resume_all();
        (0..3).for_each(|taker| rig.leave(taker));
        let taker = rig.join(3);
        for _ in 0..15 {
            rig.wait(SECOND);
            rig.work(taker);
        }
        let mut ended = [rig.driver.take(&DONE), rig.driver.take(&EVICTED)].concat();
        ended.extend(rig.driver.take(&PICKED));
        ended.extend(rig.obeyed(""));
        rig.driver.advance(HOUR / 5);
        ended.sort_unstable();
        assert_eq!(ended, Vec::from_iter(0..150), "seed {seed}");
        assert_eq!(rig.driver.rows(), 0, "seed {seed}");
    }
}
