//! An open task's loop: take what has arrived, commit, hear of the commit, post.

use std::time::Duration;

use bytes::Bytes;

use super::log::{Partition, Place};
use super::{Cluster, Flaw, Report, Step};
use crate::stage::Output;
use crate::store::{Key, Row, Store};
use crate::task::{Arrival, Fault, Task};
use crate::{Address, Result, Timestamp};

/// Small, so that timers often meet unread input.
const LARGEST_BATCH: usize = 8;
/// How often to look again at rows that are due but held back.
const RECHECK: Duration = Duration::from_millis(50);

pub(super) struct Worker {
    task: Task,
    generation: u64,
    position: usize,
    end_at_restore: usize,
    /// When the last entry that was read was written.
    input_time: Timestamp,
    notes: Vec<Bytes>,
    output: Output,
    drain_until: Option<Timestamp>,
    phase: Phase,
    /// When the phase ends.
    busy_until: Timestamp,
    /// The latest step that its timers have asked for.
    alarm: Timestamp,
}

enum Phase {
    Working,
    Committing {
        rows: Vec<(Key, Option<Row>)>,
        is_last: bool,
    },
    /// The log has the commit, and the node has yet to hear so.
    Committed {
        is_last: bool,
    },
}

impl Worker {
    pub fn address(&self) -> Address {
        self.task.address
    }

    pub fn owns(&self, partition: &Partition) -> bool {
        self.generation == partition.generation
    }

    pub fn is_committing(&self) -> bool {
        !matches!(self.phase, Phase::Working)
    }

    /// Runs the stage on its notes, on up to `batch` entries, and on its timers.
    fn run(&mut self, partition: &Partition, batch: usize, now: Timestamp) -> Result<()> {
        let Self { task, output, .. } = self;
        for note in self.notes.drain(..) {
            task.receive(Arrival::Note(note), now, output).map_err(Fault::into_error)?;
        }
        let unread = partition.entries[self.position..].iter().take(batch);
        for entry in unread.take_while(|entry| entry.fetched_at <= now) {
            let is_stale = entry.is_note && self.position < self.end_at_restore;
            if !is_stale {
                let arrival = if entry.is_note { Arrival::Note } else { Arrival::Input };
                task.receive(arrival(entry.value.clone()), now, output)
                    .map_err(Fault::into_error)?;
            }
            self.position += 1;
            self.input_time = entry.written_at;
        }
        let is_lagging = self.position < partition.entries.len();
        task.fire(if is_lagging { self.input_time } else { now }, now, output)?;
        task.flush(now, output)
    }

    fn wake_at(&self, partition: &Partition, now: Timestamp) -> Timestamp {
        let timers = match partition.entries.get(self.position) {
            Some(_) if partition.is_revoked => now + RECHECK,
            Some(entry) => entry.fetched_at,
            None => self.task.next_due(),
        };
        timers.min(self.task.next_flush()).min(self.drain_until.unwrap_or(timers))
    }
}

impl Cluster {
    pub(super) fn hand(&mut self, node: usize, place: Place, note: Bytes) {
        let worker = self.nodes[node].workers.get_mut(&place).expect("the task is open");
        worker.notes.push(note);
        if !worker.is_committing() {
            self.schedule(self.now, Step::Work { node, place });
        }
    }

    /// A node that is frozen or cut off is woken again when that ends.
    pub(super) fn work(&mut self, node: usize, place: Place) {
        let it = &mut self.nodes[node];
        let Some(worker) = it.workers.get(&place) else { return self.open(node, place) };
        let is_stuck = worker.is_committing() && it.is_cut_off;
        if it.is_frozen || self.now < worker.busy_until || is_stuck {
            return;
        }
        let mut worker = it.workers.remove(&place).expect("just found");
        let stays = match std::mem::replace(&mut worker.phase, Phase::Working) {
            Phase::Working => {
                self.prepare(node, place, &mut worker);
                true
            }
            Phase::Committing { rows, is_last } => {
                worker.phase = Phase::Committed { is_last };
                self.commit(node, place, &mut worker, rows)
            }
            Phase::Committed { is_last } => {
                self.post_notes(node, &mut worker);
                if !is_last {
                    self.prepare(node, place, &mut worker);
                } else if worker.owns(&self.log.partitions[place]) {
                    self.release(node, place);
                }
                !is_last
            }
        };
        match stays {
            true => drop(self.nodes[node].workers.insert(place, worker)),
            false => self.finish_stop(node),
        }
    }

