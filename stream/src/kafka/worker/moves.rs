//! Tasks that come to this node, and tasks that leave it, one by one or at a stop.

use std::time::{Duration, Instant};

use super::Worker;
use crate::kafka::group::Change;
use crate::kafka::restore::Restore;
use crate::kafka::shard::Shard;
use crate::{Error, Result, Timestamp};

/// A socket keeps the drain deadline itself, and then needs a moment to close and say so.
const DRAIN_GRACE: Duration = Duration::from_secs(2);
/// Long enough for a usual hand-over. A node for which there are no tasks waits it out.
const JOIN_TIME: Duration = Duration::from_secs(3);

impl Worker<'_> {
    pub(super) fn follow_group(&mut self) -> Result<()> {
        while let Some(change) = self.group.next_change()? {
            match change {
                Change::Assigned(tasks) => {
                    // What an earlier generation lost has been logged, and is no fault of a stop.
                    self.inbox.has_unrecorded &= self.is_assigned;
                    // A node that joins gets nothing at first, while the others drain.
                    if !self.is_assigned || !tasks.is_empty() {
                        self.expects_until = tasks.is_empty().then(|| Instant::now() + JOIN_TIME);
                    }
                    self.is_assigned = true;
                    self.waiting.extend(tasks);
                }
                Change::Revoked(tasks) => {
                    if tasks.iter().any(|task| self.waiting.contains(task)) {
                        self.restore = None;
                        self.waiting.retain(|task| !tasks.contains(task));
                    }
                    let revoked = self.shards.iter_mut().filter(|shard| tasks.contains(&shard.id));
                    revoked.for_each(|shard| shard.drain(&mut self.output));
                    self.leaving =
                        Some(Instant::now() + self.shared.settings.drain_timeout + DRAIN_GRACE);
                }
            }
        }
        self.restore.take_if(|restore| restore.is_over());
        if self.restore.is_none() && !self.waiting.is_empty() && !self.inbox.stopping {
            self.restore = Some(Restore::start(
                self.shared.clone(),
                self.checkpointer.disk().clone(),
                self.shared.cluster().name(self.spec.topic.name),
                self.waiting.iter().cloned().collect(),
                self.inbox.sender.clone(),
            )?);
        }
        Ok(())
    }

    pub(super) fn open_restored(&mut self) -> Result<()> {
        while let Some(restored) = self.restore.as_ref().map_or(Ok(None), Restore::next)? {
            self.replayed |= restored.store.hot_bytes() > 0;
            self.waiting.remove(&restored.id);
            let index = self.find(&restored.id).err().ok_or_else(|| {
                Error::Interrupted(format!("the group assigned {} twice", restored.id))
            })?;
            let worker = &self.inbox.sender;
            let shard = Shard::open(self.shared, self.spec, restored, worker, &mut self.output)?;
            self.input.add(&shard)?;
            tracing::debug!("{} is open on this node", shard.id);
            self.shards.insert(index, shard);
        }
        Ok(())
    }

    pub(super) fn release(&mut self) -> Result<()> {
        // A restore must not meet a checkpoint of the same task.
        self.checkpointer.finish(self.shards.iter_mut().map(|shard| &mut shard.task.store))?;
        let released: Vec<_> = self.shards.extract_if(.., |shard| shard.draining).collect();
        self.leaving = None;
        self.input.remove(&released)?;
        self.group.release()
    }

    /// Runs until told to stop, and then until the tasks have drained.
    pub(super) fn serve(&mut self) -> Result<()> {
        while !self.inbox.stopping {
            self.step()?;
        }
        self.restore = None;
        let deadline = Instant::now() + self.shared.settings.drain_timeout;
        self.shards.iter_mut().for_each(|shard| shard.drain(&mut self.output));
        loop {
            self.step()?;
            if self.shards.iter().all(|shard| shard.task.is_drained()) || Instant::now() > deadline
            {
                return Ok(());
            }
        }
    }

    pub(super) fn close(mut self) -> Result<()> {
        self.checkpointer.finish(self.shards.iter_mut().map(|shard| &mut shard.task.store))?;
        self.checkpoint()?;
        self.shards.clear();
        self.group.leave();
        self.checkpointer.finish(std::iter::empty())
    }

    /// Whether the notes that no commit has taken would change any state.
    pub(super) fn has_uncommitted(&mut self) -> Result<bool> {
        while self.take_notes(None)? {}
        for shard in &mut self.shards {
            shard.task.flush(Timestamp::now(), &mut self.output)?;
        }
        let has_output = !self.output.records.is_empty() || !self.output.published.is_empty();
        Ok(has_output || self.shards.iter().any(|shard| shard.task.store.has_uncommitted()))
    }
}
