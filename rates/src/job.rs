//! Polls each account's folder, while this node has the registrar's task.

use std::time::UNIX_EPOCH;

use catalogue::rates::Source;
use folder::Session;
use prices::Account;
use proto::rates::Ledger;
use stream::Timestamp;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::desk::with_folders;
use crate::registrar::{Action, Sighting};
use crate::verdict::Arrival;
use crate::watch::{Ready, Survey, Watch};
use crate::{Desk, Error, LARGEST_FILE, ledger, too_large};

/// One lost connection is not worth an alert.
const FAILURES_FOR_ALERT: u32 = 2;
/// Each file is in memory from its download to its verdict.
static DOWNLOADS: Semaphore = Semaphore::const_new(4);

/// Returns on `stop`. A sheet that is cut off then is taken up again by the next poll, on any node.
pub async fn poll_folders(desk: Desk, stop: CancellationToken) {
    let jobs = folder::keep_jobs(
        &desk.view.catalogue,
        |it| with_folders(it).map(|(account, source)| (account, source.clone())).collect(),
        |(account, source)| Job::new(desk.clone(), account, source).run(),
    );
    stop.run_until_cancelled(jobs).await;
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Folder(#[from] folder::Error),
    #[error(transparent)]
    Desk(#[from] Error),
}

struct Job {
    desk: Desk,
    account: Account,
    source: Source,
    watch: Watch,
    failures: u32,
}

impl Job {
    fn new(desk: Desk, account: Account, source: Source) -> Self {
        Self { desk, account, source, watch: Watch::default(), failures: 0 }
    }

    /// The pause starts when a poll has ended, so two listings are never closer than that.
    async fn run(mut self) {
        loop {
            if let Err(error) = self.turn().await {
                tracing::warn!("{}: cannot look for rate sheets: {error}", self.account);
            }
            tokio::time::sleep(self.source.poll).await;
        }
    }

    async fn turn(&mut self) -> Result<(), Error> {
        let answer = self.desk.registry.ask(&self.account, None).await?;
        if !answer.is_on_askers_node {
            (self.watch, self.failures) = Default::default();
            return Ok(());
        }
        let fault = self.poll(&answer.ledger).await.err().map(|it| it.to_string());
        self.failures = if fault.is_some() { self.failures.saturating_add(1) } else { 0 };
        if let Some(fault) = fault.as_ref().filter(|_| self.failures == 1) {
            tracing::warn!("{}: cannot take in rate sheets: {fault}", self.account);
        }
        let is_lasting = fault.is_none() || self.failures >= FAILURES_FOR_ALERT;
        if is_lasting && fault != answer.ledger.folder_fault {
            self.tell(Action::FolderFault(fault.unwrap_or_default())).await?;
        }
        Ok(())
    }

    async fn poll(&mut self, ledger: &Ledger) -> Result<(), Failure> {
        let listing = Session::open(&self.source.folder).await?.list().await?;
        let Survey { mut ready, mut seen } = self.watch.poll(&self.source, &listing, &ledger.seen);
        if ledger.entries.is_empty() {
            // A folder may hold years of sheets, whose prices must not come into force in turn.
            seen.extend(ready.drain(..ready.len().saturating_sub(1)).map(|it| it.stamp));
        }
        let mut outcome = Ok(());
        for Ready { file, is_marked, stamp } in ready {
            let _download = DOWNLOADS.acquire().await;
            let arrival = match self.fetch(&file, is_marked).await {
                Ok(Some(arrival)) => arrival,
                Ok(None) => continue,
                // One file that we may not read must not keep out the later ones.
                Err(error) => {
                    outcome = Err(error.into());
                    continue;
                }
            };
            let mut replaced = Vec::new();
            if self.desk.take(&self.account, arrival).await?.is_none() {
                let earlier = ledger.entries.iter().filter(|it| ledger::awaits(it));
                replaced.extend(earlier.filter(|it| it.file == file.name).map(|it| it.number));
            }
            seen.push(stamp);
            self.tell(Action::See(Sighting { seen: seen.clone(), replaced })).await?;
        }
        outcome
    }

    /// `None` if the file has changed since it was listed.
    async fn fetch(
        &self,
        file: &folder::Entry,
        is_marked: bool,
    ) -> Result<Option<Arrival>, folder::Error> {
        let session = Session::open(&self.source.folder).await?;
        let bytes = match session.read(&file.name, LARGEST_FILE as u64).await {
            Ok(bytes) if bytes.len() as u64 == file.size => Ok(bytes.into()),
            Ok(_) | Err(folder::Error::NoSuchFile(_)) => return Ok(None),
            Err(folder::Error::TooLarge { .. }) => Err(too_large()),
            Err(error) => return Err(error),
        };
        let is_unchanged = session.stat(&file.name).await?.as_ref() == Some(file);
        let age = file.modified.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        Ok(is_unchanged.then(|| Arrival {
            file: file.name.clone(),
            bytes,
            dated: age.map(|it| Timestamp(0) + it),
            is_from_folder: true,
            is_marked,
        }))
    }

    async fn tell(&self, action: Action) -> Result<(), Error> {
        self.desk.registry.ask(&self.account, Some(action)).await?;
        Ok(())
    }
}
