//! The commit loop: take what has arrived, run it through the stages, sync, answer.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Shared;
use super::commit::Builder;
use super::storage::{Room, Storage};
use crate::engine::Inbox;
use crate::error::During;
use crate::port::{Registration, Reply, Storing, Work};
use crate::stage::Output;
use crate::store::Store;
use crate::task::{Arrival, Fault, Task};
use crate::topic::TaskId;
use crate::{Error, Result, Signal, TaskStatus, Timestamp};

/// A commit takes no more work once it has this much, so that it fits the log's reserve.
const BATCH_BYTES: usize = 1 << 20;
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Runs from the last commit until told to stop.
pub(super) fn run(shared: &Shared, inbox: &mut Inbox) -> Result<()> {
    let (storage, stores) = Storage::open(shared)?;
    let mut worker = Worker {
        shared,
        inbox,
        storage,
        room: Room::Plenty,
        tasks: Vec::new(),
        index: foldhash::HashMap::default(),
        held: VecDeque::new(),
        output: Output::new(&shared.topology),
        answers: Vec::new(),
        builder: Builder::default(),
    };
    for (name, store) in stores {
        worker.open_task(shared.topology.parse_task(&name)?, store, Timestamp::now())?;
    }
    worker.check_room()?;
    while !worker.inbox.stopping {
        worker.step(LONGEST_SLEEP)?;
    }
    worker.stop()
}

struct Open {
    name: String,
    task: Task,
    _registration: Registration,
}

struct Worker<'a> {
    shared: &'a Shared,
    inbox: &'a mut Inbox,
    storage: Storage,
    room: Room,
    tasks: Vec<Open>,
    index: foldhash::HashMap<TaskId, usize>,
    /// Notes that arrived while a write was being retried.
    held: VecDeque<Work>,
    output: Output,
    answers: Vec<(Reply, Vec<u64>)>,
    builder: Builder,
}

impl Worker<'_> {
    fn step(&mut self, longest_sleep: Duration) -> Result<()> {
        let tasks = self.tasks.iter().map(|open| open.task.next_due().min(open.task.next_flush()));
        let sleep = tasks.min().map_or(longest_sleep, |at| at.since(Timestamp::now()));
        let mut work = self.next_work(sleep.min(longest_sleep));

        self.check_room()?;
        let mut bytes = 0;
        while let Some(next) = work {
            // Read anew each time, so that no stage sees a record before the time it was made.
            bytes += self.handle(next, Timestamp::now())?;
            work = if bytes < BATCH_BYTES { self.next_work(Duration::ZERO) } else { None };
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
        self.commit()?;
        self.storage.tend(&mut stores(&mut self.tasks))
    }

    fn next_work(&mut self, wait: Duration) -> Option<Work> {
        self.held.pop_front().or_else(|| self.inbox.next(wait))
    }

    fn check_room(&mut self) -> Result<()> {
        let room = self.storage.room()?;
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
        self.answers.push((reply, stores.iter().map(|store| store.ticket).collect()));
        let mut bytes = 0;
        for Storing { target, record, .. } in stores {
            bytes += record.len();
            let task = self.task(target.task(1), now)?;
            self.receive(task, Arrival::Input(record), now)?;
        }
        Ok(bytes)
    }

    /// Passes records from stage to stage until none is left.
    fn forward(&mut self, now: Timestamp) -> Result<()> {
        while !self.output.records.is_empty() {
            for (target, record) in std::mem::take(&mut self.output.records) {
                let task = self.task(target.task(1), now)?;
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
        self.open_task(id.clone(), self.storage.new_store(&id.to_string(), is_queue)?, now)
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

    fn commit(&mut self) -> Result<()> {
        self.builder.begin();
        for open in &mut self.tasks {
            self.builder.add_changes(&open.name, &mut open.task.store);
        }
        for topic in &self.shared.topology.public {
            self.builder.add_published(topic, &self.output.published);
        }
        self.output.published.clear();

        self.inbox.has_unrecorded |= !self.builder.is_empty();
        let number = match self.builder.is_empty() {
            true => None,
            false => {
                let started_at = Instant::now();
                let number = self.insist(|storage, frame| storage.append(frame))?;
                self.shared.switchboard.note_commit("engine", started_at.elapsed());
                Some(number)
            }
        };
        self.inbox.has_unrecorded = false;
        for (reply, tickets) in self.answers.drain(..) {
            reply.send(Signal::Stored(tickets));
        }
        for (to, note) in self.output.posts.drain(..) {
            self.shared.switchboard.deliver(to, note);
        }
        match number {
            Some(number) => self.insist(|storage, frame| storage.publish(number, frame)),
            None => Ok(()),
        }
    }

    /// Repeats a write until it works, refusing new records meanwhile. Giving up would forget what
    /// the links have sent since the last commit, and they would send it again.
    fn insist<T>(
        &mut self,
        mut write: impl FnMut(&mut Storage, &mut [u8]) -> io::Result<T>,
    ) -> Result<T> {
        let (mut stopping_since, patience) = (None, self.shared.settings.drain_timeout);
        loop {
            let can_wait = !self.inbox.stopping
                || stopping_since.get_or_insert_with(Instant::now).elapsed() < patience;
            match write(&mut self.storage, &mut self.builder.frame) {
                Err(error) if can_wait => {
                    if self.shared.ready.swap(false, Ordering::Relaxed) || self.room != Room::Full {
                        tracing::warn!("cannot write a commit: {error}; retrying");
                        self.room = Room::Full;
                    }
                    self.held.extend(self.inbox.turn_away(RETRY_PAUSE));
                }
                written => {
                    self.inbox.has_unrecorded |= !self.held.is_empty();
                    return written.during("writing a commit");
                }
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
        self.storage.close(&mut stores(&mut self.tasks))
    }
}

impl Drop for Worker<'_> {
    /// Answers the records of a commit that was never written.
    fn drop(&mut self) {
        for (reply, tickets) in self.answers.drain(..) {
            reply.send(Signal::Refused(tickets));
        }
    }
}

fn stores(tasks: &mut [Open]) -> Vec<&mut Store> {
    tasks.iter_mut().map(|open| &mut open.task.store).collect()
}
