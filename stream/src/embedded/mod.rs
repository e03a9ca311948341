//! The embedded engine: every task on one thread, and one synced append for each commit.
//!
//! A commit runs its records through all stages before it is written, so private topics never
//! reach the disk. The log holds only changes of state and public records.

mod commit;
mod log;
mod public;
mod segment;
mod storage;
#[cfg(test)]
mod tests;
mod worker;
mod writer;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::data_dir::{self, DataDir, EMBEDDED};
use crate::engine::work_queue;
use crate::port::{Edge, Reply, Storing, Switchboard, Work, WorkSender};
use crate::topic::Target;
use crate::{Address, Engine, Node, PublicTopic, Reach, Result, Span, TaskStatus, Topology};

#[derive(Clone)]
pub struct Settings {
    pub data_dir: PathBuf,
    /// With less free space than this, intake topics are refused.
    pub min_free_bytes: u64,
    pub drain_timeout: Duration,
    pub retention: Retention,
}

/// How much of a public topic to keep.
#[derive(Clone, Copy)]
pub struct Retention {
    pub max_age: Duration,
    pub max_bytes: u64,
}

pub fn start(settings: Settings, topology: Topology) -> Result<Engine> {
    let data_dir = DataDir::open(&settings.data_dir)?;
    let queue = work_queue();
    let switchboard = Switchboard::new(data_dir.node);
    let shared = Arc::new(Shared {
        settings,
        topology,
        switchboard: switchboard.clone(),
        worker: queue.0.clone(),
        ready: AtomicBool::new(false),
        tasks: Mutex::default(),
    });
    let mut engine = Engine::new(Node { switchboard, edge: shared.clone() }, data_dir);
    engine.spawn("engine", queue, move |inbox| {
        let ended = worker::run(&shared, inbox);
        shared.ready.store(false, Ordering::Relaxed);
        shared.tasks.lock().clear();
        ended
    })?;
    Ok(engine)
}

/// Reads a public topic, whether or not its node is running. `each` gets `None` whenever there is
/// nothing more for now.
pub fn follow<R>(
    data_dir: &Path,
    topic: &PublicTopic<R>,
    span: Span,
    each: impl FnMut(Option<Bytes>) -> ControlFlow<()>,
) -> Result<()> {
    data_dir::check_format(data_dir)?;
    public::follow(&data_dir.join(EMBEDDED).join(topic.name), span, each)
}

struct Shared {
    settings: Settings,
    topology: Topology,
    switchboard: Arc<Switchboard>,
    worker: WorkSender,
    ready: AtomicBool,
    tasks: Mutex<Vec<TaskStatus>>,
}

impl Edge for Shared {
    fn store(&self, stores: Vec<Storing>, reply: &Reply) {
        self.worker.send(Work::Store(stores, reply.clone()));
    }

    fn post(&self, to: Address, note: Bytes) {
        self.switchboard.deliver(to, note);
    }

    fn tell(&self, target: &Target, _: Reach, note: Bytes) {
        self.worker.send(Work::Tell(target.task(1), note));
    }

    fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    fn tasks(&self) -> Vec<TaskStatus> {
        self.tasks.lock().clone()
    }
}
