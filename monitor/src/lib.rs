//! How the gateway is doing: counts of traffic, alerts, and metrics for Prometheus.
//!
//! Two stages run under the admin role, each as one task: one keeps the [`traffic`] counts, and one
//! the [`alerts`]. Every node [watches](Watcher) itself, and the node that has the alerts watches
//! the cluster too. `docs/monitoring.md` is the manual.

pub mod alerts;
pub mod metrics;
pub mod traffic;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use stream::Timestamp;
pub use watch::Watcher;

/// What one node knows for its metrics. Clones share it.
#[derive(Clone)]
pub struct Monitor {
    data_dir: PathBuf,
    started_at: Timestamp,
    totals: traffic::Totals,
    /// Only the node that has the alerts has one.
    survey: Arc<Mutex<Option<Arc<watch::Survey>>>>,
    sources: Arc<Mutex<Vec<metrics::Source>>>,
}

impl Monitor {
    pub fn new(data_dir: PathBuf) -> Self {
        let (totals, survey, sources) = Default::default();
        Self { data_dir, started_at: Timestamp::now(), totals, survey, sources }
    }

    pub fn traffic_stage(&self) -> traffic::Traffic {
        traffic::Traffic::new(self.totals.clone())
    }
}
