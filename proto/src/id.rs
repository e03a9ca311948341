//! Message ids: 48 bits of time, a tag of 16, then 64 that start at random and count up.

use std::fmt;

use stream::Timestamp;

use crate::records::Id;

const DASHES: [usize; 4] = [8, 13, 18, 23];

/// Makes ids that sort by time, so that rows keyed by them are written in order.
pub struct Ids {
    tag: u16,
    counter: u64,
}

impl Default for Ids {
    fn default() -> Self {
        Self { tag: fastrand::u16(..), counter: fastrand::u64(..) }
    }
}

impl Ids {
    pub fn next(&mut self, now: Timestamp) -> Id {
        self.counter = self.counter.wrapping_add(1);
        Id { high: now.0 << 16 | u64::from(self.tag), low: self.counter }
    }

    /// An id to give to a customer. Its tag is a checksum, which [`Id::may_be_of`] tests.
    pub fn next_for(&mut self, customer: &str, now: Timestamp) -> Id {
        self.next(now).tagged_for(customer)
    }

    /// As `next_for`, but one that has the fixed bits of a version 4 UUID. It takes 16 tries or so.
    pub fn next_uuid_for(&mut self, customer: &str, now: Timestamp) -> Id {
        self.counter = self.counter & u64::MAX >> 3 | 1 << 63;
        loop {
            let id = self.next_for(customer, now);
            if id.high >> 12 & 0xF == 4 {
                return id;
            }
        }
    }
}

impl Id {
    /// The reverse of `hex` or `uuid`, in either letter case.
    pub fn parse(digits: &[u8]) -> Option<Self> {
        if digits.len() == 36 && DASHES.iter().all(|at| digits[*at] == b'-') {
            return Self::parse(&Vec::from_iter(digits.iter().copied().filter(|it| *it != b'-')));
        }
        let (high, low) = digits.split_at_checked(16).filter(|_| digits.len() == 32)?;
        Some(Self { high: parse_hex(high)?, low: parse_hex(low)? })
    }

    /// What the eight digits of a short id say of `low`.
    pub fn parse_short(digits: &[u8]) -> Option<u32> {
        parse_hex(digits).filter(|_| digits.len() == 8).map(|low| low as u32)
    }

    pub fn time(self) -> Timestamp {
        Timestamp(self.high >> 16)
    }

    /// False for all but 1 in 65,536 of the ids that are mistyped or another customer's. Anyone can
    /// make an id that passes, so this grants nothing.
    pub fn may_be_of(self, customer: &str) -> bool {
        self == self.tagged_for(customer)
    }

    /// Ids that are out depend on this sum: it must never change.
    fn tagged_for(self, customer: &str) -> Self {
        let mix = |sum: u64, word: u64| {
            let product = (sum ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            product ^ product >> 29
        };
        let words = customer.bytes().map(u64::from).chain([self.time().0, self.low, 0]);
        Self { high: self.high & !0xFFFF | words.fold(0, mix) >> 48, ..self }
    }

    pub fn key(self) -> [u8; 16] {
        (u128::from(self.high) << 64 | u128::from(self.low)).to_be_bytes()
    }

    /// The form that customers see.
    pub fn hex(self) -> [u8; 32] {
        let mut digits = [0; 32];
        hex::encode_to_slice(self.key(), &mut digits).expect("two digits for each byte");
        digits
    }

    /// The same digits, with the dashes of a UUID.
    pub fn uuid(self) -> String {
        let mut text = String::from(self);
        DASHES.into_iter().for_each(|at| text.insert(at, '-'));
        text
    }
}

/// Every event's id passes through here, and a table spares it a guess at each digit.
fn parse_hex(digits: &[u8]) -> Option<u64> {
    const NO_DIGIT: u8 = 0xFF;
    const VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([NO_DIGIT; 256], 0);
        while byte < values.len() {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    digits.iter().try_fold(0, |number, digit| {
        let value = VALUES[usize::from(*digit)];
        (value != NO_DIGIT).then(|| number << 4 | u64::from(value))
    })
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        Self::from_utf8(id.hex().into()).expect("hex digits are ASCII")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_source_sort_by_time_as_keys_and_as_text() {
        let early = Ids::default().next(Timestamp(0x01FF));
        let late = Ids::default().next(Timestamp(0x0200));
        assert!(early.key() < late.key());
        assert!(early.hex() < late.hex());
        assert!(late.to_string().starts_with("000000000200"));
    }

    #[test]
    fn only_thirty_two_hex_digits_are_an_id() {
        let id = Ids::default().next(Timestamp(1_800_000_000_000));
        assert_eq!(Id::parse(&id.hex()), Some(id));
        assert_eq!(Id::parse(&id.hex().to_ascii_uppercase()), Some(id));
        assert_eq!(Id::parse_short(&id.hex()[24..]), Some(id.low as u32));
        for bad in ["", "7", &"0".repeat(31), &"0".repeat(33), &"+1".repeat(16), &"é".repeat(16)] {
            assert_eq!((Id::parse(bad.as_bytes()), Id::parse_short(bad.as_bytes())), (None, None));
        }
    }

    #[test]
    fn an_id_with_a_wrong_digit_or_of_another_customer_fails_its_checksum() {
        let id = Ids { tag: 0, counter: 7 }.next_for("acme", Timestamp(1_800_000_000_000));
        assert!(id.may_be_of("acme") && !id.may_be_of("acmf") && !id.may_be_of(""));
        for (at, digit) in (0..32).flat_map(|at| b"0123456789abcdef".map(|digit| (at, digit))) {
            let mut digits = id.hex();
            digits[at] = digit;
            assert_eq!(Id::parse(&digits).unwrap().may_be_of("acme"), digits == id.hex());
        }
    }

    #[test]
    fn an_id_can_be_a_version_4_uuid_and_is_read_with_its_dashes() {
        let mut ids = Ids { tag: 0, counter: u64::MAX };
        for _ in 0..100 {
            let id = ids.next_uuid_for("acme", Timestamp(1_800_000_000_000));
            let text = id.uuid();
            assert!(&text[13..15] == "-4" && matches!(&text[18..20], "-8" | "-9" | "-a"), "{text}");
            assert!(Id::parse(text.as_bytes()) == Some(id) && id.may_be_of("acme"));
        }
        assert_eq!(Id::parse(&[b'-'; 36]), None);
    }

    #[test]
    fn ids_of_one_millisecond_differ() {
        let mut ids = Ids::default();
        assert_ne!(ids.next(Timestamp(1)), ids.next(Timestamp(1)));
    }
}
