//! One customer connection. No I/O, and time is passed in.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use catalogue::Customer;
use edge::{Now, Origin, Sender, Tag};
use foldhash::HashMap;
use proto::Ids;
use proto::events::Direction;
use proto::records::{Answers, Delivery, Handle, Part};
use proto::topics::{DELIVERIES, PARTS};
use smpp::{CloseReason, Event, Request, Session, SessionConfig, Sm, Status};
use stream::outbox::{Taker, Ticket};
use stream::{Address, Outgoing, Reach, Signal};

use crate::accounts::{Accounts, ROLL_CALL, Refusal, Seat};
use crate::credit::{self, Hold, Shortfall, Submit, Unpaid};
use crate::deliveries;
use crate::door::Peer;
use crate::inquiries::Inquiries;

/// What clients take to mean "try later" without counting it against their rate.
const TRY_LATER: Status = Status::QUEUE_FULL;
/// Clients do not send again after it, and a gateway tries its next supplier.
const NO_CREDIT: Status = Status::SUBMIT_FAILED;
/// How long a bind whose credentials no longer hold has to answer what is in flight.
const REVOKED_DRAIN: Duration = Duration::from_secs(5);

pub struct Bind {
    pub session: Session<Tag>,
    pub out: Outgoing,
    pub closed_by: Option<CloseReason>,
    /// Woken when a submit that waits for credit may go on.
    pub waker: Waker,
    pub(crate) inquiries: Inquiries,
    accounts: Arc<Accounts>,
    peer: Peer,
    address: Address,
    waiting: Option<Box<Waiting>>,
    seat: Option<Seat>,
    ids: Ids,
    /// The submits being stored, by the low half of their ids.
    owed: HashMap<u64, (Request, Handle, Option<Hold>)>,
    unpaid: Unpaid,
    /// Only a bind that can receive has one.
    taker: Option<Taker<Delivery>>,
    /// Receipts that are ready before one of their ids has been given out.
    held: Option<(Ticket, Delivery)>,
    sender: Sender,
    /// Set by a stop: when to give up on the peer.
    abort_at: Option<Instant>,
}

/// A bind request whose answer is put off, because of earlier failures.
struct Waiting {
    bind: smpp::Bind,
    verdict: Option<Result<Seat, Refusal>>,
    until: Instant,
}

impl Bind {
    pub fn new(accounts: Arc<Accounts>, peer: Peer, address: Address, now: Now) -> Self {
        let mut session = Session::server(SessionConfig::default(), now.instant);
        session.set_tap(accounts.view.captures.customer_tap(peer.address));
        Self {
            session,
            out: Outgoing::default(),
            closed_by: None,
            waker: Waker::noop().clone(),
            inquiries: Inquiries::default(),
            accounts,
            peer,
            address,
            waiting: None,
            seat: None,
            ids: Ids::default(),
            owed: HashMap::default(),
            unpaid: Unpaid::default(),
            taker: None,
            held: None,
            sender: Sender::default(),
            abort_at: None,
        }
    }

    pub fn stop(&mut self, drain_timeout: Duration, now: Now) {
        self.abort_at.get_or_insert(now.instant + drain_timeout);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.abort_at.is_some()
    }

    pub fn signal(&mut self, signal: Signal) {
        let (tickets, is_stored) = match signal {
            Signal::Note(note) => return self.taker.as_mut().map_or((), |it| it.receive(note)),
            Signal::Stored(tickets) => (tickets, true),
            Signal::Refused(tickets) => (tickets, false),
        };
        let refusal = self.try_later();
        for (request, handle, hold) in tickets.iter().filter_map(|it| self.owed.remove(it)) {
            hold.into_iter().for_each(|hold| hold.settle(is_stored));
            if !is_stored && let Some(seat) = &self.seat {
                seat.refused(crate::refusals::Why::Unstored);
            }
            let hex = handle.id.hex();
            self.session.respond(request, is_stored.then_some(handle.spell(&hex)).ok_or(refusal));
        }
    }

