//! Slows the sockets that bring most new work while this node's stages are behind.
//!
//! Kafka takes records faster than the stages read them, and a topic is first in, first out. A burst
//! would pile up there, in front of every urgent message. This keeps it in its sender's window.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::port::{Reply, Storing};

/// What each record of new work makes its socket wait. A stage that is stuck thus refuses nobody.
const PAUSE_PER_RECORD: Duration = Duration::from_micros(500);

#[derive(Default)]
pub(super) struct Brake {
    sockets: Vec<Socket>,
}

struct Socket {
    reply: Reply,
    free_at: Instant,
    waiting: VecDeque<Vec<Storing>>,
}

impl Brake {
    /// Returns the records if they may go now.
    pub fn admit(
        &mut self,
        stores: Vec<Storing>,
        reply: &Reply,
        is_behind: bool,
        now: Instant,
    ) -> Option<Vec<Storing>> {
        if let Some(socket) = self.sockets.iter_mut().find(|socket| socket.reply.is(reply)) {
            socket.waiting.push_back(stores);
            return None;
        }
        if is_behind
            && let pause = pause_after(&stores)
            && !pause.is_zero()
        {
            let (reply, waiting) = (reply.clone(), VecDeque::new());
            self.sockets.push(Socket { reply, free_at: now + pause, waiting });
        }
        Some(stores)
    }

    /// The records that have waited long enough, in each socket's order.
    pub fn release(&mut self, is_behind: bool, now: Instant) -> Vec<(Vec<Storing>, Reply)> {
        let mut released = Vec::new();
        self.sockets.retain_mut(|socket| {
            while !is_behind || socket.free_at <= now {
                let Some(stores) = socket.waiting.pop_front() else { return false };
                socket.free_at += pause_after(&stores);
                released.push((stores, socket.reply.clone()));
            }
            true
        });
        released
    }

    pub fn is_on(&self) -> bool {
        !self.sockets.is_empty()
    }
}

fn pause_after(stores: &[Storing]) -> Duration {
    PAUSE_PER_RECORD * stores.iter().filter(|store| store.target.topic.intake).count() as u32
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.waiting.iter().for_each(|stores| self.reply.refuse(stores));
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::{Outgoing, Signal, Topic};

    const NEW: Topic<u64> = Topic::hashed("new").intake();
    const OLD: Topic<u64> = Topic::hashed("old");

    fn batch(topic: &Topic<u64>, tickets: Range<u64>) -> Vec<Storing> {
        let mut out = Outgoing::default();
        tickets.for_each(|ticket| out.store(topic, &[], &ticket, ticket));
        out.stores
    }

    fn firsts(released: Vec<(Vec<Storing>, Reply)>) -> Vec<u64> {
        released.iter().map(|(stores, _)| stores[0].ticket).collect()
    }

    #[test]
    fn only_a_socket_that_brings_much_new_work_waits_and_only_while_stages_are_behind() {
        let (mut brake, now) = (Brake::default(), Instant::now());
        let [bulk, urgent, link] = [(); 3].map(|()| Reply::new().0);
        let mut goes =
            |stores, reply, is_behind| brake.admit(stores, reply, is_behind, now).is_some();
        assert!(goes(batch(&NEW, 0..100), &bulk, false) && goes(batch(&NEW, 0..100), &bulk, true));
        assert!(!goes(batch(&NEW, 100..200), &bulk, true));
        // Nothing overtakes what its socket has waiting.
        assert!(!goes(batch(&NEW, 200..201), &bulk, false));
        assert!(goes(batch(&NEW, 0..1), &urgent, true));
        assert!(goes(batch(&OLD, 0..100), &link, true) && goes(batch(&OLD, 0..100), &link, true));

        assert_eq!(firsts(brake.release(true, now + 99 * PAUSE_PER_RECORD)), [0; 0]);
        assert_eq!(firsts(brake.release(true, now + 100 * PAUSE_PER_RECORD)), [100]);
        assert_eq!(firsts(brake.release(false, now + 100 * PAUSE_PER_RECORD)), [200]);
        assert!(!brake.is_on());
    }

    #[test]
    fn what_waits_is_refused_when_the_edge_fails() {
        let (mut brake, (reply, mut signals)) = (Brake::default(), Reply::new());
        for tickets in [0..1, 1..3] {
            brake.admit(batch(&NEW, tickets), &reply, true, Instant::now());
        }
        drop(brake);
        assert!(matches!(signals.try_recv(), Ok(Signal::Refused(tickets)) if tickets == [1, 2]));
    }
}
