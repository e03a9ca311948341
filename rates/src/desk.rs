//! All that can be done with an account's sheets, from any node.
//!
//! Prices are published before the ledger says so. If a crash comes between the two, doing the
//! same again finds that the book has the file already, and only mends the ledger.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use catalogue::Catalogue;
use catalogue::rates::Source;
use cluster::Site;
use cluster::books::Store;
use prices::{Account, Version};
use proto::rates::{Entry, Ledger, State};
use stream::{Node, Timestamp};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use view::View;

use crate::registrar::{Action, Decision};
use crate::registry::Registry;
use crate::verdict::{Arrival, Terms, origin_in_force, rates_of};
use crate::{Difference, Error, Sheet, ledger};

/// A node loads a book within a second of its publishing.
const FOLLOW_WAIT: Duration = Duration::from_secs(10);
const FOLLOW_POLL: Duration = Duration::from_millis(10);

type Result<T> = std::result::Result<T, Error>;

#[derive(Clone)]
pub struct Desk {
    pub(crate) registry: Registry,
    pub(crate) view: View,
    site: Site,
    /// One sheet is worked on at a time, which bounds the memory and the cores that they take.
    turn: Arc<Semaphore>,
}

/// What can be had of a sheet that awaits a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    New,
    Old,
    Difference,
}

impl Desk {
    pub fn new(node: Node, view: View, site: Site) -> Self {
        Self { registry: Registry(node), view, site, turn: Semaphore::new(1).into() }
    }

    /// Each account that has a folder or has had a sheet.
    pub async fn list(&self) -> Result<Vec<(Account, Option<Source>, Ledger)>> {
        let catalogue = self.view.catalogue.load().clone();
        let mut accounts = BTreeSet::from_iter(self.registry.accounts().await?);
        accounts.extend(with_folders(&catalogue).map(|it| it.0));
        let ledgers = self.registry.ledgers(Vec::from_iter(accounts)).await?;
        let with_source = |(account, ledger)| {
            let source = rates_of(&catalogue, &account)?.source.clone();
            Some((account, source, ledger))
        };
        Ok(ledgers.into_iter().filter_map(with_source).collect())
    }

    /// Applies a file, or holds it.
    pub async fn import(
        &self,
        account: &Account,
        file: String,
        bytes: Bytes,
        dated: Option<Timestamp>,
    ) -> Result<Entry> {
        let arrival =
            Arrival { file, bytes: Ok(bytes), dated, is_from_folder: false, is_marked: false };
        Ok(self.take(account, arrival).await?.expect("only a folder's files go without an entry"))
    }

    pub(crate) async fn take(&self, account: &Account, arrival: Arrival) -> Result<Option<Entry>> {
        let (terms, bytes) = (self.terms(account)?, arrival.bytes.clone().unwrap_or_default());
        let ledger = self.registry.ledger(account).await?;
        let judge =
            move |store: &mut Store| terms.judge(store, &ledger, &arrival, Timestamp::now());
        let Some(entry) = self.work(judge).await? else { return Ok(None) };
        log(account, &entry);
        if entry.state() != State::Outdated {
            self.registry.put_file(account, &entry, &bytes).await?;
        }
        self.follow(account, entry.version).await;
        let answer = self.registry.ask(account, Some(Action::Enter(entry.clone()))).await?;
        Ok(Some(ledger::twin(&answer.ledger, &entry).cloned().unwrap_or(entry)))
    }

    /// With its difference from the prices now in force, if it awaits a decision and can be read.
    pub async fn show(
        &self,
        account: &Account,
        number: u64,
    ) -> Result<(Entry, Option<Difference>)> {
        let entry = self.entry(account, number).await?;
        if !ledger::awaits(&entry) {
            return Ok((entry, None));
        }
        match self.difference(account, &entry).await {
            Err(Error::Unreadable(_)) => Ok((entry, None)),
            difference => Ok((entry, Some(difference?))),
        }
    }

    /// A file's name and its content.
    pub async fn download(
        &self,
        account: &Account,
        number: u64,
        which: Which,
    ) -> Result<(String, Bytes)> {
        let entry = self.entry(account, number).await?;
        match which {
            Which::New => Ok((entry.file.clone(), self.file(account, &entry).await?)),
            Which::Old => self.file_in_force(account).await,
            Which::Difference => {
                let difference = self.difference(account, &entry).await?;
                let csv = blocking(move || in_memory(|out| difference.write_csv(out))).await;
                Ok(("difference.csv".into(), csv))
            }
        }
    }

    pub async fn approve(&self, account: &Account, number: u64) -> Result<Entry> {
        let (terms, entry) = (self.terms(account)?, self.awaiting(account, number).await?);
        let bytes = self.file(account, &entry).await?;
        let version = self.work(move |store| terms.approve(store, &entry, &bytes)).await?;
        self.decide(account, Decision { number, version: Some(version) }).await
    }

    pub async fn reject(&self, account: &Account, number: u64) -> Result<Entry> {
        let (terms, entry) = (self.terms(account)?, self.awaiting(account, number).await?);
        // An approval that was cut off may have published it.
        let version = self.work(move |store| terms.version_in_force(store, &entry)).await?;
        let entry = self.decide(account, Decision { number, version }).await?;
        match entry.version {
            None => Ok(entry),
            Some(version) => Err(Error::Conflict(format!(
                "sheet {number} of {account} is in force already, as version {version}; \
                 `smsluice rates rollback` undoes that"
            ))),
        }
    }

