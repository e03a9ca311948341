//! The commit loop: take what has arrived, run it through the stages, sync, answer.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Shared;
use super::commit::Commit;
use super::storage::{Room, Storage};
use super::writer::Writer;
use crate::engine::Inbox;
use crate::error::During;
use crate::port::{Payload, Registration, Reply, Storing, Work};
use crate::stage::Output;
use crate::store::Store;
use crate::task::{Arrival, Fault, Task};
use crate::topic::TaskId;
use crate::{Error, Result, TaskStatus, Timestamp};

/// A commit takes no more work once it has this much, so that it fits the log's reserve.
const BATCH_BYTES: usize = 1 << 20;
/// A commit of this size goes to the writer. A smaller one is answered sooner without the detour.
const WRITER_BYTES: usize = 16 << 10;
/// This many records are passed on without waiting for the commit's end, while they are in the cache.
const FORWARD_RECORDS: usize = 64;
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Runs from the last commit until told to stop.
pub(super) fn run(shared: &Shared, inbox: &mut Inbox) -> Result<()> {
    let (storage, stores) = Storage::open(shared)?;
    let storage = &Mutex::new(storage);
    std::thread::scope(|scope| {
        let mut worker = Worker {
            shared,
            inbox,
            storage,
            writer: Writer::start(scope, shared, storage)?,
            room: Room::Plenty,
            tasks: Vec::new(),
            index: foldhash::HashMap::default(),
            held: VecDeque::new(),
            output: Output::new(&shared.topology),
            commit: Commit::default(),
        };
        for (name, store) in stores {
            worker.open_task(shared.topology.parse_task(&name)?, store, Timestamp::now())?;
        }
        worker.check_room()?;
        while !worker.inbox.stopping {
            worker.step(LONGEST_SLEEP)?;
        }
        worker.stop()
    })
}

struct Open {
    name: String,
    task: Task,
    _registration: Registration,
}

struct Worker<'a> {
    shared: &'a Shared,
    inbox: &'a mut Inbox,
    /// The writer holds it while it is busy.
    storage: &'a Mutex<Storage>,
    writer: Writer,
    room: Room,
    tasks: Vec<Open>,
    index: foldhash::HashMap<TaskId, usize>,
    /// Notes that arrived while a write was being retried.
    held: VecDeque<Work>,
    output: Output,
    /// The one being made.
    commit: Commit,
}

