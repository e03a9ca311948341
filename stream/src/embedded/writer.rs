//! A thread that writes and syncs one commit while the engine works on the next.

use std::thread::{self, Scope};

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use super::Shared;
use super::commit::Commit;
use super::storage::Storage;
use crate::Result;
use crate::error::During;
use crate::port::Work;

pub(super) struct Writer {
    commits: Sender<Commit>,
    tried: Receiver<Commit>,
    has_commit: bool,
}

impl Writer {
    /// The thread ends after the writer is dropped, once it has tried the commit that it has.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        shared: &'scope Shared,
        storage: &'scope Mutex<Storage>,
    ) -> Result<Self> {
        let ((commits, given), (give_back, tried)) = (bounded::<Commit>(1), bounded(1));
        let write = move || {
            for mut commit in given {
                if let Err(error) = commit.write(&mut storage.lock(), &shared.switchboard) {
                    tracing::warn!("cannot write a commit: {error}; retrying");
                }
                if give_back.send(commit).is_ok() {
                    shared.worker.send(Work::Wake);
                }
            }
        };
        let thread = thread::Builder::new().name("writer".into()).spawn_scoped(scope, write);
        thread.during("starting the writer")?;
        Ok(Self { commits, tried, has_commit: false })
    }

    pub fn give(&mut self, commit: Commit) {
        assert!(!std::mem::replace(&mut self.has_commit, true), "two commits at once");
        self.commits.send(commit).expect("the writer's thread has panicked");
    }

    pub fn has_commit(&self) -> bool {
        self.has_commit
    }

    /// While it is, the engine is sure to be woken.
    pub fn is_busy(&self) -> bool {
        self.has_commit && self.tried.is_empty()
    }

    /// Waits for the commit that it was given, which may have failed.
    pub fn take_back(&mut self) -> Option<Commit> {
        let receive = || self.tried.recv().expect("the writer's thread has panicked");
        std::mem::take(&mut self.has_commit).then(receive)
    }
}