    /// `None` is the version before the one in force.
    pub async fn roll_back(&self, account: &Account, to: Option<u64>) -> Result<Version> {
        let terms = self.terms(account)?;
        let version = self.work(move |store| Ok(store.roll_back(&terms.account, to)?)).await?;
        self.follow(account, Some(version.number)).await;
        Ok(version)
    }

    /// So that whoever is told of a version finds it in force on this node.
    async fn follow(&self, account: &Account, version: Option<u64>) {
        let in_force = || {
            let library = self.view.books.load();
            let (_, holding) = library.holdings(account.side).find(|it| *it.0 == account.name)?;
            holding.versions.last().map(|it| it.number)
        };
        let followed = async {
            while in_force() < version {
                sleep(FOLLOW_POLL).await;
            }
        };
        if timeout(FOLLOW_WAIT, followed).await.is_err() {
            tracing::warn!(
                "{account}: new prices are published, but this node has yet to load them"
            );
        }
    }

    async fn decide(&self, account: &Account, decision: Decision) -> Result<Entry> {
        let number = decision.number;
        self.follow(account, decision.version).await;
        let answer = self.registry.ask(account, Some(Action::Decide(decision))).await?;
        find(answer.ledger, account, number).inspect(|entry| log(account, entry))
    }

    async fn difference(&self, account: &Account, entry: &Entry) -> Result<Difference> {
        let (terms, file) = (self.terms(account)?, entry.file.clone());
        let bytes = self.file(account, entry).await?;
        self.work(move |store| {
            let old = store.book(&terms.account, None)?;
            let difference = terms.compare(old.as_ref(), &bytes, Timestamp::now());
            difference.map_err(|fault| Error::unreadable(&file, fault))
        })
        .await
    }

    /// After a roll-back to a file that is no longer kept, its prices as CSV.
    async fn file_in_force(&self, account: &Account) -> Result<(String, Bytes)> {
        let (one, other) = (account.clone(), account.clone());
        let version = self.work(move |store| Ok(origin_in_force(store, &one)?)).await?;
        let entries = self.registry.ledger(account).await?.entries;
        if let Some(entry) =
            entries.into_iter().find(|it| version.is_some() && it.version == version)
            && let Some(bytes) = self.registry.file(account, &entry).await?
        {
            return Ok((entry.file, bytes));
        }
        self.work(move |store| {
            let book = store.book(&other, None)?;
            let book =
                book.ok_or_else(|| Error::Unknown(format!("{other} has no sheet in force")))?;
            Ok(("prices.csv".into(), in_memory(|out| Sheet::of(&book).write_csv(out))))
        })
        .await
    }

    async fn file(&self, account: &Account, entry: &Entry) -> Result<Bytes> {
        self.registry.file(account, entry).await?.ok_or_else(|| {
            Error::Unknown(format!("the file of sheet {} is no longer kept", entry.number))
        })
    }

    async fn entry(&self, account: &Account, number: u64) -> Result<Entry> {
        self.terms(account)?;
        find(self.registry.ledger(account).await?, account, number)
    }

    async fn awaiting(&self, account: &Account, number: u64) -> Result<Entry> {
        let entry = self.entry(account, number).await?;
        if ledger::awaits(&entry) {
            return Ok(entry);
        }
        let state = word(entry.state());
        Err(Error::Conflict(format!(
            "sheet {number} of {account} awaits no decision: it is {state}"
        )))
    }

    fn terms(&self, account: &Account) -> Result<Terms> {
        Terms::of(&self.view.catalogue.load(), account)
    }

    async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turn.clone().acquire_owned().await.expect("it is never closed");
        let site = self.site.clone();
        blocking(move || {
            let _turn = turn;
            work(&mut Store::open(&site)?)
        })
        .await
    }
}

pub fn word(state: State) -> String {
    state.as_str_name().trim_start_matches("STATE_").to_lowercase()
}

pub(crate) fn with_folders(catalogue: &Catalogue) -> impl Iterator<Item = (Account, &Source)> {
    let customers = catalogue.customers().filter_map(|it| {
        it.rates.source.as_ref().map(|source| (Account::customer(&it.name), source))
    });
    customers.chain(catalogue.suppliers().filter_map(|it| {
        it.rates.source.as_ref().map(|source| (Account::supplier(&it.name), source))
    }))
}

fn find(ledger: Ledger, account: &Account, number: u64) -> Result<Entry> {
    ledger.entries.into_iter().find(|it| it.number == number).ok_or_else(|| {
        Error::Unknown(format!("{account} has no sheet {number}; `smsluice rates list` has them"))
    })
}

fn log(account: &Account, entry: &Entry) {
    let (file, state) = (&entry.file, word(entry.state()));
    match entry.state() {
        State::Applied | State::Rejected => {
            tracing::info!("{account}: rate sheet {file:?} is {state}")
        }
        _ => tracing::warn!(
            "{account}: rate sheet {file:?} is {state}: {}",
            entry.reasons.join("; ")
        ),
    }
}

fn in_memory(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Bytes {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("memory takes whatever is written");
    bytes.into()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}
