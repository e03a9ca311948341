//! Runs stages in memory, on a clock that the test moves by hand.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

use crate::stage::Output;
use crate::store::Store;
use crate::task::{Arrival, Fault, Task};
use crate::topic::{Target, TaskId};
use crate::{Address, Outgoing, PublicTopic, Record, Timestamp, Topic, Topology};

/// Every call runs to quiet and commits. A stage's failure is a panic.
pub struct Driver {
    topology: Topology,
    now: Timestamp,
    tasks: BTreeMap<TaskId, Task>,
    opened: u64,
    output: Output,
    /// Records for topics that no stage here reads.
    unread: Vec<(Target, Bytes)>,
}

impl Driver {
    pub const START: Timestamp = Timestamp(1_800_000_000_000);

    pub fn new(topology: Topology) -> Self {
        let (tasks, output, unread) = Default::default();
        Self { topology, now: Self::START, tasks, opened: 0, output, unread }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn send<R: Record>(&mut self, topic: &Topic<R>, key: &[u8], record: &R) {
        self.store(topic.target(key), record.to_bytes());
        self.settle();
    }

    /// Does what a socket asked for, and returns the tickets of the records stored.
    pub fn apply(&mut self, outgoing: &mut Outgoing) -> Vec<u64> {
        self.output.posts.append(&mut outgoing.posts);
        self.forward();
        for (target, _, note) in outgoing.tells.drain(..) {
            self.receive(target.task(1), Arrival::Note(note));
        }
        let tickets = outgoing.stores.iter().map(|store| store.ticket).collect();
        outgoing
            .stores
            .drain(..)
            .for_each(|store| self.store(store.target, store.record.into_bytes()));
        self.settle();
        tickets
    }

    /// Moves the clock, stopping at each moment at which a task has work.
    pub fn advance(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            let wakes = self.tasks.values().map(|task| task.next_due().min(task.next_flush()));
            self.now = wakes.min().unwrap_or(end).clamp(self.now + Duration::from_millis(1), end);
            self.settle();
        }
    }

    /// Opens every task anew on its committed state, as after a crash that lasted `downtime`.
    pub fn restart(&mut self, downtime: Duration) {
        self.now = self.now + downtime;
        for (id, task) in std::mem::take(&mut self.tasks) {
            self.open(id, task.store);
        }
        self.settle();
    }

    /// Tells every task that it is about to stop.
    pub fn drain(&mut self) {
        self.tasks.values_mut().for_each(|task| task.drain(self.now, &mut self.output));
        self.settle();
    }

    pub fn is_drained(&self) -> bool {
        self.tasks.values().all(Task::is_drained)
    }

    /// The records emitted since the last call, to a topic that no stage here reads.
    pub fn take<R: Record>(&mut self, topic: &Topic<R>) -> Vec<R> {
        let records = self.unread.extract_if(.., |(to, _)| to.topic == topic.spec);
        records.map(|(_, record)| decode(record)).collect()
    }

    pub fn take_published<R: Record>(&mut self, topic: &PublicTopic<R>) -> Vec<R> {
        let values = self.output.published.records(topic.name).map(|(_, value)| value);
        let records = values.map(|value| decode(Bytes::copy_from_slice(value))).collect();
        self.output.published.remove(topic.name);
        records
    }

    /// The notes posted since the last call, to an address that the test made up.
    pub fn take_notes(&mut self, address: Address) -> Vec<Bytes> {
        self.output.posts.extract_if(.., |(to, _)| *to == address).map(|(_, note)| note).collect()
    }

    /// How many rows all tasks hold together.
    pub fn rows(&self) -> usize {
        self.tasks.values().map(|task| task.store.scan(&[]).expect("rows in memory").len()).sum()
    }

    fn settle(&mut self) {
        loop {
            self.forward();
            for task in self.tasks.values_mut() {
                task.fire(self.now, self.now, &mut self.output).expect("a stage failed");
                task.flush(self.now, &mut self.output).expect("a stage failed");
                task.store.commit(|_, _| {});
            }
            let is_due = self.tasks.values().any(|task| task.next_due() <= self.now);
            if !self.forward() && !is_due {
                return;
            }
        }
    }

    /// Hands tasks their records and notes, and says whether there were any.
    fn forward(&mut self) -> bool {
        let records = std::mem::take(&mut self.output.records);
        let mut notes = Vec::new();
        for (id, task) in &self.tasks {
            let own = self.output.posts.extract_if(.., |(to, _)| *to == task.address);
            notes.extend(own.map(|(_, note)| (id.clone(), note)));
        }
        let any = !records.is_empty() || !notes.is_empty();
        records.into_iter().for_each(|(to, record)| self.store(to, record.encoded().into()));
        notes.into_iter().for_each(|(id, note)| self.receive(id, Arrival::Note(note)));
        any
    }

    fn store(&mut self, to: Target, record: Bytes) {
        match self.topology.find(to.topic.name) {
            Some(_) => self.receive(to.task(1), Arrival::Input(record)),
            None => self.unread.push((to, record)),
        }
    }

    fn receive(&mut self, id: TaskId, arrival: Arrival) {
        if !self.tasks.contains_key(&id) {
            self.open(id.clone(), Store::default());
        }
        let task = self.tasks.get_mut(&id).expect("just opened");
        let received = task.receive(arrival, self.now, &mut self.output);
        received.map_err(Fault::into_error).expect("a stage failed");
    }

    fn open(&mut self, id: TaskId, store: Store) {
        self.opened += 1;
        let address = Address { node: u64::MAX, port: self.opened };
        let spec = self.topology.find(id.topic).expect("no stage reads the topic");
        let task = Task::open(spec, address, store, self.now, &mut self.output);
        self.tasks.insert(id, task.expect("a stage failed to open"));
    }
}

fn decode<R: Record>(bytes: Bytes) -> R {
    R::decode(bytes).expect("a record of the topic's type")
}
