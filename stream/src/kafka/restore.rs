//! Brings tasks' state up to their last commit, on a thread of its own so that open tasks run on.

use std::fmt::Display;
use std::iter::once;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Message, Offset};

use super::Shared;
use super::client::{self, Log, SLICE};
use super::shard::{self, Label};
use crate::error::During;
use crate::port::{Work, WorkSender};
use crate::store::{Checkpointer, Disk, Store};
use crate::topic::TaskId;
use crate::{Error, Result, Timestamp};

/// How long a changelog remembers that a row was removed.
pub(super) const TOMBSTONE_RETENTION: Duration = Duration::from_secs(3600);
/// Older local state could miss a removal. The margin is for the replay, and for clocks.
const TRUSTED_AGE: Duration = Duration::from_secs(1800);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// Few, since a row may be as large as a record.
const ROWS_PER_CHECK: u64 = 16;

pub(super) struct Restored {
    pub id: TaskId,
    pub store: Store,
    pub label: Label,
    pub position: i64,
    pub input_end: i64,
}

/// A running restore. Dropping it cancels it.
pub(super) struct Restore {
    results: Receiver<Result<Restored>>,
    cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Restore {
    pub fn start(
        shared: Arc<Shared>,
        disk: Disk,
        group: String,
        tasks: Vec<TaskId>,
        worker: WorkSender,
    ) -> Result<Self> {
        let (sender, results) = crossbeam_channel::bounded(tasks.len());
        let cancelled = Arc::new(AtomicBool::new(false));
        let reader = |isolation| {
            let rules = [
                ("group.id", &*group),
                ("isolation.level", isolation),
                ("enable.partition.eof", "true"),
            ];
            shared.cluster().consumer(&[("fetch.wait.max.ms", "10")], &rules, shared.log.clone())
        };
        let (reader, dirty_reader) = (reader("read_committed")?, reader("read_uncommitted")?);
        let restorer =
            Restorer { shared, disk, reader, dirty_reader, cancelled: cancelled.clone() };
        let run = move || restorer.run(tasks, &sender, &worker);
        let thread = std::thread::Builder::new().name("restore".into()).spawn(run);
        Ok(Self { results, cancelled, thread: Some(thread.during("starting a restore")?) })
    }

    pub fn next(&self) -> Result<Option<Restored>> {
        self.results.try_recv().ok().transpose()
    }

    pub fn is_over(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished) && self.results.is_empty()
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
    }
}

struct Restorer {
    shared: Arc<Shared>,
    disk: Disk,
    reader: BaseConsumer<Log>,
    /// Sees past open transactions, to the true end of a partition.
    dirty_reader: BaseConsumer<Log>,
    cancelled: Arc<AtomicBool>,
}

impl Restorer {
    fn run(self, tasks: Vec<TaskId>, results: &Sender<Result<Restored>>, worker: &WorkSender) {
        for task in tasks {
            let restored = self.restore(task);
            let failed = restored.is_err();
            let unwanted = results.send(restored).is_err();
            worker.send(Work::Wake);
            if failed || unwanted {
                break;
            }
        }
        client::close((self.reader, self.dirty_reader));
    }

    fn restore(&self, id: TaskId) -> Result<Restored> {
        let cluster = self.shared.cluster();
        let (input, changelog) = (cluster.input(&id), cluster.changelog(&id));
        let (committed, lineage) = self.committed(&id, &input)?;
        let position = committed.unwrap_or(0);
        let (input_start, input_end) = self.bounds(&self.dirty_reader, &input)?;
        if !(input_start..=input_end).contains(&position) {
            let what = format!("is at offset {position}, outside {input_start} to {input_end}");
            return Err(self.gap(&id, what));
        }

        // The last owner's transaction is decided, but the changelog may not show it yet.
        let (_, end) = self.bounds(&self.dirty_reader, &changelog)?;
        while self.bounds(&self.reader, &changelog)?.1 < end {
            self.pause()?;
        }

        let name = id.to_string();
        let found = self.disk.shelf(&name)?.label()?;
        let trusted = found.as_deref().and_then(Label::decode).filter(|label| {
            // One offset is the marker of the last commit.
            let current = label.offset + 1 >= end;
            let fresh = Timestamp::now().since(label.as_of) < TRUSTED_AGE;
            Some(label.lineage) == lineage && label.offset <= end && (current || fresh)
        });
        if found.is_some() && trusted.is_none() {
            self.disk.discard(&name)?;
        }
        let mut store = Store::on(self.disk.shelf(&name)?);
        let lineage = lineage.unwrap_or_else(|| fastrand::u64(..));
        let mut label = trusted.unwrap_or(Label { lineage, offset: 0, as_of: Timestamp::now() });
        let rows = match label.offset + 1 < end {
            true => self.replay(&changelog, &mut store, label)?,
            false => 0,
        };
        if committed.is_none() && rows > 0 {
            return Err(self.gap(&id, "has state, but no committed offset"));
        }
        tracing::debug!("{id}: restored {rows} rows from offset {}", label.offset);
        label.offset = end;
        Ok(Restored { id, store, label, position, input_end })
    }

