//! A board as a topic with one partition.

mod shelf;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use bytes::Bytes;
use crossbeam_channel::Sender;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientContext, Message, Offset};

pub use self::shelf::shelf;
use super::client::{self, Log, Properties};
use super::layout::Plan;
use super::{Cluster, admin};
use crate::board::{Board, Keep, MANY};
use crate::error::During;
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(10);
const STEP: Duration = Duration::from_millis(50);
/// How far back a reader of a board that keeps [`Keep::Recent`] starts.
const RECENT: i64 = 256;

const DELETE: (&str, &str) = ("cleanup.policy", "delete");
const KEEP_ALL: Properties = &[DELETE, ("retention.ms", "-1"), ("retention.bytes", "-1")];
const KEEP_RECENT: Properties = &[DELETE, ("retention.ms", "600000"), ("segment.ms", "600000")];
const KEEP_MANY: Properties = &[
    DELETE,
    ("retention.ms", "-1"),
    ("retention.bytes", "33554432"),
    ("segment.bytes", "8388608"),
];
const SHELF: Properties = &[("cleanup.policy", "compact"), ("segment.ms", "600000")];

/// A board is opened anew after each failure, and must not complain anew each time.
static LOG: LazyLock<Log> = LazyLock::new(Log::default);

/// Does not wait for a broker. `replication` is for a new topic; `None` chooses from the number of
/// brokers.
pub fn board(
    cluster: &Cluster,
    replication: Option<u32>,
    name: &str,
    keep: Keep,
) -> Result<Box<dyn Board>> {
    Ok(Box::new(Topic::open(cluster, replication, name, keep, false)?))
}

struct Polled {
    key: Vec<u8>,
    /// `None` removes the key's record from a shelf.
    record: Option<Bytes>,
}

struct Topic {
    cluster: Cluster,
    replication: Option<u32>,
    topic: String,
    keep: Keep,
    is_shelf: bool,
    /// The settings that the topic must have, if someone else made it.
    unchecked: Option<Plan>,
    /// Taken only to be closed.
    reader: Option<BaseConsumer<Log>>,
    /// `None` until the topic is known to exist.
    next: Option<i64>,
    writer: Option<ThreadedProducer<Reports>>,
}

impl Topic {
    fn open(
        cluster: &Cluster,
        replication: Option<u32>,
        name: &str,
        keep: Keep,
        is_shelf: bool,
    ) -> Result<Self> {
        let topic = cluster.name(name);
        let rules = [
            ("group.id", &*topic),
            ("auto.offset.reset", if keep == Keep::Recent { "latest" } else { "error" }),
            // We write no transactions here, and a stranger's open one must not hold us up.
            ("isolation.level", "read_uncommitted"),
        ];
        // Finding the end, or seeking, waits behind the fetch that is under way.
        let wait = if is_shelf { "100" } else { "1000" };
        let reader = cluster.consumer(&[("fetch.wait.max.ms", wait)], &rules, LOG.clone())?;
        let (cluster, reader, next, writer) = (cluster.clone(), Some(reader), None, None);
        let plan = if is_shelf { Plan::shelf } else { Plan::board };
        let unchecked = (keep == Keep::All).then(|| plan(name));
        Ok(Self { cluster, replication, topic, keep, is_shelf, unchecked, reader, next, writer })
    }

    fn reader(&self) -> &BaseConsumer<Log> {
        self.reader.as_ref().expect("it is open until it is dropped")
    }

    /// Starts the reader if the topic exists, and says whether it does.
    fn attach(&mut self) -> Result<bool> {
        if self.next.is_some() {
            return Ok(true);
        }
        let metadata = self.reader().fetch_metadata(Some(&self.topic), TIMEOUT).map_err(|_| {
            // Polling lets the client log the cause.
            while self.reader().poll(Duration::ZERO).is_some() {}
            Error::Interrupted(format!("no broker answers at {}", self.cluster.brokers.join(", ")))
        })?;
        match metadata.topics().first().and_then(|topic| topic.error()).map(Code::from) {
            None => {}
            Some(Code::UnknownTopicOrPartition) => return Ok(false),
            Some(code) => return Err(self.explain("read", code)),
        }
        let (oldest, end) = self.bounds()?;
        let start = match self.keep {
            Keep::Recent => oldest.max(end - RECENT),
            Keep::Many => oldest.max(end - MANY as i64),
            Keep::All if oldest == 0 || self.is_shelf => oldest,
            Keep::All => {
                return Err(Error::Fatal(format!(
                    "the topic {} has lost its oldest records, though it must keep all; stop every \
                     node, delete the topic, and start the up-to-date node first, since its file \
                     becomes version 1",
                    self.topic
                )));
            }
        };
        if let Some(plan) = &self.unchecked {
            let client = self.cluster.client(&[], &[], LOG.clone())?;
            admin::check_settings(&client, &[(self.topic.clone(), plan)].into(), "records")?;
        }
        let position = client::position(&self.topic, 0, Offset::Offset(start))?;
        self.reader().assign(&position).during(&self.topic)?;
        self.next = Some(start);
        Ok(true)
    }

    fn bounds(&self) -> Result<(i64, i64)> {
        let bounds = self.reader().fetch_watermarks(&self.topic, 0, TIMEOUT);
        bounds.during(format_args!("finding the end of {}", self.topic))
    }

