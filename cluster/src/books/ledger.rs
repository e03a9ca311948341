//! Each account's manifest, as a shelf's records spell it out.
//!
//! A manifest names all of its account's kept versions, so none needs an earlier one. The one with
//! the highest number counts, and of two with one number the first, so every reader picks the same
//! winner of a race.

use std::collections::BTreeMap;

use catalogue::Key;
use prices::{Account, Side, Version};
use prost::Message;

use crate::envelope::{self, Kind, Opened};
use crate::history::Fault;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Record {
    #[prost(message, optional, tag = "1")]
    pub manifest: Option<Manifest>,
    #[prost(message, optional, tag = "2")]
    pub claim: Option<Claim>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Manifest {
    #[prost(bool, tag = "1")]
    pub is_supplier: bool,
    #[prost(string, tag = "2")]
    pub name: String,
    /// Oldest first. The last is in force.
    #[prost(message, repeated, tag = "3")]
    pub kept: Vec<Kept>,
    /// The files that have been applied, oldest first.
    #[prost(message, repeated, tag = "4")]
    pub seen: Vec<Seen>,
    /// When the newest of them was made, in Unix milliseconds.
    #[prost(uint64, tag = "5")]
    pub newest: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Kept {
    /// Random. It tells a publisher whether it won.
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub version: Version,
    /// A roll-back shares those of the version that it restores. `None` is no book at all.
    #[prost(message, optional, tag = "3")]
    pub contents: Option<Contents>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Contents {
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    /// Of each chunk.
    #[prost(uint64, repeated, tag = "2")]
    pub positions: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Seen {
    #[prost(bytes, tag = "1")]
    pub digest: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub version: u64,
}

/// It goes before any chunks, so that those of a publisher that dies can be found.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Claim {
    #[prost(fixed64, tag = "1")]
    pub contents: u64,
    #[prost(uint32, tag = "2")]
    pub chunks: u32,
    #[prost(uint64, tag = "3")]
    pub made_at: u64,
}

impl Manifest {
    pub fn account(&self) -> Account {
        let side = if self.is_supplier { Side::Supplier } else { Side::Customer };
        Account { side, name: self.name.clone() }
    }

    pub fn number(&self) -> u64 {
        self.kept.last().map_or(0, |kept| kept.version.number)
    }

    pub fn contents(&self) -> impl Iterator<Item = &Contents> {
        self.kept.iter().filter_map(|kept| kept.contents.as_ref())
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Each after its name on the shelf.
    pub winners: BTreeMap<Account, (String, Manifest)>,
    /// Manifests that were replaced or lost a race, by name.
    pub spent: BTreeMap<String, Manifest>,
    pub claims: BTreeMap<String, Claim>,
    newer_format: Option<u8>,
    has_other_key: bool,
}

impl Ledger {
    pub fn take(&mut self, key: &Key, name: &str, record: Option<&[u8]>) {
        let Some(record) = record else {
            if self.spent.remove(name).is_none() && self.claims.remove(name).is_none() {
                // The shelf was emptied, so numbers start anew.
                self.winners.retain(|_, (winner, _)| winner != name);
            }
            return;
        };
        match envelope::open(key, record) {
            Opened::Ours(Kind::Manifest, plain) if let Ok(it) = Record::decode(&plain[..]) => {
                self.claims.extend(it.claim.map(|claim| (name.into(), claim)));
                it.manifest.into_iter().for_each(|manifest| self.weigh(name, manifest));
            }
            Opened::Newer(format) => self.newer_format = Some(format),
            Opened::OtherKey => self.has_other_key = true,
            Opened::Ours(..) | Opened::Stranger => {}
        }
    }

    pub fn manifest(&self, account: &Account) -> Option<&Manifest> {
        self.winners.get(account).map(|(_, manifest)| manifest)
    }

    pub fn fault(&self) -> Option<Fault> {
        let is_theirs = self.has_other_key && self.winners.is_empty();
        self.newer_format.map(Fault::NewerFormat).or(is_theirs.then_some(Fault::WrongKey))
    }

    fn weigh(&mut self, name: &str, manifest: Manifest) {
        let (account, entry) = (manifest.account(), (name.to_owned(), manifest));
        match self.winners.get(&account) {
            // A producer's retry may store a record twice.
            Some((winner, _)) if winner == name => {}
            Some((_, winner)) if winner.number() >= entry.1.number() => self.spent.extend([entry]),
            _ => self.spent.extend(self.winners.insert(account, entry)),
        }
    }
}
