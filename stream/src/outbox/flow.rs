//! One sender's items in one lane: what takes turns, is listed and is paused.

use std::ops::{Index, IndexMut};

use bytes::Bytes;

use super::Filing;
use super::notes::Filed;
use super::queue::{Bounds, Queue};
use super::walk::Walk;
use crate::store::Key;
use crate::{Context, Error, Result, Timestamp};

/// Which of a flow's queues an item is in. The number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Fresh,
    Retry,
    /// A retry whose time has yet to come.
    Delayed,
    Scheduled,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Fresh, Self::Retry, Self::Delayed, Self::Scheduled];

    pub fn of(is_retry: bool, is_ready: bool) -> Self {
        match (is_retry, is_ready) {
            (false, true) => Self::Fresh,
            (true, true) => Self::Retry,
            (true, false) => Self::Delayed,
            (false, false) => Self::Scheduled,
        }
    }

    pub fn is_ready(self) -> bool {
        matches!(self, Self::Fresh | Self::Retry)
    }
}

/// Where an item is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub flow: Bytes,
    pub kind: Kind,
    pub number: u64,
}

impl Place {
    pub fn of_item(key: &[u8]) -> Result<Self> {
        let (queue, number) = key.split_last_chunk().ok_or_else(damaged)?;
        let (flow, kind) = split_queue_key(queue)?;
        Ok(Self { flow: Bytes::copy_from_slice(flow), kind, number: u64::from_be_bytes(*number) })
    }
}

/// A queue's key adds its kind to this, and an item's key its number to that.
pub(super) fn key_of(filing: &Filing) -> Key {
    let mut key = Key::from_slice(filing.owner.as_bytes());
    key.extend_from_slice(&[0, filing.lane]);
    key.extend_from_slice(filing.sender.as_bytes());
    key
}

/// The owner, lane and sender in a flow's key.
pub(super) fn parse_key(key: &[u8]) -> Result<(&str, u8, &str)> {
    let text = |bytes| str::from_utf8(bytes).map_err(|_| damaged());
    let (owner, rest) = key.split_at(key.iter().take_while(|byte| **byte != 0).count());
    let [0, lane, sender @ ..] = rest else { return Err(damaged()) };
    Ok((text(owner)?, *lane, text(sender)?))
}

pub(super) fn split_queue_key(key: &[u8]) -> Result<(&[u8], Kind)> {
    let (kind, flow) = key.split_last().ok_or_else(damaged)?;
    Ok((flow, *Kind::ALL.get(usize::from(*kind)).ok_or_else(damaged)?))
}

fn damaged() -> Error {
    Error::damaged("a key in an outbox")
}

/// What has been cleared from the fronts of one owner's queues in this commit.
#[derive(Default)]
pub(super) struct Swept {
    pub evicted: Vec<Filed>,
    pub effort: Effort,
}

/// Bounds the work of one commit, so that a flood of it holds up nobody else.
#[derive(Default)]
pub(super) struct Effort(usize);

impl Effort {
    const ITEMS: usize = 2048;
    const GAPS_PER_ITEM: usize = 8;

    pub const SPENT: Self = Self(Self::ITEMS * Self::GAPS_PER_ITEM);

    pub fn spend(&mut self, on: &Option<Filed>) {
        self.0 += if on.is_some() { Self::GAPS_PER_ITEM } else { 1 };
    }

    pub fn is_spent(&self) -> bool {
        self.0 >= Self::SPENT.0
    }
}

impl Swept {
    /// The first item that outlives `until`. `None` if there is none, or the effort is spent first.
    pub fn live_front(
        &mut self,
        queue: &mut Queue,
        until: Timestamp,
        cx: &mut Context,
    ) -> Result<Option<(u64, Filed)>> {
        while let Some(number) = queue.front() {
            let filed = queue.get(number, cx)?;
            match filed {
                Some(filed) if filed.expires_at > until.0 => return Ok(Some((number, filed))),
                _ if self.effort.is_spent() => break,
                Some(_) => self.evicted.extend(queue.remove(number, cx)?),
                None => queue.pass(number),
            }
            self.effort.spend(&filed);
        }
        Ok(None)
    }
}

pub(super) struct Flow {
    pub key: Bytes,
    pub lane: u8,
    pub sender: String,
    /// Tells it from its owner's other flows in a grant.
    pub serial: u64,
    /// Whether it is among its owner's turns.
    pub has_turn: bool,
    pub is_paused: bool,
    /// Its count at the last flush.
    pub flushed: u64,
    last_leased: Kind,
    queues: [Queue; 4],
}

impl Flow {
    pub fn new(key: &[u8], serial: u64) -> Result<Self> {
        let (_, lane, sender) = parse_key(key)?;
        Ok(Self {
            key: Bytes::copy_from_slice(key),
            lane,
            sender: sender.into(),
            serial,
            has_turn: false,
            is_paused: false,
            flushed: 0,
            last_leased: Kind::Retry,
            queues: Kind::ALL.map(|kind| queue(key, kind, Bounds::default())),
        })
    }

    pub fn load(&mut self, kind: Kind, bounds: Bounds) {
        self[kind] = queue(&self.key, kind, bounds);
    }

    pub fn queues(&mut self) -> impl Iterator<Item = (Kind, &mut Queue)> {
        Kind::ALL.into_iter().zip(&mut self.queues)
    }

    pub fn count(&self) -> u64 {
        self.queues.iter().map(Queue::count).sum()
    }

    /// The item to lease next. Retries and fresh items alternate, and none goes before a move or a
    /// purge has had its look.
    pub fn front(
        &mut self,
        swept: &mut Swept,
        cx: &mut Context,
    ) -> Result<Option<(Kind, u64, Filed)>> {
        if self.is_paused {
            return Ok(None);
        }
        let other = if self.last_leased == Kind::Fresh { Kind::Retry } else { Kind::Fresh };
        for kind in [other, self.last_leased] {
            if let Some((number, filed)) = swept.live_front(&mut self[kind], cx.now(), cx)?
                && !self[kind].is_unvisited(Walk::Job, number)
            {
                return Ok(Some((kind, number, filed)));
            }
        }
        Ok(None)
    }

    pub fn lease(&mut self, kind: Kind, number: u64) -> Place {
        self.last_leased = kind;
        self[kind].lease(number);
        Place { flow: self.key.clone(), kind, number }
    }
}

fn queue(flow: &[u8], kind: Kind, bounds: Bounds) -> Queue {
    let mut key = Key::from_slice(flow);
    key.push(kind as u8);
    Queue::new(key, bounds)
}

impl Index<Kind> for Flow {
    type Output = Queue;

    fn index(&self, kind: Kind) -> &Queue {
        &self.queues[kind as usize]
    }
}

impl IndexMut<Kind> for Flow {
    fn index_mut(&mut self, kind: Kind) -> &mut Queue {
        &mut self.queues[kind as usize]
    }
}
