//! All of our binds to one supplier. No I/O, and time is passed in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::Supplier;
use edge::{Now, Pdu};
use foldhash::HashMap;
use proto::Ids;
use proto::records::{Answers, Outbound};
use proto::topics::{OUTBOUND, PARTS, RESULTS};
use smpp::{Answer, CloseReason, Event, Request, Sm, Status};
use stream::outbox::{Taker, Ticket};
use stream::{Address, Outgoing, Reach, Signal, Timestamp};

use crate::bind::Bind;
use crate::inbound::Inbound;
use crate::pacer::Pacer;

/// How long binds may take to close once the tenure has run out. Another node may bind soon after.
const GRACE: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The supplier's outbox is not on this node.
    Waiting,
    Serving,
    /// Messages under way go on until `unbind_at`, and answers are awaited until `abort_at`.
    Closing {
        unbind_at: Instant,
        abort_at: Instant,
    },
    Stopped,
}

/// A message that is answered once it is stored.
struct Owed {
    bind: usize,
    connection: u64,
    request: Request,
}

pub struct Link {
    pub supplier: Arc<Supplier>,
    pub binds: Vec<Bind>,
    pub out: Outgoing,
    phase: Phase,
    is_stopping: bool,
    is_retiring: bool,
    drain_timeout: Duration,
    taker: Taker<Outbound>,
    pacer: Pacer,
    /// The bind that started the last message.
    last_used: usize,
    ids: Ids,
    owed: HashMap<u64, Owed>,
    tickets: u64,
}

