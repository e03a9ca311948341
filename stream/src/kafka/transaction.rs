//! A stage's transactional producer.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Message};

use super::client::{self, Log, Properties, SLICE};
use super::commit::{Batch, Commit};
use super::group::Group;
use super::offsets::OffsetSender;
use super::patience::Patience;
use super::{Shared, native};
use crate::error::During;
use crate::{Error, Result};

const RETRY_PAUSE: Duration = Duration::from_millis(20);
const SLOW_COMMIT: Duration = Duration::from_millis(250);

const TUNING: Properties = &[
    // Each commit flushes, so lingering only keeps a batch from being cut short.
    ("linger.ms", "100"),
    // A transaction's first request often finds the last one not quite closed.
    ("retry.backoff.ms", "2"),
    ("queue.buffering.max.kbytes", "65536"),
    // A dead node's open transaction holds up readers for this long.
    ("transaction.timeout.ms", "10000"),
];

enum Failure {
    /// Nothing was committed, so the same commit can be sent again.
    Undone(KafkaError),
    GiveUp(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::GiveUp(error)
    }
}

impl From<KafkaError> for Failure {
    fn from(error: KafkaError) -> Self {
        use RDKafkaErrorCode::{MessageBatchTooLarge, MessageSizeTooLarge};
        match error.rdkafka_error_code() {
            Some(MessageSizeTooLarge | MessageBatchTooLarge) => Self::GiveUp(Error::Fatal(
                "Kafka refuses a record as too large; raise max.message.bytes on the topics, and \
                 message.max.bytes in kafka.properties"
                    .into(),
            )),
            _ => Self::Undone(error),
        }
    }
}

pub(super) struct Transactor<'a> {
    shared: &'a Shared,
    /// The same in every run, so that each fences the last and aborts what it left open.
    id: String,
    producer: Option<ThreadedProducer<Reports>>,
    offsets: OffsetSender,
}

impl<'a> Transactor<'a> {
    pub fn start(shared: &'a Shared, stage: &str, patience: Patience) -> Result<Self> {
        let id = transactional_id(shared, stage, shared.switchboard.node);
        let offsets = OffsetSender::start()?;
        Ok(Self { shared, producer: Some(connect(shared, &id, patience)?), id, offsets })
    }

    /// Returns the end of each changelog that was written to, by its task's index. After an error
    /// the commit may or may not have happened.
    pub fn commit(
        &mut self,
        commit: &Commit,
        group: &Group,
        patience: Patience,
    ) -> Result<Vec<Option<i64>>> {
        let started_at = Instant::now();
        let producer = loop {
            let producer = match self.producer.take() {
                Some(producer) => producer,
                None => connect(self.shared, &self.id, patience)?,
            };
            let producer = self.producer.insert(producer);
            match write(producer, &self.offsets, commit, group, patience) {
                Ok(()) => break producer,
                Err(Failure::GiveUp(error)) => return Err(error),
                Err(Failure::Undone(error)) => tracing::debug!("{}: aborting: {error}", self.id),
            }
            if let Err(error) = producer.abort_transaction(SLICE) {
                // Its successor aborts the transaction.
                self.shared.log.complain(format_args!("replacing a producer: {error}"));
                client::close(self.producer.take());
            }
            patience()?;
            std::thread::sleep(RETRY_PAUSE);
        };

        let written_in = started_at.elapsed();
        let mut slow = false;
        let patience = &mut || {
            slow = true;
            patience()
        };
        persist(patience, |_| Ok(producer.commit_transaction(SLICE)))?.during("committing")?;
        let took = started_at.elapsed();
        if took >= SLOW_COMMIT {
            tracing::debug!(
                "{}: a commit took {took:?}, of which {written_in:?} to write",
                self.id
            );
        }
        let ends = std::mem::take(&mut producer.context().outcome.lock().changelog_ends);
        if slow {
            // A request that was sent twice could still arrive, and end the next transaction.
            client::close(self.producer.take());
        }
        Ok(ends)
    }
}

impl Drop for Transactor<'_> {
    fn drop(&mut self) {
        client::close(self.producer.take());
    }
}

