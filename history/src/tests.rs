mod erasing;
mod searching;

use std::time::Duration;

use proto::Ids;
use proto::events::{Cause, Direction, Event, Kind, State};
use proto::history::{Journal, Question, ShortId, Timeline, question::About};
use proto::records::{Handle, Id, Message, Part, result};
use proto::topics::{EVENTS, JOURNAL, publish};
use stream::{Address, Context, Driver, DueRow, Outgoing, Reach, Result, Stage, Topic, Topology};

use crate::{History, Retention};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);
const ASKER: Address = Address { node: 1, port: 1 };

/// What the other stages do in one commit.
#[derive(Clone, prost::Message)]
struct News {
    #[prost(message, repeated, tag = "1")]
    events: Vec<Event>,
    #[prost(message, optional, tag = "2")]
    aliases: Option<Message>,
}

const NEWS: Topic<News> = Topic::hashed("news");

struct Publisher;

impl Stage for Publisher {
    type Input = News;
    type Note = ();

    fn process(&mut self, news: News, cx: &mut Context) -> Result<()> {
        news.events.iter().for_each(|event| publish(cx, event));
        news.aliases.into_iter().for_each(|it| result::Kind::Aliases(it).emit(cx));
        Ok(())
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }
}

struct Rig {
    driver: Driver,
    ids: Ids,
}

impl Rig {
    fn new(max_age: Duration, max_bytes: u64) -> Self {
        fastrand::seed(7);
        let history = move || History::new(Retention { max_age, max_bytes });
        let topology = Topology::default().stage(&NEWS, || Publisher).stage(&JOURNAL, history);
        Self { driver: Driver::new(topology), ids: Ids::default() }
    }

    fn roomy() -> Self {
        Self::new(DAY, u64::MAX)
    }

    fn id(&mut self) -> Id {
        self.ids.next_for("acme", self.driver.now())
    }

    fn event(&self, id: Id, sequence: u32, kind: Kind) -> Event {
        let (message_id, time) = (id.into(), self.driver.now().0);
        let event = Event { message_id, sequence, time, kind: kind.into(), ..Event::default() };
        let Kind::Accepted = kind else { return event };
        Event { accepted_at: id.time().0, destination: fastrand::u32(..).to_string(), ..event }
    }

    fn tell(&mut self, events: impl IntoIterator<Item = Event>) {
        self.driver.send(&NEWS, b"", &News { events: Vec::from_iter(events), aliases: None });
        self.driver.take_published(&EVENTS);
    }

    /// Messages that are accepted and end in one commit.
    fn finished(&mut self, count: usize) -> Vec<Id> {
        let ids = Vec::from_iter((0..count).map(|_| self.id()));
        let life = |id: &Id| [self.event(*id, 1, Kind::Accepted), self.event(*id, 2, Kind::Ended)];
        self.tell(Vec::from_iter(ids.iter().flat_map(life)));
        ids
    }

    fn ask_about(&mut self, about: About) -> Timeline {
        self.answer(about)
    }

    fn answer<A: stream::Record>(&mut self, about: About) -> A {
        let mut out = Outgoing::default();
        let question = Question { node: ASKER.node, port: ASKER.port, about: Some(about) };
        out.tell(&JOURNAL, b"", Reach::Cluster, &question);
        self.driver.apply(&mut out);
        A::decode(self.driver.take_notes(ASKER).remove(0)).unwrap()
    }

    fn ask(&mut self, id: Id) -> Timeline {
        self.ask_about(About::Id(id))
    }

    fn expect_no_rows_within(&mut self, time: Duration) {
        self.driver.advance(time);
        assert_eq!(self.driver.rows(), 0);
    }

    fn sequences(&mut self, id: Id) -> Vec<u32> {
        self.ask(id).events.iter().map(|event| event.sequence).collect()
    }
}

#[test]
fn an_event_comes_back_with_its_fields_but_without_its_text() {
    let mut rig = Rig::roomy();
    let id = rig.id();
    let now = id.time().0;
    let kept = Event {
        message_id: String::new(),
        sequence: 1,
        time: now - 5,
        kind: Kind::Accepted.into(),
        direction: Direction::Mt.into(),
        customer: "acme".into(),
        supplier: "carrier".into(),
        source: "Acme".into(),
        destination: "447700900123".into(),
        accepted_at: now - 70,
        state: State::Pending.into(),
        cause: Cause::Refused.into(),
        peer_error: "0x58".into(),
        parts: 2,
        supplier_ids: vec!["a".into(), String::new()],
        retry_at: now + 9,
        route: "uk".into(),
        catalogue_version: 3,
        expires_at: now,
        ..Event::default()
    };
    rig.tell([Event { message_id: id.into(), text: "code 1234".into(), ..kept.clone() }]);
    assert_eq!(rig.ask(id).events, [kept]);
}

