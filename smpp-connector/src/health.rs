//! Judges from a supplier's answers whether it is failing, and says when to probe it.

use std::time::Duration;

use proto::records::Id;
use stream::Timestamp;
use view::Health;

/// A supplier is failing once it has taken nothing for this long, and failed this many messages.
const FAILING_AFTER: Duration = Duration::from_secs(3);
const FAULTS_TO_FAIL: u32 = 10;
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
    since: Timestamp,
    faults: u32,
    refusals: u32,
    /// Whose message was refused first. Refusals count once another customer's is too.
    customer: Option<String>,
    is_shared: bool,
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
        (self.run, self.failing) = (None, None);
    }

    /// Only a message's first try counts, so that a few that are stuck do not add up.
    pub fn faulted(
        &mut self,
        fault: Fault,
        (customer, is_first_try): (&str, bool),
        sent_at: Timestamp,
        now: Timestamp,
    ) {
        let new =
            || Run { since: sent_at, faults: 0, refusals: 0, customer: None, is_shared: false };
        let run = self.run.get_or_insert_with(new);
        match fault {
            _ if !is_first_try => {}
            Fault::Silence => run.faults = run.faults.saturating_add(SILENCE_WEIGHT),
            Fault::TryLater => run.faults = run.faults.saturating_add(1),
            Fault::Refusal => {
                run.refusals = run.refusals.saturating_add(1);
                run.is_shared |= run.customer.get_or_insert_with(|| customer.into()) != customer;
            }
        }
        let faults = run.faults.saturating_add(if run.is_shared { run.refusals } else { 0 });
        if faults >= FAULTS_TO_FAIL && now.since(run.since) >= FAILING_AFTER {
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
