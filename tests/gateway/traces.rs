//! `smsluice trace`.

use serde_json::{Value, json};
use smpp::{Sm, Status};

use crate::api::client::{ACME, Http, tokens};
use crate::harness::{Engine, Gateway, HANDSET, long_text, single, start, until};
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
    let told = Vec::from_iter(kinds.iter().filter(|it| **it != "supplier_receipt"));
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
