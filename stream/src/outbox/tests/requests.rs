//! Lists, pauses, jobs, reviews and withdrawals.

use std::sync::Arc;

use parking_lot::Mutex;

use super::*;
use crate::Record;
use crate::outbox::{self, Census, Pause, Report, Request, Selection, Withdraw, Withdrawal};

const ASKER: Address = Address { node: 2, port: 0 };

impl Rig {
    fn ask<A: Record>(&mut self, request: Request) -> A {
        let mut out = Outgoing::default();
        out.tell(&JOBS, b"ours", Reach::Cluster, &request.note("ours", ASKER));
        self.driver.apply(&mut out);
        A::decode(self.driver.take_notes(ASKER).remove(0)).unwrap()
    }

    fn report(&mut self, request: Request) -> Report {
        self.ask(request)
    }

    fn list(&mut self) -> Report {
        self.ask(Request::List(Selection::default()))
    }

    fn start(&mut self, id: u64, selection: Selection, to: Option<&str>) -> outbox::Job {
        let job = outbox::Job { id, selection, to: to.map(Into::into), ..Default::default() };
        self.report(Request::Start(job)).job.unwrap()
    }

    fn withdraw(&mut self, sender: &str, number: u32) -> Withdrawal {
        let withdraw = Withdraw { sender: sender.into(), id: id_of(number).to_vec().into() };
        self.ask::<outbox::Withdrawn>(Request::Withdraw(withdraw)).outcome()
    }

    /// The jobs that were given an order since the last call, in order of number.
    pub fn obeyed(&mut self, order: &str) -> Vec<u32> {
        let number = |line: String| {
            let (number, given) = line.split_once(' ').unwrap();
            assert!(given.starts_with(order), "{line}");
            number.parse().unwrap()
        };
        let mut numbers = Vec::from_iter(self.driver.take(&OBEYED).into_iter().map(number));
        numbers.sort_unstable();
        numbers
    }

    pub fn resume_all(&mut self) {
        self.report(Request::Resume(Pause::default()));
    }

    /// Now and then makes some request.
    pub fn meddle(&mut self, random: &mut fastrand::Rng, latest: u32) {
        let (sender, lane) = (random.u8(..3).to_string(), Some(random.u32(..3)));
        match random.u8(..30) {
            0 => drop(self.report(Request::Pause(Pause { sender: None, lane }))),
            1 => self.resume_all(),
            2 => drop(self.start(random.u64(..), Selection { lane, ..Default::default() }, None)),
            3 => self.add(to("review", 0)),
            4..10 => drop(self.withdraw(&sender, random.u32(..=latest))),
            _ => {}
        }
    }
}

fn from(sender: &str, number: u32) -> Job {
    Job { sender: sender.into(), ..job(number) }
}

fn to(address: &str, number: u32) -> Job {
    Job { address: address.into(), ..job(number) }
}

fn after(wait: Duration, job: Job) -> Job {
    Job { not_before: Some((Driver::START + wait).0), ..job }
}

fn retrying(job: Job) -> Job {
    Job { is_retry: true, ..after(60 * SECOND, job) }
}

/// Waiting, scheduled, retrying and leased, for each flow.
fn counts(report: &Report) -> Vec<[u64; 4]> {
    report.depths.iter().map(|it| [it.waiting, it.scheduled, it.retrying, it.leased]).collect()
}

#[test]
fn a_list_counts_each_flow_and_survives_a_restart() {
    let later = [after(HOUR / 2, job(3)), retrying(job(20)), retrying(job(21))];
    let mut rig = Rig::new((5..15).map(job).chain(later).chain([Job { lane: 1, ..job(30) }]));
    rig.driver.restart(SECOND);
    rig.join(2);
    let report = rig.list();
    assert_eq!(counts(&report), [[8, 1, 2, 2], [1, 0, 0, 0]]);
    assert_eq!(Vec::from_iter(report.depths.iter().map(|it| it.oldest)), [Some(3), Some(30)]);
}

