//! `smsluice status`

use rustix::process::Signal;
use serde_json::{Value, json};
use smpp::BindKind;

use crate::harness::{Carrier, Config, Engine, Process, start, until};
use crate::roles::Member;

on_both_engines!(status_shows_a_node_with_its_links_and_binds_until_it_stops);

const STATUS: &[&str] = &["status", "--json"];

#[track_caller]
fn await_status(what: &str, run: impl Fn() -> Process, is_met: impl Fn(&Value) -> bool) -> Value {
    until(what, || Some(serde_json::from_str(&run().success()).unwrap()).filter(&is_met))
}

fn count(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

fn status_shows_a_node_with_its_links_and_binds_until_it_stops(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    let acme = gateway.transceiver();
    acme.expect_nothing_more();
    let status = await_status(
        "the binds and tasks",
        || gateway.command(STATUS),
        |status| {
            status["links"][0]["binds"] == 2
                && status["customers"][0]["binds"] == 1
                && status["nodes"][0]["tasks"].to_string().contains("outbound.carrier")
        },
    );
    let node = &status["nodes"][0];
    assert_eq!((count(&status["nodes"]), &node["catalogue"]), (1, &json!(1)));
    assert_eq!(node["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(status["links"][0]["node"], node["id"]);
    let text = gateway.command(&["status"]).success();
    for part in ["version 1, 1 node", node["id"].as_str().unwrap(), "gateway,", "carrier", "acme"] {
        assert!(text.contains(part), "{part} in {text}");
    }

    gateway.stop();
    let text = gateway.command(&["status"]).success();
    assert!(text.contains("0 nodes") && text.contains("no owner"), "{text}");
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn status_follows_a_connector_that_comes_and_dies() {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr());
    let gateway = Member::start(&config, "gateway");
    let _bind = gateway.bind(BindKind::Receiver);
    let run = || gateway.command(STATUS);
    let status = await_status("the gateway", run, |status| count(&status["customers"]) == 1);
    assert_eq!(status["nodes"][0]["roles"], json!(["gateway"]));
    assert_eq!(status["links"], json!([{ "supplier": "carrier", "node": null, "binds": 0 }]));

    let mut connector = Member::start(&config, "connector");
    let status = await_status("the link", run, |status| status["links"][0]["binds"] == 2);
    let mut nodes = status["nodes"].as_array().unwrap().iter();
    let owner = nodes.find(|node| node["id"] == status["links"][0]["node"]).unwrap();
    assert_eq!(owner["roles"], json!(["connector"]));

    connector.process.end_with(Signal::KILL);
    let status = await_status("the connector to go", run, |status| count(&status["nodes"]) == 1);
    assert_eq!(status["links"][0]["node"], Value::Null);
}
