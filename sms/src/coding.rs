//! What a `data_coding` says beside the alphabet: a message class, or that messages are waiting.

use crate::Alphabet;

/// The highest of SMPP's own values. Those above are GSM coding schemes.
pub const LAST_PLAIN: u8 = 0x0F;

/// The two ways to write a message class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassForm {
    /// From 0x10.
    General,
    /// From 0xF0. It has no UCS-2.
    Short,
}

/// The value that says the same of a text in another alphabet, or `None` if there is none.
pub fn with_alphabet(data_coding: u8, alphabet: Alphabet) -> Option<u8> {
    Some(match (data_coding, alphabet) {
        _ if Alphabet::of(data_coding) == alphabet => data_coding,
        (..=LAST_PLAIN | 0x80..=0xBF, _) => alphabet.data_coding(),
        (0x10..=0x7F, Alphabet::Gsm7 | Alphabet::Ucs2) => {
            data_coding & !0x0C | alphabet.data_coding()
        }
        (0xE0..=0xEF, Alphabet::Gsm7) => 0xD0 | data_coding & 0x0F,
        (0xC0..=0xDF, Alphabet::Ucs2) => 0xE0 | data_coding & 0x0F,
        (0xF0.., Alphabet::Ucs2) => 0x18 | data_coding & 0x03,
        _ => return None,
    })
}

/// Leaves alone a value that has no class, or that the form cannot express.
pub fn in_form(data_coding: u8, form: ClassForm) -> u8 {
    match (data_coding, form) {
        (0x10..=0x17, ClassForm::Short) => 0xF0 | data_coding & 0x07,
        (0xF0.., ClassForm::General) => 0x10 | data_coding & 0x07,
        _ => data_coding,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Alphabet::{Ascii, Binary, Gsm7, Latin1, Ucs2};

    #[test]
    fn a_changed_value_names_the_alphabet_that_was_asked_for() {
        for value in (0..=255).filter(|value| Alphabet::of(*value) != Binary) {
            for alphabet in [Gsm7, Ucs2, Latin1, Ascii] {
                match with_alphabet(value, alphabet) {
                    Some(changed) => assert_eq!(Alphabet::of(changed), alphabet, "{value:#X}"),
                    None => assert!(matches!(alphabet, Latin1 | Ascii), "{value:#X}"),
                }
            }
        }
    }

    #[test]
    fn the_form_of_a_class_never_changes_the_alphabet() {
        for value in 0..=255 {
            for form in [ClassForm::General, ClassForm::Short] {
                assert_eq!(Alphabet::of(in_form(value, form)), Alphabet::of(value), "{value:#X}");
            }
        }
    }
}
