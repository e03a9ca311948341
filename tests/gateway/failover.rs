//! A route's first supplier dies, and comes back.

use std::collections::BTreeSet;

use crate::harness::{
    Carrier, Config, Engine, Gateway, Port, assert_every_message_ended_once,
    start_without_supplier, until,
};

on_both_engines!(when_the_primary_dies_under_load_its_queue_moves_and_traffic_later_returns);

fn when_the_primary_dies_under_load_its_queue_moves_and_traffic_later_returns(engine: Engine) {
    let spare = Carrier::start();
    let (port, gateway) = start_without_supplier(engine, &with_spare(&spare));
    gateway.event("supplier_down");
    let primary = Carrier::on(&port);
    gateway.event("supplier_restored");
    kill_and_revive((primary, &port), &spare, &gateway);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_queue_moves_to_a_fallback_whose_link_is_on_another_node() {
    let (port, spare) = (Port::reserve(), Carrier::start());
    let primary = Carrier::on(&port);
    let config = Config::new(Engine::shared_kafka(), port.address).with(&with_spare(&spare));
    let first = Gateway::start(config.clone());
    let has_bound = |node: &Gateway, name: &str| {
        node.process().stderr().contains(&format!("supplier {name}, bind 1: bound"))
    };
    let links = ["carrier", "spare"];
    until("both links", || links.iter().all(|name| has_bound(&first, name)).then_some(()));
    // The second node takes one of the two links. Customers use the node that has the primary.
    let second = Gateway::start(config);
    let moved = until("a link to move", || links.into_iter().find(|name| has_bound(&second, name)));
    kill_and_revive((primary, &port), &spare, if moved == "carrier" { &second } else { &first });
}

fn with_spare(spare: &Carrier) -> String {
    format!(
        "routes = [{{ suppliers = ['carrier', 'spare'] }}]
         suppliers.carrier = {{ binds = 1, window = 5 }}
         suppliers.spare = {{ address = '{}', system_id = 'sluice', password = 'pw' }}",
        spare.local_addr()
    )
}

fn kill_and_revive((primary, port): (Carrier, &Port), spare: &Carrier, gateway: &Gateway) {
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

    let restored = gateway.events().iter().filter(|it| it["kind"] == "supplier_restored").count();
    let primary = Carrier::on(port);
    gateway.await_events(restored + 1, "supplier_restored");
    acme.expect_delivered(&acme.send_many(20));
    assert_eq!((primary.totals().accepted, spare.totals().accepted), (20, 300));

    assert_every_message_ended_once(gateway, 320);
    let events = gateway.events();
    let with = |cause: &str| {
        let events = events.iter().filter(|event| event["cause"] == cause);
        BTreeSet::from_iter(events.map(|event| event["message_id"].as_str()))
    };
    assert_eq!(with("unanswered").len(), 5);
    assert!(with("supplier_down").len() >= 200);
}
