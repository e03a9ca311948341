//! Between Unicode text and message bodies.

use bytes::Bytes;

use crate::gsm::Tables;
use crate::{Alphabet, Segment, TooLong, split};

/// Unpacked GSM 03.38 if every character is in it, else UTF-16BE. Nothing is ever replaced.
pub fn encode(text: &str) -> (Alphabet, Vec<u8>) {
    match encode_in(Alphabet::Gsm7, text) {
        Some(septets) => (Alphabet::Gsm7, septets),
        None => (Alphabet::Ucs2, utf16(text)),
    }
}

/// `None` if the alphabet lacks one of the characters.
pub fn encode_in(alphabet: Alphabet, text: &str) -> Option<Vec<u8>> {
    match alphabet {
        Alphabet::Gsm7 => Tables::default().encode(text),
        Alphabet::Ascii => text.is_ascii().then(|| text.into()),
        Alphabet::Latin1 => text.chars().map(|character| character.try_into().ok()).collect(),
        Alphabet::Ucs2 => Some(utf16(text)),
        Alphabet::Binary => None,
    }
}

/// A text as the parts that the common peer would be sent.
pub fn compose(text: &str) -> Result<(Alphabet, Vec<Segment>), TooLong> {
    let (alphabet, body) = encode(text);
    Ok((alphabet, split(alphabet, vec![Segment::plain(body)])?))
}

/// The text of a body that has no header. Bytes that mean nothing become U+FFFD. `None` for binary.
pub fn decode(alphabet: Alphabet, body: &[u8]) -> Option<String> {
    decode_with(alphabet, Tables::default(), body)
}

/// The text of each of a run of consecutive parts, read with its own national tables. A character
/// that a peer cut in two goes to the later part.
pub fn decode_parts(alphabet: Alphabet, segments: &[Segment]) -> Option<Vec<String>> {
    let mut begun = Bytes::new();
    let texts = segments.iter().zip(1..).map(|(Segment { elements, body }, number)| {
        let mut body =
            if begun.is_empty() { body.clone() } else { [&begun[..], body].concat().into() };
        if number < segments.len() {
            begun = body.split_off(alphabet.whole_len(&body));
        }
        decode_with(alphabet, Tables::of(elements), &body)
    });
    texts.collect()
}

/// The text of a message. `None` for binary.
pub fn decode_message(alphabet: Alphabet, segments: &[Segment]) -> Option<String> {
    decode_parts(alphabet, segments).map(String::from_iter)
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn decode_with(alphabet: Alphabet, tables: Tables, body: &[u8]) -> Option<String> {
    const UNKNOWN: char = char::REPLACEMENT_CHARACTER;
    Some(match alphabet {
        Alphabet::Gsm7 => tables.decode(body),
        Alphabet::Ascii => {
            body.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { UNKNOWN }).collect()
        }
        Alphabet::Latin1 => body.iter().copied().map(char::from).collect(),
        Alphabet::Ucs2 => {
            let (units, odd_byte) = body.as_chunks();
            char::decode_utf16(units.iter().copied().map(u16::from_be_bytes))
                .map(|character| character.unwrap_or(UNKNOWN))
                .chain(odd_byte.iter().map(|_| UNKNOWN))
                .collect()
        }
        Alphabet::Binary => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
        for at in 0..=6 {
            let (head, tail) = b"\x00a\xD8\x3D\xDE\x00".split_at(at);
            let segments = [head, b"", tail].map(Segment::plain);
            assert_eq!(decode_message(Alphabet::Ucs2, &segments).unwrap(), "a😀");
        }
    }

    #[test]
    fn each_part_is_read_with_its_own_national_tables() {
        let turkish = Segment {
            elements: Bytes::from_static(b"\x24\x01\x01"),
            body: Bytes::from_static(b"\x1B\x73"),
        };
        let plain = Segment::plain(turkish.body.clone());
        assert_eq!(decode_message(Alphabet::Gsm7, &[turkish, plain]).unwrap(), "şs");
    }
}
