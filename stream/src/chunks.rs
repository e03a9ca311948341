//! Byte strings laid end to end, each behind its length.

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};

pub(crate) fn put(out: &mut Vec<u8>, chunk: &[u8]) {
    encode_varint(chunk.len() as u64, out);
    out.extend_from_slice(chunk);
}

/// A chunk whose length is not known until it is written.
pub(crate) fn put_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.push(0);
    write(out);
    let length = (out.len() - start - 1) as u64;
    let width = encoded_len_varint(length);
    if width > 1 {
        out.resize(out.len() + width - 1, 0);
        out.copy_within(start + 1..start + 1 + length as usize, start + width);
    }
    encode_varint(length, &mut &mut out[start..]);
}

/// The whole chunks at the start of `input`.
pub(crate) fn all(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || take(&mut input))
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
