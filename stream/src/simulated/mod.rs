//! A model of the Kafka engine for simulations: several nodes, virtual time and seeded chance.
//!
//! It runs real tasks under that engine's rules. A task's position, rows, output and notes commit
//! together or not at all, a commit is refused once the task has moved, and timers wait for unread
//! input. Each [`Cluster::step`] does one small thing, so a fault can fall between any two.

mod edge;
mod group;
mod log;
mod worker;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;

use self::log::{Log, Place};
use self::worker::Worker;
use crate::port::Storing;
use crate::{Address, Signal, Timestamp, Topic, Topology};

const SLOW_MS: u64 = 800;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub partitions: u32,
    pub drain_timeout: Duration,
    /// The longest that a trip to or from the log usually takes.
    pub latency_ms: u64,
    /// The chance that a trip takes most of a second instead.
    pub slow_trips: f64,
    /// The chance that a note between nodes is lost.
    pub lost_notes: f64,
    /// The chance that a store is reported as refused. Half of those are stored all the same.
    pub refused_stores: f64,
    pub flaw: Option<Flaw>,
}

/// A rule for the model to break, to show that a simulation would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    AnswersBeforeStoring,
    NotesBeforeCommit,
    NoFencing,
    LosesRows,
    /// A commit that holds only notes is skipped, so a node that is cut off keeps its leases.
    UncheckedNotes,
    /// A node hands a task over just after an interruption, though a socket still has its lease.
    ForgetsLeases,
}

/// What a step has brought about.
#[derive(Debug)]
pub enum Report {
    Signal(Address, Signal),
    Published(Bytes),
    Opened {
        node: usize,
        task: String,
    },
    Released {
        node: usize,
        task: String,
    },
    /// A task's time to drain ran out.
    Undrained {
        node: usize,
        task: String,
    },
    Fenced {
        node: usize,
        task: String,
    },
    Expelled {
        node: usize,
    },
    Stopped {
        node: usize,
    },
    NoteLost,
}

enum Step {
    Work {
        node: usize,
        place: Place,
    },
    /// Records reach the log. The socket, if any, has yet to be answered.
    Append {
        node: usize,
        run: u64,
        stores: Vec<Storing>,
        socket: Option<Address>,
    },
    Tell(Place, Bytes),
    Post(Address, Bytes),
    Answer(Address, Signal),
    Join(usize),
    Expel {
        node: usize,
        silent_since: Timestamp,
    },
}

#[derive(Default)]
struct Node {
    /// `None` while it is down.
    topology: Option<Topology>,
    /// Counts its starts.
    run: u64,
    is_frozen: bool,
    is_cut_off: bool,
    is_stopping: bool,
    is_member: bool,
    silent_since: Option<Timestamp>,
    /// It hands over no task before this.
    leased_until: Timestamp,
    workers: BTreeMap<Place, Worker>,
    /// When the last thing that it sent reaches the log. Nothing overtakes that.
    sent_until: Timestamp,
    /// Notes that came while it was cut off.
    inbox: Vec<(Address, Bytes)>,
}

impl Node {
    fn is_in_touch(&self) -> bool {
        self.topology.is_some() && !self.is_frozen && !self.is_cut_off
    }
}

pub struct Cluster {
    pub settings: Settings,
    /// For the caller to take after each call.
    pub reports: Vec<Report>,
    rng: Rng,
    now: Timestamp,
    log: Log,
    nodes: Vec<Node>,
    agenda: BTreeMap<(Timestamp, u64), Step>,
    /// Numbers steps and ports.
    serial: u64,
}

impl Cluster {
    /// Every node is down.
    pub fn new(settings: Settings, nodes: usize, seed: u64, now: Timestamp) -> Self {
        Self {
            settings,
            reports: Vec::new(),
            rng: Rng::with_seed(seed),
            now,
            log: Log::new(settings.partitions),
            nodes: (0..nodes).map(|_| Node::default()).collect(),
            agenda: BTreeMap::new(),
            serial: 0,
        }
    }

    /// Steps that are passed over run late.
    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
    }

    pub fn next_step(&self) -> Option<Timestamp> {
        self.agenda.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn step(&mut self) {
        let Some((_, step)) = self.agenda.pop_first() else { return };
        match step {
            Step::Work { node, place } => self.work(node, place),
            Step::Append { node, run, stores, socket } => self.append(node, run, stores, socket),
            Step::Tell(place, note) => self.write(place, note, true),
            Step::Post(to, note) => self.arrive(to, note),
            Step::Answer(to, signal) => self.reports.push(Report::Signal(to, signal)),
            Step::Join(node) => self.join(node),
            Step::Expel { node, silent_since } => self.expel(node, silent_since),
        }
    }

    /// A new address on the node.
    pub fn address(&mut self, node: usize) -> Address {
        self.serial += 1;
        Address { node: node as u64, port: self.serial }
    }

    /// Whether the node has the key's task open, rightly or not.
    pub fn is_open<R>(&self, node: usize, topic: &Topic<R>, key: &[u8]) -> bool {
        let place = self.log.find(&topic.target(key));
        place.is_some_and(|place| self.nodes[node].workers.contains_key(&place))
    }

    /// Whether all input is committed, and no commit is under way.
    pub fn is_caught_up(&self) -> bool {
        let mut unread = self.log.partitions.iter().flat_map(|it| &it.entries[it.position..]);
        let mut workers = self.nodes.iter().flat_map(|node| node.workers.values());
        unread.all(|entry| entry.is_note) && !workers.any(Worker::is_committing)
    }

    /// The topic and table of each committed row.
    pub fn rows(&self) -> impl Iterator<Item = (&'static str, u8)> {
        let partitions = self.log.partitions.iter();
        partitions.flat_map(|it| it.rows.keys().map(|key| (it.id.topic, key[0])))
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.settings.flaw == Some(flaw)
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.rng.f64() < chance
    }

    /// When a trip to or from the log ends, if it starts now.
    fn after_trip(&mut self) -> Timestamp {
        let is_slow = self.chance(self.settings.slow_trips);
        let longest = if is_slow { SLOW_MS } else { self.settings.latency_ms };
        Timestamp(self.now.0 + self.rng.u64(1..=longest))
    }

    fn schedule(&mut self, at: Timestamp, step: Step) {
        self.serial += 1;
        self.agenda.insert((at, self.serial), step);
    }
}
