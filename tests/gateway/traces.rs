//! `smsluice trace`.

use serde_json::{Value, json};
use smpp::{BindKind, Sm, Status};

use crate::api::client::{ACME, Http, tokens};
use crate::harness::{
    Carrier, Config, Engine, Gateway, HANDSET, long_text, single, start, start_without_supplier,
    udh_part, until,
};
use crate::inquiries::Asker;
use crate::roles::Member;
use crate::webhooks::receiver::Receiver;

on_both_engines!(a_message_is_traced_its_receipts_are_sent_again_and_its_number_is_erased);

fn trace(gateway: &Gateway, arguments: &[&str]) -> String {
    gateway.command(&[&["trace"], arguments].concat()).success()
}

fn found(gateway: &Gateway, sought: &str) -> Vec<Value> {
    let listing: Value = serde_json::from_str(&trace(gateway, &[sought, "--json"])).unwrap();
    listing["messages"].as_array().unwrap().clone()
}

/// Once the customer has acknowledged its receipt.
fn settled(gateway: &Gateway, sought: &str) -> Value {
    until("the trace", || found(gateway, sought).pop().filter(|it| it["receipt"] == "acknowledged"))
}

fn a_message_is_traced_its_receipts_are_sent_again_and_its_number_is_erased(engine: Engine) {
    let is_embedded = matches!(engine, Engine::Embedded);
    let (carrier, mut gateway) = start(engine, "");
    let bind = gateway.transceiver();
    carrier.script([Status(0x08)]);
    let ids = bind.send(&long_text(2));
    let receipts = [bind.delivery(), bind.delivery()];
    let ids = Vec::from_iter(ids.iter().map(|id| str::from_utf8(id).unwrap()));

    let message = settled(&gateway, ids[1]);
    assert_eq!((&message["id"], &message["part_ids"]), (&json!(ids[0]), &json!(ids)));
    let steps = message["steps"].as_array().unwrap();
    let kinds = Vec::from_iter(steps.iter().map(|step| step["kind"].as_str().unwrap()));
    let told =
        Vec::from_iter(kinds.iter().filter(|it| !["supplier_receipt", "part_taken"].contains(it)));
    assert_eq!(told, [&"accepted", &"delayed", &"sent", &"ended", &"receipt_acknowledged"]);
    let text = trace(&gateway, &[ids[0]]);
    assert!(text.starts_with("Delivered by carrier after "), "{text}");
    assert!(text.contains("route 1 of catalogue version 1 chose carrier") && text.contains("0x08"));
    for theirs in message["supplier_ids"].as_array().unwrap().iter().flat_map(Value::as_str) {
        assert!(text.contains(&format!("id:{theirs} sub:001")), "{text}");
        let decimal = u128::from_str_radix(theirs, 16).unwrap().to_string();
        assert_eq!(
            [theirs, &decimal].map(|it| found(&gateway, it)),
            [[message.clone()], [message.clone()]]
        );
    }
    assert_eq!(found(&gateway, "07700 900123"), [message]);

    trace(&gateway, &["resend", ids[1]]);
    assert_eq!([bind.delivery(), bind.delivery()], receipts);
    let events = gateway.await_events(2, "receipt_acknowledged");
    assert_eq!(events.iter().filter(|it| it["kind"] == "ended").count(), 1);

    let erased = trace(&gateway, &["erase", "+44 7700 900123"]);
    assert!(erased.starts_with("Erased 1 message "), "{erased}");
    if is_embedded {
        gateway.kill();
        gateway.run();
    }
    assert_eq!(found(&gateway, HANDSET), [Value::Null; 0]);
    assert!(gateway.command(&["trace", ids[1]]).failure().contains("erased"));
}

#[test]
fn a_receipt_goes_to_its_webhook_again() {
    let receiver = Receiver::start();
    let allowed = "customers.acme.webhook.allowed_networks = ['127.0.0.1']";
    let (_carrier, gateway) = start(Engine::Embedded, &(tokens() + allowed));
    let message = json!({ "to": HANDSET, "text": "Hi", "receipt_url": receiver.url("/own"), "reference": "r7" });
    Http::to(&gateway, ACME).send(&message);
    let first = receiver.next();
    trace(&gateway, &["resend", settled(&gateway, HANDSET)["id"].as_str().unwrap()]);
    let again = receiver.next();
    assert_eq!((&again.target, &again.json()["data"]), (&first.target, &first.json()["data"]));
    // Receivers are told to drop what has an id that they know.
    assert_ne!(again.header("webhook-id"), first.header("webhook-id"));
}

