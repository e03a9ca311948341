//! Message ids: 48 bits of time, then 80 that start at random and count up.

use std::fmt;

use stream::Timestamp;

use crate::records::Id;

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
}

impl Id {
    pub fn key(self) -> [u8; 16] {
        (u128::from(self.high) << 64 | u128::from(self.low)).to_be_bytes()
    }

    /// The form that customers see.
    pub fn hex(self) -> [u8; 32] {
        let mut digits = [0; 32];
        hex::encode_to_slice(self.key(), &mut digits).expect("two digits for each byte");
        digits
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        Self::from_utf8_lossy(&id.hex()).into_owned()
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
    fn ids_of_one_millisecond_differ() {
        let mut ids = Ids::default();
        assert_ne!(ids.next(Timestamp(1)), ids.next(Timestamp(1)));
    }
}
