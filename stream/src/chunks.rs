//! Byte strings laid end to end, each behind its length.

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};

pub(crate) fn put(out: &mut Vec<u8>, chunk: &[u8]) {
    encode_varint(chunk.len() as u64, out);
    out.extend_from_slice(chunk);
}

/// Takes the next chunk off the front. `None` if there is no whole one.
pub(crate) fn take<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(decode_varint(input).ok()?).ok()?;
    input.split_off(..length)
}

/// Copies each chunk, so that keeping one does not keep its neighbours in memory.
pub(crate) fn copy_all(mut input: &[u8]) -> Option<Vec<Bytes>> {
    let mut chunks = Vec::new();
    while !input.is_empty() {
        chunks.push(Bytes::copy_from_slice(take(&mut input)?));
    }
    Some(chunks)
}
