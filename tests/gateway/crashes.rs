//! Killing and stopping a node under load.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use smpp::BindKind;

use crate::harness::wire::{self, Wire};
use crate::harness::{Engine, Load, MAX_UNCONFIRMED, capped, start};

on_both_engines!(
    twenty_kills_under_load_lose_nothing_and_repeat_within_the_bound,
    clean_stops_under_load_repeat_nothing,
    a_kill_repeats_at_most_max_unconfirmed_parts,
    a_kill_repeats_at_most_max_unconfirmed_receipts,
);

/// Set SMSLUICE_TEST_SEED to wait the same times again.
fn seeded() -> Rng {
    let given = std::env::var("SMSLUICE_TEST_SEED").map(|seed| seed.parse().unwrap());
    let seed = given.unwrap_or_else(|_| fastrand::u64(..));
    println!("SMSLUICE_TEST_SEED={seed}");
    Rng::with_seed(seed)
}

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
