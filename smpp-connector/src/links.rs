//! Keeps a link for each supplier in the catalogue.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use catalogue::Supplier;
use parking_lot::Mutex;
use stream::Node;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use view::{Contact, View};

use crate::outlook::Outlook;
use crate::shell;

/// This node's links. Each waits until its supplier's outbox is here.
#[derive(Default)]
pub struct Links {
    by_supplier: Mutex<BTreeMap<String, Running>>,
    /// Wakes `run`, since a successor may be waiting.
    ended: Arc<Notify>,
}

struct Running {
    /// The settings that it was made with.
    supplier: Arc<Supplier>,
    /// Dropping it stops the link, and the link's end closes it.
    settings: watch::Sender<Option<Arc<Supplier>>>,
    outlook: Arc<Mutex<Outlook>>,
    task: AbortOnDropHandle<()>,
}

/// Tells of a link's end when it is dropped, so also after a panic.
struct Ended(Arc<Notify>);

impl Drop for Ended {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl Links {
    /// The suppliers that this node serves, each with its binds that are up.
    pub fn served(&self) -> Vec<Contact> {
        let links = self.by_supplier.lock();
        links.iter().filter_map(|(name, link)| link.outlook.lock().contact(name)).collect()
    }

    /// After `stop`, returns once every link has drained.
    pub async fn run(
        self: Arc<Self>,
        node: Node,
        view: View,
        stop: CancellationToken,
        drain_timeout: Duration,
    ) {
        let mut changes = view.catalogue.changes();
        while !stop.is_cancelled() {
            self.follow(&view, &node, drain_timeout);
            tokio::select! {
                () = stop.cancelled() => {}
                Ok(()) = changes.changed() => {}
                () = self.ended.notified() => {}
            }
        }
        let links = std::mem::take(&mut *self.by_supplier.lock());
        for task in links.into_values().map(|link| link.task).collect::<Vec<_>>() {
            task.await.expect("a link panicked");
        }
    }

    /// A link's successor, under its name or another, starts only once it has ended, so that the
    /// supplier never sees both.
    fn follow(&self, view: &View, node: &Node, drain_timeout: Duration) {
        let (catalogue, mut links) = (view.catalogue.load(), self.by_supplier.lock());
        links.retain(|_, link| !link.settings.is_closed());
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
                let ((settings, watched), outlook) =
                    (watch::channel(Some(new.clone())), Arc::default());
                let link = shell::run(
                    new.clone(),
                    watched,
                    Arc::clone(&outlook),
                    node.clone(),
                    view.clone(),
                    drain_timeout,
                );
                let ended = Ended(self.ended.clone());
                let task = AbortOnDropHandle::new(tokio::spawn(async move {
                    let _ended = ended;
                    link.await;
                }));
                links.insert(
                    new.name.clone(),
                    Running { supplier: new.clone(), settings, outlook, task },
                );
            }
        }
    }
}
