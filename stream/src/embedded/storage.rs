//! The embedded engine's files: the commit log, the public topics and the checkpointed state.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::commit::{self, Section};
use super::log::Log;
use super::public::PublicLog;
use super::segment::{self, HEADER};
use super::{Settings, Shared};
use crate::data_dir::{EMBEDDED, free_bytes};
use crate::error::During;
use crate::store::{Checkpointer, Disk, Store};
use crate::{Error, Result};

/// A log this long is cut by a checkpoint, which bounds the time that a restart takes.
const LOG_LIMIT: u64 = 128 << 20;
/// With less free space than this, no file is started.
const HOUSEKEEPING_BYTES: u64 = 1 << 20;
const SPACE_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// What the disk has room for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Room {
    Plenty,
    /// Enough to finish what was accepted.
    Low,
    Full,
}

pub(super) struct Storage {
    dir: PathBuf,
    log: Log,
    public: BTreeMap<&'static str, PublicLog>,
    checkpointer: Checkpointer,
    min_free_bytes: u64,
    free_bytes: u64,
    measured_at: Option<Instant>,
}

impl Storage {
    /// Opens the files and returns each task's state as of the last commit.
    pub fn open(shared: &Shared) -> Result<(Self, BTreeMap<String, Store>)> {
        let Settings { data_dir, retention, min_free_bytes, .. } = &shared.settings;
        let dir = data_dir.join(EMBEDDED);
        let opening = format!("opening {}", dir.display());
        segment::create_dir(&dir).during(&opening)?;
        let disk = Disk::open(&dir.join("state"))?;
        let mut stores = BTreeMap::new();
        for name in disk.names() {
            stores.insert(name.clone(), Store::on(disk.shelf(&name)?));
        }
        let mut public = BTreeMap::new();
        for topic in &shared.topology.public {
            public.insert(*topic, PublicLog::open(&dir.join(topic), *retention).during(&opening)?);
        }

        let log = Log::open(&dir.join("log"), |number, commit| {
            let damaged = || Error::damaged(format!("commit {number} in {}", dir.display()));
            for section in commit::sections(commit).ok_or_else(damaged)? {
                if let Section::Changes { task, changes } = section {
                    // A task's shelf is made before its first commit.
                    let store = stores.get_mut(task).ok_or_else(damaged)?;
                    for (key, row) in commit::changes(changes).ok_or_else(damaged)? {
                        store.replay(key, row)?;
                    }
                }
            }
            publish(&mut public, number, commit).during(&opening)
        })?;
        let storage = Self {
            dir,
            log,
            public,
            checkpointer: Checkpointer::new(disk),
            min_free_bytes: *min_free_bytes,
            free_bytes: 0,
            measured_at: None,
        };
        Ok((storage, stores))
    }

    pub fn new_store(&self, task: &str, is_queue: bool) -> Result<Store> {
        self.checkpointer.disk().shelf_for(task, is_queue).map(Store::on)
    }

    pub fn room(&mut self) -> Result<Room> {
        if self.measured_at.is_none_or(|at| at.elapsed() >= SPACE_CHECK_INTERVAL) {
            self.free_bytes = free_bytes(&self.dir)?;
            self.measured_at = Some(Instant::now());
        }
        Ok(match self.log.reserve() {
            Ok(()) if self.free_bytes >= self.min_free_bytes => Room::Plenty,
            Ok(()) => Room::Low,
            Err(error) if is_full(&error) => Room::Full,
            Err(error) => return Err(error).during("extending the log"),
        })
    }

    /// Makes a commit durable, and returns its number. After a failure it may be tried again.
    pub fn append(&mut self, frame: &mut [u8]) -> io::Result<u64> {
        self.log.append(frame)
    }

    /// Copies a commit's public records to their topics. After a failure it may be tried again.
    pub fn publish(&mut self, number: u64, frame: &[u8]) -> io::Result<()> {
        publish(&mut self.public, number, &frame[HEADER..])
    }

    /// Whether `tend` has anything to do.
    pub fn needs_tending(&self, stores: &[&mut Store]) -> bool {
        self.public.values().any(PublicLog::needs_tending)
            || self.checkpointer.needs_polling(hot_bytes(stores))
            || self.is_log_too_long()
    }

    fn is_log_too_long(&self) -> bool {
        self.log.bytes() >= LOG_LIMIT && !self.checkpointer.is_running()
    }

    /// Applies retention, and starts or ends a checkpoint as needed. The stores must hold nothing
    /// that is not in the log.
    pub fn tend(&mut self, stores: &mut [&mut Store]) -> Result<()> {
        for topic in self.public.values_mut() {
            topic.tend(self.free_bytes < HOUSEKEEPING_BYTES).during("applying retention")?;
        }
        let wanted = self.checkpointer.poll(stores.iter_mut().map(|store| &mut **store))?;
        if wanted || self.is_log_too_long() {
            self.checkpoint(stores)?;
        }
        Ok(())
    }

    /// Leaves an empty log, so that the next start has nothing to replay.
    pub fn close(&mut self, stores: &mut [&mut Store]) -> Result<()> {
        self.checkpointer.finish(stores.iter_mut().map(|store| &mut **store))?;
        self.checkpoint(stores)?;
        self.checkpointer.finish(std::iter::empty())
    }

    fn checkpoint(&mut self, stores: &mut [&mut Store]) -> Result<()> {
        const ACTIVITY: &str = "starting a checkpoint";
        // A checkpoint that runs out of space costs a restart. Waiting costs nothing, since hot
        // rows stop growing when the disk is full.
        let hot = hot_bytes(stores);
        if self.room()? == Room::Full || self.free_bytes < hot as u64 + HOUSEKEEPING_BYTES {
            return Ok(());
        }
        let unsynced: io::Result<Vec<_>> = self.public.values().map(PublicLog::unsynced).collect();
        let unsynced = unsynced.during(ACTIVITY)?;
        let delete_old_log = self.log.rotate().during(ACTIVITY)?;
        self.checkpointer.start(
            stores.iter_mut().map(|store| (&mut **store, Vec::new())),
            move || {
                let synced = unsynced.iter().try_for_each(|file| file.sync_data());
                synced.and_then(|()| delete_old_log()).during("deleting the old log")
            },
        )
    }
}

fn hot_bytes(stores: &[&mut Store]) -> usize {
    stores.iter().map(|store| store.hot_bytes()).sum()
}

fn publish(
    public: &mut BTreeMap<&'static str, PublicLog>,
    number: u64,
    commit: &[u8],
) -> io::Result<()> {
    for section in commit::sections(commit).into_iter().flatten() {
        if let Section::Published { topic, block } = section
            && let Some(topic) = public.get_mut(topic)
        {
            topic.append(number, block)?;
        }
    }
    Ok(())
}

fn is_full(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
