use proto::history::{Findings, Search};
use proto::journal::{Mark, entries};

use super::*;

/// A message as the test knows it.
#[derive(Clone)]
pub struct Known {
    pub id: Id,
    pub number: String,
    pub customer: &'static str,
    pub supplier_id: String,
    pub state: State,
}

impl Rig {
    /// A message and its events, which are not told yet.
    pub fn life(&mut self, number: &str, state: State) -> (Known, Vec<Event>) {
        let (id, customer) = (self.id(), if fastrand::u8(..10) == 0 { "rare" } else { "acme" });
        let supplier_id = format!("{:08X}", fastrand::u32(..));
        let mut events = vec![Event {
            customer: customer.into(),
            supplier: "carrier".into(),
            source: "70123".into(),
            destination: number.into(),
            ..self.event(id, 1, Kind::Accepted)
        }];
        if state != State::Pending {
            let supplier_ids = vec![supplier_id.clone()];
            events.push(Event { supplier_ids, ..self.event(id, 2, Kind::Sent) });
        }
        if !matches!(state, State::Pending | State::Sent) {
            events.push(Event { state: state.into(), ..self.event(id, 3, Kind::Ended) });
        }
        (Known { id, number: number.into(), customer, supplier_id, state }, events)
    }

    pub fn send(&mut self, number: &str, state: State) -> Known {
        let (known, events) = self.life(number, state);
        self.tell(events);
        known
    }

    /// Bursts and lulls, late events and restarts, to a few hundred numbers. Newest first.
    pub fn mixed_traffic(&mut self) -> Vec<Known> {
        let (mut all, mut late) = (Vec::new(), Vec::new());
        for round in 0..60 {
            for _ in 0..fastrand::usize(..if round % 12 == 0 { 1500 } else { 5 }) {
                let states = [State::Pending, State::Sent, State::Expired];
                let state = *states.get(fastrand::usize(..40)).unwrap_or(&State::Delivered);
                let (known, mut events) =
                    self.life(&format!("447700900{:03}", fastrand::u32(..300)), state);
                all.push(known);
                late.append(&mut events);
            }
            fastrand::shuffle(&mut late);
            let told = late.split_off(late.len() / 4);
            self.tell(told);
            match fastrand::u8(..10) {
                0 => self.driver.restart(SECOND),
                1 => self.driver.advance(20 * 60 * SECOND),
                _ => self.driver.advance(Duration::from_millis(fastrand::u64(..900))),
            }
        }
        self.tell(late);
        all.sort_by_key(|it| std::cmp::Reverse((it.id.time(), it.id.low)));
        all
    }

    /// With `meanwhile` between its slices. Also returns their number.
    pub fn run(
        &mut self,
        search: &Search,
        mut meanwhile: impl FnMut(&mut Self),
    ) -> (Findings, usize) {
        let search = Search { ticket: fastrand::u64(..), ..search.clone() };
        for slices in 1.. {
            let findings: Findings = self.answer(About::Search(search.clone()));
            if !findings.is_unfinished {
                return (findings, slices);
            }
            meanwhile(self);
        }
        unreachable!()
    }

    /// Through all its pages.
    pub fn find(&mut self, mut search: Search) -> Vec<Id> {
        let mut ids = Vec::new();
        search.limit = search.limit.max(1);
        loop {
            let (findings, _) = self.run(&search, |_| {});
            assert!(findings.messages.len() <= search.limit as usize);
            ids.extend(found_ids(&findings));
            search.before = findings.reached;
            if search.before.is_none() {
                return ids;
            }
        }
    }
}

fn found_ids(findings: &Findings) -> Vec<Id> {
    let id = |found: &proto::history::Found| {
        let first = entries(&found.entries).find(|it| it.mark == Mark::Accepted).unwrap();
        first.slot.id(found.span, first.extra().unwrap().tag() as u16)
    };
    findings.messages.iter().map(id).collect()
}

pub fn by_number(number: &str) -> Search {
    Search { number: number.into(), limit: 7, ..Search::default() }
}

pub fn ids(all: &[Known], is_wanted: impl Fn(&Known) -> bool) -> Vec<Id> {
    all.iter().filter(|it| is_wanted(it)).map(|it| it.id).collect()
}

