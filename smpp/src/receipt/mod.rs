//! Delivery receipts: reading any supplier's, and writing ones that any client can read.

mod raw;
#[cfg(test)]
mod tests;

use std::fmt;

use bytes::Bytes;

use crate::codec::decode::until_nul;
use crate::time::receipt_date;
use crate::{Address, Sm, Tlv};

const MESSAGE_TYPE_MASK: u8 = 0x3C;
/// The esm_class of a final receipt.
pub const DELIVERY_RECEIPT: u8 = 0x04;
const DELIVERY_ACKNOWLEDGEMENT: u8 = 0x08;
const INTERMEDIATE_NOTIFICATION: u8 = 0x20;

/// A message_state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Enroute = 1,
    Delivered,
    Expired,
    Deleted,
    Undeliverable,
    Accepted,
    Unknown,
    Rejected,
}

impl State {
    /// The word after `stat:`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Enroute => "ENROUTE",
            Self::Delivered => "DELIVRD",
            Self::Expired => "EXPIRED",
            Self::Deleted => "DELETED",
            Self::Undeliverable => "UNDELIV",
            Self::Accepted => "ACCEPTD",
            Self::Unknown => "UNKNOWN",
            Self::Rejected => "REJECTD",
        }
    }

    /// The value of the message_state TLV.
    pub fn code(self) -> u8 {
        self as u8
    }

    /// Peers disagree about `Accepted`; most follow it with another receipt.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Enroute | Self::Accepted)
    }

    pub fn from_code(code: u8) -> Option<Self> {
        Some(match code {
            1 => Self::Enroute,
            2 => Self::Delivered,
            3 => Self::Expired,
            4 => Self::Deleted,
            5 => Self::Undeliverable,
            6 => Self::Accepted,
            7 => Self::Unknown,
            8 => Self::Rejected,
            _ => return None,
        })
    }

    /// Reads the standard words and their common variants, in any letter case.
    pub fn from_word(word: &[u8]) -> Option<Self> {
        const WORDS: [(State, &[&str]); 8] = [
            (State::Delivered, &["DELIVRD", "DELIVERED"]),
            (State::Undeliverable, &["UNDELIV", "UNDELIVERABLE", "UNDELIVERED", "FAILED"]),
            (State::Expired, &["EXPIRED"]),
            (State::Rejected, &["REJECTD", "REJECTED", "DND_REJECTED"]),
            (State::Accepted, &["ACCEPTD", "ACCEPTED", "ACKED"]),
            (State::Enroute, &["ENROUTE", "BUFFRED", "BUFFERED", "SCHEDULED"]),
            (State::Deleted, &["DELETED"]),
            (State::Unknown, &["UNKNOWN"]),
        ];
        let known = |known: &&str| word.eq_ignore_ascii_case(known.as_bytes());
        WORDS.iter().find(|(_, words)| words.iter().any(known)).map(|&(state, _)| state)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// Whether esm_class or the TLVs mark this as a receipt. If so it is no MO, even if it cannot be
/// parsed. The text alone never does, since a handset can type anything.
pub fn is_receipt(sm: &Sm) -> bool {
    // Some suppliers treat the type as flags, and set two.
    sm.esm_class & (DELIVERY_RECEIPT | INTERMEDIATE_NOTIFICATION) != 0
        || sm.esm_class & MESSAGE_TYPE_MASK == DELIVERY_ACKNOWLEDGEMENT
        || has_only_a_receipts_fields(sm)
}

/// No handset can set these TLVs. A body of any other kind may still be a handset's, though.
fn has_only_a_receipts_fields(sm: &Sm) -> bool {
    sm.tlv(Tlv::MESSAGE_STATE).is_some()
        && Fields::parse(sm).is_some_and(|Fields { tlv_id, word, .. }| {
            !tlv_id.is_empty()
                && (sm.body().is_empty() || !word.is_empty() || sm.body().starts_with(&tlv_id))
        })
}

/// A receipt's fields as they were written, each empty if it is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fields {
    pub tlv_id: Bytes,
    pub text_id: Bytes,
    /// The message_state.
    pub code: Option<u32>,
    /// The text's `stat:`.
    pub word: Bytes,
    pub tlv_error: Bytes,
    pub text_error: Bytes,
    /// Its form and zone vary too much to rely on.
    pub done_date: Bytes,
    /// It is not final, whatever its state may mean.
    pub is_under_way: bool,
}

