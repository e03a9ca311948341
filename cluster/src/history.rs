//! The chain of versions that a board's records spell out.
//!
//! A version is some chunks and then a manifest. It counts only if its parent is the version before
//! it, so every reader picks the same winner of a race.

use std::collections::{BTreeMap, VecDeque};

use catalogue::{Catalogue, Document, Key};
use prost::Message;
use stream::FORMAT;

use crate::envelope::{self, Kind, Opened};
use crate::tokens::Replacement;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 256 << 10;
/// Unfinished versions that are kept in mind. Every reader must drop the same ones.
const UNFINISHED: usize = 16;

#[derive(Clone, PartialEq, Message)]
pub struct Manifest {
    /// From 1.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// Random, and never 0.
    #[prost(fixed64, tag = "2")]
    pub id: u64,
    /// The id of the version before, or 0.
    #[prost(fixed64, tag = "3")]
    pub(crate) parent: u64,
    #[prost(uint32, tag = "4")]
    pub(crate) chunks: u32,
    #[prost(bytes, tag = "5")]
    pub(crate) fingerprint: Vec<u8>,
    /// Unix milliseconds on the publisher's clock. Only ever shown.
    #[prost(uint64, tag = "6")]
    pub published_at: u64,
    #[prost(string, tag = "7")]
    pub host: String,
    #[prost(string, tag = "8")]
    pub cause: String,
    /// How many keys differ from the version before.
    #[prost(uint64, tag = "9")]
    pub changes: u64,
    /// Who asked for it over the admin API, if anyone did.
    #[prost(string, optional, tag = "10")]
    pub by: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
struct Chunk {
    #[prost(fixed64, tag = "1")]
    version: u64,
    #[prost(uint32, tag = "2")]
    index: u32,
    #[prost(bytes, tag = "3")]
    bytes: Vec<u8>,
}

pub(crate) fn seal_chunks(key: &Key, version: u64, whole: &[u8]) -> Result<Vec<Vec<u8>>> {
    let seal = |(index, bytes): (u32, &[u8])| {
        envelope::seal(key, Kind::Chunk, &Chunk { version, index, bytes: bytes.into() })
    };
    (0..).zip(whole.chunks(CHUNK_BYTES)).map(seal).collect()
}

/// `None` unless the record is that very chunk.
pub(crate) fn open_chunk(key: &Key, record: &[u8], version: u64, index: u32) -> Option<Vec<u8>> {
    let Opened::Ours(Kind::Chunk, plain) = envelope::open(key, record) else { return None };
    let chunk = Chunk::decode(&plain[..]).ok()?;
    ((chunk.version, chunk.index) == (version, index)).then_some(chunk.bytes)
}

/// What the chunks hold.
#[derive(Clone, PartialEq, Message)]
pub struct Version {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(message, required, tag = "2")]
    pub document: Document,
    /// The suppliers that only earlier versions have, as they last were.
    #[prost(message, required, tag = "4")]
    removed: Document,
}

impl Version {
    /// The default, an empty version 0, comes before the first.
    pub(crate) fn followed_by(&self, document: Document) -> Self {
        let removed = self.document.removed_by(&document, &self.removed);
        Self { number: self.number + 1, document, removed }
    }

    pub fn catalogue(&self, key: &Key) -> Result<Catalogue> {
        self.document.catalogue(key, self.number, &self.removed).map_err(|error| {
            Error::Fatal(format!(
                "{error} (another release of SMSluice published it: run that one, or apply a file \
                 that this one accepts)"
            ))
        })
    }

    /// The records that publish it, in order. This fills in the manifest's count of chunks.
    pub(crate) fn records(&self, key: &Key, mut manifest: Manifest) -> Result<Vec<Vec<u8>>> {
        let mut records = seal_chunks(key, manifest.id, &self.encode_to_vec())?;
        manifest.chunks = records.len() as u32;
        records.push(envelope::seal(key, Kind::Manifest, &manifest)?);
        Ok(records)
    }
}

/// Why the records cannot be trusted to give the current version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    WrongKey,
    NewerFormat(u8),
}

impl Fault {
    pub fn newer_format(found: u8) -> Error {
        Error::Fatal(format!(
            "the catalogue has data format {found}, but this version reads only up to format \
             {FORMAT}; run the newer version that wrote it"
        ))
    }
}

/// Of all the versions' contents, it holds only the latest.
#[derive(Default)]
pub(crate) struct History {
    pub manifests: Vec<Manifest>,
    pub fault: Option<Fault>,
    /// How many records were not ours.
    pub ignored: u64,
    /// Of the admin API's tokens, by role.
    pub generations: [u64; 2],
    latest: Vec<u8>,
    unfinished: VecDeque<(u64, BTreeMap<u32, Vec<u8>>)>,
}

