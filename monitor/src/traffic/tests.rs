use prost::Message;
use proto::events::{Cause, Direction, Event, Kind, State};
use proto::topics::publish;
use stream::{Context, Driver, DueRow, Outgoing, Reach, Result, Stage, Topic, Topology};

use super::counts::KEPT_CODES;
use super::*;

const NEWS: Topic<News> = Topic::hashed("news");
const ASKER: Address = Address { node: 1, port: 1 };
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq, Message)]
struct News {
    #[prost(message, repeated, tag = "1")]
    events: Vec<Event>,
}

/// Stands in for the stages that publish events.
struct Publisher;

impl Stage for Publisher {
    type Input = News;
    type Note = ();

    fn process(&mut self, news: News, cx: &mut Context) -> Result<()> {
        news.events.iter().for_each(|event| publish(cx, event));
        Ok(())
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }
}

struct Rig {
    driver: Driver,
    totals: Totals,
}

impl Rig {
    fn new() -> Self {
        let totals = Totals::default();
        let shared = totals.clone();
        let topology = Topology::default().stage(&NEWS, || Publisher);
        let topology = topology.stage(&TALLIES, move || Traffic::new(shared.clone()));
        Self { driver: Driver::new(topology), totals }
    }

    fn publish(&mut self, events: impl IntoIterator<Item = Event>) {
        self.driver.send(&NEWS, b"", &News { events: events.into_iter().collect() });
        self.driver.take_published(&proto::topics::EVENTS);
    }

    fn ask(&mut self, question: Question) -> Answer {
        let mut out = Outgoing::default();
        out.tell(&TALLIES, Tally::KEY, Reach::Cluster, &Question { reply_to: ASKER, ..question });
        self.driver.apply(&mut out);
        Answer::decode(self.driver.take_notes(ASKER).remove(0)).unwrap()
    }

    fn shares(&mut self, dimension: Dimension) -> Vec<Share> {
        self.ask(Question::breakdown(dimension, MINUTE)).shares
    }
}

fn event(kind: Kind, customer: &str, destination: &str) -> Event {
    Event {
        kind: kind.into(),
        direction: Direction::Mt.into(),
        customer: customer.into(),
        supplier: "carrier".into(),
        destination: destination.into(),
        parts: 2,
        accepted_at: 1000,
        time: 1040,
        ..Event::default()
    }
}

fn ended(state: State, cause: Cause, code: &str) -> Event {
    let (state, cause, peer_error) = (state.into(), cause.into(), code.into());
    Event { state, cause, peer_error, ..event(Kind::Ended, "acme", "447700900123") }
}

#[test]
fn each_event_counts_for_its_customer_its_supplier_and_its_country() {
    let mut rig = Rig::new();
    let mo = |kind| Event {
        direction: Direction::Mo.into(),
        source: "+447700900123".into(),
        state: State::Delivered.into(),
        ..event(kind, "acme", "70123")
    };
    rig.publish([
        event(Kind::Accepted, "acme", "447700900123"),
        event(Kind::Accepted, "globex", "0012025550123"),
        event(Kind::Accepted, "acme", "70123"),
        event(Kind::Sent, "acme", "447700900123"),
        ended(State::Delivered, Cause::None, ""),
        ended(State::Sent, Cause::None, ""),
        ended(State::Undeliverable, Cause::Network, "001"),
        ended(State::Expired, Cause::Validity, ""),
        ended(State::Expired, Cause::Validity, ""),
        mo(Kind::Accepted),
        mo(Kind::Ended),
        event(Kind::ReceiptUnmatched, "", ""),
    ]);
    let mut accepted = |dimension| {
        let shares = rig.shares(dimension).into_iter();
        Vec::from_iter(shares.map(|it| format!("{}:{}", it.name, it.counts.accepted))).join(" ")
    };
    assert_eq!(accepted(Dimension::Customer), "acme:2 globex:1");
    assert_eq!(accepted(Dimension::Country), "44:1 :1 1:1");

    let it = rig.shares(Dimension::Supplier).remove(0).counts;
    assert_eq!([it.accepted_parts, it.sent, it.sent_parts, it.mos], [6, 1, 2, 1]);
    assert_eq!((it.failed(), it.delivery_rate(), it.unmatched_receipts), (3, Some(0.25), 1));
    assert_eq!((it.send_latency.sum_seconds(), it.receipt_latency.count()), (0.04, 2));
    let failures = it.failures.iter().map(|it| (it.cause(), it.code.as_deref(), it.count));
    assert!(failures.eq([(Cause::Network, Some("001"), 1), (Cause::Validity, Some(""), 2)]));
}

