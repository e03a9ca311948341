//! Cutting a message into parts that fit on the air, and joining their bodies.

use std::ops::Range;

use bytes::Bytes;

use crate::udh::{self, Elements};
use crate::{Alphabet, Method, SMS_OCTETS, Segment, Shape};

/// The concatenation header counts parts in one byte.
pub const MAX_PARTS: usize = 255;
/// This many bytes of elements and body fit one SMS, whatever alphabet they are converted to.
pub const NEVER_SPLIT: usize = SMS_OCTETS / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the message does not fit {MAX_PARTS} parts")]
pub struct TooLong;

/// The parts to send to the common peer. Segments that already fit come back unchanged.
pub fn split(alphabet: Alphabet, segments: Vec<Segment>) -> Result<Vec<Segment>, TooLong> {
    let shape = Shape::default();
    if shape.holds(alphabet, segments.iter().map(|it| (&it.elements[..], &it.body[..]))) {
        return Ok(segments);
    }
    shape.cut(alphabet, &segments)
}

/// How many parts [`split`] would make of a message that came in one segment.
pub fn count(alphabet: Alphabet, segment: &Segment) -> Result<usize, TooLong> {
    let shape = Shape::default();
    if shape.fits_alone(alphabet, &segment.elements, &segment.body) {
        return Ok(1);
    }
    Whole::of(std::slice::from_ref(segment))?.cut(alphabet, shape, |_, _| {})
}

impl Shape {
    /// Whether parts, each given as its elements and body, can be sent as they are.
    pub fn holds<'a>(
        self,
        alphabet: Alphabet,
        mut parts: impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> bool {
        match (parts.len(), self.method) {
            (..=1, Method::Payload) => parts.all(|(elements, body)| {
                let segment =
                    || Segment { elements: elements.to_vec().into(), body: body.to_vec().into() };
                self.fits_alone(alphabet, elements, body)
                    || count(alphabet, &segment()).is_ok_and(|count| count <= self.max_parts)
            }),
            (..=1, _) => parts.all(|(elements, body)| self.fits_alone(alphabet, elements, body)),
            (_, Method::Payload) => false,
            (count, _) => {
                count <= self.max_parts
                    && parts.all(|(elements, body)| self.fits_as_part(alphabet, elements, body))
            }
        }
    }

    /// Joins the bodies and cuts them anew, between characters. Ports and national shifts go on
    /// every part, and other elements on the first.
    pub fn cut(self, alphabet: Alphabet, segments: &[Segment]) -> Result<Vec<Segment>, TooLong> {
        let whole = Whole::of(segments)?;
        if self.method == Method::Payload {
            // The peer does the cutting, but the limit on parts still holds.
            whole.cut(
                alphabet,
                Self { max_parts: self.max_parts, ..Self::default() },
                |_, _| {},
            )?;
            return Ok(vec![Segment { elements: whole.first_elements, body: whole.body }]);
        }
        let mut parts = Vec::new();
        whole.cut(alphabet, self, |elements, range| {
            parts.push(Segment { elements: elements.clone(), body: whole.body.slice(range) });
        })?;
        Ok(parts)
    }
}

/// The bodies end to end. A lone body is not copied.
pub fn join(segments: &[Segment]) -> Bytes {
    if let [only] = segments {
        return only.body.clone();
    }
    let mut body = Vec::with_capacity(segments.iter().map(|segment| segment.body.len()).sum());
    for segment in segments {
        body.extend_from_slice(&segment.body);
    }
    body.into()
}

/// A message with its old boundaries forgotten.
struct Whole {
    first_elements: Bytes,
    later_elements: Bytes,
    body: Bytes,
}

impl Whole {
    fn of(segments: &[Segment]) -> Result<Self, TooLong> {
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for element in segments.iter().flat_map(|segment| Elements(&segment.elements)) {
            if Elements(&first).any(|seen| seen == element) {
                continue;
            }
            first.extend_from_slice(element);
            if first.len() >= SMS_OCTETS {
                return Err(TooLong);
            }
            if udh::belongs_on_every_part(element) {
                later.extend_from_slice(element);
            }
        }
        Ok(Self {
            first_elements: first.into(),
            later_elements: later.into(),
            body: join(segments),
        })
    }

