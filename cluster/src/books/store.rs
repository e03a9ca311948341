//! Reading the shelves, and keeping them free of what nothing needs.

use std::time::Duration;

use prices::{Account, Book, Version};
use stream::Timestamp;
use stream::board::Shelf;

use super::ledger::{Claim, Contents, Kept, Ledger, Record};
use crate::envelope::{self, Kind};
use crate::history::{Fault, open_chunk, seal_chunks};
use crate::{Error, Result, Site};

const MANIFESTS: &str = "books";
const CHUNKS: &str = "book-chunks";
/// A claim this old is a dead publisher's, whatever the clocks' difference.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

/// Every call blocks, and goes by the latest that has been published.
pub struct Store {
    site: Site,
    manifests: Box<dyn Shelf>,
    /// Open only while it is used, since a Kafka client reads ahead.
    chunks: Option<Box<dyn Shelf>>,
    pub(super) ledger: Ledger,
}

impl Store {
    /// Reads no book.
    pub fn open(site: &Site) -> Result<Self> {
        let (manifests, ledger) = (site.shelf(MANIFESTS)?, Ledger::default());
        let mut store = Self { site: site.clone(), manifests, chunks: None, ledger };
        store.catch_up()?;
        Ok(store)
    }

    /// Those that have versions, in order.
    pub fn accounts(&mut self) -> Result<Vec<Account>> {
        self.catch_up()?;
        Ok(self.ledger.winners.keys().cloned().collect())
    }

    /// Oldest first. The last is in force.
    pub fn versions(&mut self, account: &Account) -> Result<Vec<Version>> {
        self.catch_up()?;
        Ok(self.kept(account).iter().map(|kept| kept.version.clone()).collect())
    }

    /// A version that is kept, or else the one in force.
    pub fn book(&mut self, account: &Account, number: Option<u64>) -> Result<Option<Book>> {
        self.catch_up()?;
        let is_it = |kept: &&Kept| number.is_none_or(|number| kept.version.number == number);
        let Some(kept) = self.kept(account).iter().rfind(is_it).cloned() else { return Ok(None) };
        let book = self.read(account, &kept);
        self.rest();
        book
    }

    pub(super) fn kept(&self, account: &Account) -> &[Kept] {
        self.ledger.manifest(account).map_or(&[], |manifest| &manifest.kept)
    }

    pub(super) fn catch_up(&mut self) -> Result<()> {
        let (ledger, key) = (&mut self.ledger, &self.site.key);
        self.manifests.catch_up(&mut |name, record| ledger.take(key, name, record.as_deref()))?;
        self.check()
    }

    pub(super) fn follow(&mut self, wait: Duration) -> Result<()> {
        let (ledger, key) = (&mut self.ledger, &self.site.key);
        self.manifests.follow(wait, &mut |name, it| ledger.take(key, name, it.as_deref()))?;
        self.check()
    }

    fn check(&self) -> Result<()> {
        match self.ledger.fault() {
            Some(Fault::WrongKey) => Err(self.site.wrong_key()),
            Some(Fault::NewerFormat(format)) => Err(Fault::newer_format(format)),
            None => Ok(()),
        }
    }

    pub(super) fn read(&mut self, account: &Account, kept: &Kept) -> Result<Option<Book>> {
        let Some(contents) = &kept.contents else { return Ok(None) };
        let fault = match self.unpack(contents) {
            Ok(Some(book)) => return Ok(Some(book)),
            Ok(None) => "some of it is missing".into(),
            Err(Error::Fatal(fault)) => fault,
            Err(error) => return Err(error),
        };
        self.catch_up()?;
        let book = format!("version {} of the book of {account}", kept.version.number);
        Err(match self.kept(account).contains(kept) {
            true => Error::Fatal(format!(
                "cannot read {book} in {}: {fault}; `smsluice rates rollback` goes back to another",
                self.site.name()
            )),
            false => Error::Interrupted(format!("{book} was dropped while it was being read")),
        })
    }

    fn unpack(&mut self, Contents { id, positions }: &Contents) -> Result<Option<Book>> {
        let mut bytes = Vec::new();
        for (index, position) in (0..).zip(positions) {
            let record = self.chunks()?.get(&chunk_name(*id, index), *position)?;
            match record.and_then(|record| open_chunk(&self.site.key, &record, *id, index)) {
                Some(chunk) => bytes.extend(chunk),
                None => return Ok(None),
            }
        }
        Ok(Book::unpack(&bytes))
    }

    /// The chunks count for nothing until a manifest names them.
    pub(super) fn write(&mut self, book: &Book, now: Timestamp) -> Result<Contents> {
        let id = fastrand::u64(..);
        let chunks = seal_chunks(&self.site.key, id, &book.pack())?;
        let claim = Claim { contents: id, chunks: chunks.len() as u32, made_at: now.0 };
        self.record(&Record { claim: Some(claim), manifest: None })?;
        let named = (0..).zip(chunks).map(|(index, chunk)| (chunk_name(id, index), chunk));
        Ok(Contents { id, positions: self.chunks()?.put(&Vec::from_iter(named))? })
    }

    pub(super) fn record(&mut self, record: &Record) -> Result<()> {
        let sealed = envelope::seal(&self.site.key, Kind::Manifest, record)?;
        self.manifests.put(&[(format!("{:016x}", fastrand::u64(..)), sealed)])?;
        Ok(())
    }

    /// Chunks go before the records that lead to them, so the next sweep finishes one that fails.
    pub(super) fn sweep(&mut self, now: Timestamp) -> Result<()> {
        let Ledger { winners, spent, claims, .. } = &self.ledger;
        let needed = winners.values().flat_map(|(_, manifest)| manifest.contents());
        let needed = Vec::from_iter(needed.map(|contents| contents.id));
        let mut records = Vec::from_iter(spent.keys().cloned());
        let named = spent.values().flat_map(|manifest| manifest.contents());
        let mut doomed = Vec::from_iter(named.map(|it| (it.id, it.positions.len() as u32)));
        for (name, claim) in claims {
            if needed.contains(&claim.contents)
                || doomed.iter().any(|(id, _)| *id == claim.contents)
                || now.since(Timestamp(claim.made_at)) > ABANDONED
            {
                records.push(name.clone());
                doomed.push((claim.contents, claim.chunks));
            }
        }
        doomed.retain(|(id, _)| !needed.contains(id));
        let names = |(id, count)| (0..count).map(move |index| chunk_name(id, index));
        let chunks = Vec::from_iter(doomed.into_iter().flat_map(names));
        if !chunks.is_empty() {
            self.chunks()?.remove(&chunks)?;
        }
        Ok(self.manifests.remove(&records)?)
    }

    pub(super) fn rest(&mut self) {
        self.chunks = None;
    }

    fn chunks(&mut self) -> Result<&mut Box<dyn Shelf>> {
        let shelf = self.chunks.take().map_or_else(|| self.site.shelf(CHUNKS), Ok)?;
        Ok(self.chunks.insert(shelf))
    }
}

fn chunk_name(contents: u64, index: u32) -> String {
    format!("{contents:016x}-{index}")
}
