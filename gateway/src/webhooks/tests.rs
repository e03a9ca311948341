//! The mailbox and its endpoints together, against receivers in memory.

mod client;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use catalogue::{Catalogue, Current, Customer};
use edge::Now;
use proto::events::{Cause, Kind, State};
use proto::records::{Callback, Content, Delivery, Ending, Handle, Header, Id, Message};
use proto::topics::{DELIVERIES, EVENTS};
use serde_json::{Value, json};
use stream::outbox::Ticket;
use stream::{Address, Driver, Topology};
use view::View;

use super::breaker::Failure;
use super::endpoint::{Call, Endpoint};
use super::queue::MOST_ENDPOINTS;
use super::style::Request;

const STEP: Duration = Duration::from_millis(50);
const SECOND: Duration = Duration::from_secs(1);
const MO_URL: &str = "mo_url = 'http://a.test/mo'";

/// `keys` are those of its webhook.
fn catalogue(keys: &str) -> Catalogue {
    let acme = "[customers.acme]\npassword = 'pw'\nmax_unconfirmed = 40\nretention = '20m'";
    Catalogue::parse(&format!("{acme}\n[customers.acme.webhook]\n{keys}")).unwrap()
}

pub fn acme(keys: &str) -> Arc<Customer> {
    catalogue(keys).customer("acme").unwrap().clone()
}

fn receipt(number: u64, url: &str) -> Delivery {
    let id = Id { high: 1, low: number };
    let message = Message {
        id,
        customer: "acme".into(),
        accepted_at: Driver::START.0,
        header: Header { source: "Acme".into(), destination: "4477".into(), ..Header::default() },
        handles: vec![Handle { id, ..Handle::default() }],
        events: 3,
        callback: Some(Callback { url: url.into(), ..Callback::default() }.into()),
        ..Message::default()
    };
    let ending = Ending::new(State::Undeliverable, Cause::Network, Driver::START + SECOND);
    Delivery { message, ending: Some(ending), ..Delivery::default() }
}

