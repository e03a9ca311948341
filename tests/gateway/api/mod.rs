//! The customers' JSON API.

pub mod client;
mod keys;
mod refusals;
mod tools;

use std::fs;
use std::io::{Read, Write};

use client::{ACME, Answer, GLOBEX, Http, tokens};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Engine, Gateway, HANDSET, long_text, start, until};

on_both_engines!(a_scheduled_message_is_read_and_cancelled_by_its_own_customer_alone);

fn message(text: &str) -> Value {
    json!({ "to": format!("+{HANDSET}"), "text": text })
}

/// A message with one field set.
fn message_with(field: &str, value: impl Into<Value>) -> Value {
    let mut message = message("Hi");
    message[field] = value.into();
    message
}

fn reload(gateway: &mut Gateway, extra: &str) {
    gateway.configure(extra);
    kill_process(gateway.process().pid(), Signal::HUP).unwrap();
}

#[test]
fn a_batch_leaves_as_it_was_estimated_and_nothing_private_is_logged() {
    let extra = tokens() + "customers.acme.profile = { country_code = '44', packed = true }";
    let extra = extra + "\nsuppliers.carrier.binds = 1";
    let (carrier, gateway) = start(Engine::Embedded, &extra);
    let (acme, emoji) = (Http::to(&gateway, ACME), "🙂".repeat(40));
    let estimate = |text| acme.post("/v1/estimates", &message(text)).json;
    assert_eq!(estimate(&emoji), json!({ "parts": 2, "alphabet": "ucs2" }));
    assert_eq!(estimate(&long_text(3)), json!({ "parts": 3, "alphabet": "gsm" }));

    let code = json!({ "to": "07700900123", "from": "Acme", "text": "£ 424242", "valid_for": 60 });
    let batch = json!({ "messages": [code, message(&emoji), message(&long_text(3))] });
    let answer = acme.post("/v1/batches?424242", &batch).json;
    let accepted = answer["messages"].as_array().unwrap();
    assert_eq!(Vec::from_iter(accepted.iter().map(|it| &it["parts"])), [1, 2, 3]);
    for accepted in accepted {
        let status = acme.ending(&format!("/v1/messages/{}", accepted["id"].as_str().unwrap()));
        assert_eq!([&status["state"], &status["to"]], ["delivered", HANDSET], "{status}");
    }
    let parts = carrier.parts();
    let texts =
        [&parts[..1], &parts[1..3], &parts[3..]].map(|it| simulator::text::read(it).unwrap());
    assert_eq!(texts, ["£ 424242", &emoji, &long_text(3)]);
    assert_eq!((&parts[0].source.text[..], parts[0].source.ton), (&b"Acme"[..], 5));
    assert!(!parts[0].validity_period.is_empty() && parts[1].validity_period.is_empty());

    assert_eq!(Http::to(&gateway, "424242").get("/v1/messages/424242").status, 401);
    let log = || Some(gateway.process().stderr()).filter(|log| log.contains("refused a login"));
    let log = until("the refusal to be logged", log);
    assert!(!log.contains("424242") && !log.contains(ACME), "{log}");
}

fn a_scheduled_message_is_read_and_cancelled_by_its_own_customer_alone(engine: Engine) {
    let (carrier, gateway) = start(engine, &tokens());
    let [acme, globex] = [ACME, GLOBEX].map(|token| Http::to(&gateway, token));
    let cancel = |http: &Http, path| http.request("POST", &format!("{path}/cancel"), "");
    let tomorrow = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24);
    let later = acme.send(&message_with("send_at", tomorrow.to_string()));
    let now = acme.send(&message("Now"));
    assert_eq!(acme.ending(&now)["state"], "delivered");

    for refused in [globex.get(&now), globex.get(&later), cancel(&globex, &later)] {
        assert_eq!(refused.problem(), (404, "id"));
    }
    assert_eq!(acme.get(&later).json["state"], "pending");
    until("the cancel", || (cancel(&acme, &later).status == 204).then_some(()));
    let status = acme.ending(&later);
    assert_eq!([&status["state"], &status["cause"]], ["deleted", "cancelled"]);
    assert_eq!(cancel(&acme, &later).status, 204);
    assert_eq!(cancel(&acme, &now).json["code"], "too_late");
    assert_eq!(carrier.texts(), ["Now"]);
}

#[test]
fn a_token_is_rotated_while_the_node_runs_and_is_stored_only_as_a_hash() {
    let (_carrier, mut gateway) = start(Engine::Embedded, &tokens());
    let printed = gateway.command(&["token"]).success();
    let [_, new, _, line] = Vec::from_iter(printed.lines().map(str::trim))[..] else { panic!() };
    let [old, new] = [ACME, new].map(|token| Http::to(&gateway, token));
    let status = |http: &Http| http.post("/v1/estimates", &message("Hi")).status;
    assert_eq!([status(&old), status(&new)], [200, 401]);

    reload(&mut gateway, &format!("customers.acme.{line}"));
    until("the old token to fail", || (status(&old) == 401).then_some(()));
    assert_eq!(status(&new), 200);
    assert!(!gateway.command(&["history", "2"]).success().contains(ACME));
}

#[test]
fn a_stop_answers_the_request_under_way() {
    let (carrier, mut gateway) = start(Engine::Embedded, &tokens());
    let (acme, body) = (Http::to(&gateway, ACME), message("Late").to_string());
    let head = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    let mut stream = acme.with(&head).with("Expect: 100-continue").begin("POST", "/v1/messages");
    stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    kill_process(gateway.process().pid(), Signal::TERM).unwrap();
    until("the stop", || gateway.process().stderr().contains("stopping").then_some(()));
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(Answer::read(stream).status, 202);
    until("the next run to get the folder", || {
        let lock = fs::File::open(gateway.data_dir().join("lock")).ok()?;
        lock.try_lock().ok()
    });
    gateway.run();
    carrier.until("the message", |totals| totals.accepted == 1);
    assert_eq!(carrier.text(), "Late");
}
