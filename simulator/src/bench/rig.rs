//! A run from start to finish: both peers and the ledger on one task, so nothing is shared.

use std::collections::VecDeque;
use std::io;
use std::task::Context;
use std::time::{Duration, Instant};

use smpp::{Alarm, Bind, BindKind, CloseReason, SessionConfig, Status};

use super::hold::Hold;
use super::http::{Poster, Requests, Webhook};
use super::line::{Line, Target};
use super::traffic::Traffic;
use super::{BenchError, BenchOptions, Report};
use crate::shell::{Closing, Drive};
use crate::supplier::Server;

/// How long to go on listening after the last receipt, so that late repeats are counted.
const LINGER: Duration = Duration::from_millis(250);
const UNBIND_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The gateway's address is not known yet.
    Listening,
    /// Waiting for binds on both sides, so that the gateway's start-up is not timed.
    Binding,
    Running,
    Lingering,
    Unbinding,
    Done,
}

pub struct Rig {
    options: BenchOptions,
    pub server: Server,
    pub traffic: Traffic,
    pub hold: Option<Hold>,
    /// When the interval that is under way began.
    interval_began: Instant,
    target: Target,
    lines: Vec<Line>,
    /// The line to send on next.
    cursor: usize,
    /// A run has these or lines.
    posters: Vec<Poster>,
    requests: Requests,
    webhook: Option<Webhook>,
    last_error: Option<io::Error>,
    closing: Closing,
    alarm: Alarm,
    phase: Phase,
    entered: Instant,
    /// The sum of the counts that show progress, and when it last changed.
    moved: (u64, Instant),
    last_failure: Option<CloseReason>,
    outcome: Option<Result<Report, BenchError>>,
}

impl Rig {
    pub fn new(
        options: BenchOptions,
        server: Server,
        webhook: Option<Webhook>,
        now: Instant,
    ) -> Self {
        let (binds, connections) = options.lines();
        let target = Target {
            addresses: Vec::new(),
            config: SessionConfig { window: options.window, ..SessionConfig::default() },
        };
        let bind =
            |index| Bind::new(BindKind::Transceiver, options.customer(index), &options.password);
        Self {
            server,
            traffic: Traffic::new(&options, fastrand::u16(..), now),
            hold: options.hold_receipts.then(|| Hold::new(options.seed)),
            interval_began: now,
            target,
            lines: (0..binds).map(|index| Line::new(index, bind(index), now)).collect(),
            cursor: 0,
            posters: (0..connections).map(|index| Poster::new(index, now)).collect(),
            requests: Requests::new(&options, webhook.as_ref().map(|it| it.address)),
            webhook,
            last_error: None,
            closing: Closing::default(),
            alarm: Alarm::default(),
            phase: Phase::Listening,
            entered: now,
            moved: (0, now),
            last_failure: None,
            outcome: None,
            options,
        }
    }

    pub fn connect(&mut self, addresses: Vec<std::net::SocketAddr>, now: Instant) {
        if self.phase == Phase::Listening {
            self.enter(Phase::Binding, now);
        }
        if !self.has_ended() {
            self.target.addresses = addresses;
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Unbinding | Phase::Done)
    }

    pub fn take_outcome(&mut self) -> Option<Result<Report, BenchError>> {
        self.outcome.take_if(|_| self.phase == Phase::Done)
    }

    /// Ends the run now, with whatever is still under way counted against the gateway.
    pub fn give_up(&mut self, now: Instant) {
        if !self.has_ended() {
            self.traffic.stop();
            self.traffic.ledger.report.stalled = !self.traffic.is_finished();
            self.conclude(now);
        }
    }

    fn conclude(&mut self, now: Instant) {
        let held = self.hold.as_ref().and_then(|hold| hold.report(&self.traffic.ledger));
        let report = Report { held, ..self.traffic.ledger.finish() };
        self.end(now, Ok(report));
    }

    fn end(&mut self, now: Instant, outcome: Result<Report, BenchError>) {
        self.outcome = Some(outcome);
        self.target.addresses.clear();
        self.lines.iter_mut().for_each(|line| line.unbind(now));
        self.posters.clear();
        self.server.stop(now);
        self.enter(Phase::Unbinding, now);
    }

    fn enter(&mut self, phase: Phase, now: Instant) {
        (self.phase, self.entered, self.moved.1) = (phase, now, now);
    }

