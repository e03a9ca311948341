//! How sockets meet the engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::topic::{AnyRecord, Target, TaskId};
use crate::{Histogram, Record, Topic};

/// Heartbeats are dropped, and the embedded engine says "try later", once this much waits for a
/// worker. All other work is bounded by the windows of the sockets that make it.
pub(crate) const WORK_LIMIT: usize = 16_384;

/// Where notes reach one socket or one task. An address is never used twice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Address {
    #[prost(fixed64, tag = "1")]
    pub node: u64,
    #[prost(fixed64, tag = "2")]
    pub port: u64,
}

/// What the engine tells a socket.
#[derive(Debug)]
pub enum Signal {
    /// These records are safe.
    Stored(Vec<u64>),
    /// These could not be stored. The peer should try later.
    Refused(Vec<u64>),
    Note(Bytes),
}

/// Which tasks a note may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ThisNode,
    Cluster,
}

/// What a socket's logic wants from the engine, gathered so that it goes in one batch.
#[derive(Default)]
pub struct Outgoing {
    pub(crate) stores: Vec<Storing>,
    pub(crate) posts: Vec<(Address, Bytes)>,
    pub(crate) tells: Vec<(Target, Reach, Bytes)>,
}

pub(crate) struct Storing {
    pub target: Target,
    pub record: Payload,
    pub ticket: u64,
}

pub(crate) enum Payload {
    Encoded(Bytes),
    /// With the length that it would have.
    Whole(Box<dyn AnyRecord>, usize),
}

impl Payload {
    pub fn into_bytes(self) -> Bytes {
        match self {
            Self::Encoded(bytes) => bytes,
            Self::Whole(record, _) => record.encoded().into(),
        }
    }
}

impl Outgoing {
    /// The ticket comes back once, in [`Signal::Stored`] or [`Signal::Refused`].
    pub fn store<R: Record>(&mut self, topic: &Topic<R>, key: &[u8], record: &R, ticket: u64) {
        let record = Payload::Encoded(record.to_bytes());
        self.stores.push(Storing { target: topic.target(key), record, ticket });
    }

    /// As [`store`](Self::store), but the embedded engine need neither encode nor decode it.
    pub fn store_whole<R: Record>(&mut self, topic: &Topic<R>, key: &[u8], record: R, ticket: u64) {
        let length = record.encoded_len();
        let record = Payload::Whole(Box::new(record), length);
        self.stores.push(Storing { target: topic.target(key), record, ticket });
    }

    /// A note for a known address. Within a node it is lost only if the address is gone.
    pub fn post(&mut self, to: Address, note: &impl Record) {
        self.posts.push((to, note.to_bytes()));
    }

    /// A note for whichever task owns the key. It may be lost, so repeat it until answered.
    pub fn tell<R>(&mut self, topic: &Topic<R>, key: &[u8], reach: Reach, note: &impl Record) {
        self.tells.push((topic.target(key), reach, note.to_bytes()));
    }
}

/// The way back to a socket. Its queue is bounded by the socket's own window and leases.
#[derive(Clone)]
pub(crate) struct Reply(mpsc::UnboundedSender<Signal>);

impl Reply {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Signal>) {
        let (sender, signals) = mpsc::unbounded_channel();
        (Self(sender), signals)
    }

    /// Whether both lead to one socket.
    pub fn is(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub fn send(&self, signal: Signal) {
        // A socket that has closed needs no answer.
        self.0.send(signal).ok();
    }

    pub fn refuse(&self, stores: &[Storing]) {
        self.send(Signal::Refused(stores.iter().map(|store| store.ticket).collect()));
    }
}

/// What wakes a worker thread.
pub(crate) enum Work {
    Store(Vec<Storing>, Reply),
    Tell(TaskId, Bytes),
    Post(Address, Bytes),
    Wake,
    Stop,
}

#[derive(Clone)]
pub(crate) struct WorkSender(pub crossbeam_channel::Sender<Work>);

impl WorkSender {
    pub fn send(&self, work: Work) {
        let full = || self.0.len() >= WORK_LIMIT;
        let unsent = match work {
            Work::Tell(..) | Work::Store(..) if full() => Some(work),
            work => self.0.send(work).err().map(|stopped| stopped.0),
        };
        if let Some(Work::Store(stores, reply)) = unsent {
            reply.refuse(&stores);
        }
    }
}

enum Recipient {
    Socket(Reply),
    Task(WorkSender),
}

