//! Brings tasks' state up to their last commit, on a thread of its own so that open tasks run on.

mod restorer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use crossbeam_channel::Receiver;

use self::restorer::Restorer;
use super::Shared;
use super::shard::Label;
use crate::error::During;
use crate::port::WorkSender;
use crate::store::{Disk, Store};
use crate::topic::TaskId;
use crate::{Result, Timestamp};

pub(super) struct Restored {
    pub id: TaskId,
    pub store: Store,
    pub label: Label,
    pub position: i64,
    pub input_end: i64,
    /// Until when a socket of this node may still act on an earlier commit.
    pub held_until: Timestamp,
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
