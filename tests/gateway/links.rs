//! Our binds to a supplier, and the limits that it sets.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use smpp::BindKind;

use crate::harness::wire::{self, Wire};
use crate::harness::{
    Carrier, Config, Engine, Gateway, long_text, place, start, start_without_supplier, until,
};

on_both_engines!(
    each_bind_fills_its_window_and_no_more,
    the_rate_holds_over_all_binds_together,
    a_messages_parts_leave_in_order_on_one_bind,
    receipts_come_over_separate_receiver_binds,
    messages_wait_for_a_supplier_that_is_not_there_yet,
    a_link_comes_back_after_a_cut_and_after_an_unbind,
    a_refused_bind_is_tried_again,
    a_supplier_that_falls_silent_is_probed_and_then_dialled_again,
);

fn each_bind_fills_its_window_and_no_more(engine: Engine) {
    let (carrier, gateway) = start(engine, "suppliers.carrier.window = 3");
    carrier.hold_responses();
    let acme = gateway.transceiver();
    let ids = acme.send_many(30);
    carrier.until("two full windows", |totals| totals.accepted >= 6);
    gateway.await_events(30, "accepted");

    let mut binds = Vec::from_iter(carrier.submits().iter().map(|submit| submit.bind));
    binds.sort();
    assert_eq!(Vec::from_iter(binds.chunk_by(|a, b| a == b).map(<[_]>::len)), [3, 3]);
    carrier.release();
    acme.expect_delivered(&ids);
    assert_eq!((carrier.totals().accepted, carrier.totals().most_binds), (30, 2));
}

fn the_rate_holds_over_all_binds_together(engine: Engine) {
    let (carrier, gateway) = start(engine, "suppliers.carrier.rate = 20");
    carrier.until("both binds", |totals| totals.binds == 2);
    let acme = gateway.transceiver();
    let started = Instant::now();
    let ids = Vec::from_iter((0..21).flat_map(|_| acme.send(&long_text(3))));
    acme.expect_delivered(&ids);

    // Counted from before the first submit, so that a slow machine cannot bunch the arrivals.
    for (second, submits) in carrier.submits().chunks(20).enumerate() {
        let elapsed = submits[0].at - started;
        assert!(elapsed >= Duration::from_secs(second as u64), "{second}: {elapsed:?}");
    }
}

fn a_messages_parts_leave_in_order_on_one_bind(engine: Engine) {
    // A window smaller than a message tempts the link to spill onto its other bind.
    let (carrier, gateway) = start(engine, "suppliers.carrier.window = 3");
    carrier.until("both binds", |totals| totals.binds == 2);
    let acme = gateway.transceiver();
    let messages = (0..30).flat_map(|n| {
        acme.compose("Acme", &format!("4477009000{n:02}"), &long_text(5)).unwrap().into_iter().rev()
    });
    acme.expect_delivered(&acme.submit_all(&Vec::from_iter(messages)));

    let mut submits = carrier.submits();
    assert!(submits.iter().any(|submit| submit.bind != submits[0].bind), "one bind did it all");
    submits.sort_by_key(|submit| submit.sm.destination.text.clone());
    assert_eq!(submits.len(), 150);
    for message in submits.chunks(5) {
        let ways = message.iter().map(|submit| (submit.bind, place(&submit.sm).index));
        assert_eq!(Vec::from_iter(ways), [1, 2, 3, 4, 5].map(|index| (message[0].bind, index)));
    }
}

fn receipts_come_over_separate_receiver_binds(engine: Engine) {
    let (carrier, gateway) = start(engine, "suppliers.carrier.receiver_binds = 1");
    carrier.until("two transmitters and a receiver", |totals| totals.binds == 3);
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send_many(20));
    assert_eq!(carrier.totals().most_binds, 3);
}

fn messages_wait_for_a_supplier_that_is_not_there_yet(engine: Engine) {
    let (port, gateway) = start_without_supplier(engine, "");
    let ids = gateway.bind(BindKind::Transmitter).send(&long_text(3));
    assert_eq!(gateway.event("accepted")["state"], "pending");

    let carrier = Carrier::on(&port);
    gateway.transceiver().expect_delivered(&ids);
    assert_eq!(carrier.text(), long_text(3));
}

fn a_link_comes_back_after_a_cut_and_after_an_unbind(engine: Engine) {
    let (port, gateway) = start_without_supplier(engine, "");
    let acme = gateway.transceiver();
    for _ in 0..2 {
        let carrier = Carrier::on(&port);
        carrier.until("both binds", |totals| totals.binds == 2);
        carrier.drop_binds();
        acme.expect_delivered(&acme.send_many(5));
        let totals = carrier.until("both binds again", |t| t.binds == 2 && t.held == 0);
        assert_eq!(totals.most_binds, 2);
        carrier.stop();
    }
}

fn a_refused_bind_is_tried_again(engine: Engine) {
    let carrier = Carrier::start();
    carrier.adjust(|behaviour| behaviour.max_binds = Some(1));
    let gateway = Gateway::start(Config::new(engine, carrier.local_addr()));
    carrier.until("a refusal", |totals| totals.binds_refused > 0);
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send_many(5));

    carrier.adjust(|behaviour| behaviour.max_binds = None);
    carrier.until("both binds", |totals| totals.binds == 2);
}

fn a_supplier_that_falls_silent_is_probed_and_then_dialled_again(engine: Engine) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let config = Config::new(engine, listener.local_addr().unwrap()).with(
        "suppliers.carrier = { binds = 1, enquire_link_interval = '200ms', response_timeout = '3s' }",
    );
    // It is bound to before `start` returns, and must be answered within the response timeout.
    let supplier = std::thread::spawn(move || {
        for _ in 0..2 {
            let mut wire = Wire::over(until("a connection", || listener.accept().ok()).0);
            let bind = wire.read();
            assert_eq!(bind.command, wire::BIND_TRANSCEIVER);
            wire.write(bind.command | wire::RESPONSE, bind.sequence, b"mute\0");
            assert_eq!(wire.read().command, wire::ENQUIRE_LINK);
            wire.expect_closed();
        }
    });
    let _gateway = Gateway::start(config);
    supplier.join().unwrap();
}
