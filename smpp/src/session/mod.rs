//! One SMPP connection, from either end, with no I/O and no clock.

mod event;
mod receive;
#[cfg(test)]
mod tests;
mod timers;
mod window;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::BytesMut;

pub use self::event::{Answer, CloseReason, Event, Request};
use self::window::Window;
use crate::codec::{Command, encode};
use crate::{Bind, BindKind, Sm, Status, VERSION_3_4};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionConfig {
    /// The most messages that we may have sent and not had answered.
    pub window: usize,
    /// How often to probe the peer once bound. Zero turns probes off.
    pub enquire_link_interval: Duration,
    /// How long the peer has to answer a message or a probe, and how long a drain may take.
    /// A message's time starts again whenever the oldest one ahead of it is answered.
    pub response_timeout: Duration,
    /// How long a bind may take, and an unbind once it is sent.
    pub bind_timeout: Duration,
}

impl Default for SessionConfig {
    fn default() -> Self {
        Self {
            window: 10,
            enquire_link_interval: Duration::from_secs(30),
            response_timeout: Duration::from_secs(60),
            bind_timeout: Duration::from_secs(10),
        }
    }
}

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
    owed: usize,
    next_probe: Instant,
    /// Set while a probe is out and nothing has arrived since.
    probe_deadline: Option<Instant>,
    /// The socket holds bytes that did not fit in the input.
    pub(crate) behind: bool,
    /// Until when overdue timers wait for those bytes.
    reprieve: Option<Instant>,
    protocol_errors: u64,
    /// We have waited for the peer long enough, so closing waits no more.
    pub(crate) has_given_up: bool,
}

impl<T> Session<T> {
    /// A session for a connection that we accepted.
    pub fn server(config: SessionConfig, now: Instant) -> Self {
        Self::new(config, Role::Server, now)
    }

    /// A session for a connection that we opened. The bind is already in the output.
    pub fn client(config: SessionConfig, bind: Bind, now: Instant) -> Self {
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
            owed: 0,
            next_probe: now,
            probe_deadline: None,
            behind: false,
            reprieve: None,
            protocol_errors: 0,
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
        if let Phase::Deciding(Request { command, sequence }) = self.phase {
            let with_tlvs = self.takes_tlvs();
            encode::bound(&mut self.output, command, sequence, with_tlvs);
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
        if let Phase::Deciding(Request { command, sequence }) = self.phase {
            encode::bare(&mut self.output, command.response(), status, sequence);
            self.abort(CloseReason::BindRefused(status));
        }
    }

    /// Answers a message with its id (empty for a deliver_sm) or an error.
    /// Once the session has closed, the response goes nowhere.
    pub fn respond(&mut self, request: Request, outcome: Result<&[u8], Status>) {
        let Request { command, sequence } = request;
        self.owed = self.owed.checked_sub(1).expect("responded twice to one message");
        if self.is_closed() {
            return;
        }
        match outcome {
            Ok(message_id) => encode::accepted(&mut self.output, command, sequence, message_id),
            Err(status) => encode::bare(&mut self.output, command.response(), status, sequence),
        }
        self.wind_down();
    }

    /// How many messages [`send`](Self::send) will take now.
    pub fn room(&self) -> usize {
        let open = self.phase == Phase::Bound && self.input_ended.is_none();
        if open && self.may_send(self.role) {
            self.config.window.saturating_sub(self.in_flight() + self.window.overdue())
        } else {
            0
        }
    }

    /// Sends a submit_sm from a client, or a deliver_sm from a server. A message that the wire
    /// cannot carry (a NUL in an address, over 255 bytes in short_message) is answered as refused.
    ///
    /// # Panics
    /// If there is no [`room`](Self::room).
    pub fn send(&mut self, now: Instant, sm: &Sm, tag: T) {
        assert!(self.room() > 0, "sent past the window");
        self.now = now;
        let command = match self.role {
            Role::Server => Command::DELIVER_SM,
            Role::Client => Command::SUBMIT_SM,
        };
        let (sequence, with_tlvs) = (self.window.next_sequence(), self.takes_tlvs());
        match encode::sm(&mut self.output, command, sequence, sm, with_tlvs) {
            Ok(()) => self.window.push(sequence, now + self.config.response_timeout, tag),
            Err(status) => self.unsendable.push_back((tag, status)),
        }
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

    /// Messages received and not yet responded to.
    pub fn owed(&self) -> usize {
        self.owed
    }

    /// The kind of bind, from the moment that it is requested.
    pub fn bind_kind(&self) -> Option<BindKind> {
        self.kind
    }

    /// The version in a client's bind. For a server as the peer, the lower of ours and its own.
    pub fn peer_version(&self) -> u8 {
        self.version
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

    /// How many PDUs the session has itself refused, or dropped as answering nothing.
    pub fn protocol_errors(&self) -> u64 {
        self.protocol_errors
    }

    pub(crate) fn wants_input(&self) -> bool {
        self.input_ended.is_none() && !self.is_closed()
    }

    fn takes_tlvs(&self) -> bool {
        self.version >= VERSION_3_4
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
        encode::bare(&mut self.output, Command::UNBIND, Status::OK, sequence);
        self.enter(Phase::UnbindSent { sequence }, self.config.bind_timeout);
    }

    fn confirm_unbind(&mut self, sequence: u32) {
        encode::bare(&mut self.output, Command::UNBIND.response(), Status::OK, sequence);
        self.abort(CloseReason::Unbound);
    }
}
