//! The public record of each message's life.

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};
use smpp::BindKind;

use crate::harness::{
    Client, Engine, HANDSET, PASSWORD, SENDER, assert_whole_life, kinds, long_text, start, until,
};

on_both_engines!(
    a_long_message_has_one_event_for_each_turn,
    no_text_or_password_reaches_events_or_the_log,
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

fn no_text_or_password_reaches_events_or_the_log(engine: Engine) {
    let (carrier, mut gateway) = start(engine, "customers.acme.numbers = ['70123']");
    assert!(Client::bind(gateway.address(), BindKind::Receiver, "acme", "mistyped").is_err());
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send("Your code is xyzzy"));
    carrier.send_mo(HANDSET, "70123", "Mine is plugh").unwrap();
    acme.text();
    let events = Value::from(gateway.await_events(2, "ended")).to_string();
    gateway.stop();

    let output = [events, gateway.process().stdout(), gateway.process().stderr()].concat();
    for secret in ["xyzzy", "plugh", PASSWORD, "mistyped", "\"pw\"", "5a5a5a5a5a5a"] {
        assert!(!output.contains(secret), "{secret} is in {output}");
    }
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