#[test]
fn a_census_counts_by_prefix_and_age_while_another_waits() {
    let mut rig = Rig::new((0..6000).map(|number| to(["44", "49"][number as usize % 2], number)));
    rig.add(after(HOUR / 2, to("441", 7000)));
    let selection = Selection { prefix: "44".into(), earliest: Some(1000), ..Default::default() };
    let census = |id| Request::Census(Census { id, selection: selection.clone() });
    assert!(rig.report(census(1)).is_busy);
    rig.wait(SECOND);
    assert!(rig.report(census(2)).is_busy);
    let report = rig.report(census(1));
    assert_eq!((counts(&report), report.depths[0].oldest), (vec![[2500, 1, 0, 0]], Some(1000)));
    rig.report(census(2));
    rig.wait(SECOND);
    assert_eq!(rig.report(census(2)), report);
}

#[test]
fn a_pause_takes_back_what_is_unstarted_and_lasts_until_it_is_resumed() {
    let mut rig = Rig::new((0..4).map(|number| from("a", number)));
    let taker = rig.join(4);
    rig.report(Request::Pause(Pause { sender: Some("a".into()), lane: None }));
    rig.add(from("b", 10));
    rig.talk();
    assert_eq!(rig.work(taker), [10]);

    rig.driver.restart(SECOND);
    rig.add(Job { lane: 1, ..from("a", 4) });
    rig.wait(2 * SECOND);
    let narrower = Pause { sender: Some("a".into()), lane: Some(1) };
    assert_eq!(rig.report(Request::Resume(narrower)).pauses.len(), 1);
    assert!(rig.work(taker).is_empty());
    rig.resume_all();
    assert_eq!(rig.work(taker), [0, 1, 2, 3, 4]);
}

#[test]
fn a_move_takes_what_was_there_and_goes_on_after_a_restart() {
    let moved = |number| to("44", number);
    let others = [after(HOUR / 2, moved(30_000)), retrying(moved(30_001))];
    let last = [moved(30_002), Job { is_begun: true, ..moved(30_003) }];
    let unselected = (10..5000).map(job);
    let mut rig = Rig::new((0..10).map(moved).chain(others).chain(unselected).chain(last));
    let taker = rig.join(4);
    let (ticket, _) = rig.takers[taker].take(Driver::START).unwrap();
    let selection = Selection { prefix: "44".into(), ..Default::default() };
    assert_eq!(rig.start(1, selection.clone(), Some("theirs")).left, 5004);
    assert_eq!(rig.start(2, Selection::default(), None).id, 1);
    rig.talk();
    rig.settle(taker, vec![ticket], true);
    rig.add(moved(30_004));
    assert!(rig.list().job.unwrap().left > 0);
    rig.driver.restart(5 * SECOND);
    rig.wait(2 * SECOND);

    assert_eq!(rig.obeyed("MoveTo(\"theirs\")"), Vec::from_iter((1..10).chain(30_000..=30_002)));
    let ended = rig.start(1, selection, Some("theirs"));
    assert_eq!((ended.done, ended.skipped, ended.left), (12, 2, 0));
}

#[test]
fn a_job_a_review_and_a_sweep_each_do_a_bounded_share_in_one_commit() {
    let expires_at = (Driver::START + HOUR / 2).0;
    let backlog = || Rig::new((0..2500).map(|number| Job { expires_at, ..to("picked", number) }));
    let mut rig = backlog();
    rig.start(1, Selection::default(), None);
    assert_eq!(rig.obeyed("Purge").len(), 2048);

    let mut rig = backlog();
    rig.add(to("review", 0));
    rig.list();
    assert_eq!(rig.driver.take(&PICKED).len(), 2048);

    let mut rig = backlog();
    rig.driver.restart(HOUR);
    assert_eq!(rig.driver.take(&EVICTED).len(), 2048);
    rig.driver.advance(Duration::from_millis(1));
    assert_eq!(rig.driver.take(&EVICTED).len(), 452);
}

