//! What a message can be found by.

use prost::encoding::decode_varint;
use proto::events::State;
use proto::journal::{Entry, Mark};
use sms::number::normalise;

/// A number's national and international forms end in the same digits, at least this many.
const SHARED_DIGITS: usize = 7;
const LONGEST_COUNTRY_CODE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term<'a> {
    /// The source or the destination.
    Number(&'a [u8]),
    SupplierId(&'a [u8]),
    Customer(&'a [u8]),
    /// One that has had the message.
    Supplier(&'a [u8]),
    Ended(State),
    /// Every message has it.
    Any,
}

impl Term<'_> {
    /// So many messages share it that the index only says which spans have it.
    pub fn is_broad(self) -> bool {
        !matches!(self, Self::Number(_) | Self::SupplierId(_))
    }

    /// The same for terms that are alike. The stored index depends on it: it must never change.
    pub fn key(self) -> u32 {
        let (kind, bytes): (u64, &[u8]) = match self {
            Self::Number(number) => {
                let digits = normalise(number);
                (0, &digits[digits.len().saturating_sub(SHARED_DIGITS)..])
            }
            Self::SupplierId(id) => (1, without_zeros(id)),
            Self::Customer(name) => (2, name),
            Self::Supplier(name) => (3, name),
            Self::Any => (4, &[]),
            Self::Ended(state) => (5 + state as u64, &[]),
        };
        let mix = |sum: u64, word: &[u8]| {
            // The bit that is set makes a letter small.
            let word = word.iter().fold(0, |word, byte| word << 8 | u64::from(byte | 0x20));
            (sum.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        };
        let sum = bytes.chunks(8).fold(mix(!kind, &[]), mix);
        (mix(sum, &[]) >> 32) as u32
    }

    pub fn is_like(self, other: Term) -> bool {
        match (self, other) {
            (Term::Number(one), Term::Number(other)) => is_same_number(one, other),
            (Term::SupplierId(one), Term::SupplierId(other)) => {
                without_zeros(one).eq_ignore_ascii_case(without_zeros(other))
            }
            _ => self == other,
        }
    }
}

/// Either may be national, unless it starts with `+` or `00`.
pub fn is_same_number(one: &[u8], other: &[u8]) -> bool {
    let is_national_of = |national: &[u8], whole: &[u8]| {
        let digits = national.strip_prefix(b"0").unwrap_or(national);
        let code = normalise(whole).strip_suffix(digits);
        digits.len() >= SHARED_DIGITS
            && normalise(national) == national
            && code.is_some_and(|code| code.len() <= LONGEST_COUNTRY_CODE)
    };
    normalise(one) == normalise(other) || is_national_of(one, other) || is_national_of(other, one)
}

fn without_zeros(id: &[u8]) -> &[u8] {
    &id[id.iter().take_while(|byte| **byte == b'0').count()..]
}

/// Every message passes through here, so it reads the fields in place, by their numbers in `Event`.
pub fn visit_terms<'a>(entry: Entry<'a>, mut visit: impl FnMut(Term<'a>)) {
    match entry.mark {
        Mark::Accepted => visit(Term::Any),
        Mark::Sent | Mark::Taken | Mark::Rerouted | Mark::Ended => {}
        _ => return,
    }
    let mut body = entry.body();
    while let Some((field, number, bytes)) = next_field(&mut body) {
        match (entry.mark, field) {
            (Mark::Sent | Mark::Taken, 16) if bytes.is_empty() => {}
            (Mark::Sent | Mark::Taken, 16) => visit(Term::SupplierId(bytes)),
            (Mark::Sent | Mark::Taken, _) => return,
            (Mark::Accepted, 8 | 9) if bytes.last().is_some_and(u8::is_ascii_digit) => {
                visit(Term::Number(bytes));
            }
            (_, 6) => visit(Term::Customer(bytes)),
            (Mark::Accepted | Mark::Rerouted, 7) => visit(Term::Supplier(bytes)),
            (Mark::Ended, 11) => {
                visit(Term::Ended(State::try_from(number as i32).unwrap_or_default()));
            }
            _ => {}
        }
    }
}

pub fn has_any(entry: Entry, wanted: &[Term]) -> bool {
    let mut has = false;
    visit_terms(entry, |term| has |= wanted.iter().any(|it| it.is_like(term)));
    has
}

/// Its number, and its value or its bytes. An event's entry has no other kinds of field.
fn next_field<'a>(body: &mut &'a [u8]) -> Option<(u64, u64, &'a [u8])> {
    const HAS_LENGTH: u64 = 2;
    let mut varint = || match body.split_first()? {
        (&small @ ..0x80, rest) => {
            *body = rest;
            Some(u64::from(small))
        }
        _ => decode_varint(body).ok(),
    };
    let (key, number) = (varint()?, varint()?);
    let length = if key & 7 == HAS_LENGTH { number.try_into().ok()? } else { 0 };
    Some((key >> 3, number, body.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_number_are_alike_and_share_a_key() {
        for (one, other, is_alike) in [
            ("447700900123", "+447700900123", true),
            ("00447700900123", "+447700900123", true),
            ("07700900123", "+447700900123", true),
            ("2025550123", "12025550123", true),
            ("70123", "70123", true),
            ("+7700900123", "447700900123", false),
            ("337700900123", "447700900123", false),
            ("0900123", "447700900123", false),
            ("70123", "4470123", false),
        ] {
            let [a, b] = [one, other].map(|it| Term::Number(it.as_bytes()));
            assert_eq!([a.is_like(b), b.is_like(a)], [is_alike; 2], "{one} {other}");
            assert!(!is_alike || a.key() == b.key());
        }
    }

    #[test]
    fn ids_that_count_up_spread_over_the_bits_that_the_index_keeps() {
        let spellings: [fn(u32) -> String; 2] = [|it| it.to_string(), |it| format!("{it:016x}")];
        for spell in spellings {
            let keys = (0..20_000).map(|it| Term::SupplierId(spell(it).as_bytes()).key() >> 8);
            assert!(std::collections::BTreeSet::from_iter(keys).len() > 19_900);
        }
    }
}
