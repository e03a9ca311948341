//! The GSM 7-bit alphabet (03.38, now 3GPP TS 23.038), one septet to a byte.

pub mod packing;
mod tables;

use tables::{LOCKING, SINGLE, Table};

use crate::udh::{Elements, LOCKING_SHIFT, SINGLE_SHIFT};

/// Says that the next septet comes from the extension table.
pub(crate) const ESCAPE: u8 = 0x1B;

/// A main table and its extension, each named by its national language identifier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tables {
    pub locking: u8,
    pub single: u8,
}

impl Tables {
    /// Those that a part's header elements select.
    pub fn of(elements: &[u8]) -> Self {
        Elements(elements).fold(Self::default(), |tables, element| match *element {
            [LOCKING_SHIFT, _, locking] => Self { locking, ..tables },
            [SINGLE_SHIFT, _, single] => Self { single, ..tables },
            _ => tables,
        })
    }

    /// `None` if a character is in neither table.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let (main, extension) = self.both();
        let mut septets = Vec::with_capacity(text.len());
        for character in text.chars() {
            match find(main, character) {
                Some(septet) => septets.push(septet),
                None => septets.extend([ESCAPE, find(extension, character)?]),
            }
        }
        Some(septets)
    }

    /// A byte that stands for no character becomes U+FFFD.
    pub fn decode(self, septets: &[u8]) -> String {
        let (main, extension) = self.both();
        let at = |table: &Table, septet: u8| *table.get(usize::from(septet))?;
        let mut text = String::with_capacity(septets.len());
        let mut septets = septets.iter().copied();
        while let Some(septet) = septets.next() {
            // 23.038 shows a space for an escape that leads nowhere, and the main table's
            // character where the extension has none.
            let character = match septet {
                ESCAPE => match septets.next() {
                    None | Some(ESCAPE) => Some(' '),
                    Some(septet) => at(extension, septet).or(at(main, septet)),
                },
                _ => at(main, septet),
            };
            text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        text
    }

    /// A handset ignores an identifier that names no table.
    fn both(self) -> (&'static Table, &'static Table) {
        let pick = |tables: &'static [Option<Table>], language: u8| {
            let national = tables.get(usize::from(language)).and_then(Option::as_ref);
            national.or(tables[0].as_ref()).expect("the default tables exist")
        };
        (pick(&LOCKING, self.locking), pick(&SINGLE, self.single))
    }
}

fn find(table: &Table, character: char) -> Option<u8> {
    // Letters, digits and most punctuation sit where ASCII has them.
    if table.get(character as usize) == Some(&Some(character)) {
        return Some(character as u8);
    }
    table.iter().position(|entry| *entry == Some(character)).map(|septet| septet as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_of_every_pair_of_tables_survives_encoding() {
        let languages = || 0..tables::LANGUAGES as u8;
        for tables in languages()
            .flat_map(|locking| languages().map(move |single| Tables { locking, single }))
        {
            let (main, extension) = tables.both();
            let text: String = main.iter().chain(extension).flatten().collect();
            assert_eq!(tables.decode(&tables.encode(&text).unwrap()), text, "{tables:?}");
        }
    }

    #[test]
    fn header_elements_select_the_tables() {
        let read = |elements: &[u8], septets: &[u8]| Tables::of(elements).decode(septets);
        assert_eq!(read(b"", b"\x1B\x73\x07"), "sì");
        assert_eq!(read(b"\x24\x01\x01", b"\x1B\x73\x07"), "şì");
        assert_eq!(read(b"\x25\x01\x01", b"\x1B\x73\x07"), "sı");
        assert_eq!(
            read(b"\x70\x00\x25\x01\x06\x24\x01\x06", b"\x2F\x42\x4C\x5F\x27\x59\x1B\x19"),
            "नमस्ते।"
        );
    }

    #[test]
    fn an_identifier_that_names_no_table_is_ignored() {
        assert_eq!(Tables { locking: 2, single: 200 }.decode(b"\x00\x1B\x65"), "@€");
    }
}
