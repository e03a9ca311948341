//! A route's first supplier dies, and comes back.

use std::collections::BTreeSet;

use crate::harness::{Carrier, Engine, assert_every_message_ended_once, start_without_supplier};

on_both_engines!(when_the_primary_dies_under_load_its_queue_moves_and_traffic_later_returns);

fn when_the_primary_dies_under_load_its_queue_moves_and_traffic_later_returns(engine: Engine) {
    let spare = Carrier::start();
    let (port, gateway) = start_without_supplier(
        engine,
        &format!(
            "routes = [{{ suppliers = ['carrier', 'spare'] }}]
             suppliers.carrier = {{ binds = 1, window = 5 }}
             suppliers.spare = {{ address = '{}', system_id = 'sluice', password = 'pw' }}",
            spare.local_addr()
        ),
    );
    gateway.event("supplier_down");
    let primary = Carrier::on(&port);
    gateway.event("supplier_restored");

    // One window is in flight, and the rest is waiting.
    primary.hold_responses();
    primary.hold_receipts();
    let acme = gateway.transceiver();
    let mut ids = acme.send_many(200);
    primary.until("a full window", |totals| totals.accepted == 5);
    gateway.await_events(200, "accepted");
    drop(primary);
    ids.extend(acme.send_many(100));
    acme.expect_delivered(&ids);
    assert_eq!(spare.totals().accepted, 300);

    let primary = Carrier::on(&port);
    gateway.await_events(2, "supplier_restored");
    acme.expect_delivered(&acme.send_many(20));
    assert_eq!((primary.totals().accepted, spare.totals().accepted), (20, 300));

    assert_every_message_ended_once(&gateway, 320);
    let events = gateway.events();
    let with = |cause: &str| {
        let events = events.iter().filter(|event| event["cause"] == cause);
        BTreeSet::from_iter(events.map(|event| event["message_id"].as_str()))
    };
    assert_eq!(with("unanswered").len(), 5);
    assert!(with("supplier_down").len() >= 200);
}