    /// The input position and lineage of the last commit. The broker withholds them while a
    /// transaction for this task is open, so no former owner can commit after this.
    fn committed(&self, id: &TaskId, input: &(String, i32)) -> Result<(Option<i64>, Option<u64>)> {
        let wanted = client::position(&input.0, input.1, Offset::Invalid)?;
        let (offset, metadata) =
            self.insist(format_args!("waiting for the offset of {id}"), || {
                let found = self.reader.committed_offsets(wanted.clone(), SLICE)?;
                let found = found.find_partition(&input.0, input.1).ok_or(KafkaError::Canceled)?;
                found.error().map(|()| (found.offset(), found.metadata().to_owned()))
            })?;
        Ok((offset.to_raw().filter(|offset| *offset >= 0), shard::read_lineage(id, &metadata)?))
    }

    fn bounds(&self, reader: &BaseConsumer<Log>, at: &(String, i32)) -> Result<(i64, i64)> {
        let activity = format_args!("waiting for the end of {}", at.0);
        self.insist(activity, || reader.fetch_watermarks(&at.0, at.1, SLICE))
    }

    /// Applies the changelog from the label's offset to its end, and counts the rows.
    fn replay(
        &self,
        changelog: &(String, i32),
        store: &mut Store,
        mut label: Label,
    ) -> Result<u64> {
        let (topic, partition) = changelog;
        let start = client::position(topic, *partition, Offset::Offset(label.offset))?;
        self.reader.assign(&start).during("opening a changelog")?;
        let mut checkpointer = Checkpointer::new(self.disk.clone());
        let mut rows = 0;
        loop {
            self.check()?;
            let record = match self.reader.poll(RETRY_PAUSE) {
                Some(Ok(record)) => record,
                Some(Err(KafkaError::PartitionEOF(_))) => break,
                Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                    return Err(Error::Fatal(format!(
                        "{topic} has lost records, and with them stored state; its cleanup.policy \
                         must be compact. Move to a new kafka.topic_prefix"
                    )));
                }
                // The client has logged it, and tries again by itself.
                Some(Err(_)) | None => continue,
            };
            let place = format_args!("offset {} of {topic}", record.offset());
            let key = record.key().ok_or_else(|| Error::damaged(place))?;
            store.replay(
                key,
                record.payload().map(|row| shard::read_row(place, row)).transpose()?,
            )?;
            rows += 1;
            if rows % ROWS_PER_CHECK == 0 && checkpointer.poll(once(&mut *store))? {
                label.offset = record.offset() + 1;
                checkpointer.start(once((&mut *store, label.encode())), || Ok(()))?;
            }
        }
        self.reader.unassign().during("closing a changelog")?;
        checkpointer.finish(once(store))?;
        Ok(rows)
    }

    fn insist<T>(&self, activity: impl Display, call: impl Fn() -> KafkaResult<T>) -> Result<T> {
        // A new topic's leader, or a new group's coordinator, takes a moment to appear.
        const QUIET_TRIES: u32 = 20;
        let mut tries = 0;
        loop {
            self.check()?;
            match call() {
                Ok(answer) => return Ok(answer),
                Err(error) if tries >= QUIET_TRIES => {
                    self.shared.log.complain(format_args!("{activity}: {error}"));
                }
                Err(_) => tries += 1,
            }
            self.pause()?;
        }
    }

    /// Waits a little, and lets the clients log what they have queued.
    fn pause(&self) -> Result<()> {
        for reader in [&self.reader, &self.dirty_reader] {
            while reader.poll(RETRY_PAUSE / 2).is_some() {}
        }
        self.check()
    }

    fn check(&self) -> Result<()> {
        match self.cancelled.load(Ordering::Relaxed) {
            true => Err(Error::Interrupted("the restore was cancelled".into())),
            false => Ok(()),
        }
    }

    fn gap(&self, id: &TaskId, what: impl Display) -> Error {
        let cluster = self.shared.cluster();
        let ((topic, partition), group) = (cluster.input(id), cluster.name(id.topic));
        Error::Fatal(format!(
            "partition {partition} of {topic} {what}: Kafka has dropped records, or the offsets of \
             the group {group}. To go on from the oldest record kept, stop all nodes and run \
             kafka-consumer-groups --group {group} --topic {topic}:{partition} --reset-offsets \
             --to-earliest --execute"
        ))
    }
}
