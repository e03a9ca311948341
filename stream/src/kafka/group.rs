//! A stage's membership of its consumer group, which decides the tasks of this node.
//!
//! What the group gives us and what the consumer fetches are kept apart: a partition is fetched
//! only once its task is restored.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::client::{self, Log, Properties};
use super::shard::Shard;
use super::{Shared, native};
use crate::error::During;
use crate::port::{Work, WorkSender};
use crate::topic::{TaskId, TopicSpec};
use crate::{Error, Result};

/// Must outlast the lease under which a socket acts for a task.
const SESSION_MS: &str = "9000";
/// librdkafka gives no sign that it has asked to leave, and does not ask once it is closing.
const LEAVE_TIME: Duration = Duration::from_millis(200);

const TUNING: Properties =
    &[("heartbeat.interval.ms", "500"), ("topic.metadata.refresh.interval.ms", "10000")];

pub(super) enum Change {
    Assigned(Vec<TaskId>),
    /// The group waits for [`Group::release`].
    Revoked(Vec<TaskId>),
}

pub(super) struct Group<'a> {
    shared: &'a Shared,
    spec: TopicSpec,
    /// `None` only while dropping.
    consumer: Option<BaseConsumer<Events>>,
    inputs: Vec<String>,
    owes_release: bool,
}

impl<'a> Group<'a> {
    pub fn join(shared: &'a Shared, spec: TopicSpec, worker: WorkSender) -> Result<Self> {
        // A restarted node takes its old place at once. The broker would then not notice new
        // topics, so with those it joins as a stranger.
        let topics = crc32fast::hash(shared.topics.inputs(spec).join(" ").as_bytes());
        let instance = format!("{:016x}-{topics:08x}", shared.switchboard.node);
        let group = shared.cluster().name(spec.name);
        let rules = [
            ("group.id", &*group),
            ("group.instance.id", &instance),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", SESSION_MS),
            ("enable.partition.eof", "false"),
        ];
        let events = Events {
            log: shared.log.clone(),
            rebalances: Mutex::default(),
            stirred: AtomicBool::new(false),
            closing: AtomicBool::new(false),
        };
        let mut consumer = shared.cluster().consumer(TUNING, &rules, events)?;
        consumer.set_nonempty_callback(move || worker.send(Work::Wake));
        let consumer = Some(consumer);
        let mut group = Self { shared, spec, consumer, inputs: Vec::new(), owes_release: false };
        group.subscribe()?;
        Ok(group)
    }

    fn consumer(&self) -> &BaseConsumer<Events> {
        self.consumer.as_ref().expect("the consumer is taken only on drop")
    }

    /// Takes up any input that this node has made since the last call.
    pub fn subscribe(&mut self) -> Result<()> {
        let inputs = self.shared.topics.inputs(self.spec);
        if inputs != self.inputs {
            let topics: Vec<_> =
                inputs.iter().map(|name| self.shared.cluster().name(name)).collect();
            let topics: Vec<_> = topics.iter().map(String::as_str).collect();
            self.consumer().subscribe(&topics).during("joining the group")?;
            self.inputs = inputs;
        }
        Ok(())
    }

