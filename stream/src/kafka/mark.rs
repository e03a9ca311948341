//! What a commit says of a task beside its input position, for whoever has the task next.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::topic_partition_list::TopicPartitionList;

use super::client::Log;
use crate::{Error, FORMAT, Result, Timestamp};

/// A socket may act for a task this long after a commit: its tenure, then its time to close. It is
/// shorter than the group's session, so it adds nothing to the wait for a node that died.
pub(super) const HOLD: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Mark {
    /// Chosen by the task's first owner. It tells this task from one of the same name in another
    /// cluster, or in topics that were made again.
    pub lineage: u64,
    /// The count by which keys were placed.
    pub partitions: u32,
    /// The node that committed.
    pub owner: u64,
    /// No other node may open the task before this. The group's session alone is no such promise:
    /// it can end just after a commit, if heartbeats fail while transactions pass.
    pub held_until: Timestamp,
    /// The owner is handing the task over, so it must not be taken for dead.
    pub is_released: bool,
    /// No socket asks for the task and it has no state, so it is needed only if more input comes.
    pub is_spent: bool,
    /// The changelog reached at least this far.
    pub logged: i64,
}

impl Mark {
    pub fn encode(&self) -> String {
        let Self { lineage, partitions, owner, held_until: Timestamp(held_until), logged, .. } =
            self;
        let flags = u8::from(self.is_released) | u8::from(self.is_spent) << 1;
        format!(
            "{FORMAT}:{lineage:016x}:{partitions:x}:{owner:016x}:{held_until:x}:{flags:x}:{logged:x}"
        )
    }

    /// `None` for an offset that was never committed, or that an operator has set.
    pub fn decode(topic: &str, metadata: &str) -> Result<Option<Self>> {
        let Some((format, fields)) = metadata.split_once(':') else { return Ok(None) };
        if let Some(format) = format.parse::<u64>().ok().filter(|it| *it > FORMAT.into()) {
            return Err(Error::newer_format(format_args!("the last commit on {topic}"), format));
        }
        let fields = fields.split(':').map(|field| u64::from_str_radix(field, 16).ok());
        Ok(match fields.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[lineage, partitions, owner, held_until, flags, logged, ..]) => Some(Self {
                lineage,
                partitions: partitions as u32,
                owner,
                held_until: Timestamp(held_until),
                is_released: flags & 1 != 0,
                is_spent: flags & 2 != 0,
                logged: logged as i64,
            }),
            _ => None,
        })
    }
}

/// The last commit on one partition.
pub(super) struct Committed {
    pub topic: String,
    pub position: Option<i64>,
    metadata: String,
}

impl Committed {
    /// A `read_committed` client is kept waiting while a transaction holds any of the partitions.
    pub fn fetch(
        client: &BaseConsumer<Log>,
        partitions: TopicPartitionList,
        timeout: Duration,
    ) -> KafkaResult<Vec<Self>> {
        let found = client.committed_offsets(partitions, timeout)?;
        let found = found.elements().into_iter().map(|each| {
            each.error().map(|()| Self {
                topic: each.topic().into(),
                position: each.offset().to_raw().filter(|offset| *offset >= 0),
                metadata: each.metadata().into(),
            })
        });
        found.collect()
    }

    pub fn mark(&self) -> Result<Option<Mark>> {
        Mark::decode(&self.topic, &self.metadata)
    }
}
