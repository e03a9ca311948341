//! The topics that exist under the prefix.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::client::Client;

use super::{Shared, topics};
use crate::{Error, Result};

pub(super) const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Survey {
    pub brokers: u32,
    /// Each topic's partition count, by its name without the prefix.
    counts: BTreeMap<String, u32>,
}

impl Survey {
    pub fn take(shared: &Shared, client: &Client<impl ClientContext>) -> Result<Self> {
        let cluster = shared.cluster();
        // The cause varies from try to try, and the edge's client logs it.
        let metadata = client.fetch_metadata(None, TIMEOUT).map_err(|_| {
            Error::Interrupted(format!("no broker answers at {}", cluster.brokers.join(", ")))
        })?;
        let prefix = cluster.name("");
        let topics = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
        let ours = topics.filter_map(|topic| {
            Some((topic.name().strip_prefix(&prefix)?.into(), topic.partitions().len() as u32))
        });
        Ok(Self { brokers: metadata.brokers().len() as u32, counts: ours.collect() })
    }

    /// Zero for a topic that is missing.
    pub fn count(&self, name: &str) -> u32 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    /// The topics that have a changelog, whichever node made them.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let names = self.counts.keys().map(String::as_str);
        names.filter(|name| self.count(&topics::changelog(name)) > 0)
    }

    /// The partition count that an input's state is laid out for.
    pub fn layout(&self, input: &str) -> u32 {
        match topics::split(input) {
            (_, Some(_)) => 1,
            (_, None) => self.count(&topics::changelog(input)),
        }
    }
}
