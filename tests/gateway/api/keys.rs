//! Idempotency-Key.

use std::thread;

use serde_json::json;

use super::client::{ACME, GLOBEX, Http, tokens};
use super::{message, message_with, reload};
use crate::harness::{Carrier, Config, Engine, Gateway, start, until};
use crate::roles::Member;
use crate::webhooks::receiver::Receiver;

on_both_engines!(a_retry_gets_its_first_answer_whatever_has_happened_since);

const KEY: &str = "Idempotency-Key: order-17";

/// Has all of them send one request at once, and returns the path that each is given.
fn race(clients: &[Http]) -> String {
    let send = |http: &Http| {
        let attempt = || Some(http.with(KEY).post("/v1/messages", &message("Once")));
        until("an answer", || attempt().filter(|answer| answer.status != 503))
    };
    let answers = thread::scope(|scope| {
        let threads = Vec::from_iter(clients.iter().map(|http| scope.spawn(move || send(http))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    assert!(answers.iter().all(|it| it.status == 202 && it.json == answers[0].json), "{answers:?}");
    format!("/v1/messages/{}", answers[0].json["id"].as_str().unwrap())
}

fn a_retry_gets_its_first_answer_whatever_has_happened_since(engine: Engine) {
    let (carrier, mut gateway) = start(engine, &(tokens() + "customers.acme.rate = 1"));
    let [acme, globex] = [ACME, GLOBEX].map(|token| Http::to(&gateway, token));
    let first = race(&vec![acme.clone(); 6]);
    let reused = acme.with(KEY).post("/v1/messages", &message("Other"));
    assert_eq!(reused.problem(), (422, "Idempotency-Key"));
    let theirs = globex.with(KEY).send(&message("Once"));
    assert_ne!(theirs, first);
    assert_eq!(globex.ending(&theirs)["state"], acme.ending(&first)["state"]);

    // Its rate is soon used up.
    until("a 429", || {
        assert_eq!(acme.with(KEY).send(&message("Once")), first);
        let batch = json!({ "messages": vec![message("Too many"); 11] });
        let answer = acme.with("Idempotency-Key: big").post("/v1/batches", &batch);
        (answer.problem().0 == 429).then_some(())
    });
    assert_eq!(acme.with(KEY).send(&message("Once")), first);

    reload(&mut gateway, "routes = [{ prefixes = ['+1'], suppliers = ['carrier'] }]");
    let is_unrouted = || acme.post("/v1/estimates", &message("Once")).json["code"] == "no_route";
    until("the route to go", || is_unrouted().then_some(()));
    gateway.stop();
    gateway.run();
    let acme = Http::to(&gateway, ACME);
    assert_eq!(race(std::slice::from_ref(&acme)), first);
    let again = acme.with(KEY).post("/v1/messages", &message("Once"));
    assert_eq!(again.header("idempotent-replayed"), Some("true"));
    assert_eq!(carrier.texts(), ["Once"; 2]);
}

#[test]
fn a_retry_gets_its_first_answer_though_its_url_is_no_longer_allowed() {
    let receiver = Receiver::start();
    let allowed = "customers.acme.webhook.allowed_networks = ['127.0.0.1']";
    let (carrier, mut gateway) = start(Engine::Embedded, &(tokens() + allowed));
    let acme = Http::to(&gateway, ACME);
    let message = message_with("receipt_url", json!(receiver.url("/")));
    let first = acme.with(KEY).send(&message);
    receiver.next();

    reload(&mut gateway, "customers.acme.webhook.allowed_networks = []");
    until("the change", || (acme.post("/v1/estimates", &message).status == 422).then_some(()));
    assert_eq!(acme.with(KEY).send(&message), first);
    let another = acme.with("Idempotency-Key: another").post("/v1/messages", &message);
    assert_eq!((another.problem(), carrier.texts().len()), ((422, "receipt_url"), 1));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn two_nodes_send_one_message_for_one_key_and_take_the_largest_batch() {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr()).with(&tokens());
    let (whole, door) = (Gateway::start(config.clone()), Member::start(&config, "gateway"));
    let [one, other] = [Http::to(&whole, ACME), Http::at(door.process.listener("HTTP"), ACME)];
    other.ending(&race(&[one.clone(), other.clone(), one.clone(), other.clone()]));
    assert_eq!(carrier.texts(), ["Once"]);

    let batch = |length| json!({ "messages": vec![message(&"a".repeat(length)); 1000] });
    let post =
        |http: &Http, length| http.with("Idempotency-Key: big").post("/v1/batches", &batch(length));
    assert_eq!(post(&one, 900).problem(), (413, "messages"));
    let first = until("an answer", || Some(post(&one, 780)).filter(|it| it.status != 503));
    assert_eq!((first.status, post(&other, 780).json), (202, first.json));
    carrier.until("the batch", |totals| totals.accepted == 6001);
}
