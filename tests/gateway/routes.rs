//! Which supplier gets a message.

use std::fs;
use std::net::SocketAddr;

use serde_json::Value;
use simulator::text;
use smpp::{BindKind, Sm, Status};

use crate::harness::{Carrier, Client, Engine, Port, single, smsluice, start, tlv, until};

on_both_engines!(
    the_first_route_with_a_matching_prefix_wins,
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

#[test]
fn what_cannot_be_sent_is_refused_at_the_submit() {
    let (carrier, gateway) = start(
        Engine::Embedded,
        "routing.blocked = ['+447700900666']
         routes = [
             { prefixes = ['+449'], refuse = true },
             { prefixes = ['+44'], suppliers = ['carrier'] },
         ]
         customers.bank = { password = 'other', senders = ['Bank'] }",
    );
    let acme = gateway.transceiver();
    for (number, status) in [
        (GERMAN, Status::INVALID_DESTINATION),
        ("44 7700 900123", Status::INVALID_DESTINATION),
        ("447700900666", Status::REJECTED),
        ("449000000000", Status::REJECTED),
    ] {
        assert_eq!(acme.try_submit(&to(number)), Err(status), "{number}");
    }
    let bank = Client::bind(gateway.address(), BindKind::Transmitter, "bank", "other").unwrap();
    assert_eq!(bank.try_submit(&single("Hi")), Err(Status::INVALID_SOURCE));
    acme.expect_nothing_more();
    assert_eq!(carrier.texts(), ["marker"]);
}

#[test]
fn the_supplier_sees_what_a_route_rewrote_and_the_customer_does_not() {
    let (carrier, gateway) = start(
        Engine::Embedded,
        "suppliers.carrier.profile.forward_tlvs = []
         [[routes]]
         name = 'home'
         suppliers = ['carrier']
         rewrite_number = { 0 = '44' }
         rewrite_sender = '70123'
         tlvs = { 0x1400 = 'entity' }",
    );
    let acme = gateway.transceiver();
    let mut sm = Sm { destination: text::address("07700900123"), ..single(&"x".repeat(200)) };
    sm.tlvs.push(tlv(0x1400, b"the customer's own"));
    acme.submit(&sm);

    let receipt = acme.delivery();
    assert_eq!((receipt.source, receipt.destination), (sm.destination, sm.source));
    let parts = carrier.parts();
    assert_eq!(parts.len(), 2);
    for part in parts {
        assert_eq!([part.source, part.destination], ["70123", "447700900123"].map(text::address));
        assert_eq!(part.tlvs, [tlv(0x1400, b"entity")]);
    }
    let accepted = gateway.event("accepted");
    assert_eq!((&accepted["route"], &accepted["catalogue_version"]), (&"home".into(), &1.into()));
}

#[test]
fn explain_asks_the_node_about_links_or_says_that_none_runs() {
    let port = Port::reserve();
    let (_carrier, mut gateway) = start(
        Engine::Embedded,
        &format!(
            "suppliers.hub = {{ address = '{}', system_id = 'sluice', password = 'pw' }}
             routes = [{{ suppliers = ['hub', 'carrier'] }}]",
            port.address
        ),
    );
    let explain = ["route", "explain", "--to", GERMAN, "--json"];
    let report = until("the hub to count as down", || {
        let report: Value = serde_json::from_str(&gateway.command(&explain).success()).unwrap();
        (report["suppliers"][0]["standing"] == "down").then_some(report)
    });
    assert_eq!(report["catalogue_version"], 1);
    assert_eq!(report["suppliers"][1]["percent"], 100.0);

    gateway.stop();
    let command = gateway.command(&explain[..4]);
    until("the notice", || command.stderr().starts_with("no node runs here").then_some(()));
    assert!(command.success().starts_with("Goes to hub, by route 1, in lane normal.\n"));
}

/// Each section's TOML is added to the page's first, and each command must print what follows it.
#[test]
fn the_manuals_examples_load_and_explain_as_shown() {
    check_examples(include_str!("../../docs/routing.md"));
    check_examples(include_str!("../../docs/prices.md"));
}

fn check_examples(page: &'static str) {
    let blocks = |kind: &str, text: &'static str| {
        let blocks = text.split("```").skip(1).step_by(2);
        Vec::from_iter(blocks.filter_map(|block| block.strip_prefix(kind)?.strip_prefix('\n')))
    };
    let dir = tempfile::tempdir().unwrap();
    for file in blocks("csv", page) {
        let name = file.lines().next().unwrap().trim_start_matches("# ");
        fs::write(dir.path().join(name), file).unwrap();
    }
    let (base, mut commands) = (blocks("toml", page)[0], 0);
    for section in page.split("\n## ").skip(1) {
        let added = blocks("toml", section).concat();
        let text = format!("{base}{}", added.trim_start_matches(base));
        fs::write(dir.path().join("smsluice.toml"), text).unwrap();
        smsluice(dir.path(), &["check"]).success();
        for shown in blocks("console", section).concat().split("$ smsluice ").skip(1) {
            let (line, output) = shown.split_once('\n').unwrap();
            let arguments = line.split('"').enumerate().flat_map(|(at, piece)| match at % 2 {
                0 => piece.split_whitespace().collect(),
                _ => vec![piece],
            });
            let printed = smsluice(dir.path(), &Vec::from_iter(arguments)).success();
            assert_eq!(printed.trim_end(), output.trim_end(), "{line}");
            commands += 1;
        }
    }
    assert_eq!(commands, page.matches("$ smsluice route ").count());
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
