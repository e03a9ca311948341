//! Moves hot rows to disk in the background, one checkpoint at a time.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Disk, Store};
use crate::Result;
use crate::error::During;

/// Hot rows may take this much memory before a checkpoint starts.
const HOT_LIMIT: usize = 28 << 20;
/// And this much while one is running. As much again may be on its way to disk.
const MOST_HOT: usize = 44 << 20;
/// Even a quiet worker checkpoints this often, which lets go of its log and of dead rows.
pub(super) const INTERVAL: Duration = Duration::from_secs(30);
/// A worker that changes less than this between two checkpoints has time to reclaim its disk.
const QUIET: usize = 1 << 20;

pub(crate) struct Checkpointer {
    disk: Disk,
    running: Option<JoinHandle<Result<()>>>,
    pub(super) started_at: Instant,
}

impl Checkpointer {
    pub fn new(disk: Disk) -> Self {
        Self { disk, running: None, started_at: Instant::now() }
    }

    pub fn disk(&self) -> &Disk {
        &self.disk
    }

    /// Ends a checkpoint that is done, and says whether to start another. If hot rows outgrow
    /// their limit faster than the disk takes them, this waits: memory stays bounded.
    pub fn poll<'a>(&mut self, stores: impl Iterator<Item = &'a mut Store>) -> Result<bool> {
        let stores: Vec<_> = stores.collect();
        let hot: usize = stores.iter().map(|store| store.hot_bytes()).sum();
        if self.needs_polling(hot) {
            self.finish(stores.into_iter())?;
        }
        Ok(!self.is_running() && self.needs_polling(hot))
    }

    /// Whether a checkpoint should end or start, with so many bytes of hot rows.
    pub fn needs_polling(&self, hot: usize) -> bool {
        match &self.running {
            Some(running) => running.is_finished() || hot >= MOST_HOT,
            None => hot >= HOT_LIMIT || self.started_at.elapsed() >= INTERVAL,
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Starts a checkpoint of committed stores, each with a label to keep beside it. `then` runs
    /// once all of them are on disk.
    pub fn start<'a>(
        &mut self,
        stores: impl Iterator<Item = (&'a mut Store, Vec<u8>)>,
        then: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        assert!(self.running.is_none(), "two checkpoints at once");
        self.disk.check()?;
        let mut hot = 0;
        let mut shelves = Vec::new();
        for (store, label) in stores {
            assert!(store.dirty.is_empty(), "a checkpoint of uncommitted rows");
            let Some(shelf) = store.shelf.clone() else { continue };
            hot += store.hot_bytes();
            let changed = !store.hot.rows.is_empty();
            store.frozen = changed.then(|| Arc::new(std::mem::take(&mut store.hot)));
            shelves.push((shelf, store.frozen.clone(), label));
        }
        let quiet = hot < QUIET && self.started_at.elapsed() >= INTERVAL;
        let write = move || {
            for (shelf, layer, label) in &shelves {
                if let Some(layer) = layer {
                    shelf.write(layer, label).during("writing a checkpoint")?;
                }
            }
            then()?;
            for (shelf, ..) in shelves.iter().filter(|_| quiet) {
                shelf.reclaim().during("reclaiming disk space")?;
            }
            Ok(())
        };
        let thread = std::thread::Builder::new().name("checkpoint".into()).spawn(write);
        self.running = Some(thread.during("starting a checkpoint")?);
        self.started_at = Instant::now();
        Ok(())
    }

    /// Waits for the running checkpoint, if any. After a failure the stores must be dropped.
    pub fn finish<'a>(&mut self, stores: impl Iterator<Item = &'a mut Store>) -> Result<()> {
        if let Some(running) = self.running.take() {
            running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            stores.for_each(|store| store.frozen = None);
        }
        Ok(())
    }
}

impl Drop for Checkpointer {
    /// The disk cannot be opened again while the thread holds it.
    fn drop(&mut self) {
        if let Err(error) = self.finish(std::iter::empty()) {
            tracing::warn!("{error}");
        }
    }
}