    /// Gives `part` each part's elements and stretch of the body, and returns how many there were.
    fn cut(
        &self,
        alphabet: Alphabet,
        shape: Shape,
        mut part: impl FnMut(&Bytes, Range<usize>),
    ) -> Result<usize, TooLong> {
        if shape.fits_alone(alphabet, &self.first_elements, &self.body) {
            part(&self.first_elements, 0..self.body.len());
            return Ok(1);
        }
        let mut start = 0;
        for index in 1..=shape.max_parts {
            let elements = if index == 1 { &self.first_elements } else { &self.later_elements };
            let end = start
                + shape.longest_part(alphabet, elements, &self.body[start..]).ok_or(TooLong)?;
            part(elements, start..end);
            if end == self.body.len() {
                return Ok(index);
            }
            start = end;
        }
        Err(TooLong)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Alphabet::{Ascii, Binary, Gsm7, Latin1, Ucs2};
    use crate::{Concat, text};

    const PORTS: &[u8] = b"\x05\x04\x0B\x84\x23\xF0";
    const SHIFT: &[u8] = b"\x24\x01\x01";
    const UNKNOWN: &[u8] = b"\x70\x02\xAA\xBB";

    fn letters(elements: &[u8], len: usize) -> Segment {
        Segment { elements: elements.to_vec().into(), body: vec![b'a'; len].into() }
    }

    fn sizes(alphabet: Alphabet, segments: Vec<Segment>) -> Vec<usize> {
        split(alphabet, segments).unwrap().iter().map(|part| part.body.len()).collect()
    }

    fn sizes_of_text(text: &str) -> Vec<usize> {
        let (alphabet, body) = text::encode(text);
        sizes(alphabet, vec![Segment::plain(body)])
    }

    #[test]
    fn one_character_more_than_an_sms_holds_makes_two_parts() {
        assert_eq!(sizes_of_text(""), [0]);
        assert_eq!(sizes_of_text(&"a".repeat(160)), [160]);
        assert_eq!(sizes_of_text(&("a".repeat(159) + "{")), [153, 8]);
        assert_eq!(sizes_of_text(&"ж".repeat(70)), [140]);
        assert_eq!(sizes_of_text(&"ж".repeat(71)), [134, 8]);
    }

    #[test]
    fn a_pair_moves_whole_to_the_next_part() {
        assert_eq!(sizes_of_text(&("a".repeat(152) + "€ and more")), [152, 11]);
        assert_eq!(sizes_of_text(&("a".repeat(66) + "😀 and more")), [132, 22]);
    }

    #[test]
    fn parts_that_fit_keep_their_boundaries_and_elements() {
        let segments = vec![letters(PORTS, 10), letters(UNKNOWN, 130), letters(b"", 1)];
        assert_eq!(split(Binary, segments.clone()), Ok(segments));
    }

    #[test]
    fn parts_with_no_room_for_a_header_are_cut_anew() {
        assert_eq!(sizes(Gsm7, vec![letters(b"", 160), letters(b"", 160)]), [153, 153, 14]);
        assert_eq!(sizes(Latin1, vec![letters(b"", 153), letters(b"", 20)]), [134, 39]);
        assert_eq!(sizes(Gsm7, vec![letters(b"", 155), letters(b"", 5)]), [160]);
    }

    #[test]
    fn ports_and_shifts_go_on_every_part_and_the_rest_on_the_first() {
        let segments = vec![letters(&[UNKNOWN, PORTS].concat(), 140), letters(PORTS, 10)];
        let expected = vec![letters(&[UNKNOWN, PORTS].concat(), 124), letters(PORTS, 26)];
        assert_eq!(split(Binary, segments), Ok(expected));

        let expected = vec![letters(SHIFT, 149), letters(SHIFT, 149), letters(SHIFT, 2)];
        assert_eq!(split(Gsm7, vec![letters(SHIFT, 300)]), Ok(expected));
    }

    #[test]
    fn more_than_255_parts_is_too_long() {
        assert_eq!(count(Gsm7, &letters(b"", 255 * 153)), Ok(255));
        assert_eq!(count(Gsm7, &letters(b"", 255 * 153 + 1)), Err(TooLong));
        assert_eq!(split(Gsm7, vec![letters(b"", 153); 256]), Err(TooLong));
    }

    #[test]
    fn a_header_that_leaves_no_room_is_too_long() {
        for value_len in [132, 137] {
            let ports = [vec![0x05, value_len], vec![0; value_len.into()]].concat();
            assert_eq!(split(Ucs2, vec![letters(&ports, 20)]), Err(TooLong));
        }
    }

    #[test]
    fn any_text_splits_into_parts_that_each_read_alone() {
        for seed in 0..1000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let characters = ['a', '@', '€', '{', 'ж', '😀'];
            let characters = &characters[..rng.usize(1..=characters.len())];
            let text: String =
                (0..rng.usize(..700)).map(|_| rng.choice(characters).unwrap()).collect();
            let (alphabet, body) = text::encode(&text);
            let segment = Segment::plain(body);

            let parts = split(alphabet, vec![segment.clone()]).unwrap();

            let read: String =
                parts.iter().map(|part| text::decode(alphabet, &part.body).unwrap()).collect();
            assert_eq!(read, text, "seed {seed}");
            assert_eq!(count(alphabet, &segment), Ok(parts.len()), "seed {seed}");
        }
    }

    #[test]
    fn split_then_join_is_the_identity_and_every_part_fits() {
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let alphabet = rng.choice([Gsm7, Ascii, Latin1, Ucs2, Binary]).unwrap();
            let segments: Vec<Segment> = (0..rng.usize(1..5))
                .map(|_| Segment {
                    elements: rng.choice([b"", PORTS, SHIFT, UNKNOWN]).unwrap().into(),
                    body: (0..rng.usize(..250))
                        .map(|_| rng.choice([0x00, 0x1B, 0x61, 0xD8, 0xDC]).unwrap())
                        .collect(),
                })
                .collect();

            let parts = split(alphabet, segments.clone()).unwrap();

            assert_eq!(join(&parts), join(&segments), "seed {seed}");
            for (part, index) in parts.iter().zip(1..) {
                let user_data = udh::write(Concat::new(0xFF, parts.len() as u8, index), part);
                let header_bits = (user_data.len() - part.body.len()) * 8;
                let body_bits =
                    part.body.len() * if matches!(alphabet, Gsm7 | Ascii) { 7 } else { 8 };
                assert!(header_bits + body_bits <= 140 * 8, "seed {seed}");
            }
        }
    }
}
