//! From the supplier's receipts to the customer's.

use std::net::TcpListener;

use simulator::supplier::{ReceiptIds, ReceiptOrder, ReceiptStyle};
use smpp::receipt::{Receipt, Report, State};
use smpp::{BindKind, Sm, Status, Tlv};

use crate::harness::wire::{RESPONSE, Wire};
use crate::harness::{
    Carrier, Client, Config, Engine, Gateway, HANDSET, SENDER, assert_whole_life, kinds, long_text,
    single, start, until, wait,
};

on_both_engines!(
    a_receipt_has_the_usual_text_and_tlvs_and_comes_from_the_handset,
    receipts_join_in_any_order_and_style,
    a_message_is_pending_until_every_part_has_its_response,
    one_failed_part_fails_the_whole_message,
    an_intermediate_or_repeated_receipt_changes_nothing,
    registered_delivery_chooses_which_receipts_come,
    sent_is_final_for_a_supplier_that_gives_no_receipts,
    a_message_ends_when_its_receipt_never_comes,
    receipts_are_held_while_the_customer_is_offline,
    a_receipt_comes_again_until_it_is_acknowledged,
    a_receipt_dropped_after_the_retention_is_an_event,
    suppliers_that_share_a_login_match_each_others_receipts,
);

/// Has the supplier report on the part that it accepted at this index.
fn report(carrier: &Carrier, index: usize, state: State) {
    send(carrier, receipt_for(carrier, index, state));
}

fn receipt_for(carrier: &Carrier, index: usize, state: State) -> Sm {
    let submit = carrier.submits().swap_remove(index);
    let id = submit.outcome.unwrap().digits();
    let report = Report { id: &id, state, error: 0, submitted_at_ms: 0, done_at_ms: 0 };
    report.to_sm(submit.sm.source, submit.sm.destination)
}

fn send(carrier: &Carrier, receipt: Sm) {
    carrier.deliver(receipt).unwrap();
    carrier.until("the receipt to be taken", |totals| totals.held == 0);
}

fn a_receipt_has_the_usual_text_and_tlvs_and_comes_from_the_handset(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let id = acme.submit(&single("Hi"));
    let sm = acme.delivery();
    assert_eq!(sm.esm_class, 0x04);
    assert_eq!([&sm.source.text, &sm.destination.text], [HANDSET, SENDER]);
    assert_eq!(sm.tlv(Tlv::RECEIPTED_MESSAGE_ID).unwrap().value, [&id[..], b"\0"].concat());
    assert_eq!(sm.tlv(Tlv::MESSAGE_STATE).unwrap().value, [2][..]);
    let text = sm.short_message.escape_ascii().to_string();
    let start = format!("id:{} sub:001 dlvrd:001 submit date:", id.escape_ascii());
    assert!(text.starts_with(&start) && text.contains(" stat:DELIVRD err:000 "), "{text}");
}

fn receipts_join_in_any_order_and_style(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    for order in [ReceiptOrder::BeforeResponse, ReceiptOrder::Shuffled] {
        for (style, ids) in [
            (ReceiptStyle::Full, ReceiptIds::Same),
            (ReceiptStyle::Text, ReceiptIds::ZeroPadded),
            (ReceiptStyle::Tlv, ReceiptIds::UpperCase),
        ] {
            println!("{order:?}, {style:?}, {ids:?}");
            carrier.adjust(|b| (b.receipt_order, b.receipts, b.receipt_ids) = (order, style, ids));
            acme.expect_delivered(&[acme.send(&long_text(4)), acme.send_many(4)].concat());
        }
    }
    acme.expect_nothing_more();
}

fn a_message_is_pending_until_every_part_has_its_response(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.hold_receipts();
    carrier.script([Status::OK]);
    carrier.adjust(|behaviour| behaviour.temporary_errors = 1.0);
    let acme = gateway.transceiver();
    let ids = acme.send(&long_text(2));
    let events = gateway.await_events(1, "delayed");
    assert!(events.iter().all(|event| event["state"] == "pending"), "{events:#?}");

    carrier.adjust(|behaviour| behaviour.temporary_errors = 0.0);
    assert_eq!(gateway.await_events(1, "sent").last().unwrap()["state"], "sent");
    carrier.release();
    acme.expect_delivered(&ids);
}