fn transactional_id(shared: &Shared, stage: &str, node: u64) -> String {
    shared.cluster().name(&format!("{stage}.{node:016x}"))
}

fn connect(shared: &Shared, id: &str, patience: Patience) -> Result<ThreadedProducer<Reports>> {
    // The partitioner is that of Java clients, which readers of public topics expect.
    let rules = [("transactional.id", id), ("partitioner", "murmur2_random")];
    let reports = Reports { log: shared.log.clone(), outcome: Mutex::default() };
    let producer: ThreadedProducer<_> = shared.cluster().client(TUNING, &rules, reports)?;
    persist(patience, |_| Ok(producer.init_transactions(SLICE)))?
        .during("starting transactions")?;
    Ok(producer)
}

/// Aborts the transaction that a stage of another node has left open.
pub(super) fn fence(shared: &Shared, stage: &str, node: u64, patience: Patience) -> Result<()> {
    connect(shared, &transactional_id(shared, stage, node), patience).map(client::close)
}

/// Repeats a call of the transaction API for as long as it is unfinished.
fn persist(
    patience: Patience,
    call: impl Fn(Patience) -> Result<KafkaResult<()>>,
) -> Result<KafkaResult<()>> {
    loop {
        match call(patience)? {
            Err(KafkaError::Transaction(error)) if error.is_retriable() => patience()?,
            finished => return Ok(finished),
        }
        std::thread::sleep(RETRY_PAUSE);
    }
}

/// Does all of a transaction but its end.
fn write(
    producer: &ThreadedProducer<Reports>,
    offsets: &OffsetSender,
    commit: &Commit,
    group: &Group,
    patience: Patience,
) -> Result<(), Failure> {
    assert!(commit.positions.count() > 0, "a commit that the group would not check");
    *producer.context().outcome.lock() = Outcome::default();
    producer.begin_transaction()?;
    // Positions go first: a node that was put out then writes nothing, and a node that takes over
    // waits for whatever has been written.
    persist(patience, |patience| {
        offsets.send(producer, &commit.positions, group.proof()?, patience)
    })??;
    for batch in &commit.batches {
        send(producer, batch, patience)?;
    }
    flush(producer, patience)
}

fn send(
    producer: &ThreadedProducer<Reports>,
    batch: &Batch,
    patience: Patience,
) -> Result<(), Failure> {
    let mut records = batch.records().peekable();
    while let Some((key, payload)) = records.next() {
        let is_last = records.peek().is_none();
        let tag = batch.shard.filter(|_| is_last).map_or(0, |index| index + 1);
        let mut record = BaseRecord::with_opaque_to(&batch.topic, tag).key(key);
        (record.partition, record.payload) = (batch.partition, payload);
        while let Err((error, unsent)) = producer.send(record) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            flush(producer, patience)?;
            record = unsent;
        }
    }
    Ok(())
}

fn flush(producer: &ThreadedProducer<Reports>, patience: Patience) -> Result<(), Failure> {
    while !native::flush(producer.client(), SLICE) {
        patience()?;
    }
    producer.context().outcome.lock().failure.take().map_or(Ok(()), |error| Err(error.into()))
}

#[derive(Default)]
struct Outcome {
    failure: Option<KafkaError>,
    changelog_ends: Vec<Option<i64>>,
}

struct Reports {
    log: Log,
    outcome: Mutex<Outcome>,
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.log.log(level, facility, line);
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        self.log.error(error, reason);
    }
}

impl ProducerContext for Reports {
    /// For the last record of a changelog, its task's index plus one. Otherwise zero.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, tag: usize) {
        match result {
            Ok(_) if tag == 0 => {}
            Ok(record) => {
                let ends = &mut self.outcome.lock().changelog_ends;
                ends.resize(ends.len().max(tag), None);
                // A write that the broker knew as a repeat is reported without an offset.
                ends[tag - 1] = (record.offset() >= 0).then(|| record.offset() + 1);
            }
            Err((error, record)) => {
                self.outcome.lock().failure.get_or_insert_with(|| {
                    self.log.complain(format_args!("writing to {}: {error}", record.topic()));
                    error.clone()
                });
            }
        }
    }
}
