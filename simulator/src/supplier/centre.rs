//! What a supplier decides: who may bind, which submits fail, and what to send when.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fastrand::Rng;
use smpp::receipt::State;
use smpp::{Answer, Bind, CloseReason, Request, Session, Sm, Status};

use super::mailbox::{Content, Delivery, Mailbox, Outcome};
use super::{Behaviour, BindId, Event, MessageId, ReceiptOrder, ReceiptStyle, Totals};

const MAX_ACCOUNTS: usize = 10_000;

/// Beyond this many delayed responses on a bind, submits are throttled at once.
const MAX_DELAYED_RESPONSES: usize = 65_536;

/// How far a response trails a receipt that is meant to overtake it.
const RECEIPT_LEAD: Duration = Duration::from_millis(20);

pub(super) struct Connection {
    id: BindId,
    pub session: Session<Delivery>,
    /// Which account, while bound.
    account: Option<usize>,
    responses: VecDeque<Response>,
    pub ended: bool,
}

impl Connection {
    pub fn new(id: BindId, session: Session<Delivery>) -> Self {
        Self { id, session, account: None, responses: VecDeque::new(), ended: false }
    }
}

struct Response {
    arrived: Instant,
    request: Request,
    outcome: Result<MessageId, Status>,
    receipt: Option<Outcome>,
}

/// What all connections share.
pub(super) struct Centre {
    pub behaviour: Behaviour,
    pub script: VecDeque<Status>,
    pub rng: Rng,
    started: Instant,
    pub started_ms: u64,
    last_id: u64,
    pub accounts: Vec<Account>,
    /// MOs and late receipts, for whichever account first has room.
    pub unaddressed: VecDeque<Delivery>,
    pub totals: Totals,
}

pub(super) struct Account {
    system_id: String,
    binds: usize,
    pub mailbox: Mailbox,
}

impl Centre {
    pub fn new(behaviour: Behaviour, seed: u64, now: Instant, now_ms: u64) -> Self {
        Self {
            behaviour,
            script: VecDeque::new(),
            rng: Rng::with_seed(seed),
            started: now,
            started_ms: now_ms,
            last_id: now_ms << 20,
            accounts: Vec::new(),
            unaddressed: VecDeque::new(),
            totals: Totals::default(),
        }
    }

