//! A record on a board: `SMSL`, the data format, its kind, and a message sealed with the key.
//!
//! Later formats must keep this layout, so that ours can tell them from a stranger's records.

use catalogue::Key;
use prost::Message;
use stream::FORMAT;

use crate::Result;

const MAGIC: &[u8] = b"SMSL";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Chunk = 1,
    Manifest = 2,
    Report = 3,
    Tokens = 8,
    Audit = 9,
}

pub(crate) enum Opened {
    Ours(Kind, Vec<u8>),
    /// With its format.
    Newer(u8),
    /// It looks like ours, but this key does not open it.
    OtherKey,
    Stranger,
}

pub(crate) fn seal(key: &Key, kind: Kind, message: &impl Message) -> Result<Vec<u8>> {
    let header = [MAGIC, &[FORMAT, kind as u8]].concat();
    let sealed = key.seal(&header, message.encode_to_vec())?;
    Ok([header, sealed].concat())
}

pub(crate) fn open(key: &Key, record: &[u8]) -> Opened {
    let Some(&[format, kind, ref sealed @ ..]) = record.strip_prefix(MAGIC) else {
        return Opened::Stranger;
    };
    let Some(plain) = key.open(&record[..MAGIC.len() + 2], sealed) else { return Opened::OtherKey };
    if format > FORMAT {
        return Opened::Newer(format);
    }
    let known = [Kind::Chunk, Kind::Manifest, Kind::Report, Kind::Tokens, Kind::Audit]
        .into_iter()
        .find(|it| *it as u8 == kind);
    known.map_or(Opened::Stranger, |kind| Opened::Ours(kind, plain))
}
