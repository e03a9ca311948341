//! Being asked to stop, or to reload.

use std::io;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, timeout_at};

/// Signals this close together are one request: `timeout`, for one, signals its child and then the
/// whole process group.
const ECHO: Duration = Duration::from_millis(50);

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
        self.any().await;
        let echoes_end = Instant::now() + ECHO;
        while timeout_at(echoes_end, self.any()).await.is_ok() {}
    }

    async fn any(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Waits for a clean stop, unless another signal comes first.
    pub async fn unless_repeated(&mut self, stop: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::select! {
            stopped = stop => stopped,
            () = self.any() => bail!("stopped at once by a second signal"),
        }
    }
}

/// SIGHUP, for a node that has a file to read again.
pub struct Hangups(Option<Signal>);

impl Hangups {
    pub const NONE: Self = Self(None);

    pub fn catch() -> io::Result<Self> {
        Ok(Self(Some(signal(SignalKind::hangup())?)))
    }

    pub async fn for_each(self, mut reload: impl FnMut()) {
        let Some(mut hangups) = self.0 else { return };
        while hangups.recv().await.is_some() {
            reload();
        }
    }
}
