//! The metrics, the rules and the dashboard, as Prometheus takes them.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use smpp::BindKind;
use tempfile::TempDir;

use super::metrics;
use crate::api::client::Http;
use crate::harness::{Client, PASSWORD, Port, Process, smsluice, until};

const DEPLOYED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/prometheus");
const DASHBOARD: &str = include_str!("../../../deploy/grafana/smsluice.json");

#[track_caller]
fn shell(dir: &Path, script: &str) -> String {
    Process::spawn(Command::new("sh").args(["-c", script]).current_dir(dir)).success()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let targets = panels.iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    targets.map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "1m")).collect()
}

fn has_data(prometheus: &Http, query: &str) -> bool {
    let escaped = String::from_iter(query.bytes().map(|byte| format!("%{byte:02X}")));
    // The reply comes in chunks if it is long, so only a count is asked for. NaN is not counted.
    let answer = prometheus.get(&format!("/api/v1/query?query=count(({escaped})%3E=0)"));
    assert_ne!(answer.json["status"], "error", "{query}: {answer:?}");
    answer.json["data"]["result"][0].is_object()
}

#[test]
#[ignore = "needs promtool: run scripts/test-all"]
fn the_rules_fire_for_trouble_and_for_nothing_else() {
    let checks =
        "promtool check rules --lint-fatal rules.yml && promtool test rules rules.test.yml";
    shell(DEPLOYED.as_ref(), checks);
}

#[test]
#[ignore = "needs Prometheus: run scripts/test-all"]
fn prometheus_scrapes_the_demo_and_answers_every_query_of_the_dashboard() {
    let (folder, [smpp, admin, web]) = (TempDir::new().unwrap(), [(); 3].map(|()| Port::reserve()));
    let (dir, [at, admin_at]) = (folder.path(), [&smpp, &admin].map(|it| it.address.to_string()));
    let demo =
        smsluice(dir, &["demo", "--listen", &at, "--http", "127.0.0.1:0", "--admin", &admin_at]);
    let link = demo.line_with("#token=");
    let token = link.split_once("#token=").unwrap().1.trim();
    let visitor = Client::bind(smpp.address, BindKind::Transmitter, "acme", PASSWORD).unwrap();
    visitor.try_submit(&visitor.compose("Acme", "nobody", "Hi").unwrap()[0]).unwrap_err();

    let deployed = |file| fs::read_to_string(Path::new(DEPLOYED).join(file)).unwrap();
    let config = deployed("prometheus.yml").replace("127.0.0.1:9775", &admin_at);
    let config = config.replace("/etc/prometheus/smsluice-token", "token").replace("15s", "1s");
    let rules = deployed("rules.yml");
    for (file, text) in [("prometheus.yml", &*config), ("rules.yml", &rules), ("token", token)] {
        fs::write(dir.join(file), text).unwrap();
    }
    let listen = format!("--web.listen-address={}", web.address);
    let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=store", &listen];
    let _server = Process::spawn(Command::new("prometheus").args(flags).current_dir(dir));
    until("Prometheus to listen", || TcpStream::connect(web.address).ok());
    let prometheus = Http::at(web.address, "");
    until("Prometheus to be ready", || (prometheus.get("/-/ready").status == 200).then_some(()));

    let queries = dashboard_queries();
    assert!(queries.len() > 30 && !has_data(&prometheus, "smsluice_nonesuch"));
    for query in &queries {
        until(&format!("data for {query}"), || has_data(&prometheus, query).then_some(()));
    }
    // That one series is missing while no alert is raised.
    let words = rules.split(|it: char| !it.is_ascii_lowercase() && it != '_');
    for name in words.filter(|it| it.starts_with("smsluice_") && *it != "smsluice_alert") {
        assert!(has_data(&prometheus, name), "the rules use {name}");
    }

    fs::write(dir.join("metrics"), metrics(&Http::at(admin.address, token))).unwrap();
    shell(dir, "promtool check metrics < metrics");
}
