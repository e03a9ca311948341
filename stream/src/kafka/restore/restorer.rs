//! The restore's thread: it settles each task's last commit, then replays its changelog.

use std::fmt::Display;
use std::iter::once;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Message, Offset};

use super::Restored;
use crate::error::During;
use crate::kafka::client::{self, HANGING_TIME, Log, SLICE};
use crate::kafka::mark::{Committed, HOLD};
use crate::kafka::shard::{self, Label};
use crate::kafka::{Shared, topics, transaction};
use crate::port::{Work, WorkSender};
use crate::store::{Checkpointer, Disk, Store};
use crate::topic::{Shard, TaskId};
use crate::{Error, Result, Timestamp};

/// Older local state could miss a removal. The margin is for the replay, and for clocks.
const TRUSTED_AGE: Duration = Duration::from_secs(1800);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// Few, since a row may be as large as a record.
const ROWS_PER_CHECK: u64 = 16;

pub(super) struct Restorer {
    pub shared: Arc<Shared>,
    pub disk: Disk,
    pub reader: BaseConsumer<Log>,
    /// Sees past open transactions, to the true end of a partition.
    pub dirty_reader: BaseConsumer<Log>,
    pub cancelled: Arc<AtomicBool>,
}

impl Restorer {
    pub fn run(self, tasks: Vec<TaskId>, results: &Sender<Result<Restored>>, worker: &WorkSender) {
        let report = |result| {
            // There is room for every result, and nobody listens after a cancel.
            results.send(result).ok();
            worker.send(Work::Wake);
        };
        if let Err(error) = self.restore_all(tasks, |restored| report(Ok(restored))) {
            report(Err(error));
        }
        client::close((self.reader, self.dirty_reader));
    }

    fn restore_all(&self, tasks: Vec<TaskId>, hand_over: impl Fn(Restored)) -> Result<()> {
        let mut held = Vec::new();
        for task in tasks {
            match self.restore(task)? {
                (restored, Duration::ZERO) => hand_over(restored),
                (restored, wait) => held.push((Instant::now() + wait, restored)),
            }
        }
        held.sort_unstable_by_key(|(until, _)| *until);
        for (until, restored) in held {
            while Instant::now() < until {
                self.pause()?;
            }
            hand_over(restored);
        }
        Ok(())
    }

