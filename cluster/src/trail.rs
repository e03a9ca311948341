//! The audit trail: a board of sealed entries, of which the latest are kept.
//!
//! A change is written down before it is made and again with its outcome, so that a crash in
//! between leaves a mark. The trail needs no engine and no role, and never holds a change up for long.

use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use prost::Message;
use stream::board::{Board, Keep, MANY};
use tokio::sync::oneshot;

use crate::envelope::{self, Kind, Opened};
use crate::error::Complaints;
use crate::{Error, Result, Role, Site};

const BOARD: &str = "audit";
/// Each takes two records.
pub const ENTRIES_KEPT: usize = MANY as usize / 2;
const WAITING: usize = 1024;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// After this, an entry goes on waiting by itself. A full disk must not bar the purge that mends it.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    /// Unix milliseconds.
    #[prost(uint64, tag = "1")]
    pub at: u64,
    /// Tells it from others of that millisecond.
    #[prost(fixed32, tag = "2")]
    pub nonce: u32,
    #[prost(enumeration = "Role", tag = "3")]
    pub role: i32,
    #[prost(string, tag = "4")]
    pub from: String,
    #[prost(string, tag = "5")]
    pub host: String,
    #[prost(string, tag = "6")]
    pub action: String,
    #[prost(string, tag = "7")]
    pub detail: String,
    /// Of the reply, once there is one.
    #[prost(uint32, optional, tag = "8")]
    pub status: Option<u32>,
}

type Waiting = (Entry, oneshot::Sender<()>);

/// Its thread ends when this is dropped.
pub struct Scribe(Sender<Waiting>);

impl Scribe {
    pub fn start(site: &Site) -> Result<Self> {
        let (site, (sender, waiting)) = (site.clone(), crossbeam_channel::bounded(WAITING));
        let thread = std::thread::Builder::new().name("audit".into());
        thread
            .spawn(move || write_all(&site, &waiting))
            .map_err(|error| Error::Fatal(format!("cannot start a thread: {error}")))?;
        Ok(Self(sender))
    }

    /// Returns once it is durable, or has had to wait. Returns false if too many wait already.
    pub async fn write(&self, entry: Entry) -> bool {
        let (done, written) = oneshot::channel();
        let is_taken = self.0.try_send((entry, done)).is_ok();
        // The thread says why an entry waits.
        tokio::time::timeout(PATIENCE, written).await.ok();
        is_taken
    }
}

fn write_all(site: &Site, waiting: &Receiver<Waiting>) {
    let (mut open, mut complaints) = (None, Complaints::default());
    for (entry, _done) in waiting {
        let mut write = || -> Result<()> {
            let mut board = open.take().map_or_else(|| site.board(BOARD, Keep::Many), Ok)?;
            board.append(&envelope::seal(&site.key, Kind::Audit, &entry)?)?;
            open = Some(board);
            Ok(())
        };
        while let Err(error) = write() {
            complaints.raise(format!("the audit trail waits to be written: {error}"));
            std::thread::sleep(RETRY_PAUSE);
        }
        complaints.clear();
    }
}

/// A reader, which opens the board when it is first asked.
pub struct Trail {
    site: Site,
    read: Mutex<Option<(Box<dyn Board>, Entries)>>,
}

/// By time and nonce.
pub type Entries = BTreeMap<(u64, u32), Entry>;

impl Trail {
    pub fn new(site: &Site) -> Self {
        Self { site: site.clone(), read: Mutex::default() }
    }

    /// Reads on to the end, which blocks.
    pub fn look<T>(&self, look: impl FnOnce(&Entries) -> T) -> Result<T> {
        let mut read = self.read.lock();
        let (mut board, mut entries) = match read.take() {
            Some(read) => read,
            None => (self.site.board(BOARD, Keep::Many)?, Entries::new()),
        };
        board.catch_up(&mut |record| {
            if let Opened::Ours(Kind::Audit, plain) = envelope::open(&self.site.key, &record)
                && let Ok(entry) = Entry::decode(&plain[..])
            {
                take(&mut entries, entry);
            }
        })?;
        Ok(look(&read.insert((board, entries)).1))
    }
}

fn take(entries: &mut Entries, entry: Entry) {
    let id = (entry.at, entry.nonce);
    if entries.get(&id).is_none_or(|known| known.status.is_none()) {
        entries.insert(id, entry);
    }
    if entries.len() > ENTRIES_KEPT {
        entries.pop_first();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_completes_its_entry_and_the_oldest_entries_go() {
        let mut entries = Entries::new();
        for at in 0..=ENTRIES_KEPT as u64 {
            for status in [None, Some(200), None] {
                take(&mut entries, Entry { at, status, ..Entry::default() });
            }
        }
        assert_eq!((entries.len(), entries.keys().next()), (ENTRIES_KEPT, Some(&(1, 0))));
        assert!(entries.values().all(|entry| entry.status == Some(200)));
    }
}
