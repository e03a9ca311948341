//! How each topic must be set up, and how to tell an operator so.

use std::time::Duration;

use super::topics::{self, DEAD_LETTERS, INBOX, INBOX_PARTITIONS};

/// How long a changelog remembers that a row was removed.
pub(super) const TOMBSTONE_RETENTION: Duration = Duration::from_secs(3600);

type Setting = (&'static str, String);

pub(super) struct Plan {
    /// Without the prefix.
    pub name: String,
    pub partitions: u32,
    /// Any other value could drop live data.
    pub rules: Vec<Setting>,
    /// For a new topic only.
    pub defaults: Vec<Setting>,
}

fn settings(pairs: &[(&'static str, &str)]) -> Vec<Setting> {
    pairs.iter().map(|(name, value)| (*name, value.to_string())).collect()
}

fn keep_all() -> Vec<Setting> {
    settings(&[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")])
}

fn keep_for(time: Duration) -> Vec<Setting> {
    let millis = time.as_millis().min(i64::MAX as u128).to_string();
    settings(&[("cleanup.policy", "delete"), ("retention.ms", &millis)])
}

/// Kafka frees disk by whole segments, so these are smaller and younger than its default.
fn segments() -> Vec<Setting> {
    settings(&[("segment.bytes", "134217728"), ("segment.ms", "600000")])
}

impl Plan {
    /// An input, and its changelog.
    pub fn pair(input: &str, partitions: u32) -> [Self; 2] {
        let tombstones = TOMBSTONE_RETENTION.as_millis().to_string();
        let compact = [("cleanup.policy", "compact"), ("delete.retention.ms", &*tombstones)];
        [(input.into(), keep_all()), (topics::changelog(input), settings(&compact))]
            .map(|(name, rules)| Self { name, partitions, rules, defaults: segments() })
    }

    /// A board that keeps every record.
    pub fn board(name: &str) -> Self {
        Self { name: name.into(), partitions: 1, rules: keep_all(), defaults: Vec::new() }
    }

    pub fn shelf(name: &str) -> Self {
        Self { rules: settings(&[("cleanup.policy", "compact")]), ..Self::board(name) }
    }

    pub fn dead_letters() -> Self {
        Self { name: DEAD_LETTERS.into(), partitions: 1, rules: Vec::new(), defaults: keep_all() }
    }

    pub fn inbox() -> Self {
        let defaults = [keep_for(Duration::from_secs(600)), segments()].concat();
        Self { name: INBOX.into(), partitions: INBOX_PARTITIONS, rules: Vec::new(), defaults }
    }

    pub fn public(name: &str, partitions: u32, retention: Duration) -> Self {
        Self { name: name.into(), partitions, rules: Vec::new(), defaults: keep_for(retention) }
    }

    pub fn config(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rules.iter().chain(&self.defaults).map(|(name, value)| (*name, &**value))
    }

    pub fn create_command(&self, topic: &str, replication: u32) -> String {
        let config: String = self.config().map(|(n, v)| format!(" --config {n}={v}")).collect();
        format!(
            "kafka-topics --create --topic {topic} --partitions {} --replication-factor \
             {replication} --config min.insync.replicas={}{config}",
            self.partitions,
            majority(replication)
        )
    }

    /// The command that mends a topic whose settings are as `found`, if it needs one.
    pub fn mend_command(
        &self,
        topic: &str,
        found: impl Fn(&str) -> Option<String>,
    ) -> Option<String> {
        let broken = self.rules.iter().filter_map(|(name, needed)| {
            let found = found(name)?;
            let is_longer = || found.parse::<u64>().ok() > needed.parse().ok();
            let is_safe = found == *needed || (*name == "delete.retention.ms" && is_longer());
            (!is_safe).then(|| (format!("{name}={needed}"), format!("{name}={found}")))
        });
        let (needed, found): (Vec<_>, Vec<_>) = broken.unzip();
        (!needed.is_empty()).then(|| {
            let (needed, found) = (needed.join(","), found.join(" "));
            format!("kafka-configs --alter --topic {topic} --add-config {needed}  # now {found}")
        })
    }
}

pub(super) fn majority(replication: u32) -> u32 {
    replication / 2 + 1
}
