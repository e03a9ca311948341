//! The captures that are wanted, here and on other nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use stream::{Address, Node, Outgoing};
use tokio::sync::Notify;

use crate::Batch;
use crate::watch::Watch;

/// How many captures one node may be asked for at once.
pub const MAX_CAPTURES: usize = 8;
const RELAY_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, PartialEq, prost::Message)]
pub struct Wish {
    /// Where the batches go. It also tells this wish from every other.
    #[prost(message, required, tag = "1")]
    pub reply_to: Address,
    #[prost(string, tag = "2")]
    pub account: String,
    #[prost(bool, tag = "3")]
    pub with_text: bool,
    /// A span, so that the nodes' clocks need not agree.
    #[prost(uint64, tag = "4")]
    pub remaining_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{MAX_CAPTURES} captures are already running from this node; end one, or wait")]
pub struct TooMany;

#[derive(Default)]
pub struct Captures {
    entries: Mutex<Vec<Entry>>,
    /// Counts changes to the watches. It is all that a tap reads while its account is not watched.
    generation: AtomicU64,
    begun: Notify,
}

struct Entry {
    watch: Arc<Watch>,
    is_ours: bool,
    /// Its last batch has gone. It stays while its wish is heard, or that would begin it again.
    is_over: bool,
}

/// A capture that this node was asked for. Dropping it ends it everywhere.
pub struct Capture {
    captures: Arc<Captures>,
    reply_to: Address,
}

impl Captures {
    pub fn begin(self: &Arc<Self>, wish: Wish, now: Instant) -> Result<Capture, TooMany> {
        let (mut entries, reply_to) = (self.entries.lock(), wish.reply_to);
        if entries.iter().filter(|entry| entry.is_ours).count() >= MAX_CAPTURES {
            return Err(TooMany);
        }
        self.add(&mut entries, wish, true, now);
        Ok(Capture { captures: self.clone(), reply_to })
    }

    /// What to tell the other nodes.
    pub fn news(&self, now: Instant) -> Vec<Wish> {
        let wish = |Entry { watch, .. }: &Entry| Wish {
            remaining_ms: watch.until.saturating_duration_since(now).as_millis() as u64,
            ..watch.wish.clone()
        };
        self.entries.lock().iter().filter(|entry| entry.is_ours).map(wish).collect()
    }

    /// Takes the wishes of all other live nodes, in place of the earlier.
    pub fn hear<'a>(&self, wishes: impl IntoIterator<Item = &'a Wish>, now: Instant) {
        let wishes = Vec::from_iter(wishes);
        let is_for = |entry: &Entry, wish: &Wish| entry.watch.wish.reply_to == wish.reply_to;
        self.keep(|entry| entry.is_ours || wishes.iter().any(|wish| is_for(entry, wish)));
        let mut entries = self.entries.lock();
        for wish in wishes {
            if !entries.iter().any(|entry| is_for(entry, wish)) {
                self.add(&mut entries, wish.clone(), false, now);
            }
        }
    }

    /// Posts what this node's taps see. It sleeps while there is no capture, and never returns.
    pub async fn relay(self: Arc<Self>, node: Node) {
        let (port, mut out) = (node.port(), Outgoing::default());
        loop {
            if self.entries.lock().iter().all(|entry| entry.is_over) {
                self.begun.notified().await;
            }
            for (to, batch) in self.batches(port.address().node, Instant::now()) {
                out.post(to, &batch);
            }
            port.send(&mut out);
            tokio::time::sleep(RELAY_INTERVAL).await;
        }
    }

    pub(crate) fn batches(&self, node: u64, now: Instant) -> Vec<(Address, Batch)> {
        let mut due = Vec::new();
        for entry in self.entries.lock().iter_mut().filter(|entry| !entry.is_over) {
            if now >= entry.watch.until {
                entry.is_over = true;
                self.changed();
            }
            due.push((entry.watch.clone(), entry.is_over));
        }
        let batch = |(watch, is_last): (Arc<Watch>, _)| {
            Some((watch.wish.reply_to, watch.batch(node, is_last)?))
        };
        due.into_iter().filter_map(batch).collect()
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn watches_on(&self, account: &str) -> Vec<Arc<Watch>> {
        let is_on = |entry: &&Entry| !entry.is_over && entry.watch.wish.account == account;
        self.entries.lock().iter().filter(is_on).map(|entry| entry.watch.clone()).collect()
    }

    fn add(&self, entries: &mut Vec<Entry>, wish: Wish, is_ours: bool, now: Instant) {
        let until = now + Duration::from_millis(wish.remaining_ms);
        entries.push(Entry { watch: Arc::new(Watch::new(wish, until)), is_ours, is_over: false });
        self.changed();
        self.begun.notify_one();
    }

    fn keep(&self, is_wanted: impl Fn(&Entry) -> bool) {
        for entry in self.entries.lock().extract_if(.., |entry| !is_wanted(entry)) {
            entry.watch.clear();
            self.changed();
        }
    }

    fn changed(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.captures.keep(|entry| entry.watch.wish.reply_to != self.reply_to);
    }
}