#[test]
fn a_peers_words_stay_plain_and_the_messages_text_stays_hidden() {
    let (carrier, gateway) = start(Engine::Embedded, "");
    carrier.hold_receipts();
    let (bind, mut sm) = (gateway.transceiver(), single("Code 1234"));
    sm.source.text = "<b>\x1b[2J".into();
    bind.submit(&sm);
    let sent =
        until("the trace", || found(&gateway, HANDSET).pop().filter(|it| it["state"] == "sent"));
    let id = sent["supplier_ids"][0].as_str().unwrap();
    let short_message = format!("id:{id} stat:UNDELIV err:\x1bc\x7f text:Code 1234").into();
    carrier.deliver(Sm { esm_class: 0x04, short_message, ..Sm::default() }).unwrap();
    bind.receipt();
    settled(&gateway, HANDSET);
    for arguments in [&[HANDSET][..], &[HANDSET, "--json"], &["--state", "Undeliverable"]] {
        let text = trace(&gateway, arguments);
        assert!(
            text.contains("<b>") && !text.contains(['\x1b', '\x7f']) && !text.contains("Code"),
            "{text}"
        );
    }
}

#[track_caller]
fn await_summary(gateway: &Gateway, sought: &str, part: &str) -> Value {
    let has_part = |it: &Value| it["summary"].as_str().unwrap().contains(part);
    until(part, || found(gateway, sought).pop().filter(has_part))
}

#[test]
fn a_message_that_was_partly_taken_says_so_and_is_found_by_that_parts_id() {
    let (carrier, gateway) = start(Engine::Embedded, "");
    carrier.script([Status::OK, Status::INVALID_DESTINATION]);
    gateway.bind(BindKind::Transmitter).send(&long_text(2));
    let expected =
        "carrier did take 1 of its parts; our receipt waits, because acme has no bind that";
    let message = await_summary(&gateway, HANDSET, expected);
    assert_eq!(message["state"], "rejected");
    let theirs = message["supplier_ids"][0].as_str().unwrap();
    assert!(trace(&gateway, &[theirs]).contains(&format!("carrier took part 1, as {theirs}")));
}

#[test]
fn the_id_of_a_late_repeat_finds_its_message_and_gets_its_receipt_again() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    let parts = [udh_part(7, 1, 2, "one"), udh_part(7, 2, 2, "two")];
    let mut ids = gateway.bind(BindKind::Transmitter).submit_all(&parts);
    ids.push(gateway.bind(BindKind::Transmitter).submit(&parts[1]));
    let (bind, alias) = (gateway.transceiver(), str::from_utf8(&ids[2]).unwrap());
    bind.expect_delivered(&ids);
    assert_eq!(settled(&gateway, alias)["part_ids"][2], alias);
    trace(&gateway, &["resend", alias]);
    bind.expect_delivered(&ids);
}

#[test]
fn a_short_id_finds_its_message_and_why_its_link_is_down() {
    let (_port, gateway) = start_without_supplier(Engine::Embedded, "");
    let id = Asker::submit_as_version_3_3(gateway.address());
    let message = await_summary(&gateway, &id, "because that link is down (");
    assert_eq!(message["part_ids"], json!([id]));
}

#[test]
fn an_mo_is_traced_while_its_customer_is_away_and_once_it_is_taken() {
    let (carrier, gateway) = start(Engine::Embedded, "customers.acme.numbers = ['70123']");
    carrier.send_mo(HANDSET, "70123", "Hi").unwrap();
    let mo = await_summary(&gateway, HANDSET, "Waiting for acme, which has no bind that receives");
    let bind = gateway.transceiver();
    bind.delivery();
    await_summary(&gateway, mo["id"].as_str().unwrap(), "Taken by acme after ");
}

#[test]
fn a_number_whose_submits_are_refused_is_said_to_be() {
    let (_carrier, gateway) = start(Engine::Embedded, &format!("routing.blocked = ['{HANDSET}']"));
    assert!(gateway.transceiver().try_submit(&single("Hi")).is_err());
    let said = gateway.command(&["trace", HANDSET]).failure();
    assert!(said.contains("from acme") && said.contains("on a block list"), "{said}");
    assert!(!gateway.command(&["trace", "447700900124"]).failure().contains("acme"));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_node_without_history_traces_a_message_of_another() {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr());
    let (first, second) = (Gateway::start(config.clone()), Member::start(&config, "connector"));
    let bind = first.transceiver();
    bind.expect_delivered(&bind.send(&long_text(2)));
    let message = settled(&first, HANDSET);
    for sought in [&message["part_ids"][1], &message["supplier_ids"][1], &json!(HANDSET)] {
        let listing = second.command(&["trace", sought.as_str().unwrap(), "--json"]).success();
        assert_eq!(serde_json::from_str::<Value>(&listing).unwrap()["messages"], json!([message]));
    }
}
