//! A socket's side of an outbox. No I/O, and time is passed in.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;

use super::held::Held;
use super::notes::{Demand, Grant, Lease, Settled};
use crate::{Address, Outgoing, Reach, Record, Timestamp, Topic};

/// How long a demand that was answered shows that the outbox is still on this node. With a socket's
/// time to close, it is shorter than the hold that each commit on Kafka puts on the task.
const TENURE: Duration = Duration::from_secs(6);
const CONFIRM_INTERVAL: Duration = Duration::from_secs(1);
/// For takers that need no tenure. There may be too many for one beat, so they share several.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);
const SEARCH_INTERVAL: Duration = Duration::from_millis(200);
/// A taker asks for as much again as it finished in this time, which keeps a quick one busy while
/// the outbox commits, and leaves a slow one's backlog in the outbox.
const PACE_SPAN: Duration = Duration::from_millis(500);
/// Outcomes in one note, so that it fits a record.
const NOTE_BYTES: usize = 256 << 10;

/// Stands for an item that has been started. It must be settled.
#[must_use]
pub struct Ticket {
    term: u64,
    lease: u64,
    cost: u32,
}

/// What a taker knows of the outbox that last answered it.
struct Term {
    number: u64,
    outbox: Address,
    confirmed_until: Instant,
    is_recalled: bool,
    round: u32,
}

pub struct Taker<I: 'static> {
    topic: &'static Topic<I>,
    owner: String,
    address: Address,
    reach: Reach,
    born_at: Instant,
    epoch: u64,
    term: Option<Term>,
    waiting: Held,
    settled: Vec<Settled>,
    /// The cost of the items started and not settled.
    started: u32,
    /// Their leases, if of this term.
    started_leases: BTreeSet<u64>,
    ahead: u32,
    /// The cost settled in this pace span and the last.
    finished: [u32; 2],
    span_ends_at: Instant,
    has_news: bool,
    next_heartbeat: Instant,
    /// How far into a beat it was born.
    phase: Duration,
}

impl<I: Record> Taker<I> {
    /// With [`Reach::ThisNode`] it works only where its outbox is, so one node at a time has it.
    pub fn new(
        topic: &'static Topic<I>,
        owner: &str,
        address: Address,
        reach: Reach,
        now: Instant,
    ) -> Self {
        Self {
            topic,
            owner: owner.into(),
            address,
            reach,
            born_at: now,
            epoch: 0,
            term: None,
            waiting: Held::default(),
            settled: Vec::new(),
            started: 0,
            started_leases: BTreeSet::new(),
            ahead: 0,
            finished: [0; 2],
            span_ends_at: now,
            has_news: false,
            next_heartbeat: now,
            phase: Duration::ZERO,
        }
    }

    /// Times its heartbeats by the wall clock, so that takers share wake-ups and commits.
    pub fn in_step(self, born_at: Timestamp) -> Self {
        // Half a beat away from the outboxes' tick, which would start a commit before all are in.
        let beat = CONFIRM_INTERVAL.as_millis() as u64;
        Self { phase: Duration::from_millis((born_at.0 + beat / 2) % beat), ..self }
    }

    pub fn receive(&mut self, note: Bytes) {
        let grant = match Grant::decode(note) {
            Ok(grant) if grant.epoch == self.epoch => grant,
            Ok(_) => return,
            Err(error) => return tracing::warn!("ignoring an unreadable grant: {error}"),
        };
        let round = self.term.as_ref().filter(|it| it.number == grant.term).map(|it| it.round);
        if round.is_none() {
            self.waiting = Held::default();
            self.settled.clear();
            self.started_leases.clear();
        }
        if grant.round > round.unwrap_or(0) {
            self.hand_back(0);
            self.has_news = true;
        }
        let asked_at = self.born_at.checked_add(Duration::from_millis(grant.echo) + TENURE);
        self.term = Some(Term {
            number: grant.term,
            outbox: grant.from,
            confirmed_until: asked_at.unwrap_or(self.born_at),
            is_recalled: grant.recall,
            round: grant.round.max(round.unwrap_or(0)),
        });
        grant.leases.into_iter().for_each(|lease| self.waiting.push(lease));
    }

    /// Sets the least cost to hold unstarted. At zero, all of that is handed back.
    pub fn want(&mut self, ahead: u32) {
        self.has_news |= std::mem::replace(&mut self.ahead, ahead) != ahead;
    }

    /// Has the next `flush` tell the outbox where it stands, even if nothing was settled.
    pub fn ask_again(&mut self) {
        self.has_news = true;
    }

    /// Starts the next item.
    pub fn take(&mut self, now: Timestamp) -> Option<(Ticket, I)> {
        let term = self.term.as_ref().filter(|term| !term.is_recalled && self.ahead > 0)?.number;
        while let Some(Lease { id: lease, filed, .. }) = self.waiting.pop() {
            if filed.expires_at <= now.0 {
                self.settled.push(Settled { lease, outcome: None });
                continue;
            }
            match I::decode(filed.item) {
                Ok(item) => {
                    self.started += filed.cost;
                    self.started_leases.insert(lease);
                    return Some((Ticket { term, lease, cost: filed.cost }, item));
                }
                Err(error) => tracing::warn!("ignoring an unreadable lease: {error}"),
            }
        }
        None
    }

