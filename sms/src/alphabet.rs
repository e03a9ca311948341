//! What a `data_coding` value says about a body, and how much of such a body fits one SMS.

use crate::{SMS_OCTETS, gsm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alphabet {
    /// GSM 03.38, one septet per byte.
    Gsm7,
    Ascii,
    Latin1,
    /// In practice UTF-16BE: handsets show surrogate pairs.
    Ucs2,
    /// Octets that we carry without reading, which includes text in the rarer codings.
    Binary,
}

impl Alphabet {
    /// Values up to 0x0F are SMPP's own; the rest are GSM 03.38 coding schemes, whose bits mean
    /// something else (0x11 is GSM text of class 1, not ASCII).
    pub fn of(data_coding: u8) -> Self {
        const COMPRESSED: u8 = 0x20;
        match data_coding {
            0x00 => Self::Gsm7,
            0x01 => Self::Ascii,
            0x03 => Self::Latin1,
            0x08 => Self::Ucs2,
            0x02 | 0x04..=0x07 | 0x09..=0x0F => Self::Binary,
            0x10..=0x7F if data_coding & COMPRESSED != 0 => Self::Binary,
            0x10..=0x7F => match data_coding & 0x0C {
                0x04 => Self::Binary,
                0x08 => Self::Ucs2,
                _ => Self::Gsm7,
            },
            // Reserved groups, which 03.38 reads as the default alphabet, then message waiting.
            0x80..=0xDF => Self::Gsm7,
            0xE0..=0xEF => Self::Ucs2,
            0xF0..=0xFF if data_coding & 0x04 != 0 => Self::Binary,
            0xF0..=0xFF => Self::Gsm7,
        }
    }

    /// The plain value for this alphabet, with no message class.
    pub fn data_coding(self) -> u8 {
        match self {
            Self::Gsm7 => 0x00,
            Self::Ascii => 0x01,
            Self::Latin1 => 0x03,
            Self::Binary => 0x04,
            Self::Ucs2 => 0x08,
        }
    }

    /// The bytes of body that fit one SMS beside a header, or `None` if the header alone does not.
    pub(crate) fn room(self, header_len: usize) -> Option<usize> {
        let octets = SMS_OCTETS.checked_sub(header_len)?;
        Some(match self {
            // The SMSC packs these into septets.
            Self::Gsm7 | Self::Ascii => octets * 8 / 7,
            Self::Ucs2 => octets & !1,
            Self::Latin1 | Self::Binary => octets,
        })
    }

    /// The length of `body` without a character that it begins and does not end.
    pub(crate) fn whole_len(self, body: &[u8]) -> usize {
        match self {
            // An escape may itself be escaped, so only an odd run leaves a pair open.
            Self::Gsm7 => {
                body.len() - body.iter().rev().take_while(|&&it| it == gsm::ESCAPE).count() % 2
            }
            Self::Ucs2 => match &body[..body.len() & !1] {
                [whole @ .., 0xD8..=0xDB, _] | whole => whole.len(),
            },
            _ => body.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Alphabet::{self, *};

    #[test]
    fn each_alphabet_is_found_by_its_own_data_coding() {
        for alphabet in [Gsm7, Ascii, Latin1, Ucs2, Binary] {
            assert_eq!(Alphabet::of(alphabet.data_coding()), alphabet);
        }
    }

    #[test]
    fn high_values_are_gsm_coding_schemes() {
        for (expected, values) in [
            (Gsm7, [0x10, 0x11, 0x13, 0xC8, 0xF0, 0xF1]),
            (Ucs2, [0x18, 0x19, 0x1B, 0x48, 0xE0, 0xE8]),
            (Binary, [0x14, 0x16, 0x20, 0x38, 0xF5, 0xF6]),
        ] {
            assert_eq!(values.map(Alphabet::of), [expected; 6]);
        }
    }

    #[test]
    fn room_shrinks_with_the_header() {
        let rooms = |alphabet: Alphabet| [0, 6, 7, 9].map(|len| alphabet.room(len).unwrap());
        assert_eq!(rooms(Gsm7), [160, 153, 152, 149]);
        assert_eq!(rooms(Latin1), [140, 134, 133, 131]);
        assert_eq!(rooms(Ucs2).map(|bytes| bytes / 2), [70, 67, 66, 65]);
        assert_eq!(Binary.room(141), None);
    }
}
