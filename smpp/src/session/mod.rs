//! One SMPP connection, from either end, with no I/O and no clock.

mod backpressure;
mod config;
mod event;
mod receive;
mod send;
#[cfg(test)]
mod tests;
mod timers;
mod watch;
mod window;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::BytesMut;

use self::backpressure::Hold;
pub use self::config::{Dialect, SessionConfig};
pub use self::event::{Answer, CloseReason, Event, Request};
pub use self::watch::{Fault, Tap, Way};
use self::window::Window;
use crate::codec::{Command, Header, encode};
use crate::{Bind, BindKind, QueryReport, Status, VERSION_3_4};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Server,
    Client,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// A server awaits the bind, or a client its response.
    Opening,
    /// The caller has yet to accept or refuse this bind.
    Deciding(Request),
    Bound,
    /// We will unbind once nothing is in flight or owed.
    Draining,
    UnbindSent {
        sequence: u32,
    },
    /// The peer sent unbind, which we confirm once nothing is in flight or owed.
    PeerUnbinding {
        sequence: u32,
    },
    /// Nothing more will arrive, but the peer may still read the responses that it is owed.
    Finishing(CloseReason),
    /// Only the last events remain.
    Closing(CloseReason),
    Closed,
}

/// The protocol state of one connection. `T` is the caller's tag for a message in flight.
///
/// The caller appends what it reads to [`input`](Self::input), takes events until
/// [`poll_event`](Self::poll_event) gives `None`, writes out [`output`](Self::output), and comes
/// back on more input or at [`poll_timeout`](Self::poll_timeout). It may stop taking events for a
/// while to slow the peer down: timers run only once the input has been read.
pub struct Session<T> {
    config: SessionConfig,
    role: Role,
    phase: Phase,
    /// When the phase must end. `Bound` has no such limit.
    deadline: Instant,
    /// The latest time that the caller has told us.
    now: Instant,
    kind: Option<BindKind>,
    version: u8,
    input: BytesMut,
    output: BytesMut,
    /// Why no more input will come.
    input_ended: Option<CloseReason>,
    window: Window<T>,
    /// Messages that could not be encoded. They hold a window slot until their event is taken.
    unsendable: VecDeque<(T, Status)>,
    /// The message that the latest event gave as unanswered, if its time ran out.
    timed_out: Option<u32>,
    owed: usize,
    owed_bytes: usize,
    hold: Option<Hold>,
    next_probe: Instant,
    /// Set while a probe is out and nothing has arrived since.
    probe_deadline: Option<Instant>,
    /// The socket holds bytes that did not fit in the input.
    pub(crate) behind: bool,
    /// Until when overdue timers wait for those bytes.
    reprieve: Option<Instant>,
    protocol_errors: u64,
    fault: Option<Fault>,
    /// Until then, faults are only counted.
    next_fault: Instant,
    tap: Option<Box<dyn Tap>>,
    /// We have waited for the peer long enough, so closing waits no more.
    pub(crate) has_given_up: bool,
}

impl<T> Session<T> {
    /// A session for a connection that we accepted.
    pub fn server(config: SessionConfig, now: Instant) -> Self {
        Self::new(config, Role::Server, now)
    }

    /// A session for a connection that we opened. The bind is already in the output.
    pub fn client(config: SessionConfig, mut bind: Bind, now: Instant) -> Self {
        bind.interface_version = config.dialect.version.unwrap_or(bind.interface_version);
        let mut session = Self::new(config, Role::Client, now);
        session.kind = Some(bind.kind);
        session.version = bind.interface_version;
        encode::bind(&mut session.output, session.window.next_sequence(), &bind);
        session
    }

