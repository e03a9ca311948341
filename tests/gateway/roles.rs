//! Roles as processes of their own, and customers served by several nodes.

use std::fs;
use std::net::{SocketAddr, TcpStream};

use smpp::{BindKind, Status};
use tempfile::TempDir;

use crate::harness::{
    Carrier, Client, Config, Engine, PASSWORD, Port, Process, long_text, single, smsluice, until,
};

/// A node with some roles, in a folder of its own.
pub struct Member {
    pub process: Process,
    smpp: Port,
    _dir: TempDir,
}

impl Member {
    #[track_caller]
    pub fn start(config: &Config, roles: &str) -> Self {
        let (smpp, dir) = (Port::reserve(), TempDir::new().unwrap());
        let config = config.clone().with(&format!("smpp.listen = '{}'", smpp.address));
        fs::write(dir.path().join("smsluice.toml"), config.to_string()).unwrap();
        let process = smsluice(dir.path(), &["run", "--roles", roles]);
        process.line_with("SMSluice is running");
        Self { process, smpp, _dir: dir }
    }

    pub fn address(&self) -> SocketAddr {
        self.smpp.address
    }

    #[track_caller]
    pub fn bind(&self, kind: BindKind) -> Client {
        Client::bind(self.address(), kind, "acme", PASSWORD).unwrap()
    }
}

fn each_role_alone(order: [&str; 5]) {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr())
        .with("customers.acme.numbers = ['70123']");
    let members = order.map(|role| (role, Member::start(&config, role)));

    for (role, member) in &members {
        let line = member.process.line_with("SMSluice is running");
        assert_eq!(line.contains("SMPP"), *role == "gateway", "{line}");
        assert_eq!(TcpStream::connect(member.address()).is_ok(), *role == "gateway", "{role}");
    }
    let (_, gateway) = members.iter().find(|(role, _)| *role == "gateway").unwrap();
    let acme = gateway.bind(BindKind::Transceiver);
    let first = until("a message to be stored", || match acme.try_submit(&single("Hi")) {
        Err(Status::QUEUE_FULL) => None,
        answer => Some(answer.unwrap()),
    });
    acme.expect_delivered(&[first]);
    acme.expect_delivered(&acme.send(&long_text(3)));
    carrier.send_mo("447700900123", "70123", "Hello").unwrap();
    assert_eq!(acme.text().text, "Hello");
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn each_role_runs_alone_with_the_gateway_first() {
    each_role_alone(["gateway", "assembler", "connector", "receipts", "admin,billing"]);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn each_role_runs_alone_with_the_gateway_last() {
    each_role_alone(["admin", "receipts", "connector", "assembler", "gateway"]);
}

#[test]
fn the_embedded_engine_refuses_a_subset_of_roles() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("smsluice.toml"), "").unwrap();
    let reason = smsluice(dir.path(), &["run", "--roles", "gateway"]).failure();
    assert!(reason.contains("--roles needs Kafka"), "{reason}");
}