/// The addresses on this node.
pub(crate) struct Switchboard {
    pub node: u64,
    next_port: AtomicU64,
    recipients: DashMap<u64, Recipient>,
    commit_times: Mutex<BTreeMap<&'static str, Histogram>>,
}

impl Switchboard {
    pub fn new(node: u64) -> Arc<Self> {
        // A random start, so that notes meant for this node's last run find nobody.
        let next_port = AtomicU64::new(fastrand::u64(..));
        Arc::new(Self {
            node,
            next_port,
            recipients: DashMap::new(),
            commit_times: Mutex::default(),
        })
    }

    pub fn note_commit(&self, worker: &'static str, took: Duration) {
        self.commit_times.lock().entry(worker).or_default().observe(took);
    }

    pub fn register_task(self: &Arc<Self>, worker: WorkSender) -> Registration {
        self.register(Recipient::Task(worker))
    }

    fn register(self: &Arc<Self>, recipient: Recipient) -> Registration {
        let port = self.next_port.fetch_add(1, Ordering::Relaxed);
        self.recipients.insert(port, recipient);
        Registration { address: Address { node: self.node, port }, switchboard: self.clone() }
    }

    pub fn deliver(&self, to: Address, note: Bytes) {
        match self.recipients.get(&to.port).as_deref() {
            Some(Recipient::Socket(reply)) => reply.send(Signal::Note(note)),
            Some(Recipient::Task(worker)) => worker.send(Work::Post(to, note)),
            None => {}
        }
    }
}

/// Keeps an address alive.
pub(crate) struct Registration {
    pub address: Address,
    switchboard: Arc<Switchboard>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.switchboard.recipients.remove(&self.address.port);
    }
}

/// An engine's side of a port. No call blocks.
pub(crate) trait Edge: Send + Sync {
    fn store(&self, stores: Vec<Storing>, reply: &Reply);
    fn post(&self, to: Address, note: Bytes);
    fn tell(&self, target: &Target, reach: Reach, note: Bytes);
    fn is_ready(&self) -> bool;
    fn tasks(&self) -> Vec<TaskStatus>;

    /// For an engine that stores records before its tasks are open.
    fn is_restored(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskStatus {
    /// Its topic and shard: `parts.3`, `outbound.carrier`.
    pub name: String,
    /// `false` while its state is being restored.
    pub is_open: bool,
    /// Offsets of input not yet read. Each may hold many records.
    pub lag: u64,
}

/// A handle on the running engine.
#[derive(Clone)]
pub struct Node {
    pub(crate) switchboard: Arc<Switchboard>,
    pub(crate) edge: Arc<dyn Edge>,
}

impl Node {
    pub fn port(&self) -> Port {
        let (reply, signals) = Reply::new();
        let registration = self.switchboard.register(Recipient::Socket(reply.clone()));
        Port { registration, edge: self.edge.clone(), reply, signals }
    }

    /// Whether new records are being stored.
    pub fn is_ready(&self) -> bool {
        self.edge.is_ready()
    }

    /// Whether the tasks that this node was first given are open. Later moves do not change it.
    pub fn is_restored(&self) -> bool {
        self.edge.is_restored()
    }

    /// The tasks that belong to this node, as of about a second ago.
    pub fn tasks(&self) -> Vec<TaskStatus> {
        self.edge.tasks()
    }

    /// How long each worker's commits have taken to store. On Kafka, a worker has its topic's name.
    pub fn commit_times(&self) -> BTreeMap<&'static str, Histogram> {
        self.switchboard.commit_times.lock().clone()
    }
}

/// One socket's connection to the engine.
pub struct Port {
    registration: Registration,
    edge: Arc<dyn Edge>,
    reply: Reply,
    signals: mpsc::UnboundedReceiver<Signal>,
}

impl Port {
    pub fn address(&self) -> Address {
        self.registration.address
    }

    /// Empties `outgoing` into the engine.
    pub fn send(&self, outgoing: &mut Outgoing) {
        // Posts first: a submit's result then tends to be there before its receipt.
        for (to, note) in outgoing.posts.drain(..) {
            self.edge.post(to, note);
        }
        for (target, reach, note) in outgoing.tells.drain(..) {
            self.edge.tell(&target, reach, note);
        }
        if !outgoing.stores.is_empty() {
            self.edge.store(std::mem::take(&mut outgoing.stores), &self.reply);
        }
    }

    pub fn poll_signal(&mut self, cx: &mut std::task::Context<'_>) -> Poll<Signal> {
        self.signals.poll_recv(cx).map(|signal| signal.expect("the port holds a sender itself"))
    }
}