    fn new(config: SessionConfig, role: Role, now: Instant) -> Self {
        Self {
            config,
            role,
            phase: Phase::Opening,
            deadline: now + config.bind_timeout,
            now,
            kind: None,
            version: VERSION_3_4,
            input: BytesMut::new(),
            output: BytesMut::new(),
            input_ended: None,
            window: Window::new(),
            unsendable: VecDeque::new(),
            timed_out: None,
            owed: 0,
            owed_bytes: 0,
            hold: None,
            next_probe: now,
            probe_deadline: None,
            behind: false,
            reprieve: None,
            protocol_errors: 0,
            fault: None,
            next_fault: now,
            tap: None,
            has_given_up: false,
        }
    }

    /// Bytes from the peer. The caller appends.
    pub fn input(&mut self) -> &mut BytesMut {
        &mut self.input
    }

    /// Bytes for the peer. The caller removes what it has written.
    pub fn output(&mut self) -> &mut BytesMut {
        &mut self.output
    }

    /// Says that no more input will come. What has arrived is still delivered, and after
    /// [`CloseReason::PeerClosed`] the session stays open for the responses that it owes.
    pub fn end_input(&mut self, reason: CloseReason) {
        self.input_ended.get_or_insert(reason);
    }

    /// Decodes input up to the next event; with none left, runs the timers.
    pub fn poll_event(&mut self, now: Instant) -> Option<Event<T>> {
        self.now = now;
        self.timed_out = None;
        if let Some((tag, status)) = self.unsendable.pop_front() {
            return Some(Event::Answered { tag, answer: Answer::Refused(status) });
        }
        if let Some(event) = self.receive() {
            return Some(event);
        }
        if let Some(tag) = self.give_up_on_one().or_else(|| self.run_timers()) {
            return Some(Event::Answered { tag, answer: Answer::Unanswered });
        }
        self.wind_down();
        let Phase::Closing(reason) = self.phase else { return None };
        Some(match self.window.take_oldest() {
            Some(tag) => Event::Answered { tag, answer: Answer::Unanswered },
            None => {
                self.phase = Phase::Closed;
                Event::Closed(reason)
            }
        })
    }

    /// Accepts the requested bind. Does nothing if the session has closed meanwhile.
    pub fn accept_bind(&mut self) {
        if let Phase::Deciding(Request { command, sequence, .. }) = self.phase {
            let with_tlvs = self.takes_tlvs();
            self.write(|out| encode::bound(out, command, sequence, with_tlvs));
            self.become_bound();
        }
    }

    /// Takes up new settings. What is in flight keeps its deadline.
    pub fn reconfigure(&mut self, config: SessionConfig) {
        self.config = config;
        self.next_probe = self.next_probe.min(self.now + config.enquire_link_interval);
    }

    /// Refuses the requested bind and closes.
    pub fn refuse_bind(&mut self, status: Status) {
        if let Phase::Deciding(Request { command, sequence, .. }) = self.phase {
            self.write_error(command.response(), status, sequence);
            self.abort(CloseReason::BindRefused(status));
        }
    }

    /// Answers a message with its id (empty for a deliver_sm), a cancel_sm with any id, or any
    /// request with an error. Once the session has closed, the response goes nowhere.
    pub fn respond(&mut self, request: Request, outcome: Result<&[u8], Status>) {
        self.settle(request, outcome, |out, message_id| {
            encode::accepted(out, request.command, request.sequence, message_id);
        });
    }

    /// Answers a query_sm.
    pub fn respond_to_query(&mut self, request: Request, outcome: Result<&QueryReport, Status>) {
        self.settle(request, outcome, |out, report| encode::report(out, request.sequence, report));
    }

    fn settle<B>(
        &mut self,
        request: Request,
        outcome: Result<B, Status>,
        write: impl FnOnce(&mut BytesMut, B),
    ) {
        self.owed = self.owed.checked_sub(1).expect("responded twice to one request");
        self.owed_bytes = self.owed_bytes.saturating_sub(request.length as usize);
        if self.is_closed() {
            return;
        }
        match outcome {
            Ok(body) => self.write(|out| write(out, body)),
            Err(status) => self.write_error(request.command.response(), status, request.sequence),
        }
        self.wind_down();
    }

