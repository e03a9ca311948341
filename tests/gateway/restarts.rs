//! What a node keeps from one run to the next.

use std::fs;

use rustix::process::Signal;
use smpp::BindKind;

use crate::harness::{
    Carrier, Engine, Gateway, HANDSET, long_text, start, start_without_supplier, udh_part,
};

on_both_engines!(
    every_stage_resumes_after_sigterm,
    every_stage_resumes_after_sigint,
    every_stage_resumes_after_sigkill,
    a_backlog_outlives_a_crash,
    data_in_a_newer_format_is_refused,
    a_second_process_cannot_use_the_same_data,
);

fn every_stage_resumes_after_sigterm(engine: Engine) {
    resume_after(engine, Gateway::stop);
}

fn every_stage_resumes_after_sigint(engine: Engine) {
    resume_after(engine, |gateway| gateway.stop_with(Signal::INT));
}

fn every_stage_resumes_after_sigkill(engine: Engine) {
    resume_after(engine, Gateway::kill);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn every_stage_is_restored_from_kafka_onto_an_empty_disk() {
    resume_after(Engine::shared_kafka(), |gateway| {
        gateway.kill();
        fs::remove_dir_all(gateway.data_dir()).unwrap();
    });
}

/// Leaves something waiting at each step, ends the run, and expects the next to finish it all.
fn resume_after(engine: Engine, end: impl FnOnce(&mut Gateway)) {
    let (carrier, mut gateway) = start(engine, "customers.acme.numbers = ['70123']");
    let transmitter = gateway.bind(BindKind::Transmitter);

    let for_the_customer = transmitter.send("ended;");
    gateway.event("ended");
    carrier.send_mo(HANDSET, "70123", &long_text(2)).unwrap();
    carrier.until("the MO to be taken", |totals| totals.held == 0);

    carrier.hold_receipts();
    let awaiting_receipts =
        transmitter.submit_all(&[udh_part(1, 1, 2, "se"), udh_part(1, 2, 2, "nt;")]);
    gateway.await_events(2, "sent");

    carrier.adjust(|behaviour| behaviour.temporary_errors = 1.0);
    let for_the_supplier = transmitter.send("delayed;");
    gateway.event("delayed");

    let first_half = transmitter.submit(&udh_part(2, 1, 2, "half "));
    end(&mut gateway);
    carrier.adjust(|behaviour| behaviour.temporary_errors = 0.0);
    carrier.release();
    gateway.run();

    let acme = gateway.transceiver();
    acme.expect_delivered(&[for_the_customer, awaiting_receipts, for_the_supplier].concat());
    assert_eq!(acme.text().text, long_text(2));
    acme.expect_delivered(&[first_half, acme.submit(&udh_part(2, 2, 2, "and half"))]);
    assert_eq!(carrier.text(), "ended;sent;delayed;half and half");
    acme.expect_nothing_more();
}

fn a_backlog_outlives_a_crash(engine: Engine) {
    let (port, mut gateway) = start_without_supplier(engine, "");
    let ids = gateway.bind(BindKind::Transmitter).send_many(2_000);
    // At once, so that an acknowledgement that ran ahead of the write would show.
    gateway.kill();

    let carrier = Carrier::on(&port);
    gateway.run();
    gateway.transceiver().expect_delivered(&ids);
    assert_eq!(carrier.totals().accepted, 2_000);
}

fn data_in_a_newer_format_is_refused(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    gateway.stop();
    let path = gateway.data_dir().join("format");
    let current: u32 = fs::read_to_string(&path).unwrap().trim().parse().unwrap();
    fs::write(&path, format!("{}\n", current + 1)).unwrap();

    let reason = gateway.command(&["run"]).failure();
    assert!(reason.contains(&format!("format {}", current + 1)), "{reason}");
    assert!(reason.contains("newer version"), "{reason}");
}

fn a_second_process_cannot_use_the_same_data(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    gateway.configure("smpp.listen = '127.0.0.1:0'");
    let reason = gateway.command(&["run"]).failure();
    assert!(reason.contains("another process is using the data folder"), "{reason}");
    gateway.transceiver().expect_nothing_more();
}