impl Fields {
    /// `None` if there is no id or no state. Whether it is a receipt at all is for [`is_receipt`].
    pub fn parse(sm: &Sm) -> Option<Self> {
        let tlv_id = sm.tlv(Tlv::RECEIPTED_MESSAGE_ID).map(|id| &id.value);
        let tlv_id = tlv_id.map(|id| id.slice_ref(until_nul(id))).unwrap_or_default();
        let code = sm.tlv(Tlv::MESSAGE_STATE).and_then(Tlv::number);
        let narrowed = narrowed(without_udh(sm));
        let body = narrowed.as_deref().unwrap_or(without_udh(sm));
        let text = Text::scan(body, !tlv_id.is_empty(), code.is_some());
        let owner = narrowed.as_ref().unwrap_or(sm.body());
        let share = |field: Option<&[u8]>| owner.slice_ref(field.unwrap_or_default());
        let (text_id, word) = (share(text.id), share(text.stat));
        if tlv_id.is_empty() && text_id.is_empty() || code.is_none() && word.is_empty() {
            return None;
        }
        Some(Self {
            tlv_id,
            text_id,
            code,
            word,
            tlv_error: network_error(sm).unwrap_or_default(),
            text_error: share(text.err),
            done_date: share(text.done_date),
            // Code 0 is "scheduled" in SMPP 5.0.
            is_under_way: code == Some(0) || sm.esm_class & INTERMEDIATE_NOTIFICATION != 0,
        })
    }

    pub fn tlv_state(&self) -> Option<State> {
        State::from_code(self.code?.try_into().ok()?)
    }

    /// The state to assume when neither the code nor the word can be placed.
    pub fn fallback_state(&self) -> State {
        if self.is_under_way { State::Enroute } else { State::Unknown }
    }
}

/// What a receipt says by the common reading: each field from its TLV, or else from the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub id: Bytes,
    /// The id in the text, when the TLV has another.
    pub text_id: Option<Bytes>,
    /// For a word or code that we cannot place, `Unknown`, or `Enroute` in an intermediate notification.
    pub state: State,
    /// The supplier's own error code, or empty. It says nothing of the outcome.
    pub error: Bytes,
    /// The text's `stat:` as written, or empty.
    pub word: Bytes,
    /// The text's `done date:` as written, or empty.
    pub done_date: Bytes,
}

impl Receipt {
    /// `None` where [`Fields::parse`] finds none.
    pub fn parse(sm: &Sm) -> Option<Self> {
        let fields = Fields::parse(sm)?;
        let state = fields.tlv_state().or_else(|| State::from_word(&fields.word));
        let state = state.unwrap_or(fields.fallback_state());
        let Fields { tlv_id, text_id, word, tlv_error, text_error, done_date, .. } = fields;
        let (id, text_id) = match tlv_id.is_empty() {
            true => (text_id, None),
            false => {
                let other = Some(text_id).filter(|id| !id.is_empty() && *id != tlv_id);
                (tlv_id, other)
            }
        };
        let error = if tlv_error.is_empty() { text_error } else { tlv_error };
        Some(Self { id, text_id, state, error, word, done_date })
    }
}

/// Some suppliers copy the original's UDHI bit but not its header, so only a plausible one goes.
fn without_udh(sm: &Sm) -> &[u8] {
    match &sm.body()[..] {
        [length @ ..0x20, rest @ ..] if sm.has_udh() => {
            rest.get(usize::from(*length)..).unwrap_or(rest)
        }
        body => body,
    }
}

/// A text in UCS-2, one byte to a character. Its data_coding is no guide, since that is often just
/// the original's.
fn narrowed(body: &[u8]) -> Option<Bytes> {
    let [0, b'A'..=b'z', 0, ..] = body else { return None };
    let units = body.as_chunks().0.iter();
    Some(units.map(|&[high, low]| if high == 0 { low } else { b'?' }).collect())
}

fn network_error(sm: &Sm) -> Option<Bytes> {
    let value = &sm.tlv(Tlv::NETWORK_ERROR_CODE)?.value;
    match value[..] {
        [b'0'..=b'9', ..] if value.iter().all(u8::is_ascii_alphanumeric) => Some(value.clone()),
        [_network, high, low] => Some(format!("{:03}", u16::from_be_bytes([high, low])).into()),
        _ => None,
    }
}

