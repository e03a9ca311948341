//! Events as the private `journal` topic carries them and the history stage keeps them.
//!
//! Entries are laid end to end, and are grouped by the *span* that their id's time falls in:
//!
//! | Bytes | Field |
//! |---|---|
//! | 1 | [`Mark`] |
//! | 3 | The length of the body |
//! | 8 | The low half of the id |
//! | 2 | The id's *offset*: milliseconds into its span |
//! | | The body: some fields of an [`Event`] and an [`Extra`], or for a pointer its message's id and expiry |
//!
//! What neighbours share stands together, so that compression finds it.

mod extras;

use bytes::{Buf, BufMut};
pub(crate) use extras::note_aliases;
pub use extras::{
    UNMATCHED_KEY, note_ending, note_receipt, note_resending, note_schedule, note_submission,
    note_taken, note_unmatched,
};
use prost::Message as _;
use prost::encoding::{int32, string, uint32, uint64};
use stream::{Context, Outgoing, Timestamp};

use crate::events::{Direction, Event, Kind};
use crate::history::{Extra, Journal, ShortId, Shortening};
use crate::records::{Id, Part};
use crate::topics::JOURNAL;

const SPAN_MILLIS: u64 = 2048;
const HEADER_BYTES: usize = 14;
/// A record takes no more entries beyond this size.
const RECORD_BYTES: usize = 64 << 10;

pub fn span_at(time: Timestamp) -> u64 {
    time.0 / SPAN_MILLIS
}

pub fn start_of(span: u64) -> Timestamp {
    Timestamp(span.saturating_mul(SPAN_MILLIS))
}

/// What retention and the index need to know of an entry without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Accepted,
    Ended,
    OtherEvent,
    /// From the id of a later part, or of an alias, to its message.
    Pointer,
    Sent,
    Rerouted,
    /// No event, but more about the message.
    Extra,
    /// From the supplier.
    Receipt,
    /// The operator had the customer's receipts sent again.
    Resent,
    /// All that is left of a message that was erased.
    Erased,
    /// A part that the supplier took in a try that left others untaken.
    Taken,
    /// The id of a part that was repeated after its message was routed.
    Alias,
}

impl Mark {
    const ALL: [Self; 12] = {
        use Mark::*;
        [
            Accepted, Ended, OtherEvent, Pointer, Sent, Rerouted, Extra, Receipt, Resent, Erased,
            Taken, Alias,
        ]
    };

    pub fn is_event(self) -> bool {
        matches!(
            self,
            Self::Accepted | Self::Ended | Self::OtherEvent | Self::Sent | Self::Rerouted
        )
    }
}

/// Tells apart the ids of one span.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub offset: u16,
    low: u64,
}

impl Slot {
    /// No slot with this offset sorts before it.
    pub fn first_at(offset: u16) -> Self {
        Self { offset, low: 0 }
    }

    pub fn time(self, span: u64) -> Timestamp {
        Timestamp(start_of(span).0.wrapping_add(self.offset.into()))
    }

    /// Only a message's first event has its tag.
    pub fn id(self, span: u64, tag: u16) -> Id {
        Id { high: self.time(span).0 << 16 | u64::from(tag), low: self.low }
    }

    /// Adds an entry to a run of them.
    pub fn write(self, mark: Mark, out: &mut Vec<u8>, write_body: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.put_u32(0);
        out.put_u64(self.low);
        out.put_u16(self.offset);
        write_body(out);
        // A message has at most 255 parts, whose ids and URLs are bounded, so the length fits.
        let first = (mark as u32) << 24 | (out.len() - start - HEADER_BYTES) as u32;
        out[start..start + 4].copy_from_slice(&first.to_be_bytes());
    }
}

impl Id {
    pub fn span(self) -> u64 {
        span_at(self.time())
    }

    pub fn slot(self) -> Slot {
        Slot { offset: (self.time().0 % SPAN_MILLIS) as u16, low: self.low }
    }
}

impl ShortId {
    pub fn key(&self) -> Vec<u8> {
        [self.customer.as_bytes(), &self.digits.to_be_bytes()].concat()
    }
}

impl Shortening {
    pub fn key(&self) -> Vec<u8> {
        ShortId { customer: self.customer.clone(), digits: self.id.low as u32 }.key()
    }
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub mark: Mark,
    pub slot: Slot,
    /// With the header.
    pub bytes: &'a [u8],
}

/// The entries in `bytes`, up to the first that is damaged.
pub fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let mut header = &bytes.first_chunk::<HEADER_BYTES>()?[..];
        let first = header.get_u32();
        let (mark, length) = (*Mark::ALL.get(first as usize >> 24)?, first as usize & 0xFF_FFFF);
        let slot = Slot { low: header.get_u64(), offset: header.get_u16() };
        Some(Entry { mark, slot, bytes: bytes.split_off(..HEADER_BYTES + length)? })
    })
}