    /// Does all that can be done now.
    pub fn turn(&mut self, now: Now) {
        self.follow_account(now);
        match self.abort_at {
            Some(at) if now.instant >= at => {
                self.session.abort(CloseReason::Aborted("it did not answer our unbind in time"));
            }
            Some(_) => self.session.unbind(now.instant),
            None => {}
        }
        if let Some(waiting) = self.waiting.take_if(|it| now.instant >= it.until) {
            self.admit(&waiting.bind, waiting.verdict, now);
            self.follow_account(now);
        }
        self.pay(now);
        while let Some(event) = self.session.poll_event_or_hold(now.instant, self.try_later()) {
            self.handle(event, now);
        }
        if let (Some(fault), Some(seat)) = (self.session.take_fault(), &self.seat) {
            seat.warn(self.peer.address, fault, now.instant);
        }
        self.deliver(now);
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let times = [self.session.poll_timeout(), self.taker.as_ref().map(Taker::wake_at)];
        let answer_at = self.waiting.as_ref().map(|it| it.until);
        times.into_iter().chain([self.abort_at, answer_at, self.unpaid.wake_at()]).flatten().min()
    }

    fn follow_account(&mut self, now: Now) {
        let Some(seat) = self.seat.as_mut().filter(|_| self.abort_at.is_none()) else { return };
        if seat.is_called() {
            self.session.probe_within(now.instant, ROLL_CALL);
        }
        if seat.refresh(&self.peer) {
            self.session.reconfigure(session_config(&seat.customer));
        } else {
            let news = "removed, or has a new password, or may no longer connect this way";
            seat.log(self.peer.address, news, now.instant);
            self.stop(REVOKED_DRAIN, now);
        }
    }

    fn handle(&mut self, event: Event<Tag>, now: Now) {
        if let Event::Closed(why) = event {
            (self.closed_by, self.waiting) = (Some(why), None);
            self.unpaid = Unpaid::default();
        }
        match event {
            Event::BindRequested(bind) => {
                match self.accounts.delay(&self.peer, &bind.system_id, now.instant) {
                    Duration::ZERO => self.admit(&bind, None, now),
                    delay => self.put_off(bind, delay, now),
                }
            }
            Event::Message { request, sm } => {
                if let Err(status) = self.submit(request, sm, now) {
                    self.session.respond(request, Err(status));
                }
            }
            Event::Answered { tag, answer } => {
                let tried = self.sender.answered(tag, answer);
                self.settle(tried);
            }
            Event::Closed(why) => match self.seat.take() {
                Some(seat) => seat.log(self.peer.address, why, now.instant),
                None => tracing::debug!("connection from {}: {why}", self.peer.address),
            },
            Event::Query { request, query } => self.inquiries.query(request, query),
            Event::Cancel { request, cancel } => self.inquiries.cancel(request, cancel),
            Event::Bound | Event::Late { .. } | Event::Found { .. } => {}
        }
    }

    /// While a bind waits unjudged, newer connections from its address can push it out. That caps
    /// a stranger's guesses, but must not befall a customer whose address the stranger shares.
    fn put_off(&mut self, bind: smpp::Bind, delay: Duration, now: Now) {
        let is_regular = self.accounts.is_regular(&self.peer, &bind.system_id);
        let verdict = is_regular.then(|| self.accounts.admit(&mut self.peer, &bind, now.instant));
        self.waiting = Some(Waiting { bind, verdict, until: now.instant + delay }.into());
    }

    fn admit(&mut self, bind: &smpp::Bind, verdict: Option<Result<Seat, Refusal>>, now: Now) {
        let judge = || self.accounts.admit(&mut self.peer, bind, now.instant);
        let seat = match verdict.unwrap_or_else(judge) {
            Ok(seat) => seat,
            Err(refusal) => return self.session.refuse_bind(refusal.status()),
        };
        let customer = &seat.customer;
        let over = if self.peer.chain.is_some() { " over TLS" } else { "" };
        seat.log(self.peer.address, format_args!("bound as {}{over}", bind.kind), now.instant);
        self.session.reconfigure(session_config(customer));
        self.session.accept_bind();
        self.inquiries = Inquiries::of(&customer.name);
        if bind.kind.can_receive() {
            let mut taker =
                Taker::new(&DELIVERIES, &customer.name, self.address, Reach::Cluster, now.instant)
                    .in_step(now.wall);
            taker.want(2 * customer.window as u32);
            self.taker = Some(taker);
        }
        self.seat = Some(seat);
    }

    fn try_later(&self) -> Status {
        self.seat
            .as_ref()
            .and_then(|it| it.customer.profile.statuses.try_later)
            .unwrap_or(TRY_LATER)
    }