    /// Also returns how much longer a socket of another node may act for the task.
    fn restore(&self, id: TaskId) -> Result<(Restored, Duration)> {
        let cluster = self.shared.cluster();
        let (input, changelog) = (cluster.input(&id), cluster.changelog(&id));
        let commit = self.last_commit(&id, &input)?;
        let (committed, mark) = (commit.position, commit.mark()?);
        let partitions = self.shared.topics.partitions(id.topic);
        if let Some(mark) = mark.filter(|mark| mark.partitions != partitions) {
            return Err(topics::count_changed(&input.0, partitions, mark.partitions));
        }
        let lineage = mark.map(|mark| mark.lineage);
        let (input_start, input_end) = self.bounds(&self.dirty_reader, &input)?;
        // Brokers forget the offset of a retired key, whose input was deleted as it was read.
        let can_retire = matches!(id.shard, Shard::Named(_));
        let position = committed.unwrap_or(if can_retire { input_start } else { 0 });
        if !(input_start..=input_end).contains(&position) {
            let what = format!("is at offset {position}, outside {input_start} to {input_end}");
            return Err(self.gap(&id, what));
        }

        // The last owner's transaction is decided, but the changelog may not show it yet.
        let (started_at, (_, end)) =
            (Timestamp::now(), self.bounds(&self.dirty_reader, &changelog)?);
        if let Some(logged) = mark.map(|mark| mark.logged).filter(|logged| *logged > end) {
            let what =
                format!("has lost its state, as {} ends at {end}, not {logged}", changelog.0);
            return Err(self.gap(&id, what));
        }
        let waiting_since = Instant::now();
        while end > 0 && self.bounds(&self.reader, &changelog)?.1 < end {
            if waiting_since.elapsed() >= HANGING_TIME {
                self.shared.log.hanging(&id, &changelog.0);
            }
            self.pause()?;
        }

        let (name, is_queue) = (id.to_string(), self.shared.topology.is_queued(id.topic));
        let found = self.disk.shelf_for(&name, is_queue)?.label()?;
        let trusted = found.as_deref().and_then(Label::decode).filter(|label| {
            // One offset is the marker of the last commit.
            let current = label.offset + 1 >= end;
            let fresh = Timestamp::now().since(label.as_of) < TRUSTED_AGE;
            Some(label.lineage) == lineage && label.offset <= end && (current || fresh)
        });
        if found.is_some() && trusted.is_none() {
            self.disk.discard(&name)?;
        }
        let mut store = Store::on(self.disk.shelf_for(&name, is_queue)?);
        let lineage = lineage.unwrap_or_else(|| fastrand::u64(..));
        let mut label = trusted.unwrap_or(Label { lineage, offset: 0, as_of: Timestamp::now() });
        let rows = match label.offset + 1 < end {
            true => self.replay(&changelog, &mut store, label)?,
            false => 0,
        };
        if committed.is_none() && rows > 0 && !(can_retire && store.is_empty()?) {
            return Err(self.gap(&id, "has state, but no committed offset"));
        }
        tracing::debug!("{id}: restored {rows} rows from offset {}", label.offset);
        (label.offset, label.as_of) = (end, started_at);

        // The cap is for a clock that is wrong.
        let now = Timestamp::now();
        let hold = mark.map_or(Duration::ZERO, |mark| mark.held_until.since(now).min(HOLD));
        let (held_until, wait) = match mark.map(|mark| mark.owner) {
            Some(owner) if owner == self.shared.switchboard.node && !hold.is_zero() => {
                (now + hold, Duration::ZERO)
            }
            _ => (Timestamp(0), hold),
        };
        Ok((Restored { id, store, label, position, input_end, held_until }, wait))
    }

    /// The broker withholds it while a transaction for this task is open, so no former owner can
    /// commit after this. One that died in a transaction is fenced, which aborts that at once.
    fn last_commit(&self, id: &TaskId, input: &(String, i32)) -> Result<Committed> {
        let wanted = client::position(&input.0, input.1, Offset::Invalid)?;
        let fetch = |reader| {
            Committed::fetch(reader, wanted.clone(), SLICE)?.pop().ok_or(KafkaError::Canceled)
        };
        let (mut withheld_since, mut has_fenced) = (None, false);
        loop {
            let error = match fetch(&self.reader) {
                Ok(commit) => return Ok(commit),
                Err(error) => error,
            };
            let activity = format_args!("waiting for the offset of {id}");
            tracing::debug!("{activity}: {error}");
            let asked_at = Instant::now();
            let earlier = self.insist(activity, || fetch(&self.dirty_reader))?;
            if asked_at.elapsed() >= SLICE {
                // The broker was away, rather than withholding.
                withheld_since = None;
                continue;
            }
            // A first failure may be no more than a new client's handshake.
            let may_fence = withheld_since.is_some() && !has_fenced;
            let left_behind = earlier.mark()?.filter(|mark| !mark.is_released && may_fence);
            if let Some(mark) = left_behind.filter(|it| it.owner != self.shared.switchboard.node) {
                tracing::info!("{id}: aborting the open transaction of node {:016x}", mark.owner);
                let patience = &mut || self.check();
                if let Err(error) = transaction::fence(&self.shared, id.topic, mark.owner, patience)
                {
                    // The broker's own timeout is left, which is no reason to drop the open tasks.
                    self.check()?;
                    self.shared.log.complain(error);
                }
                has_fenced = true;
            }
            if withheld_since.get_or_insert(asked_at).elapsed() >= HANGING_TIME {
                self.shared.log.hanging(id, "__consumer_offsets");
            }
            self.pause()?;
        }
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
