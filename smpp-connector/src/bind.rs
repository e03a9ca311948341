//! One of a link's binds, through all of its connections.

use std::fmt::Display;
use std::time::{Duration, Instant};

use catalogue::Supplier;
use edge::hush::Hush;
use edge::{Sender, Tag};
use smpp::{BindKind, CloseReason, Event, Session, SessionConfig, Status};

use crate::outlook::Setback;
use crate::reception::try_later;

const FIRST_RECONNECT: Duration = Duration::from_millis(100);
const LONGEST_RECONNECT: Duration = Duration::from_secs(10);
/// Suppliers lock accounts that keep trying wrong credentials.
const FIRST_REBIND: Duration = Duration::from_secs(10);
const LONGEST_REBIND: Duration = Duration::from_mins(2);
const BAD_CREDENTIALS: [Status; 3] =
    [Status::INVALID_PASSWORD, Status::INVALID_SYSTEM_ID, Status::INVALID_SYSTEM_TYPE];
/// A connection that lasted this long was no failure.
const STEADY: Duration = Duration::from_secs(10);

pub struct Bind {
    supplier: String,
    name: String,
    pub(crate) kind: BindKind,
    pub session: Option<Session<Tag>>,
    pub sender: Sender,
    /// Tells this connection from every other.
    pub connection: u64,
    pub reconnect_at: Instant,
    /// The last try to connect or bind failed, and the next is not likely to do better.
    pub is_turned_away: bool,
    /// The supplier's address, then its fallbacks.
    hosts: Vec<Host>,
    host: usize,
    /// Whether the present connection has been bound.
    has_bound: bool,
    connected_at: Instant,
    failures: u32,
    /// Of the credentials, since they were last accepted.
    refusals: u32,
    pub(crate) setback: Option<Setback>,
    /// Two faults that take turns would otherwise be logged for each message.
    lines: Hush<10>,
}

struct Host {
    address: String,
    /// The last warning, so that a lasting fault is logged once.
    complaint: String,
}

impl Bind {
    pub fn all(supplier: &Supplier, now: Instant) -> Vec<Self> {
        let bind = |index: usize| Self {
            supplier: supplier.name.clone(),
            setback: None,
            lines: Hush::default(),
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
            refusals: 0,
            has_bound: false,
            hosts: Vec::from_iter(
                std::iter::once(&supplier.address)
                    .chain(&supplier.dial.fallback_addresses)
                    .map(|address| Host { address: address.clone(), complaint: String::new() }),
            ),
            host: 0,
        };
        (0..supplier.binds + supplier.receiver_binds).map(bind).collect()
    }

    /// Where the present connection goes, or else the next.
    pub fn address(&self) -> &str {
        &self.hosts[self.host].address
    }

    pub fn connected(&mut self, supplier: &Supplier, now: Instant) {
        let bind = smpp::Bind {
            system_type: supplier.system_type.clone(),
            ..smpp::Bind::new(self.kind, &supplier.system_id, supplier.password.expose())
        };
        self.session = Some(Session::client(session_config(supplier), bind, now));
        self.connection = fastrand::u64(..);
        (self.connected_at, self.has_bound) = (now, false);
    }

    pub fn update(&mut self, supplier: &Supplier) {
        self.session.iter_mut().for_each(|session| session.reconfigure(session_config(supplier)));
    }

    pub fn next_event(&mut self, supplier: &Supplier, now: Instant) -> Option<Event<Tag>> {
        self.session.as_mut()?.poll_event_or_hold(now, try_later(supplier))
    }

    pub fn bound(&mut self) {
        let Self { supplier, name, kind, .. } = &*self;
        tracing::info!(supplier, "{name}: bound as {kind} at {}", self.address());
        self.hosts[self.host].complaint.clear();
        (self.has_bound, self.refusals) = (true, 0);
    }

    pub fn closed(&mut self, why: CloseReason, now: Instant) {
        match why {
            CloseReason::BindRefused(status) if BAD_CREDENTIALS.contains(&status) => {
                tracing::error!(
                    supplier = self.supplier,
                    "{}: {} refuses our credentials with {status}; check system_id, password and \
                     system_type. Trying again slowly",
                    self.name,
                    self.address()
                );
                self.refusals = self.refusals.saturating_add(1);
                self.retry(
                    self.host + 1,
                    now,
                    edge::backoff(self.refusals, FIRST_REBIND, LONGEST_REBIND),
                );
            }
            // It still counts our last connection, so a bind at another host would be one too many.
            CloseReason::BindRefused(Status::ALREADY_BOUND) => self.back_off(self.host, why, now),
            _ if self.has_bound && now >= self.connected_at + STEADY => {
                self.failures = 0;
                self.back_off(0, why, now);
            }
            _ => self.failed(why, now),
        }
        if let CloseReason::BindRefused(status) = why {
            self.setback = Some(Setback::Bind(status));
        }
    }