#[derive(Default)]
struct Text<'a> {
    id: Option<&'a [u8]>,
    stat: Option<&'a [u8]>,
    err: Option<&'a [u8]>,
    done_date: Option<&'a [u8]>,
}

impl<'a> Text<'a> {
    /// Finds keys in any order and case. The first of each wins, so that the echo of the
    /// message's own text cannot override it. What follows `text:` may be that echo, so it counts
    /// only for an id or a state that no TLV gives.
    fn scan(body: &'a [u8], has_id: bool, has_state: bool) -> Self {
        let mut may_be_echo = false;
        let mut text = Self::default();
        let mut words = body.split(|&byte| byte <= b' ').filter(|word| !word.is_empty());
        let mut previous: &[u8] = b"";
        while let Some(word) = words.next() {
            let before = std::mem::replace(&mut previous, word);
            let Some(colon) = word.iter().position(|&byte| byte == b':') else { continue };
            let is = |key: &str| word[..colon].eq_ignore_ascii_case(key.as_bytes());
            may_be_echo |= is("text");
            if is("text") && text.id.is_some() && text.stat.is_some() {
                // The rest is the message's own, and must not reach events as an error code.
                break;
            }
            let field = if is("id") && !(may_be_echo && has_id) {
                &mut text.id
            } else if is("stat") && !(may_be_echo && has_state) {
                &mut text.stat
            } else if is("err") {
                &mut text.err
            } else if is("done_date") || (is("date") && before.eq_ignore_ascii_case(b"done")) {
                &mut text.done_date
            } else {
                continue;
            };
            field.get_or_insert_with(|| match &word[colon + 1..] {
                [] => words.clone().next().filter(|next| is_value(next)).unwrap_or_default(),
                value => value,
            });
        }
        text
    }
}

/// Whether the word after a bare `key:` is its value, and not the start of the next key.
fn is_value(word: &[u8]) -> bool {
    let starts_key = word.eq_ignore_ascii_case(b"submit") || word.eq_ignore_ascii_case(b"done");
    !starts_key && !word.contains(&b':')
}

/// A receipt to send.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub id: &'a [u8],
    pub state: State,
    pub error: u16,
    pub submitted_at_ms: u64,
    pub done_at_ms: u64,
}

impl Report<'_> {
    /// The deliver_sm for a message that went from `source` to `destination`. It has the
    /// conventional text and both TLVs, since some clients read only one or the other.
    pub fn to_sm(&self, source: Address, destination: Address) -> Sm {
        let mut buffer = Vec::with_capacity(112 + self.id.len() * 2);
        self.write_text(&mut buffer);
        let text_len = buffer.len();
        buffer.extend_from_slice(self.id);
        buffer.extend_from_slice(&[0, self.state.code()]);

        let mut rest = Bytes::from(buffer);
        let short_message = rest.split_to(text_len);
        let id = Tlv { tag: Tlv::RECEIPTED_MESSAGE_ID, value: rest.split_to(self.id.len() + 1) };
        let is_final = self.state.is_final();
        Sm {
            source: destination,
            destination: source,
            esm_class: if is_final { DELIVERY_RECEIPT } else { INTERMEDIATE_NOTIFICATION },
            short_message,
            tlvs: vec![id, Tlv { tag: Tlv::MESSAGE_STATE, value: rest }],
            ..Sm::default()
        }
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        let error = [10_000, 1_000, 100, 10, 1].map(|unit| b'0' + (self.error / unit % 10) as u8);
        let padding = error[..2].iter().take_while(|&&digit| digit == b'0').count();
        out.extend_from_slice(b"id:");
        out.extend_from_slice(self.id);
        out.extend_from_slice(b" sub:001 dlvrd:00");
        out.push(if self.state == State::Delivered { b'1' } else { b'0' });
        out.extend_from_slice(b" submit date:");
        out.extend_from_slice(receipt_date(self.submitted_at_ms).as_flattened());
        out.extend_from_slice(b" done date:");
        out.extend_from_slice(receipt_date(self.done_at_ms).as_flattened());
        out.extend_from_slice(b" stat:");
        out.extend_from_slice(self.state.word().as_bytes());
        out.extend_from_slice(b" err:");
        out.extend_from_slice(&error[padding..]);
        out.extend_from_slice(b" text:");
    }
}