    fn make(&mut self) -> Result<()> {
        let making = format!("making the topic {}", self.topic);
        let admin: AdminClient<Log> = self.cluster.client(&[], &[], LOG.clone())?;
        let metadata = admin.inner().fetch_metadata(Some(&self.topic), TIMEOUT).during(&making)?;
        let replication = self.replication.unwrap_or((metadata.brokers().len() as u32).clamp(1, 3));
        let majority = (replication / 2 + 1).to_string();
        let keeping = match self.keep {
            _ if self.is_shelf => SHELF,
            Keep::All => KEEP_ALL,
            Keep::Recent => KEEP_RECENT,
            Keep::Many => KEEP_MANY,
        };
        let common =
            [("min.insync.replicas", &*majority), ("unclean.leader.election.enable", "false")];
        let topic = NewTopic {
            name: &self.topic,
            num_partitions: 1,
            replication: TopicReplication::Fixed(replication as i32),
            config: [&common[..], keeping].concat(),
        };
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let made = admin.create_topics([&topic], &options.operation_timeout(Some(TIMEOUT)));
        let runtime = tokio::runtime::Builder::new_current_thread().build().during(&making)?;
        match runtime.block_on(made).during(&making)?.pop() {
            Some(Ok(_)) => self.unchecked = None,
            None | Some(Err((_, Code::TopicAlreadyExists))) => {}
            Some(Err((_, code))) => return Err(self.explain("make", code)),
        }

        // Brokers take a moment to learn of it.
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.attach() {
                Ok(false) | Err(Error::Interrupted(_)) if Instant::now() < deadline => {}
                Ok(false) => return Err("the brokers do not list it").during(&making),
                attached => return attached.map(drop),
            }
            std::thread::sleep(STEP);
        }
    }

    fn explain(&self, verb: &str, code: Code) -> Error {
        let failure = format!("cannot {verb} the topic {}: {code}", self.topic);
        match code {
            // The other brokers may still be starting.
            Code::InvalidReplicationFactor => Error::Interrupted(format!(
                "{failure}; start more brokers, or lower kafka.replication"
            )),
            Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::PolicyViolation
            | Code::InvalidConfig
            | Code::InvalidTopic => {
                Error::Fatal(format!("{failure}; allow it, or make it by hand"))
            }
            _ => Error::Interrupted(failure),
        }
    }

    fn poll(&mut self, wait: Duration) -> Result<Option<Polled>> {
        let (offset, record) = match self.reader().poll(wait) {
            Some(Ok(record)) => {
                let key = record.key().unwrap_or_default().into();
                (
                    record.offset(),
                    Polled { key, record: record.payload().map(Bytes::copy_from_slice) },
                )
            }
            Some(Err(KafkaError::MessageConsumption(
                code @ (Code::AutoOffsetReset
                | Code::UnknownTopicOrPartition
                | Code::UnknownPartition),
            ))) => return Err(self.explain("follow", code)),
            // The client has logged any other error, and tries again by itself.
            Some(Err(_)) | None => return Ok(None),
        };
        self.next = Some(offset + 1);
        Ok(Some(record))
    }

    /// Transaction markers take offsets but are never delivered, so the client may be further on.
    fn has_passed(&self, end: i64) -> Result<bool> {
        let positions = self.reader().position().during(&self.topic)?;
        let passed = |offset| matches!(offset, Offset::Offset(offset) if offset >= end);
        Ok(positions.elements().iter().any(|partition| passed(partition.offset())))
    }

    /// Returns the record's offset.
    fn send(&mut self, key: Option<&str>, payload: Option<&[u8]>) -> Result<i64> {
        if !self.attach()? {
            self.make()?;
        }
        let writing = format!("writing to {}", self.topic);
        let rules = [("acks", "all"), ("linger.ms", "0"), ("message.timeout.ms", "10000")];
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => self.cluster.client(&[], &rules, Reports(LOG.clone()))?,
        };
        let writer = self.writer.insert(writer);
        let (sender, report) = crossbeam_channel::bounded(1);
        let sending = BaseRecord {
            key,
            payload,
            ..BaseRecord::with_opaque_to(&self.topic, Box::new(sender))
        };
        writer.send(sending.partition(0)).map_err(|(it, _)| it).during(&writing)?;
        report.recv_timeout(2 * TIMEOUT).during(&writing)?.during(&writing)
    }

    fn read_to_end(&mut self, each: &mut dyn FnMut(Polled)) -> Result<()> {
        if !self.attach()? {
            return Ok(());
        }
        let (_, end) = self.bounds()?;
        let mut moved_at = Instant::now();
        while self.next < Some(end) {
            match self.poll(STEP)? {
                Some(record) => {
                    each(record);
                    moved_at = Instant::now();
                }
                None if self.has_passed(end)? => break,
                None if moved_at.elapsed() < TIMEOUT => {}
                None => return Err("no broker answers").during(format!("reading {}", self.topic)),
            }
        }
        Ok(())
    }

    fn wait_for(&mut self, wait: Duration) -> Result<Option<Polled>> {
        if self.attach()? {
            return self.poll(wait);
        }
        std::thread::sleep(wait);
        Ok(None)
    }
}

impl Board for Topic {
    fn append(&mut self, record: &[u8]) -> Result<()> {
        self.send(None, Some(record)).map(drop)
    }

    fn catch_up(&mut self, each: &mut dyn FnMut(Bytes)) -> Result<()> {
        self.read_to_end(&mut |polled| each(polled.record.unwrap_or_default()))
    }

    fn next(&mut self, wait: Duration) -> Result<Option<Bytes>> {
        Ok(self.wait_for(wait)?.map(|polled| polled.record.unwrap_or_default()))
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        client::close((self.writer.take(), self.reader.take()));
    }
}

struct Reports(Log);

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.0.log(level, facility, line);
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Box<Sender<KafkaResult<i64>>>;

    fn delivery(&self, result: &DeliveryResult, waiting: Self::DeliveryOpaque) {
        // The writer may have given up.
        waiting.send(result.as_ref().map(Message::offset).map_err(|(error, _)| error.clone())).ok();
    }
}
