//! Receipts and MOs over HTTP.

pub mod receiver;

use receiver::Receiver;
use rustix::process::{Signal, kill_process};
use serde_json::{Map, Value, json};

use crate::api::client::{ACME, Http, tokens};
use crate::harness::{Engine, HANDSET, assert_whole_life, start, until};
use crate::interop::peer;

on_both_engines!(
    receipts_go_back_the_way_that_they_came_and_a_hung_endpoint_delays_none,
    a_long_mo_is_tried_again_after_a_crash_and_not_after_a_stop,
);

const SECRETS: [&str; 2] = [
    "whsec_dGhlIG9sZCBzZWNyZXQsIGZvciB0ZXN0cyBvbmx5",
    "whsec_YW5kIHRoZSBuZXcgb25lLCBmb3IgdGVzdHMgdG9vIQ==",
];

/// `keys` are those of acme's webhook.
fn webhook(keys: &str) -> String {
    let tokens = tokens();
    format!("{tokens}customers.acme.numbers = ['70123']\n[customers.acme.webhook]\n{keys}")
}

fn receipts_go_back_the_way_that_they_came_and_a_hung_endpoint_delays_none(engine: Engine) {
    let [usual, own, hung] = [(); 3].map(|()| Receiver::start());
    hung.hold();
    let keys = format!("receipt_url = '{}'\nallowed_networks = ['127.0.0.1']", usual.url("/usual"));
    let (_carrier, gateway) = start(engine, &webhook(&keys));
    let (http, bind) = (Http::to(&gateway, ACME), gateway.transceiver());
    let send = |url: Option<String>| {
        let path = http.send(&json!({ "to": HANDSET, "text": "Hi", "receipt_url": url }));
        path.rsplit('/').next().unwrap().to_owned()
    };
    (0..10).for_each(|_| _ = send(Some(hung.url("/"))));
    hung.next();

    for (receiver, target, url) in
        [(&own, "/?a=1", Some(own.url("?a=1"))), (&usual, "/usual", None)]
    {
        let (id, post) = (send(url), receiver.next());
        let (data, kind) = (&post.json()["data"], &post.json()["type"]);
        assert_eq!([kind, &data["id"], &data["state"]], ["message.ended", &id, "delivered"]);
        assert_eq!(post.target, target);
    }
    bind.expect_delivered(&bind.send("Hi"));
    let listing = gateway.command(&["queue", "list", "--mailboxes"]).success();
    assert!(listing.contains(&format!("receipts to {}", hung.url(""))), "{listing}");

    hung.answer(200);
    gateway.await_events(13, "receipt_acknowledged");
    bind.expect_nothing_more();
    assert!(own.rest().is_empty() && usual.rest().is_empty());
}

#[test]
fn a_url_that_leads_inward_is_refused_at_the_door() {
    let (receiver, (_carrier, gateway)) = (Receiver::start(), start(Engine::Embedded, &tokens()));
    let message = json!({ "to": HANDSET, "text": "Hi", "receipt_url": receiver.url("/") });
    let answer = Http::to(&gateway, ACME).post("/v1/messages", &message);
    assert_eq!(answer.problem(), (422, "receipt_url"));
}

fn a_long_mo_is_tried_again_after_a_crash_and_not_after_a_stop(engine: Engine) {
    let (receiver, text) = (Receiver::start(), "Спасибо, всё получил 🙂 ".repeat(7));
    receiver.answer(500);
    let url = format!("http://ann:hush@{}/hush?hush", receiver.address);
    let (carrier, mut gateway) = start(engine, &webhook(&format!("mo_url = '{url}'")));
    carrier.send_mo(HANDSET, "70123", &text).unwrap();
    let first = receiver.next();
    assert_eq!(first.json()["data"]["text"], text);
    let line = format!("customer acme: webhook at {}: it answered 500", receiver.url(""));
    until("the warning", || gateway.process().stderr().contains(&line).then_some(()));
    assert!(!gateway.process().stderr().contains("hush"));
    carrier.until("the parts to be taken", |totals| totals.mos_acknowledged == 3);
    gateway.kill();

    receiver.hold();
    receiver.rest();
    gateway.run();
    let again = receiver.next();
    assert_eq!(
        (again.header("webhook-id"), &again.body),
        (first.header("webhook-id"), &first.body)
    );
    kill_process(gateway.process().pid(), Signal::TERM).unwrap();
    until("the stop", || gateway.process().stderr().contains("stopping").then_some(()));
    receiver.answer(200);
    // A second TERM would cut the stop short.
    gateway.stop_with(Signal::CONT);

    let events = gateway.events();
    assert_whole_life(&events);
    assert_eq!(events.last().unwrap()["state"], "delivered");
}

#[test]
fn https_needs_a_certificate_from_an_authority_that_is_trusted() {
    let (receiver, folder) = (Receiver::start(), tempfile::tempdir().unwrap());
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let pem = folder.path().join("both.pem");
    std::fs::write(&pem, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let port = receiver.behind(tls::Acceptor::open(pem.clone(), pem.clone()).unwrap());
    let keys = format!("mo_url = 'https://localhost:{port}/'");
    let (carrier, mut gateway) = start(Engine::Embedded, &webhook(&keys));
    carrier.send_mo(HANDSET, "70123", "Hi").unwrap();
    until("the warning", || gateway.process().stderr().contains("authorit").then_some(()));
    assert!(receiver.rest().is_empty());

    gateway.configure(&format!("customers.acme.webhook.tls.ca = {pem:?}"));
    kill_process(gateway.process().pid(), Signal::HUP).unwrap();
    assert_eq!(receiver.next().json()["data"]["text"], "Hi");
}

#[test]
#[ignore = "needs Python's standardwebhooks: run scripts/test-all"]
fn the_standard_webhooks_library_verifies_our_signatures_with_either_secret() {
    let receiver = Receiver::start();
    let keys = format!("mo_url = '{}'\nsecrets = {SECRETS:?}", receiver.url("/"));
    let (carrier, _gateway) = start(Engine::Embedded, &webhook(&keys));
    carrier.send_mo(HANDSET, "70123", "Grüße 🙂").unwrap();
    let post = receiver.next();
    let headers = post.headers.keys().map(|it| (it.to_string(), post.header(it.as_str()).into()));
    let headers = Value::from(Map::from_iter(headers)).to_string();
    let verify =
        |secret, body| peer("python3", "verify_webhook.py", &[secret, &headers, body]).success();

    let (tampered, stranger) = (post.body.replace("70123", "70124"), SECRETS[0].replace('G', "H"));
    assert_eq!(SECRETS.map(|secret| verify(secret, &post.body)), ["message.received\n"; 2]);
    assert_eq!([verify(SECRETS[0], &tampered), verify(&stranger, &post.body)], ["refused\n"; 2]);
}
