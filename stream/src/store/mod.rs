//! A task's state: rows that may each have a due time.
//!
//! The engine's log is the truth. Rows changed since the last checkpoint are *hot*, in memory.
//! A checkpoint freezes them and writes them to disk in the background, so a row that is born and
//! dies between two checkpoints never reaches the disk, and one that does so between two commits
//! never reaches the log.

mod checkpoint;
mod disk;
mod table;
#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry as DueEntry;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};
use smallvec::SmallVec;

pub(crate) use checkpoint::Checkpointer;
pub(crate) use disk::{Disk, Shelf};
pub use table::Table;

use crate::{Result, Timestamp};

const INLINE_KEY: usize = 48;
pub(crate) type Key = SmallVec<[u8; INLINE_KEY]>;
type DueKey = (Timestamp, Key);

/// How far ahead to look for the next due row. Looking further would pass every cancelled one.
const LOOK_AHEAD: Duration = Duration::from_secs(5);
/// What a hot row costs beside its value, roughly: its key twice, a slot and a due mark.
const ROW_OVERHEAD: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    pub due: Option<Timestamp>,
    pub value: Bytes,
}

impl Row {
    /// Never empty, so that an empty string can stand for a removal.
    pub fn encode(&self, out: &mut Vec<u8>) {
        encode_varint(self.due.map_or(0, |due| due.0.max(1)), out);
        out.extend_from_slice(&self.value);
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let due = decode_varint(&mut bytes).ok()?;
        Some(Self {
            due: (due > 0).then_some(Timestamp(due)),
            value: Bytes::copy_from_slice(bytes),
        })
    }
}

struct Slot {
    row: Option<Row>,
    /// A lower layer has this key, so a removal must be written down there.
    below: bool,
    /// The log has this key, so a removal must be logged.
    logged: bool,
    dirty: bool,
    /// The due time that the index has for it. That follows only when it must, since most rows
    /// change several times in a commit, and many do not outlive it.
    marked: Option<Timestamp>,
}

impl Slot {
    fn over(below: Option<Row>) -> Self {
        let (exists, marked) = (below.is_some(), below.as_ref().and_then(|row| row.due));
        Self { row: below, below: exists, logged: exists, dirty: false, marked }
    }

    /// Brings the index up to date. A mark and its opposite cancel out.
    fn mark(&mut self, key: &[u8], dues: &mut BTreeMap<DueKey, bool>) {
        let due = self.row.as_ref().and_then(|row| row.due);
        if due == self.marked {
            return;
        }
        for (due, live) in [(std::mem::replace(&mut self.marked, due), false), (due, true)] {
            match due.map(|due| dues.entry((due, Key::from_slice(key)))) {
                Some(DueEntry::Occupied(opposite)) => drop(opposite.remove()),
                Some(DueEntry::Vacant(free)) => drop(free.insert(live)),
                None => {}
            }
        }
    }
}

/// The changes between two checkpoints.
#[derive(Default)]
struct Layer {
    rows: foldhash::HashMap<Key, Slot>,
    /// An index of due times. `false` cancels the mark in a lower layer. It is derived from the
    /// rows, so it is never logged.
    dues: BTreeMap<DueKey, bool>,
    value_bytes: usize,
}

#[derive(Default)]
pub(crate) struct Store {
    hot: Layer,
    frozen: Option<Arc<Layer>>,
    /// `None` in the test driver, where everything stays hot.
    shelf: Option<Shelf>,
    dirty: Vec<Key>,
    /// No live due mark sorts before this, so scans never pass old tombstones.
    cursor: DueKey,
}

