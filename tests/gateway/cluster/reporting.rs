//! The example consumer, against the load's own ledger.

use std::path::Path;
use std::process::Command;

use super::rig::Cluster;
use crate::harness::{Engine, Gateway, Process, Topics};

#[test]
#[ignore = "needs a Kafka broker and Python's confluent-kafka: run scripts/test-all"]
fn the_example_consumer_counts_what_the_ledger_does_though_a_node_is_killed() {
    let format = |node| format!("events.format = '{}'", ["protobuf", "json"][node % 2]);
    let mut cluster = Cluster::idle(Engine::shared_kafka(), format);
    cluster.flows[0].supplier(|smsc| smsc.behaviour().undelivered = 1.0);
    // The victim has its share of links and tasks, but no customer. One whose submit goes
    // unanswered cannot know whether it made a message, so its ledger would not be exact.
    for flow in &cluster.flows {
        flow.connect(cluster.nodes[1..].iter().map(Gateway::address));
    }
    cluster.await_calm();
    cluster.nodes[0].kill();
    cluster.await_traffic();
    cluster.nodes[0].run();
    cluster.await_calm();

    let topics = Topics::of(&cluster.nodes[0]).unwrap();
    let mut expected = vec!["CUSTOMER SUPPLIER PARTS MESSAGES DELIVERED RATE".to_owned()];
    for (flow, ledger) in cluster.finish().iter().enumerate() {
        let (parts, messages) = (ledger.acknowledged, ledger.messages);
        let (failed, delivered, rate) = if flow == 0 { (parts, 0, 0) } else { (0, messages, 100) };
        assert_eq!((ledger.receipts, ledger.receipts_not_delivered), (parts, failed));
        expected.push(format!("flow{flow} flow{flow} {parts} {messages} {delivered} {rate}.0%"));
    }
    expected.push("0 in progress".into());

    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", root.join(".cache/peers/example"));
    python.arg(root.join("examples/delivery-rates/rates.py"));
    python.args(["--brokers", &topics.brokers, "--topic", &topics.public()]);
    let table = Process::spawn(&mut python).success();
    println!("{table}");
    let rows = table.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
    assert_eq!(Vec::from_iter(rows), expected);
}
