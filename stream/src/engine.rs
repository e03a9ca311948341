use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::Receiver;
use tokio::sync::mpsc;

use crate::data_dir::DataDir;
use crate::error::During;
use crate::port::{Work, WorkSender};
use crate::{Error, Node, Result};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// A running engine of either kind.
pub struct Engine {
    node: Node,
    threads: Vec<(WorkSender, JoinHandle<Result<()>>)>,
    /// Each thread sends on this as it ends.
    ended: (mpsc::UnboundedSender<()>, mpsc::UnboundedReceiver<()>),
    _data_dir: DataDir,
}

impl Engine {
    pub(crate) fn new(node: Node, data_dir: DataDir) -> Self {
        Self { node, threads: Vec::new(), ended: mpsc::unbounded_channel(), _data_dir: data_dir }
    }

    pub fn node(&self) -> Node {
        self.node.clone()
    }

    /// Calls `run` on a thread of its own, and again after each interruption, until it returns
    /// because it was told to stop, or fails for good.
    pub(crate) fn spawn(
        &mut self,
        name: &'static str,
        (sender, work): (WorkSender, Receiver<Work>),
        mut run: impl FnMut(&mut Inbox) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let ended = OnDrop(self.ended.0.clone());
        let mut inbox =
            Inbox { sender: sender.clone(), work, stopping: false, has_unrecorded: false };
        let supervise = move || {
            let _ended = ended;
            let mut complaint = String::new();
            loop {
                match run(&mut inbox) {
                    Err(Error::Interrupted(why)) => {
                        if !inbox.stopping {
                            if why != complaint {
                                tracing::warn!(
                                    "{name}: {why}; starting again from the last commit"
                                );
                            }
                            inbox.turn_away(RESTART_PAUSE);
                        }
                        complaint = why;
                    }
                    Ok(()) => {}
                    failed => return failed,
                }
                match (inbox.stopping, inbox.has_unrecorded) {
                    (false, _) => {}
                    (true, false) => return Ok(()),
                    (true, true) => return Err(unrecorded(name, &complaint)),
                }
            }
        };
        let thread = std::thread::Builder::new().name(name.into()).spawn(supervise);
        self.threads.push((sender, thread.during("starting a worker thread")?));
        Ok(())
    }

    /// Resolves if the engine fails for good. `stop` then says why.
    pub async fn failed(&mut self) {
        self.ended.1.recv().await;
    }

    /// Drains every task, commits and stops. This blocks. Close the sockets first.
    pub fn stop(mut self) -> Result<()> {
        // The first thread serves the others, so it goes last.
        let first = self.threads.drain(..1).collect();
        let others = stop_all(std::mem::take(&mut self.threads));
        stop_all(first).and(others)
    }
}

fn unrecorded(name: &str, why: &str) -> Error {
    Error::Fatal(format!(
        "{name}: {why}; the last work was not recorded, so up to max_unconfirmed parts may repeat \
         to each supplier and customer"
    ))
}

fn stop_all(threads: Vec<(WorkSender, JoinHandle<Result<()>>)>) -> Result<()> {
    threads.iter().for_each(|(sender, _)| sender.send(Work::Stop));
    let results: Vec<_> = threads
        .into_iter()
        .map(|(_, thread)| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        .collect();
    results.into_iter().collect()
}

struct OnDrop(mpsc::UnboundedSender<()>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        // Nobody listens once the engine is being stopped.
        self.0.send(()).ok();
    }
}

pub(crate) fn work_queue() -> (WorkSender, Receiver<Work>) {
    let (sender, receiver) = crossbeam_channel::unbounded();
    (WorkSender(sender), receiver)
}

/// A worker thread's queue, which outlives its restarts.
pub(crate) struct Inbox {
    pub sender: WorkSender,
    work: Receiver<Work>,
    pub stopping: bool,
    /// Work has been done since the last commit, which an interruption would lose.
    pub has_unrecorded: bool,
}

impl Inbox {
    pub fn next(&mut self, wait: Duration) -> Option<Work> {
        let work = match wait.is_zero() {
            true => self.work.try_recv().ok(),
            false => self.work.recv_timeout(wait).ok(),
        };
        self.stopping |= matches!(work, Some(Work::Stop));
        work
    }

    /// Refuses records for a while, or until told to stop. Returns the notes posted meanwhile.
    pub fn turn_away(&mut self, time: Duration) -> Vec<Work> {
        let until = std::time::Instant::now() + time;
        let mut posts = Vec::new();
        while let Some(work) = self.next(until.saturating_duration_since(std::time::Instant::now()))
        {
            match work {
                Work::Store(stores, reply) => reply.refuse(&stores),
                Work::Post(..) => posts.push(work),
                Work::Tell(..) | Work::Wake => {}
                Work::Stop => break,
            }
        }
        posts
    }
}