impl Store {
    pub fn on(shelf: Shelf) -> Self {
        Self { shelf: Some(shelf), ..Self::default() }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Row>> {
        match self.hot.rows.get(key) {
            Some(slot) => Ok(slot.row.clone()),
            None => get_below(self.frozen.as_deref(), self.shelf.as_ref(), key),
        }
    }

    /// Writes or removes a row, and returns the one that was there.
    pub fn set(&mut self, key: Key, row: Option<Row>) -> Result<Option<Row>> {
        self.replace(key, row, get_below)
    }

    /// Writes a row whose key is known to be free, without a look at the disk.
    pub fn insert(&mut self, key: Key, row: Row) {
        debug_assert!(!matches!(self.get(&key), Ok(Some(_))), "inserted over a row");
        self.replace_known(key, None, Some(row));
    }

    /// Removes a row that is known to be there and to have no due time, without a look at the disk.
    pub fn remove(&mut self, key: Key) {
        debug_assert!(matches!(self.get(&key), Ok(Some(Row { due: None, .. })) | Err(_)));
        self.replace_known(key, Some(Row { due: None, value: Bytes::new() }), None);
    }

    fn replace_known(&mut self, key: Key, old: Option<Row>, row: Option<Row>) -> Option<Row> {
        let Ok(old) = self.replace(key, row, |_, _, _| Ok::<_, Infallible>(old));
        old
    }

    /// `below` is asked for the old row only if that is not hot.
    fn replace<E>(
        &mut self,
        key: Key,
        row: Option<Row>,
        below: impl FnOnce(Option<&Layer>, Option<&Shelf>, &[u8]) -> Result<Option<Row>, E>,
    ) -> Result<Option<Row>, E> {
        let mut entry = match self.hot.rows.entry(key) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(free) => {
                let below = below(self.frozen.as_deref(), self.shelf.as_ref(), free.key())?;
                if below.is_none() && row.is_none() {
                    return Ok(None);
                }
                self.hot.value_bytes += value_len(&below);
                free.insert_entry(Slot::over(below))
            }
        };
        if !std::mem::replace(&mut entry.get_mut().dirty, true) {
            // `clone` would copy it a byte at a time.
            self.dirty.push(Key::from_slice(entry.key()));
        }
        if let Some(due) = row.as_ref().and_then(|row| row.due).filter(|due| *due <= self.cursor.0)
        {
            self.cursor = (due, Key::new());
        }
        self.hot.value_bytes += value_len(&row);
        let old = std::mem::replace(&mut entry.get_mut().row, row);
        self.hot.value_bytes -= value_len(&old);
        Ok(old)
    }

    /// Hands over what the log must learn: each row written, and `None` for each one removed.
    pub fn commit(&mut self, mut log: impl FnMut(&[u8], Option<&Row>)) {
        for key in &self.dirty {
            let Some(slot) = self.hot.rows.get_mut(key) else { continue };
            if slot.row.is_some() || slot.logged {
                log(key, slot.row.as_ref());
            }
            slot.mark(key, &mut self.hot.dues);
            slot.dirty = false;
            slot.logged = slot.row.is_some();
            if slot.row.is_none() && !slot.below {
                self.hot.rows.remove(key);
            }
        }
        self.dirty.clear();
    }

    /// Applies a change read back from the log. Doing so twice is harmless.
    pub fn replay(&mut self, key: &[u8], row: Option<Row>) -> Result<()> {
        self.set(Key::from_slice(key), row)?;
        self.commit(|_, _| {});
        Ok(())
    }

    pub fn next_due(&self) -> Timestamp {
        self.cursor.0
    }

