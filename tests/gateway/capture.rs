//! `smsluice capture`

use serde_json::Value;
use smpp::{BindKind, Status};

use crate::harness::{Carrier, Client, Config, Engine, Gateway, PASSWORD, Process, start, until};

on_both_engines!(a_capture_shows_an_accounts_pdus_from_any_node_without_its_secrets);

fn lines(capture: &Process, kind: &str) -> Vec<Value> {
    let output = capture.stdout();
    let lines = output.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
    lines.filter(|line| line["kind"] == kind).collect()
}

#[track_caller]
fn await_pdu(capture: &Process, direction: &str, command: &str) -> Value {
    let is_it = |pdu: &Value| pdu["direction"] == direction && pdu["command"] == command;
    until(command, || lines(capture, "pdu").into_iter().find(is_it))
}

fn a_capture_shows_an_accounts_pdus_from_any_node_without_its_secrets(engine: Engine) {
    let carrier = Carrier::start();
    let count = if matches!(engine, Engine::Embedded) { 1 } else { 2 };
    let config = Config::new(engine, carrier.local_addr());
    let nodes = Vec::from_iter((0..count).map(|_| Gateway::start(config.clone())));
    let (asked, serving) = (&nodes[0], &nodes[count - 1]);
    let acme = serving.transceiver();
    let customer = asked.command(&["capture", "acme", "--json"]);
    let supplier = asked.command(&["capture", "carrier", "--json", "--text"]);
    for capture in [&customer, &supplier] {
        until("every node", || (lines(capture, "listening").len() == count).then_some(()));
    }

    let ids = acme.send("your code is secret");
    acme.expect_delivered(&ids);
    let refused = Client::bind(serving.address(), BindKind::Receiver, "acme", "guess");
    assert_eq!(refused.err(), Some(Status::INVALID_PASSWORD));

    let id = str::from_utf8(&ids[0]).unwrap();
    assert_eq!(await_pdu(&customer, "out", "submit_sm_resp")["fields"]["message_id"], id);
    let receipt = await_pdu(&customer, "out", "deliver_sm")["fields"]["short_message"].to_string();
    assert!(receipt.contains(id) && receipt.contains("stat:DELIVRD"), "{receipt}");
    assert_eq!(await_pdu(&customer, "out", "bind_receiver_resp")["status"], 0x0E);
    let submit = await_pdu(&customer, "in", "submit_sm");
    assert_eq!(submit["fields"]["short_message"], "[19 bytes hidden]");
    for hidden in ["secret", "guess", PASSWORD, "supplier"] {
        assert!(!customer.stdout().contains(hidden), "{}", customer.stdout());
    }
    let submit = await_pdu(&supplier, "out", "submit_sm");
    assert_eq!(submit["fields"]["short_message"], "your code is secret");
    await_pdu(&supplier, "in", "deliver_sm");
}

#[test]
fn a_capture_ends_by_itself_and_needs_a_known_account_and_a_limit() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    let mut capture = gateway.command(&["capture", "acme", "--for", "2s"]);
    until("the node", || capture.stderr().contains("listening on node").then_some(()));
    gateway.transceiver().unbind();
    assert!(gateway.command(&["capture", "acne"]).failure().contains(r#"named "acne""#));
    assert!(gateway.command(&["capture", "acme", "--for", "2h"]).failure().contains("to 1 h"));

    assert_eq!(capture.exit_code(), Some(0));
    assert!(capture.line_with("from customer 127.0.0.1:").contains("#1 password=********"));
    assert!(capture.stderr().ends_with("showed 4 PDUs, dropped 0\n"), "{}", capture.stderr());
}
