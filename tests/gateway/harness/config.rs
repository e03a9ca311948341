//! The documented example configuration, with a test's own ports and additions.

use std::fmt;
use std::net::SocketAddr;

use toml::{Table, Value};

/// That of the example's customer, acme.
pub const PASSWORD: &str = "s3cret";

/// Well below the windows, which allow 128 parts and 256 receipts, so only the cap can hold it.
pub const MAX_UNCONFIRMED: u64 = 32;

/// The keys that bound repeats, set to [`MAX_UNCONFIRMED`].
pub fn capped() -> String {
    format!(
        "suppliers.carrier.max_unconfirmed = {MAX_UNCONFIRMED}
         customers.acme.max_unconfirmed = {MAX_UNCONFIRMED}"
    )
}

#[derive(Clone, Debug)]
pub enum Engine {
    Embedded,
    /// With its bootstrap list.
    Kafka(String),
}

impl Engine {
    pub fn shared_kafka() -> Self {
        let brokers = std::env::var("SMSLUICE_TEST_KAFKA");
        Self::Kafka(brokers.expect("SMSLUICE_TEST_KAFKA must list the brokers"))
    }
}

/// The first example in the configuration reference, so that the two cannot drift apart.
pub fn example() -> &'static str {
    let page = include_str!("../../../docs/configuration.md");
    let (_, rest) = page.split_once("```toml\n").unwrap();
    rest.split_once("```").unwrap().0
}

#[derive(Clone)]
pub struct Config(Table);

impl Config {
    pub fn new(engine: Engine, supplier: SocketAddr) -> Self {
        let config = Self(example().parse().unwrap()).with(&format!(
            "http.listen = '127.0.0.1:0'
             admin.listen = '127.0.0.1:0'
             suppliers.carrier.address = '{supplier}'"
        ));
        let Engine::Kafka(brokers) = engine else { return config };
        config.with(&format!(
            "[kafka]
             brokers = {:?}
             cluster_key = '{}'
             topic_prefix = 'test-{:016x}'",
            Vec::from_iter(brokers.split(',')),
            "5a".repeat(32),
            fastrand::u64(..),
        ))
    }

    /// Adds these keys. A value or a list replaces the one that was there.
    pub fn with(mut self, extra: &str) -> Self {
        merge(&mut self.0, extra.parse().unwrap());
        self
    }

    pub fn without(mut self, table: &str) -> Self {
        self.0.remove(table);
        self
    }
}

fn merge(base: &mut Table, extra: Table) {
    for (key, value) in extra {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(extra)) => merge(base, extra),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
