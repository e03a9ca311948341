//! Requests that send nothing.

use std::io::Write;

use serde_json::json;

use super::client::{ACME, Answer, GLOBEX, Http, tokens};
use super::{message, message_with};
use crate::harness::{Engine, start};

#[test]
fn each_refusal_is_a_problem_that_names_its_field_and_sends_nothing() {
    let extra = "routes = [{ prefixes = ['+44'], suppliers = ['carrier'] }]
                 customers.globex.allowed_addresses = ['127.0.0.9']";
    let (carrier, gateway) = start(Engine::Embedded, &(tokens() + extra));
    let acme = Http::to(&gateway, ACME);
    for (field, value) in [
        ("to", json!("44 7700")),
        ("to", json!("+12025550147")),
        ("to", json!("4".repeat(21))),
        ("to", json!("")),
        ("from", json!("TwelveLetter")),
        ("from", json!("a\0b")),
        ("text", json!("")),
        ("text", json!("a".repeat(255 * 153 + 1))),
        ("send_at", json!("2030-01-01T00:00:00")),
        ("send_at", json!("9999-01-01T00:00:00Z")),
        ("valid_for", json!(0)),
        ("valid_for", json!(-1)),
        ("receipt_url", json!("file:///tmp")),
        ("receipt_url", json!(format!("http://{}/", acme.address))),
        ("reference", json!("r".repeat(256))),
        ("body", json!("Hi")),
    ] {
        let bad = message_with(field, value);
        assert_eq!(acme.post("/v1/messages", &bad).problem(), (422, field));
        let answer = acme.post("/v1/batches", &json!({ "messages": [message("Good"), bad] }));
        assert_eq!(answer.problem(), (422, format!("messages[1].{field}").as_str()));
    }

    let (json, path) = (acme.with("Content-Type: application/json"), "/v1/messages");
    for (answer, expected) in [
        (Http::to(&gateway, "wrong").post(path, &message("Hi")), (401, "Authorization")),
        (Http::to(&gateway, GLOBEX).post(path, &message("Hi")), (401, "Authorization")),
        (acme.with("Idempotency-Key:").post(path, &message("Hi")), (400, "Idempotency-Key")),
        (acme.request("POST", path, "to=1"), (415, "Content-Type")),
        (json.request("POST", path, "{"), (400, "")),
        (acme.post("/v1/batches", &json!({ "messages": [] })), (422, "messages")),
        (acme.get(path), (405, "")),
        (acme.get("/v2"), (404, "")),
        (acme.get("/v1/messages/%FF"), (404, "id")),
    ] {
        assert_eq!(answer.problem(), expected, "{answer:?}");
    }
    acme.ending(&acme.send(&message("Only this")));
    assert_eq!(carrier.texts(), ["Only this"]);
}

#[test]
fn what_is_too_large_gets_413_before_the_rest_is_sent() {
    let (_carrier, gateway) = start(Engine::Embedded, &tokens());
    let acme = Http::to(&gateway, ACME);
    let json = acme.with("Content-Type: application/json");
    let announced = json.with("Content-Length: 4194305").begin("POST", "/v1/batches");
    assert_eq!(Answer::read(announced).problem().0, 413);

    let mut endless = json.with("Transfer-Encoding: chunked").begin("POST", "/v1/batches");
    write!(endless, "400001\r\n{}\r\n", " ".repeat(0x40_0001)).unwrap();
    assert_eq!(Answer::read(endless).problem().0, 413);

    // This client reads nothing until it has sent everything.
    assert_eq!(json.request("POST", "/v1/batches", &" ".repeat(20 << 20)).problem().0, 413);

    let batch = |size| acme.post("/v1/batches", &json!({ "messages": vec![message("Hi"); size] }));
    assert_eq!(batch(1001).problem(), (413, "messages"));
    assert_eq!(batch(1000).json["messages"].as_array().unwrap().len(), 1000);
}

#[test]
fn a_customer_over_its_rate_is_told_how_long_to_wait() {
    let (_carrier, gateway) = start(Engine::Embedded, &(tokens() + "customers.acme.rate = 1"));
    let acme = Http::to(&gateway, ACME);
    acme.send(&message(&"a".repeat(200 * 153)));
    let answer = acme.post("/v1/messages", &message("Hi"));
    assert_eq!((answer.problem().0, &answer.json["code"]), (429, &json!("rate")));
    assert!((100..=200).contains(&answer.header("retry-after").unwrap().parse().unwrap()));
    Http::to(&gateway, GLOBEX).send(&message("Hi"));
}

#[test]
fn a_node_that_cannot_store_says_so() {
    let (_carrier, mut gateway) = start(Engine::Embedded, &tokens());
    gateway.stop();
    gateway.configure("node.min_free_disk = '1000TiB'");
    gateway.launch();
    let acme = Http::to(&gateway, ACME);
    for http in [acme.with("Idempotency-Key: 1"), acme] {
        let answer = http.post("/v1/messages", &message("Hi"));
        assert_eq!((answer.problem().0, answer.header("retry-after")), (503, Some("1")));
    }
}
