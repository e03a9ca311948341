//! Keeps a node on each account's latest book. Books are read and built on a thread of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use prices::{Account, Holding, Prices};
use tokio::sync::oneshot;
use view::View;

use super::Store;
use crate::error::Complaints;
use crate::{Error, Result, Site};

const STEP: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Its thread ends soon after this is dropped.
pub struct Follower {
    _alive: Arc<()>,
}

impl Follower {
    /// Returns once `view` has every account's book, however long that takes.
    pub async fn start(site: &Site, view: &View) -> Result<Self> {
        let (alive, (first, loaded)) = (Arc::new(()), oneshot::channel());
        let worker = Worker {
            site: site.clone(),
            view: view.clone(),
            alive: Arc::downgrade(&alive),
            first: Some(first),
            held: BTreeMap::new(),
            checked: None,
            faults: Vec::new(),
            complaints: Complaints::default(),
        };
        let thread = std::thread::Builder::new().name("books".into());
        let cannot =
            |error: &dyn std::fmt::Display| Error::Fatal(format!("cannot read the books: {error}"));
        thread.spawn(move || worker.run()).map_err(|error| cannot(&error))?;
        loaded.await.map_err(|error| cannot(&error))??;
        Ok(Self { _alive: alive })
    }
}

struct Worker {
    site: Site,
    view: View,
    alive: Weak<()>,
    first: Option<oneshot::Sender<Result<()>>>,
    /// The id of each account's version that was last taken up, or found unreadable.
    held: BTreeMap<Account, u64>,
    /// The version of the catalogue that the books now held were checked against.
    checked: Option<u64>,
    faults: Vec<String>,
    complaints: Complaints,
}

impl Worker {
    fn run(mut self) {
        while let Err(error) = self.follow() {
            match self.first.take_if(|_| matches!(error, Error::Fatal(_))) {
                // Nobody listens if the node is stopping.
                Some(first) => return drop(first.send(Err(error))),
                None => self.complaints.raise(format!("cannot follow the books: {error}")),
            }
            std::thread::sleep(RETRY_PAUSE);
            if self.alive.strong_count() == 0 {
                return;
            }
        }
    }

    fn follow(&mut self) -> Result<()> {
        let mut store = Store::open(&self.site)?;
        while self.alive.strong_count() > 0 {
            self.take_up(&mut store)?;
            self.check();
            self.first.take().map(|first| first.send(Ok(())));
            store.follow(STEP)?;
            self.complaints.clear();
        }
        Ok(())
    }

    fn take_up(&mut self, store: &mut Store) -> Result<()> {
        let news = store.ledger.winners.iter().filter_map(|(account, (_, manifest))| {
            let latest =
                manifest.kept.last().filter(|it| self.held.get(account) != Some(&it.id))?;
            let versions = manifest.kept.iter().map(|kept| kept.version.clone());
            Some((account.clone(), latest.clone(), versions.collect()))
        });
        for (account, latest, versions) in Vec::from_iter(news) {
            match store.read(&account, &latest) {
                Ok(book) => {
                    self.view.books.hold(&account, Holding { book: book.map(Arc::new), versions });
                    tracing::info!("{account} is on version {} of its book", latest.version.number);
                }
                Err(Error::Fatal(why)) if self.first.is_none() => {
                    tracing::error!("{account} keeps its earlier prices: {why}");
                }
                Err(error) => return Err(error),
            }
            self.held.insert(account, latest.id);
            self.checked = None;
        }
        store.rest();
        Ok(())
    }

    /// `smsluice check` sees no books, so what they spoil can only be told here.
    fn check(&mut self) {
        let catalogue = self.view.catalogue.load();
        if self.checked.replace(catalogue.version()) != Some(catalogue.version()) {
            let faults = Prices::new(&catalogue, &self.view.books.load()).faults();
            let new = faults.iter().filter(|fault| !self.faults.contains(fault));
            new.for_each(|fault| tracing::warn!("{fault}"));
            self.faults = faults;
        }
    }
}
