//! How hard an endpoint may be pressed. One that fails is only probed, and its backlog lies still.

use std::time::{Duration, Instant};

use axum::http::StatusCode;

/// Failures in a row, after which an endpoint is only probed.
const STREAK: u32 = 5;
const FIRST_WINDOW: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Unanswered(String),
    #[error("it answered {status}, which does not acknowledge")]
    Refused { status: StatusCode, retry_after: Option<Duration> },
}

pub struct Breaker {
    /// Grows by one with each success, so it doubles in a round trip.
    window: usize,
    failures: u32,
    /// Failures since that of a first try.
    failed_retries: u32,
    pauses: u32,
    pub resumes_at: Instant,
}

impl Breaker {
    pub fn new(now: Instant) -> Self {
        Self { window: FIRST_WINDOW, failures: 0, failed_retries: 0, pauses: 0, resumes_at: now }
    }

    /// How many requests may be in flight.
    pub fn window(&self, most: usize, now: Instant) -> usize {
        match now < self.resumes_at {
            true => 0,
            false if self.failures >= STREAK => 1,
            false => self.window.min(most),
        }
    }

    pub fn succeeded(&mut self, most: usize) {
        (self.window, self.failures, self.pauses) = (most.min(self.window + 1), 0, 0);
    }

    pub fn failed(&mut self, failure: &Failure, is_retry: bool, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        self.failed_retries = if is_retry { self.failed_retries.saturating_add(1) } else { 0 };
        let (is_strained, retry_after) = match failure {
            Failure::Unanswered(_) => (true, None),
            Failure::Refused { status, retry_after } => {
                (matches!(status.as_u16(), 429 | 502..=504), *retry_after)
            }
        };
        let mut pause = Duration::ZERO;
        if is_strained {
            self.window = self.window.div_ceil(2);
            pause = retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        }
        // Any other status may be about one message or path, so there is no pause for it while
        // events that have had no try are waiting.
        let is_futile = is_strained || self.failed_retries >= STREAK;
        // Requests that fail together earn one pause.
        if is_futile && self.failures >= STREAK && now >= self.resumes_at {
            self.pauses = if is_strained { self.pauses.saturating_add(1) } else { 1 };
            pause = pause.max(edge::backoff(self.pauses, FIRST_PAUSE, LONGEST_PAUSE));
        }
        self.resumes_at = self.resumes_at.max(now + pause);
    }
}
