//! An open task, with its place in its input and in its changelog.

use std::fmt::Display;

use bytes::Buf;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use super::Shared;
use super::commit::{Commit, DeadLetter};
use super::packing::{self, Kind, Unpacked};
use super::restore::Restored;
use crate::port::{Registration, WorkSender};
use crate::stage::{Output, StageSpec};
use crate::store::Row;
use crate::task::{Arrival, Fault, Task};
use crate::topic::TaskId;
use crate::{Error, FORMAT, Result, Timestamp, chunks};

/// Kept beside a checkpoint: how much of which changelog it holds.
#[derive(Clone, Copy)]
pub(super) struct Label {
    /// Chosen by the task's first owner and committed with every offset. It tells this task from
    /// one of the same name in another cluster, or in topics that were made again.
    pub lineage: u64,
    /// The first offset not applied.
    pub offset: i64,
    /// Every removal from `offset` on was still in the changelog at this time.
    pub as_of: Timestamp,
}

impl Label {
    pub fn encode(&self) -> Vec<u8> {
        [self.lineage.to_be_bytes(), self.offset.to_be_bytes(), self.as_of.0.to_be_bytes()].concat()
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        Some(Self {
            lineage: bytes.try_get_u64().ok()?,
            offset: bytes.try_get_i64().ok()?,
            as_of: Timestamp(bytes.try_get_u64().ok()?),
        })
    }
}

/// `None` for an offset that was never committed, or that an operator has set.
pub(super) fn read_lineage(task: &TaskId, metadata: &str) -> Result<Option<u64>> {
    let Some((format, lineage)) = metadata.split_once(':') else { return Ok(None) };
    match format.parse::<u64>() {
        Ok(format) if format > FORMAT.into() => {
            Err(Error::newer_format(format_args!("the last commit of {task}"), format))
        }
        _ => Ok(u64::from_str_radix(lineage, 16).ok()),
    }
}

pub(super) fn read_row(place: impl Display, value: &[u8]) -> Result<Row> {
    match value {
        [format, ..] if *format > FORMAT => Err(Error::newer_format(place, format)),
        [FORMAT, row @ ..] => Row::decode(row).ok_or_else(|| Error::damaged(place)),
        _ => Err(Error::damaged(place)),
    }
}

pub(super) struct Shard<'a> {
    shared: &'a Shared,
    pub id: TaskId,
    pub task: Task,
    pub input: (String, i32),
    pub changelog: (String, i32),
    pub label: Label,
    /// The next offset to read.
    pub position: i64,
    /// `None` makes the next commit happen even if it is empty.
    pub committed: Option<i64>,
    pub end_at_restore: i64,
    /// When the last record that was read was written.
    pub input_time: Timestamp,
    /// The stage has been called since the last commit.
    pub touched: bool,
    /// Input was unread when rows were last due.
    pub lagging: bool,
    pub draining: bool,
    _registration: Registration,
}

impl<'a> Shard<'a> {
    pub fn open(
        shared: &'a Shared,
        spec: &StageSpec,
        Restored { id, store, label, position, input_end }: Restored,
        worker: &WorkSender,
        output: &mut Output,
    ) -> Result<Self> {
        let registration = shared.switchboard.register_task(worker.clone());
        let task = Task::open(spec, registration.address, store, Timestamp::now(), output)?;
        shared.open_tasks.insert(id.clone(), worker.clone());
        Ok(Self {
            shared,
            task,
            input: shared.cluster().input(&id),
            changelog: shared.cluster().changelog(&id),
            id,
            label,
            position,
            committed: None,
            end_at_restore: input_end,
            input_time: Timestamp(0),
            touched: true,
            lagging: false,
            draining: false,
            _registration: registration,
        })
    }

    pub fn read(
        &mut self,
        record: &BorrowedMessage,
        output: &mut Output,
        dead_letters: &mut Vec<DeadLetter>,
    ) -> Result<()> {
        let (offset, value) = (record.offset(), record.payload().unwrap_or_default());
        if offset < self.position {
            return Ok(());
        }
        let ((topic, partition), now) = (&self.input, Timestamp::now());
        let place = || format!("{topic}:{partition}@{offset}");
        match packing::unpack(value) {
            // Its socket may be long gone, and would be waited for. One that is there asks again.
            Unpacked::Items(Kind::Note, _) if offset < self.end_at_restore => {}
            Unpacked::Items(kind @ (Kind::Input | Kind::Note), items) => {
                let arrival = if kind == Kind::Input { Arrival::Input } else { Arrival::Note };
                for item in items {
                    match self.task.receive(arrival(item.clone()), now, output) {
                        Ok(()) => {}
                        Err(Fault::Failed(error)) => return Err(error),
                        Err(Fault::Unreadable(_)) => {
                            let mut value = packing::empty(kind);
                            chunks::put(&mut value, &item);
                            dead_letters.push(DeadLetter { origin: place(), value });
                        }
                    }
                }
            }
            Unpacked::Newer(format) => {
                return Err(Error::newer_format(format_args!("the record {}", place()), format));
            }
            Unpacked::Items(Kind::Post, _) | Unpacked::Unreadable => {
                dead_letters.push(DeadLetter { origin: place(), value: value.into() });
            }
        }
        self.position = offset + 1;
        let written_at = record.timestamp().to_millis().and_then(|ms| ms.try_into().ok());
        self.input_time = self.input_time.max(written_at.map_or(now, Timestamp).min(now));
        Ok(())
    }

    pub fn drain(&mut self, output: &mut Output) {
        if !std::mem::replace(&mut self.draining, true) {
            self.task.drain(Timestamp::now(), output);
        }
    }

    /// Adds this task's changes to a commit, with the position that has the broker check it.
    pub fn add_to(&mut self, commit: &mut Commit, index: usize) -> Result<()> {
        let moved = self.committed != Some(self.position);
        if !std::mem::take(&mut self.touched) && !moved {
            return Ok(());
        }
        let metadata = format!("{FORMAT}:{:016x}", self.label.lineage);
        commit.add_position(&self.input, self.position, metadata, moved)?;
        let changelog = commit.batch(self.changelog.0.clone(), Some(self.changelog.1));
        changelog.shard = Some(index);
        self.task.store.commit(|key, row| match row {
            Some(row) => changelog.add(key, |value| {
                value.push(FORMAT);
                row.encode(value);
            }),
            None => changelog.add(key, |_| {}),
        });
        Ok(())
    }
}

impl Drop for Shard<'_> {
    fn drop(&mut self) {
        self.shared.open_tasks.remove(&self.id);
    }
}
