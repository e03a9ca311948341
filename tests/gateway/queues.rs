//! Lanes, fairness and `smsluice queue`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use simulator::text;
use smpp::receipt::State;
use smpp::{BindKind, Sm, Tlv};

use crate::harness::{
    Carrier, Client, Config, Engine, Gateway, MAX_UNCONFIRMED, assert_every_message_ended_once,
    long_text, single, start, start_without_supplier, until,
};

on_both_engines!(
    an_urgent_message_and_a_second_customer_pass_a_backlog,
    a_move_outlives_a_crash_and_the_old_suppliers_receipts_still_match,
    a_pause_lasts_and_a_purge_sends_receipts_for_just_what_it_selects,
);

const TOMORROW: &str = "000001000000000R";

fn to(number: &str, body: &str) -> Sm {
    Sm { destination: text::address(number), ..single(body) }
}

fn arguments(line: &str) -> Vec<&str> {
    ["queue"].into_iter().chain(line.split(' ')).collect()
}

#[track_caller]
fn queue(gateway: &Gateway, line: &str) -> Value {
    let output = gateway.command(&arguments(&format!("{line} --json"))).success();
    serde_json::from_str(&output).unwrap()
}

/// Waits until this many messages are in the queues, and returns the listing.
#[track_caller]
fn await_queued(gateway: &Gateway, count: u64) -> Value {
    let total = |queue: &Value| {
        let depths = ["waiting", "scheduled", "retrying", "in_flight"];
        depths.iter().map(|depth| queue[depth].as_u64().unwrap()).sum::<u64>()
    };
    until(&format!("{count} queued messages"), || {
        let listing = queue(gateway, "list");
        (listing["queues"].as_array().unwrap().iter().map(total).sum::<u64>() == count)
            .then_some(listing)
    })
}

fn an_urgent_message_and_a_second_customer_pass_a_backlog(engine: Engine) {
    let (carrier, gateway) = start(
        engine,
        "suppliers.carrier = { binds = 1, window = 1, response_timeout = '5m' }
         customers.other.password = 'pw'
         routes = [
             { prefixes = ['4478'], suppliers = ['carrier'], lane = 'high' },
             { suppliers = ['carrier'], lane = 'bulk' },
         ]",
    );
    carrier.hold_responses();
    let acme = gateway.bind(BindKind::Transmitter);
    let other = Client::bind(gateway.address(), BindKind::Transmitter, "other", "pw").unwrap();
    acme.send_many(300);
    carrier.until("the first submit", |totals| totals.accepted == 1);
    other.submit(&single("second customer"));
    acme.submit(&to("447800900123", "urgent"));
    await_queued(&gateway, 302);

    carrier.release();
    carrier.until("some of the backlog", |totals| totals.accepted >= 8);
    let first = &carrier.texts()[..8];
    let place = |text| first.iter().position(|it| it == text);
    assert!(place("urgent").is_some() && place("urgent") < place("second customer"), "{first:?}");
}

fn a_move_outlives_a_crash_and_the_old_suppliers_receipts_still_match(engine: Engine) {
    // Three commits' worth.
    const BACKLOG: usize = 4200;
    let hub = Carrier::start();
    let (old, mut gateway) = start(
        engine,
        &format!(
            "[suppliers.hub]
             address = '{}'
             system_id = 'sluice'
             password = 'pw'
             window = 64
             max_unconfirmed = {}",
            hub.local_addr(),
            8 * MAX_UNCONFIRMED,
        ),
    );
    old.hold_receipts();
    let acme = gateway.bind(BindKind::Transmitter);
    let early = acme.submit_all(&["one", "two", "three"].map(single));
    gateway.await_events(early.len(), "sent");
    queue(&gateway, "pause --supplier carrier");
    let backlog = acme.send_many(BACKLOG);
    await_queued(&gateway, BACKLOG as u64);

    let command = gateway.command(&arguments("move --supplier carrier --to hub --yes"));
    hub.until("the first moved message", |totals| totals.accepted > 0);
    gateway.kill();
    drop(command);
    gateway.run();
    old.release();

    let acme = gateway.bind(BindKind::Receiver);
    let mut awaited = BTreeSet::from_iter(early.into_iter().chain(backlog));
    while !awaited.is_empty() {
        let receipt = acme.receipt();
        assert!(awaited.remove(&receipt.id) && receipt.state == State::Delivered, "{receipt:?}");
    }
    assert_eq!(BTreeSet::from_iter(old.texts()), ["one", "two", "three"].map(String::from).into());
    let mut copies = BTreeMap::<_, u64>::new();
    hub.texts().into_iter().for_each(|text| *copies.entry(text).or_default() += 1);
    assert_eq!(copies.len(), BACKLOG);
    assert!(copies.values().map(|count| count - 1).sum::<u64>() <= 8 * MAX_UNCONFIRMED);
    let job = &queue(&gateway, "list")["jobs"][0];
    assert_eq!((&job["done"], &job["has_ended"]), (&json!(BACKLOG), &json!(true)));
    assert_every_message_ended_once(&gateway, BACKLOG as u64 + 3);
}

