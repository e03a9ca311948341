//! An open task, with its place in its input and in its changelog.

use std::fmt::Display;
use std::time::Instant;

use bytes::Buf;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use super::Shared;
use super::commit::{Commit, DeadLetter};
use super::mark::{HOLD, Mark};
use super::packing::{self, Kind, Unpacked};
use super::restore::Restored;
use crate::port::{Registration, WorkSender};
use crate::stage::{Output, StageSpec};
use crate::store::Row;
use crate::task::{Arrival, Fault, Task};
use crate::topic::{self, TaskId};
use crate::{Error, FORMAT, Result, Timestamp, chunks};

/// Kept beside a checkpoint: how much of which changelog it holds.
#[derive(Clone, Copy)]
pub(super) struct Label {
    /// As in the task's [`Mark`].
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
    pub committed: i64,
    /// Makes the next commit happen even if it has no records.
    pub owes_commit: bool,
    is_in_commit: bool,
    /// What the next commit will say. Its hold is the one that this node had when the task opened.
    mark: Mark,
    pub opened_at: Instant,
    /// How far input had been read when that last changed, or there was none to read.
    pub progress: (i64, Instant),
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
        Restored { id, store, label, position, input_end, held_until }: Restored,
        worker: &WorkSender,
        output: &mut Output,
    ) -> Result<Self> {
        let registration = shared.switchboard.register_task(worker.clone());
        let mut task = Task::open(spec, registration.address, store, Timestamp::now(), output)?;
        task.partitions = shared.topics.partitions(spec.topic.name).max(1);
        shared.open_tasks.insert(id.clone(), worker.clone());
        let mark = Mark {
            lineage: label.lineage,
            partitions: shared.topics.partitions(spec.topic.name),
            owner: shared.switchboard.node,
            held_until,
            is_released: false,
            is_spent: false,
            logged: 0,
        };
        Ok(Self {
            shared,
            task,
            input: shared.cluster().input(&id),
            changelog: shared.cluster().changelog(&id),
            id,
            label,
            position,
            committed: 0,
            owes_commit: true,
            is_in_commit: false,
            mark,
            opened_at: Instant::now(),
            progress: (position, Instant::now()),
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
        let (unpacked, dead_before) = (packing::unpack(value), dead_letters.len());
        // A note is not read twice, committed or not, so heartbeats need no commit.
        self.owes_commit |= !matches!(unpacked, Unpacked::Items(Kind::Note, _));
        match unpacked {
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
        self.owes_commit |= dead_letters.len() > dead_before;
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

    pub fn set_spent(&mut self, is_spent: bool) {
        self.owes_commit |= std::mem::replace(&mut self.mark.is_spent, is_spent) != is_spent;
    }

    /// Adds this task's changes to a commit, with the position that has the broker check it.
    pub fn add_to(&mut self, commit: &mut Commit, index: usize) -> Result<()> {
        let is_drained = self.task.is_drained();
        if self.draining && is_drained && !self.mark.is_released {
            (self.mark.is_released, self.owes_commit) = (true, true);
        }
        self.is_in_commit = std::mem::take(&mut self.touched) || self.owes_commit;
        if !self.is_in_commit {
            return Ok(());
        }
        let changelog = commit.batch(self.changelog.0.clone(), Some(self.changelog.1));
        changelog.shard = Some(index);
        self.task.store.commit(|key, row| match row {
            Some(row) => changelog.add(key, |value| {
                value.push(FORMAT);
                row.encode(value);
            }),
            None => changelog.add(key, |_| {}),
        });
        self.mark.is_spent &= is_drained && changelog.is_empty();

        // Sockets act for a task only where it has a key to itself.
        let is_held = !is_drained && matches!(self.id.shard, topic::Shard::Named(_));
        let held_until = if is_held { Timestamp::now() + HOLD } else { self.mark.held_until };
        let metadata = Mark { held_until, logged: self.label.offset, ..self.mark }.encode();
        commit.add_position(&self.input, self.position, metadata, self.owes_commit)
    }

    /// The commit has happened, and has brought the changelog to `changelog_end` if it wrote there.
    pub fn commit_done(&mut self, changelog_end: Option<i64>, started_at: Timestamp) {
        // Only a commit shows that the task was still ours.
        if self.is_in_commit {
            self.label.as_of = started_at;
        }
        self.label.offset = changelog_end.unwrap_or(self.label.offset);
        self.owes_commit = false;
        if self.is_in_commit
            && std::mem::replace(&mut self.committed, self.position) < self.position
        {
            self.shared.topics.spend(&self.input, self.position);
        }
    }
}

impl Drop for Shard<'_> {
    fn drop(&mut self) {
        self.shared.open_tasks.remove(&self.id);
    }
}
