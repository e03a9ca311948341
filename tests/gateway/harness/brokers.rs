//! A Kafka cluster of one test's own, since the others must keep theirs.

use std::net::{SocketAddr, TcpListener};
use std::process::Command;

use tempfile::TempDir;

use super::{Engine, Process, until};

pub struct Brokers {
    dir: TempDir,
    first_port: u16,
    count: u16,
}

impl Brokers {
    #[track_caller]
    pub fn start(count: u16) -> Self {
        let free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        // Below the range from which other tests are given ports.
        let pick = || {
            Some(fastrand::u16(20_000..30_000)).filter(|&port| (port..port + 2 * count).all(free))
        };
        let brokers =
            Self { dir: TempDir::new().unwrap(), first_port: until("free ports", pick), count };
        brokers.script(&["start", &count.to_string()]).success();
        brokers
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        (0..self.count).map(|index| ([127, 0, 0, 1], self.first_port + index).into()).collect()
    }

    pub fn engine(&self) -> Engine {
        Engine::Kafka(Vec::from_iter(self.addresses().iter().map(ToString::to_string)).join(","))
    }

    #[track_caller]
    pub fn kill(&self, index: usize) {
        self.script(&["kill", &(index + 1).to_string()]).success();
    }

    #[track_caller]
    pub fn revive(&self, index: usize) {
        self.script(&["revive", &(index + 1).to_string()]).success();
    }

    /// Waits until any one broker can be lost again.
    #[track_caller]
    pub fn await_replicas(&self) {
        let server = format!("--bootstrap-server={}", self.addresses()[0]);
        let list = ["tool", "TopicCommand", &server, "--describe", "--under-replicated-partitions"];
        until("replicas to catch up", || self.script(&list).success().is_empty().then_some(()));
    }

    fn script(&self, arguments: &[&str]) -> Process {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"));
        command.env("KAFKA_DIR", self.dir.path()).env("KAFKA_PORT", self.first_port.to_string());
        Process::spawn(command.args(arguments))
    }
}

impl Drop for Brokers {
    fn drop(&mut self) {
        self.script(&["stop"]).exit_code();
    }
}
