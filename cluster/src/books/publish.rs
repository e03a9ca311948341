//! Making a sheet, or an earlier version, the book in force.

use std::time::Duration;

use money::Currency;
use prices::{Account, Book, Row, Side, Unfit, Version};
use stream::Timestamp;

use super::Store;
use super::ledger::{Kept, Manifest, Record, Seen};
use crate::{Error, host_name};

pub(super) const KEPT: usize = 5;
/// How many files are remembered. Earlier ones are refused for their age.
const SEEN: usize = 256;
/// A sheet that is dated further ahead counts as made now, or it would bar all that follow it.
const CLOCK_DIFFERENCE: Duration = Duration::from_secs(24 * 3600);
/// Far less than it takes for chunks without a manifest to be swept.
const LONGEST_PUBLISHING: Duration = Duration::from_secs(3600);
const TRIES: usize = 5;

/// The file that some rows come from.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    /// Of its bytes.
    pub digest: Vec<u8>,
    /// When it was made.
    pub dated: Timestamp,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("this file was applied before, as version {version}")]
    Repeated { version: u64 },
    #[error("this file is older than one that has been applied")]
    Older { than: Timestamp },
    #[error(transparent)]
    Unfit(#[from] Unfit),
    #[error("{0}")]
    NoVersion(String),
    /// It may have been published all the same.
    #[error(transparent)]
    Failed(#[from] Error),
}

type Result<T> = std::result::Result<T, Refusal>;

impl Store {
    /// Refuses a file that was applied before, or is older than one that was, even if that was
    /// rolled back.
    pub fn admits(&mut self, account: &Account, source: &Source) -> Result<()> {
        self.catch_up()?;
        self.ledger.manifest(account).map_or(Ok(()), |manifest| admits(manifest, source))
    }

    /// `currency` is the account's in the catalogue, which the rows must then be in.
    pub fn publish(
        &mut self,
        account: &Account,
        rows: &[Row],
        source: &Source,
        currency: Option<Currency>,
    ) -> Result<Version> {
        if let Some((first, ours)) = rows.first().map(|row| row.price.currency).zip(currency)
            && first != ours
        {
            let fault =
                format!("the prices are in {first}, but the currency of {account} is {ours}");
            return Err(Unfit { row: Some(0), fault }.into());
        }
        self.amend(account, |store, manifest, now| {
            admits(manifest, source)?;
            let has_later = rows.iter().any(|row| row.from > Some(now));
            let previous = manifest.kept.last().filter(|_| has_later);
            let previous = previous.map(|kept| store.read(account, kept)).transpose()?.flatten();
            let book = Book::build(rows, previous.as_ref(), now)?;

            let is_credible = source.dated <= now + CLOCK_DIFFERENCE;
            manifest.newest = if is_credible { source.dated.0 } else { now.0.max(manifest.newest) };
            let seen = Seen { digest: source.digest.clone(), version: manifest.number() + 1 };
            push_within(SEEN, &mut manifest.seen, seen);
            let version = Version {
                file: source.name.clone(),
                dated: source.dated.0,
                rows: rows.len() as u64,
                currency: book.currency().to_string(),
                ..Version::default()
            };
            Ok(Kept { version, contents: Some(store.write(&book, now)?), ..Kept::default() })
        })
    }

    /// Publishes a kept version again. `None` is the one before the book in force, and version 0 is
    /// no book at all.
    pub fn roll_back(&mut self, account: &Account, to: Option<u64>) -> Result<Version> {
        self.amend(account, |store, manifest, _| {
            let Some(present) = manifest.kept.last() else {
                return Err(Refusal::NoVersion(format!("{account} has no book")));
            };
            let origin = |kept: &Kept| kept.version.restores.unwrap_or(kept.version.number);
            let is_it = |kept: &&Kept| match to {
                Some(number) => [kept.version.number, origin(kept)].contains(&number),
                None => origin(kept) < origin(present),
            };
            let found = manifest.kept.iter().rfind(is_it).cloned();
            let mut kept = found.or((to == Some(0)).then(Kept::default)).ok_or_else(|| {
                let wanted = to.map_or("earlier version".into(), |it| format!("version {it}"));
                let numbers = manifest.kept.iter().map(|kept| kept.version.number.to_string());
                let numbers = Vec::from_iter(numbers).join(", ");
                Refusal::NoVersion(format!("{account} has no {wanted}; those kept are {numbers}"))
            })?;
            // No node must be handed what it cannot read.
            store.read(account, &kept)?;
            kept.version.restores = Some(origin(&kept));
            Ok(kept)
        })
    }

    /// Adds the version that `make` gives, and asks it anew whenever another publisher comes first.
    fn amend(
        &mut self,
        account: &Account,
        make: impl Fn(&mut Self, &mut Manifest, Timestamp) -> Result<Kept>,
    ) -> Result<Version> {
        let outcome = (0..TRIES).find_map(|_| self.try_to_amend(account, &make).transpose());
        if let Err(error) = self.sweep(Timestamp::now()) {
            tracing::warn!("old books stay until the next one is published: {error}");
        }
        self.rest();
        let busy = || Error::Interrupted("too many versions came at once; try again".into());
        outcome.unwrap_or_else(|| Err(busy().into()))
    }

    fn try_to_amend(
        &mut self,
        account: &Account,
        make: impl Fn(&mut Self, &mut Manifest, Timestamp) -> Result<Kept>,
    ) -> Result<Option<Version>> {
        self.catch_up()?;
        let mut manifest = self.ledger.manifest(account).cloned().unwrap_or_default();
        (manifest.is_supplier, manifest.name) =
            (account.side == Side::Supplier, account.name.clone());
        let (now, number, id) = (Timestamp::now(), manifest.number() + 1, fastrand::u64(..));
        let Kept { version, contents, .. } = make(self, &mut manifest, now)?;
        if Timestamp::now().since(now) > LONGEST_PUBLISHING {
            return Ok(None);
        }
        let version = Version { number, published_at: now.0, host: host_name(), ..version };
        push_within(KEPT, &mut manifest.kept, Kept { id, version: version.clone(), contents });
        self.record(&Record { manifest: Some(manifest), claim: None })?;
        self.catch_up()?;
        Ok(self.kept(account).iter().any(|kept| kept.id == id).then_some(version))
    }
}

fn admits(manifest: &Manifest, source: &Source) -> Result<()> {
    match manifest.seen.iter().find(|seen| seen.digest == source.digest) {
        Some(seen) => Err(Refusal::Repeated { version: seen.version }),
        None if source.dated.0 < manifest.newest => {
            Err(Refusal::Older { than: Timestamp(manifest.newest) })
        }
        None => Ok(()),
    }
}

fn push_within<T>(most: usize, list: &mut Vec<T>, item: T) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}
