//! The Kafka engine: any number of nodes, with a thread and a transactional producer for each stage.
//!
//! A task is one partition of its stage's input. Its state is logged to the same partition of a
//! changelog, in the transaction that commits its input position and its output.

mod admin;
mod board;
mod brake;
mod client;
mod commit;
mod edge;
mod events;
mod follow;
mod group;
mod input;
mod keys;
mod layout;
mod mark;
mod native;
mod offsets;
mod packing;
mod patience;
mod reports;
mod restore;
mod shard;
mod survey;
mod topics;
mod transaction;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use dashmap::{DashMap, DashSet};

pub use board::{board, shelf};
pub use follow::follow;

use self::client::Log;
use self::keys::Keys;
use self::topics::Topics;
use crate::data_dir::{DataDir, EMBEDDED};
use crate::engine::work_queue;
use crate::port::{Edge, Reply, Storing, Switchboard, Work, WorkSender};
use crate::topic::{Placement, Target, TaskId, TopicSpec};
use crate::{Address, Engine, Error, Node, Reach, Result, TaskStatus, Topology};

/// How to reach the brokers. It has no `Debug`, since properties hold secrets.
#[derive(Clone)]
pub struct Cluster {
    pub brokers: Vec<String>,
    pub topic_prefix: String,
    /// librdkafka settings, for every client.
    pub properties: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Settings {
    pub cluster: Cluster,
    pub data_dir: PathBuf,
    /// For new topics. `None` chooses from the number of brokers.
    pub partitions: Option<u32>,
    /// For new topics. `None` chooses from the number of brokers.
    pub replication: Option<u32>,
    pub drain_timeout: Duration,
    pub public_retention: Duration,
}

/// Returns at once, whether or not a broker answers. [`Node::is_ready`] says when one has.
pub fn start(settings: Settings, topology: Topology) -> Result<Engine> {
    settings.cluster.check_properties()?;
    let data_dir = DataDir::open(&settings.data_dir)?;
    let embedded = data_dir.path.join(EMBEDDED);
    if embedded.exists() {
        return Err(Error::Fatal(format!(
            "{} may hold messages of the embedded engine, which Kafka would never send; let them \
             finish without [kafka] and remove that folder, or set another node.data_dir",
            embedded.display()
        )));
    }

    let (edge_queue, admin_queue) = (work_queue(), work_queue());
    let switchboard = Switchboard::new(data_dir.node);
    let per_key = topology.stages.iter().filter(|spec| spec.topic.per_key);
    let shared = Arc::new(Shared {
        keys: per_key.map(|spec| (spec.topic.name, Keys::default())).collect(),
        restored: DashSet::new(),
        behind: DashSet::new(),
        settings,
        topology,
        switchboard: switchboard.clone(),
        topics: Topics::default(),
        open_tasks: DashMap::new(),
        statuses: DashMap::new(),
        edge: edge_queue.0.clone(),
        ready: AtomicBool::new(false),
        log: Log::default(),
    });
    let mut engine = Engine::new(Node { switchboard, edge: shared.clone() }, data_dir);
    let own = shared.clone();
    engine.spawn("edge", edge_queue, move |inbox| {
        let ended = edge::run(&own, inbox);
        own.ready.store(false, Ordering::Relaxed);
        ended
    })?;
    let own = shared.clone();
    engine.spawn("topics", admin_queue, move |inbox| admin::run(&own, inbox))?;
    for spec in shared.topology.stages.iter().cloned() {
        if spec.topic.per_key {
            let (own, spec) = (shared.clone(), spec.clone());
            engine.spawn("keys", work_queue(), move |inbox| keys::run(&own, &spec, inbox))?;
        }
        let own = shared.clone();
        engine.spawn(spec.topic.name, work_queue(), move |inbox| {
            let ended = worker::run(&own, &spec, inbox);
            own.statuses.remove(spec.topic.name);
            own.behind.remove(spec.topic.name);
            ended
        })?;
    }
    Ok(engine)
}

struct Shared {
    settings: Settings,
    topology: Topology,
    switchboard: Arc<Switchboard>,
    topics: Topics,
    /// For each per-key stage of this node.
    keys: foldhash::HashMap<&'static str, Keys>,
    /// The stages that have opened their first tasks. They stay here whatever moves later.
    restored: DashSet<&'static str>,
    /// The stages on the way to a link that left input unread at their last commit.
    behind: DashSet<&'static str>,
    /// The tasks that are open on this node, each with its worker.
    open_tasks: DashMap<TaskId, WorkSender>,
    /// What each stage last said of its tasks.
    statuses: DashMap<&'static str, Vec<TaskStatus>>,
    edge: WorkSender,
    ready: AtomicBool,
    log: Log,
}

impl Shared {
    fn cluster(&self) -> &Cluster {
        &self.settings.cluster
    }

    fn set_restored(&self, stage: &'static str) {
        self.restored.insert(stage);
    }

    fn set_behind(&self, topic: TopicSpec, is_behind: bool) {
        match is_behind && (topic.intake || topic.per_key) {
            true => drop(self.behind.insert(topic.name)),
            false => drop(self.behind.remove(topic.name)),
        }
    }

    fn is_stage_restored(&self, stage: &str) -> bool {
        self.restored.contains(stage)
    }
}

impl Edge for Shared {
    fn store(&self, stores: Vec<Storing>, reply: &Reply) {
        match self.is_ready() {
            true => self.edge.send(Work::Store(stores, reply.clone())),
            false => reply.refuse(&stores),
        }
    }

    fn post(&self, to: Address, note: Bytes) {
        match to.node == self.switchboard.node {
            true => self.switchboard.deliver(to, note),
            false => self.edge.send(Work::Post(to, note)),
        }
    }

    fn tell(&self, target: &Target, reach: Reach, note: Bytes) {
        if let (Placement::Named(key), Some(keys)) = (&target.key, self.keys.get(target.topic.name))
        {
            keys.ask(key);
        }
        let Some(task) = self.topics.task(target) else {
            return self.topics.want(target);
        };
        match (self.open_tasks.get(&task), reach) {
            (Some(worker), _) => worker.send(Work::Tell(task, note)),
            (None, Reach::Cluster) => self.edge.send(Work::Tell(task, note)),
            (None, Reach::ThisNode) => {}
        }
    }

    fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    fn is_restored(&self) -> bool {
        self.restored.len() == self.topology.stages.len()
    }

    fn tasks(&self) -> Vec<TaskStatus> {
        let mut tasks: Vec<_> = self.statuses.iter().flat_map(|stage| stage.clone()).collect();
        tasks.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        tasks
    }
}
