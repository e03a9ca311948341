//! One of a link's binds, through all of its connections.

use std::fmt::Display;
use std::time::{Duration, Instant};

use catalogue::Supplier;
use edge::{Sender, Tag};
use smpp::{BindKind, Session, SessionConfig};

const FIRST_RECONNECT: Duration = Duration::from_millis(100);
const LONGEST_RECONNECT: Duration = Duration::from_secs(10);
/// A connection that lasted this long was no failure.
const STEADY: Duration = Duration::from_secs(10);

pub struct Bind {
    name: String,
    kind: BindKind,
    pub session: Option<Session<Tag>>,
    pub sender: Sender,
    /// Tells this connection from every other.
    pub connection: u64,
    pub reconnect_at: Instant,
    /// The last try to connect or bind failed, and the next is not likely to do better.
    pub is_turned_away: bool,
    connected_at: Instant,
    failures: u32,
    /// The last warning, so that a lasting fault is logged once.
    complaint: String,
}

impl Bind {
    pub fn all(supplier: &Supplier, now: Instant) -> Vec<Self> {
        let bind = |index: usize| Self {
            name: format!("supplier {}, bind {}", supplier.name, index + 1),
            kind: match index < supplier.binds {
                true if supplier.receiver_binds == 0 => BindKind::Transceiver,
                true => BindKind::Transmitter,
                false => BindKind::Receiver,
            },
            session: None,
            sender: Sender::default(),
            connection: 0,
            // The supplier may need a moment to see that the last link has gone.
            reconnect_at: now + FIRST_RECONNECT / 2,
            is_turned_away: false,
            connected_at: now,
            failures: 0,
            complaint: String::new(),
        };
        (0..supplier.binds + supplier.receiver_binds).map(bind).collect()
    }

    pub fn connected(&mut self, supplier: &Supplier, now: Instant) {
        let bind = smpp::Bind {
            system_type: supplier.system_type.clone(),
            ..smpp::Bind::new(self.kind, &supplier.system_id, supplier.password.expose())
        };
        self.session = Some(Session::client(session_config(supplier), bind, now));
        self.connection = fastrand::u64(..);
        self.connected_at = now;
    }

    pub fn update(&mut self, supplier: &Supplier) {
        self.session.iter_mut().for_each(|session| session.reconfigure(session_config(supplier)));
    }

    pub fn bound(&mut self) {
        tracing::info!("{}: bound as {}", self.name, self.kind);
        self.complaint.clear();
    }

    /// The connection has ended, or could not be made.
    pub fn failed(&mut self, why: impl Display, now: Instant) {
        self.is_turned_away = self.session.is_none();
        let was_steady = self.session.is_some() && now >= self.connected_at + STEADY;
        self.failures = if was_steady { 1 } else { self.failures.saturating_add(1) };
        let pause = edge::backoff(self.failures, FIRST_RECONNECT, LONGEST_RECONNECT);
        // Spread out, so that a supplier that comes back is not met by every bind at once.
        self.reconnect_at = now + pause.mul_f32(0.75 + fastrand::f32() / 4.0);
        self.warn(format_args!("{why}; trying again"));
    }

    pub fn warn(&mut self, complaint: impl Display) {
        let complaint = complaint.to_string();
        if complaint != self.complaint {
            tracing::warn!("{}: {complaint}", self.name);
            self.complaint = complaint;
        }
    }

    pub fn room(&self) -> usize {
        self.session.as_ref().map_or(0, Session::room)
    }

    pub fn can_submit(&self) -> bool {
        self.kind.can_send() && self.is_bound()
    }

    pub fn is_bound(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_bound)
    }
}

fn session_config(supplier: &Supplier) -> SessionConfig {
    SessionConfig {
        window: supplier.window,
        enquire_link_interval: supplier.enquire_link_interval,
        response_timeout: supplier.response_timeout,
        ..edge::session_config(&supplier.profile)
    }
}
