//! Slows the guessing of passwords.
//!
//! Failures count against the address that they came from, never against the customer. They only
//! delay the next attempts, right or wrong alike, so a right password is never refused.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::door::Source;
use crate::recent::Recent;

const FREE_FAILURES: u32 = 10;
const FIRST_DELAY: Duration = Duration::from_millis(125);
/// Well inside the time that clients allow a bind.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const MEMORY: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Backoff {
    /// Names that have logged in from an address, which others at that address do not slow.
    regulars: Recent<(Source, u64), Option<Failures>, 32_768>,
    strangers: Recent<Source, Failures, 32_768>,
    names: RandomState,
}

#[derive(Clone, Copy)]
struct Failures {
    count: u32,
    last_at: Instant,
}

impl Backoff {
    /// How long an attempt must wait before it is judged.
    pub fn delay(&self, source: Source, name: &str, now: Instant) -> Duration {
        match (self.failures(source, name, now) + 1).saturating_sub(FREE_FAILURES) {
            0 => Duration::ZERO,
            excess => edge::backoff(excess, FIRST_DELAY, LONGEST_DELAY),
        }
    }

    pub fn failed(&mut self, source: Source, name: &str, now: Instant) {
        let count = (self.failures(source, name, now) + 1).min(10 * FREE_FAILURES);
        let (failures, key) = (Failures { count, last_at: now }, self.key(source, name));
        match self.regulars.get(&key) {
            Some(_) => self.regulars.insert(key, Some(failures)),
            None => self.strangers.insert(source, failures),
        }
    }

    /// The address's other failures stand, or one customer could guess at the others freely.
    pub fn succeeded(&mut self, source: Source, name: &str) {
        self.regulars.insert(self.key(source, name), None);
    }

    pub fn is_regular(&self, source: Source, name: &str) -> bool {
        self.regulars.get(&self.key(source, name)).is_some()
    }

    fn failures(&self, source: Source, name: &str, now: Instant) -> u32 {
        let failures = match self.regulars.get(&self.key(source, name)) {
            Some(own) => own.as_ref(),
            None => self.strangers.get(&source),
        };
        failures.filter(|it| now < it.last_at + MEMORY).map_or(0, |it| it.count)
    }

    fn key(&self, source: Source, name: &str) -> (Source, u64) {
        (source, self.names.hash_one(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(address: &str) -> Source {
        Source::of(address.parse().unwrap())
    }

    #[test]
    fn failures_slow_their_own_address_more_and_more_until_they_are_forgotten() {
        let (mut backoff, now, outsider) = (Backoff::default(), Instant::now(), source("fd00::1"));
        let delays = Vec::from_iter((0..16).map(|_| {
            backoff.failed(outsider, "acme", now);
            backoff.delay(outsider, "acme", now).as_millis()
        }));
        assert_eq!(delays[8..], [0, 125, 250, 500, 1000, 2000, 2000, 2000]);
        assert_eq!(backoff.delay(source("fd00::2"), "globex", now), LONGEST_DELAY);
        assert_eq!(backoff.delay(source("fd00:1::1"), "acme", now), Duration::ZERO);
        assert_eq!(backoff.delay(outsider, "acme", now + MEMORY), Duration::ZERO);
    }

    #[test]
    fn a_customer_is_not_slowed_by_others_at_its_address_and_does_not_clear_their_failures() {
        let (mut backoff, now, shared) = (Backoff::default(), Instant::now(), source("10.0.0.1"));
        (0..50).for_each(|_| backoff.failed(shared, "globex", now));
        backoff.succeeded(shared, "acme");
        assert_eq!(backoff.delay(shared, "acme", now), Duration::ZERO);
        assert_eq!(backoff.delay(shared, "globex", now), LONGEST_DELAY);
        (0..50).for_each(|_| backoff.failed(shared, "acme", now));
        assert_eq!(backoff.delay(shared, "acme", now), LONGEST_DELAY);
    }
}