impl Link {
    pub fn new(
        supplier: Arc<Supplier>,
        address: Address,
        drain_timeout: Duration,
        now: Now,
    ) -> Self {
        Self {
            binds: Bind::all(&supplier, now.instant),
            out: Outgoing::default(),
            phase: Phase::Waiting,
            is_stopping: false,
            is_retiring: false,
            drain_timeout,
            taker: Taker::new(&OUTBOUND, &supplier.name, address, Reach::ThisNode, now.instant)
                .in_step(now.wall),
            pacer: Pacer::new(supplier.rate, now.instant),
            last_used: 0,
            ids: Ids::default(),
            owed: HashMap::default(),
            tickets: 0,
            supplier,
        }
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// Takes up new settings. If the supplier is gone, or they need new binds, the link retires: it
    /// stops, but with no process waiting for it, so that every submit has its whole time.
    pub fn update(&mut self, new: Option<&Arc<Supplier>>, now: Now) {
        fn binding(it: &Supplier) -> impl PartialEq {
            (&it.address, &it.system_id, &it.password, &it.system_type, it.binds, it.receiver_binds)
        }
        let Some(new) = new.filter(|new| binding(new) == binding(&self.supplier)) else {
            self.is_retiring = true;
            return;
        };
        if new.rate != self.supplier.rate {
            self.pacer = Pacer::new(new.rate, now.instant);
        }
        self.binds.iter_mut().for_each(|bind| bind.update(new));
        self.supplier = new.clone();
    }

    pub fn is_stopped(&self) -> bool {
        self.phase == Phase::Stopped
    }

    /// Whether binds may connect.
    pub fn is_serving(&self) -> bool {
        self.phase == Phase::Serving
    }

    pub fn signal(&mut self, signal: Signal) {
        let (tickets, outcome) = match signal {
            Signal::Note(note) => return self.taker.receive(note),
            Signal::Stored(tickets) => (tickets, Ok(&[][..])),
            Signal::Refused(tickets) => (tickets, Err(Status::TRY_LATER)),
        };
        for owed in tickets.iter().filter_map(|ticket| self.owed.remove(ticket)) {
            let bind = &mut self.binds[owed.bind];
            if let Some(session) =
                bind.session.as_mut().filter(|_| bind.connection == owed.connection)
            {
                session.respond(owed.request, outcome);
            }
        }
    }

    /// Does all that can be done now. `is_connected` says whether any connection is still open.
    pub fn turn(&mut self, now: Now, is_connected: bool) {
        self.advance(now.instant, is_connected);
        if self.is_stopped() {
            return;
        }
        for index in 0..self.binds.len() {
            self.wind_down(index, now.instant);
            self.take_events(index, now);
        }
        let can_submit = self.is_serving() && self.binds.iter().any(Bind::can_submit);
        let slots = (self.supplier.binds * self.supplier.window) as u32;
        let ahead = 2 * slots.min(self.supplier.rate.unwrap_or(slots));
        self.taker.want(if can_submit { ahead } else { 0 });
        if self.has_tenure(now.instant) {
            self.submit(now);
        }
        self.taker.flush(now.instant, &mut self.out);
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let phase = match self.phase {
            Phase::Waiting | Phase::Stopped => [None, None],
            Phase::Serving => [self.taker.tenure(), None],
            Phase::Closing { unbind_at, abort_at } => [Some(unbind_at), Some(abort_at)],
        };
        let reconnects = self.binds.iter().map(|bind| bind.reconnect_at);
        let own = phase.into_iter().flatten().chain(reconnects).chain([self.pacer.ready_at()]);
        let sessions = self.binds.iter().filter_map(|bind| edge::wake_at(bind.session.as_ref()?));
        own.filter(|at| *at > now).chain(sessions).chain([self.taker.wake_at()]).min()
    }

    fn has_tenure(&self, now: Instant) -> bool {
        self.taker.tenure().is_some_and(|until| now < until)
    }

    fn advance(&mut self, now: Instant, is_connected: bool) {
        let has_tenure = self.has_tenure(now);
        let is_urgent = self.is_stopping || self.taker.is_recalled();
        let must_leave = is_urgent || self.is_retiring;
        let patience = match is_urgent {
            true => self.drain_timeout,
            false => self.drain_timeout + self.supplier.response_timeout,
        };
        let (unbind_by, abort_by) = (now + self.drain_timeout / 2, now + patience);
        self.phase = match self.phase {
            Phase::Waiting if must_leave => return self.leave(now),
            Phase::Waiting if has_tenure => {
                self.pacer = Pacer::new(self.supplier.rate, now);
                Phase::Serving
            }
            Phase::Serving | Phase::Closing { .. } if !is_connected && must_leave => {
                return self.leave(now);
            }
            Phase::Closing { .. } if !is_connected => Phase::Waiting,
            Phase::Serving if must_leave => {
                Phase::Closing { unbind_at: unbind_by, abort_at: abort_by }
            }
            Phase::Serving if !has_tenure => {
                let name = &self.supplier.name;
                tracing::warn!("supplier {name}: unbinding until sent parts can be recorded again");
                Phase::Closing { unbind_at: now, abort_at: now + GRACE }
            }
            Phase::Closing { abort_at, .. } if !has_tenure => {
                Phase::Closing { unbind_at: now, abort_at: abort_at.min(now + GRACE) }
            }
            Phase::Closing { unbind_at, abort_at } => {
                Phase::Closing { unbind_at, abort_at: abort_at.min(abort_by) }
            }
            phase => phase,
        };
    }

    fn leave(&mut self, now: Instant) {
        self.taker.leave(now, &mut self.out);
        self.phase =
            if self.is_stopping || self.is_retiring { Phase::Stopped } else { Phase::Waiting };
    }

    fn wind_down(&mut self, index: usize, now: Instant) {
        let bind = &mut self.binds[index];
        if let (Phase::Closing { unbind_at, abort_at }, Some(session)) =
            (self.phase, &mut bind.session)
        {
            if now >= abort_at {
                session.abort(CloseReason::Aborted("the supplier did not answer in time"));
            } else if now >= unbind_at || !bind.sender.is_busy() {
                session.unbind(now);
            }
        }
    }

    fn take_events(&mut self, index: usize, now: Now) {
        loop {
            let bind = &mut self.binds[index];
            let Some(session) = &mut bind.session else { return };
            match edge::next_event(session, now) {
                Some(Event::Message { request, sm }) => self.receive(index, request, sm, now.wall),
                Some(Event::Answered { tag, answer }) => {
                    match answer {
                        Answer::Accepted { .. } => self.pacer.accepted(),
                        Answer::Refused(Status::THROTTLED) => self.pacer.throttled(now.instant),
                        // The supplier no longer counts us as bound.
                        Answer::Refused(Status::INVALID_BIND_STATE) => session.unbind(now.instant),
                        Answer::Refused(status) if status.is_temporary() => {
                            self.pacer.told_to_try_later(now.instant);
                        }
                        Answer::Unanswered if session.is_bound() => {
                            bind.warn("a submit had no answer within response_timeout");
                        }
                        Answer::Refused(_) | Answer::Unanswered => {}
                    }
                    settle(&mut self.taker, bind.sender.answered(tag, answer));
                }
                Some(Event::Bound) => bind.bound(),
                Some(Event::Closed(why)) if self.phase == Phase::Serving => {
                    bind.failed(why, now.instant)
                }
                Some(Event::Closed(CloseReason::Unbound) | Event::BindRequested(_)) => {}
                Some(Event::Closed(why)) => bind.warn(why),
                Some(Event::Late { .. }) => {}
                Some(Event::Query { .. } | Event::Cancel { .. } | Event::Found { .. }) => {}
                None => break,
            }
        }
        let bind = &mut self.binds[index];
        if !bind.can_submit() {
            settle(&mut self.taker, bind.sender.abandon());
        }
    }

    fn receive(&mut self, index: usize, request: Request, sm: Sm, now: Timestamp) {
        let bind = &mut self.binds[index];
        let is_bound = bind.is_bound();
        self.tickets += 1;
        let inbound = Inbound::read(sm, &self.supplier, bind.connection, &mut self.ids, now);
        // While unbinding, an answer may not be heard. A receipt is stored even so, since a repeat
        // of it does no harm, and some suppliers send each only once.
        let outcome = match inbound {
            Inbound::Receipt(result) => {
                self.out.store(&RESULTS, result.key(), &result, self.tickets);
                (!is_bound).then_some(Err(Status::TRY_LATER))
            }
            Inbound::Mo(_) if !is_bound => Some(Err(Status::TRY_LATER)),
            Inbound::Mo(part) => {
                self.out.store(&PARTS, &part.key(), &part, self.tickets);
                None
            }
            Inbound::Progress => Some(Ok(&[][..])),
            Inbound::UnreadableReceipt => {
                bind.warn("ignoring receipts that have no id or no state");
                Some(Ok(&[][..]))
            }
            Inbound::Refused(status) => {
                bind.warn(format_args!("refusing malformed MOs with {status}"));
                Some(Err(status))
            }
        };
        match (outcome, &mut bind.session) {
            (Some(outcome), Some(session)) => session.respond(request, outcome),
            _ => {
                let owed = Owed { bind: index, connection: bind.connection, request };
                self.owed.insert(self.tickets, owed);
            }
        }
    }

    fn submit(&mut self, now: Now) {
        while self.pacer.ready_at() <= now.instant {
            // A message under way goes first. Among equals, binds take turns.
            let count = self.binds.len();
            let order = (0..count).map(|back| (self.last_used + count - back) % count);
            let open = order.filter(|index| self.binds[*index].room() > 0);
            let rank =
                |index: &usize| (self.binds[*index].sender.is_busy(), self.binds[*index].room());
            let Some(index) = open.max_by_key(rank) else { return };
            let bind = &mut self.binds[index];
            if !bind.sender.is_busy() {
                let Some((ticket, outbound)) = self.taker.take(now.wall) else { return };
                let pdus = submits(&outbound, &self.supplier, now.wall);
                settle(&mut self.taker, bind.sender.start(ticket, pdus));
                self.last_used = index;
            }
            if let Some(session) = &mut bind.session {
                bind.sender.send_next(session, now);
                self.pacer.spend(now.instant);
            }
        }
    }
}

fn submits(
    Outbound { message, tries }: &Outbound,
    supplier: &Supplier,
    now: Timestamp,
) -> Vec<Pdu> {
    let mut pdus = edge::pdus(message, tries, &supplier.profile, now);
    for Pdu { sm, .. } in &mut pdus {
        sm.registered_delivery = supplier.receipts.into();
    }
    pdus
}

fn settle(taker: &mut Taker<Outbound>, tried: Option<(Ticket, Answers)>) {
    if let Some((ticket, answers)) = tried {
        taker.settle(ticket, &answers);
    }
}
