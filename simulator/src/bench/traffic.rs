//! The bench's customer: which part to submit next, and when. No I/O and no clock.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use smpp::{Answer, Request, Session, Sm, receipt};

use super::BenchOptions;
use super::ledger::Ledger;
use super::load::Load;

pub const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// How much unused rate may be made up: enough for a late timer, too little for a burst.
const CATCH_UP: Duration = Duration::from_millis(20);

/// The fewest parts that the ledger remembers.
const MIN_HORIZON: u64 = 2_000_000;

pub struct Traffic {
    pub ledger: Ledger,
    /// Parts not yet begun.
    left: u64,
    max_pending: u64,
    /// Then a part at the supplier does not count as pending.
    holds_receipts: bool,
    /// The time that one part takes at the rate cap.
    pace: Duration,
    next_message: Instant,
}

/// What one bind must send before it begins another message. A part never moves to another bind,
/// so any disorder at the supplier is the gateway's doing.
#[derive(Default)]
pub struct Backlog {
    /// Parts to send again, and when. There is at most a window of them.
    retries: VecDeque<(Instant, u64)>,
    /// The unsent parts of the current message.
    rest: Range<u64>,
}

impl Backlog {
    pub fn deadline(&self) -> Option<Instant> {
        self.retries.front().map(|&(due, _)| due)
    }
}

impl Traffic {
    pub fn new(options: &BenchOptions, run: u16, now: Instant) -> Self {
        let load = Load::new(options.seed, run, options.prefix.clone());
        // The ledger must remember a part for as long as its receipt is held.
        let held = if options.hold_receipts { options.part_limit() } else { 0 };
        let horizon = options.max_pending.saturating_mul(8).max(MIN_HORIZON).max(held);
        let pace = options.rate.and_then(|rate| Duration::from_secs(1).checked_div(rate));
        Self {
            ledger: Ledger::new(load, horizon.try_into().unwrap_or(usize::MAX), now)
                .without_receipts(!options.http.is_empty() && options.webhook.is_none()),
            left: options.part_limit(),
            max_pending: options.max_pending,
            holds_receipts: options.hold_receipts,
            pace: pace.unwrap_or_default(),
            next_message: now,
        }
    }

    /// Begins no more messages. Those already begun are still completed.
    pub fn stop(&mut self) {
        self.left = 0;
    }

    pub fn is_finished(&self) -> bool {
        self.left == 0 && self.ledger.is_settled()
    }

    /// Whether nothing but receipts is to come.
    pub fn is_handed_over(&self) -> bool {
        self.left == 0 && self.ledger.is_handed_over()
    }

    /// Sends one part, if there is room and one is due.
    pub fn send_one(
        &mut self,
        now: Instant,
        session: &mut Session<u64>,
        backlog: &mut Backlog,
    ) -> bool {
        if session.room() == 0 {
            return false;
        }
        let next = match backlog.retries.is_empty() {
            true => backlog.rest.next().or_else(|| {
                backlog.rest = self.begin(now)?;
                backlog.rest.next()
            }),
            false => backlog.retries.pop_front_if(|(due, _)| *due <= now).map(|(_, number)| number),
        };
        let Some(number) = next else { return false };
        if let Some(sm) = self.ledger.submit(now, number) {
            session.send(now, &sm, number);
        }
        true
    }

    /// Begins a message if one is due, and returns its parts.
    pub fn begin(&mut self, now: Instant) -> Option<Range<u64>> {
        if !self.may_begin() || now < self.next_message {
            return None;
        }
        let parts = self.ledger.begin(self.left);
        let total = parts.end - parts.start;
        self.left -= total;
        let earliest = now.checked_sub(CATCH_UP).filter(|_| parts.start > 0).unwrap_or(now);
        self.next_message = self.next_message.max(earliest) + self.pace * total as u32;
        Some(parts)
    }

    fn may_begin(&self) -> bool {
        let held = if self.holds_receipts { self.ledger.report.at_supplier } else { 0 };
        self.left > 0 && self.ledger.pending().saturating_sub(held) < self.max_pending
    }

    /// When the rate cap next allows a message.
    pub fn deadline(&self) -> Option<Instant> {
        self.may_begin().then_some(self.next_message)
    }

    pub fn on_answer(&mut self, now: Instant, number: u64, answer: Answer, backlog: &mut Backlog) {
        match answer {
            Answer::Accepted { message_id } => {
                return self.ledger.acknowledged(now, number..number + 1, &message_id);
            }
            Answer::Refused(status) if status.is_temporary() => self.ledger.report.try_later += 1,
            Answer::Refused(status) => return self.ledger.refused(number, status),
            Answer::Unanswered => self.ledger.unanswered(number),
        }
        backlog.retries.push_back((now + RETRY_PAUSE, number));
    }

    pub fn on_delivery(
        &mut self,
        now: Instant,
        session: &mut Session<u64>,
        request: Request,
        sm: &Sm,
    ) {
        session.respond(request, Ok(b""));
        if receipt::is_receipt(sm) {
            self.ledger.receipt(now, sm);
        }
    }
}
