//! Being asked to stop.

use std::io;

use anyhow::{Result, bail};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGTERM and SIGINT, which no longer end the process once this has been made.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Waits for a clean stop, unless another signal comes first.
    pub async fn unless_repeated(&mut self, stop: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::select! {
            stopped = stop => stopped,
            () = self.next() => bail!("stopped at once by a second signal"),
        }
    }
}
