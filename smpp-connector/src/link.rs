//! All of our binds to one supplier. No I/O, and time is passed in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::Supplier;
use edge::Now;
use proto::topics::OUTBOUND;
use smpp::{Answer, CloseReason, Event, Status};
use stream::outbox::Taker;
use stream::{Address, Outgoing, Reach, Signal};

use crate::bind::Bind;
use crate::herald::Herald;
use crate::outlook::Setback;
use crate::pacer::Pacer;
use crate::phase::{Notice, Phase};
use crate::reception::Reception;
use crate::submitter::Submitter;

pub struct Link {
    pub supplier: Arc<Supplier>,
    pub binds: Vec<Bind>,
    pub out: Outgoing,
    phase: Phase,
    is_stopping: bool,
    is_retiring: bool,
    drain_timeout: Duration,
    submitter: Submitter,
    reception: Reception,
    herald: Herald,
}

impl Link {
    pub fn new(
        supplier: Arc<Supplier>,
        view: &view::View,
        address: Address,
        drain_timeout: Duration,
        now: Now,
    ) -> Self {
        let taker = Taker::new(&OUTBOUND, &supplier.name, address, Reach::ThisNode, now.instant)
            .in_step(now.wall);
        Self {
            binds: Bind::all(&supplier, now.instant),
            out: Outgoing::default(),
            phase: Phase::Waiting,
            is_stopping: false,
            is_retiring: false,
            drain_timeout,
            submitter: Submitter::new(taker, Pacer::new(supplier.rate, now.instant), view.clone()),
            reception: Reception::default(),
            herald: Herald::new(&supplier.name, view.links.clone()),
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
            let account = (&it.system_id, &it.password, &it.system_type);
            (&it.address, &it.dial, account, it.binds, it.receiver_binds)
        }
        let Some(new) = new.filter(|new| binding(new) == binding(&self.supplier)) else {
            self.is_retiring = true;
            return;
        };
        if new.rate != self.supplier.rate {
            self.submitter.pacer = Pacer::new(new.rate, now.instant);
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
        let (tickets, is_stored) = match signal {
            Signal::Note(note) => return self.submitter.taker.receive(note),
            Signal::Stored(tickets) => (tickets, true),
            Signal::Refused(tickets) => (tickets, false),
        };
        self.reception.answer(&tickets, is_stored, &mut self.binds, &self.supplier);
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
        self.announce(can_submit, now.instant);
        self.submitter.ask(can_submit, &self.supplier);
        if self.has_tenure(now.instant) {
            self.submitter.submit(&mut self.binds, &self.supplier, now);
        }
        self.submitter.taker.flush(now.instant, &mut self.out);
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let Submitter { taker, pacer, .. } = &self.submitter;
        let phase = match self.phase {
            Phase::Waiting | Phase::Stopped => [None, None],
            Phase::Serving => [taker.tenure(), self.herald.wake_at()],
            Phase::Closing { unbind_at, abort_at } => [Some(unbind_at), Some(abort_at)],
        };
        let binds = self.binds.iter().flat_map(|it| [Some(it.reconnect_at), it.sender.wake_at()]);
        let own = phase.into_iter().chain(binds).flatten().chain([pacer.ready_at()]);
        let sessions = self.binds.iter().filter_map(|bind| bind.session.as_ref()?.poll_timeout());
        own.filter(|at| *at > now).chain(sessions).chain([taker.wake_at()]).min()
    }

    fn has_tenure(&self, now: Instant) -> bool {
        self.submitter.taker.tenure().is_some_and(|until| now < until)
    }

    fn advance(&mut self, now: Instant, is_connected: bool) {
        let notice = self.notice();
        let Some(next) = self.phase.next(self.has_tenure(now), is_connected, notice, now) else {
            self.submitter.taker.leave(now, &mut self.out);
            self.herald.withdraw();
            let is_over = self.is_stopping || self.is_retiring;
            self.phase = if is_over { Phase::Stopped } else { Phase::Waiting };
            return;
        };
        match (std::mem::replace(&mut self.phase, next), next) {
            (Phase::Waiting, Phase::Serving) => {
                self.submitter.pacer = Pacer::new(self.supplier.rate, now);
                self.binds.iter_mut().for_each(|bind| bind.is_turned_away = false);
            }
            (Phase::Serving, Phase::Closing { .. }) if notice.is_none() => {
                let supplier = &self.supplier.name;
                tracing::warn!(
                    supplier,
                    "supplier {supplier}: unbinding until sent parts can be recorded again"
                );
                self.herald.withdraw();
            }
            _ => {}
        }
    }

    fn notice(&self) -> Option<Notice> {
        let to_abort = match self.is_stopping || self.submitter.taker.is_recalled() {
            true => self.drain_timeout,
            false if self.is_retiring => self.drain_timeout + self.supplier.response_timeout,
            false => return None,
        };
        Some(Notice { to_unbind: self.drain_timeout / 2, to_abort })
    }

    /// A link that closes of its own accord has its successor on the way, so it is not down.
    fn announce(&mut self, can_submit: bool, now: Instant) {
        let before = self.herald.standing();
        if can_submit {
            self.herald.bound();
        } else if self.is_serving() {
            let submitters = &self.binds[..self.supplier.binds];
            self.herald.unbound(submitters.iter().all(|bind| bind.is_turned_away), now);
        }
        // The outbox looks at the standing whenever it is spoken to.
        if self.herald.standing() != before {
            self.submitter.taker.ask_again();
        }
    }

    fn wind_down(&mut self, index: usize, now: Instant) {
        let bind = &mut self.binds[index];
        if let (Phase::Closing { unbind_at, abort_at }, Some(session)) =
            (self.phase, &mut bind.session)
        {
            if now >= abort_at {
                session.abort(CloseReason::Aborted("the supplier did not answer in time"));
            } else if now >= unbind_at || bind.sender.is_settling() {
                session.unbind(now);
            }
        }
    }

    fn take_events(&mut self, index: usize, now: Now) {
        let (bind, supplier) = (&mut self.binds[index], &*self.supplier);
        while let Some(event) = bind.next_event(supplier, now.instant) {
            match event {
                Event::Message { request, sm } => {
                    self.reception.receive((request, sm), bind, supplier, &mut self.out, now.wall);
                }
                Event::Answered { tag, answer } => {
                    if let Answer::Refused(status) = answer {
                        bind.setback = Some(Setback::Submit(status));
                    }
                    self.submitter.answered((tag, answer), bind, supplier, now.instant);
                }
                Event::Late { tag, answer } if bind.sender.claim_overdue(tag) => {
                    self.submitter.answered((tag, answer), bind, supplier, now.instant);
                }
                Event::Late { .. } => {
                    bind.warn("answers come too late to count; consider a longer response_timeout");
                }
                Event::Bound => bind.bound(),
                Event::Closed(why) if self.phase == Phase::Serving => {
                    bind.closed(why, now.instant);
                    bind.is_turned_away = turns_away(why);
                }
                Event::Closed(CloseReason::Unbound) => {}
                Event::Closed(why) => bind.warn(why),
                // These come to a server, or answer a query.
                Event::BindRequested(_) | Event::Query { .. } | Event::Cancel { .. } => {}
                Event::Found { .. } => {}
            }
        }
        if let Some(fault) = bind.session.as_mut().and_then(smpp::Session::take_fault) {
            bind.warn(fault);
        }
        self.submitter.give_up(bind, now.instant);
    }
}

/// Other refusals of a bind often mean that the supplier has yet to notice the end of the last.
fn turns_away(why: CloseReason) -> bool {
    matches!(why, CloseReason::BindRefused(Status::INVALID_PASSWORD | Status::INVALID_SYSTEM_ID))
}