fn one_failed_part_fails_the_whole_message(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::None);
    let acme = gateway.transceiver();
    let ids = acme.send(&long_text(3));
    carrier.until("three parts", |totals| totals.accepted == 3);
    report(&carrier, 2, State::Delivered);
    report(&carrier, 1, State::Undeliverable);
    report(&carrier, 0, State::Delivered);
    acme.expect_failed(&ids, State::Undeliverable, "001");
}

fn an_intermediate_or_repeated_receipt_changes_nothing(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::None);
    let acme = gateway.transceiver();
    let ids = acme.send(&long_text(2));
    gateway.event("sent");
    report(&carrier, 0, State::Delivered);
    report(&carrier, 0, State::Delivered);
    report(&carrier, 1, State::Enroute);
    report(&carrier, 1, State::Expired);
    report(&carrier, 1, State::Delivered);
    acme.expect_failed(&ids, State::Expired, "001");

    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::Full);
    acme.expect_nothing_more();
}

fn registered_delivery_chooses_which_receipts_come(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let asking = [0, 1, 2, 3].map(|registered_delivery| Sm { registered_delivery, ..single("Hi") });

    let ids = acme.submit_all(&asking);
    gateway.await_events(4, "ended");
    acme.expect_delivered(&[ids[1].clone(), ids[3].clone()]);

    carrier.adjust(|behaviour| behaviour.undelivered = 1.0);
    let ids = acme.submit_all(&asking);
    gateway.await_events(8, "ended");
    acme.expect_failed(&ids[1..3], State::Undeliverable, "001");
    acme.expect_nothing_more();
}

fn sent_is_final_for_a_supplier_that_gives_no_receipts(engine: Engine) {
    let (carrier, gateway) = start(engine, "suppliers.carrier.receipts = false");
    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::None);
    let acme = gateway.transceiver();
    let id = acme.submit(&single("Hi"));
    let sm = acme.delivery();
    let receipt = Receipt::parse(&sm).unwrap();
    assert_eq!((sm.esm_class, receipt.id, &receipt.word[..]), (0x04, id, &b"ACCEPTD"[..]));
    assert_eq!(gateway.event("ended")["state"], "sent");
}

fn a_message_ends_when_its_receipt_never_comes(engine: Engine) {
    let (carrier, gateway) = start(engine, "suppliers.carrier.receipt_timeout = '1s'");
    carrier.hold_receipts();
    let acme = gateway.transceiver();
    acme.expect_failed(&acme.send(&long_text(2)), State::Unknown, "006");
}

fn receipts_are_held_while_the_customer_is_offline(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let transmitter = gateway.bind(BindKind::Transmitter);
    let ids = transmitter.send_many(200);
    transmitter.unbind();
    gateway.await_events(200, "ended");

    let acme = gateway.transceiver();
    acme.expect_delivered(&ids);
    acme.expect_nothing_more();
}

fn a_receipt_comes_again_until_it_is_acknowledged(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    acme.send("Hi");
    let (request, first) = wait("the receipt", acme.receive()).unwrap();
    acme.respond(request, Err(Status::TRY_LATER));
    let (_, after_refusal) = wait("the receipt again", acme.receive()).unwrap();
    assert_eq!(after_refusal, first);

    drop(acme);
    let acme = gateway.transceiver();
    assert_eq!(acme.delivery(), first);
    gateway.event("receipt_acknowledged");
    acme.expect_nothing_more();
}

fn a_receipt_dropped_after_the_retention_is_an_event(engine: Engine) {
    let (_carrier, gateway) = start(engine, "customers.acme.retention = '1s'");
    gateway.bind(BindKind::Transmitter).send("Hi");
    let events = gateway.await_events(1, "receipt_dropped");
    assert_eq!(kinds(&events), ["accepted", "sent", "ended", "receipt_dropped"]);
}

/// On Kafka the two names may fall to different tasks, and their group brings them together.
fn suppliers_that_share_a_login_match_each_others_receipts(engine: Engine) {
    let other = Carrier::start();
    let (carrier, gateway) = start(
        engine,
        &format!(
            "suppliers.carrier.profile.receipt_group = 'hub'
             [suppliers.backup]
             address = '{}'
             system_id = 'sluice'
             password = 'pw'
             profile.receipt_group = 'hub'",
            other.local_addr()
        ),
    );
    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::None);
    let acme = gateway.transceiver();
    let ids = acme.send("Hi");
    carrier.until("the part", |totals| totals.accepted == 1);
    send(&other, receipt_for(&carrier, 0, State::Delivered));
    acme.expect_delivered(&ids);
}

