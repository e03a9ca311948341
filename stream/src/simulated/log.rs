//! What the brokers hold, and no fault can undo.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::Timestamp;
use crate::store::{Key, Row};
use crate::topic::{Shard, Target, TaskId};

/// A partition's index, which stands for its task too.
pub(super) type Place = usize;

pub(super) struct Entry {
    pub value: Bytes,
    pub is_note: bool,
    pub written_at: Timestamp,
    pub fetched_at: Timestamp,
}

pub(super) struct Partition {
    pub id: TaskId,
    pub entries: Vec<Entry>,
    /// The first entry that is not committed.
    pub position: usize,
    /// The changelog, compacted.
    pub rows: BTreeMap<Key, Row>,
    pub owner: Option<usize>,
    /// Counts its owners. A commit must name the present one.
    pub generation: u64,
    /// The group waits for the owner to give it up.
    pub is_revoked: bool,
}

impl Partition {
    pub fn disown(&mut self) {
        (self.owner, self.is_revoked) = (None, false);
        self.generation += 1;
    }
}

pub(super) struct Log {
    pub partitions: Vec<Partition>,
    per_topic: u32,
}

impl Log {
    pub fn new(per_topic: u32) -> Self {
        Self { partitions: Vec::new(), per_topic }
    }

    pub fn find(&self, target: &Target) -> Option<Place> {
        self.place(&target.task(self.per_topic))
    }

    /// Makes the partitions of a topic that are missing. It has `keys` if it is a per-key one.
    pub fn provide(&mut self, topic: &'static str, keys: Option<&[String]>) {
        let shards: Vec<_> = match keys {
            Some(keys) => keys.iter().map(|key| Shard::Named(key.clone().into())).collect(),
            None => (0..self.per_topic).map(Shard::Partition).collect(),
        };
        for id in shards.into_iter().map(|shard| TaskId { topic, shard }) {
            if self.place(&id).is_none() {
                self.add(id);
            }
        }
    }

    pub fn add_for(&mut self, target: &Target) -> Place {
        self.add(target.task(self.per_topic))
    }

    fn place(&self, id: &TaskId) -> Option<Place> {
        self.partitions.iter().position(|partition| partition.id == *id)
    }

    fn add(&mut self, id: TaskId) -> Place {
        self.partitions.push(Partition {
            id,
            entries: Vec::new(),
            position: 0,
            rows: BTreeMap::new(),
            owner: None,
            generation: 0,
            is_revoked: false,
        });
        self.partitions.len() - 1
    }
}