    /// The next record that has been fetched. After `None` the worker is woken for the next one.
    pub fn poll(&self) -> Result<Option<BorrowedMessage<'_>>> {
        let consumer = self.consumer();
        loop {
            match consumer.poll(Duration::ZERO) {
                Some(Ok(record)) => return Ok(Some(record)),
                Some(Err(error)) => self.survive(error)?,
                None if consumer.context().stirred.swap(false, Ordering::Relaxed) => {}
                None => return Ok(None),
            }
        }
    }

    /// The client has logged the error, and mends most by itself.
    fn survive(&self, error: KafkaError) -> Result<()> {
        if let Some((_, why)) = self.consumer().client().fatal_error() {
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

    pub fn next_change(&mut self) -> Result<Option<Change>> {
        self.check()?;
        let Some((assigned, partitions)) = self.consumer().context().rebalances.lock().pop_front()
        else {
            return Ok(None);
        };
        let cluster = self.shared.cluster();
        let tasks = partitions.iter().filter_map(|(topic, n)| cluster.task(self.spec, topic, *n));
        let tasks = tasks.collect();
        if assigned {
            acknowledge(self.consumer(), true).during("taking tasks")?;
            return Ok(Some(Change::Assigned(tasks)));
        }
        self.owes_release = true;
        Ok(Some(Change::Revoked(tasks)))
    }

    pub fn fetch(&self, shard: &Shard) -> Result<()> {
        let (topic, partition) = &shard.input;
        let start = client::position(topic, *partition, Offset::Offset(shard.position))?;
        self.consumer().incremental_assign(&start).during("starting to read input")
    }

    pub fn release(&mut self, shards: &[Shard]) -> Result<()> {
        let mut partitions = TopicPartitionList::new();
        for shard in shards {
            partitions.add_partition(&shard.input.0, shard.input.1);
        }
        self.consumer().incremental_unassign(&partitions).during("giving up tasks")?;
        self.owes_release = false;
        Ok(())
    }

    /// How many offsets of its input a task has yet to read.
    pub fn lag(&self, shard: &Shard, positions: &TopicPartitionList) -> u64 {
        let (topic, partition) = &shard.input;
        // The consumer's position also passes transaction markers, which are never delivered.
        let passed =
            positions.find_partition(topic, *partition).and_then(|at| at.offset().to_raw());
        let end = native::fetched_end(self.consumer().client(), topic, *partition);
        let end = end.unwrap_or(0).max(shard.end_at_restore);
        (end - passed.unwrap_or(0).max(shard.position)).try_into().unwrap_or(0)
    }

    pub fn positions(&self) -> Result<TopicPartitionList> {
        self.consumer().position().during("reading input positions")
    }

    /// What the broker checks a commit against.
    pub fn proof(&self) -> Result<ConsumerGroupMetadata> {
        let proof = self.consumer().group_metadata();
        // A member that was put out has no generation, and an empty group would accept that.
        self.check()?;
        proof.ok_or_else(|| Error::Interrupted("the consumer has no group".into()))
    }

    pub fn check(&self) -> Result<()> {
        match self.consumer().assignment_lost() {
            true => Err(Error::Interrupted("this node lost its place in the group".into())),
            false => Ok(()),
        }
    }

    /// Lets other nodes take over at once. Merely dropping keeps our place for a session.
    pub fn leave(mut self) {
        self.stop_deferring();
        self.consumer().unsubscribe();
        let until = Instant::now() + LEAVE_TIME;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            self.consumer().poll(left);
        }
    }

    fn stop_deferring(&mut self) {
        let events = self.consumer().context();
        events.closing.store(true, Ordering::Relaxed);
        let mut owed: Vec<_> = events.rebalances.lock().drain(..).map(|event| event.0).collect();
        owed.extend(std::mem::take(&mut self.owes_release).then_some(false));
        owed.into_iter().for_each(|assigned| acknowledge_last(self.consumer(), assigned));
    }
}

impl Drop for Group<'_> {
    /// A consumer never closes while it waits for an answer to a rebalance.
    fn drop(&mut self) {
        self.stop_deferring();
        client::close(self.consumer.take());
    }
}

/// Answers a rebalance by fetching nothing more, or nothing at all.
fn acknowledge(consumer: &BaseConsumer<Events>, assigned: bool) -> KafkaResult<()> {
    match assigned {
        true => consumer.incremental_assign(&TopicPartitionList::new()),
        false => consumer.incremental_unassign(&consumer.assignment()?),
    }
}

fn acknowledge_last(consumer: &BaseConsumer<Events>, assigned: bool) {
    if let Err(error) = acknowledge(consumer, assigned) {
        tracing::debug!("closing a consumer: {error}");
    }
}

/// Whether partitions were assigned rather than revoked, and which.
type Rebalance = (bool, Vec<(String, i32)>);

struct Events {
    log: Log,
    /// The client waits for an answer to each, so there are never many.
    rebalances: Mutex<VecDeque<Rebalance>>,
    /// A poll that serves an event returns nothing, though more may be queued.
    stirred: AtomicBool,
    closing: AtomicBool,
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
