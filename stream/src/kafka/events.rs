//! What a stage's consumers report besides records, and how they are polled.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use rdkafka::{ClientContext, TopicPartitionList};

use super::Shared;
use super::client::{Log, Properties};
use crate::error::During;
use crate::port::{Work, WorkSender};
use crate::{Error, Result};

/// A consumer that wakes `worker` when there is something to poll.
pub(super) fn consumer(
    shared: &Shared,
    tuning: Properties,
    rules: Properties,
    worker: &WorkSender,
) -> Result<BaseConsumer<Events>> {
    let events = Events { log: shared.log.clone(), ..Events::default() };
    let mut consumer = shared.cluster().consumer(tuning, rules, events)?;
    let worker = worker.clone();
    consumer.set_nonempty_callback(move || worker.send(Work::Wake));
    Ok(consumer)
}

/// The next record that has been fetched. After `None` the worker is woken for the next one.
pub(super) fn poll(consumer: &BaseConsumer<Events>) -> Result<Option<BorrowedMessage<'_>>> {
    loop {
        match consumer.poll(Duration::ZERO) {
            Some(Ok(record)) => return Ok(Some(record)),
            Some(Err(error)) => survive(consumer, error)?,
            None if consumer.context().stirred.swap(false, Ordering::Relaxed) => {}
            None => return Ok(None),
        }
    }
}

/// The client has logged the error, and mends most by itself.
fn survive(consumer: &BaseConsumer<Events>, error: KafkaError) -> Result<()> {
    if let Some((_, why)) = consumer.client().fatal_error() {
        return Err(Error::Interrupted(format!(
            "the consumer failed: {why}; does another node run on a copy of this data folder?"
        )));
    }
    match error.rdkafka_error_code() {
        // The restore will say what is missing.
        Some(RDKafkaErrorCode::AutoOffsetReset) => Err(error).during("reading input"),
        _ => Ok(()),
    }
}

/// Answers a rebalance. A member fetches nothing, so it has nothing to add or remove.
pub(super) fn acknowledge(member: &BaseConsumer<Events>, assigned: bool) -> KafkaResult<()> {
    match assigned {
        true => member.incremental_assign(&TopicPartitionList::new()),
        false => member.incremental_unassign(&TopicPartitionList::new()),
    }
}

pub(super) fn acknowledge_last(consumer: &BaseConsumer<Events>, assigned: bool) {
    if let Err(error) = acknowledge(consumer, assigned) {
        tracing::debug!("closing a consumer: {error}");
    }
}

/// Whether partitions were assigned rather than revoked, and which.
type Rebalance = (bool, Vec<(String, i32)>);

#[derive(Default)]
pub(super) struct Events {
    log: Log,
    /// The client waits for an answer to each, so there are never many.
    pub rebalances: Mutex<VecDeque<Rebalance>>,
    /// A poll that serves an event returns nothing, though more may be queued.
    stirred: AtomicBool,
    pub closing: AtomicBool,
}

impl ClientContext for Events {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.stirred.store(true, Ordering::Relaxed);
        self.log.log(level, facility, line);
    }

    fn stats_raw(&self, _: &[u8]) {
        self.stirred.store(true, Ordering::Relaxed);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log.error(error, reason);
    }
}

impl ConsumerContext for Events {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        event: RDKafkaRespErr,
        partitions: &mut TopicPartitionList,
    ) {
        let assigned = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        if self.closing.load(Ordering::Relaxed) {
            return acknowledge_last(consumer, assigned);
        }
        let partitions = partitions.elements();
        let partitions = partitions.iter().map(|each| (each.topic().into(), each.partition()));
        self.rebalances.lock().push_back((assigned, partitions.collect()));
        self.stirred.store(true, Ordering::Relaxed);
    }
}
