//! What the edge's producer reports: answers for sockets, and whether records are being stored.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientContext, Message};

use super::Shared;
use crate::port::Reply;
use crate::{Error, Result, Signal};

/// New records are refused once a probe has waited this long, and those already sent once no
/// broker has been reachable for this long.
const OVERDUE: Duration = Duration::from_secs(5);

/// Who waits for a record. Unless told that it is stored, they are refused when this is dropped.
#[derive(Default)]
pub(super) struct Waiting {
    /// Each socket's tickets, under the number of the work that brought them.
    tickets: Vec<(usize, Reply, Vec<u64>)>,
    pub is_probe: bool,
}

impl Waiting {
    pub fn probe() -> Self {
        Self { tickets: Vec::new(), is_probe: true }
    }

    pub fn add(&mut self, work: usize, reply: &Reply, ticket: u64) {
        match self.tickets.last_mut() {
            Some((last, _, tickets)) if *last == work => tickets.push(ticket),
            _ => self.tickets.push((work, reply.clone(), vec![ticket])),
        }
    }

    fn answer(&mut self, signal: fn(Vec<u64>) -> Signal) {
        self.tickets.drain(..).for_each(|(_, reply, tickets)| reply.send(signal(tickets)));
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.answer(Signal::Refused);
    }
}

#[derive(Default)]
struct Health {
    probing_since: Option<Instant>,
    down_since: Option<Instant>,
    /// The offset of the first probe. Earlier notes were meant for an earlier run.
    inbox_start: Option<i64>,
    /// A failure has been logged, so its end will be too.
    has_failed: bool,
}

pub(super) struct Reports {
    shared: Arc<Shared>,
    health: Mutex<Health>,
}

impl Reports {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, health: Mutex::default() }
    }

    /// `false` while the last probe is unanswered.
    pub fn start_probe(&self) -> bool {
        let mut health = self.health.lock();
        let is_free = health.probing_since.is_none();
        health.probing_since.get_or_insert_with(Instant::now);
        is_free
    }

    pub fn inbox_start(&self) -> Option<i64> {
        self.health.lock().inbox_start
    }

    /// Fails if the producer should be dropped, which refuses all that it holds.
    pub fn check(&self) -> Result<()> {
        let mut health = self.health.lock();
        let is_overdue = |since: Option<Instant>| since.is_some_and(|at| at.elapsed() >= OVERDUE);
        if is_overdue(health.probing_since) {
            self.fail(&mut health, "a write is overdue");
        }
        // A producer that has never stored holds nothing but a probe.
        match is_overdue(health.down_since) && health.inbox_start.is_some() {
            true => Err(Error::Interrupted("no broker answers".into())),
            false => Ok(()),
        }
    }

    pub fn report(&self, topic: &str, offset: Result<i64, &KafkaError>, mut waiting: Waiting) {
        use RDKafkaErrorCode::{PurgeInflight, PurgeQueue};
        let mut health = self.health.lock();
        health.probing_since.take_if(|_| waiting.is_probe);
        match offset.map_err(|error| (error, error.rdkafka_error_code())) {
            Ok(offset) => {
                waiting.answer(Signal::Stored);
                health.down_since = None;
                if waiting.is_probe {
                    health.inbox_start.get_or_insert(offset);
                    self.shared.ready.store(true, Ordering::Relaxed);
                    if std::mem::take(&mut health.has_failed) {
                        tracing::info!("Kafka stores records again: accepting messages");
                    }
                }
            }
            // The producer is being dropped.
            Err((_, Some(PurgeQueue | PurgeInflight))) => {}
            Err((error, _)) if waiting.is_probe => self.fail(&mut health, error),
            Err((error, _)) => {
                self.shared.log.complain(format_args!("writing to {topic}: {error}"))
            }
        }
    }

    fn fail(&self, health: &mut Health, why: impl Display) {
        self.shared.ready.store(false, Ordering::Relaxed);
        if !std::mem::replace(&mut health.has_failed, true) {
            tracing::warn!("Kafka does not store records ({why}): refusing messages");
        }
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.shared.log.log(level, facility, line);
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) {
            let mut health = self.health.lock();
            health.down_since.get_or_insert_with(Instant::now);
            self.fail(&mut health, "no broker can be reached");
        }
        self.shared.log.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Box<Waiting>;

    fn delivery(&self, result: &DeliveryResult, waiting: Box<Waiting>) {
        match result {
            Ok(record) => self.report(record.topic(), Ok(record.offset()), *waiting),
            Err((error, record)) => self.report(record.topic(), Err(error), *waiting),
        }
    }
}