    pub fn settle(&mut self, ticket: Ticket, outcome: &impl Record) {
        self.started -= ticket.cost;
        self.finished[0] = self.finished[0].saturating_add(ticket.cost);
        if self.term.as_ref().is_some_and(|term| term.number == ticket.term) {
            self.started_leases.remove(&ticket.lease);
            self.settled.push(Settled { lease: ticket.lease, outcome: Some(outcome.to_bytes()) });
        }
    }

    /// Until when the outbox is known to be on this node.
    pub fn tenure(&self) -> Option<Instant> {
        self.term.as_ref().map(|term| term.confirmed_until)
    }

    /// Whether the outbox waits for [`leave`](Self::leave).
    pub fn is_recalled(&self) -> bool {
        self.term.as_ref().is_some_and(|term| term.is_recalled)
    }

    /// Whether every item that was started is settled.
    pub fn is_idle(&self) -> bool {
        self.started == 0
    }

    /// Gives up all leases, as untried. The next `flush` looks for the outbox again.
    pub fn leave(&mut self, now: Instant, out: &mut Outgoing) {
        self.report(now, out);
        let leave = Demand { leave: true, ..self.demand(now) }.note();
        match self.term.take() {
            Some(term) => out.post(term.outbox, &leave),
            None => out.tell(self.topic, self.key(), self.reach, &leave),
        }
        self.epoch += 1;
        self.waiting = Held::default();
        self.next_heartbeat = now + SEARCH_INTERVAL;
    }

    /// Tells the outbox what is new. Call it after each turn, and at `wake_at`.
    pub fn flush(&mut self, now: Instant, out: &mut Outgoing) {
        if now >= self.span_ends_at {
            let is_recent = now < self.span_ends_at + PACE_SPAN;
            self.finished = [0, if is_recent { self.finished[0] } else { 0 }];
            self.span_ends_at = now + PACE_SPAN;
        }
        self.hand_back_excess();
        self.report(now, out);
        if now >= self.next_heartbeat {
            let heartbeat = Demand { confirm: self.reach == Reach::ThisNode, ..self.demand(now) };
            out.tell(self.topic, self.key(), self.reach, &heartbeat.note());
            self.next_heartbeat = now
                + match (&self.term, self.reach) {
                    (None, _) => self.until_beat(now, SEARCH_INTERVAL),
                    (Some(_), Reach::ThisNode) => self.until_beat(now, CONFIRM_INTERVAL),
                    (Some(_), Reach::Cluster) => {
                        HEARTBEAT_INTERVAL - SEARCH_INTERVAL + self.until_beat(now, SEARCH_INTERVAL)
                    }
                };
        }
    }

    pub fn wake_at(&self) -> Instant {
        self.next_heartbeat
    }

    fn key(&self) -> &[u8] {
        super::home_of(&self.owner).as_bytes()
    }

    fn until_beat(&self, now: Instant, interval: Duration) -> Duration {
        let age = now.duration_since(self.born_at) + self.phase;
        interval - Duration::from_nanos((age.as_nanos() % interval.as_nanos()) as u64)
    }

    /// A taker that has stalled lets others have what it asked for while it was quick.
    fn hand_back_excess(&mut self) {
        let keep = match self.ahead {
            _ if self.is_recalled() => 0,
            ahead if ahead == 0 || self.finished == [0, 0] => ahead as usize,
            _ => return,
        };
        self.hand_back(keep);
    }

    fn hand_back(&mut self, keep: usize) {
        let excess = self.waiting.truncate(keep).into_iter();
        self.settled.extend(excess.map(|lease| Settled { lease, outcome: None }));
    }

    fn report(&mut self, now: Instant, out: &mut Outgoing) {
        let Some(outbox) = self.term.as_ref().map(|term| term.outbox) else { return };
        while std::mem::take(&mut self.has_news) || !self.settled.is_empty() {
            let mut bytes = 0;
            let fitting = self.settled.iter().take_while(|news| {
                let fits = bytes < NOTE_BYTES;
                bytes += news.encoded_len();
                fits
            });
            let settled = self.settled.drain(..fitting.count()).collect();
            out.post(outbox, &Demand { settled, ..self.demand(now) }.note());
        }
    }

    fn demand(&self, now: Instant) -> Demand {
        let pace = self.finished[0].max(self.finished[1]);
        Demand {
            taker: self.address,
            epoch: self.epoch,
            owner: self.owner.clone(),
            at: now.duration_since(self.born_at).as_millis() as u64,
            term: self.term.as_ref().map(|term| term.number),
            room: if self.ahead == 0 { 0 } else { pace.saturating_add(self.started + self.ahead) },
            oldest: self.waiting.lowest().iter().chain(self.started_leases.first()).min().copied(),
            round: self.term.as_ref().map_or(0, |term| term.round),
            ..Demand::default()
        }
    }
}
