//! A broker of this test's own, which asks for credentials, has ACLs, and in the end dies.

use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use stream::{Address, Outgoing, Reach, kafka};
use tempfile::TempDir;

use super::rig::*;

const TLS: u16 = 2;
const SASL: u16 = 3;

struct Broker {
    dir: TempDir,
    port: u16,
}

impl Broker {
    fn start() -> Self {
        let free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        // Below the range from which other tests are given ports.
        let pick = || Some(fastrand::u16(20_000..30_000)).filter(|&at| (at..=at + SASL).all(free));
        let broker = Self { dir: TempDir::new().unwrap(), port: until("free ports", pick) };
        assert!(broker.script("start-secured"));
        broker
    }

    fn script(&self, arguments: &str) -> bool {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/kafka"));
        command.env("KAFKA_DIR", self.dir.path()).env("KAFKA_PORT", self.port.to_string());
        let output = command.args(arguments.split_whitespace()).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        output.status.success()
    }

    fn secret(&self, name: &str) -> String {
        self.dir.path().join("node-1/secrets").join(name).display().to_string()
    }

    fn password(&self) -> String {
        std::fs::read_to_string(self.secret("password")).unwrap().trim().into()
    }

    fn rig(&self, listener: u16, properties: &[(&str, &str)]) -> Rig {
        let mut rig = Rig::at(&format!("127.0.0.1:{}", self.port + listener));
        rig.cluster.properties =
            properties.iter().map(|(n, v)| (n.to_string(), v.to_string())).collect();
        rig
    }

    fn sasl(&self, mechanism: &str, user: &str, password: &str) -> Rig {
        let properties = [
            ("security.protocol", "sasl_ssl"),
            ("ssl.ca.location", &self.secret("ca.pem")),
            ("sasl.mechanism", mechanism),
            ("sasl.username", user),
            ("sasl.password", password),
        ];
        self.rig(SASL, &properties)
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.script("stop");
    }
}

fn works(rig: &Rig) {
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.assert_seen_once(0..100);
    engine.stop().unwrap();
}

fn refusal(rig: &Rig) -> String {
    failure(kafka::start(rig.settings("a"), topology(&LANES)).unwrap())
}

/// One test, since a broker is slow to start.
#[test]
#[ignore = "starts a Kafka broker: run scripts/test-all"]
fn a_secured_broker_takes_the_right_credentials_only() {
    let broker = Broker::start();
    tls_needs_both_certificates(&broker);
    sasl_needs_the_password_and_never_shows_it(&broker);
    a_user_who_may_not_make_topics_is_told_which_to_make(&broker);
    a_stop_fails_only_if_it_loses_work(&broker);
}

fn tls_needs_both_certificates(broker: &Broker) {
    let [ca, certificate, key] = ["ca.pem", "client.pem", "client.key"].map(|it| broker.secret(it));
    let properties = [
        ("security.protocol", "ssl"),
        ("ssl.ca.location", &*ca),
        ("ssl.certificate.location", &certificate),
        ("ssl.key.location", &key),
    ];
    works(&broker.rig(TLS, &properties));
    let why = refusal(&broker.rig(TLS, &properties[..2]));
    assert!(why.contains("check ssl.certificate.location"), "{why}");
    let why = refusal(&broker.rig(TLS, &[properties[0], ("ssl.ca.location", &certificate)]));
    assert!(why.contains("and ssl.ca.location in kafka.properties"), "{why}");
}

fn sasl_needs_the_password_and_never_shows_it(broker: &Broker) {
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        works(&broker.sasl(mechanism, "admin", &broker.password()));
        let wrong = format!("{:x}", fastrand::u128(..));
        let why = refusal(&broker.sasl(mechanism, "admin", &wrong));
        assert!(
            why.contains("check sasl.username and sasl.password") && !why.contains(&wrong),
            "{why}"
        );
    }
}

fn a_user_who_may_not_make_topics_is_told_which_to_make(broker: &Broker) {
    let rig = broker.sasl("SCRAM-SHA-512", "tenant", &broker.password());
    let (port, prefix) = (broker.port, rig.topic(""));
    let allow = format!(
        "tool AclCommand --bootstrap-server 127.0.0.1:{port} --add --allow-principal User:tenant \
         --resource-pattern-type prefixed"
    );
    for rights in [
        format!(
            "--topic {prefix} --operation Read --operation Write --operation Delete --operation DescribeConfigs"
        ),
        format!("--group {prefix} --operation Read"),
        format!("--transactional-id {prefix} --operation Write"),
    ] {
        assert!(broker.script(&format!("{allow} {rights}")));
    }

    let why = refusal(&rig);
    let admin: AdminClient<DefaultClientContext> = broker.rig(0, &[]).client();
    for command in why.lines().skip(1) {
        let words: Vec<_> = command.split(' ').collect();
        let values = |flag| words.windows(2).filter(move |it| it[0] == flag).map(|it| it[1]);
        let value = |flag| values(flag).next().unwrap();
        let topic = NewTopic {
            name: value("--topic"),
            num_partitions: value("--partitions").parse().unwrap(),
            replication: TopicReplication::Fixed(value("--replication-factor").parse().unwrap()),
            config: values("--config").filter_map(|setting| setting.split_once('=')).collect(),
        };
        let made = within(PATIENCE, admin.create_topics([&topic], &AdminOptions::new()));
        made.unwrap().unwrap().remove(0).unwrap();
        broker.rig(0, &[]).await_partition(topic.name, 0);
    }
    works(&rig);
    // A new node needs no topic of its own.
    rig.start("b").stop().unwrap();
}

fn a_stop_fails_only_if_it_loses_work(broker: &Broker) {
    let [(_a, idle, ..), (_b, busy, port, task)] = [(); 2].map(|()| {
        let rig = broker.rig(0, &[]);
        let settings =
            kafka::Settings { drain_timeout: Duration::from_secs(2), ..rig.settings("a") };
        let engine = rig.start_with(settings, topology(&LANES));
        let mut port = engine.node().port();
        let task = until("the task", || ask(&mut port, &COUNTED, b"even", Reach::ThisNode));
        (rig, engine, port, task)
    });
    assert!(broker.script("kill 1"));
    let mut outgoing = Outgoing::default();
    outgoing.post(task, &Address::default());
    port.send(&mut outgoing);
    let why = busy.stop().unwrap_err().to_string();
    assert!(why.contains("the last work was not recorded"), "{why}");
    idle.stop().unwrap();
}