    /// When the phase ends of its own accord.
    fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Listening | Phase::Done => None,
            Phase::Binding => self.entered.checked_add(self.options.wait),
            Phase::Running if self.hold.as_ref().is_some_and(Hold::is_waiting) => None,
            Phase::Running => {
                let patience = self.options.wait.saturating_add(self.options.receipt_delay);
                self.moved.1.checked_add(patience.saturating_add(self.options.response_delay))
            }
            Phase::Lingering => Some(self.entered + LINGER),
            Phase::Unbinding => Some(self.entered + UNBIND_TIMEOUT),
        }
    }

    fn advance(&mut self, now: Instant) {
        let Report { submitted, acknowledged, refused, at_supplier, receipts, .. } =
            self.traffic.ledger.report;
        let moved = submitted + acknowledged + refused + at_supplier + receipts;
        if moved != self.moved.0 || self.deadline().is_none() {
            self.moved = (moved, now);
        }
        let overdue = self.deadline().is_some_and(|deadline| deadline <= now);
        match self.phase {
            Phase::Binding => self.await_binds(now, overdue),
            Phase::Running if self.traffic.is_finished() => self.enter(Phase::Lingering, now),
            Phase::Running if overdue => {
                self.traffic.ledger.report.stalled = true;
                self.conclude(now);
            }
            Phase::Lingering if overdue => self.conclude(now),
            Phase::Unbinding if overdue || self.is_disconnected() => self.enter(Phase::Done, now),
            _ => {}
        }
    }

    fn await_binds(&mut self, now: Instant, overdue: bool) {
        let bound = self.lines.iter().filter(|line| line.is_bound()).count();
        let hopeless = matches!(
            self.last_failure,
            Some(CloseReason::BindRefused(Status::INVALID_PASSWORD | Status::INVALID_SYSTEM_ID))
        );
        if bound < self.lines.len() {
            if overdue || hopeless {
                let reason = self.last_failure.unwrap_or(CloseReason::BindTimedOut);
                self.end(now, Err(BenchError::Bind { bound, wanted: self.lines.len(), reason }));
            }
        } else if !self.posters.iter().all(Poster::is_up) {
            if overdue {
                let error = self.last_error.take().unwrap_or(io::ErrorKind::TimedOut.into());
                self.end(now, Err(BenchError::Connect(error)));
            }
        } else if self.server.smsc.totals().binds >= self.options.supplier_binds {
            self.interval_began = now;
            self.enter(Phase::Running, now);
        } else if overdue {
            let error = match self.server.smsc.totals().binds {
                0 => BenchError::NoSupplierBind(self.server.address),
                bound => {
                    BenchError::FewSupplierBinds { bound, wanted: self.options.supplier_binds }
                }
            };
            self.end(now, Err(error));
        }
    }

    fn is_disconnected(&self) -> bool {
        self.server.is_idle() && self.closing.is_empty() && !self.lines.iter().any(Line::is_up)
    }

    /// Offers each line a part in turn until none takes one. Returns when to try again.
    fn submit(&mut self, now: Instant) -> Option<Instant> {
        let stop_at = self.options.duration.and_then(|time| self.entered.checked_add(time));
        if stop_at.is_some_and(|stop_at| stop_at <= now) {
            self.traffic.stop();
        }
        let mut willing: VecDeque<_> =
            (self.cursor..self.lines.len()).chain(0..self.cursor).collect();
        while let Some(index) = willing.pop_front() {
            if self.lines[index].send_one(now, &mut self.traffic) {
                self.cursor = index + 1;
                willing.push_back(index);
            }
        }
        if self.traffic.is_finished() {
            return Some(now);
        }
        [stop_at, self.traffic.deadline()].into_iter().flatten().filter(|&due| due > now).min()
    }

    /// Ends the interval if it is over. Returns when the one under way will be.
    fn keep_intervals(&mut self, now: Instant) -> Option<Instant> {
        let length = self.options.interval.filter(|_| self.phase == Phase::Running)?;
        if now - self.interval_began >= length {
            self.traffic.ledger.end_interval(length);
            self.interval_began += length;
        }
        self.interval_began.checked_add(length)
    }
}

impl Drive for Rig {
    fn turn(&mut self, cx: &mut Context<'_>) {
        let now = Instant::now();
        let interval_at = self.keep_intervals(now);
        self.server.turn(cx, now, |event| {
            let taken = self.traffic.ledger.at_supplier(now, event);
            if let Some((hold, (id, part))) = self.hold.as_mut().zip(taken) {
                hold.keep(id, part);
            }
        });

        let now = Instant::now();
        for line in &mut self.lines {
            let failure = line.receive(cx, now, &self.target, &mut self.traffic, &mut self.closing);
            self.last_failure = failure.or(self.last_failure);
        }
        let is_running = self.phase == Phase::Running;
        for poster in &mut self.posters {
            let target = (&self.target.addresses[..], &mut self.requests);
            if let Err(error) = poster.turn(cx, now, target, &mut self.traffic, is_running) {
                self.last_error = Some(error);
            }
        }
        if let Some(webhook) = &mut self.webhook {
            webhook.turn(cx, now, &mut self.traffic.ledger);
        }
        self.closing.reap(cx);
        let phase = self.phase;
        self.advance(now);
        let has_released = self.hold.as_mut().is_some_and(|hold| {
            let is_full = self.traffic.is_handed_over();
            hold.turn(now, is_full, &self.traffic.ledger, &mut self.server.smsc)
        });
        if self.phase != phase || has_released {
            cx.waker().wake_by_ref();
        }

        let (began, now) = (now, Instant::now());
        let submit_at = if self.phase == Phase::Running { self.submit(now) } else { None };
        // What fell due since the posters' turn needs another.
        let post_at = self.traffic.deadline().filter(|due| is_running && *due > began);
        let own = [submit_at, post_at, interval_at, self.deadline()];
        let lines = self.lines.iter_mut().map(|line| line.flush(now));
        let posters = self.posters.iter().map(|poster| poster.deadline(began));
        let wake_at = lines.chain(posters).chain(own).flatten().min();
        self.alarm.set(cx, wake_at);
    }
}
