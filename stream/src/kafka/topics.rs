//! The names of topics, and what this node knows of them.
//!
//! An *input* is a stage's topic under its name without the prefix: `parts`, `outbound.carrier`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use super::Cluster;
use crate::Error;
use crate::topic::{Placement, Shard, Target, TaskId, TopicSpec};

pub(super) const DEAD_LETTERS: &str = "dead-letters";
/// Nodes share it, so none needs a topic of its own or leaves one behind.
pub(super) const INBOX: &str = "inbox";
pub(super) const INBOX_PARTITIONS: u32 = 8;
const LONGEST_KEY: usize = 128;
const MOST_WANTED: usize = 1024;

impl Cluster {
    /// The full name of a topic, or of the consumer group of a stage.
    pub(super) fn name(&self, name: &str) -> String {
        format!("{}.{name}", self.topic_prefix)
    }

    /// The topic and partition that a task reads.
    pub(super) fn input(&self, task: &TaskId) -> (String, i32) {
        (self.name(&input_of(task)), partition_of(task))
    }

    pub(super) fn changelog(&self, task: &TaskId) -> (String, i32) {
        (self.name(&changelog(&input_of(task))), partition_of(task))
    }

    pub(super) fn inbox(&self, node: u64) -> (String, i32) {
        (self.name(INBOX), (node % u64::from(INBOX_PARTITIONS)) as i32)
    }

    /// The reverse of `input`.
    pub(super) fn task(&self, spec: TopicSpec, topic: &str, partition: i32) -> Option<TaskId> {
        let input = topic.strip_prefix(&self.topic_prefix)?.strip_prefix('.')?;
        match spec.per_key {
            true => spec.parse_task(input),
            false => {
                let shard = Shard::Partition(partition.try_into().ok()?);
                (input == spec.name).then_some(TaskId { topic: spec.name, shard })
            }
        }
    }
}

pub(super) fn changelog(input: &str) -> String {
    format!("state.{input}")
}

pub(super) fn count_changed(topic: &str, found: u32, needed: u32) -> Error {
    Error::Fatal(format!(
        "the topic {topic} has {found} partitions, but its state is laid out for {needed}; the \
         count cannot change, so move to a new kafka.topic_prefix"
    ))
}

fn input_of(task: &TaskId) -> Cow<'static, str> {
    match task.shard {
        Shard::Partition(_) => task.topic.into(),
        Shard::Named(_) => task.to_string().into(),
    }
}

fn partition_of(task: &TaskId) -> i32 {
    match task.shard {
        Shard::Partition(number) => number as i32,
        Shard::Named(_) => 0,
    }
}

/// `None` for a key that cannot be part of a topic's name.
pub(super) fn keyed_input(topic: &str, key: &[u8]) -> Option<String> {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let valid = (1..=LONGEST_KEY).contains(&key.len()) && key.iter().all(fits);
    valid.then(|| format!("{topic}.{}", String::from_utf8_lossy(key)))
}

pub(super) fn input_for(target: &Target) -> Option<String> {
    match &target.key {
        Placement::Hashed(_) => Some(target.topic.name.into()),
        Placement::Named(key) => keyed_input(target.topic.name, key),
    }
}

/// The topic and the key, if any, in an input's name.
pub(super) fn split(input: &str) -> (&str, Option<&str>) {
    input.split_once('.').map_or((input, None), |(topic, key)| (topic, Some(key)))
}

/// The inputs of one stage that exist, each with its changelog.
#[derive(Default)]
struct Known {
    partitions: u32,
    keys: foldhash::HashSet<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Topics {
    known: RwLock<foldhash::HashMap<String, Known>>,
    /// Inputs that a socket has asked for, which cannot wait while they are made.
    wanted: Mutex<BTreeSet<String>>,
    /// Committed positions, by topic and partition, whose earlier records are yet to be deleted.
    spent: Mutex<BTreeMap<(String, i32), i64>>,
    made: AtomicBool,
}

impl Topics {
    /// Whether all topics that this node needs from the start exist.
    pub fn are_made(&self) -> bool {
        self.made.load(Ordering::Acquire)
    }

    pub fn set_made(&self) {
        self.made.store(true, Ordering::Release);
    }

    pub fn learn(&self, input: &str, partitions: u32) {
        let (topic, key) = split(input);
        let mut known = self.known.write();
        // The first count stands, or keys would move away from their state.
        let known = known.entry(topic.into()).or_insert(Known { partitions, ..Known::default() });
        known.keys.extend(key.map(Vec::from));
    }

    pub fn forget(&self, input: &str) {
        if let (topic, Some(key)) = split(input)
            && let Some(known) = self.known.write().get_mut(topic)
        {
            known.keys.remove(key.as_bytes());
        }
    }

    pub fn partitions(&self, stage: &str) -> u32 {
        self.known.read().get(stage).map_or(1, |known| known.partitions)
    }

    /// `None` until the target's topic is known to exist.
    pub fn task(&self, target: &Target) -> Option<TaskId> {
        let known = self.known.read();
        let known = known.get(target.topic.name)?;
        match &target.key {
            Placement::Named(key) if !known.keys.contains(&key[..]) => None,
            _ => Some(target.task(known.partitions)),
        }
    }

    pub fn want(&self, target: &Target) {
        let mut wanted = self.wanted.lock();
        if let Some(input) = input_for(target)
            && self.are_made()
            && wanted.len() < MOST_WANTED
        {
            wanted.insert(input);
        }
    }

    pub fn take_wanted(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.wanted.lock())
    }

    pub fn spend(&self, input: &(String, i32), position: i64) {
        let mut spent = self.spent.lock();
        let known = spent.entry(input.clone()).or_default();
        *known = position.max(*known);
    }

    pub fn take_spent(&self) -> BTreeMap<(String, i32), i64> {
        std::mem::take(&mut self.spent.lock())
    }
}
