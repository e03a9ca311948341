//! Keeps a link for each supplier in the catalogue.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use catalogue::{Current, Supplier};
use parking_lot::Mutex;
use stream::Node;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::shell;

const CATALOGUE_POLL: Duration = Duration::from_millis(200);

/// This node's links. Each waits until its supplier's outbox is here.
#[derive(Default)]
pub struct Links {
    by_supplier: Mutex<BTreeMap<String, Running>>,
}

struct Running {
    /// Dropping it stops the link.
    settings: Option<watch::Sender<Arc<Supplier>>>,
    bound: Arc<Mutex<Option<usize>>>,
    task: AbortOnDropHandle<()>,
}

impl Links {
    /// The suppliers that this node serves, each with its number of binds that are up.
    pub fn served(&self) -> Vec<(String, usize)> {
        let links = self.by_supplier.lock();
        links
            .iter()
            .filter_map(|(name, link)| Some((name.clone(), (*link.bound.lock())?)))
            .collect()
    }

    /// After `stop`, returns once every link has drained.
    pub async fn run(
        self: Arc<Self>,
        node: Node,
        catalogue: Current,
        stop: CancellationToken,
        drain_timeout: Duration,
    ) {
        let mut poll = tokio::time::interval(CATALOGUE_POLL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while stop.run_until_cancelled(poll.tick()).await.is_some() {
            self.follow(&catalogue, &node, drain_timeout);
        }
        let links = std::mem::take(&mut *self.by_supplier.lock());
        for task in links.into_values().map(|link| link.task).collect::<Vec<_>>() {
            task.await.expect("a link panicked");
        }
    }

    /// A link's successor starts only once it has ended, so the supplier never sees both.
    fn follow(&self, catalogue: &Current, node: &Node, drain_timeout: Duration) {
        let (catalogue, mut links) = (catalogue.load(), self.by_supplier.lock());
        links.retain(|name, link| {
            match (catalogue.supplier(name), &link.settings) {
                (Some(new), Some(settings)) if !Arc::ptr_eq(new, &settings.borrow()) => {
                    settings.send_replace(new.clone());
                }
                (None, _) => link.settings = None,
                _ => {}
            }
            !link.task.is_finished()
        });
        for supplier in catalogue.suppliers() {
            if !links.contains_key(&supplier.name) {
                let ((settings, watched), bound) =
                    (watch::channel(supplier.clone()), Arc::default());
                let link = shell::run(watched, Arc::clone(&bound), node.clone(), drain_timeout);
                let task = AbortOnDropHandle::new(tokio::spawn(link));
                links.insert(
                    supplier.name.clone(),
                    Running { settings: Some(settings), bound, task },
                );
            }
        }
    }
}