    /// The connection could not be made, or did not last.
    pub fn failed(&mut self, why: impl Display, now: Instant) {
        self.back_off(self.host + 1, why, now);
        self.is_turned_away = self.session.is_none() && self.failures as usize >= self.hosts.len();
    }

    fn back_off(&mut self, next_host: usize, why: impl Display, now: Instant) {
        self.warn(format_args!("{why}; trying again"));
        self.setback = Some(Setback::Connection(why.to_string()));
        self.failures = self.failures.saturating_add(1);
        let rounds = self.failures.div_ceil(self.hosts.len() as u32);
        self.retry(next_host, now, edge::backoff(rounds, FIRST_RECONNECT, LONGEST_RECONNECT));
    }

    fn retry(&mut self, host: usize, now: Instant, pause: Duration) {
        self.host = host % self.hosts.len();
        // Spread out, so that a supplier that comes back is not met by every bind at once.
        self.reconnect_at = now + pause.mul_f32(0.75 + fastrand::f32() / 4.0);
    }

    pub fn warn(&mut self, complaint: impl Display) {
        let (complaint, last) = (complaint.to_string(), &mut self.hosts[self.host].complaint);
        if complaint != *last
            && let Some(skipped) = self.lines.allow(Instant::now())
        {
            tracing::warn!(supplier = self.supplier, "{}: {complaint}{skipped}", self.name);
            *last = complaint;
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

#[cfg(test)]
mod tests {
    use catalogue::Catalogue;

    use super::*;

    struct Rig(Bind, Supplier, Instant);

    impl Rig {
        fn new() -> Self {
            let text = "[suppliers.s]\naddress = 'a:1'\nfallback_addresses = ['b:1', 'c:1']\n\
                        system_id = 'us'\npassword = 'pw'";
            let supplier = Supplier::clone(Catalogue::parse(text).unwrap().supplier("s").unwrap());
            let now = Instant::now();
            Self(Bind::all(&supplier, now).remove(0), supplier, now)
        }

        /// One connection. Returns the next host, and the seconds until it is tried.
        fn end(&mut self, why: CloseReason, lasts: Duration) -> (char, f32) {
            let Self(bind, supplier, now) = self;
            bind.connected(supplier, *now);
            if why == CloseReason::PeerClosed {
                bind.bound();
            }
            bind.closed(why, *now + lasts);
            let pause = bind.reconnect_at - (*now + lasts);
            *now = bind.reconnect_at;
            (bind.address().as_bytes()[0].into(), pause.as_secs_f32())
        }

        fn refuse(&mut self, status: Status) -> (char, f32) {
            self.end(CloseReason::BindRefused(status), Duration::ZERO)
        }
    }

    #[test]
    fn hosts_are_tried_in_turn_and_from_the_first_after_a_steady_bind() {
        let mut rig = Rig::new();
        let tries = [(); 4].map(|()| rig.end(CloseReason::BindTimedOut, STEADY));
        assert_eq!(tries.map(|(host, _)| host), ['b', 'c', 'a', 'b']);
        assert!(tries[2].1 < 0.11 && tries[3].1 > 0.11, "{tries:?}");
        assert_eq!(rig.end(CloseReason::PeerClosed, STEADY).0, 'a');
    }

    #[test]
    fn a_supplier_is_out_of_reach_only_once_every_host_has_failed() {
        let Rig(mut bind, _, now) = Rig::new();
        let turned_away = [(); 3].map(|()| {
            bind.failed("refused", now);
            bind.is_turned_away
        });
        assert_eq!(turned_away, [false, false, true]);
    }

    #[test]
    fn already_bound_is_no_success_and_is_tried_again_at_the_same_host_with_jittered_backoff() {
        let mut rig = Rig::new();
        let tries = [(); 40].map(|()| rig.refuse(Status::ALREADY_BOUND));
        assert!(tries.iter().all(|(host, _)| *host == 'a') && tries[0].1 < 0.11);
        assert!(tries[30..].iter().all(|(_, pause)| (7.4..10.1).contains(pause)), "{tries:?}");
        assert!(tries[30..].iter().any(|it| *it != tries[30]));
    }

    #[test]
    fn refused_credentials_are_tried_again_slowly_until_they_work() {
        for status in BAD_CREDENTIALS {
            let mut rig = Rig::new();
            let pauses = [(); 6].map(|()| rig.refuse(status).1);
            assert!(pauses[0] > 7.4 && (89.0..121.0).contains(&pauses[5]), "{pauses:?}");
            assert!(rig.end(CloseReason::PeerClosed, STEADY).1 < 0.11);
            assert!(rig.refuse(status).1 < 10.1);
        }
    }
}
