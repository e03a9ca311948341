//! Keeps a node on the cluster's current catalogue, and offers the cluster the node's file.

use std::path::PathBuf;
use std::time::Duration;

use catalogue::{Config, Current, Document};
use crossbeam_channel::{Receiver, Sender, TryRecvError};
use tokio::sync::oneshot;

use crate::error::Complaints;
use crate::standing::Standing;
use crate::{Cause, Error, Memo, Result, Site, Store, changed_settings};

/// How long a reload may wait to be noticed.
const STEP: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const CHANGES_LOGGED: usize = 10;

/// Its thread ends soon after this is dropped.
pub struct Keeper {
    reloads: Sender<()>,
}

impl Keeper {
    /// The receiver gets the catalogue once the cluster's version is known, however long that takes.
    pub fn start(
        site: &Site,
        config: &Config,
    ) -> Result<(Self, oneshot::Receiver<Result<Current>>)> {
        let ((reloads, asked), (first, known)) =
            (crossbeam_channel::bounded(1), oneshot::channel());
        let settings = config.draft.settings(&site.key);
        let worker = Worker {
            site: site.clone(),
            file: config.path.clone(),
            data_dir: config.node.data_dir.clone(),
            memo: Memo::new(config, settings, None),
            offer: Some((config.draft.document(&site.key), Cause::Start)),
            first: Some(first),
            current: None,
            seen: 0,
            complaints: Complaints::default(),
        };
        let thread = std::thread::Builder::new().name("catalogue".into());
        thread
            .spawn(move || worker.run(&asked))
            .map_err(|error| Error::Fatal(format!("cannot start a thread: {error}")))?;
        Ok((Self { reloads }, known))
    }

    /// Reads the node's file again, and treats it as a start would.
    pub fn reload(&self) {
        // One that is already waiting will read the same file.
        self.reloads.try_send(()).ok();
    }
}

struct Worker {
    site: Site,
    file: PathBuf,
    data_dir: PathBuf,
    /// Its `in_step_with` is not used: the one on disk counts, since `apply` moves that too.
    memo: Memo,
    /// The node's file, until it has been weighed.
    offer: Option<(Document, Cause)>,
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
        let mut store = Store::open(&self.site)?;
        loop {
            if let Some((document, cause)) = &self.offer {
                match self.weigh(&mut store, document, *cause) {
                    Err(Error::Overtaken(_)) => continue,
                    Err(Error::Fatal(why)) if self.current.is_some() => {
                        tracing::error!("SIGHUP changes nothing: {why}");
                    }
                    weighed => weighed?,
                }
                self.offer = None;
            }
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
        let config = match Config::load(&self.file) {
            Ok(config) => config,
            Err(error) => return tracing::error!("SIGHUP changes nothing: {error}"),
        };
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let settings = config.draft.settings(&self.site.key);
        if let Some(notice) = changed_settings(&self.memo.settings, &settings) {
            tracing::warn!("{}: {notice}", self.file.display());
        }
        self.offer = Some((config.draft.document(&self.site.key), Cause::Hangup));
    }

    /// Publishes the node's file if that can undo nothing, and otherwise says why not.
    fn weigh(&self, store: &mut Store, document: &Document, cause: Cause) -> Result<()> {
        store.catch_up()?;
        let (file, current) = (self.file.display(), store.manifests().len());
        let mut in_step_with = Memo::read(&self.data_dir).and_then(|memo| memo.in_step_with);
        let fingerprint = document.fingerprint(&self.site.key);
        match Standing::of(&fingerprint, in_step_with, store.manifests()) {
            Standing::InStep => {
                tracing::info!("{file} is in step with version {current} of the catalogue");
                in_step_with = Some(store.manifests()[current - 1].id);
            }
            Standing::Ahead => {
                let number = store.publish(document.clone(), cause)?;
                tracing::info!("published {file} as version {number} of the catalogue");
                in_step_with = Some(store.manifests()[current].id);
            }
            Standing::Stale(number) => tracing::warn!(
                "{file} is stale: it equals version {number} of the catalogue, so this node runs \
                 the current version {current}. To go back, run `smsluice rollback {number}`"
            ),
            Standing::Diverged => tracing::error!(
                "{file} was NOT APPLIED: it differs from the current version {current} of the \
                 catalogue, and is not known to be an edit of that version, so it might undo \
                 other changes. This node runs version {current}. The file would make these \
                 changes: {}. If all are meant, run `smsluice apply -c {file} {file}`; otherwise \
                 bring the file up to date first",
                summary(&store.latest()?.document, document)
            ),
        }
        self.remember(in_step_with);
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
                return Ok(());
            }
        }
        // A file that was changed along with the cluster is in step, so its next edit counts.
        // One that does not load is not, and a start or a SIGHUP will say why.
        let key = &self.site.key;
        let file = Config::load(&self.file).map(|file| file.draft.document(key).fingerprint(key));
        if file.is_ok_and(|fingerprint| manifest.fingerprint == fingerprint) {
            self.remember(Some(manifest.id));
        }
        tracing::info!("running version {} of the catalogue", manifest.number);
        Ok(())
    }

    fn remember(&self, in_step_with: Option<u64>) {
        let mut memo = self.memo.clone();
        memo.in_step_with = in_step_with;
        memo.write(&self.data_dir);
    }
}

fn summary(old: &Document, new: &Document) -> String {
    let changes = old.changes_to(new);
    let mut shown = Vec::from_iter(changes.iter().take(CHANGES_LOGGED).map(ToString::to_string));
    if changes.len() > shown.len() {
        shown.push(format!("and {} more", changes.len() - shown.len()));
    }
    shown.join("; ")
}