#[test]
fn an_intermediate_receipt_reaches_a_customer_who_asks_and_is_not_tried_again() {
    let (carrier, gateway) = start(Engine::Embedded, "");
    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::None);
    let acme = gateway.transceiver();
    let id = acme.submit(&Sm { registered_delivery: 0x11, ..single("Hi") });
    carrier.until("the part", |totals| totals.accepted == 1);
    assert_eq!(carrier.parts()[0].registered_delivery, 0x11);

    report(&carrier, 0, State::Enroute);
    let (request, sm) = wait("the intermediate receipt", acme.receive()).unwrap();
    let receipt = Receipt::parse(&sm).unwrap();
    assert_eq!((sm.esm_class, &receipt.id, receipt.state), (0x20, &id, State::Enroute));
    acme.respond(request, Err(Status::TRY_LATER));

    // The final one is refused too, so a second try of the first would come ahead of its own.
    report(&carrier, 0, State::Delivered);
    let (request, _) = wait("the final receipt", acme.receive()).unwrap();
    acme.respond(request, Err(Status::TRY_LATER));
    acme.expect_delivered(&[id]);
    let events = gateway.await_events(1, "receipt_acknowledged");
    assert_eq!(kinds(&events), ["accepted", "sent", "progress", "ended", "receipt_acknowledged"]);
    assert_whole_life(&events);
}

#[test]
fn a_customer_that_answers_no_receipt_delays_no_other_and_loses_none() {
    let (_carrier, gateway) = start(Engine::Embedded, "customers.globex.password = 'other'");
    let stuck = gateway.transceiver();
    let ids = stuck.send_many(10);
    for _ in &ids {
        wait("a receipt", stuck.receive()).unwrap();
    }
    let globex = Client::bind(gateway.address(), BindKind::Transceiver, "globex", "other").unwrap();
    globex.expect_delivered(&globex.send("Hi"));

    drop(stuck);
    gateway.bind(BindKind::Receiver).expect_delivered(&ids);
}

#[test]
fn a_receipt_in_data_sm_is_answered_in_kind_and_joins_a_later_response() {
    const DATA_SM: u32 = 0x103;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Config::new(Engine::Embedded, listener.local_addr().unwrap());
    let gateway = Gateway::start(config.with("suppliers.carrier.binds = 1"));
    let mut carrier = Wire::over(listener.accept().unwrap().0);
    let bind = carrier.read();
    carrier.write(bind.command | RESPONSE, bind.sequence, b"smsc\0");
    let acme = gateway.transceiver();
    let ids = acme.send("Hi");
    let submit = carrier.read();

    let fields = b"\0\0\0\0\0\0\0\x04\0\0";
    let tlvs = b"\x00\x1E\x00\x095c1e07aa\0\x04\x27\x00\x01\x02";
    assert_eq!(carrier.ask(DATA_SM, &[&fields[..], tlvs].concat()), Status::OK);
    carrier.write(submit.command | RESPONSE, submit.sequence, b"5c1e07aa\0");
    acme.expect_delivered(&ids);
}

#[test]
fn the_log_names_the_id_setting_and_kept_receipts_join_once_it_is_applied() {
    const SETTINGS: &str = r#"response_id_base = "hex", text_id_base = "decimal""#;
    let (carrier, mut gateway) = start(Engine::Embedded, "");
    carrier.adjust(|behaviour| behaviour.receipts = ReceiptStyle::None);
    let acme = gateway.transceiver();
    let ids = acme.send_many(3);
    carrier.until("the parts", |totals| totals.accepted == 3);
    for submit in carrier.submits() {
        let hex = submit.outcome.unwrap().digits();
        let id = u128::from_str_radix(str::from_utf8(&hex).unwrap(), 16).unwrap();
        // This supplier does not swap the addresses, either.
        let short_message = format!("id:{id} stat:DELIVRD").into();
        send(&carrier, Sm { esm_class: 0x04, short_message, ..single("") });
    }
    until("the advice", || gateway.process().stderr().contains(SETTINGS).then_some(()));

    gateway.configure(&format!("suppliers.carrier.profile = {{ {SETTINGS} }}"));
    gateway.command(&["apply", "smsluice.toml"]).success();
    acme.expect_delivered(&ids);
}
