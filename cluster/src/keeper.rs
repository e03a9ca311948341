//! Keeps a node on the cluster's current catalogue, and offers the cluster the node's file.

use std::time::Duration;

use catalogue::{Config, Current};
use crossbeam_channel::{Receiver, Sender, TryRecvError};
use tokio::sync::oneshot;

use crate::error::Complaints;
use crate::offer::Offer;
use crate::{Cause, Error, Memo, Result, Site, Store, Tokens, changed_settings};

/// How long a reload may wait to be noticed.
const STEP: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Its thread ends soon after this is dropped.
pub struct Keeper {
    reloads: Sender<()>,
    /// They are known by the time that the catalogue is.
    pub tokens: Tokens,
}

impl Keeper {
    /// The receiver gets the catalogue once the cluster's version is known, however long that takes.
    pub fn start(
        site: &Site,
        config: &Config,
    ) -> Result<(Self, oneshot::Receiver<Result<Current>>)> {
        let ((reloads, asked), (first, known)) =
            (crossbeam_channel::bounded(1), oneshot::channel());
        let tokens = Tokens::new(&config.node.data_dir);
        let worker = Worker {
            tokens: tokens.clone(),
            site: site.clone(),
            config: config.clone(),
            offer: Some(Offer::new(config.draft.clone(), Cause::Start)),
            first: Some(first),
            current: None,
            seen: 0,
            complaints: Complaints::default(),
        };
        let thread = std::thread::Builder::new().name("catalogue".into());
        thread
            .spawn(move || worker.run(&asked))
            .map_err(|error| Error::Fatal(format!("cannot start a thread: {error}")))?;
        Ok((Self { reloads, tokens }, known))
    }

    /// Reads the node's file again, and treats it as a start would.
    pub fn reload(&self) {
        // One that is already waiting will read the same file.
        self.reloads.try_send(()).ok();
    }
}

struct Worker {
    tokens: Tokens,
    site: Site,
    /// What the node started with.
    config: Config,
    /// The node's file, until it has been weighed.
    offer: Option<Offer>,
    first: Option<oneshot::Sender<Result<Current>>>,
    current: Option<Current>,
    /// The id of the last version that was taken up, or found unreadable.
    seen: u64,
    complaints: Complaints,
}

impl Worker {
    fn run(mut self, reloads: &Receiver<()>) {
        while let Err(error) = self.follow(reloads) {
            match self.first.take_if(|_| matches!(error, Error::Fatal(_))) {
                // Nobody listens if the node is stopping.
                Some(first) => return drop(first.send(Err(error))),
                None => self.complaints.raise(format!("cannot follow the catalogue: {error}")),
            }
            std::thread::sleep(RETRY_PAUSE);
            if !self.heed(reloads) {
                return;
            }
        }
    }

    fn follow(&mut self, reloads: &Receiver<()>) -> Result<()> {
        self.site = self.site.renewed()?;
        let mut store = Store::open(&self.site)?;
        if self.current.is_some() && store.manifests().iter().all(|it| it.id != self.seen) {
            tracing::error!(
                "the catalogue's history is gone from {}. This node keeps its version until a new \
                 one is published; restart it soon, or its audit trail may be lost",
                self.site.name()
            );
        }
        loop {
            self.make_offer(&mut store)?;
            self.tokens.follow(&store);
            self.take_up(&store)?;
            store.follow(STEP)?;
            self.complaints.clear();
            if !self.heed(reloads) {
                return Ok(());
            }
        }
    }

    /// Returns false once the node has stopped.
    fn heed(&mut self, reloads: &Receiver<()>) -> bool {
        match reloads.try_recv() {
            Ok(()) => self.reload(),
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return false,
        }
        true
    }

    fn reload(&mut self) {
        let config = match Config::load(&self.config.path) {
            Ok(config) => config,
            Err(error) => return tracing::error!("SIGHUP changes nothing: {error}"),
        };
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let [running, settings] =
            [&self.config, &config].map(|it| it.draft.settings(&self.site.key));
        if let Some(notice) = changed_settings(&running, &settings) {
            tracing::warn!("{}: {notice}", config.path.display());
        }
        self.offer = Some(Offer::new(config.draft, Cause::Hangup));
    }

    /// An offer that cannot be written waits, so that the node still runs what there is.
    fn make_offer(&mut self, store: &mut Store) -> Result<()> {
        while let Some(offer) = self.offer.as_mut().filter(|offer| offer.is_due()) {
            match offer.weigh(store, &self.config, &self.site.key) {
                Ok(()) => self.offer = None,
                Err(Error::Overtaken(_)) => {}
                Err(Error::Interrupted(why)) => {
                    if offer.put_off(store) {
                        let file = self.config.path.display();
                        tracing::error!(
                            "{file} is NOT APPLIED yet, and will be tried again: {why}"
                        );
                    }
                }
                Err(Error::Fatal(why)) if self.current.is_some() => {
                    tracing::error!("{} changes nothing: {why}", offer.cause);
                    self.offer = None;
                }
                Err(fatal) => return Err(fatal),
            }
        }
        Ok(())
    }

    fn take_up(&mut self, store: &Store) -> Result<()> {
        let Some(manifest) = store.manifests().last().filter(|it| it.id != self.seen) else {
            return Ok(());
        };
        let catalogue = store.latest().and_then(|version| version.catalogue(&self.site.key));
        let Some(current) = &self.current else {
            let current = self.current.insert(Current::new(catalogue?)).clone();
            self.seen = manifest.id;
            tracing::info!("running version {} of the catalogue", manifest.number);
            // Nobody listens if the node is stopping.
            self.first.take().map(|first| first.send(Ok(current)));
            return Ok(());
        };
        self.seen = manifest.id;
        match catalogue {
            Ok(catalogue) => current.replace(catalogue),
            Err(error) => {
                tracing::error!("staying on version {}: {error}", current.load().version());
                current.replace(current.load().superseded());
                return Ok(());
            }
        }
        // A file that was changed along with the cluster is in step, so its next edit counts.
        // One that does not load is not, and a start or a SIGHUP will say why.
        let key = &self.site.key;
        let file =
            Config::load(&self.config.path).map(|file| file.draft.document(key).fingerprint(key));
        if file.is_ok_and(|fingerprint| manifest.fingerprint == fingerprint) {
            let memo = Memo::new(&self.config, key, &manifest.fingerprint, Some(manifest.id));
            memo.write(&self.config.node.data_dir);
        }
        tracing::info!("running version {} of the catalogue", manifest.number);
        Ok(())
    }
}