impl Worker<'_> {
    fn step(&mut self, longest_sleep: Duration) -> Result<()> {
        let tasks = self.tasks.iter().map(|open| open.task.next_due().min(open.task.next_flush()));
        let sleep = tasks.min().map_or(longest_sleep, |at| at.since(Timestamp::now()));
        let mut work = self.next_work(sleep.min(longest_sleep));

        if !self.writer.has_commit() {
            self.check_room()?;
        }
        let mut bytes = 0;
        while let Some(next) = work {
            // Read anew each time, so that no stage sees a record before the time it was made.
            bytes += self.handle(next, Timestamp::now())?;
            // The commit cannot end before the last is written, so it grows until then.
            let wait = if self.writer.is_busy() { LONGEST_SLEEP } else { Duration::ZERO };
            work = if bytes < BATCH_BYTES { self.next_work(wait) } else { None };
        }
        let now = Timestamp::now();
        for open in &mut self.tasks {
            open.task.fire(now, now, &mut self.output)?;
        }
        loop {
            self.forward(now)?;
            for open in &mut self.tasks {
                open.task.flush(now, &mut self.output)?;
            }
            if self.output.records.is_empty() {
                break;
            }
        }
        self.commit()
    }

    fn next_work(&mut self, wait: Duration) -> Option<Work> {
        self.held.pop_front().or_else(|| self.inbox.next(wait))
    }

    fn check_room(&mut self) -> Result<()> {
        let room = self.storage.lock().room()?;
        if room != self.room {
            let dir = self.shared.settings.data_dir.display();
            match room {
                Room::Plenty => tracing::info!("{dir} has room again: accepting messages"),
                Room::Low => tracing::warn!(
                    "{dir} has less free space than node.min_free_disk: refusing new messages"
                ),
                Room::Full => tracing::warn!("{dir} is full: refusing messages and receipts"),
            }
            self.room = room;
        }
        self.shared.ready.store(room == Room::Plenty, Ordering::Relaxed);
        Ok(())
    }

    /// Returns roughly how many bytes the work brought.
    fn handle(&mut self, work: Work, now: Timestamp) -> Result<usize> {
        let (task, note) = match work {
            Work::Store(stores, reply) => return self.accept(stores, reply, now),
            Work::Tell(id, note) => (Some(self.task(id, now)?), note),
            Work::Post(to, note) => {
                self.inbox.has_unrecorded = true;
                (self.tasks.iter().position(|open| open.task.address == to), note)
            }
            Work::Wake | Work::Stop => return Ok(0),
        };
        let bytes = note.len();
        if let Some(task) = task {
            self.receive(task, Arrival::Note(note), now)?;
        }
        Ok(bytes)
    }

    fn accept(&mut self, mut stores: Vec<Storing>, reply: Reply, now: Timestamp) -> Result<usize> {
        if self.room != Room::Plenty {
            let refused =
                |store: &mut Storing| self.room == Room::Full || store.target.topic.intake;
            reply.refuse(&stores.extract_if(.., refused).collect::<Vec<_>>());
        }
        self.commit.answers.push((reply, stores.iter().map(|store| store.ticket).collect()));
        let mut bytes = 0;
        for Storing { target, record, .. } in stores {
            let (length, arrival) = match record {
                Payload::Encoded(record) => (record.len(), Arrival::Input(record)),
                Payload::Whole(record, length) => (length, Arrival::Emitted(record)),
            };
            bytes += length;
            let task = self.task(target.into_task(1), now)?;
            self.receive(task, arrival, now)?;
        }
        if self.output.records.len() >= FORWARD_RECORDS {
            self.forward(now)?;
        }
        Ok(bytes)
    }

    /// Passes records from stage to stage until none is left.
    fn forward(&mut self, now: Timestamp) -> Result<()> {
        while !self.output.records.is_empty() {
            for (target, record) in std::mem::take(&mut self.output.records) {
                let task = self.task(target.into_task(1), now)?;
                self.receive(task, Arrival::Emitted(record), now)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self, task: usize, arrival: Arrival, now: Timestamp) -> Result<()> {
        self.tasks[task].task.receive(arrival, now, &mut self.output).map_err(Fault::into_error)
    }

    fn task(&mut self, id: TaskId, now: Timestamp) -> Result<usize> {
        if let Some(task) = self.index.get(&id) {
            return Ok(*task);
        }
        let is_queue = self.shared.topology.is_queued(id.topic);
        let store = self.storage.lock().new_store(&id.to_string(), is_queue)?;
        self.open_task(id, store, now)
    }

    fn open_task(&mut self, id: TaskId, store: Store, now: Timestamp) -> Result<usize> {
        let spec = self.shared.topology.find(id.topic);
        let spec = spec.ok_or_else(|| Error::Fatal(format!("no stage reads {}", id.topic)))?;
        let registration = self.shared.switchboard.register_task(self.inbox.sender.clone());
        let task = Task::open(spec, registration.address, store, now, &mut self.output)?;
        self.tasks.push(Open { name: id.to_string(), task, _registration: registration });
        self.shared.tasks.lock().push(TaskStatus { name: id.to_string(), is_open: true, lag: 0 });
        self.index.insert(id, self.tasks.len() - 1);
        Ok(self.tasks.len() - 1)
    }

    /// Ends the commit. The one before must be written first, since this one's work rests on it.
    fn commit(&mut self) -> Result<()> {
        let mut next = Commit::default();
        if let Some(last) = self.writer.take_back() {
            next = last;
            self.insist(&mut next)?;
            self.check_room()?;
        }
        let mut commit = std::mem::replace(&mut self.commit, next);
        for open in &mut self.tasks {
            commit.add_changes(&open.name, &mut open.task.store);
        }
        std::mem::swap(&mut commit.published, &mut self.output.published);
        std::mem::swap(&mut commit.posts, &mut self.output.posts);
        self.inbox.has_unrecorded |= commit.is_unrecorded();

        let is_routine = self.room == Room::Plenty
            && !self.inbox.stopping
            && !self.storage.lock().needs_tending(&stores(&mut self.tasks));
        if is_routine && commit.bytes() >= WRITER_BYTES {
            self.writer.give(commit);
            return Ok(());
        }
        let written = self.insist(&mut commit);
        self.inbox.has_unrecorded = commit.is_unrecorded() || !self.held.is_empty();
        written?;
        self.commit = commit;
        self.storage.lock().tend(&mut stores(&mut self.tasks))
    }

    /// Repeats a write until it works, refusing new records meanwhile. Giving up would forget what
    /// the links have sent since the last commit, and they would send it again.
    fn insist(&mut self, commit: &mut Commit) -> Result<()> {
        let (mut stopping_since, patience) = (None, self.shared.settings.drain_timeout);
        loop {
            let can_wait = !self.inbox.stopping
                || stopping_since.get_or_insert_with(Instant::now).elapsed() < patience;
            let written = commit.write(&mut self.storage.lock(), &self.shared.switchboard);
            match written {
                Err(error) if can_wait => {
                    if self.shared.ready.swap(false, Ordering::Relaxed) || self.room != Room::Full {
                        tracing::warn!("cannot write a commit: {error}; retrying");
                        self.room = Room::Full;
                    }
                    self.held.extend(self.inbox.turn_away(RETRY_PAUSE));
                }
                written => return written.during("writing a commit"),
            }
        }
    }

    fn stop(mut self) -> Result<()> {
        let deadline = Instant::now() + self.shared.settings.drain_timeout;
        // The last records may open more tasks, and those must drain too.
        let mut asked = 0;
        while asked < self.tasks.len() || !self.tasks.iter().all(|open| open.task.is_drained()) {
            for open in &mut self.tasks[asked..] {
                open.task.drain(Timestamp::now(), &mut self.output);
            }
            asked = self.tasks.len();
            self.step(deadline.saturating_duration_since(Instant::now()).min(LONGEST_SLEEP))?;
            if Instant::now() >= deadline {
                break;
            }
        }
        self.storage.lock().close(&mut stores(&mut self.tasks))
    }
}

fn stores(tasks: &mut [Open]) -> Vec<&mut Store> {
    tasks.iter_mut().map(|open| &mut open.task.store).collect()
}
