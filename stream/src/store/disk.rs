//! Rows that outlived a checkpoint, in fjall.
//!
//! Checkpoints arrive sorted and are ingested whole, so fjall's journal and memtables are never
//! used: each checkpoint is one atomic, synced addition of table files.

use std::collections::BTreeMap;
use std::path::Path;

use fjall::config::{CompressionPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions, PersistMode};

use super::{DueKey, Key, Layer, Row};
use crate::error::During;
use crate::{Error, Result, Timestamp};

pub(super) const FIRST_RESERVED_TABLE: u8 = 0xF0;
const DUES: u8 = 0xFE;
const LABEL: [u8; 1] = [0xFF];

const CACHE_BYTES: u64 = 32 << 20;
const READING: &str = "reading stored state";

/// The stored state of all of a worker's tasks.
#[derive(Clone)]
pub(crate) struct Disk {
    database: Database,
}

impl Disk {
    pub fn open(path: &Path) -> Result<Self> {
        let database = Database::builder(path).cache_size(CACHE_BYTES).worker_threads(1).open();
        Ok(Self { database: database.during(format_args!("opening {}", path.display()))? })
    }

    pub fn names(&self) -> Vec<String> {
        self.database.list_keyspace_names().iter().map(ToString::to_string).collect()
    }

    pub fn shelf(&self, name: &str) -> Result<Shelf> {
        self.shelf_for(name, false)
    }

    /// Most look-ups are for keys that are not there, so every filter stays whole, in memory. A
    /// queue's filters would then grow with its backlog, so those pass through the cache instead.
    /// The choice is made when the shelf is.
    pub fn shelf_for(&self, name: &str, is_queue: bool) -> Result<Shelf> {
        let options = || {
            KeyspaceCreateOptions::default()
                .filter_block_partitioning_policy(PartitioningPolicy::new([false, is_queue]))
                .filter_block_pinning_policy(PinningPolicy::new([true, !is_queue]))
                .data_block_compression_policy(CompressionPolicy::all(CompressionType::Lz4))
        };
        let keyspace = self.database.keyspace(name, options);
        Ok(Shelf { keyspace: keyspace.during(format_args!("opening the state of {name}"))? })
    }

    pub fn discard(&self, name: &str) -> Result<()> {
        let deleted = self.database.delete_keyspace(self.shelf(name)?.keyspace);
        deleted.during(format_args!("discarding the state of {name}"))
    }

    /// Fails once fjall's background compaction has, which only reopening mends.
    pub fn check(&self) -> Result<()> {
        self.database.persist(PersistMode::Buffer).during("compacting stored state")
    }
}

/// The stored state of one task.
#[derive(Clone)]
pub(crate) struct Shelf {
    keyspace: Keyspace,
}

impl Shelf {
    /// What the engine wrote beside the last checkpoint.
    pub fn label(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.keyspace.get(LABEL).during(READING)?.map(|label| label.to_vec()))
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Row>> {
        self.keyspace.get(key).during(READING)?.map(|value| self.decode(&value)).transpose()
    }

    pub(super) fn scan(&self, prefix: &[u8]) -> Result<BTreeMap<Key, Row>> {
        let rows = self.keyspace.prefix(prefix).map(|entry| {
            let (key, value) = entry.into_inner().during(READING)?;
            Ok((Key::from_slice(&key), self.decode(&value)?))
        });
        rows.collect()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Result<Key>> {
        let rows = self.keyspace.range(..[FIRST_RESERVED_TABLE]);
        rows.map(|entry| Ok(Key::from_slice(&entry.key().during(READING)?)))
    }

    pub(super) fn dues(&self, from: &DueKey, to: &DueKey) -> impl Iterator<Item = Result<DueKey>> {
        self.keyspace.range(due_key(from)..due_key(to)).map(|entry| {
            let mark = entry.key().during(READING)?;
            let (due, key) = mark[1..].split_first_chunk().ok_or_else(|| self.damaged())?;
            Ok((Timestamp(u64::from_be_bytes(*due)), Key::from_slice(key)))
        })
    }

    pub(super) fn write(&self, layer: &Layer, label: &[u8]) -> fjall::Result<()> {
        let mut rows: Vec<_> = layer.rows.iter().collect();
        rows.sort_unstable_by_key(|(key, _)| key.as_slice());
        let mut ingestion = self.keyspace.start_ingestion()?;
        let mut value = Vec::new();
        for (key, slot) in rows {
            match &slot.row {
                Some(row) => {
                    value.clear();
                    row.encode(&mut value);
                    ingestion.write(key.as_slice(), value.as_slice())?;
                }
                None => ingestion.write_tombstone(key.as_slice())?,
            }
        }
        for (mark, live) in &layer.dues {
            match live {
                true => ingestion.write(due_key(mark), [])?,
                false => ingestion.write_tombstone(due_key(mark))?,
            }
        }
        ingestion.write(LABEL, label)?;
        ingestion.finish()
    }

    /// Rewrites the shelf if much of it is dead. Ordinary compaction is driven by new writes, so
    /// it would leave a drained backlog on the disk of a node that has gone quiet.
    pub(super) fn reclaim(&self) -> fjall::Result<()> {
        if !self.is_mostly_dead() {
            return Ok(());
        }
        // fjall drops only what is older than its last but one ingestion, and it deletes a file
        // only at the compaction after the one that replaced it.
        let label = self.keyspace.get(LABEL)?.unwrap_or_default();
        for _ in 0..2 {
            for _ in 0..2 {
                let mut ingestion = self.keyspace.start_ingestion()?;
                ingestion.write(LABEL, label.clone())?;
                ingestion.finish()?;
            }
            self.keyspace.major_compact()?;
        }
        Ok(())
    }

    pub(super) fn is_mostly_dead(&self) -> bool {
        use fjall::AbstractTree;
        let tree = &self.keyspace.tree;
        tree.tombstone_count() * 4 > tree.approximate_len() as u64
    }

    fn decode(&self, value: &[u8]) -> Result<Row> {
        Row::decode(value).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        Error::damaged(self.keyspace.path().display())
    }
}

fn due_key((due, key): &DueKey) -> Vec<u8> {
    [&[DUES][..], &due.0.to_be_bytes(), key].concat()
}
