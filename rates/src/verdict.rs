//! Reads a file, compares it with the book in force, and publishes it or not. Every call blocks.

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use catalogue::Catalogue;
use catalogue::rates::Rates;
use catalogue::sheet::{Fault, shown};
use cluster::books::{Refusal, Source, Store};
use money::Currency;
use prices::{Account, Book, Side};
use proto::rates::{Entry, Ledger, State};
use stream::Timestamp;

use crate::{Difference, Error, Sheet, guard};

pub fn rates_of<'a>(catalogue: &'a Catalogue, account: &Account) -> Option<&'a Rates> {
    match account.side {
        Side::Customer => catalogue.customer(&account.name).map(|it| &it.rates),
        Side::Supplier => catalogue.supplier(&account.name).map(|it| &it.rates),
    }
}

/// A file, and how it came.
pub(crate) struct Arrival {
    pub file: String,
    /// A file that is too large is not fetched.
    pub bytes: Result<Bytes, Fault>,
    pub dated: Option<Timestamp>,
    pub is_from_folder: bool,
    pub is_marked: bool,
}

/// What the catalogue says of an account.
pub(crate) struct Terms {
    pub account: Account,
    rates: Rates,
    currency: Option<Currency>,
    has_networks: bool,
}

impl Terms {
    pub fn of(catalogue: &Catalogue, account: &Account) -> Result<Self, Error> {
        let rates = rates_of(catalogue, account).cloned();
        Ok(Self {
            account: account.clone(),
            rates: rates.ok_or_else(|| Error::Unknown(format!("there is no {account}")))?,
            currency: catalogue.routing().currency(account.side, &account.name),
            has_networks: catalogue.routing().has_networks(),
        })
    }

    /// The entry for a file. One from a folder gets none if it brings nothing new.
    pub fn judge(
        &self,
        store: &mut Store,
        ledger: &Ledger,
        arrival: &Arrival,
        now: Timestamp,
    ) -> Result<Option<Entry>, Error> {
        let in_force = origin_in_force(store, &self.account)?;
        let last =
            in_force.and_then(|it| ledger.entries.iter().find(|entry| entry.version == Some(it)));
        let mut entry = entry_for(arrival, last, now);
        if entry.is_from_folder && arrival.bytes.is_ok() && ledger.rejected.contains(&entry.digest)
        {
            return Ok(None);
        }
        let refusal = match store.admits(&self.account, &source(&entry)) {
            Err(refusal) => refusal,
            Ok(()) => match self.examine(store, arrival, &mut entry, last, now) {
                Ok(()) => return Ok(Some(entry)),
                Err(refusal) => refusal,
            },
        };
        let is_older = last.is_some_and(|last| entry.dated < last.dated);
        let (state, reason) = match refusal {
            Refusal::Repeated { version } if in_force == Some(version) => {
                if let Some(last) = last {
                    return Ok((!entry.is_from_folder).then(|| last.clone()));
                }
                // It was published just before a crash, or before its importer hung up.
                (entry.state, entry.version) = (State::Applied as i32, Some(version));
                entry.is_open =
                    arrival.bytes.as_ref().is_ok_and(|it| self.read(it).is_ok_and(|it| it.is_open));
                return Ok(Some(entry));
            }
            Refusal::Repeated { .. } if entry.is_from_folder && !is_older => {
                (State::Held, format!("{refusal}, and approving it rolls back to that"))
            }
            Refusal::Repeated { .. } | Refusal::Older { .. } if entry.is_from_folder => {
                (State::Outdated, refusal.to_string())
            }
            Refusal::Unfit(unfit) if entry.is_from_folder => {
                (State::Unreadable, format!("{} {unfit}", shown(&entry.file)))
            }
            Refusal::Unfit(unfit) => return Err(Error::unreadable(&entry.file, unfit)),
            refusal => return Err(refusal.into()),
        };
        (entry.state, entry.reasons) = (state as i32, vec![reason]);
        Ok(Some(entry))
    }