    pub fn on_event(
        &mut self,
        now: Instant,
        connection: &mut Connection,
        event: smpp::Event<Delivery>,
        observe: &mut impl FnMut(Event<'_>),
    ) {
        let bind = connection.id;
        match event {
            smpp::Event::BindRequested(request) => match self.admit(&request) {
                Ok(account) => {
                    connection.account = Some(account);
                    connection.session.accept_bind();
                    observe(Event::Bound { bind, request: &request });
                }
                Err(status) => {
                    self.totals.binds_refused += 1;
                    connection.session.refuse_bind(status);
                }
            },
            smpp::Event::Message { request, sm } => {
                let outcome = self.judge(connection);
                observe(Event::Submit { bind, sm: &sm, outcome });
                self.on_submit(now, connection, request, sm, outcome);
            }
            smpp::Event::Answered { tag, answer } => {
                let receipt_for = match &tag.0 {
                    Content::Receipt(outcome) => Some(outcome.id),
                    Content::Mo(_) => None,
                };
                observe(Event::Delivery { bind, receipt_for, answer: &answer });
                if let Answer::Accepted { .. } = answer {
                    self.totals.held -= 1;
                    self.totals.receipts_acknowledged += u64::from(receipt_for.is_some());
                    self.totals.mos_acknowledged += u64::from(receipt_for.is_none());
                } else {
                    self.mailbox(connection).retry(now, tag);
                }
            }
            smpp::Event::Closed(reason) => {
                self.on_closed(now, connection, reason);
                observe(Event::Closed { bind, reason });
            }
            smpp::Event::Query { request, .. } | smpp::Event::Cancel { request, .. } => {
                connection.session.respond(request, Err(Status::INVALID_COMMAND_ID));
            }
            _ => unreachable!("a server that awaits nothing late has no other events"),
        }
    }

    fn admit(&mut self, request: &Bind) -> Result<usize, Status> {
        let Behaviour { system_id, password, max_binds, .. } = &self.behaviour;
        if system_id.as_ref().is_some_and(|wanted| *wanted != request.system_id) {
            return Err(Status::INVALID_SYSTEM_ID);
        }
        if password.as_ref().is_some_and(|wanted| *wanted != request.password) {
            return Err(Status::INVALID_PASSWORD);
        }
        let known = self.accounts.iter().position(|a| a.system_id == request.system_id);
        let index = known.unwrap_or(self.accounts.len());
        if index == MAX_ACCOUNTS {
            return Err(Status::BIND_FAILED);
        }
        if known.is_none() {
            let system_id = request.system_id.clone();
            self.accounts.push(Account { system_id, binds: 0, mailbox: Mailbox::default() });
        }
        if max_binds.is_some_and(|max| self.accounts[index].binds >= max) {
            return Err(Status::ALREADY_BOUND);
        }
        self.accounts[index].binds += 1;
        self.totals.binds += 1;
        self.totals.most_binds = self.totals.most_binds.max(self.totals.binds);
        Ok(index)
    }

    fn judge(&mut self, connection: &Connection) -> Result<MessageId, Status> {
        let status = if connection.responses.len() >= MAX_DELAYED_RESPONSES {
            Status::THROTTLED
        } else if self.totals.held >= self.behaviour.backlog {
            Status::QUEUE_FULL
        } else {
            self.script.pop_front().unwrap_or_else(|| self.draw_status())
        };
        if status != Status::OK {
            self.totals.refused += 1;
            return Err(status);
        }
        self.totals.accepted += 1;
        self.last_id += 1;
        Ok(MessageId(self.last_id))
    }

    fn draw_status(&mut self) -> Status {
        let Behaviour { temporary_errors, throttled, refused, .. } = self.behaviour;
        match self.rng.f64() {
            draw if draw < temporary_errors => Status::SYSTEM_ERROR,
            draw if draw < temporary_errors + throttled => Status::THROTTLED,
            draw if draw < temporary_errors + throttled + refused => Status::INVALID_DESTINATION,
            _ => Status::OK,
        }
    }

    fn on_submit(
        &mut self,
        now: Instant,
        connection: &mut Connection,
        request: Request,
        sm: Sm,
        outcome: Result<MessageId, Status>,
    ) {
        if connection.responses.len() >= MAX_DELAYED_RESPONSES {
            return connection.session.respond(request, Err(Status::THROTTLED));
        }
        let mut receipt = outcome.ok().and_then(|id| self.draw_receipt(now, id, sm));
        let early = self.behaviour.receipt_order == ReceiptOrder::BeforeResponse;
        if let Some(receipt) = receipt.take_if(|_| early) {
            self.mailbox(connection).ready.push_back(Delivery(Content::Receipt(receipt)));
        }
        connection.responses.push_back(Response { arrived: now, request, outcome, receipt });
    }

    fn draw_receipt(&mut self, now: Instant, id: MessageId, sm: Sm) -> Option<Outcome> {
        let delivered = self.rng.f64() >= self.behaviour.undelivered;
        let asked = match sm.registered_delivery & 0b11 {
            0 => false,
            1 => true,
            2 => !delivered,
            _ => delivered,
        };
        if !asked || self.behaviour.receipts == ReceiptStyle::None {
            return None;
        }
        self.totals.held += 1;
        let state = if delivered { State::Delivered } else { State::Undeliverable };
        let Sm { source, destination, .. } = sm;
        Some(Outcome { id, state, source, destination, submitted_at_ms: self.unix_ms(now) })
    }

    pub fn response_due(&self, connection: &Connection) -> Option<Instant> {
        let due =
            connection.responses.front()?.arrived.checked_add(self.behaviour.response_delay)?;
        match self.behaviour.receipt_order {
            ReceiptOrder::BeforeResponse => due.checked_add(RECEIPT_LEAD),
            _ => Some(due),
        }
    }

    pub fn respond(&mut self, now: Instant, connection: &mut Connection) {
        while self.response_due(connection).is_some_and(|due| due <= now)
            && let Some(Response { request, outcome, receipt, .. }) =
                connection.responses.pop_front()
        {
            match outcome {
                Ok(id) => connection.session.respond(request, Ok(&id.digits())),
                Err(status) => connection.session.respond(request, Err(status)),
            }
            if let Some(receipt) = receipt {
                self.mailbox(connection).add(now, receipt);
            }
        }
    }

    pub fn send_one(&mut self, now: Instant, connection: &mut Connection) -> bool {
        if connection.session.room() == 0 {
            return false;
        }
        let next =
            self.unaddressed.pop_front().or_else(|| self.mailbox(connection).ready.pop_front());
        let Some(delivery) = next else { return false };
        let sm = match &delivery.0 {
            Content::Receipt(outcome) => outcome.to_sm(&self.behaviour, self.unix_ms(now)),
            Content::Mo(sm) => Sm::clone(sm),
        };
        connection.session.send(now, &sm, delivery);
        true
    }

    fn on_closed(&mut self, now: Instant, connection: &mut Connection, reason: CloseReason) {
        connection.ended = true;
        let Some(account) = connection.account.take() else { return };
        let account = &mut self.accounts[account];
        // These were accepted, though the gateway will never learn their ids.
        for receipt in connection.responses.drain(..).filter_map(|response| response.receipt) {
            account.mailbox.add(now, receipt);
        }
        account.binds -= 1;
        self.totals.binds -= 1;
        self.totals.unbinds += u64::from(reason == CloseReason::Unbound);
    }

    fn mailbox(&mut self, connection: &Connection) -> &mut Mailbox {
        &mut self.accounts[connection.account.expect("messages pass only while bound")].mailbox
    }

    fn unix_ms(&self, now: Instant) -> u64 {
        self.started_ms + (now - self.started).as_millis() as u64
    }
}