impl<'a> Entry<'a> {
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER_BYTES..]
    }

    pub fn extra(&self) -> Option<Extra> {
        Extra::decode((self.mark != Mark::Pointer).then(|| self.body())?).ok()
    }

    /// An entry that is no event may still have some of an event's fields.
    pub fn event(&self, span: u64) -> Option<Event> {
        let mut event = Event::decode((self.mark != Mark::Pointer).then(|| self.body())?).ok()?;
        let base = self.slot.time(span).0;
        event.time = base.wrapping_add(event.time);
        if self.mark == Mark::Accepted {
            event.accepted_at = base.wrapping_sub(event.accepted_at);
            if event.expires_at != 0 {
                event.expires_at = base.wrapping_add(event.expires_at).wrapping_sub(1);
            }
        }
        Some(event)
    }

    /// A pointer's message, and the end of that message's validity.
    pub fn target(&self) -> Option<(Id, Timestamp)> {
        let mut body = (self.mark == Mark::Pointer).then(|| self.body())?;
        let (lifetime, high) = (body.try_get_u64().ok()?, body.try_get_u64().ok()?);
        let message = Id { high, low: body.try_get_u64().ok()? };
        Some((message, Timestamp(message.time().0.wrapping_add(lifetime))))
    }
}

/// Journals an event, unless it is about no message.
pub(crate) fn record(cx: &mut Context, event: &Event) {
    let Some(id) = Id::parse(event.message_id.as_bytes()) else { return };
    let mark = match event.kind() {
        Kind::Accepted => Mark::Accepted,
        Kind::Ended => Mark::Ended,
        Kind::Sent => Mark::Sent,
        Kind::Rerouted => Mark::Rerouted,
        _ => Mark::OtherEvent,
    };
    add(cx, id, mark, |out| write_event(event, id, out));
    let others = event.part_ids.iter().filter(|part| **part != event.message_id);
    for part in others.filter_map(|part| Id::parse(part.as_bytes())) {
        point(cx, part, id, event.expires_at);
    }
}

fn point(cx: &mut Context, from: Id, message: Id, expires_at: u64) {
    add(cx, from, Mark::Pointer, |out| {
        let lifetime = expires_at.wrapping_sub(message.time().0);
        [lifetime, message.high, message.low].into_iter().for_each(|word| out.put_u64(word));
    });
}

/// Lets history find a part by its short id, if it has one. The bind does so itself, so that the
/// id is known from the start. The ticket is for nothing to wait on.
pub fn note_short_id(part: &Part, out: &mut Outgoing) {
    if part.handle.is_short() {
        let (id, due_at) = (part.handle.id, part.scheduled_at.unwrap_or(part.received_at));
        let shortening = Shortening { customer: part.account.clone(), id, due_at };
        let key = shortening.key();
        let record = Journal { shortening: Some(shortening), ..Journal::default() };
        out.store(&JOURNAL, &key, &record, !id.low);
    }
}

fn add(cx: &mut Context, id: Id, mark: Mark, write_body: impl FnOnce(&mut Vec<u8>)) {
    let span = id.span();
    let fits = |open: &Journal| {
        open.span == span && open.entries.len() < RECORD_BYTES && open.unmatched.is_empty()
    };
    let record = cx.gather(&JOURNAL, &span.to_be_bytes(), fits);
    record.span = span;
    id.slot().write(mark, &mut record.entries, write_body);
}

/// Writes the fields that history keeps, under their numbers in `Event`. The text is not one.
/// Times count from the id's, which makes them short and alike.
fn write_event(event: &Event, id: Id, out: &mut Vec<u8>) {
    let base = id.time().0;
    let text = |number, value: &String, out: &mut Vec<u8>| {
        if !value.is_empty() {
            string::encode(number, value, out);
        }
    };
    let count = |number, value: u64, out: &mut Vec<u8>| {
        if value != 0 {
            uint64::encode(number, &value, out);
        }
    };
    // The index reads no further in a SENT than its ids.
    string::encode_repeated(16, &event.supplier_ids, out);
    count(3, event.time.wrapping_sub(base), out);
    count(17, event.retry_at, out);
    let is_accepted = event.kind() == Kind::Accepted;
    if is_accepted {
        count(101, id.high & 0xFFFF, out);
        text(9, &event.destination, out);
        text(8, &event.source, out);
        int32::encode(5, &event.direction, out);
        count(10, base.wrapping_sub(event.accepted_at), out);
        if event.expires_at != 0 {
            // One more, since zero stands for none.
            count(30, event.expires_at.wrapping_sub(base).wrapping_add(1), out);
        }
        text(19, &event.route, out);
        count(20, event.catalogue_version, out);
    }
    // An MO may find its owner late.
    if is_accepted || event.direction() == Direction::Mo {
        text(6, &event.customer, out);
    }
    count(14, event.parts.into(), out);
    text(13, &event.peer_error, out);
    count(12, event.cause as u64, out);
    uint32::encode(2, &event.sequence, out);
    int32::encode(4, &event.kind, out);
    int32::encode(11, &event.state, out);
    text(7, &event.supplier, out);
}
