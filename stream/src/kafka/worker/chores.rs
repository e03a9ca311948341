//! What a worker does between commits: checkpoints, reports and tidying.

use std::time::{Duration, Instant};

use super::Worker;
use crate::data_dir::free_bytes;
use crate::engine::Inbox;
use crate::kafka::Shared;
use crate::kafka::client::HANGING_TIME;
use crate::kafka::keys::USE_TIME;
use crate::port::Edge;
use crate::topic::Shard;
use crate::{Result, TaskStatus};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// The local state of a task that has moved away is kept up to this long, in case it returns.
const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
/// Notes are passed without a commit until there are this many records of them to delete.
const UNCOMMITTED_NOTES: i64 = 1000;
/// Enough for a checkpoint.
const LEAST_FREE_BYTES: u64 = 64 << 20;

/// Keeps a stage out of its group while its disk is full, so that other nodes take its tasks.
/// Returns false if told to stop meanwhile.
pub(super) fn await_room(shared: &Shared, stage: &str, inbox: &mut Inbox) -> Result<bool> {
    let dir = &shared.settings.data_dir;
    while !inbox.stopping {
        if free_bytes(dir)? >= LEAST_FREE_BYTES {
            return Ok(true);
        }
        shared.restored.remove(stage);
        shared.log.complain(format_args!("{} is full: this node takes no tasks", dir.display()));
        inbox.turn_away(REPORT_INTERVAL);
    }
    Ok(false)
}

impl Worker<'_> {
    pub(super) fn tend(&mut self) -> Result<()> {
        let stores = self.shards.iter_mut().map(|shard| &mut shard.task.store);
        if self.checkpointer.poll(stores)? || (self.replayed && !self.checkpointer.is_running()) {
            self.replayed = false;
            self.checkpoint()?;
        }
        let expects = self.expects_until.is_some_and(|until| Instant::now() < until);
        let is_restored = self.is_assigned && !expects && self.waiting.is_empty();
        let is_news = is_restored && !self.shared.is_stage_restored(self.spec.topic.name);
        if is_news || self.reported_at.elapsed() >= REPORT_INTERVAL {
            self.reported_at = Instant::now();
            self.review()?;
        }
        if is_news {
            self.shared.set_restored(self.spec.topic.name);
        }
        if self.swept_at.elapsed() >= SWEEP_INTERVAL && self.waiting.is_empty() {
            self.swept_at = Instant::now();
            let disk = self.checkpointer.disk();
            for name in disk.names() {
                if self.spec.topic.parse_task(&name).is_none_or(|id| self.find(&id).is_err()) {
                    disk.discard(&name)?;
                }
            }
        }
        Ok(())
    }

    /// Looks at how far each task has come, and whether it is still needed.
    fn review(&mut self) -> Result<()> {
        let (passed, name) = (self.input.passed()?, self.spec.topic.name);
        let mut statuses = Vec::new();
        for shard in &mut self.shards {
            let (lag, position) = (self.input.lag(shard, &passed), passed.by(shard));
            statuses.push(TaskStatus { name: shard.id.to_string(), is_open: true, lag });
            if lag == 0 || position != shard.progress.0 || !self.shared.is_ready() {
                shard.progress = (position, Instant::now());
            } else if shard.progress.1.elapsed() >= HANGING_TIME {
                self.shared.log.hanging(&shard.id, &shard.input.0);
            }
            shard.owes_commit |= shard.position - shard.committed >= UNCOMMITTED_NOTES;

            let Shard::Named(key) = &shard.id.shard else { continue };
            let is_unused =
                !self.shared.keys[name].is_in_use(key) && shard.opened_at.elapsed() >= USE_TIME;
            let is_spent =
                is_unused && lag == 0 && shard.task.is_drained() && shard.task.store.is_empty()?;
            shard.set_spent(is_spent);
            if is_spent {
                // Others compare it with the input's end, which counts transaction markers.
                shard.position = position;
                shard.owes_commit |= position != shard.committed;
            }
        }
        let waiting = self.waiting.iter().map(|id| id.to_string());
        statuses.extend(waiting.map(|name| TaskStatus { name, is_open: false, lag: 0 }));
        self.shared.statuses.insert(name, statuses);
        Ok(())
    }

    pub(super) fn checkpoint(&mut self) -> Result<()> {
        let stores =
            self.shards.iter_mut().map(|shard| (&mut shard.task.store, shard.label.encode()));
        self.checkpointer.start(stores, || Ok(()))
    }
}
