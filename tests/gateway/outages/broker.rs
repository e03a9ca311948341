//! A broker that goes away.

use std::net::TcpListener;
use std::process::Command;

use smpp::{BindKind, Status};
use tempfile::TempDir;

use super::{Storage, survive_outages};
use crate::harness::{Engine, Gateway, MAX_UNCONFIRMED, Process, single, until};

#[test]
#[ignore = "starts a Kafka broker: run scripts/test-all"]
fn an_absent_broker_means_try_later_until_it_is_back() {
    let broker = Broker::choose();
    let brokers = broker.script(&["start"]).success().lines().last().unwrap().into();
    let report = survive_outages(Engine::Kafka(brokers), "", &broker);

    // A part that the broker took as it died is sent although we said "try later". Its receipt
    // has an id that the customer never saw.
    let doubtful = report.receipts_unknown;
    assert!(doubtful <= report.try_later && report.repeated_with_new_reference <= doubtful);
    assert!(report.repeated <= 2 * MAX_UNCONFIRMED + doubtful);
    assert!(report.receipts_repeated <= 2 * MAX_UNCONFIRMED);
}

/// A broker of this test's own, since the others must keep theirs.
struct Broker {
    dir: TempDir,
    port: u16,
}

impl Broker {
    fn choose() -> Self {
        let free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        // Below the range from which other tests are given ports.
        let pick =
            || Some(fastrand::u16(20_000..30_000)).filter(|&port| free(port) && free(port + 1));
        Self { dir: TempDir::new().unwrap(), port: until("two free ports", pick) }
    }

    fn script(&self, arguments: &[&str]) -> Process {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"));
        command.env("KAFKA_DIR", self.dir.path()).env("KAFKA_PORT", self.port.to_string());
        Process::spawn(command.args(arguments))
    }
}

impl Storage for Broker {
    fn fail(&self, gateway: &Gateway) {
        let probe = gateway.bind(BindKind::Transmitter);
        self.script(&["kill", "1"]).success();
        // At once, when the node may not yet know.
        assert_eq!(probe.try_submit(&single("Hi")), Err(Status::QUEUE_FULL));
    }

    fn mend(&self, _: &Gateway) {
        self.script(&["revive", "1"]).success();
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.script(&["stop"]).exit_code();
    }
}
