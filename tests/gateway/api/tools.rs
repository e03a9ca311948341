//! The API as other programs meet it: curl, schemathesis and the bench.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::client::{ACME, Http, tokens};
use super::message;
use crate::harness::{Engine, Port, Process, smsluice, start, start_without_supplier};

on_both_engines!(bench_accounts_for_every_part_over_http);

/// Runs a script whose curl reads these settings.
fn shell(script: &str, curlrc: &str) -> Process {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join(".curlrc"), format!("noproxy = *\n{curlrc}\n")).unwrap();
    let mut shell =
        Process::spawn(Command::new("sh").args(["-ec", script]).env("CURL_HOME", home.path()));
    shell.exit_code();
    shell
}

#[test]
fn the_readmes_curl_lines_send_a_long_text_with_emoji_to_the_demo_and_read_its_status() {
    let blocks = include_str!("../../../README.md").split("```");
    let mut scripts = blocks.filter_map(|block| block.strip_prefix("sh\n"));
    let script = scripts.find(|script| script.contains("curl ")).unwrap();
    let (dir, port) = (TempDir::new().unwrap(), Port::reserve());
    let address = port.address.to_string();
    let demo = smsluice(dir.path(), &["demo", "--listen", "127.0.0.1:0", "--http", &address]);
    let invitation = demo.line_with(&format!("curl http://{address}/"));

    // The lines run as they are, but reach this demo and not whatever has the usual port.
    let (detour, closed) = (format!(r#"connect-to = "::{address}""#), Port::reserve());
    shell(&format!("curl -f {}/v1/openapi.json", closed.address), &detour).success();
    let printed = shell(script, &detour).success();
    let status: Value = serde_json::from_str(&printed).unwrap();
    let token = script.split_whitespace().skip_while(|word| *word != "--oauth2-bearer").nth(1);
    let path = format!("/v1/messages/{}", status["id"].as_str().unwrap());
    assert_eq!(Http::at(port.address, token.unwrap()).ending(&path)["state"], "delivered");
    let text = script.split_once(r#""text": ""#).unwrap().1.split('"').next().unwrap();
    assert!(text.contains('🎉') && sms::text::compose(text).unwrap().1.len() > 1);
    demo.line_with(text);
    assert!(shell(&invitation, "").success().contains(r#""parts":1"#));
}

#[test]
fn a_customer_that_needs_tls_is_served_only_there() {
    let (dir, port) = (TempDir::new().unwrap(), Port::reserve());
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (pem, listen) = (dir.path().join("both.pem"), port.address);
    fs::write(&pem, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let extra = format!(
        "http.tls = {{ listen = '{listen}', certificate = {pem:?}, key = {pem:?} }}
         customers.acme.tls = {{}}"
    );
    let (carrier, gateway) = start(Engine::Embedded, &(tokens() + &extra));
    assert_eq!(Http::to(&gateway, ACME).post("/v1/messages", &message("Plain")).status, 401);
    let body = message("Secure");
    let script =
        format!("curl -f https://{listen}/v1/messages --oauth2-bearer {ACME} --json '{body}'");
    shell(&script, &format!("cacert = {pem:?}")).success();
    carrier.until("the message", |totals| totals.accepted == 1);
    assert_eq!(carrier.text(), "Secure");
}

fn with_loopback_webhooks() -> String {
    tokens() + "customers.acme.webhook.allowed_networks = ['127.0.0.1']"
}

fn bench_accounts_for_every_part_over_http(engine: Engine) {
    let (port, gateway) = start_without_supplier(engine, &with_loopback_webhooks());
    let (http, supplier) = (Http::to(&gateway, ACME).address, port.address);
    for shape in ["--connections 16", "--batch 50 --webhook 127.0.0.1:0"] {
        let arguments = format!(
            "bench --http {http} --token {ACME} --listen {supplier} --parts 1000 --wait 80s --json {shape}"
        );
        let printed = gateway.command(&Vec::from_iter(arguments.split(' '))).success();
        let report: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!([&report["acknowledged"], &report["at_supplier"]], [1000, 1000], "{report:#}");
        assert_eq!(report["receipts"], if shape.contains("webhook") { 1000 } else { 0 });
    }
}

#[test]
#[ignore = "needs schemathesis: run scripts/test-all"]
fn schemathesis_finds_no_failure_and_no_departure_from_the_document() {
    let (_port, gateway) = start_without_supplier(Engine::Embedded, &with_loopback_webhooks());
    let (root, acme) = (Path::new(env!("CARGO_MANIFEST_DIR")), Http::to(&gateway, ACME));
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", root.join(".cache/peers/python")).current_dir(gateway.dir());
    command.arg(root.join("tests/peers/schemathesis_run.py"));
    let printed = Process::spawn(command.args([&acme.address.to_string(), ACME])).success();
    println!("{printed}");
    assert!(printed.contains("Tested: 6"), "{printed}");
}
