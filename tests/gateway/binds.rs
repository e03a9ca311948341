//! The customer's side of an SMPP session.

use std::io::Write;

use smpp::{BindKind, CloseReason, Status};

use crate::harness::wire::{self, Wire};
use crate::harness::{Client, Engine, PASSWORD, start, until, wait};

on_both_engines!(
    each_part_gets_an_id_of_its_own_and_a_receipt_under_it,
    a_transmitters_receipts_go_to_the_receiver,
    only_a_known_name_with_its_password_binds,
    only_a_bind_that_may_transmit_can_submit,
    enquire_link_and_unbind_are_answered,
    a_bind_beyond_max_binds_is_refused_until_one_leaves,
    a_connection_that_is_not_smpp_is_closed_and_harms_no_other,
    customers_get_only_their_own_receipts,
    no_more_than_a_window_of_deliveries_is_in_flight,
    a_clean_stop_unbinds_both_sides,
);

fn each_part_gets_an_id_of_its_own_and_a_receipt_under_it(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let text = "Привет, мир! 👋 ".repeat(10);
    let ids = acme.send(&text);
    assert_eq!(ids.len(), 3);
    for (index, id) in ids.iter().enumerate() {
        assert!(id.len() == 32 && id.iter().all(u8::is_ascii_hexdigit), "{id:?}");
        assert!(!ids[..index].contains(id), "{ids:?}");
    }
    acme.expect_delivered(&ids);
    assert_eq!(carrier.text(), text);
    acme.expect_nothing_more();
}

fn a_transmitters_receipts_go_to_the_receiver(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let transmitter = gateway.bind(BindKind::Transmitter);
    let receiver = gateway.bind(BindKind::Receiver);
    receiver.expect_delivered(&transmitter.send_many(20));
}

fn only_a_known_name_with_its_password_binds(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    for kind in [BindKind::Transmitter, BindKind::Receiver, BindKind::Transceiver] {
        let bind = |name, password| Client::bind(gateway.address(), kind, name, password).err();
        for password in ["", "s3cre", "s3crets", "S3CRET"] {
            assert_eq!(bind("acme", password), Some(Status::INVALID_PASSWORD), "{password}");
        }
        assert!(bind("ACME", PASSWORD).is_some());
        assert!(bind("sluice", "pw").is_some(), "a supplier's account is no customer");
        assert_eq!(bind("acme", PASSWORD), None);
    }
}

fn only_a_bind_that_may_transmit_can_submit(engine: Engine) {
    const SUBMIT: &[u8] = b"\0\x05\0Acme\0\x01\x01447700900123\0\0\0\0\0\0\0\0\0\0\x02Hi";
    let (_carrier, gateway) = start(engine, "");
    for (bind, status) in
        [(wire::BIND_RECEIVER, Status::INVALID_BIND_STATE), (wire::BIND_TRANSCEIVER, Status::OK)]
    {
        let mut wire = Wire::connect(gateway.address());
        assert_eq!(wire.ask(wire::SUBMIT_SM, SUBMIT), Status::INVALID_BIND_STATE);
        assert_eq!(wire.bind(bind), Status::OK);
        assert_eq!(wire.ask(wire::SUBMIT_SM, SUBMIT), status);
    }
}

fn enquire_link_and_unbind_are_answered(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let mut wire = Wire::connect(gateway.address());
    assert_eq!(wire.bind(wire::BIND_TRANSCEIVER), Status::OK);
    assert_eq!(wire.ask(wire::ENQUIRE_LINK, b""), Status::OK);
    assert_eq!(wire.ask(wire::UNBIND, b""), Status::OK);
    wire.expect_closed();
}

fn a_bind_beyond_max_binds_is_refused_until_one_leaves(engine: Engine) {
    let (_carrier, gateway) = start(engine, "customers.acme.max_binds = 2");
    let bind = || Client::bind(gateway.address(), BindKind::Transceiver, "acme", PASSWORD);
    let (_first, second) = (gateway.bind(BindKind::Transmitter), gateway.transceiver());
    assert!(bind().is_err());

    second.unbind();
    let third = until("the place of a bind that unbound", || bind().ok());
    drop(third);
    until("the place of a bind that was cut", || bind().ok()).expect_nothing_more();
}

fn a_connection_that_is_not_smpp_is_closed_and_harms_no_other(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let mut browser = Wire::connect(gateway.address());
    browser.0.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    browser.expect_closed();
    acme.expect_nothing_more();
}

fn customers_get_only_their_own_receipts(engine: Engine) {
    let (_carrier, gateway) = start(engine, "customers.globex.password = 'other'");
    let acme = gateway.transceiver();
    let globex = Client::bind(gateway.address(), BindKind::Transceiver, "globex", "other").unwrap();
    let (ours, theirs) = (acme.send_many(10), globex.send_many(10));
    acme.expect_delivered(&ours);
    globex.expect_delivered(&theirs);
}

fn no_more_than_a_window_of_deliveries_is_in_flight(engine: Engine) {
    let (_carrier, gateway) = start(engine, "customers.acme.window = 3");
    let mut receiver = Wire::connect(gateway.address());
    assert_eq!(receiver.bind(wire::BIND_RECEIVER), Status::OK);
    gateway.bind(BindKind::Transmitter).send_many(10);
    gateway.await_events(10, "ended");

    // Each answer makes room for just one more: a further one would precede the response.
    let mut unanswered = vec![receiver.read(), receiver.read(), receiver.read()];
    while let Some(delivery) = unanswered.pop() {
        assert_eq!(receiver.ask(wire::ENQUIRE_LINK, b""), Status::OK);
        receiver.write(delivery.command | wire::RESPONSE, delivery.sequence, b"\0");
        assert_eq!(receiver.read().command, delivery.command);
    }
}

fn a_clean_stop_unbinds_both_sides(engine: Engine) {
    let (carrier, mut gateway) = start(engine, "");
    carrier.until("both binds", |totals| totals.binds == 2);
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send_many(20));
    gateway.stop();
    assert_eq!(wait("the session to end", acme.closed()), CloseReason::Unbound);
    assert_eq!(carrier.until("no binds", |totals| totals.binds == 0).unbinds, 2);
}
