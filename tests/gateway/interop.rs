//! SMPP libraries that share no code with ours, as customers and as a supplier.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Config, Engine, Gateway, HANDSET, PASSWORD, Process, start};

on_both_engines!(
    ignore = "needs Python's smpplib and Node's smpp: run scripts/test-all";
    pythons_smpplib_sends_a_long_unicode_text_and_gets_its_receipts,
    nodes_smpp_sends_a_long_unicode_text_and_gets_its_receipt,
    nodes_smpp_plays_the_supplier,
);

/// Three parts of UCS-2. A careless cut after the 67th unit would halve the first emoji.
fn text() -> String {
    format!("{}🙂 {}", "я".repeat(66), "Grüße, 世界! Καλημέρα 🌍 ".repeat(4))
}

/// Runs a script from tests/peers on the libraries that scripts/test-all installs.
pub fn peer(program: &str, script: &str, arguments: &[&str]) -> Process {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(program);
    command.env("PYTHONPATH", root.join(".cache/peers/python")).env("PYTHONUTF8", "1");
    command.env("NODE_PATH", root.join(".cache/peers/node/node_modules"));
    Process::spawn(command.arg(root.join("tests/peers").join(script)).args(arguments))
}

/// Has a customer script send the text, and checks that each id it was given was delivered.
fn send_with(program: &str, script: &str, gateway: &Gateway, submits: usize) {
    let port = gateway.address().port().to_string();
    let printed = peer(program, script, &[&port, "acme", PASSWORD, HANDSET, &text()]).success();
    let outcome: Value = serde_json::from_str(&printed).unwrap();
    let ids = outcome["ids"].as_array().unwrap();
    assert_eq!(ids.len(), submits);
    for id in ids {
        let id = id.as_str().unwrap();
        let receipt = &outcome["receipts"][id];
        assert_eq!(receipt["state"], 2, "{outcome:#}");
        let text = receipt["text"].as_str().unwrap();
        assert!(text.starts_with(&format!("id:{id} ")) && text.contains("stat:DELIVRD"), "{text}");
    }
}

fn pythons_smpplib_sends_a_long_unicode_text_and_gets_its_receipts(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    send_with("python3", "customer.py", &gateway, 3);
    assert_eq!(carrier.text(), text());
}

fn nodes_smpp_sends_a_long_unicode_text_and_gets_its_receipt(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    send_with("node", "customer.js", &gateway, 1);
    assert_eq!((carrier.parts().len(), carrier.text()), (3, text()));
}

fn nodes_smpp_plays_the_supplier(engine: Engine) {
    let supplier = peer("node", "supplier.js", &["sluice", "pw"]);
    let printed = |part: &str| serde_json::from_str::<Value>(&supplier.line_with(part)).unwrap();
    let address = printed("listening")["listening"].as_str().unwrap().parse().unwrap();
    let gateway = Gateway::start(Config::new(engine, address));

    // One sends parts, and the other a message_payload that the gateway must cut.
    send_with("python3", "customer.py", &gateway, 3);
    send_with("node", "customer.js", &gateway, 1);
    for number in [1, 2] {
        let expected = json!({ "message": number, "to": HANDSET, "parts": 3, "text": text() });
        assert_eq!(printed(&format!(r#""message":{number}"#)), expected);
    }
}