    fn examine(
        &self,
        store: &mut Store,
        arrival: &Arrival,
        entry: &mut Entry,
        last: Option<&Entry>,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let unfit = |fault: Fault| prices::Unfit { row: None, fault: fault.to_string() };
        let sheet = arrival.bytes.clone().and_then(|it| self.read(&it)).map_err(unfit)?;
        let (new, old) = (sheet.book(now).map_err(unfit)?, store.book(&self.account, None)?);
        let difference = Difference::between(old.as_ref(), &new, now);
        (entry.counts, entry.is_open) = (Some(difference.counts), sheet.is_open);
        entry.reasons = guard::objections(&difference, self.rates.limits);
        entry.reasons.extend(guard::suspicions(entry, sheet.stops_in_number, last));
        if new.has_networks() && !self.has_networks {
            let reason = "it prices by MCC and MNC, which match no number without routing.networks";
            entry.reasons.push(reason.into());
        }
        if entry.reasons.is_empty() {
            let rows = sheet.rows().map_err(unfit)?;
            let version = store.publish(&self.account, &rows, &source(entry), self.currency)?;
            (entry.state, entry.version) = (State::Applied as i32, Some(version.number));
        }
        entry.notes = sheet.notes;
        Ok(())
    }

    /// Returns the version that is then in force.
    pub fn approve(&self, store: &mut Store, entry: &Entry, bytes: &[u8]) -> Result<u64, Error> {
        let unreadable = |fault| Error::unreadable(&entry.file, fault);
        let sheet = self.read(bytes).map_err(unreadable)?;
        let rows = sheet.rows().map_err(unreadable)?;
        match store.publish(&self.account, &rows, &source(entry), self.currency) {
            Err(Refusal::Repeated { version }) => {
                if origin_in_force(store, &self.account)? == Some(version) {
                    return Ok(version);
                }
                Ok(store.roll_back(&self.account, Some(version))?.number)
            }
            published => Ok(published?.number),
        }
    }

    /// The version that has this entry's file, if that is in force.
    pub fn version_in_force(&self, store: &mut Store, entry: &Entry) -> Result<Option<u64>, Error> {
        let in_force = origin_in_force(store, &self.account)?;
        match store.admits(&self.account, &source(entry)) {
            Err(Refusal::Repeated { version }) => Ok(in_force.filter(|it| *it == version)),
            Err(Refusal::Failed(error)) => Err(error.into()),
            _ => Ok(None),
        }
    }

    pub fn compare(
        &self,
        old: Option<&Book>,
        bytes: &[u8],
        now: Timestamp,
    ) -> Result<Difference, Fault> {
        Ok(Difference::between(old, &self.read(bytes)?.book(now)?, now))
    }

    fn read(&self, bytes: &[u8]) -> Result<Sheet, Fault> {
        crate::read(bytes, &self.rates.format, self.currency)
    }
}

/// The version in force or, after a roll-back, the one that it brought back.
pub(crate) fn origin_in_force(
    store: &mut Store,
    account: &Account,
) -> cluster::Result<Option<u64>> {
    Ok(store.versions(account)?.last().map(|it| it.restores.unwrap_or(it.number)))
}

fn entry_for(arrival: &Arrival, last: Option<&Entry>, now: Timestamp) -> Entry {
    let bytes = arrival.bytes.as_deref().unwrap_or_default();
    let digest = |bytes| Vec::from(digest(&SHA256, bytes).as_ref());
    // A date from a clock that runs ahead would bar the sheets that follow.
    let dated = arrival.dated.map_or(now, |it| it.min(now)).0;
    // Some clients set a file's time back as they finish it.
    let continued = last.filter(|last| {
        last.file == arrival.file
            && last.dated > dated
            && bytes.get(..last.size as usize).is_some_and(|start| digest(start) == last.digest)
    });
    Entry {
        state: State::Held as i32,
        file: arrival.file.chars().take(255).collect(),
        digest: digest(bytes),
        size: bytes.len() as u64,
        is_from_folder: arrival.is_from_folder,
        is_marked: arrival.is_marked,
        dated: continued.map_or(dated, |last| last.dated),
        received_at: now.0,
        ..Entry::default()
    }
}

fn source(entry: &Entry) -> Source {
    Source { name: entry.file.clone(), digest: entry.digest.clone(), dated: Timestamp(entry.dated) }
}
