//! The GSM 03.38 character tables.

/// Says that the next septet comes from the extension table.
pub(crate) const ESCAPE: u8 = 0x1B;

/// A main table and its extension. A national language replaces either or both.
pub(crate) struct Tables {
    /// Holds a space at [`ESCAPE`], which is how an escape that leads nowhere is shown.
    main: [char; 128],
    extension: &'static [(u8, char)],
}

#[rustfmt::skip]
pub(crate) static DEFAULT: Tables = Tables {
    main: [
        '@', '£', '$', '¥', 'è', 'é', 'ù', 'ì', 'ò', 'Ç', '\n', 'Ø', 'ø', '\r', 'Å', 'å',
        'Δ', '_', 'Φ', 'Γ', 'Λ', 'Ω', 'Π', 'Ψ', 'Σ', 'Θ', 'Ξ', ' ', 'Æ', 'æ', 'ß', 'É',
        ' ', '!', '"', '#', '¤', '%', '&', '\'', '(', ')', '*', '+', ',', '-', '.', '/',
        '0', '1', '2', '3', '4', '5', '6', '7', '8', '9', ':', ';', '<', '=', '>', '?',
        '¡', 'A', 'B', 'C', 'D', 'E', 'F', 'G', 'H', 'I', 'J', 'K', 'L', 'M', 'N', 'O',
        'P', 'Q', 'R', 'S', 'T', 'U', 'V', 'W', 'X', 'Y', 'Z', 'Ä', 'Ö', 'Ñ', 'Ü', '§',
        '¿', 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k', 'l', 'm', 'n', 'o',
        'p', 'q', 'r', 's', 't', 'u', 'v', 'w', 'x', 'y', 'z', 'ä', 'ö', 'ñ', 'ü', 'à',
    ],
    extension: &[
        (0x0A, '\x0C'), (0x14, '^'), (0x28, '{'), (0x29, '}'), (0x2F, '\\'),
        (0x3C, '['), (0x3D, '~'), (0x3E, ']'), (0x40, '|'), (0x65, '€'),
    ],
};

impl Tables {
    /// Unpacked septets, or `None` if a character is in neither table.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let mut septets = Vec::with_capacity(text.len());
        for character in text.chars() {
            if let Some(septet) = self.find(character) {
                septets.push(septet);
            } else {
                let &(septet, _) = self.extension.iter().find(|entry| entry.1 == character)?;
                septets.extend([ESCAPE, septet]);
            }
        }
        Some(septets)
    }

    pub(crate) fn decode(&self, septets: &[u8]) -> String {
        let mut text = String::with_capacity(septets.len());
        let mut septets = septets.iter().copied();
        while let Some(septet) = septets.next() {
            text.push(match septet {
                ESCAPE => self.extended(septets.next().unwrap_or(ESCAPE)),
                _ => self.plain(septet),
            });
        }
        text
    }

    fn find(&self, character: char) -> Option<u8> {
        // Letters, digits and most punctuation sit where ASCII has them.
        if self.main.get(character as usize) == Some(&character) {
            return Some(character as u8);
        }
        (0..128).find(|&septet| self.plain(septet) == character)
    }

    fn plain(&self, septet: u8) -> char {
        self.main.get(usize::from(septet)).copied().unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    /// 03.38 shows the main table's character where the extension has none.
    fn extended(&self, septet: u8) -> char {
        let entry = self.extension.iter().find(|entry| entry.0 == septet);
        entry.map_or_else(|| self.plain(septet), |entry| entry.1)
    }
}
