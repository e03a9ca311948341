//! A question to a task, on whichever node has it.

use std::future::poll_fn;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::{Address, Node, Outgoing, Reach, Record, Signal, Topic};

const FIRST_REPEAT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task that was asked did not answer in time")]
pub struct Unanswered;

impl Node {
    /// Tells a note to the task that owns `key`, and returns what it posts to the note's address.
    /// The note is repeated until then, so acting on it twice must do no harm.
    pub async fn ask<R, N: Record, A: Record>(
        &self,
        topic: &Topic<R>,
        key: &[u8],
        note: impl FnOnce(Address) -> N,
        patience: Duration,
    ) -> Result<A, Unanswered> {
        self.ask_within(Reach::Cluster, topic, key, note, patience).await
    }

    /// As [`ask`](Self::ask). A task that is out of reach does not answer.
    pub async fn ask_within<R, N: Record, A: Record>(
        &self,
        reach: Reach,
        topic: &Topic<R>,
        key: &[u8],
        note: impl FnOnce(Address) -> N,
        patience: Duration,
    ) -> Result<A, Unanswered> {
        let mut port = self.port();
        let (note, deadline) = (note(port.address()), Instant::now() + patience);
        let mut pause = FIRST_REPEAT;
        while Instant::now() < deadline {
            let mut out = Outgoing::default();
            out.tell(topic, key, reach, &note);
            port.send(&mut out);
            let until = deadline.min(Instant::now() + pause);
            if let Ok(Signal::Note(answer)) =
                timeout_at(until, poll_fn(|cx| port.poll_signal(cx))).await
            {
                return A::decode(answer).map_err(|_| Unanswered);
            }
            pause *= 2;
        }
        Err(Unanswered)
    }
}