#[test]
fn every_window_is_exact_across_restarts_and_nothing_outlasts_the_longest() {
    let (mut rig, mut rng, mut sent) = (Rig::new(), fastrand::Rng::with_seed(3), Vec::new());
    for _ in 0..400 {
        let customer = format!("c{}", rng.u8(..20));
        rig.publish([event(Kind::Accepted, &customer, "447700900123")]);
        sent.push((rig.driver.now().0, customer));
        let mut span = |most| Duration::from_millis(rng.u64(..1 << 33) >> rng.u32(most..30));
        let (pause, window) = (span(5), span(1).min(LONGEST_WINDOW));
        if rng.u8(..4) == 0 {
            rig.driver.restart(pause)
        } else {
            rig.driver.advance(pause)
        }

        let count = |times: std::ops::Range<u64>, name: &str| {
            let is_counted = |it: &&(u64, String)| name.is_empty() || it.1 == name;
            sent.iter().filter(is_counted).filter(|it| times.contains(&it.0)).count() as u64
        };
        for (dimension, name) in [(Dimension::All, ""), (Dimension::Customer, "c1")] {
            let Answer { from, to, step, points, .. } =
                rig.ask(Question::series(dimension, name, window));
            let starts = (from..=to).step_by(step as usize * 1000);
            let expected = Vec::from_iter(starts.map(|at| count(at..at + step * 1000, name)));
            assert_eq!(Vec::from_iter(points.iter().map(|it| it.accepted)), expected);
            assert!(from + window.as_secs() * 1000 <= to && points.len() <= 361);
        }
        let Answer { from, shares, .. } = rig.ask(Question::breakdown(Dimension::Customer, window));
        assert!(shares.iter().all(|it| it.counts.accepted == count(from..u64::MAX, &it.name)));
        assert_eq!(shares.iter().map(|it| it.counts.accepted).sum::<u64>(), count(from..!0, ""));
    }
    rig.driver.advance(LONGEST_WINDOW + Duration::from_hours(25));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn a_peers_endless_codes_take_bounded_room_and_hide_no_common_one() {
    let mut rig = Rig::new();
    let failure = |code: &str| ended(State::Undeliverable, Cause::Network, code);
    rig.publish((0..100).map(|number| failure(&format!("{number}{}", "é".repeat(500)))));
    rig.publish(
        (0..1000).map(|it| failure(&if it % 5 == 0 { "7".into() } else { it.to_string() })),
    );
    let counts = rig.shares(Dimension::Supplier).remove(0).counts;
    assert_eq!(counts.failures.iter().map(|it| it.count).sum::<u64>(), 1100);
    assert!(counts.failures.len() <= KEPT_CODES + 1 && counts.encoded_len() < 500);
    assert!(counts.failures.iter().any(|it| it.code.as_deref() == Some("7") && it.count >= 200));
}

#[test]
fn a_task_that_is_opened_again_adds_nothing_twice_to_the_nodes_totals() {
    let mut rig = Rig::new();
    for _ in 0..2 {
        rig.publish([event(Kind::Accepted, "acme", "447700900123")]);
        rig.driver.advance(Duration::from_secs(1));
        rig.driver.restart(Duration::ZERO);
    }
    let totals = rig.totals.lock().clone().unwrap();
    assert_eq!(totals[Dimension::Customer as usize]["acme"].accepted, 2);
}

#[test]
fn a_thousand_customers_take_a_few_rows_a_minute_and_fit_one_note() {
    let mut rig = Rig::new();
    for _ in 0..3 {
        rig.publish((0..1000).flat_map(|number| {
            let (customer, supplier) = (format!("customer-{number}"), format!("s{}", number % 200));
            (0..15).map(move |code| Event {
                customer: customer.clone(),
                supplier: supplier.clone(),
                ..ended(State::Undeliverable, Cause::Network, &format!("{code:03}"))
            })
        }));
        rig.driver.advance(MINUTE);
    }
    let answer = rig.ask(Question::breakdown(Dimension::Customer, 5 * MINUTE));
    assert!(answer.shares.iter().map(|it| it.counts.failed()).eq([45; 1000]));
    assert!(answer.encoded_len() < 250_000 && rig.driver.rows() < 250);
}
