//! Judges from a supplier's answers whether it is failing, and says when to probe it.

use std::time::Duration;

use proto::records::Id;
use stream::Timestamp;
use view::Health;

/// A supplier is failing once it has taken next to nothing for this long, and failed this many
/// messages in a row.
const FAILING_AFTER: Duration = Duration::from_secs(3);
const FAULTS_TO_FAIL: u32 = 10;
/// Each part that is taken pays for [`FAULTS_TO_FAIL`] faults, so ten in a row clear any debt.
const MOST_DEBT: u32 = 10 * FAULTS_TO_FAIL;
/// A submit without an answer counts as several, since it has already cost so much time.
const SILENCE_WEIGHT: u32 = 4;
const FIRST_PROBE: Duration = Duration::from_secs(5);
const LONGEST_PROBE: Duration = Duration::from_secs(30);
/// A call for a probe is made again this often, since the message may never arrive.
const CALL_INTERVAL: Duration = Duration::from_secs(5);
/// With nothing to probe it with for this long, a supplier is trusted until its next fault.
/// Otherwise messages that wait for it elsewhere might wait for ever.
const LAPSE: Duration = Duration::from_secs(60);

/// A failed try that was not plainly the message's own fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Silence,
    TryLater,
    /// A lasting refusal. Many suppliers have one status for a bad number and for no credit.
    Refusal,
}

#[derive(Default)]
pub struct Monitor {
    run: Option<Run>,
    failing: Option<Failing>,
}

/// The faults since a part was last taken.
struct Run {
    /// When the supplier was last out of debt.
    since: Timestamp,
    /// The earlier faults that parts taken since have not paid for.
    debt: u32,
    faults: u32,
    refusals: u32,
    /// Whose message was refused first. Refusals count once another customer's is too.
    customer: Option<String>,
    is_shared: bool,
}

impl Run {
    fn new(since: Timestamp, debt: u32) -> Self {
        Self { since, debt, faults: 0, refusals: 0, customer: None, is_shared: false }
    }

    fn count(&self) -> u32 {
        self.faults.saturating_add(if self.is_shared { self.refusals } else { 0 })
    }
}

struct Failing {
    probe_at: Timestamp,
    probes: u32,
    probe: Option<Id>,
    faulted_at: Timestamp,
}

impl Monitor {
    pub fn is_failing(&self) -> bool {
        self.failing.is_some()
    }

    pub fn health(&self, now: Timestamp) -> Health {
        let Some(Failing { probe_at, .. }) = self.failing else { return Health::Well };
        let calls = now.since(probe_at).as_millis() / CALL_INTERVAL.as_millis();
        let called_at = probe_at + CALL_INTERVAL * calls as u32;
        Health::Failing { call: (now >= probe_at).then_some(called_at.0) }
    }

    pub fn took_a_part(&mut self) {
        let is_restored = self.failing.take().is_some();
        self.run = self.run.take().filter(|_| !is_restored).and_then(|run| {
            let owed = run.debt.saturating_add(run.count()).min(MOST_DEBT);
            (owed > FAULTS_TO_FAIL).then(|| Run::new(run.since, owed - FAULTS_TO_FAIL))
        });
    }

    /// Only a message's first try counts, so that a few that are stuck do not add up.
    pub fn faulted(
        &mut self,
        fault: Fault,
        (customer, is_first_try): (&str, bool),
        sent_at: Timestamp,
        now: Timestamp,
    ) {
        let run = self.run.get_or_insert_with(|| Run::new(sent_at, 0));
        match fault {
            _ if !is_first_try => {}
            Fault::Silence => run.faults = run.faults.saturating_add(SILENCE_WEIGHT),
            Fault::TryLater => run.faults = run.faults.saturating_add(1),
            Fault::Refusal => {
                run.refusals = run.refusals.saturating_add(1);
                run.is_shared |= run.customer.get_or_insert_with(|| customer.into()) != customer;
            }
        }
        if run.count() >= FAULTS_TO_FAIL && now.since(run.since) >= FAILING_AFTER {
            let new =
                Failing { probe_at: now + FIRST_PROBE, probes: 0, probe: None, faulted_at: now };
            self.failing.get_or_insert(new).faulted_at = now;
        }
    }

    /// Makes the message a probe, if one is due.
    pub fn probes_with(&mut self, message: Id, now: Timestamp) -> bool {
        let Some(failing) = self.failing.as_mut().filter(|it| now >= it.probe_at) else {
            return false;
        };
        failing.probes = failing.probes.saturating_add(1);
        failing.probe_at =
            now + edge::backoff(failing.probes.saturating_add(1), FIRST_PROBE, LONGEST_PROBE);
        failing.probe = Some(message);
        true
    }

    pub fn is_probing_with(&self, message: Id) -> bool {
        self.failing.as_ref().is_some_and(|failing| failing.probe == Some(message))
    }

    /// Returns whether the supplier is now trusted for want of a probe.
    pub fn lapses(&mut self, now: Timestamp) -> bool {
        self.failing.take_if(|it| now >= it.probe_at.max(it.faulted_at) + LAPSE).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two customers' messages come each millisecond. Returns when the supplier counts as failing.
    fn fails_at(mut takes: impl FnMut(u64) -> bool) -> Option<u64> {
        let mut monitor = Monitor::default();
        (0..60_000).find(|&ms| {
            let (customer, now) = (["acme", "globex"][ms as usize % 2], Timestamp(ms));
            match takes(ms) {
                true => monitor.took_a_part(),
                false => monitor.faulted(Fault::Refusal, (customer, true), now, now),
            }
            monitor.is_failing()
        })
    }

    #[test]
    fn a_supplier_that_takes_one_message_in_a_hundred_is_failing() {
        let mut rng = fastrand::Rng::with_seed(1);
        let at = fails_at(|_| rng.u32(..100) == 0);
        assert!(at.is_some_and(|ms| (3000..3500).contains(&ms)), "{at:?}");
    }

    #[test]
    fn one_that_takes_a_third_or_has_short_outages_is_not() {
        let mut rng = fastrand::Rng::with_seed(1);
        assert_eq!(fails_at(|_| rng.u32(..3) == 0), None);
        assert_eq!(fails_at(|ms| ms % 2500 >= 2480), None);
    }
}
