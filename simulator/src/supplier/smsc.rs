//! A supplier's logic, with no I/O and no clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use smpp::receipt::State;
use smpp::{Address, CloseReason, Session, SessionConfig, Sm, Status};

use super::centre::{Centre, Connection};
use super::mailbox::{Content, Delivery, Outcome};
use super::{Behaviour, BindId, Event, MessageId, Totals};

const SESSION: SessionConfig = SessionConfig {
    window: 1024,
    enquire_link_interval: Duration::from_secs(30),
    response_timeout: Duration::from_secs(30),
    bind_timeout: Duration::from_secs(10),
    dialect: smpp::Dialect::COMMON,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the supplier's backlog is full")]
pub struct BacklogFull;

/// An SMSC. It holds each receipt and MO until a deliver_sm_resp acknowledges it.
///
/// The caller moves bytes in and out of each [`session`](Self::session), and calls
/// [`poll`](Self::poll) after any input or change and at [`poll_timeout`](Self::poll_timeout).
/// The same seed, input and times give the same output.
pub struct Smsc {
    connections: BTreeMap<BindId, Connection>,
    last_bind: u32,
    centre: Centre,
}

impl Smsc {
    /// `now_ms` is the Unix time at `now`. Ids count up from it, so a restart repeats none.
    pub fn new(behaviour: Behaviour, seed: u64, now: Instant, now_ms: u64) -> Self {
        let centre = Centre::new(behaviour, seed, now, now_ms);
        Self { connections: BTreeMap::new(), last_bind: 0, centre }
    }

    pub fn behaviour(&mut self) -> &mut Behaviour {
        &mut self.centre.behaviour
    }

    pub fn totals(&self) -> Totals {
        self.centre.totals
    }

    /// Answers the next submits with these statuses, in order, before chance decides again.
    pub fn script(&mut self, statuses: impl IntoIterator<Item = Status>) {
        self.centre.script.extend(statuses);
    }

    /// Queues these PDUs, as they are, for any bind that receives.
    pub fn deliver(&mut self, parts: Vec<Sm>) -> Result<(), BacklogFull> {
        let Centre { totals, behaviour, unaddressed, .. } = &mut self.centre;
        if totals.held + parts.len() > behaviour.backlog {
            return Err(BacklogFull);
        }
        totals.held += parts.len();
        unaddressed.extend(parts.into_iter().map(|sm| Delivery(Content::Mo(Box::new(sm)))));
        Ok(())
    }

    /// Queues a receipt for a submit that got none, for any bind that receives.
    pub(crate) fn deliver_late(&mut self, id: MessageId, source: Address, destination: Address) {
        let Centre { totals, unaddressed, started_ms: submitted_at_ms, .. } = &mut self.centre;
        let (state, submitted_at_ms) = (State::Delivered, *submitted_at_ms);
        totals.held += 1;
        let outcome = Outcome { id, state, source, destination, submitted_at_ms };
        unaddressed.push_back(Delivery(Content::Receipt(outcome)));
    }

    /// Takes a new connection.
    pub fn connect(&mut self, now: Instant) -> BindId {
        self.last_bind += 1;
        let id = BindId(self.last_bind);
        self.connections.insert(id, Connection::new(id, Session::server(SESSION, now)));
        id
    }

    pub fn session(&mut self, bind: BindId) -> Option<&mut Session<Delivery>> {
        self.connections.get_mut(&bind).map(|connection| &mut connection.session)
    }

    /// Gives up a connection that has ended, for the caller to write its last output and close.
    pub fn take_ended(&mut self) -> Option<(BindId, Session<Delivery>)> {
        let (id, connection) = self.connections.extract_if(.., |_, c| c.ended).next()?;
        Some((id, connection.session))
    }

    /// Ends every connection at once, as a crash would, but keeps what is held.
    pub fn drop_binds(&mut self) {
        for Connection { session, .. } in self.connections.values_mut() {
            session.output().clear();
            session.abort(CloseReason::Aborted("dropped on purpose"));
        }
    }

    /// Begins an orderly end of every connection.
    pub fn unbind(&mut self, now: Instant) {
        self.connections.values_mut().for_each(|connection| connection.session.unbind(now));
    }

    /// Handles all input and whatever has come due, and tells `observe` of each event.
    pub fn poll(&mut self, now: Instant, observe: &mut impl FnMut(Event<'_>)) {
        let centre = &mut self.centre;
        for connection in self.connections.values_mut() {
            while let Some(event) = connection.session.poll_event(now) {
                centre.on_event(now, connection, event, observe);
            }
            centre.respond(now, connection);
        }
        for account in &mut centre.accounts {
            account.mailbox.release(now, &centre.behaviour, &mut centre.rng);
        }
        // One at a time from bind to bind, so a receipt often takes another than its submit did.
        let mut sending: Vec<_> = self.connections.values_mut().collect();
        while !sending.is_empty() {
            sending.retain_mut(|connection| centre.send_one(now, connection));
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let centre = &self.centre;
        let connections = self.connections.values();
        let sessions = connections.flat_map(|c| [c.session.poll_timeout(), centre.response_due(c)]);
        let mailboxes = centre.accounts.iter().map(|a| a.mailbox.deadline(&centre.behaviour));
        sessions.chain(mailboxes).flatten().min()
    }
}