    /// The keys of up to `limit` rows due by `until`, earliest first. Each must then be passed to
    /// `take_if_due`.
    pub fn due_keys(&mut self, until: Timestamp, limit: usize) -> Result<Vec<Key>> {
        let end = (until + LOOK_AHEAD, Key::new());
        if self.cursor >= end {
            return Ok(Vec::new());
        }
        for key in &self.dirty {
            if let Some(slot) = self.hot.rows.get_mut(key) {
                slot.mark(key, &mut self.hot.dues);
            }
        }
        let layers = [Some(&self.hot), self.frozen.as_deref()];
        let mut found = BTreeSet::new();
        // From each layer, the marks that no layer above cancels, and one more to find the next.
        let mut gather = |depth: usize, marks: &mut dyn Iterator<Item = Result<DueKey>>| {
            let mut taken = 0;
            for mark in marks {
                let mark = mark?;
                if layers[..depth].iter().flatten().any(|above| above.dues.contains_key(&mark)) {
                    continue;
                }
                taken += 1;
                let last = mark.0 > until || taken > limit;
                found.insert(mark);
                if last {
                    break;
                }
            }
            Ok(())
        };
        for (depth, layer) in layers.iter().flatten().enumerate() {
            let marks = layer.dues.range(&self.cursor..&end).filter(|(_, live)| **live);
            gather(depth, &mut marks.map(|(mark, _)| Ok(mark.clone())))?;
        }
        if let Some(shelf) = &self.shelf {
            gather(layers.len(), &mut shelf.dues(&self.cursor, &end))?;
        }

        let mut keys = Vec::new();
        self.cursor = end;
        for mark in found {
            if mark.0 > until || keys.len() == limit {
                self.cursor = mark;
                break;
            }
            keys.push(mark.1);
        }
        Ok(keys)
    }

    pub fn take_if_due(&mut self, key: &Key, until: Timestamp) -> Result<Option<Bytes>> {
        let row = self.get(key)?.filter(|row| row.due.is_some_and(|due| due <= until));
        Ok(row.and_then(|row| self.replace_known(key.clone(), Some(row), None)).map(|it| it.value))
    }

    /// Every row whose key starts with `prefix`, in key order. It walks all hot rows, so it is for
    /// small tables and rare occasions.
    pub fn scan(&self, prefix: &[u8]) -> Result<Vec<(Key, Row)>> {
        let mut rows = match &self.shelf {
            Some(shelf) => shelf.scan(prefix)?,
            None => BTreeMap::new(),
        };
        for layer in [self.frozen.as_deref(), Some(&self.hot)].into_iter().flatten() {
            for (key, slot) in layer.rows.iter().filter(|(key, _)| key.starts_with(prefix)) {
                match &slot.row {
                    Some(row) => rows.insert(key.clone(), row.clone()),
                    None => rows.remove(key),
                };
            }
        }
        Ok(rows.into_iter().collect())
    }

    pub fn is_empty(&self) -> Result<bool> {
        let layers = || [Some(&self.hot), self.frozen.as_deref()].into_iter().flatten();
        let is_live = |key: &[u8]| {
            layers().find_map(|layer| layer.rows.get(key)).is_none_or(|slot| slot.row.is_some())
        };
        if layers().flat_map(|layer| layer.rows.keys()).any(|key| is_live(key)) {
            return Ok(false);
        }
        for key in self.shelf.iter().flat_map(Shelf::keys) {
            if is_live(&key?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn has_uncommitted(&self) -> bool {
        !self.dirty.is_empty()
    }

    pub fn hot_bytes(&self) -> usize {
        self.hot.value_bytes + self.hot.rows.len() * ROW_OVERHEAD
    }
}

/// Quicker than growing a key, which checks where it is kept at each step.
#[inline]
pub(crate) fn join(start: &[u8], end: &[u8]) -> Key {
    let (mut inline, length) = ([0; INLINE_KEY], start.len() + end.len());
    let Some(room) = inline.get_mut(..length) else { return [start, end].concat().into() };
    room[..start.len()].copy_from_slice(start);
    room[start.len()..].copy_from_slice(end);
    Key::from_buf_and_len(inline, length)
}

fn get_below(frozen: Option<&Layer>, shelf: Option<&Shelf>, key: &[u8]) -> Result<Option<Row>> {
    match (frozen.and_then(|frozen| frozen.rows.get(key)), shelf) {
        (Some(slot), _) => Ok(slot.row.clone()),
        (None, Some(shelf)) => shelf.get(key),
        (None, None) => Ok(None),
    }
}

fn value_len(row: &Option<Row>) -> usize {
    row.as_ref().map_or(0, |row| row.value.len())
}
