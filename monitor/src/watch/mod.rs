//! Looks for trouble every few seconds, and tells the task that keeps alerts what it sees.

mod rules;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use stream::Node;
pub(crate) use survey::{Backlog, Survey};
use tokio::time::{MissedTickBehavior, interval};
use view::View;

use crate::Monitor;
use crate::alerts::{self, Note};
use crate::metrics::host::Disk;

const ROUND: Duration = Duration::from_secs(5);
/// A task that is on this node answers well within this.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Watcher {
    pub monitor: Monitor,
    pub node: Node,
    pub view: View,
    /// The subject of alerts about this node.
    pub name: String,
    pub min_free_disk: u64,
}

impl Watcher {
    /// Runs until it is dropped.
    pub async fn run(self) {
        tokio::join!(self.watch(), alerts::send_changes(&self.node, &self.view.catalogue));
    }

    async fn watch(&self) {
        let mut rounds = interval(ROUND);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            rounds.tick().await;
            let disk = Disk::of(&self.monitor.data_dir);
            let low_disk = disk.and_then(|it| rules::low_disk(&self.name, it, self.min_free_disk));
            let behind = rules::stage_behind(&self.name, &self.node.tasks());
            let mut sightings = Vec::from_iter(low_disk.into_iter().chain(behind));

            let survey = match Note::default().ask_here(&self.node, PATIENCE).await {
                Ok(report) => Some(Survey::take(&self.node, &self.view, report).await),
                Err(_) => None,
            };
            sightings.extend(survey.iter().flat_map(rules::of_cluster));
            *self.monitor.survey.lock() = survey.map(Arc::new);
            if !sightings.is_empty() {
                Note { sightings, ..Note::default() }.tell(&self.node);
            }
        }
    }
}
