//! Messages from handsets.

use simulator::text;
use smpp::receipt::State;
use smpp::{BindKind, Sm};

use crate::harness::{Client, Engine, HANDSET, assert_whole_life, single, start, until};

on_both_engines!(
    a_short_mo_reaches_its_customer_unchanged,
    a_long_mo_is_joined_and_delivered_in_order,
    an_mo_goes_to_the_customer_with_the_closest_number,
    an_mo_is_held_while_its_customer_is_offline,
    an_mo_that_nobody_owns_waits_for_its_number_to_be_given_out,
    an_mo_that_reads_like_a_receipt_is_still_an_mo,
    an_opt_out_outlasts_a_restart_until_the_operator_removes_it,
);

const OWNER: &str = "customers.acme.numbers = ['70123']";

fn a_short_mo_reaches_its_customer_unchanged(engine: Engine) {
    let (carrier, gateway) = start(engine, OWNER);
    let acme = gateway.transceiver();
    let sm = Sm {
        source: text::address(HANDSET),
        destination: text::address("70123"),
        registered_delivery: 0,
        ..single("STOP")
    };
    carrier.deliver(sm.clone()).unwrap();
    assert_eq!(acme.delivery(), sm);

    let events = gateway.await_events(1, "ended");
    assert_whole_life(&events);
    let ended = events.last().unwrap();
    let fields = ["direction", "customer", "supplier", "state"].map(|name| &ended[name]);
    assert_eq!(fields, ["mo", "acme", "carrier", "delivered"]);
}

fn a_long_mo_is_joined_and_delivered_in_order(engine: Engine) {
    let (carrier, gateway) = start(engine, OWNER);
    let acme = gateway.transceiver();
    let text = "Спасибо, всё получил 🙂 ".repeat(7);
    let parts = text::compose(HANDSET, "70123", &text, 7).unwrap();
    for (index, taken) in [2, 0, 1].into_iter().zip(1..) {
        carrier.deliver(parts[index].clone()).unwrap();
        carrier.until("the part to be taken", |totals| totals.mos_acknowledged == taken);
    }
    assert_eq!(text::read(&[acme.delivery(), acme.delivery(), acme.delivery()]), Some(text));
    assert_eq!(gateway.event("accepted")["parts"], 3);
}

fn an_mo_goes_to_the_customer_with_the_closest_number(engine: Engine) {
    let (carrier, gateway) = start(
        engine,
        "customers.acme.numbers = ['70123', '8*']
         customers.globex = { password = 'other', numbers = ['70*'] }",
    );
    let acme = gateway.transceiver();
    let globex = Client::bind(gateway.address(), BindKind::Receiver, "globex", "other").unwrap();
    for (number, owner) in [("70123", &acme), ("70124", &globex), ("80000", &acme)] {
        carrier.send_mo(HANDSET, number, number).unwrap();
        assert_eq!(owner.text().text, number);
    }
}

fn an_mo_is_held_while_its_customer_is_offline(engine: Engine) {
    let (carrier, gateway) = start(engine, OWNER);
    let _transmitter = gateway.bind(BindKind::Transmitter);
    carrier.send_mo(HANDSET, "70123", "Anyone there?").unwrap();
    gateway.event("accepted");
    assert_eq!(gateway.bind(BindKind::Receiver).text().text, "Anyone there?");
}

fn an_mo_that_nobody_owns_waits_for_its_number_to_be_given_out(engine: Engine) {
    let (carrier, mut gateway) = start(engine, OWNER);
    let acme = gateway.transceiver();
    carrier.send_mo(HANDSET, "99999", "Too early").unwrap();
    assert_eq!(gateway.event("accepted").get("customer"), None);
    let is_logged = || gateway.process().stderr().contains("no customer has the number");
    until("a warning", || is_logged().then_some(()));
    acme.expect_nothing_more();

    gateway.stop();
    gateway.configure("customers.acme.keywords.99999 = ['TOO']");
    gateway.run();
    assert_eq!(gateway.transceiver().text().text, "Too early");
}

fn an_mo_that_reads_like_a_receipt_is_still_an_mo(engine: Engine) {
    let (carrier, gateway) = start(engine, OWNER);
    carrier.hold_receipts();
    let acme = gateway.transceiver();
    let ids = acme.send("Hi");
    carrier.until("the part", |totals| totals.accepted == 1);

    let text = format!("id:{} stat:UNDELIV err:001", carrier.submits()[0].outcome.unwrap());
    carrier.send_mo(HANDSET, "70123", &text).unwrap();
    assert_eq!(acme.text().text, text);
    carrier.release();
    acme.expect_delivered(&ids);
}

fn an_opt_out_outlasts_a_restart_until_the_operator_removes_it(engine: Engine) {
    let (carrier, mut gateway) = start(engine, &format!("{OWNER}\ncustomers.acme.opt_out = true"));
    carrier.send_mo(HANDSET, "70123", "Stop 😡").unwrap();
    let acme = gateway.transceiver();
    assert_eq!(acme.text().text, "Stop 😡");
    gateway.event("ended");
    acme.unbind();
    gateway.stop();
    gateway.run();

    let acme = gateway.transceiver();
    acme.expect_failed(&acme.send("Sale!"), State::Rejected, "014");
    let explained = gateway.command(&["route", "explain", "--to", HANDSET]).success();
    assert!(explained.starts_with("Accepted, then rejected as opted_out"), "{explained}");
    let opt_out = |verb| gateway.command(&["opt-out", verb, "acme", "+44 7700 900123"]).success();
    let mo = gateway.events().into_iter().find(|event| event["direction"] == "mo").unwrap();
    let id = mo["message_id"].as_str().unwrap();
    assert!(opt_out("show").ends_with(&format!("by message {id}\n")));

    assert_eq!(opt_out("remove"), "447700900123 has not opted out of acme\n");
    acme.expect_delivered(&acme.send("Sale!"));
    assert!(opt_out("add").ends_with("by an operator\n"));
    acme.expect_failed(&acme.send("Sale!"), State::Rejected, "014");
}
