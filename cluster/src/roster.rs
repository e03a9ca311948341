//! Which nodes are present. Only our own clock counts, and the order of the reports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::presence::{INTERVAL, Report};

/// A node that is silent for this long no longer counts.
pub(crate) const SILENCE: Duration = Duration::from_secs(5);

pub(crate) struct Roster {
    /// Each node's latest report, and when it came.
    nodes: BTreeMap<u64, (Arc<Report>, Instant)>,
}

impl Roster {
    /// From earlier reports, oldest first. Their ages are unknown, but any node's run of reports
    /// measures the silence of the others.
    pub fn recall(reports: Vec<Report>, now: Instant) -> Self {
        let enough = SILENCE.div_duration_f32(INTERVAL) as usize + 1;
        let mut counts = BTreeMap::<u64, usize>::new();
        let too_old = reports.iter().rposition(|report| {
            let count = counts.entry(report.node).or_default();
            *count += 1;
            *count > enough
        });
        let mut roster = Self { nodes: BTreeMap::new() };
        reports.into_iter().skip(too_old.unwrap_or(0)).for_each(|report| roster.hear(report, now));
        roster
    }

    pub fn hear(&mut self, report: Report, now: Instant) {
        match report.is_leaving {
            true => self.nodes.remove(&report.node),
            false => self.nodes.insert(report.node, (report.into(), now)),
        };
    }

    pub fn forget_silent(&mut self, now: Instant) {
        self.nodes.retain(|_, (_, heard_at)| now.duration_since(*heard_at) < SILENCE);
    }

    pub fn have_all_spoken_since(&self, time: Instant) -> bool {
        self.nodes.values().all(|(_, heard_at)| *heard_at > time)
    }

    pub fn reports(&self) -> impl Iterator<Item = &Arc<Report>> {
        self.nodes.values().map(|(report, _)| report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(node: u64) -> Report {
        Report { node, ..Report::default() }
    }

    fn nodes(roster: &Roster) -> Vec<u64> {
        roster.reports().map(|report| report.node).collect()
    }

    #[test]
    fn a_node_counts_until_it_is_silent_or_says_goodbye() {
        let start = Instant::now();
        let mut roster = Roster::recall([1, 2, 3].map(report).into(), start);
        roster.hear(report(1), start + INTERVAL);
        roster.hear(Report { is_leaving: true, ..report(2) }, start + INTERVAL);
        roster.forget_silent(start + SILENCE - INTERVAL);
        assert_eq!(nodes(&roster), [1, 3]);
        assert!(!roster.have_all_spoken_since(start));

        roster.forget_silent(start + SILENCE);
        assert_eq!(nodes(&roster), [1]);
        assert!(roster.have_all_spoken_since(start));
    }

    #[test]
    fn a_node_that_another_has_long_outspoken_is_not_recalled() {
        let reports = [1, 3, 3, 3, 3, 3, 2, 3, 3].map(report);
        assert_eq!(nodes(&Roster::recall(reports.into(), Instant::now())), [2, 3]);
    }
}
