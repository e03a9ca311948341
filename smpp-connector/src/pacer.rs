//! When a link may send its next part: within the supplier's rate, and within what it is seen to take.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SECOND: Duration = Duration::from_secs(1);
/// No span this long holds more parts than the rate. The excess is for jitter on the way.
const GUARDED: Duration = Duration::from_millis(1015);
/// A second's parts are spread over this long, so that the guard has work only after a late turn.
const SPREAD: Duration = Duration::from_millis(1016);
/// A turn that comes late may catch up by this much.
const CATCH_UP: Duration = Duration::from_millis(20);

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// One refusal may be about a handset. This many in a row are about the supplier.
const REFUSALS_TO_PAUSE: u32 = 8;

/// A throttled link starts again at this share of what the supplier took in the last second.
const HOLD_SHARE: f64 = 0.97;
/// The least that a first throttle leaves, since a link with little to send has measured nothing.
const LEAST_FIRST_HOLD: f64 = 10.0;
/// Throttles this close together answer one burst.
const BURST: Duration = Duration::from_millis(250);
/// A link that was last throttled this long ago runs at twice its hold. The time doubles, up to the
/// longest, whenever the supplier's limit is met in the same place again.
const FIRST_DOUBLING: Duration = Duration::from_secs(4);
const LONGEST_DOUBLING: Duration = Duration::from_secs(16);
/// After this many of those times, a hold has grown past any rate and is dropped.
const HOLD_LIFE: f64 = 2.6;

pub struct Pacer {
    rate: Option<u32>,
    hold: Option<Hold>,
    next_at: Instant,
    paused_until: Instant,
    pauses: u32,
    /// Since the last part that was taken.
    refusals: u32,
    sent: Tally,
    taken: Tally,
    throttled: Tally,
}

/// The rate that a throttling supplier was found to take.
#[derive(Clone, Copy)]
struct Hold {
    rate: f64,
    since: Instant,
    doubling: Duration,
}

impl Hold {
    /// It lingers about the rate that was found, and then climbs ever faster.
    fn rate_at(&self, now: Instant) -> Option<f64> {
        let age = (now - self.since).div_duration_f64(self.doubling);
        (age < HOLD_LIFE).then(|| self.rate * HOLD_SHARE * age.powi(3).exp2())
    }
}

impl Pacer {
    pub fn new(rate: Option<u32>, now: Instant) -> Self {
        // Another run or node may have only just sent a part, and been catching up.
        let wait = rate.map_or(Duration::ZERO, |rate| SPREAD / rate + CATCH_UP);
        Self {
            rate,
            hold: None,
            next_at: now + wait,
            paused_until: now,
            pauses: 0,
            refusals: 0,
            sent: Tally::over(GUARDED),
            taken: Tally::over(SECOND),
            throttled: Tally::over(SECOND),
        }
    }

    pub fn ready_at(&self) -> Instant {
        let guard = self.sent.falls_at().filter(|_| Some(self.sent.total) >= self.rate);
        self.next_at.max(self.paused_until).max(guard.unwrap_or(self.next_at))
    }

    /// About how many parts a second it lets by. `None` is unlimited.
    pub fn rate(&self) -> Option<u32> {
        self.hold.map(|hold| hold.rate as u32).into_iter().chain(self.rate).min()
    }

    pub fn spend(&mut self, now: Instant) {
        let mut interval = Duration::ZERO;
        if let Some(rate) = self.rate {
            self.sent.add(now);
            interval = SPREAD / rate;
        }
        match self.hold.and_then(|hold| hold.rate_at(now)) {
            Some(rate) => interval = interval.max(SECOND.div_f64(rate)),
            None => self.hold = None,
        }
        self.next_at = self.next_at.max(now.checked_sub(CATCH_UP).unwrap_or(now)) + interval;
    }

    pub fn accepted(&mut self, now: Instant) {
        (self.pauses, self.refusals) = (0, 0);
        self.taken.add(now);
    }

