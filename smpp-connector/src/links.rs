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
use view::View;

use crate::shell;

const CATALOGUE_POLL: Duration = Duration::from_millis(200);

/// This node's links. Each waits until its supplier's outbox is here.
#[derive(Default)]
pub struct Links {
    by_supplier: Mutex<BTreeMap<String, Running>>,
}

struct Running {
    /// The settings that it was made with.
    supplier: Arc<Supplier>,
    /// Dropping it stops the link.
    settings: watch::Sender<Option<Arc<Supplier>>>,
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
        view: View,
        stop: CancellationToken,
        drain_timeout: Duration,
    ) {
        let mut poll = tokio::time::interval(CATALOGUE_POLL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while stop.run_until_cancelled(poll.tick()).await.is_some() {
            self.follow(&view.catalogue, &node, drain_timeout);
        }
        let links = std::mem::take(&mut *self.by_supplier.lock());
        for task in links.into_values().map(|link| link.task).collect::<Vec<_>>() {
            task.await.expect("a link panicked");
        }
    }

    /// A link's successor, under its name or another, starts only once it has ended, so that the
    /// supplier never sees both.
    fn follow(&self, catalogue: &Current, node: &Node, drain_timeout: Duration) {
        let (catalogue, mut links) = (catalogue.load(), self.by_supplier.lock());
        links.retain(|_, link| !link.task.is_finished());
        let mut removed = Vec::new();
        for (name, link) in links.iter() {
            let new = catalogue.supplier(name);
            if new.map(Arc::as_ptr) != link.settings.borrow().as_ref().map(Arc::as_ptr) {
                link.settings.send_replace(new.cloned());
            }
            removed.extend(new.is_none().then(|| link.supplier.clone()));
        }
        for new in catalogue.suppliers() {
            let is_twin = |old: &Arc<Supplier>| {
                (&old.address, &old.system_id) == (&new.address, &new.system_id)
            };
            if !links.contains_key(&new.name) && !removed.iter().any(is_twin) {
                let ((settings, watched), bound) =
                    (watch::channel(Some(new.clone())), Arc::default());
                let link = shell::run(
                    new.clone(),
                    watched,
                    Arc::clone(&bound),
                    node.clone(),
                    drain_timeout,
                );
                let task = AbortOnDropHandle::new(tokio::spawn(link));
                links.insert(
                    new.name.clone(),
                    Running { supplier: new.clone(), settings, bound, task },
                );
            }
        }
    }
}
