//! Which supplier gets a message.

use std::net::SocketAddr;

use smpp::receipt::State;
use smpp::{BindKind, Sm};

use crate::harness::{Carrier, Client, Engine, Port, single, start};

on_both_engines!(
    the_first_route_with_a_matching_prefix_wins,
    a_message_with_no_route_is_rejected,
    a_dead_supplier_delays_only_its_own_messages,
    an_offline_customer_delays_only_its_own_receipts,
);

const GERMAN: &str = "4915100000001";

fn to(destination: &str) -> Sm {
    let mut sm = single(destination);
    sm.destination.text = destination.to_owned().into();
    sm
}

/// Adds a supplier for Germany, but for its numbers that start with 49170.
fn with_hub(hub: SocketAddr) -> String {
    format!(
        "suppliers.hub = {{ address = '{hub}', system_id = 'sluice', password = 'pw' }}
         routes = [
             {{ prefixes = ['+49170'], suppliers = ['carrier'] }},
             {{ prefixes = ['+49'], suppliers = ['hub'] }},
             {{ suppliers = ['carrier'] }},
         ]"
    )
}

fn the_first_route_with_a_matching_prefix_wins(engine: Engine) {
    let hub = Carrier::start();
    let (carrier, gateway) = start(engine, &with_hub(hub.local_addr()));
    let acme = gateway.transceiver();
    let for_hub = [GERMAN, "+4915100000002", "004915100000003"];
    let for_carrier = ["4917000000001", "447700900123"];
    for destination in for_hub.into_iter().chain(for_carrier) {
        acme.expect_delivered(&[acme.submit(&to(destination))]);
    }
    assert_eq!(hub.texts(), for_hub);
    assert_eq!(carrier.texts(), for_carrier);
}

fn a_message_with_no_route_is_rejected(engine: Engine) {
    let (carrier, gateway) =
        start(engine, "routes = [{ prefixes = ['+44'], suppliers = ['carrier'] }]");
    let acme = gateway.transceiver();
    acme.expect_failed(&[acme.submit(&to(GERMAN))], State::Rejected, "005");
    acme.expect_nothing_more();
    assert_eq!(carrier.texts(), ["marker"]);
}

fn a_dead_supplier_delays_only_its_own_messages(engine: Engine) {
    let port = Port::reserve();
    let (_carrier, gateway) = start(engine, &with_hub(port.address));
    let acme = gateway.transceiver();
    // Far more than the hub's window, or the parts that it may have unconfirmed.
    let backlog = (0..1_000).map(|n| to(&format!("49151{n:08}")));
    let waiting = acme.submit_all(&Vec::from_iter(backlog));
    acme.expect_delivered(&acme.send_many(10));

    let hub = Carrier::on(&port);
    acme.expect_delivered(&waiting);
    assert_eq!(hub.totals().accepted, 1_000);
}

fn an_offline_customer_delays_only_its_own_receipts(engine: Engine) {
    let (carrier, gateway) =
        start(engine, "customers.globex = { password = 'other', max_unconfirmed = 16 }");
    let globex = |kind| Client::bind(gateway.address(), kind, "globex", "other").unwrap();
    let waiting = globex(BindKind::Transmitter).send_many(500);
    carrier.until("500 receipts taken", |totals| totals.receipts_acknowledged == 500);

    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send_many(10));
    globex(BindKind::Receiver).expect_delivered(&waiting);
}