#[test]
fn the_journal_holds_no_text_and_gathers_a_commits_events() {
    let mut rig = Rig::roomy();
    rig.driver = Driver::new(Topology::default().stage(&NEWS, || Publisher));
    let events = [rig.id(), rig.id()].map(|id| rig.event(id, 1, Kind::Accepted));
    rig.tell(events.map(|event| Event { text: "code 1234".into(), ..event }));
    let [record] = &rig.driver.take(&JOURNAL)[..] else { panic!("one record") };
    assert_eq!(proto::journal::entries(&record.entries).count(), 2);
    assert!(!record.entries.windows(4).any(|it| it == b"code"));
}

#[test]
fn any_order_batching_and_restarts_give_each_message_its_events_in_sequence() {
    let mut rig = Rig::roomy();
    let (mut ids, mut waiting) = (Vec::new(), Vec::new());
    for round in 0..150 {
        let busy = if round % 30 == 0 { 600 } else { 3 };
        for _ in 0..fastrand::usize(..busy) {
            let id = rig.id();
            let kinds = [Kind::Accepted, Kind::Sent, Kind::Ended];
            waiting.extend((1..).zip(kinds).map(|(sequence, kind)| rig.event(id, sequence, kind)));
            ids.push(id);
        }
        fastrand::shuffle(&mut waiting);
        let told = waiting.split_off(fastrand::usize(..=waiting.len()));
        rig.tell(told);
        match fastrand::u8(..10) {
            0 => rig.driver.restart(SECOND),
            1 => rig.driver.advance(30 * SECOND),
            _ => rig.driver.advance(Duration::from_millis(fastrand::u64(..300))),
        }
    }
    rig.tell(waiting);
    for id in ids {
        assert_eq!(rig.sequences(id), [1, 2, 3]);
    }
}

#[test]
fn later_parts_and_late_aliases_point_to_their_message() {
    let mut rig = Rig::roomy();
    let (id, part) = (rig.id(), rig.id());
    let part_ids = vec![id.into(), part.into()];
    rig.tell([Event { part_ids, ..rig.event(id, 1, Kind::Accepted) }]);
    rig.driver.advance(60 * SECOND);
    let alias = rig.id();
    let handles = vec![Handle { id: alias, ..Handle::default() }];
    let aliases = Some(Message { id, handles, ..Message::default() });
    rig.driver.send(&NEWS, b"", &News { events: Vec::new(), aliases });
    assert_eq!([id, part, alias].map(|it| rig.ask(it).see), [None, Some(id), Some(id)]);
}

#[test]
fn a_short_id_leads_only_its_customer_to_the_whole_one_until_the_retention_ends() {
    let mut rig = Rig::roomy();
    let id = rig.id();
    let mut out = Outgoing::default();
    let handle = Handle { id, is_short: Some(true), ..Handle::default() };
    let part = Part { handle, account: "acme".into(), ..Part::default() };
    proto::journal::note_short_id(&part, &mut out);
    rig.driver.apply(&mut out);
    let short = |name: &str| About::Short(ShortId { customer: name.into(), digits: id.low as u32 });
    assert_eq!(rig.ask_about(short("acme")).see, Some(id));
    assert_eq!(rig.ask_about(short("other")).see, None);
    rig.driver.advance(DAY + SECOND);
    assert_eq!(rig.ask_about(short("acme")).see, None);
}

#[test]
fn a_slow_gateway_and_scattered_receipts_leave_a_row_for_each_span() {
    const INDEX_ROWS: usize = 4;
    let mut rig = Rig::roomy();
    let mut ids = Vec::new();
    for _ in 0..400 {
        let id = rig.id();
        rig.tell([rig.event(id, 1, Kind::Accepted)]);
        rig.driver.advance(Duration::from_millis(100));
        ids.push(id);
    }
    rig.driver.advance(3 * HOUR);
    fastrand::shuffle(&mut ids);
    ids.iter().for_each(|id| rig.tell([rig.event(*id, 2, Kind::Ended)]));
    rig.driver.advance(60 * SECOND);
    assert!(
        rig.driver.rows() <= 22 + INDEX_ROWS,
        "{} rows for 40 seconds of ids",
        rig.driver.rows()
    );
    assert!(ids.iter().all(|id| rig.sequences(*id) == [1, 2]));
}

#[test]
fn messages_go_at_their_age_and_leave_no_rows() {
    let mut rig = Rig::roomy();
    let old = rig.finished(500)[0];
    rig.driver.advance(12 * HOUR);
    let new = rig.finished(1)[0];
    rig.driver.restart(12 * HOUR - 10 * SECOND);
    assert!(!rig.ask(old).is_past_retention && rig.sequences(old) == [1, 2]);
    rig.driver.advance(20 * SECOND);
    assert_eq!(rig.ask(old), Timeline { is_past_retention: true, ..Timeline::default() });
    assert_eq!(rig.sequences(new), [1, 2]);
    rig.driver.advance(DAY);
    rig.expect_no_rows_within(DAY);
}

