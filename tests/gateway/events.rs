//! The public record of each message's life.

use std::fs;
use std::ops::ControlFlow;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use prost::Message;
use proto::events::{Direction, Event, Kind, State};
use proto::topics::EVENTS;
use rustix::process::Signal;
use serde_json::{Value, json};
use stream::Span;

use crate::balances::balance;
use crate::harness::{
    Engine, Gateway, HANDSET, SENDER, Topics, assert_whole_life, kinds, long_text, start, until,
};

on_both_engines!(
    a_long_message_has_one_event_for_each_turn,
    the_format_can_be_changed_and_both_are_read_alike,
    events_carry_the_text_when_asked_to,
    a_follower_sees_new_events_and_no_old_ones,
    events_can_be_read_while_the_node_is_stopped,
);

fn a_long_message_has_one_event_for_each_turn(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let before = Timestamp::now() - SignedDuration::from_secs(1);
    let ids = acme.send(&long_text(3));
    acme.expect_delivered(&ids);

    let events = gateway.await_events(1, "receipt_acknowledged");
    assert_eq!(kinds(&events), ["accepted", "sent", "ended", "receipt_acknowledged"]);
    assert_whole_life(&events);
    for (event, state) in events.iter().zip(["pending", "sent", "delivered", "delivered"]) {
        let names = ["state", "direction", "customer", "supplier", "source", "destination"];
        assert_eq!(
            names.map(|name| &event[name]),
            [state, "mt", "acme", "carrier", SENDER, HANDSET]
        );
        let time = |name: &str| event[name].as_str().unwrap().parse::<Timestamp>().unwrap();
        assert!(
            [before, time("accepted_at"), time("time"), Timestamp::now()].is_sorted(),
            "{event}"
        );
    }

    let ours = ids.iter().map(|id| id.escape_ascii().to_string());
    let theirs = carrier.submits().into_iter().map(|submit| submit.outcome.unwrap().to_string());
    assert_eq!(events[0]["part_ids"], Value::from_iter(ours));
    assert_eq!(events[1]["supplier_ids"], Value::from_iter(theirs));
    assert_eq!([&events[0]["parts"], &events[1]["parts"]], [&json!(3); 2]);
}

fn the_format_can_be_changed_and_both_are_read_alike(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    gateway.transceiver().expect_nothing_more();
    gateway.await_events(1, "ended");
    gateway.stop();
    gateway.configure("events.format = 'JSON'");
    gateway.run();
    let id = gateway.transceiver().send("Hi")[0].escape_ascii().to_string();

    let events = gateway.await_events(2, "ended");
    let fields = |event: &Value| Vec::from_iter(event.as_object().unwrap().keys().cloned());
    let ended = Vec::from_iter(events.iter().filter(|event| event["kind"] == "ended"));
    assert_eq!(fields(ended[0]), fields(ended[1]));

    let stored = stored_events(&gateway);
    let is_json = |record: &Vec<u8>| serde_json::from_slice::<Value>(record).is_ok();
    let is_new = |record: &Vec<u8>| String::from_utf8_lossy(record).contains(&id);
    assert!(stored.iter().any(is_new) && !stored.iter().all(is_json));
    assert!(stored.iter().filter(|record| is_new(record)).all(is_json));
}

