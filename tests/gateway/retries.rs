//! What happens when a supplier does not take a part.

use std::time::Duration;

use smpp::receipt::State;
use smpp::{Sm, Status};

use crate::harness::{
    Carrier, Engine, assert_whole_life, kinds, long_text, place, single, start,
    start_without_supplier,
};

on_both_engines!(
    temporary_refusals_are_retried_unseen_by_the_customer,
    only_the_refused_part_is_sent_again_with_the_same_reference,
    a_permanent_refusal_is_rejected_and_not_retried,
    a_submit_cut_off_before_its_response_is_sent_again,
    a_message_expires_while_its_supplier_is_away,
    a_message_that_is_always_refused_expires_at_its_own_validity,
);

fn temporary_refusals_are_retried_unseen_by_the_customer(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    for status in [Status::THROTTLED, Status::QUEUE_FULL, Status::SYSTEM_ERROR] {
        carrier.script([status]);
        acme.expect_delivered(&acme.send("Hi"));
    }
    assert_eq!((carrier.totals().refused, carrier.totals().accepted), (3, 3));
}

fn only_the_refused_part_is_sent_again_with_the_same_reference(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.script([Status::OK, Status::OK, Status::SYSTEM_ERROR]);
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send(&long_text(3)));

    let submits = carrier.submits();
    assert_eq!(Vec::from_iter(submits.iter().map(|submit| place(&submit.sm).index)), [1, 2, 3, 3]);
    assert_eq!(submits[3].sm, submits[2].sm);
    assert_eq!(place(&submits[3].sm).reference, place(&submits[0].sm).reference);
    assert!(submits[3].at - submits[2].at > Duration::from_millis(500), "it did not back off");

    let events = gateway.await_events(1, "receipt_acknowledged");
    assert_eq!(kinds(&events), ["accepted", "delayed", "sent", "ended", "receipt_acknowledged"]);
    assert_whole_life(&events);
}

fn a_permanent_refusal_is_rejected_and_not_retried(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.script([Status::INVALID_DESTINATION]);
    let acme = gateway.transceiver();
    acme.expect_failed(&acme.send("Hi"), State::Rejected, "002");
    let ended = gateway.event("ended");
    assert_eq!([&ended["state"], &ended["cause"]], ["rejected", "refused"]);
    acme.expect_nothing_more();
    assert_eq!(carrier.texts(), ["marker"]);
}

fn a_submit_cut_off_before_its_response_is_sent_again(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.hold_responses();
    let acme = gateway.transceiver();
    let ids = acme.send(&long_text(2));
    carrier.until("both parts", |totals| totals.accepted == 2);
    carrier.drop_binds();
    carrier.release();

    acme.expect_delivered(&ids);
    let parts = carrier.parts();
    assert_eq!(parts[..2], parts[2..]);
    assert_eq!(gateway.event("delayed")["cause"], "unanswered");
    acme.expect_nothing_more();
}

fn a_message_expires_while_its_supplier_is_away(engine: Engine) {
    let (port, mut gateway) = start_without_supplier(engine, "customers.acme.validity = '1s'");
    let acme = gateway.transceiver();
    acme.expect_failed(&acme.send(&long_text(2)), State::Expired, "003");
    acme.unbind();

    // The marker needs a validity that a slow machine cannot outlast.
    gateway.stop();
    gateway.configure("customers.acme.validity = '1h'");
    let carrier = Carrier::on(&port);
    gateway.run();
    gateway.transceiver().expect_nothing_more();
    assert_eq!(carrier.texts(), ["marker"]);
}

fn a_message_that_is_always_refused_expires_at_its_own_validity(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.adjust(|behaviour| behaviour.temporary_errors = 1.0);
    let acme = gateway.transceiver();
    let id = acme.submit(&Sm { validity_period: "000000000002000R".into(), ..single("Hi") });
    acme.expect_failed(&[id], State::Expired, "003");
}