#[test]
fn the_oldest_messages_make_room_for_new_ones() {
    let mut rig = Rig::new(DAY, 30_000);
    let (mut rounds, mut rows) = (Vec::new(), Vec::new());
    for _ in 0..30 {
        rounds.push(rig.finished(300)[0]);
        rig.driver.advance(5 * SECOND);
        rows.push(rig.driver.rows());
    }
    let kept = Vec::from_iter(rounds.iter().map(|id| !rig.ask(*id).events.is_empty()));
    assert!(kept.is_sorted() && !kept[15] && kept[28], "{kept:?}");
    assert!(rig.ask(rounds[15]).is_past_retention);
    assert!(rows[20..].iter().max() <= rows[..12].iter().max(), "{rows:?}");
}

#[test]
fn a_message_in_progress_outlives_the_retention_until_a_while_after_it_ends() {
    let mut rig = Rig::roomy();
    let (id, near_part, done) = (rig.id(), rig.id(), rig.finished(300)[0]);
    rig.driver.advance(10 * SECOND);
    let far_part = rig.id();
    let (part_ids, expires_at) = (vec![near_part.into(), far_part.into()], (id.time() + 4 * DAY).0);
    rig.tell([Event { part_ids, expires_at, ..rig.event(id, 1, Kind::Accepted) }]);
    rig.driver.advance(3 * DAY);
    assert_eq!((rig.sequences(id), rig.sequences(done)), (vec![1], vec![]));
    assert_eq!([near_part, far_part].map(|part| rig.ask(part).see), [Some(id); 2]);

    rig.tell([rig.event(id, 2, Kind::Ended)]);
    rig.driver.advance(HOUR - SECOND);
    assert_eq!(rig.sequences(id), [1, 2]);
    rig.driver.advance(2 * DAY);
    rig.expect_no_rows_within(DAY);
}

#[test]
fn a_message_whose_first_event_is_still_in_the_tail_is_not_kept_for_ever() {
    let mut rig = Rig::new(DAY, 1);
    let id = rig.id();
    rig.tell([rig.event(id, 1, Kind::Accepted)]);
    let padding = vec!["x".repeat(9000)];
    rig.tell([Event { supplier_ids: padding, ..rig.event(id, 2, Kind::Ended) }]);
    rig.driver.advance(3 * HOUR);
    rig.expect_no_rows_within(DAY);
}

#[test]
fn an_answer_keeps_both_ends_of_a_very_long_timeline() {
    let mut rig = Rig::roomy();
    let id = rig.id();
    rig.tell(Vec::from_iter((0..=1000).map(|sequence| rig.event(id, sequence, Kind::Delayed))));
    let sequences = rig.sequences(id);
    assert_eq!((sequences.len(), sequences[0], &sequences[254..]), (256, 1, &[1000, 0][..]));
}

#[test]
fn a_damaged_record_hides_no_other() {
    let mut rig = Rig::roomy();
    let span = rig.id().span();
    for (span, entries) in [(span, vec![0, 0, 0, 9]), (span, vec![9; 40]), (u64::MAX, vec![0; 14])]
    {
        rig.driver.send(&JOURNAL, b"", &Journal { span, entries, ..Journal::default() });
    }
    let id = rig.finished(1)[0];
    rig.driver.advance(60 * SECOND);
    assert_eq!(rig.sequences(id), [1, 2]);
}

#[test]
fn a_busy_gateways_message_takes_under_72_bytes() {
    const MESSAGES: u64 = 4000;
    let mut rig = Rig::new(DAY, 72 * MESSAGES);
    let mut binds = [(); 4].map(|()| Ids::default());
    let mut ids = Vec::new();
    for round in 0..MESSAGES / 200 {
        let mut events = Vec::new();
        for _ in 0..200 {
            let id = binds[round as usize % 4].next_for("acme", rig.driver.now());
            let turn = |sequence, kind, state: State| Event {
                time: id.time().0 + u64::from(sequence) * 40 + round,
                state: state.into(),
                supplier: "carrier".into(),
                ..rig.event(id, sequence, kind)
            };
            events.push(Event {
                customer: "acme".into(),
                source: "Acme".into(),
                destination: format!("447{:09}", fastrand::u32(..1_000_000_000)),
                expires_at: (id.time() + 2 * DAY).0,
                parts: 1,
                route: "uk".into(),
                catalogue_version: 12,
                ..turn(1, Kind::Accepted, State::Pending)
            });
            let supplier_ids = vec![format!("{:016x}", fastrand::u64(..))];
            events.push(Event { supplier_ids, parts: 1, ..turn(2, Kind::Sent, State::Sent) });
            events.push(turn(3, Kind::Ended, State::Delivered));
            events.push(turn(4, Kind::ReceiptAcknowledged, State::Delivered));
            ids.push(id);
        }
        events.sort_by_key(|event| event.sequence);
        rig.tell(events);
        rig.driver.advance(Duration::from_millis(20));
    }
    rig.driver.advance(60 * SECOND);
    assert_eq!(rig.sequences(ids[0]), [1, 2, 3, 4], "the oldest had to make room");
}
