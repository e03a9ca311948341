//! One node's share of one capture.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use smpp::Way;
use smpp::describe::{Description, describe};
use stream::Timestamp;

use crate::batch::node_name;
use crate::{Batch, Direction, Fields, Line, Pdu, Side, Wish};

pub const QUEUE_PDUS: usize = 10_000;
const QUEUE_BYTES: usize = 4 << 20;
/// These bound the relay's work in each turn, and keep a note well within a Kafka record.
pub const BATCH_PDUS: usize = 500;
const BATCH_BYTES: usize = 256 << 10;

pub struct Watch {
    pub wish: Wish,
    pub until: Instant,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    frames: VecDeque<Frame>,
    bytes: usize,
    seen: u64,
    /// The `through` of the last batch.
    posted: Option<u64>,
}

struct Frame {
    number: u64,
    at: Timestamp,
    side: Side,
    connection: Arc<str>,
    way: Way,
    bytes: Box<[u8]>,
}

impl Watch {
    pub fn new(wish: Wish, until: Instant) -> Self {
        Self { wish, until, queue: Mutex::default() }
    }

    pub fn see(&self, side: Side, connection: &Arc<str>, way: Way, frame: &[u8]) {
        let mut queue = self.queue.lock();
        queue.seen += 1;
        if queue.frames.len() < QUEUE_PDUS && queue.bytes + frame.len() <= QUEUE_BYTES {
            let (number, at, connection) = (queue.seen, Timestamp::now(), connection.clone());
            queue.frames.push_back(Frame {
                number,
                at,
                side,
                connection,
                way,
                bytes: frame.into(),
            });
            queue.bytes += frame.len();
        }
    }

    /// The next batch, if there is news. The last counts whatever it leaves behind.
    pub fn batch(&self, node: u64, is_last: bool) -> Option<Batch> {
        let (mut lines, mut count) = (Vec::new(), 0);
        // Decoding takes no lock, so that no tap waits for it.
        while count < BATCH_PDUS
            && lines.len() < BATCH_BYTES
            && let Some(frame) = self.take()
        {
            count += 1;
            frame.line(node, self.wish.with_text).append_to(&mut lines);
        }
        let mut queue = self.queue.lock();
        let through = match queue.frames.front() {
            Some(next) if !is_last => next.number - 1,
            _ => queue.seen,
        };
        let batch = Batch { node, through, count: count as u64, lines: lines.into() };
        (queue.posted.replace(through) != Some(through)).then_some(batch)
    }

    /// An idle session's tap may hold an ended watch for a while, but need not hold its frames.
    pub fn clear(&self) {
        *self.queue.lock() = Queue::default();
    }

    fn take(&self) -> Option<Frame> {
        let mut queue = self.queue.lock();
        let frame = queue.frames.pop_front()?;
        queue.bytes -= frame.bytes.len();
        Some(frame)
    }
}

impl Frame {
    fn line(self, node: u64, with_text: bool) -> Line {
        let Description { command, sequence, status, fields } =
            describe(&self.bytes, self.way, with_text);
        let time = jiff::Timestamp::from_millisecond(self.at.0 as i64).unwrap_or_default();
        Line::Pdu(Pdu {
            time: format!("{time:.3}"),
            node: node_name(node),
            side: self.side,
            connection: self.connection.to_string(),
            direction: if self.way == Way::Received { Direction::In } else { Direction::Out },
            command,
            sequence,
            status: status.map(|status| status.0),
            fields: Fields(fields),
        })
    }
}
