//! What all librdkafka clients share: their settings, and a log that an outage cannot flood.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::{RDKafkaConfRes, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use super::Cluster;
use crate::error::During;
use crate::{Error, Result};

/// The longest that a thread waits for a broker before it checks whether it should go on.
pub(super) const SLICE: Duration = Duration::from_secs(1);
/// By now a broker has aborted any transaction of ours that timed out.
pub(super) const HANGING_TIME: Duration = Duration::from_secs(40);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);

pub(super) type Properties<'a> = &'a [(&'a str, &'a str)];

const TUNING: Properties = &[
    ("client.id", "smsluice"),
    ("reconnect.backoff.max.ms", "1000"),
    ("socket.keepalive.enable", "true"),
    ("socket.connection.setup.timeout.ms", "10000"),
    ("enable.metrics.push", "false"),
];

const CONSUMER_TUNING: Properties = &[
    ("fetch.wait.max.ms", "200"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.error.backoff.ms", "50"),
    ("fetch.max.bytes", "4194304"),
    ("queued.max.messages.kbytes", "8192"),
];

const CONSUMER_RULES: Properties = &[
    ("group.protocol", "classic"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("isolation.level", "read_committed"),
    ("auto.offset.reset", "error"),
];

impl Cluster {
    /// The operator's properties override `tuning`, but not `rules`, which the guarantees need.
    pub(super) fn client<X, C>(
        &self,
        tuning: Properties,
        rules: Properties,
        context: X,
    ) -> Result<C>
    where
        X: ClientContext,
        C: FromClientConfigAndContext<X>,
    {
        let mut config = ClientConfig::new();
        let brokers = self.brokers.join(",");
        let always = [("bootstrap.servers", &*brokers), ("allow.auto.create.topics", "false")];
        let own = self.properties.iter().map(|(name, value)| (&**name, &**value));
        let defaults = TUNING.iter().chain(tuning).copied();
        for (name, value) in defaults.chain(own).chain(always).chain(rules.iter().copied()) {
            config.set(name, value);
        }
        config.create_with_context(context).map_err(bad_properties)
    }

    pub(super) fn consumer<X: ConsumerContext>(
        &self,
        tuning: Properties,
        rules: Properties,
        context: X,
    ) -> Result<BaseConsumer<X>> {
        self.client(&[CONSUMER_TUNING, tuning].concat(), &[CONSUMER_RULES, rules].concat(), context)
    }

    pub(super) fn check_properties(&self) -> Result<()> {
        let mut config = ClientConfig::new();
        config.extend(self.properties.iter().cloned());
        config.create_native_config().map(drop).map_err(bad_properties)
    }
}

/// librdkafka's own text would quote the value, which may be a secret.
fn bad_properties(error: KafkaError) -> Error {
    Error::Fatal(match error {
        KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, name, _) => {
            format!("kafka.properties: librdkafka has no setting {name}; check its spelling")
        }
        KafkaError::ClientConfig(_, _, name, _) => {
            format!("kafka.properties: this build of librdkafka does not take that value of {name}")
        }
        error => format!("cannot make a Kafka client: {error}; check kafka.properties"),
    })
}

pub(super) fn position(topic: &str, partition: i32, offset: Offset) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    list.add_partition(topic, partition).set_offset(offset).during("naming an offset")?;
    Ok(list)
}

/// Closing a client waits for its broker, which may be frozen. It is then left to close alone.
pub(super) fn close(client: impl Send + 'static) {
    let (closed, wait) = crossbeam_channel::bounded::<()>(0);
    let closing = std::thread::Builder::new().name("close".into());
    if closing.spawn(move || drop((client, closed))).is_ok()
        && wait.recv_timeout(SLICE).is_err_and(|error| error.is_timeout())
    {
        tracing::debug!("a Kafka client is slow to close");
    }
}

/// Lets one complaint through now and then, since every client repeats each of them.
#[derive(Clone, Default)]
pub(super) struct Log {
    complained_at: Arc<Mutex<Option<Instant>>>,
    /// Causes that only an operator can mend, which other complaints must not crowd out.
    alarmed_at: Arc<Mutex<Option<Instant>>>,
    refusal: Arc<Mutex<Option<String>>>,
}

fn is_turn(last: &Mutex<Option<Instant>>) -> bool {
    let mut last = last.lock();
    last.take_if(|at| at.elapsed() >= COMPLAINT_INTERVAL);
    let is_turn = last.is_none();
    last.get_or_insert_with(Instant::now);
    is_turn
}

/// What to mend, if `reason` says that one side does not accept the other's credentials.
fn credentials_mend(reason: &str) -> Option<&'static str> {
    const MENDS: &[(&str, &str)] = &[
        ("SASL authentication error", "sasl.username and sasl.password"),
        ("mechanism handshake failed: Broker: Unsupported", "sasl.mechanism"),
        ("certificate verify failed", "the brokers' names, and ssl.ca.location"),
        ("alert bad certificate", "ssl.certificate.location and ssl.key.location"),
        ("alert certificate", "ssl.certificate.location and ssl.key.location"),
    ];
    MENDS.iter().find(|(sign, _)| reason.contains(sign)).map(|(_, mend)| *mend)
}

impl Log {
    pub fn complain(&self, complaint: impl Display) {
        match is_turn(&self.complained_at) {
            true => tracing::warn!("Kafka: {complaint}"),
            false => tracing::debug!("Kafka: {complaint}"),
        }
    }

    fn alarm(&self, alarm: impl Display) {
        if is_turn(&self.alarmed_at) {
            tracing::error!("{alarm}");
        }
    }

    /// For a reader of `topic` that has been held up for [`HANGING_TIME`].
    pub fn hanging(&self, task: impl Display, topic: &str) {
        self.alarm(format_args!(
            "{task} is held up by a transaction on {topic} that does not end. Kafka 4.3 and 4.4 \
             can drop a transaction's end marker while a partition has no leader. Find it with \
             `kafka-transactions find-hanging --topic {topic} --max-transaction-timeout 1`, end \
             it with `kafka-transactions abort --topic {topic} --partition P --start-offset N`, \
             and run brokers of version 4.2"
        ));
    }

    /// The last time that credentials were not accepted, with the mend.
    pub fn refusal(&self) -> Option<String> {
        self.refusal.lock().clone()
    }
}

impl ClientContext for Log {
    /// Whatever needs an operator also comes as an error.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        tracing::debug!("librdkafka: {facility} {line}");
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::PartitionEOF) => {}
            // The failure of each broker has been told, with its cause.
            Some(RDKafkaErrorCode::AllBrokersDown) => tracing::debug!("Kafka: {reason}"),
            _ => match credentials_mend(reason) {
                Some(mend) => {
                    let refusal = format!(
                        "cannot log in to Kafka: {reason}; check {mend} in kafka.properties"
                    );
                    self.alarm(&refusal);
                    *self.refusal.lock() = Some(refusal);
                }
                None => self.complain(reason),
            },
        }
    }
}

impl ConsumerContext for Log {}