    fn open(&mut self, node: usize, place: Place) {
        let (it, partition) = (&self.nodes[node], &self.log.partitions[place]);
        if partition.owner != Some(node) || !it.is_in_touch() || it.is_stopping {
            return;
        }
        if partition.is_revoked && self.now >= it.leased_until {
            return self.release(node, place);
        }
        let address = self.address(node);
        let (it, partition) = (&mut self.nodes[node], &self.log.partitions[place]);
        let spec = it.topology.as_ref().and_then(|topology| topology.find(partition.id.topic));
        let (mut store, mut output) = (Store::default(), Output::default());
        for (key, row) in &partition.rows {
            store.replay(key, Some(row.clone())).expect("rows in memory");
        }
        let spec = spec.expect("no stage reads the topic");
        let task = Task::open(spec, address, store, self.now, &mut output);
        let worker = Worker {
            task: task.expect("a stage failed to open"),
            generation: partition.generation,
            position: partition.position,
            end_at_restore: partition.entries.len(),
            input_time: Timestamp(0),
            notes: Vec::new(),
            output,
            drain_until: None,
            phase: Phase::Working,
            busy_until: self.now,
            alarm: self.now,
        };
        it.workers.insert(place, worker);
        self.reports.push(Report::Opened { node, task: partition.id.to_string() });
        self.schedule(self.now, Step::Work { node, place });
    }

    /// Runs the stage, and then starts a commit or sleeps.
    fn prepare(&mut self, node: usize, place: Place, worker: &mut Worker) {
        let (it, partition, now) = (&self.nodes[node], &self.log.partitions[place], self.now);
        let is_cut_off = it.is_cut_off;
        let may_release = worker.owns(partition) && !is_cut_off && now >= it.leased_until;
        let is_revoked = partition.is_revoked && may_release;
        if (is_revoked || it.is_stopping) && worker.drain_until.is_none() {
            worker.drain_until = Some(now + self.settings.drain_timeout);
            worker.task.drain(now, &mut worker.output);
        }
        // Nothing is fetched while the group waits for a drain.
        let batch = if is_revoked || is_cut_off { 0 } else { self.rng.usize(1..=LARGEST_BATCH) };
        let position = worker.position;
        worker.run(partition, batch, now).expect("a stage failed");
        let is_last = worker.drain_until.is_some_and(|at| worker.task.is_drained() || at <= now);
        if is_last && !worker.task.is_drained() {
            self.reports.push(Report::Undrained { node, task: partition.id.to_string() });
        }
        let mut rows = Vec::new();
        worker.task.store.commit(|key, row| rows.push((Key::from_slice(key), row.cloned())));

        // Nothing waits on a lazy stage, so a model may leave one out.
        worker.output.records.retain(|(to, _)| !to.topic.lazy || self.log.find(to).is_some());
        let Output { records, published, .. } = &worker.output;
        let is_same = rows.is_empty() && records.is_empty() && published.is_empty();
        let has_news = !is_same || worker.position != position || is_last;
        if self.has(Flaw::NotesBeforeCommit) || self.has(Flaw::UncheckedNotes) && !has_news {
            self.post_notes(node, worker);
        }
        if has_news || !worker.output.posts.is_empty() {
            worker.phase = Phase::Committing { rows, is_last };
            return self.await_log(node, place, worker);
        }
        let soonest = now + if is_cut_off { RECHECK } else { Duration::from_millis(1) };
        let at = worker.wake_at(&self.log.partitions[place], now).max(soonest);
        if worker.alarm <= now || at < worker.alarm {
            worker.alarm = at;
            self.schedule(at, Step::Work { node, place });
        }
    }

    /// Returns whether the log took the commit.
    fn commit(
        &mut self,
        node: usize,
        place: Place,
        worker: &mut Worker,
        mut rows: Vec<(Key, Option<Row>)>,
    ) -> bool {
        if self.has(Flaw::LosesRows) && self.chance(0.1) {
            rows.pop();
        }
        let is_checked = !self.has(Flaw::NoFencing);
        let partition = &mut self.log.partitions[place];
        if is_checked && !worker.owns(partition) {
            self.reports.push(Report::Fenced { node, task: partition.id.to_string() });
            return false;
        }
        partition.position = worker.position;
        for (key, row) in rows {
            match row {
                Some(row) => partition.rows.insert(key, row),
                None => partition.rows.remove(&key),
            };
        }
        let Output { records, published, .. } = &mut worker.output;
        records.drain(..).for_each(|(to, record)| self.emit(&to, record.encoded().into()));
        let values = published.topics().flat_map(|(_, values)| crate::chunks::all(values));
        self.reports.extend(values.map(|value| Report::Published(value.to_vec().into())));
        published.clear();
        self.await_log(node, place, worker);
        true
    }

    fn await_log(&mut self, node: usize, place: Place, worker: &mut Worker) {
        worker.busy_until = self.after_trip();
        self.schedule(worker.busy_until, Step::Work { node, place });
    }

    fn post_notes(&mut self, node: usize, worker: &mut Worker) {
        worker.output.posts.drain(..).for_each(|(to, note)| self.post(node, to, note));
    }
}
