//! The deployment files, as far as they can be tried without a container engine or systemd.

mod stack;

use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use smpp::{BindKind, Status};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use self::stack::{GATEWAYS, Stack};
use crate::api::client::Http;
use crate::harness::wire::{self, Wire};
use crate::harness::{Client, PASSWORD, Process, long_text, single, until, wait};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// docker-compose.yml with its defaults, as Compose itself checks and reads it.
fn compose() -> Value {
    let is_plugin = Command::new("docker").args(["compose", "version"]).output();
    let mut command = Command::new("docker-compose");
    if is_plugin.is_ok_and(|output| output.status.success()) {
        command = Command::new("docker");
        command.arg("compose");
    }
    command.args(["--file=docker-compose.yml", "--env-file=/dev/null", "config", "--format=json"]);
    command.current_dir(ROOT).env_remove("ACME_PASSWORD").env_remove("SMSLUICE_CLUSTER_KEY");
    command.env_remove("ACME_TOKEN");
    serde_json::from_str(&Process::spawn(&mut command).success()).unwrap()
}

/// Each text must be there, so that the files cannot drift from one another or from the test.
#[track_caller]
fn substitute(text: &str, changes: &[(&str, String)]) -> String {
    changes.iter().fold(text.into(), |text, (from, to)| {
        assert!(text.contains(from), "{from} is not in {text}");
        text.replace(from, to)
    })
}

/// Connects from a loopback address that is not the balancer's.
fn stranger(to: SocketAddr) -> Wire {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 77], 0).into()).unwrap();
    Wire::over(wait("a connection", socket.connect(to)).unwrap().into_std().unwrap())
}

/// Binds through the balancer, and waits until the gateway behind it takes messages.
fn customer(balancer: SocketAddr) -> Client {
    let acme = Client::bind(balancer, BindKind::Transceiver, "acme", PASSWORD).unwrap();
    let first = until("a message to be stored", || match acme.try_submit(&single("Hi")) {
        Err(Status::QUEUE_FULL) => None,
        answer => Some(answer.unwrap()),
    });
    acme.expect_delivered(&[first]);
    acme
}

#[test]
#[ignore = "needs Docker Compose: run scripts/test-all"]
fn the_compose_file_is_valid_and_publishes_on_loopback_only() {
    let compose = compose();
    let services = compose["services"].as_object().unwrap().values();
    let ports = services.filter_map(|service| service["ports"].as_array()).flatten();
    assert_eq!(Vec::from_iter(ports.map(|port| &port["host_ip"])), ["127.0.0.1"; 3]);
}

#[test]
#[ignore = "needs Docker Compose, HAProxy and a Kafka broker: run scripts/test-all"]
fn the_compose_services_work_as_plain_processes_behind_haproxy() {
    let mut stack = Stack::start();
    for node in stack.nodes.values() {
        node.await_ready();
    }

    let balancer = stack.balancer("send-proxy-v2");
    let acme = customer(balancer.port.address);
    acme.expect_delivered(&acme.send(&long_text(3)));
    acme.unbind();
    let api = Http::at(balancer.http.address, "a-token-for-trying-out-only");
    let message = json!({"to": "+447700900123", "text": "Hi"});
    until("a send to be stored", || {
        (api.post("/v1/messages", &message).status == 202).then_some(())
    });

    for balancer in [&stack.balancer("send-proxy"), &balancer] {
        let mut wire = stranger(balancer.port.address);
        assert_eq!(wire.bind(wire::BIND_TRANSMITTER), Status::OK);
        let line = format!("customer acme at {}: bound", wire.0.local_addr().unwrap());
        let is_logged = |name: &&str| stack.nodes[*name].process.stderr().contains(&line);
        until("the customer's own address in a log", || GATEWAYS.into_iter().find(is_logged));
    }

    let gateway = stack.nodes.get_mut(GATEWAYS[0]).unwrap();
    let v1 = &b"PROXY TCP4 127.0.0.9 127.0.0.1 4000 2775\r\n"[..];
    let v2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0C\x7F\0\0\x09\x7F\0\0\x01\x0F\xA0\x0A\xD7";
    for header in [v1, v2] {
        let mut trusted = Wire::connect(gateway.smpp.address);
        trusted.0.write_all(header).unwrap();
        assert_eq!(trusted.bind(wire::BIND_TRANSMITTER), Status::OK);

        let mut untrusted = stranger(gateway.smpp.address);
        untrusted.0.write_all(&[header, &wire::bind_pdu(wire::BIND_TRANSMITTER)].concat()).unwrap();
        untrusted.expect_closed();
    }
    assert_eq!(stranger(gateway.smpp.address).bind(wire::BIND_TRANSMITTER), Status::OK);

    assert_eq!(gateway.process.end_with(Signal::TERM), Some(0));
    balancer.process.line_with("gateways/gateway-1 is DOWN");
    for _ in 0..2 {
        customer(balancer.port.address).unbind();
    }
}

#[test]
#[ignore = "needs systemd-analyze: run scripts/test-all"]
fn the_systemd_unit_is_valid_and_hardened() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("smsluice.service");
    let unit = fs::read_to_string(format!("{ROOT}/deploy/smsluice.service")).unwrap();
    let binary = [("/usr/local/bin/smsluice", env!("CARGO_BIN_EXE_smsluice").into())];
    fs::write(&path, substitute(&unit, &binary)).unwrap();

    // The threshold is in tenths of an exposure that runs from 0 to 10.
    for arguments in [&["verify"][..], &["security", "--offline=true", "--threshold=20"]] {
        let mut analyze =
            Process::spawn(Command::new("systemd-analyze").args(arguments).arg(&path));
        assert_eq!(analyze.exit_code(), Some(0));
        // An unknown key is only a warning.
        assert!(!analyze.stderr().contains("smsluice.service"));
    }
}
