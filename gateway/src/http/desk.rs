//! One port to the engine for all requests, so that their parts go to it in batches.

use std::collections::hash_map::Entry;
use std::future::poll_fn;

use foldhash::HashMap;
use parking_lot::Mutex;
use proto::records::Part;
use proto::topics::PARTS;
use stream::{Outgoing, Port, Signal};
use tokio::sync::{Notify, oneshot};

/// What waits here is bounded by the connections, each of which has one request under way.
#[derive(Default)]
pub struct Desk {
    state: Mutex<State>,
    has_work: Notify,
}

#[derive(Default)]
struct State {
    out: Outgoing,
    /// All parts of a request have one ticket.
    waiting: HashMap<u64, Waiting>,
    tickets: u64,
}

struct Waiting {
    unanswered: usize,
    is_stored: bool,
    answer: oneshot::Sender<bool>,
}

impl Desk {
    /// Says whether every part is stored. Each comes with its key.
    pub async fn store(&self, parts: Vec<(Vec<u8>, Part)>) -> bool {
        if parts.is_empty() {
            return true;
        }
        let (answer, answered) = oneshot::channel();
        {
            let State { out, waiting, tickets } = &mut *self.state.lock();
            *tickets += 1;
            waiting.insert(*tickets, Waiting { unanswered: parts.len(), is_stored: true, answer });
            parts.iter().for_each(|(key, part)| out.store(&PARTS, key, part, *tickets));
        }
        drop(parts);
        self.has_work.notify_one();
        answered.await.unwrap_or(false)
    }

    pub async fn run(&self, mut port: Port) {
        loop {
            tokio::select! {
                () = self.has_work.notified() => {
                    // The requests that are ready to run join this batch.
                    tokio::task::yield_now().await;
                    let mut out = std::mem::take(&mut self.state.lock().out);
                    port.send(&mut out);
                }
                signal = poll_fn(|cx| port.poll_signal(cx)) => self.state.lock().hear(signal),
            }
        }
    }
}

impl State {
    fn hear(&mut self, signal: Signal) {
        let (tickets, is_stored) = match signal {
            Signal::Stored(tickets) => (tickets, true),
            Signal::Refused(tickets) => (tickets, false),
            Signal::Note(_) => return,
        };
        for run in tickets.chunk_by(u64::eq) {
            let Entry::Occupied(mut entry) = self.waiting.entry(run[0]) else { continue };
            let waiting = entry.get_mut();
            waiting.is_stored &= is_stored;
            waiting.unanswered -= run.len();
            if waiting.unanswered == 0 {
                let Waiting { answer, is_stored, .. } = entry.remove();
                // Its connection may have been cut.
                answer.send(is_stored).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_request_is_answered_after_its_last_part_and_fails_with_any() {
        let desk = Desk::default();
        let mut requests = [2, 2].map(|parts| Box::pin(desk.store(vec![<_>::default(); parts])));
        let mut answers = || requests.each_mut().map(|request| request.now_or_never());
        assert_eq!(answers(), [None, None]);
        desk.state.lock().hear(Signal::Refused(vec![2]));
        desk.state.lock().hear(Signal::Stored(vec![1]));
        assert_eq!(answers(), [None, None]);
        desk.state.lock().hear(Signal::Stored(vec![1, 2]));
        assert_eq!(answers(), [Some(true), Some(false)]);
    }
}
