//! Records on private topics. Each holds many items: `[FORMAT][kind][chunks]`.

use std::hash::Hash;

use bytes::Bytes;

use crate::{FORMAT, chunks};

/// A record takes no more items beyond this size. A larger item gets a record to itself.
const RECORD_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Input = 1,
    Note = 2,
    /// In a node's inbox: a port, then the note for it.
    Post = 3,
}

pub(super) struct Packed<To, Tag> {
    pub to: To,
    pub value: Vec<u8>,
    pub items: u32,
    /// What the sender keeps about the record's items.
    pub tag: Tag,
}

/// Gathers items into records, keeping the order of those with one destination and kind.
pub(super) struct Packer<To, Tag = ()> {
    open: foldhash::HashMap<(To, Kind), usize>,
    records: Vec<Packed<To, Tag>>,
}

impl<To: Clone + Eq + Hash, Tag: Default> Packer<To, Tag> {
    pub fn new() -> Self {
        Self { open: foldhash::HashMap::default(), records: Vec::new() }
    }

    pub fn add(&mut self, to: To, kind: Kind, item: &[u8]) -> &mut Tag {
        let key = (to, kind);
        let has_room = |index: &usize| self.records[*index].value.len() + item.len() < RECORD_BYTES;
        let index = self.open.get(&key).copied().filter(has_room).unwrap_or_else(|| {
            let record =
                Packed { to: key.0.clone(), value: empty(kind), items: 0, tag: Tag::default() };
            self.open.insert(key, self.records.len());
            self.records.push(record);
            self.records.len() - 1
        });
        let record = &mut self.records[index];
        chunks::put(&mut record.value, item);
        record.items += 1;
        &mut record.tag
    }

    pub fn finish(self) -> Vec<Packed<To, Tag>> {
        self.records
    }
}

pub(super) fn empty(kind: Kind) -> Vec<u8> {
    vec![FORMAT, kind as u8]
}

pub(super) enum Unpacked {
    Items(Kind, Vec<Bytes>),
    Newer(u8),
    Unreadable,
}

pub(super) fn unpack(value: &[u8]) -> Unpacked {
    let (kind, items) = match value {
        // Neither text nor protobuf starts like this, so a stray record stops nobody.
        [format @ ..8, ..0x20, ..] if *format > FORMAT => return Unpacked::Newer(*format),
        [FORMAT, kind, items @ ..] => (*kind, items),
        _ => return Unpacked::Unreadable,
    };
    let kind = [Kind::Input, Kind::Note, Kind::Post].into_iter().find(|known| *known as u8 == kind);
    match (kind, chunks::copy_all(items)) {
        (Some(kind), Some(items)) => Unpacked::Items(kind, items),
        _ => Unpacked::Unreadable,
    }
}