/// The public topic's records, as they are stored.
pub fn stored_events(gateway: &Gateway) -> Vec<Vec<u8>> {
    if let Some(topics) = Topics::of(gateway) {
        let public = topics.records().into_iter().filter(|record| record.topic == "events");
        return public.map(|record| record.value).collect();
    }
    let (mut records, span) = (Vec::new(), Span { from_start: true, follow: false });
    let keep = |record: Option<Bytes>| {
        records.extend(record.map(Vec::from));
        ControlFlow::Continue(())
    };
    stream::embedded::follow(&gateway.data_dir(), &EVENTS, span, keep).unwrap();
    records
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn forged_records_on_the_public_topic_cause_no_send_charge_or_receipt() {
    let prepaid = "[customers.acme]
                   currency = 'EUR'
                   credit_limit = 0
                   prices = { '+44' = 1 }";
    let (carrier, mut gateway) = start(Engine::shared_kafka(), prepaid);
    balance(&gateway, &["top-up", "acme", "100", "--reference", "INV-1"]);
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send("done"));
    carrier.hold_receipts();
    let waiting = acme.send("waiting");
    gateway.await_events(2, "sent");

    // Every turn that could be told of the waiting message or a new one, in both formats.
    let mut forged = Vec::new();
    for id in [waiting[0].escape_ascii().to_string(), "0123456789abcdef".repeat(2)] {
        for kind in (1..100).filter_map(|number| Kind::try_from(number).ok()) {
            let event = Event {
                message_id: id.clone(),
                sequence: 3,
                kind: kind.into(),
                direction: Direction::Mt.into(),
                customer: "acme".into(),
                supplier: "carrier".into(),
                destination: HANDSET.into(),
                state: State::Rejected.into(),
                parts: 1,
                text: "forged".into(),
                price_nanos: 7_000_000_000,
                price_currency: "EUR".into(),
                ..Event::default()
            };
            let json = json!({
                "message_id": id, "kind": web::word(kind.as_str_name()), "direction": "mt",
                "customer": "acme", "state": "rejected", "price": "7", "price_currency": "EUR",
            });
            forged.push((id.clone().into_bytes(), event.encode_to_vec()));
            forged.push((id.clone().into_bytes(), json.to_string().into_bytes()));
        }
    }
    // And what does send, charge and acknowledge when it is on a private topic.
    let topics = Topics::of(&gateway).unwrap();
    let copies = topics.records();
    assert!(copies.iter().any(|record| record.topic != "events"));
    forged.extend(copies.into_iter().map(|record| (record.key, record.value)));
    topics.forge(forged.iter().map(|(key, value)| (&key[..], &value[..])));
    assert!(stored_events(&gateway).len() > forged.len());

    carrier.release();
    acme.expect_delivered(&waiting);
    acme.expect_nothing_more();
    // Nor are they read by a node that rebuilds its state from Kafka.
    gateway.stop();
    fs::remove_dir_all(gateway.data_dir()).unwrap();
    gateway.run();
    gateway.transceiver().expect_nothing_more();

    assert_eq!(carrier.texts(), ["done", "waiting", "marker", "marker"]);
    let totals = || balance(&gateway, &["margins"])["totals"][0].take();
    let has_all = |totals: &Value| totals["messages"].as_u64() >= Some(4);
    let totals = until("all to be booked", || Some(totals()).filter(has_all));
    assert_eq!([&totals["messages"], &totals["revenue"]], [&json!(4), &json!("4")]);
    assert_eq!(balance(&gateway, &["list"])["balances"][0]["balance"], "96");
    assert!(gateway.events().iter().any(|event| event["text"] == "forged"));
}

fn events_carry_the_text_when_asked_to(engine: Engine) {
    let (_carrier, gateway) = start(engine, "events.include_text = true");
    let text = "Ваш код: 123456. ".repeat(6);
    gateway.transceiver().send(&text);
    assert_eq!(gateway.event("accepted")["text"], text);
}

fn a_follower_sees_new_events_and_no_old_ones(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send("old"));
    let old = gateway.event("receipt_acknowledged")["message_id"].to_string();

    // It does not say when it has found the end, so traffic goes on until it prints some.
    let mut follower = gateway.command(&["events"]);
    until("the follower to print", || {
        acme.expect_nothing_more();
        follower.stdout().contains(r#""kind":"ended""#).then_some(())
    });
    follower.end_with(Signal::TERM);
    assert!(!follower.stdout().contains(&old));
}

fn events_can_be_read_while_the_node_is_stopped(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    gateway.transceiver().expect_nothing_more();
    let running = gateway.await_events(1, "ended");
    gateway.stop();
    assert!(gateway.events().starts_with(&running));
}
