//! How a stage asks for a socket on its own node.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The names of queues that want a taker. A stage repeats a call for as long as it holds.
#[derive(Default)]
pub struct Summons {
    queues: Mutex<BTreeSet<String>>,
    news: Notify,
}

impl Summons {
    pub fn call(&self, queue: &str) {
        self.queues.lock().insert(queue.into());
        self.news.notify_one();
    }

    /// Those called since it was last asked.
    pub fn take(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.queues.lock())
    }

    /// Waits until there may be something to take.
    pub async fn called(&self) {
        self.news.notified().await;
    }
}
