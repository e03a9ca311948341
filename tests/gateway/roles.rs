//! Roles as processes of their own, and customers served by several nodes.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::ops::Deref;
use std::time::Instant;

use bytes::Bytes;
use rustix::process::Signal;
use smpp::receipt::State;
use smpp::{BindKind, Sm, Status};
use tempfile::TempDir;

use crate::harness::{
    Carrier, Client, Config, Engine, HANDSET, PASSWORD, Port, Process, SENDER, long_text, single,
    smsluice, until, wait,
};
use crate::inquiries::Asker;

/// A node with some roles, in a folder of its own.
pub struct Member {
    pub process: Process,
    smpp: Port,
    dir: TempDir,
}

impl Member {
    #[track_caller]
    pub fn start(config: &Config, roles: &str) -> Self {
        let (smpp, dir) = (Port::reserve(), TempDir::new().unwrap());
        let config = config.clone().with(&format!("smpp.listen = '{}'", smpp.address));
        fs::write(dir.path().join("smsluice.toml"), config.to_string()).unwrap();
        let process = smsluice(dir.path(), &["run", "--roles", roles]);
        process.line_with("SMSluice is running");
        Self { process, smpp, dir }
    }

    pub fn command(&self, arguments: &[&str]) -> Process {
        smsluice(self.dir.path(), arguments)
    }

    pub fn address(&self) -> SocketAddr {
        self.smpp.address
    }

    #[track_caller]
    pub fn bind(&self, kind: BindKind) -> Client {
        Client::bind(self.address(), kind, "acme", PASSWORD).unwrap()
    }
}

const ALL: &str = "gateway,assembler,connector,receipts,admin";

/// A node with every role, and one that is only a gateway.
fn two_nodes(extra: &str) -> (Carrier, [Member; 2]) {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr()).with(extra);
    let nodes = [ALL, "gateway"].map(|roles| Member::start(&config, roles));
    (carrier, nodes)
}

/// Submits until the message is stored, since a new node may say "try later".
#[track_caller]
fn store(client: &Client, sm: &Sm) -> Bytes {
    until("a message to be stored", || match client.try_submit(sm) {
        Err(Status::QUEUE_FULL) => None,
        answer => Some(answer.unwrap()),
    })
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
    let id = store(&acme, &single("Hi"));
    acme.expect_delivered(std::slice::from_ref(&id));
    let mut asker = Asker::bind(gateway.address(), "acme");
    until("history to answer from its own node", || {
        (asker.query(&id) == Ok(State::Delivered)).then_some(())
    });
    acme.expect_delivered(&acme.send(&long_text(3)));
    carrier.send_mo(HANDSET, "70123", "Hello").unwrap();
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

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn parts_over_two_nodes_assemble_and_their_receipts_find_a_bind_on_either() {
    let (carrier, nodes) = two_nodes("");
    let senders = nodes.each_ref().map(|node| node.bind(BindKind::Transmitter));
    let text = long_text(4);
    let parts = senders[0].compose(SENDER, HANDSET, &text).unwrap();
    for (round, node) in nodes.iter().enumerate() {
        let receiver = node.bind(BindKind::Receiver);
        let ids = match round {
            0 => senders.iter().cycle().zip(&parts).map(|(it, part)| store(it, part)).collect(),
            _ => vec![store(&senders[0], &single("!"))],
        };
        receiver.expect_delivered(&ids);
        receiver.unbind();
    }
    assert_eq!(carrier.texts()[..4].concat(), text);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn max_binds_counts_other_nodes_until_they_die() {
    let (_carrier, [here, mut there]) = two_nodes("customers.acme.max_binds = 2");
    let bind = || Client::bind(here.address(), BindKind::Transmitter, "acme", PASSWORD);
    let _held = [(); 2].map(|()| there.bind(BindKind::Transmitter));
    let refusal = until("the other node's binds to count", || bind().map(Client::unbind).err());
    assert_eq!(refusal, Status::BIND_FAILED);

    there.process.end_with(Signal::KILL);
    until("a dead node's binds to count no more", || bind().ok());
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_customers_rate_is_shared_between_nodes() {
    const RATE: f64 = 20.0;
    let (_carrier, nodes) = two_nodes(&format!("customers.acme.rate = {RATE}"));
    let senders = nodes.each_ref().map(|node| node.bind(BindKind::Transmitter));
    let batch = vec![single("Hi"); 5];
    // Each node alone would take the whole rate.
    let rate_over = |parts: usize| {
        let (started, mut taken) = (Instant::now(), 0);
        while taken < parts {
            taken += until("a part to be taken", || {
                let answers =
                    senders.iter().flat_map(|it| wait("answers", it.deref().submit_all(&batch)));
                Some(answers.filter(Result::is_ok).count()).filter(|count| *count > 0)
            });
        }
        taken as f64 / started.elapsed().as_secs_f64()
    };
    // The bursts, and the time until each has heard of the other.
    rate_over(120);
    let rate = rate_over(100);
    assert!(rate < 1.35 * RATE, "{rate} parts a second");
}