fn mo(data_coding: u32, parts: &[&'static str]) -> Delivery {
    let mut message = Message { handles: Vec::new(), callback: None, ..receipt(1, "").message };
    let content = |(index, body): (u32, &&'static str)| Content {
        index,
        body: (*body).into(),
        ..Content::default()
    };
    message.contents = (1..).zip(parts).map(content).collect();
    message.header.data_coding = data_coding;
    Delivery { message, ..Delivery::default() }
}

#[derive(Clone, Copy)]
enum Mood {
    Dead,
    Hung,
    Says(u16, Option<Duration>),
    /// Takes this many more requests, and fails the rest.
    Takes(usize),
}

struct Rig {
    view: View,
    driver: Driver,
    now: Now,
    endpoints: BTreeMap<String, (Address, Endpoint)>,
    ports: u64,
    /// By host. The others take everything.
    moods: BTreeMap<&'static str, Mood>,
    in_flight: Vec<(String, Ticket, Call)>,
    /// With its host, and whether it was taken.
    sent: Vec<(String, Request, bool)>,
}

impl Rig {
    fn new(keys: &str) -> Self {
        let view = View::from(Current::new(catalogue(keys)));
        let shared = view.clone();
        let stage = move || crate::mailbox(shared.clone());
        let driver = Driver::new(Topology::default().stage(&DELIVERIES, stage));
        let now = Now { wall: Driver::START, ..Now::read() };
        let (endpoints, moods, in_flight, sent) = Default::default();
        Self { view, driver, now, endpoints, ports: 0, moods, in_flight, sent }
    }

    fn mail(&mut self, deliveries: impl IntoIterator<Item = Delivery>) {
        deliveries.into_iter().for_each(|it| self.driver.send(&DELIVERIES, b"acme", &it));
        self.wait(STEP * 8);
    }

    fn wait(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / STEP.as_millis() {
            self.now = self.now + STEP;
            self.driver.advance(STEP);
            for queue in self.view.summons.take() {
                self.ports += 1;
                let address = Address { node: 1, port: self.ports };
                let endpoint = Endpoint::new(&queue, address, self.now);
                self.endpoints.entry(queue).or_insert((address, endpoint));
            }
            std::mem::take(&mut self.in_flight).into_iter().for_each(|call| self.answer(call));
            let count = self.endpoints.len();
            self.endpoints.retain(|queue, (address, endpoint)| {
                let notes = self.driver.take_notes(*address);
                notes.into_iter().for_each(|note| endpoint.taker.receive(note));
                endpoint.follow(&self.view.catalogue.load(), count, self.now);
                while let Some((ticket, call)) = endpoint.start(self.now) {
                    self.in_flight.push((queue.clone(), ticket, call));
                }
                let stays = endpoint.flush(self.now.instant).is_some();
                self.driver.apply(&mut endpoint.out);
                stays
            });
        }
    }

    fn answer(&mut self, (queue, ticket, call): (String, Ticket, Call)) {
        let host = call.url.origin.host.to_string();
        let (mut taken, mut failure) = (0, None);
        for (_, request) in &call.requests {
            let refused = |status, retry_after| {
                Some(Failure::Refused {
                    status: StatusCode::from_u16(status).unwrap(),
                    retry_after,
                })
            };
            match self.moods.get_mut(host.as_str()) {
                Some(Mood::Hung) => return self.in_flight.push((queue, ticket, call)),
                Some(Mood::Dead) => failure = Some(Failure::Unanswered("refused".into())),
                Some(Mood::Says(status, retry_after)) => failure = refused(*status, *retry_after),
                Some(Mood::Takes(0)) => failure = refused(500, None),
                Some(Mood::Takes(left)) => *left -= 1,
                None => {}
            }
            self.sent.push((host.clone(), request.clone(), failure.is_none()));
            if failure.is_some() {
                break;
            }
            taken += 1;
        }
        let (_, endpoint) = self.endpoints.get_mut(&queue).unwrap();
        endpoint.finish(ticket, &call, taken, failure, self.now.instant);
    }

    fn taken(&self, host: &str) -> usize {
        self.sent.iter().filter(|(to, _, is_taken)| to == host && *is_taken).count()
    }

    fn header(&self, request: usize, name: &str) -> Option<&str> {
        self.sent[request].1.headers.iter().find(|it| it.0 == name).map(|it| it.1.as_str())
    }

    fn body(&self, request: usize) -> Value {
        serde_json::from_slice(&self.sent[request].1.body).unwrap()
    }

    fn events(&mut self) -> Vec<(Kind, Cause)> {
        self.driver.take_published(&EVENTS).iter().map(|it| (it.kind(), it.cause())).collect()
    }
}

#[test]
fn a_receipt_is_posted_to_its_own_url_or_else_to_the_customers() {
    let mut rig = Rig::new("receipt_url = 'http://a.test/all'");
    let mut own = receipt(1, "http://b.test/own?key=1");
    own.message.callback.as_mut().unwrap().reference = Some("order 7".into());
    rig.mail([own]);
    rig.mail([receipt(2, "")]);

    let places =
        Vec::from_iter(rig.sent.iter().map(|(host, it, _)| format!("{host}{}", it.target)));
    assert_eq!(places, ["b.test/own?key=1", "a.test/all"]);
    let data = json!({
        "id": "00000000000000010000000000000001", "reference": "order 7", "state": "undeliverable",
        "cause": "network", "peer_error": null, "from": "Acme", "to": "4477",
        "accepted_at": "2027-01-15T08:00:00.000Z",
    });
    let timestamp = "2027-01-15T08:00:01.000Z";
    assert_eq!(
        rig.body(0),
        json!({ "type": "message.ended", "timestamp": timestamp, "data": data })
    );
    assert_eq!(rig.header(0, "webhook-signature"), None);
    assert_eq!(rig.events(), [(Kind::ReceiptAcknowledged, Cause::Network); 2]);
}

#[test]
fn each_secret_signs_the_id_the_time_and_the_body() {
    let [old, new] = ["A", "B"].map(|digit| format!("'whsec_{}'", digit.repeat(32)));
    let keys = format!("{MO_URL}\nsecrets = [{old}, {new}]");
    let mut rig = Rig::new(&keys);
    rig.mail([mo(0, &["hi"])]);
    let [id, timestamp] = ["webhook-id", "webhook-timestamp"].map(|it| rig.header(0, it).unwrap());
    assert_eq!((id, timestamp), ("msg_00000000000000010000000000000001", "1800000000"));
    let signed = [format!("{id}.{timestamp}.").as_bytes(), &rig.sent[0].1.body].concat();
    let [old, new] = [0, 1].map(|at| acme(&keys).webhook.secrets[at].sign(&[&signed]));
    assert_eq!(rig.header(0, "webhook-signature").unwrap(), format!("v1,{old} v1,{new}"));
}

#[test]
fn an_mo_arrives_joined_as_text_or_as_bytes_and_tells_of_gaps() {
    let (mut rig, mut broken) = (Rig::new(MO_URL), mo(4, &["ab", "c"]));
    broken.message.incomplete_of = Some(3);
    rig.mail([mo(0, &["one ", "two"]), broken]);
    let fields =
        |at| json!(["text", "binary", "missing_parts"].map(|it| rig.body(at)["data"][it].take()));
    assert_eq!([fields(0), fields(1)], [json!(["one two", null, 0]), json!([null, "YWJj", 1])]);
    assert_eq!(rig.events(), [(Kind::Ended, Cause::None); 2]);
}

#[test]
fn an_smpp_receipt_stays_for_a_bind_and_one_with_no_url_leaves_nothing() {
    let (mut rig, mut smpp) = (Rig::new("receipt_url = 'http://a.test/'"), receipt(1, ""));
    smpp.message.callback = None;
    rig.mail([smpp, mo(0, &["hi"])]);
    assert!(rig.sent.is_empty() && rig.events().is_empty() && rig.driver.rows() > 0);

    let mut rig = Rig::new(MO_URL);
    rig.mail([receipt(1, "")]);
    assert_eq!((rig.sent.len(), rig.events().len(), rig.driver.rows()), (0, 0, 0));
}

#[test]
fn waiting_mos_follow_the_catalogue_between_binds_and_urls() {
    let mut rig = Rig::new("");
    rig.moods.insert("a.test", Mood::Dead);
    rig.mail((0..20).map(|_| mo(0, &["hi"])));
    for (keys, is_tried) in [(MO_URL, true), ("", false), ("mo_url = 'http://b.test/'", true)] {
        rig.sent.clear();
        rig.view.catalogue.replace(catalogue(keys));
        rig.wait(30 * SECOND);
        assert_eq!(!rig.sent.is_empty(), is_tried, "{keys}");
    }
    assert_eq!((rig.taken("b.test"), rig.driver.rows()), (20, 0));
}

#[test]
fn retries_keep_their_id_and_slow_down_until_the_retention_ends() {
    let mut rig = Rig::new("");
    rig.moods.insert("a.test", Mood::Says(500, None));
    rig.mail([receipt(1, "http://a.test/")]);
    rig.wait(Duration::from_mins(22));

    assert!((11..=14).contains(&rig.sent.len()), "{}", rig.sent.len());
    assert_eq!(
        (rig.header(0, "webhook-id"), rig.body(0)),
        (rig.header(9, "webhook-id"), rig.body(9))
    );
    assert_ne!(rig.header(0, "webhook-timestamp"), rig.header(9, "webhook-timestamp"));
    assert_eq!(rig.events(), [(Kind::ReceiptDropped, Cause::Network)]);
    assert_eq!((rig.driver.rows(), rig.endpoints.len()), (0, 0));
}

#[test]
fn an_intermediate_receipt_gets_five_tries_under_an_id_of_its_own() {
    let (mut rig, mut notice) = (Rig::new(""), receipt(1, "http://a.test/"));
    notice.ending.as_mut().unwrap().is_intermediate = Some(true);
    notice.message.events = 2;
    rig.moods.insert("a.test", Mood::Dead);
    rig.mail([notice]);
    rig.wait(60 * SECOND);
    assert_eq!((rig.sent.len(), rig.events().len(), rig.driver.rows()), (5, 0, 0));
    assert_eq!(rig.body(0)["type"], "message.progress");
    assert!(rig.header(0, "webhook-id").unwrap().ends_with("01_2"));
}

#[test]
fn a_retry_skips_the_requests_that_were_taken() {
    let (mut rig, mut both) = (Rig::new(""), receipt(1, "http://a.test/"));
    both.message.handles.extend(receipt(2, "").message.handles);
    rig.moods.insert("a.test", Mood::Takes(1));
    rig.mail([both]);
    rig.moods.clear();
    rig.wait(3 * SECOND);
    let last_digits = (0..rig.sent.len()).map(|at| &rig.header(at, "webhook-id").unwrap()[35..]);
    assert_eq!(Vec::from_iter(last_digits), ["1", "2", "2"]);
}

#[test]
fn a_dead_endpoint_is_only_probed_and_its_backlog_drains_when_it_returns() {
    let mut rig = Rig::new("");
    rig.moods.insert("a.test", Mood::Dead);
    rig.mail((0..2000).map(|number| receipt(number, "http://a.test/")));
    rig.wait(Duration::from_mins(5));
    assert!(rig.sent.len() < 40, "{}", rig.sent.len());

    rig.moods.clear();
    rig.wait(25 * SECOND);
    assert_eq!((rig.taken("a.test"), rig.driver.rows()), (2000, 0));
}

#[test]
fn refused_events_are_each_tried_at_once_and_then_only_probed() {
    let mut rig = Rig::new("");
    rig.moods.insert("a.test", Mood::Says(404, None));
    rig.mail((0..300).map(|number| receipt(number, "http://a.test/gone")));
    rig.mail([receipt(300, "http://a.test/good")]);
    // One request at a time takes a step, and every other one is a retry.
    rig.wait(STEP * 900);
    assert!(rig.sent.iter().any(|(_, request, _)| request.target == "/good"));

    rig.sent.clear();
    rig.wait(10 * SECOND);
    assert!((1..=45).contains(&rig.sent.len()), "{}", rig.sent.len());
}

#[test]
fn a_hung_or_dead_endpoint_delays_none_of_the_customers_others() {
    let mut rig = Rig::new("concurrency = 3");
    rig.moods.extend([("hung.test", Mood::Hung), ("dead.test", Mood::Dead)]);
    for url in ["http://hung.test/", "http://dead.test/", "http://live.test/"] {
        rig.mail((0..100).map(|number| receipt(number, url)));
    }
    rig.wait(3 * SECOND);
    assert_eq!(rig.taken("live.test"), 100);
    let hung = rig.in_flight.iter().filter(|(queue, ..)| queue.ends_with("hung.test"));
    assert_eq!(hung.count(), 3);
}

#[test]
fn an_endpoint_that_asks_for_a_rest_gets_it() {
    let mut rig = Rig::new("concurrency = 1");
    rig.moods.insert("a.test", Mood::Says(429, Some(100 * SECOND)));
    rig.mail((0..10).map(|number| receipt(number, "http://a.test/")));
    rig.moods.clear();
    rig.wait(99 * SECOND);
    assert_eq!(rig.sent.len(), 1);
    rig.wait(4 * SECOND);
    assert_eq!(rig.taken("a.test"), 10);
}

#[test]
fn any_number_of_hosts_takes_a_bounded_number_of_queues_and_connections() {
    let mut rig = Rig::new("");
    rig.mail((0..300).map(|number| receipt(number, &format!("http://h{number}.test/"))));
    rig.wait(15 * SECOND);
    assert_eq!((rig.sent.len(), rig.endpoints.len()), (300, MOST_ENDPOINTS + 1));
    assert!(rig.endpoints.values().map(|(_, it)| it.most).sum::<usize>() <= 4 * 32);
}

#[test]
fn a_stop_repeats_nothing_and_a_crash_at_most_max_unconfirmed() {
    for (is_clean, repeats) in [(true, 0..=0), (false, 1..=40)] {
        let mut rig = Rig::new("concurrency = 100");
        rig.mail((0..1000).map(|number| receipt(number, "http://a.test/")));
        rig.wait(STEP * 4);
        assert!(!rig.in_flight.is_empty());
        if is_clean {
            rig.driver.drain();
            rig.wait(STEP * 4);
            assert!(rig.driver.is_drained());
        }
        std::mem::take(&mut rig.in_flight).into_iter().for_each(|call| rig.answer(call));
        rig.endpoints.clear();
        rig.driver.restart(Duration::ZERO);
        rig.wait(10 * SECOND);
        assert!(repeats.contains(&(rig.sent.len() - 1000)), "{}", rig.sent.len());
        assert_eq!(rig.events().len(), 1000);
    }
}
