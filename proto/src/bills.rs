//! Billing records as the `exports` topic carries them and its stage keeps them.
//!
//! Entries are laid end to end:
//!
//! | Bytes | Field |
//! |---|---|
//! | 2 | The most bytes that its line of CSV can have, so that files are cut without formatting it |
//! | 2 | The length of the body |
//! | | The body: a [`Line`] |

use bytes::{Buf, BufMut};
use prost::Message as _;
use prost::encoding::{WireType, encode_key, encode_varint, fixed64, int32, message, uint32};
use stream::Context;

use crate::events::Cause;
use crate::exports::{Batch, Batches, Line};
use crate::records::{Ending, Message, Sum};
use crate::topics::EXPORTS;

/// All exports are on one task.
pub const KEY: &[u8] = b"exports";

const HEADER_BYTES: usize = 4;
/// A record takes no more entries beyond this size.
const RECORD_BYTES: usize = 64 << 10;
/// Above what any door lets in, and low enough for an entry's sizes to fit.
const LONGEST_TEXT: usize = 1024;
/// The id, two times, the state, two counts of parts, and the separators.
const FIXED_CSV_BYTES: usize = 32 + 2 * 24 + 13 + 2 * 3 + 19;
const LONGEST_CAUSE: usize = 24;

/// An MT that has ended.
#[derive(Clone, Copy)]
pub struct Bill<'a> {
    pub message: &'a Message,
    pub ending: &'a Ending,
    /// How many parts the last supplier took, and its id for the first.
    pub sent_parts: usize,
    pub supplier_id: &'a [u8],
}

impl Bill<'_> {
    /// Gives it to each of these exports.
    pub fn record<'a>(self, exports: impl Iterator<Item = &'a str>, cx: &mut Context) {
        let now = cx.now().0;
        for export in exports {
            let fits = |open: &Batches| {
                open.batches.iter().map(|it| it.entries.len()).sum::<usize>() < RECORD_BYTES
            };
            let batches = &mut cx.gather(&EXPORTS, KEY, fits).batches;
            let at = batches.iter().position(|it| it.export == export).unwrap_or_else(|| {
                batches.push(Batch { export: export.into(), entries: Vec::new() });
                batches.len() - 1
            });
            self.write(now, &mut batches[at].entries);
        }
    }

    /// Writes a [`Line`]'s fields without making one, which would copy every text.
    pub fn write(self, now: u64, out: &mut Vec<u8>) {
        let Self { message, ending, sent_parts, supplier_id } = self;
        let (start, mut most_bytes) = (out.len(), FIXED_CSV_BYTES);
        out.put_u32(0);
        for (number, value) in
            (1..).zip([message.id.high, message.id.low, message.accepted_at, now])
        {
            fixed64::encode(number, &value, out);
        }
        let header = message.submitted();
        let texts = [
            message.customer.as_bytes(),
            message.supplier.as_bytes(),
            &header.source,
            &header.destination,
            message.callback.as_ref().map_or(&[][..], |it| it.reference().as_bytes()),
            supplier_id,
            &ending.peer_error,
        ];
        for (number, text) in (5..).zip(texts).filter(|(_, text)| !text.is_empty()) {
            let text = &text[..text.len().min(LONGEST_TEXT)];
            encode_key(number, WireType::LengthDelimited, out);
            encode_varint(text.len() as u64, out);
            out.extend_from_slice(text);
            most_bytes += longest_cell(text);
        }
        int32::encode(12, &ending.state, out);
        int32::encode(13, &ending.cause, out);
        most_bytes += if ending.cause() == Cause::None { 0 } else { LONGEST_CAUSE };
        if let Some(parts) = &message.priced_parts {
            uint32::encode(14, parts, out);
        }
        uint32::encode(15, &(sent_parts as u32), out);
        for (number, sum) in [(16, &message.price), (17, &message.cost)] {
            if let Some(sum) = sum {
                message::encode(number, sum, out);
                most_bytes += longest_sum(sum);
            }
        }
        let sizes = (most_bytes << 16 | (out.len() - start - HEADER_BYTES)) as u32;
        out[start..start + HEADER_BYTES].copy_from_slice(&sizes.to_be_bytes());
    }
}

/// Plain text gains an apostrophe at most. Any other byte may become U+FFFD, and bring quotes.
fn longest_cell(text: &[u8]) -> usize {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b',' | b';');
    if text.iter().all(is_plain) { text.len() + 1 } else { 3 * text.len() + 3 }
}

/// Its digits, its point and its currency.
fn longest_sum(sum: &Sum) -> usize {
    sum.nanos.max(1_000_000_000).ilog10() as usize + 2 + 3
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub most_csv_bytes: u64,
    /// With the header.
    pub bytes: &'a [u8],
}

impl Entry<'_> {
    pub fn line(&self) -> Option<Line> {
        Line::decode(&self.bytes[HEADER_BYTES..]).ok()
    }
}

/// The entries in `bytes`. A damaged one is `None`, and the last.
pub fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Option<Entry<'_>>> {
    std::iter::from_fn(move || {
        let mut rest = std::mem::take(&mut bytes);
        (!rest.is_empty()).then(|| {
            let mut header = &rest.first_chunk::<HEADER_BYTES>()?[..];
            let (most_csv_bytes, length) = (header.get_u16().into(), usize::from(header.get_u16()));
            let entry = Entry { most_csv_bytes, bytes: rest.split_off(..HEADER_BYTES + length)? };
            bytes = rest;
            Some(entry)
        })
    })
}
