//! Killing and stopping a node under load.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use smpp::BindKind;
use smpp::receipt::State;

use crate::harness::wire::{self, Wire};
use crate::harness::{Engine, Load, MAX_UNCONFIRMED, capped, seeded, start};

on_both_engines!(
    twenty_kills_under_load_lose_nothing_and_repeat_within_the_bound,
    clean_stops_under_load_repeat_nothing,
    a_kill_repeats_at_most_max_unconfirmed_parts,
    a_kill_repeats_at_most_max_unconfirmed_receipts,
    with_never_repeat_a_kill_ends_what_was_in_flight_as_unknown,
);

/// Returns at a random moment at which acknowledged parts are still on their way.
#[track_caller]
fn await_a_busy_moment(load: &Load, rng: &mut Rng) {
    load.await_flow();
    sleep(Duration::from_micros(rng.u64(..300_000)));
    let now = load.until("work in flight", |now| now.acknowledged > now.receipts);
    println!("{now}");
}

fn twenty_kills_under_load_lose_nothing_and_repeat_within_the_bound(engine: Engine) {
    let mut rng = seeded();
    let (load, mut gateway) = Load::start(engine, &capped());
    let mut kills = 0;
    for round in 1..=20 {
        await_a_busy_moment(&load, &mut rng);
        gateway.kill();
        kills += 1;
        if round % 5 == 0 {
            // And once more while it recovers.
            gateway.launch();
            sleep(Duration::from_micros(rng.u64(..100_000)));
            gateway.kill();
            kills += 1;
        }
        gateway.run();
    }
    load.await_flow();

    let report = load.finish(&gateway);
    println!("{kills} kills, each allowed {MAX_UNCONFIRMED} repeats on either side");
    assert!(report.is_clean_but_for_repeats());
    assert!(report.repeated > 0, "no kill caught a part in flight");
    assert!(report.repeated <= kills * MAX_UNCONFIRMED);
    assert!(report.receipts_repeated <= kills * MAX_UNCONFIRMED);
}

fn clean_stops_under_load_repeat_nothing(engine: Engine) {
    let mut rng = seeded();
    let (load, mut gateway) = Load::start(engine, "");
    for _ in 0..5 {
        await_a_busy_moment(&load, &mut rng);
        gateway.stop();
        gateway.run();
    }
    load.await_flow();

    let report = load.finish(&gateway);
    assert!(report.is_clean());
    // A submit may cross our unbind unanswered, but then it must not have been kept.
    assert_eq!((report.resubmitted_copies, report.resubmitted_receipts), (0, 0));
}

/// The worst moment for one kill, which a sum over random ones could hide.
fn a_kill_repeats_at_most_max_unconfirmed_parts(engine: Engine) {
    let (carrier, mut gateway) = start(engine, &capped());
    carrier.hold_responses();
    let ids = gateway.bind(BindKind::Transmitter).send_many(200);
    gateway.await_events(200, "accepted");
    carrier.until("the cap to be reached", |totals| totals.accepted >= MAX_UNCONFIRMED);
    gateway.kill();
    carrier.release();
    gateway.run();

    gateway.transceiver().expect_delivered(&ids);
    assert_eq!(carrier.totals().accepted, 200 + MAX_UNCONFIRMED);
}

fn a_kill_repeats_at_most_max_unconfirmed_receipts(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, &capped());
    let mut receiver = Wire::connect(gateway.address());
    receiver.bind(wire::BIND_RECEIVER);
    let ids = gateway.bind(BindKind::Transmitter).send_many(200);
    gateway.await_events(200, "ended");
    for _ in 0..MAX_UNCONFIRMED {
        receiver.read();
    }
    // One receipt more would stand in front of this response.
    receiver.ask(wire::ENQUIRE_LINK, b"");
    gateway.kill();
    gateway.run();

    let acme = gateway.transceiver();
    acme.expect_delivered(&ids);
    acme.expect_nothing_more();
}

fn with_never_repeat_a_kill_ends_what_was_in_flight_as_unknown(engine: Engine) {
    let never_repeat = format!("{}\nsuppliers.carrier.on_unanswered = 'never_repeat'", capped());
    let (carrier, mut gateway) = start(engine, &never_repeat);
    carrier.hold_responses();
    let ids = gateway.bind(BindKind::Transmitter).send_many(200);
    gateway.await_events(200, "accepted");
    carrier.until("the cap to be reached", |totals| totals.accepted >= MAX_UNCONFIRMED);
    gateway.kill();
    let in_flight = carrier.texts();
    carrier.release();
    gateway.run();

    let acme = gateway.transceiver();
    let mut awaited = BTreeSet::from_iter(&ids);
    while !awaited.is_empty() {
        let receipt = acme.receipt();
        assert!(awaited.remove(&receipt.id), "{receipt:?} came twice");
        let number = ids.iter().position(|id| *id == receipt.id).unwrap();
        let (state, error) = match in_flight.contains(&format!("message {number}")) {
            true => (State::Unknown, "008"),
            false => (State::Delivered, "000"),
        };
        assert!(receipt.state == state && receipt.error == error, "{number}: {receipt:?}");
    }
    let texts = carrier.texts();
    assert_eq!((texts.len(), BTreeSet::from_iter(&texts).len()), (200, 200));
    acme.expect_nothing_more();
}
