//! What one transaction holds. It is kept whole until it commits, so that it can be sent again.

use rdkafka::{Offset, TopicPartitionList};

use super::packing::{self, Kind, Packer};
use super::topics::{self, DEAD_LETTERS};
use super::{Shared, admin};
use crate::error::During;
use crate::stage::Output;
use crate::{Result, chunks};

/// A record from a stranger may be larger than our producer takes.
const LONGEST_DEAD_LETTER: usize = 900_000;

pub(super) struct DeadLetter {
    pub origin: String,
    pub value: Vec<u8>,
}

/// Records for one topic, laid end to end.
pub(super) struct Batch {
    pub topic: String,
    /// `None` places each record by its key.
    pub partition: Option<i32>,
    /// For a changelog, its task's index, under which the last offset is reported.
    pub shard: Option<usize>,
    bytes: Vec<u8>,
    /// Where each key and each value ends.
    ends: Vec<(usize, usize)>,
}

impl Batch {
    pub fn add(&mut self, key: &[u8], write_value: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(key);
        let key_end = self.bytes.len();
        write_value(&mut self.bytes);
        self.ends.push((key_end, self.bytes.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Each key and value. A removal from a changelog has no value.
    pub fn records(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let mut start = 0;
        self.ends.iter().map(move |&(key_end, end)| {
            let (key, value) = (&self.bytes[start..key_end], &self.bytes[key_end..end]);
            start = end;
            (key, (self.shard.is_none() || !value.is_empty()).then_some(value))
        })
    }
}

#[derive(Default)]
pub(super) struct Commit {
    pub positions: TopicPartitionList,
    pub batches: Vec<Batch>,
    /// It must happen even without records.
    is_owed: bool,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        !self.is_owed && !self.has_records()
    }

    pub fn has_records(&self) -> bool {
        self.batches.iter().any(|batch| !batch.is_empty())
    }

    pub fn add_position(
        &mut self,
        (topic, partition): &(String, i32),
        position: i64,
        metadata: String,
        is_owed: bool,
    ) -> Result<()> {
        self.is_owed |= is_owed;
        let mut entry = self.positions.add_partition(topic, *partition);
        entry.set_metadata(metadata);
        entry.set_offset(Offset::Offset(position)).during("naming an offset")
    }

    pub fn batch(&mut self, topic: String, partition: Option<i32>) -> &mut Batch {
        let (bytes, ends) = (Vec::new(), Vec::new());
        self.batches.push(Batch { topic, partition, shard: None, bytes, ends });
        self.batches.last_mut().expect("a batch was just added")
    }

    /// Takes all of `output` but its posts.
    pub fn add_output(
        &mut self,
        shared: &Shared,
        output: &mut Output,
        mut dead_letters: Vec<DeadLetter>,
    ) -> Result<()> {
        let cluster = shared.cluster();
        let mut packer = Packer::<_>::new();
        for (target, record) in output.records.drain(..) {
            let record = record.encoded();
            let mut task = shared.topics.task(&target);
            if task.is_none()
                && let Some(input) = topics::input_for(&target)
            {
                admin::make_inputs(shared, [input].into())?;
                task = Some(target.task(shared.topics.partitions(target.topic.name)));
            }
            if let Some(task) = task {
                packer.add(task, Kind::Input, &record);
            } else {
                let mut value = packing::empty(Kind::Input);
                chunks::put(&mut value, &record);
                dead_letters.push(DeadLetter { origin: target.task(1).to_string(), value });
            }
        }
        for record in packer.finish() {
            let (topic, partition) = cluster.input(&record.to);
            self.batch(topic, Some(partition)).add(&[], |value| value.extend(record.value));
        }

        for topic in &shared.topology.public {
            let batch = self.batch(cluster.name(topic), None);
            for (key, record) in output.published.records(topic) {
                batch.add(key, |value| value.extend_from_slice(record));
            }
        }
        output.published.clear();

        if let Some(first) = dead_letters.first() {
            let (count, topic) = (dead_letters.len(), cluster.name(DEAD_LETTERS));
            tracing::error!("moving {count} unreadable records to {topic}, from {}", first.origin);
            let batch = self.batch(topic, Some(0));
            for DeadLetter { origin, mut value } in dead_letters {
                value.truncate(LONGEST_DEAD_LETTER);
                batch.add(origin.as_bytes(), |out| out.extend(value));
            }
        }
        Ok(())
    }
}