    fn write_error(&mut self, response: Command, status: Status, sequence: u32) {
        let header = Header { command: response, status, sequence };
        let with_body = self.config.dialect.error_body;
        self.write(|out| encode::error(out, header, with_body));
    }

    /// Stops new sends, waits for answers in flight and responses owed, then unbinds.
    /// Messages that arrive meanwhile are still events.
    pub fn unbind(&mut self, now: Instant) {
        self.now = now;
        match self.phase {
            Phase::Opening | Phase::Deciding(_) => self.abort(CloseReason::Unbound),
            Phase::Bound => self.enter(Phase::Draining, self.config.response_timeout),
            _ => {}
        }
        self.wind_down();
    }

    /// Closes at once. Messages in flight end as unanswered.
    pub fn abort(&mut self, reason: CloseReason) {
        if !self.is_closed() {
            self.phase = Phase::Closing(reason);
            self.has_given_up = matches!(reason, CloseReason::Aborted(_));
        }
    }

    /// Messages sent whose `Answered` event has not been taken.
    pub fn in_flight(&self) -> usize {
        self.window.len() + self.unsendable.len()
    }

    /// Requests received and not yet responded to.
    pub fn owed(&self) -> usize {
        self.owed
    }

    /// The kind of bind, from the moment that it is requested.
    pub fn bind_kind(&self) -> Option<BindKind> {
        self.kind
    }

    /// The dialect's version, or else the one in a client's bind, or the lower of ours and a
    /// server's.
    pub fn peer_version(&self) -> u8 {
        self.config.dialect.version.unwrap_or(self.version)
    }

    /// Whether the ids that we give this peer must fit the 8 characters of SMPP 3.3.
    pub fn wants_short_ids(&self) -> bool {
        self.config.dialect.short_ids.unwrap_or(!self.takes_tlvs())
    }

    /// Whether the peer speaks SMPP 3.4 or later. An older one is sent no TLVs.
    pub fn takes_tlvs(&self) -> bool {
        self.peer_version() >= VERSION_3_4
    }

    /// Whether the session is bound, and neither side has begun to end it.
    pub fn is_bound(&self) -> bool {
        self.phase == Phase::Bound
    }

    /// Whether the session is over, though its last events may not have been taken yet.
    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closing(_) | Phase::Closed)
    }

    /// Whether [`Event::Closed`] has been taken.
    pub fn is_over(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub(crate) fn wants_input(&self) -> bool {
        self.input_ended.is_none() && !self.is_closed()
    }

    fn may_send(&self, sender: Role) -> bool {
        self.kind.is_some_and(match sender {
            Role::Server => BindKind::can_receive,
            Role::Client => BindKind::can_send,
        })
    }

    fn become_bound(&mut self) {
        self.phase = Phase::Bound;
        self.next_probe = self.now + self.config.enquire_link_interval;
    }

    fn enter(&mut self, phase: Phase, limit: Duration) {
        self.phase = phase;
        self.deadline = self.now + limit;
    }

    /// With the input read to its end, no answer can come.
    fn give_up_on_one(&mut self) -> Option<T> {
        self.input_ended.and_then(|_| self.window.take_oldest())
    }

    /// Takes the next step towards closing, if what it waited for is done.
    fn wind_down(&mut self) {
        if self.owed > 0 {
            return;
        }
        match self.phase {
            Phase::Draining if self.window.is_empty() => self.send_unbind(),
            Phase::PeerUnbinding { sequence } if self.window.is_empty() => {
                self.confirm_unbind(sequence);
            }
            Phase::Finishing(reason) => self.abort(reason),
            _ => {}
        }
    }

    fn send_unbind(&mut self) {
        let sequence = self.window.next_sequence();
        self.write(|out| encode::bare(out, Command::UNBIND, Status::OK, sequence));
        self.enter(Phase::UnbindSent { sequence }, self.config.bind_timeout);
    }

    fn confirm_unbind(&mut self, sequence: u32) {
        self.write(|out| encode::bare(out, Command::UNBIND.response(), Status::OK, sequence));
        self.abort(CloseReason::Unbound);
    }
}
