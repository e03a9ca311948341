//! What is counted.

use std::cmp::Reverse;
use std::time::Duration;

use proto::events::{Cause, Kind, State};
use proto::tally::Counted;
use stream::Histogram;

pub const FINAL_STATES: [State; 7] = [
    State::Delivered,
    State::Sent,
    State::Undeliverable,
    State::Expired,
    State::Rejected,
    State::Deleted,
    State::Unknown,
];
/// Peers choose their codes, so all but the commonest are lumped together under their causes.
pub(super) const KEPT_CODES: usize = 12;

/// All but `mos` and `unmatched_receipts` are about MTs.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Counts {
    #[prost(uint64, tag = "1")]
    pub accepted: u64,
    #[prost(uint64, tag = "2")]
    pub accepted_parts: u64,
    #[prost(uint64, tag = "3")]
    pub sent: u64,
    #[prost(uint64, tag = "4")]
    pub sent_parts: u64,
    #[prost(uint64, tag = "5")]
    pub delayed: u64,
    #[prost(uint64, tag = "6")]
    pub rerouted: u64,
    /// By the number of the state.
    #[prost(uint64, repeated, tag = "7")]
    by_state: Vec<u64>,
    #[prost(uint64, tag = "8")]
    pub mos: u64,
    #[prost(uint64, tag = "9")]
    pub unmatched_receipts: u64,
    #[prost(message, required, tag = "10")]
    pub send_latency: Histogram,
    #[prost(message, required, tag = "11")]
    pub receipt_latency: Histogram,
    /// They add up to [`failed`](Self::failed).
    #[prost(message, repeated, tag = "12")]
    pub failures: Vec<Failure>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Failure {
    #[prost(enumeration = "Cause", tag = "1")]
    pub cause: i32,
    /// `None` for the rare ones together.
    #[prost(string, optional, tag = "2")]
    pub code: Option<String>,
    #[prost(uint64, tag = "3")]
    pub count: u64,
}

impl Counts {
    pub fn ended(&self, state: State) -> u64 {
        self.by_state.get(state as usize).copied().unwrap_or(0)
    }

    pub fn failed(&self) -> u64 {
        FINAL_STATES.into_iter().filter(|it| is_failure(*it)).map(|it| self.ended(it)).sum()
    }

    /// Messages that end as sent are left out, since nobody knows what became of them.
    pub fn delivery_rate(&self) -> Option<f64> {
        let delivered = self.ended(State::Delivered);
        let known = delivered + self.failed();
        (known > 0).then(|| delivered as f64 / known as f64)
    }

    pub(super) fn activity(&self) -> u64 {
        self.accepted.max(self.sent).max(self.by_state.iter().sum()) + self.mos
    }

    pub(super) fn count(&mut self, event: &Counted) {
        let age = Duration::from_millis(event.age);
        match event.kind {
            Kind::Accepted if event.is_mo => self.mos += 1,
            _ if event.is_mo => {}
            Kind::Accepted => {
                self.accepted += 1;
                self.accepted_parts += event.parts;
            }
            Kind::Sent => {
                self.sent += 1;
                self.sent_parts += event.parts;
                self.send_latency.observe(age);
            }
            Kind::Ended => {
                self.end(event.state as usize, 1);
                if event.state == State::Delivered || event.cause == Cause::Network {
                    self.receipt_latency.observe(age);
                }
                if is_failure(event.state) {
                    self.fail(event.cause.into(), Some(event.code), 1);
                    // Twice as many are let in, so that a common code can show itself.
                    self.keep_codes_if_over(2 * KEPT_CODES);
                }
            }
            Kind::Delayed => self.delayed += 1,
            Kind::Rerouted => self.rerouted += 1,
            Kind::ReceiptUnmatched => self.unmatched_receipts += 1,
            _ => {}
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.accepted += other.accepted;
        self.accepted_parts += other.accepted_parts;
        self.sent += other.sent;
        self.sent_parts += other.sent_parts;
        self.delayed += other.delayed;
        self.rerouted += other.rerouted;
        self.mos += other.mos;
        self.unmatched_receipts += other.unmatched_receipts;
        self.send_latency.add(&other.send_latency);
        self.receipt_latency.add(&other.receipt_latency);
        other.by_state.iter().enumerate().for_each(|(state, count)| self.end(state, *count));
        other.failures.iter().for_each(|it| self.fail(it.cause, it.code.as_deref(), it.count));
        self.keep_codes_if_over(KEPT_CODES);
    }

    fn end(&mut self, state: usize, count: u64) {
        if self.by_state.len() <= state {
            self.by_state.resize(state + 1, 0);
        }
        self.by_state[state] += count;
    }

    fn fail(&mut self, cause: i32, code: Option<&str>, count: u64) {
        match self.failures.iter_mut().find(|it| it.cause == cause && it.code.as_deref() == code) {
            Some(failure) => failure.count += count,
            None => self.failures.push(Failure { cause, code: code.map(String::from), count }),
        }
    }

    fn keep_codes_if_over(&mut self, most: usize) {
        if self.failures.iter().filter(|it| it.code.is_some()).count() > most {
            self.failures.sort_by_key(|it| (it.code.is_none(), Reverse(it.count)));
            for rare in self.failures.split_off(KEPT_CODES) {
                self.fail(rare.cause, None, rare.count);
            }
        }
    }
}

fn is_failure(state: State) -> bool {
    !matches!(state, State::Delivered | State::Sent)
}