    fn submit(&mut self, request: Request, sm: Sm, now: Now) -> Result<(), Status> {
        let refusal = self.try_later();
        // During our own unbind, an answer might not be heard, and the submit would come again.
        let seat = self.seat.as_mut().filter(|_| self.abort_at.is_none()).ok_or(refusal)?;
        seat.take_rate(1, now.instant)?;
        let origin = Origin {
            direction: Direction::Mt,
            account: &seat.customer.name,
            bind: self.address.port,
            profile: &seat.customer.profile,
        };
        let id = self.ids.next_for(&seat.customer.name, now.wall);
        let mut part =
            edge::intake(sm, origin, id, now.wall).inspect_err(|it| seat.refused(*it))?;
        part.handle.is_short = self.session.wants_short_ids().then_some(true);
        let (view, customer) = (&self.accounts.view, &seat.customer);
        let catalogue = view.catalogue.load();
        edge::screen(&part, customer, &catalogue)
            .inspect_err(|refusal| seat.refused(refusal.cause))
            .map_err(|refusal| refusal.status)?;
        credit::price(&mut part, &catalogue, &view.books.load())
            .inspect_err(|cause| seat.refused(*cause))
            .or(Err(Status::INVALID_DESTINATION))?;
        let demand = credit::demand(customer, [&part], now.instant);
        let key = part.key();
        seat.check_part(&part, &key, now.instant)?;
        let is_first = self.unpaid.is_empty();
        if is_first && demand.is_none() {
            self.store(request, part, &key, None);
        } else {
            self.unpaid.push(Submit { request, part, key, demand });
            if is_first {
                self.pay(now);
            }
        }
        Ok(())
    }

    fn pay(&mut self, now: Now) {
        while let Some((Submit { request, mut part, key, .. }, hold)) =
            self.unpaid.next(&self.accounts.credit, now.instant, &self.waker)
        {
            match hold.inspect_err(|why| self.seat.iter().for_each(|it| it.refused(*why))) {
                Ok(hold) => {
                    hold.iter().for_each(|hold| hold.mark(&mut part));
                    self.store(request, part, &key, hold);
                }
                Err(Shortfall::NoCredit) => self.session.respond(request, Err(NO_CREDIT)),
                Err(Shortfall::Unknown) => self.session.respond(request, Err(self.try_later())),
            }
        }
    }

    fn store(&mut self, request: Request, part: Part, key: &[u8], hold: Option<Hold>) {
        let ticket = part.handle.id.low;
        proto::journal::note_short_id(&part, &mut self.out);
        self.owed.insert(ticket, (request, part.handle, hold));
        self.out.store_whole(&PARTS, key, part, ticket);
    }

    fn deliver(&mut self, now: Now) {
        while self.session.room() > 0 && (self.sender.is_busy() || self.start_next(now)) {
            self.sender.send_next(&mut self.session, now);
        }
        let is_bound = self.session.is_bound();
        if !is_bound {
            let abandoned = self.sender.abandon();
            self.settle(abandoned);
            let untried = self.held.take().map(|(ticket, _)| (ticket, Answers::default()));
            self.settle(untried);
        }
        let Some(taker) = &mut self.taker else { return };
        if !is_bound {
            taker.want(0);
        }
        if self.session.is_over() || taker.is_recalled() && taker.is_idle() {
            taker.leave(now.instant, &mut self.out);
        } else {
            taker.flush(now.instant, &mut self.out);
        }
    }

    fn start_next(&mut self, now: Now) -> bool {
        let Some(seat) = &self.seat else { return false };
        let next = self.held.take().or_else(|| self.taker.as_mut()?.take(now.wall));
        let Some((ticket, delivery)) = next else { return false };
        if delivery.message.handles.iter().any(|handle| self.owed.contains_key(&handle.id.low)) {
            self.held = Some((ticket, delivery));
            return false;
        }
        let pdus = deliveries::pdus(&delivery, &seat.customer.profile, now.wall);
        let tried = self.sender.start(ticket, pdus);
        self.settle(tried);
        true
    }

    fn settle(&mut self, tried: Option<(Ticket, Answers)>) {
        if let (Some((ticket, answers)), Some(taker)) = (tried, &mut self.taker) {
            taker.settle(ticket, &answers);
        }
    }
}

fn session_config(customer: &Customer) -> SessionConfig {
    SessionConfig { window: customer.window, ..edge::session_config(&customer.profile) }
}
