//! Between Unicode text and message bodies.

use crate::{Alphabet, Segment, gsm, join};

/// Unpacked GSM 03.38 if every character is in it, else UTF-16BE. Nothing is ever replaced.
pub fn encode(text: &str) -> (Alphabet, Vec<u8>) {
    match gsm::DEFAULT.encode(text) {
        Some(septets) => (Alphabet::Gsm7, septets),
        None => (Alphabet::Ucs2, text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    }
}

/// The text of a whole body, for showing: bytes that mean nothing become U+FFFD.
/// `None` for binary.
pub fn decode(alphabet: Alphabet, body: &[u8]) -> Option<String> {
    Some(match alphabet {
        Alphabet::Gsm7 => gsm::DEFAULT.decode(body),
        Alphabet::Ascii => String::from_utf8_lossy(body).into_owned(),
        Alphabet::Latin1 => body.iter().copied().map(char::from).collect(),
        Alphabet::Ucs2 => {
            let (units, odd_byte) = body.as_chunks();
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes))
                .map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER))
                .chain(odd_byte.iter().map(|_| char::REPLACEMENT_CHARACTER))
                .collect()
        }
        Alphabet::Binary => return None,
    })
}

/// The text of a message. Bodies are joined first, since a peer may have cut inside a character.
/// `None` for binary, and under a national shift, which the default tables would misread.
pub fn decode_message(alphabet: Alphabet, segments: &[Segment]) -> Option<String> {
    if alphabet == Alphabet::Gsm7 && segments.iter().any(Segment::has_national_shift) {
        return None;
    }
    decode(alphabet, &join(segments))
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytes::Bytes;

    #[test]
    fn gsm_text_is_encoded_unpacked_with_escapes() {
        assert_eq!(encode("@£ a_€"), (Alphabet::Gsm7, b"\x00\x01 a\x11\x1B\x65".to_vec()));
    }

    #[test]
    fn one_character_outside_gsm_makes_it_all_utf16() {
        assert_eq!(encode("a😀"), (Alphabet::Ucs2, b"\x00a\xD8\x3D\xDE\x00".to_vec()));
        assert_eq!(encode("`").0, Alphabet::Ucs2);
        assert_eq!(encode("\x1B").0, Alphabet::Ucs2);
    }

    #[test]
    fn every_character_survives_encoding() {
        let mut in_gsm = 0;
        for character in '\0'..='\u{2FFF}' {
            let text = character.to_string();
            let (alphabet, body) = encode(&text);
            in_gsm += usize::from(alphabet == Alphabet::Gsm7);
            assert_eq!(decode(alphabet, &body), Some(text));
        }
        assert_eq!(in_gsm, 127 + 10);
    }

    #[test]
    fn broken_bodies_still_decode() {
        assert_eq!(decode(Alphabet::Gsm7, b"\x1BA\x80\x1B").unwrap(), "A\u{FFFD} ");
        assert_eq!(decode(Alphabet::Ucs2, b"\xD8\x3D\x00a\x00").unwrap(), "\u{FFFD}a\u{FFFD}");
    }

    #[test]
    fn latin1_is_text_and_binary_is_not() {
        assert_eq!(decode(Alphabet::Latin1, b"\x40\xA3").unwrap(), "@£");
        assert_eq!(decode(Alphabet::Binary, b"Hi"), None);
    }

    #[test]
    fn a_character_cut_between_parts_is_whole_in_the_message() {
        let segments = [Segment::plain(&b"5\x1B"[..]), Segment::plain(&b"\x65"[..])];
        assert_eq!(decode_message(Alphabet::Gsm7, &segments).unwrap(), "5€");
    }

    #[test]
    fn a_national_shift_is_never_read_with_the_default_tables() {
        let turkish = Segment {
            elements: Bytes::from_static(b"\x24\x01\x01"),
            body: Bytes::from_static(b"\x1B\x73"),
        };
        assert_eq!(decode_message(Alphabet::Gsm7, &[turkish]), None);
    }
}