fn a_pause_lasts_and_a_purge_sends_receipts_for_just_what_it_selects(engine: Engine) {
    let carrier = Carrier::start();
    let config = Config::new(engine.clone(), carrier.local_addr());
    let mut gateway = Gateway::start(config.clone());
    queue(&gateway, "pause --customer acme");
    gateway.stop();
    gateway.run();
    // In a cluster, at least one of the two has to ask the other.
    let other = matches!(engine, Engine::Kafka(_)).then(|| Gateway::start(config));
    let other = other.as_ref().unwrap_or(&gateway);

    let acme = gateway.transceiver();
    let tomorrow = Sm { schedule_delivery_time: TOMORROW.into(), ..to("4915501", "b") };
    let purged = acme.submit_all(&[to("+491550123456", "a"), tomorrow]);
    let kept = acme.submit(&single("kept"));
    let listing = await_queued(other, 3);
    let row = &listing["queues"][0];
    assert_eq!(
        [&row["waiting"], &row["scheduled"], &row["is_paused"]],
        [&json!(2), &json!(1), &json!(true)]
    );
    assert_eq!(queue(&gateway, "list --older-than 1h")["queues"], json!([]));

    assert_eq!(queue(other, "purge --prefix +49 --yes")["done"], 2);
    acme.expect_failed(&purged, State::Deleted, "012");
    assert_eq!(carrier.totals().accepted, 0);
    assert_eq!(queue(&gateway, "resume")["pauses"], json!([]));
    acme.expect_delivered(&[kept]);
}

#[test]
fn a_moved_message_is_fitted_to_its_new_supplier_and_keeps_its_schedule() {
    let hub = Carrier::start();
    let (_port, gateway) = start_without_supplier(
        Engine::Embedded,
        &format!(
            "[suppliers.hub]
             address = '{}'
             system_id = 'sluice'
             password = 'pw'
             profile.long_messages = 'payload'",
            hub.local_addr()
        ),
    );
    let acme = gateway.transceiver();
    let ids = acme.send(&long_text(3));
    acme.submit(&Sm { schedule_delivery_time: TOMORROW.into(), ..single("later") });
    await_queued(&gateway, 2);
    assert_eq!(queue(&gateway, "move --lane normal --to hub --yes")["done"], 2);

    acme.expect_delivered(&ids);
    let [whole] = &hub.parts()[..] else { panic!("{:?}", hub.parts()) };
    assert!(whole.tlvs.iter().any(|tlv| tlv.tag == Tlv::MESSAGE_PAYLOAD));
    let left = &await_queued(&gateway, 1)["queues"][0];
    assert_eq!((&left["supplier"], &left["scheduled"]), (&json!("hub"), &json!(1)));
    let event = gateway.event("rerouted");
    assert_eq!((&event["supplier"], &event["cause"]), (&json!("hub"), &json!("moved")));
}

#[test]
fn a_mistake_is_refused_with_its_reason_and_touches_nothing() {
    let (_port, gateway) = start_without_supplier(Engine::Embedded, "");
    gateway.bind(BindKind::Transmitter).send_many(2);
    for (line, reason) in [
        ("list --supplier carier", r#"did you mean "carrier"?"#),
        ("pause --customer Acme", r#"did you mean "acme"?"#),
        ("move --customer acme --to nowhere --yes", r#"there is no supplier "nowhere""#),
        ("move --supplier carrier --to carrier --yes", "are the same"),
        ("pause --prefix 44", "cannot go by prefix or age"),
        ("purge --prefix + --yes", "must be digits"),
        ("purge --yes", "give a filter, or --all"),
        ("purge --older-than 0s --yes", "give a filter, or --all"),
        ("purge --all", "This will purge 2 messages"),
    ] {
        let complaint = gateway.command(&arguments(line)).failure();
        assert!(complaint.contains(reason), "{line}: {complaint}");
    }
    assert_eq!(await_queued(&gateway, 2)["pauses"], json!([]));
}

#[test]
fn mailboxes_are_listed_with_the_mos_that_nobody_owns() {
    let (carrier, gateway) = start(Engine::Embedded, "");
    gateway.bind(BindKind::Transmitter).send_many(2);
    carrier.send_mo("447700900123", "99999", "hello").unwrap();
    let expected = [["acme", "receipts", "2"], ["(nobody)", "mo", "1"]];
    until("both mailboxes", || {
        let text = gateway.command(&arguments("list --mailboxes")).success();
        let rows = text.lines().skip(1).map(|row| Vec::from_iter(row.split_whitespace().take(3)));
        rows.eq(expected).then_some(())
    });
}