#[test]
fn every_search_pages_through_just_its_messages_newest_first() {
    let mut rig = Rig::roomy();
    let all = rig.mixed_traffic();
    let any = Search { limit: 200, ..Search::default() };
    assert_eq!(rig.find(any.clone()), ids(&all, |_| true));
    assert_eq!(rig.find(Search { number: "70123".into(), ..any.clone() }), ids(&all, |_| true));
    for one in all.iter().step_by(all.len() / 10) {
        let national = format!("0{}", &one.number[2..]);
        assert_eq!(rig.find(by_number(&national)), ids(&all, |it| it.number == one.number));
        let supplier_ids = vec![format!("00{}", one.supplier_id.to_lowercase())];
        let was_sent = |it: &Known| it.id == one.id && it.state != State::Pending;
        assert_eq!(rig.find(Search { supplier_ids, ..any.clone() }), ids(&all, was_sent));
    }
    for state in [State::Pending, State::Sent, State::Expired, State::Delivered] {
        let search = Search { state: Some(state.into()), limit: 50, ..any.clone() };
        if state != State::Delivered {
            assert_eq!(rig.find(search.clone()), ids(&all, |it| it.state == state));
        }
        let expected = ids(&all, |it| it.state == state && it.customer == "rare");
        assert_eq!(rig.find(Search { customer: "rare".into(), ..search }), expected);
    }
    assert_eq!(rig.find(Search { supplier: "other".into(), ..any.clone() }), []);

    let (newer, older) = (all[all.len() / 4].id.time(), all[all.len() / 2].id.time());
    let before = Some(Id { high: newer.0 << 16, low: 0 });
    let expected = ids(&all, |it| (older..newer).contains(&it.id.time()));
    assert!(!expected.is_empty());
    assert_eq!(rig.find(Search { since: older.0, before, ..any }), expected);
}

#[test]
fn a_search_reads_the_index_and_not_the_messages() {
    let mut rig = Rig::roomy();
    let sought = rig.send("447700900123", State::Delivered);
    for _ in 0..20 {
        rig.driver.advance(3 * SECOND);
        rig.finished(400);
    }
    let scan = Search { state: Some(State::Pending.into()), limit: 1, ..Search::default() };
    let (findings, slices) = rig.run(&by_number(&sought.number), |_| {});
    assert_eq!(found_ids(&findings), [sought.id]);
    assert!(slices * 4 < rig.run(&scan, |_| {}).1, "{slices} slices");
}

#[test]
fn traffic_restarts_and_retention_between_slices_neither_repeat_nor_hide_a_message() {
    let mut rig = Rig::roomy();
    let lives =
        (0..3000).map(|it| rig.life("447700900123", [State::Delivered, State::Sent][it % 2]));
    let (mut all, events): (Vec<_>, Vec<_>) = lives.unzip();
    rig.tell(events.concat());
    all.reverse();
    let search =
        Search { state: Some(State::Sent.into()), limit: 4000, ..by_number("447700900123") };
    let mut pauses = 0;
    let (findings, slices) = rig.run(&search, |rig| {
        pauses += 1;
        match pauses {
            1 => rig.driver.restart(DAY - 3 * SECOND),
            3 => rig.driver.advance(6 * SECOND),
            _ => drop(rig.finished(100)),
        }
    });
    assert!(slices > 4);
    assert_eq!(found_ids(&findings), ids(&all, |it| it.state == State::Sent));
    assert!(findings.messages.iter().all(|it| entries(&it.entries).count() == 2));
}

#[test]
fn a_message_that_outlives_the_retention_is_still_found_and_the_index_goes_with_it() {
    let mut rig = Rig::roomy();
    rig.send("447700900123", State::Delivered);
    let waiting = rig.send("447700900123", State::Pending);
    rig.driver.advance(DAY + 3 * SECOND);
    for _ in 0..30 {
        assert_eq!(rig.find(by_number(&waiting.number)), [waiting.id]);
        rig.driver.advance(HOUR / 3);
    }
    rig.tell([rig.event(waiting.id, 2, Kind::Ended)]);
    rig.expect_no_rows_within(2 * DAY);
}

#[test]
fn searches_that_are_abandoned_make_room_for_others() {
    let mut rig = Rig::roomy();
    rig.finished(3000);
    let ask = |rig: &mut Rig, ticket| {
        let about = Some(About::Search(Search { ticket, limit: 3000, ..Search::default() }));
        let mut out = Outgoing::default();
        out.tell(&JOURNAL, b"", Reach::Cluster, &Question { node: 1, port: 1, about });
        rig.driver.apply(&mut out);
        rig.driver.take_notes(ASKER).len()
    };
    assert_eq!((0..40).map(|ticket| ask(&mut rig, ticket)).sum::<usize>(), 32);
    rig.driver.advance(11 * SECOND);
    rig.finished(1);
    assert_eq!(ask(&mut rig, 40), 1);
}

#[test]
fn a_long_search_ends_though_the_answer_to_every_second_question_is_lost() {
    let mut rig = Rig::roomy();
    rig.mixed_traffic();
    let search = Search { state: Some(State::Pending.into()), limit: 200, ..Search::default() };
    let (whole, slices) = rig.run(&search, |_| {});
    assert!(slices > 2);
    for (ticket, parity) in [(1, 0), (2, 1)] {
        let ask = |_| rig.answer::<Findings>(About::Search(Search { ticket, ..search.clone() }));
        let answers = Vec::from_iter((0..slices + 1).map(ask));
        assert!(answers.iter().skip(parity).step_by(2).any(|it| *it == whole));
    }
}