    /// The supplier says that we are too quick.
    pub fn throttled(&mut self, now: Instant) {
        self.refusals = self.refusals.saturating_add(1);
        self.throttled.add(now);
        let taken = self.taken.count(now);
        // After a pause, the count says how little was offered rather than how much is taken.
        if taken > 0 && self.pauses == 0 {
            self.hold_near(taken, now);
        }
        if now >= self.paused_until && (taken == 0 || self.refusals >= REFUSALS_TO_PAUSE) {
            self.pauses += 1;
            self.paused_until = now + edge::backoff(self.pauses, FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    pub fn told_to_try_later(&mut self, now: Instant) {
        match self.refusals.saturating_add(1) {
            REFUSALS_TO_PAUSE.. => self.throttled(now),
            refusals => self.refusals = refusals,
        }
    }

    fn hold_near(&mut self, taken: u32, now: Instant) {
        let is_stray = self.throttled.total * 33 < taken;
        let taken = f64::from(taken);
        let (rate, doubling) = match self.hold.filter(|hold| hold.rate_at(now).is_some()) {
            None => (taken.max(LEAST_FIRST_HOLD), FIRST_DOUBLING),
            Some(last) if now < last.since + BURST => return,
            Some(last) => {
                // Throttles that come at any rate would otherwise wear it down to nothing.
                let rate = if is_stray { taken.max(last.rate) } else { taken };
                let doubling = match (rate / last.rate - 1.0).abs() < 0.1 {
                    true if now < last.since + SECOND => last.doubling,
                    true => LONGEST_DOUBLING.min(2 * last.doubling),
                    false => FIRST_DOUBLING,
                };
                (rate, doubling)
            }
        };
        self.hold = Some(Hold { rate, since: now, doubling });
        self.next_at = self.next_at.max(now + SECOND.div_f64(rate));
    }
}

/// How often something has happened in the latest span. Its size does not depend on the count.
struct Tally {
    span: Duration,
    /// Each count, with a time by which all of it had happened.
    grains: VecDeque<(Instant, u32)>,
    total: u32,
}

impl Tally {
    const GRAIN: Duration = Duration::from_micros(500);

    fn over(span: Duration) -> Self {
        Self { span, grains: VecDeque::new(), total: 0 }
    }

    fn add(&mut self, now: Instant) {
        match self.grains.back_mut() {
            Some((until, count)) if now <= *until => *count += 1,
            _ => self.grains.push_back((now + Self::GRAIN, 1)),
        }
        self.total = self.count(now) + 1;
    }

    fn count(&mut self, now: Instant) -> u32 {
        while let Some((_, count)) = self.grains.pop_front_if(|(at, _)| *at + self.span <= now) {
            self.total -= count;
        }
        self.total
    }

    fn falls_at(&self) -> Option<Instant> {
        self.grains.front().map(|(at, _)| *at + self.span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Sends all that it may, woken as by timers that tick each millisecond and are often later.
    /// Returns when each part left, and whether it was taken.
    fn run(
        rate: Option<u32>,
        seconds: u32,
        mut takes: impl FnMut(Duration) -> bool,
    ) -> Vec<(Duration, bool)> {
        let (start, mut rng) = (Instant::now(), fastrand::Rng::with_seed(1));
        let (mut pacer, mut parts, mut at) = (Pacer::new(rate, start), Vec::new(), Duration::ZERO);
        while at < seconds * SECOND {
            let (now, first) = (start + at, parts.len());
            let window = if rate.is_some() { usize::MAX } else { 10 };
            while pacer.ready_at() <= now && parts.len() - first < window {
                pacer.spend(now);
                parts.push((at, takes(at)));
            }
            for (_, is_taken) in &parts[first..] {
                if *is_taken { pacer.accepted(now) } else { pacer.throttled(now) }
            }
            let tick = (pacer.ready_at().max(now) - start).as_millis() as u32 + 1;
            let late = if rng.u32(..100) == 0 { 15_000 } else { 1000 };
            at = tick * MS + Duration::from_micros(rng.u64(..late));
        }
        parts
    }

    fn per_second(parts: &[(Duration, bool)], is_taken: bool, from: u32, to: u32) -> f64 {
        let span = from * SECOND..to * SECOND;
        let count = parts.iter().filter(|it| span.contains(&it.0) && it.1 == is_taken).count();
        count as f64 / f64::from(to - from)
    }

    /// The three ways in which suppliers count.
    fn limiters(rate: u32) -> [Box<dyn FnMut(Duration) -> bool>; 3] {
        let (mut second, mut count) = (0, 0);
        let by_the_clock = move |at: Duration| {
            count = if at.as_secs() == second { count + 1 } else { 1 };
            second = at.as_secs();
            count <= rate
        };
        let mut taken = VecDeque::new();
        let sliding = move |at| {
            while taken.pop_front_if(|it| *it + SECOND <= at).is_some() {}
            (taken.len() < rate as usize).then(|| taken.push_back(at)).is_some()
        };
        let mut full_at = Duration::ZERO;
        let bucket = move |at| {
            (full_at <= at + SECOND / 5)
                .then(|| full_at = full_at.max(at) + SECOND / rate)
                .is_some()
        };
        [Box::new(by_the_clock), Box::new(sliding), Box::new(bucket)]
    }

    #[test]
    fn no_second_exceeds_the_rate_yet_98_percent_of_it_is_used_smoothly() {
        for (rate, seconds) in [(1, 500), (3, 200), (50, 60), (200, 60), (3000, 30), (50_000, 5)] {
            let parts = run(Some(rate), seconds, |_| true);
            let used = per_second(&parts, true, 1, seconds) / f64::from(rate);
            assert!(used >= 0.98, "{used} of {rate}");
            let shortest =
                |count: usize| parts.windows(count + 1).map(|it| it[count].0 - it[0].0).min();
            assert!(shortest(rate as usize) >= Some(GUARDED), "{rate}");
            assert!(shortest(rate.div_ceil(10) as usize) > Some(75 * MS), "{rate}");
        }
    }

    #[test]
    fn a_throttled_link_finds_the_rate_that_its_supplier_takes_and_holds_near_it() {
        for limit in [10, 100, 2000] {
            for rate in [None, Some(3 * limit)] {
                for (kind, limiter) in limiters(limit).into_iter().enumerate() {
                    let parts = run(rate, 90, limiter);
                    let [taken, refused] = [true, false].map(|it| per_second(&parts, it, 20, 90));
                    let case = format!("{taken} and {refused} of {limit}, {rate:?}, kind {kind}");
                    println!("{case}");
                    assert!(taken >= 0.93 * f64::from(limit) && refused < 0.04 * taken, "{case}");
                    let gaps = parts.windows(2).filter(|it| it[0].0 > 20 * SECOND);
                    assert!(gaps.map(|it| it[1].0 - it[0].0).max() < Some(250 * MS), "{case}");
                }
            }
        }
    }

    #[test]
    fn a_throttled_link_follows_a_limit_that_falls_and_recovers_when_it_is_lifted() {
        let ([mut wide, ..], [mut narrow, ..]) = (limiters(500), limiters(20));
        let parts = run(Some(1000), 100, |at| match at.as_secs() {
            ..20 => wide(at),
            20..50 => narrow(at),
            _ => true,
        });
        assert!(per_second(&parts, true, 25, 50) > 18.0);
        assert!(per_second(&parts, false, 25, 50) < 1.0);
        assert!(per_second(&parts, true, 85, 100) > 980.0);
    }

    #[test]
    fn throttles_that_come_at_any_rate_do_not_wear_the_link_down() {
        let mut rng = fastrand::Rng::with_seed(2);
        let parts = run(Some(1000), 60, |at| at < 2 * SECOND || rng.u32(..100) > 0);
        assert!(per_second(&parts, true, 50, 60) > 900.0);
    }
}
