//! Reads the input of a stage's open tasks.
//!
//! It is not the group's member, since librdkafka stops a member's fetching until every task that
//! must move has drained.

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};

use super::events::{self, Events};
use super::shard::Shard;
use super::{Shared, client, native};
use crate::Result;
use crate::error::During;
use crate::port::WorkSender;

/// The consumer is `None` only while dropping.
pub(super) struct Input(Option<BaseConsumer<Events>>);

/// How far the consumer has come in each partition. It passes transaction markers too, which are
/// never delivered.
pub(super) struct Passed(foldhash::HashMap<(String, i32), i64>);

impl Passed {
    pub fn by(&self, shard: &Shard) -> i64 {
        self.0.get(&shard.input).map_or(shard.position, |passed| shard.position.max(*passed))
    }
}

impl Input {
    pub fn open(shared: &Shared, stage: &str, worker: &WorkSender) -> Result<Self> {
        let group = shared.cluster().name(stage);
        let rules = [("group.id", &*group), ("enable.partition.eof", "false")];
        // Each fetch lists every partition, and a record ends the wait at once.
        let wait = ("fetch.wait.max.ms", "500");
        // All tasks' input waits in one line here, so that holds little more than a commit takes.
        let tuning =
            [wait, ("queued.max.messages.kbytes", "1024"), ("max.partition.fetch.bytes", "524288")];
        Ok(Self(Some(events::consumer(shared, &tuning, &rules, worker)?)))
    }

    fn consumer(&self) -> &BaseConsumer<Events> {
        self.0.as_ref().expect("the consumer is taken only on drop")
    }

    pub fn poll(&self) -> Result<Option<BorrowedMessage<'_>>> {
        events::poll(self.consumer())
    }

    pub fn add(&self, shard: &Shard) -> Result<()> {
        let (topic, partition) = &shard.input;
        let start = client::position(topic, *partition, Offset::Offset(shard.position))?;
        self.consumer().incremental_assign(&start).during("starting to read input")
    }

    pub fn remove(&self, shards: &[Shard]) -> Result<()> {
        let mut partitions = TopicPartitionList::new();
        for shard in shards {
            partitions.add_partition(&shard.input.0, shard.input.1);
        }
        self.consumer().incremental_unassign(&partitions).during("ceasing to read input")
    }

    pub fn passed(&self) -> Result<Passed> {
        let positions = self.consumer().position().during("reading input positions")?;
        let positions = positions.elements();
        let passed = positions.iter().filter_map(|each| {
            Some(((each.topic().into(), each.partition()), each.offset().to_raw()?))
        });
        Ok(Passed(passed.collect()))
    }

    /// How many offsets of its input a task has yet to read.
    pub fn lag(&self, shard: &Shard, passed: &Passed) -> u64 {
        let (topic, partition) = &shard.input;
        let end = native::fetched_end(self.consumer().client(), topic, *partition);
        (end.unwrap_or(0).max(shard.end_at_restore) - passed.by(shard)).try_into().unwrap_or(0)
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        client::close(self.0.take());
    }
}