#[test]
fn a_scheduled_item_that_comes_due_during_a_purge_is_purged() {
    let mut rig = Rig::new((0..5000).map(|number| after(SECOND, job(number))));
    rig.start(1, Selection::default(), None);
    rig.driver.restart(2 * SECOND);
    rig.wait(SECOND);
    assert_eq!(rig.obeyed("Purge"), Vec::from_iter(0..5000));
    rig.driver.advance(HOUR / 5);
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn what_a_purge_does_not_select_flows_on_meanwhile() {
    let mut rig = Rig::new((0..3000).map(job));
    rig.add(Job { sender: "other".into(), ..to("44", 50_000) });
    rig.add(from("other", 50_001));
    rig.start(1, Selection { prefix: "44".into(), ..Default::default() }, None);
    let taker = rig.join(4);
    assert_eq!(rig.take(taker).1, [0, 50_001, 1, 2]);
    assert!(rig.list().job.unwrap().left > 0);
    rig.wait(SECOND);
    assert_eq!(rig.obeyed("Purge"), [50_000]);
}

#[test]
fn a_review_shows_urgent_lanes_first_and_paused_ones_when_they_resume() {
    let in_lane = |lane, number| Job { lane, ..to("picked", number) };
    let kept = [job(1), after(HOUR / 2, to("picked", 2))];
    let picked = [in_lane(2, 3), in_lane(0, 4), retrying(in_lane(0, 5)), in_lane(1, 6)];
    let mut rig = Rig::new(kept.into_iter().chain(picked));
    rig.report(Request::Pause(Pause { sender: None, lane: Some(1) }));
    let taker = rig.join(4);
    rig.add(to("review", 0));
    rig.wait(SECOND);
    assert_eq!(rig.driver.take(&PICKED), [4, 5, 3]);
    assert_eq!(rig.work(taker), [1]);
    rig.resume_all();
    assert_eq!(rig.driver.take(&PICKED), [6]);
}

#[test]
fn a_policy_can_end_its_review() {
    let mut rig = Rig::new([to("picked", 1), to("stop", 2), to("picked", 3), to("review", 0)]);
    rig.wait(SECOND);
    assert_eq!(rig.driver.take(&PICKED), [1]);
}

#[test]
fn an_item_is_withdrawn_wherever_it_waits_but_only_by_its_sender() {
    let later = [after(HOUR / 2, job(2000)), retrying(job(2001))];
    let begun = Job { is_begun: true, ..job(2002) };
    let mut rig = Rig::new((0..2000).map(job).chain(later).chain([begun, to("doubted", 2003)]));
    rig.driver.restart(SECOND);
    let taker = rig.join(2);
    let waiting = [2, 300, 511, 512, 1999, 2000, 2001];
    for number in waiting {
        assert_eq!(rig.withdraw("another", number), Withdrawal::NotHere);
        assert_eq!([(); 2].map(|()| rig.withdraw("", number)), [Withdrawal::Withdrawn; 2]);
        assert_eq!(rig.withdraw("another", number), Withdrawal::NotHere);
    }
    assert_eq!([0, 2002, 2003].map(|number| rig.withdraw("", number)), [Withdrawal::Sending; 3]);
    assert_eq!(rig.obeyed("Withdraw"), waiting);
    assert_eq!(rig.work(taker).len(), 2004 - waiting.len());
    assert_eq!([0, 1500].map(|number| rig.withdraw("", number)), [Withdrawal::NotHere; 2]);
    rig.driver.advance(HOUR / 5);
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn an_item_near_the_front_is_withdrawn_whether_it_came_before_or_after_a_restart() {
    let mut rig = Rig::new((0..10).map(job));
    rig.driver.restart(SECOND);
    (10..20).for_each(|number| rig.add(job(number)));
    let taker = rig.join(3);
    for number in [19, 3, 9, 10] {
        assert_eq!(rig.withdraw("", number), Withdrawal::Withdrawn);
    }
    assert_eq!(rig.work(taker).len(), 16);
}

#[test]
fn items_near_the_front_have_no_index_rows() {
    assert_eq!(Rig::new((0..500).map(job)).driver.rows(), 501);
}

#[test]
fn a_senders_backlog_is_metered_from_the_moment_of_opening() {
    let told = Arc::new(Mutex::new(0));
    let shared = told.clone();
    let mut rig = Rig::new([]);
    rig.driver = Driver::new(Topology::default().stage(&JOBS, move || {
        let told = shared.clone();
        Outbox::new(Jobs::default()).metered(move |_, count| *told.lock() = count)
    }));
    [job(0), Job { lane: 1, ..job(1) }, retrying(job(2))].into_iter().for_each(|it| rig.add(it));
    assert_eq!(std::mem::take(&mut *told.lock()), 3);
    rig.driver.restart(SECOND);
    assert_eq!(*told.lock(), 3);
    let taker = rig.join(2);
    rig.work(taker);
    assert_eq!(*told.lock(), 1);
}
