//! The stage that keeps each account's ledger and files, and raises its alerts.
//!
//! It takes only notes. All go under one key, so one task has them, and its node polls the folders.

use std::time::Duration;

use bytes::Bytes;
use catalogue::Current;
use prices::Account;
use proto::rates::{Entry, Kept, Ledger};
use stream::{Address, Context, DueRow, Result, Stage, Table, Topic};

use crate::{ledger, verdict};

pub const RATES: Topic<()> = Topic::hashed("rates").lazy();
pub(crate) const KEY: &[u8] = b"rates";

/// By account. One that has an alert falls due, in case the account or its folder is removed.
const LEDGERS: Table<Ledger> = Table::new(0);
/// By digest and account. Each falls due, in case no entry needs it any more.
const FILES: Table<Kept> = Table::new(1);
/// By the file's key and the chunk's number.
const CHUNKS: Table<Bytes> = Table::new(2);

const LEDGER_REVIEW: Duration = Duration::from_mins(1);
/// Far longer than it takes to store a file and then its entry.
const FILE_REVIEW: Duration = Duration::from_mins(15);

#[derive(Clone, PartialEq, prost::Message)]
pub struct Request {
    #[prost(message, required, tag = "1")]
    pub reply_to: Address,
    /// As [`Account`] prints.
    #[prost(string, tag = "2")]
    pub account: String,
    /// With none, it only asks for the ledger.
    #[prost(oneof = "Action", tags = "3, 4, 5, 6, 7, 8, 9")]
    pub action: Option<Action>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Action {
    #[prost(message, tag = "3")]
    Enter(Entry),
    #[prost(message, tag = "4")]
    Decide(Decision),
    #[prost(message, tag = "5")]
    See(Sighting),
    /// Empty if the folder can be read again.
    #[prost(string, tag = "6")]
    FolderFault(String),
    #[prost(message, tag = "7")]
    Put(Chunk),
    #[prost(message, tag = "8")]
    Get(Chunk),
    #[prost(message, tag = "9")]
    Accounts(()),
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Decision {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// With none, it is rejected.
    #[prost(uint64, optional, tag = "2")]
    pub version: Option<u64>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Sighting {
    #[prost(fixed64, repeated, tag = "1")]
    pub seen: Vec<u64>,
    /// The entries that a file has replaced without needing one of its own.
    #[prost(uint64, repeated, tag = "2")]
    pub replaced: Vec<u64>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Chunk {
    #[prost(bytes = "vec", tag = "1")]
    pub digest: Vec<u8>,
    #[prost(uint32, tag = "2")]
    pub index: u32,
    #[prost(bytes = "bytes", tag = "3")]
    pub data: Bytes,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Answer {
    #[prost(bool, tag = "1")]
    pub is_on_askers_node: bool,
    #[prost(message, required, tag = "2")]
    pub ledger: Ledger,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub chunk: Option<Bytes>,
    #[prost(string, repeated, tag = "4")]
    pub accounts: Vec<String>,
}

pub struct Registrar {
    catalogue: Current,
}

impl Registrar {
    pub fn new(catalogue: Current) -> Self {
        Self { catalogue }
    }
}

impl Stage for Registrar {
    type Input = ();
    type Note = Request;

    fn process(&mut self, (): (), _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_note(&mut self, request: Request, cx: &mut Context) -> Result<()> {
        let Request { reply_to, account, action } = request;
        let is_on_askers_node = reply_to.node == cx.address().node;
        let mut answer = Answer { is_on_askers_node, ..Answer::default() };
        match action {
            Some(Action::Put(chunk)) => put(&account, chunk, cx)?,
            Some(Action::Get(Chunk { digest, index, .. })) => {
                answer.chunk = CHUNKS.get(cx, &chunk_key(&file_key(&digest, &account), index))?;
            }
            Some(Action::Accounts(())) => {
                let keys = LEDGERS.all(cx)?.into_iter().map(|it| it.0);
                answer.accounts = keys.map(|it| String::from_utf8_lossy(&it).into()).collect();
            }
            action => {
                let before = LEDGERS.get(cx, account.as_bytes())?.unwrap_or_default();
                answer.ledger = before.clone();
                change(&mut answer.ledger, action, cx);
                if answer.ledger != before {
                    save(&account, &before, &answer.ledger, cx)?;
                }
            }
        }
        cx.post(reply_to, &answer);
        Ok(())
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        if let Some((key, before)) = LEDGERS.claim(&row)? {
            let (account, mut after) = (String::from_utf8_lossy(key), before.clone());
            let catalogue = self.catalogue.load();
            let rates = account_of(&account).and_then(|it| verdict::rates_of(&catalogue, &it));
            ledger::supersede(&mut after, cx.now(), |_| rates.is_none());
            after.folder_fault.take_if(|_| rates.is_none_or(|it| it.source.is_none()));
            save(&account, &before, &after, cx)?;
        } else if let Some((key, kept)) = FILES.claim(&row)? {
            let ledger = LEDGERS.get(cx, kept.account.as_bytes())?.unwrap_or_default();
            if ledger::with_files(&ledger).any(|it| it.digest == kept.digest) {
                return FILES.put(cx, key, &kept, Some(cx.now() + FILE_REVIEW));
            }
            for index in 0..kept.chunks {
                CHUNKS.take(cx, &chunk_key(key, index))?;
            }
        }
        Ok(())
    }
}

fn change(ledger: &mut Ledger, action: Option<Action>, cx: &Context) {
    match action {
        Some(Action::Enter(entry)) => ledger::enter(ledger, entry, cx.now()),
        Some(Action::Decide(it)) => ledger::decide(ledger, it.number, it.version, cx.now()),
        Some(Action::See(Sighting { seen, replaced })) => {
            ledger.seen = seen;
            ledger::supersede(ledger, cx.now(), |it| replaced.contains(&it.number));
        }
        Some(Action::FolderFault(it)) => ledger.folder_fault = Some(it).filter(|it| !it.is_empty()),
        _ => {}
    }
}

fn save(account: &str, before: &Ledger, after: &Ledger, cx: &mut Context) -> Result<()> {
    let alerts = ledger::alerts(after, account);
    let due = alerts.iter().any(|it| it.is_raised).then(|| cx.now() + LEDGER_REVIEW);
    for (alert, earlier) in alerts.into_iter().zip(ledger::alerts(before, account)) {
        if alert != earlier {
            alert.emit(cx);
        }
    }
    LEDGERS.put(cx, account.as_bytes(), after, due)
}

fn put(account: &str, Chunk { digest, index, data }: Chunk, cx: &mut Context) -> Result<()> {
    let key = file_key(&digest, account);
    let chunks = FILES.get(cx, &key)?.map_or(0, |it| it.chunks).max(index.saturating_add(1));
    let kept = Kept { account: account.into(), digest, chunks };
    FILES.put(cx, &key, &kept, Some(cx.now() + FILE_REVIEW))?;
    CHUNKS.put(cx, &chunk_key(&key, index), &data, None)
}

fn file_key(digest: &[u8], account: &str) -> Vec<u8> {
    [digest, account.as_bytes()].concat()
}

fn chunk_key(file_key: &[u8], index: u32) -> Vec<u8> {
    [file_key, &index.to_be_bytes()].concat()
}

/// The reverse of how it prints.
pub(crate) fn account_of(key: &str) -> Option<Account> {
    match key.split_once(' ')? {
        ("customer", name) => Some(Account::customer(name)),
        ("supplier", name) => Some(Account::supplier(name)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use catalogue::Catalogue;
    use prost::Message;
    use proto::topics::ALERTS;
    use stream::{Driver, Outgoing, Reach, Topology};

    use super::*;
    use crate::testing::entry;

    const ASKER: Address = Address { node: 1, port: 1 };

    fn driver(catalogue: &str) -> Driver {
        let catalogue = Current::new(Catalogue::parse(catalogue).unwrap());
        Driver::new(Topology::default().stage(&RATES, move || Registrar::new(catalogue.clone())))
    }

    fn ask(driver: &mut Driver, action: Action) -> Answer {
        let request =
            Request { reply_to: ASKER, account: "customer acme".into(), action: Some(action) };
        let mut out = Outgoing::default();
        out.tell(&RATES, KEY, Reach::Cluster, &request);
        driver.apply(&mut out);
        Answer::decode(driver.take_notes(ASKER).remove(0)).unwrap()
    }

    fn alerts(driver: &mut Driver) -> Vec<(String, bool)> {
        driver.take(&ALERTS).into_iter().map(|it| (it.kind, it.is_raised)).collect()
    }

    #[test]
    fn a_held_file_outlives_restarts_and_goes_with_its_alert_once_it_is_rejected() {
        let (mut driver, held) = (driver("customers.acme.password = 'pw'"), entry("a.csv", 1));
        let chunk = Chunk { digest: held.digest.clone(), index: 0, data: "44,1".into() };
        ask(&mut driver, Action::Put(chunk.clone()));
        ask(&mut driver, Action::Enter(held));
        driver.restart(FILE_REVIEW * 3);
        assert_eq!(alerts(&mut driver), [("customer_rate_sheet_held".into(), true)]);
        assert_eq!(ask(&mut driver, Action::Get(chunk.clone())).chunk.unwrap(), "44,1");

        ask(&mut driver, Action::Decide(Decision { number: 1, version: None }));
        assert_eq!(alerts(&mut driver), [("customer_rate_sheet_held".into(), false)]);
        driver.advance(FILE_REVIEW);
        assert_eq!((ask(&mut driver, Action::Get(chunk)).chunk, driver.rows()), (None, 1));
    }

    #[test]
    fn the_alerts_of_an_account_that_is_gone_end() {
        let mut driver = driver("");
        ask(&mut driver, Action::Enter(entry("a.csv", 1)));
        ask(&mut driver, Action::FolderFault("no route".into()));
        driver.advance(LEDGER_REVIEW);
        let raised = Vec::from_iter(alerts(&mut driver).into_iter().map(|it| it.1));
        assert_eq!(raised, [true, true, false, false]);
    }
}
