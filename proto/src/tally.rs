//! The little of each event that the counts of traffic need, as the `tallies` topic carries it.
//!
//! Entries are laid end to end. One that names a customer and a supplier holds for those after it.
//! Numbers are varints, and a text follows its length:
//!
//! | Entry | Fields |
//! |---|---|
//! | Accounts | 0, customer, supplier |
//! | Event | kind, direction, prefix, parts, age, state, cause, and with a cause the peer's code |

use prost::encoding::{decode_varint, encode_varint};
use stream::Context;

use crate::events::{Cause, Direction, Event, Kind, State};
pub use crate::generated::tallies::Tally;
use crate::topics::TALLIES;

/// A record takes no more entries beyond this size.
const RECORD_BYTES: usize = 64 << 10;
const ACCOUNTS: u8 = 0;
const LONGEST_CODE: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    Accounts { customer: &'a str, supplier: &'a str },
    Event(Counted<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counted<'a> {
    pub kind: Kind,
    pub is_mo: bool,
    /// The first three digits of the handset's international number, or 0.
    pub prefix: u16,
    pub parts: u64,
    /// Milliseconds since the message was accepted.
    pub age: u64,
    pub state: State,
    pub cause: Cause,
    pub code: &'a str,
}

impl Tally {
    /// One task keeps all counts.
    pub const KEY: &[u8] = b"tallies";

    /// Its entries, up to the first that is damaged.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = &self.entries[..];
        std::iter::from_fn(move || read(&mut rest))
    }

    fn add(&mut self, event: &Event) {
        if !self.names(&event.customer, &event.supplier) {
            self.accounts_at = self.entries.len() as u32;
            self.entries.push(ACCOUNTS);
            put_text(&event.customer, &mut self.entries);
            put_text(&event.supplier, &mut self.entries);
        }
        let is_mo = event.direction() == Direction::Mo;
        let prefix = prefix(if is_mo { &event.source } else { &event.destination });
        let age = event.time.saturating_sub(event.accepted_at);
        let (kind, state, cause) = (event.kind as u64, event.state as u64, event.cause as u64);
        for number in [kind, is_mo.into(), prefix, event.parts.into(), age, state, cause] {
            encode_varint(number, &mut self.entries);
        }
        if cause != 0 {
            let code = &event.peer_error;
            put_text(&code[..code.floor_char_boundary(LONGEST_CODE)], &mut self.entries);
        }
    }

    fn names(&self, customer: &str, supplier: &str) -> bool {
        let Some(mut last) = self.entries.get(self.accounts_at as usize + 1..) else {
            return false;
        };
        bytes(&mut last) == Some(customer.as_bytes())
            && bytes(&mut last) == Some(supplier.as_bytes())
    }
}

/// Tallies an event, if it is of a kind that is counted.
pub(crate) fn record(cx: &mut Context, event: &Event) {
    use Kind::{Accepted, Delayed, Ended, ReceiptUnmatched, Rerouted, Sent};
    if matches!(event.kind(), Accepted | Sent | Ended | Delayed | Rerouted | ReceiptUnmatched) {
        let second = cx.now().0 / 1000;
        let fits = |open: &Tally| open.second == second && open.entries.len() < RECORD_BYTES;
        let tally = cx.gather(&TALLIES, Tally::KEY, fits);
        tally.second = second;
        tally.add(event);
    }
}

fn prefix(address: &str) -> u64 {
    let number = sms::number::normalise(address.as_bytes());
    match *number {
        // A shorter number is a short code, and no country's code starts with 0.
        [first @ b'1'..=b'9', second @ b'0'..=b'9', third @ b'0'..=b'9', ..]
            if sms::number::may_be_handset(number) =>
        {
            [first, second, third].iter().fold(0, |sum, digit| 10 * sum + u64::from(digit - b'0'))
        }
        _ => 0,
    }
}

fn put_text(text: &str, out: &mut Vec<u8>) {
    encode_varint(text.len() as u64, out);
    out.extend_from_slice(text.as_bytes());
}

fn bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = number(input)?;
    input.split_off(..length)
}

fn text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(bytes(input)?).ok()
}

fn number<N: TryFrom<u64>>(input: &mut &[u8]) -> Option<N> {
    decode_varint(input).ok()?.try_into().ok()
}

/// A value from a later version counts as the default.
fn word<E: TryFrom<i32> + Default>(number: i32) -> E {
    E::try_from(number).unwrap_or_default()
}

fn read<'a>(input: &mut &'a [u8]) -> Option<Entry<'a>> {
    let kind: i32 = number(input)?;
    if kind == i32::from(ACCOUNTS) {
        return Some(Entry::Accounts { customer: text(input)?, supplier: text(input)? });
    }
    let is_mo = number::<u8>(input)? != 0;
    let (prefix, parts, age) = (number(input)?, number(input)?, number(input)?);
    let (state, cause) = (number(input)?, number(input)?);
    let code = if cause == 0 { "" } else { text(input)? };
    let (kind, state, cause) = (word(kind), word(state), word(cause));
    Some(Entry::Event(Counted { kind, is_mo, prefix, parts, age, state, cause, code }))
}
