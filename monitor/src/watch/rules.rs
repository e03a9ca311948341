//! What counts as trouble.

use std::time::Duration;

use bytesize::{ByteSize, GIB};
use proto::alerts::Alert;
use stream::TaskStatus;
use view::Standing;

use super::survey::{Backlog, RECENT, Survey};
use crate::metrics::host::Disk;
use crate::metrics::lag_by_topic;
use crate::traffic::Share;

const OLD_BACKLOG: Duration = Duration::from_mins(15);
const MANY_UNMATCHED: u64 = 20;
/// They must also be one for every so many messages that were sent.
const UNMATCHED_ONE_IN: u64 = 20;
/// In batches. A busy stage is given about a hundred a second.
const FAR_BEHIND: u64 = 10_000;
/// The margin above `node.min_free_disk` is a tenth of the disk, up to this.
const WIDEST_MARGIN: u64 = 2 * GIB;

fn alert(kind: &str, subject: &str, summary: String) -> Alert {
    Alert { kind: kind.into(), subject: subject.into(), is_raised: true, summary }
}

pub(super) fn low_disk(node: &str, disk: Disk, min_free: u64) -> Option<Alert> {
    let is_low = disk.free < min_free.saturating_add(WIDEST_MARGIN.min(disk.size / 10));
    let (free, least) = (ByteSize(disk.free), ByteSize(min_free));
    let summary = format!(
        "Its data folder has {free} free, and node.min_free_disk is {least}. Free some space, or \
         lower history.max_size and events.max_size."
    );
    is_low.then(|| alert("low_disk", node, summary))
}

pub(super) fn stage_behind(node: &str, tasks: &[TaskStatus]) -> Option<Alert> {
    let (topic, lag) = lag_by_topic(tasks).into_iter().max_by_key(|(_, lag)| *lag)?;
    let summary = format!(
        "It has {lag} batches of the topic {topic} yet to read. Look at its load and the \
         brokers', or add a node."
    );
    (lag >= FAR_BEHIND).then(|| alert("stage_behind", node, summary))
}

pub(super) fn of_cluster(survey: &Survey) -> impl Iterator<Item = Alert> {
    let links = survey.links.iter().filter_map(|(name, standing)| link(name, *standing));
    let queues = survey.queues.iter().filter_map(|(name, backlog)| {
        let advice = match backlog.is_paused {
            true => "Some are paused: see `smsluice queue`.",
            false => "Move them with `smsluice queue move`, or ask it for a higher rate.",
        };
        old("supplier_backlog", name, backlog, "Messages", advice)
    });
    let mailboxes = survey.mailboxes.iter().filter_map(|(name, backlog)| {
        let advice = "It has no bind that receives, or its webhook fails or is slow.";
        old("customer_backlog", name, backlog, "Receipts and MOs", advice)
    });
    let recent = survey.recent.iter().filter(|share| survey.links.contains_key(&share.name));
    links.chain(queues).chain(mailboxes).chain(recent.filter_map(unmatched))
}

fn link(supplier: &str, standing: Standing) -> Option<Alert> {
    let (kind, summary) = match standing {
        Standing::Up => return None,
        Standing::Unknown => ("supplier_down", "No node has its link. See `smsluice status`."),
        Standing::Down => (
            "supplier_down",
            "It has no bind that can submit. Messages that have a choice go elsewhere, and the \
             rest wait.",
        ),
        Standing::Failing => (
            "supplier_failing",
            "It is bound, but takes little or nothing. Messages that have a choice go elsewhere.",
        ),
    };
    Some(alert(kind, supplier, summary.into()))
}

fn old(kind: &str, name: &str, backlog: &Backlog, what: &str, advice: &str) -> Option<Alert> {
    let (count, minutes) = (backlog.due, backlog.oldest.as_secs() / 60);
    let summary = || format!("{what} wait: {count}, the oldest for {minutes} minutes. {advice}");
    (backlog.oldest >= OLD_BACKLOG).then(|| alert(kind, name, summary()))
}

fn unmatched(Share { name, counts }: &Share) -> Option<Alert> {
    let (count, sent, minutes) = (counts.unmatched_receipts, counts.sent, RECENT.as_secs() / 60);
    let summary = || {
        format!(
            "{count} of its receipts matched no message in {minutes} minutes, in which it took \
             {sent} messages. Its profile may have the wrong form of ids."
        )
    };
    let are_many = count >= MANY_UNMATCHED.max(sent / UNMATCHED_ONE_IN);
    are_many.then(|| alert("unmatched_receipts", name, summary()))
}

#[cfg(test)]
mod tests {
    use bytesize::MIB;

    use super::*;
    use crate::traffic::Counts;

    #[test]
    fn only_what_is_past_its_threshold_is_sighted() {
        use Standing::{Down, Failing, Unknown, Up};
        let backlog =
            |minutes| Backlog { oldest: Duration::from_mins(minutes), ..Backlog::default() };
        let share = |name: &str, sent, unmatched| {
            let mut counts = Counts::default();
            (counts.sent, counts.unmatched_receipts) = (sent, unmatched);
            Share { name: name.into(), counts }
        };
        let links = [("a", Up), ("b", Down), ("c", Failing), ("d", Unknown)];
        let survey = Survey {
            links: links.map(|(name, standing)| (name.into(), standing)).into(),
            queues: [("a".into(), backlog(14)), ("b".into(), backlog(15))].into(),
            mailboxes: [("acme".into(), backlog(60)), ("globex".into(), backlog(0))].into(),
            recent: vec![
                share("a", 100, 20),
                share("b", 0, 19),
                share("c", 10_000, 400),
                share("removed", 0, 400),
            ],
            ..Survey::default()
        };
        let seen = Vec::from_iter(of_cluster(&survey).map(|it| it.kind + " " + &it.subject));
        assert_eq!(
            seen.join(", "),
            "supplier_down b, supplier_failing c, supplier_down d, supplier_backlog b, \
             customer_backlog acme, unmatched_receipts a"
        );
    }

    #[test]
    fn a_disk_is_low_some_way_before_messages_are_refused_whatever_its_size() {
        let is_low = |free, size| low_disk("node", Disk { free, size }, 128 * MIB).is_some();
        assert!(is_low(200 * MIB, GIB) && !is_low(300 * MIB, GIB));
        assert!(is_low(2 * GIB, 1000 * GIB) && !is_low(3 * GIB, 1000 * GIB));
    }

    #[test]
    fn a_stage_is_behind_by_the_sum_of_its_tasks() {
        let task = |name: &str| TaskStatus { name: name.into(), is_open: true, lag: 6000 };
        assert_eq!(stage_behind("node", &["parts.0", "results.0"].map(task)), None);
        let alert = stage_behind("node", &["parts.0", "results.0", "parts.1"].map(task)).unwrap();
        assert!(alert.summary.contains("12000 batches of the topic parts"));
    }
}
