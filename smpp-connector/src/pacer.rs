//! When a link may send its next part.

use std::time::{Duration, Instant};

/// A timer that fires late may catch up by this much.
const CATCH_UP: Duration = Duration::from_millis(10);
/// A second's parts are spread over this long. With `CATCH_UP` taken off it still exceeds a second,
/// by enough that jitter on the way does not crowd them at the supplier.
const SECOND: Duration = Duration::from_millis(1030);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// One "try later" may be about a handset. This many in a row are about the supplier.
const REFUSALS_TO_PAUSE: u32 = 8;

pub struct Pacer {
    interval: Duration,
    next_at: Instant,
    paused_until: Instant,
    pauses: u32,
    refusals: u32,
}

impl Pacer {
    /// The first part waits its interval, since another run or node may have only just sent one.
    pub fn new(rate: Option<u32>, now: Instant) -> Self {
        let interval = rate.map_or(Duration::ZERO, |rate| SECOND / rate);
        Self { interval, next_at: now + interval, paused_until: now, pauses: 0, refusals: 0 }
    }

    pub fn ready_at(&self) -> Instant {
        self.next_at.max(self.paused_until)
    }

    pub fn spend(&mut self, now: Instant) {
        self.next_at = self.next_at.max(now.checked_sub(CATCH_UP).unwrap_or(now)) + self.interval;
    }

    /// The supplier says that we are too quick. The answers to one burst count once.
    pub fn throttled(&mut self, now: Instant) {
        if now >= self.paused_until {
            self.pauses += 1;
            self.paused_until = now + edge::backoff(self.pauses, FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    pub fn told_to_try_later(&mut self, now: Instant) {
        self.refusals = self.refusals.saturating_add(1);
        if self.refusals >= REFUSALS_TO_PAUSE {
            self.throttled(now);
        }
    }

    pub fn accepted(&mut self) {
        (self.pauses, self.refusals) = (0, 0);
    }
}