impl History {
    pub fn take(&mut self, key: &Key, record: &[u8]) {
        if self.fault.is_some() {
            return;
        }
        match envelope::open(key, record) {
            Opened::Ours(Kind::Chunk, plain) if let Ok(chunk) = Chunk::decode(&plain[..]) => {
                self.add_chunk(chunk);
            }
            Opened::Ours(Kind::Manifest, plain) if let Ok(it) = Manifest::decode(&plain[..]) => {
                self.add_manifest(it);
            }
            Opened::Ours(Kind::Tokens, plain) if let Ok(it) = Replacement::decode(&plain[..]) => {
                let generation = &mut self.generations[it.role() as usize];
                *generation = it.generation.max(*generation);
            }
            Opened::Newer(format) => self.fault = Some(Fault::NewerFormat(format)),
            // Whoever wrote first owns the board, even if two keys raced for an empty one.
            Opened::OtherKey if self.manifests.is_empty() && self.unfinished.is_empty() => {
                self.fault = Some(Fault::WrongKey);
            }
            _ => self.ignored += 1,
        }
    }

    /// Version 0 if there is none.
    pub fn latest(&self) -> Result<Version> {
        Version::decode(&self.latest[..])
            .map_err(|error| Error::Fatal(format!("cannot read the catalogue: {error}")))
    }

    pub fn latest_id(&self) -> u64 {
        self.manifests.last().map_or(0, |manifest| manifest.id)
    }

    fn add_chunk(&mut self, Chunk { version, index, bytes }: Chunk) {
        if let Some((_, chunks)) = self.unfinished.iter_mut().find(|(id, _)| *id == version) {
            chunks.insert(index, bytes);
            return;
        }
        if self.unfinished.len() == UNFINISHED {
            self.unfinished.pop_front();
        }
        self.unfinished.push_back((version, [(index, bytes)].into()));
    }

    fn add_manifest(&mut self, manifest: Manifest) {
        let place = self.unfinished.iter().position(|(id, _)| *id == manifest.id);
        let Some((_, chunks)) = place.and_then(|place| self.unfinished.remove(place)) else {
            return;
        };
        if manifest.parent == self.latest_id() && chunks.keys().copied().eq(0..manifest.chunks) {
            self.latest = Vec::from_iter(chunks.into_values()).concat();
            self.manifests.push(manifest);
            // They all name an older parent.
            self.unfinished.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{document, key, supplier};

    /// The records of a first or later version with the given suppliers.
    fn records(key: &Key, id: u64, parent: u64, text: &str) -> Vec<Vec<u8>> {
        let version = Version::default().followed_by(document(key, text));
        version.records(key, Manifest { id, parent, ..Manifest::default() }).unwrap()
    }

    fn history(records: &[Vec<u8>]) -> History {
        let mut history = History::default();
        records.iter().for_each(|record| history.take(&key(1), record));
        history
    }

    fn ids(history: &History) -> Vec<u64> {
        history.manifests.iter().map(|manifest| manifest.id).collect()
    }

    #[test]
    fn of_two_versions_with_one_parent_the_first_manifest_wins() {
        let (a, b) =
            (records(&key(1), 1, 0, &supplier("a")), records(&key(1), 2, 0, &supplier("b")));
        let history = history(&[&a[0], &b[0], &b[1], &a[1]].map(Vec::clone));
        assert_eq!(ids(&history), [2]);
        assert!(history.latest().unwrap().document.suppliers().eq(["b"]));
    }

    #[test]
    fn a_large_version_counts_only_with_all_of_its_chunks() {
        let text: String = (0..4000).map(|n| supplier(&format!("s{n}"))).collect();
        let all = records(&key(1), 1, 0, &text);
        assert!(all.len() > 2);
        assert_eq!(history(&all).latest().unwrap().document.suppliers().count(), 4000);
        assert!(history(&all[1..]).manifests.is_empty());
    }

    #[test]
    fn strangers_records_and_replays_are_ignored() {
        let (first, second) = (records(&key(1), 1, 0, ""), records(&key(1), 2, 1, ""));
        let junk = vec![Vec::new(), b"hello".into()];
        let forged = records(&key(2), 3, 2, "");
        let history = history(&[junk, first.clone(), second, forged, first].concat());
        assert_eq!((ids(&history), history.fault, history.ignored), (vec![1, 2], None, 4));
    }

    #[test]
    fn a_board_that_another_key_began_is_a_fault() {
        let history = history(&[records(&key(2), 1, 0, ""), records(&key(1), 2, 0, "")].concat());
        assert_eq!(history.fault, Some(Fault::WrongKey));
    }

    #[test]
    fn a_newer_format_is_a_fault_only_under_our_key() {
        let header = [b'S', b'M', b'S', b'L', FORMAT + 1, 9];
        let newer =
            |key: Key| vec![[&header[..], &key.seal(&header, Vec::new()).unwrap()].concat()];
        let fault = |key| history(&[records(&self::key(1), 1, 0, ""), newer(key)].concat()).fault;
        assert_eq!(fault(key(1)), Some(Fault::NewerFormat(FORMAT + 1)));
        assert_eq!(fault(key(2)), None);
    }

    #[test]
    fn a_supplier_is_remembered_as_removed_until_it_comes_back() {
        let next = |version: &Version, text: &str| version.followed_by(document(&key(1), text));
        let without = next(&next(&next(&Version::default(), &supplier("a")), ""), &supplier("b"));
        assert!(without.removed.suppliers().eq(["a"]));
        assert!(next(&without, &supplier("a")).removed.suppliers().eq(["b"]));
    }
}
