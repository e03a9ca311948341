//! The user data header (3GPP TS 23.040): a length byte, then elements of id, length and value.

use bytes::{BufMut, Bytes};

use crate::SMS_OCTETS;

const CONCAT_8: u8 = 0x00;
const PORTS_8: u8 = 0x04;
const PORTS_16: u8 = 0x05;
const CONCAT_16: u8 = 0x08;
pub(crate) const SINGLE_SHIFT: u8 = 0x24;
pub(crate) const LOCKING_SHIFT: u8 = 0x25;

/// The size of a concatenation element with an 8-bit reference.
pub(crate) const CONCAT_8_LEN: usize = 5;
pub(crate) const CONCAT_16_LEN: usize = 6;

/// A part's place in a long message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Concat {
    pub reference: u16,
    pub total: u8,
    /// From 1.
    pub index: u8,
}

impl Concat {
    /// Checks a peer's numbers, from a header or from SAR TLVs. `None` means a single message:
    /// part 1 of 1, or numbers that cannot be, which a handset ignores too.
    pub fn new(reference: u16, total: u8, index: u8) -> Option<Self> {
        (total > 1 && (1..=total).contains(&index)).then_some(Self { reference, total, index })
    }

    pub fn is_last(self) -> bool {
        self.index == self.total
    }
}

/// What one part carries, apart from its place in the message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Segment {
    /// The header's elements other than concatenation: raw, in order, without the length byte.
    pub elements: Bytes,
    pub body: Bytes,
}

impl Segment {
    /// A body that came with no header.
    pub fn plain(body: impl Into<Bytes>) -> Self {
        Self { elements: Bytes::new(), body: body.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the user data header claims more bytes than there are")]
pub struct HeaderOverrun;

/// Reads user data whose UDHI bit is set. Copies nothing, unless the concatenation element sits
/// between two others.
pub fn parse(user_data: &Bytes) -> Result<(Option<Concat>, Segment), HeaderOverrun> {
    let body_start = 1 + usize::from(*user_data.first().ok_or(HeaderOverrun)?);
    if body_start > user_data.len().min(SMS_OCTETS) {
        return Err(HeaderOverrun);
    }
    let header = &user_data[1..body_start];

    let mut concat = None;
    // From the first other element to the last, and how much of that stretch they fill.
    let mut others = 0..0;
    let mut others_len = 0;
    let mut offset = 0;
    for element in Elements(header) {
        if is_concat(element) {
            // Of repeated elements, 23.040 takes the last.
            concat = read_concat(element);
        } else {
            others = if others_len == 0 { offset } else { others.start }..offset + element.len();
            others_len += element.len();
        }
        offset += element.len();
    }
    if offset != header.len() {
        return Err(HeaderOverrun);
    }

    let elements = if others.len() == others_len {
        user_data.slice_ref(&header[others])
    } else {
        Elements(header).filter(|element| !is_concat(element)).flatten().copied().collect()
    };
    Ok((concat, Segment { elements, body: user_data.slice(body_start..) }))
}

/// Reads user data whose UDHI bit is clear, if it starts with a sound header that numbers the part.
pub fn guess(user_data: &Bytes) -> Option<(Concat, Segment)> {
    // Text nearly always fails here, before any work is done.
    if !matches!(
        user_data.get(1),
        Some(&(CONCAT_8 | CONCAT_16 | PORTS_8 | PORTS_16 | SINGLE_SHIFT | LOCKING_SHIFT))
    ) {
        return None;
    }
    let (concat, segment) = parse(user_data).ok()?;
    Some((concat?, segment))
}

/// The elements other than those that select national tables.
pub fn without_shifts(elements: &[u8]) -> Bytes {
    let is_shift = |element: &[u8]| matches!(element, [SINGLE_SHIFT | LOCKING_SHIFT, ..]);
    Elements(elements).filter(|element| !is_shift(element)).flatten().copied().collect()
}

/// The elements with these application ports in front. `None` if they already name some.
pub fn with_ports(elements: &[u8], destination: u16, source: u16) -> Option<Bytes> {
    let has_ports = Elements(elements).any(|element| matches!(element, [PORTS_8 | PORTS_16, ..]));
    let (destination, source) = (destination.to_be_bytes(), source.to_be_bytes());
    (!has_ports).then(|| [&[PORTS_16, 4], &destination, &source, elements].concat().into())
}

/// Whether [`write`] gives these a header, so that the UDHI bit must be set.
pub fn is_needed(concat: Option<Concat>, segment: &Segment) -> bool {
    concat.is_some() || !segment.elements.is_empty()
}

/// The user data of one part. A reference that fits a byte is written as one, which is the width
/// that [`split`](crate::split) leaves room for.
///
/// # Panics
///
/// If the elements overflow the length byte, which none from [`parse`] or `split` can.
pub fn write(concat: Option<Concat>, segment: &Segment) -> Bytes {
    write_with_width(concat, false, segment)
}

pub(crate) fn write_with_width(concat: Option<Concat>, is_wide: bool, segment: &Segment) -> Bytes {
    if !is_needed(concat, segment) {
        return segment.body.clone();
    }
    let concat: &[u8] = match concat {
        None => &[],
        Some(Concat { reference, total, index }) => match reference.to_be_bytes() {
            [0, low] if !is_wide => &[CONCAT_8, 3, low, total, index],
            [high, low] => &[CONCAT_16, 4, high, low, total, index],
        },
    };
    let elements_len = segment.elements.len() + concat.len();
    // An exact fit turns into `Bytes` without a second allocation.
    let mut user_data = Vec::with_capacity(1 + elements_len + segment.body.len());
    user_data.put_u8(elements_len.try_into().expect("a header is shorter than an SMS"));
    user_data.put_slice(&segment.elements);
    user_data.put_slice(concat);
    user_data.put_slice(&segment.body);
    user_data.into()
}

/// The size of a header that holds this many bytes of elements.
pub(crate) fn header_len(elements_len: usize) -> usize {
    if elements_len == 0 { 0 } else { 1 + elements_len }
}

/// A handset reads ports and shift tables from each part, before it has joined them.
pub(crate) fn belongs_on_every_part(element: &[u8]) -> bool {
    matches!(element, [PORTS_8 | PORTS_16 | SINGLE_SHIFT | LOCKING_SHIFT, ..])
}

fn is_concat(element: &[u8]) -> bool {
    matches!(element, [CONCAT_8 | CONCAT_16, ..])
}

fn read_concat(element: &[u8]) -> Option<Concat> {
    match *element {
        [CONCAT_8, _, reference, total, index] => Concat::new(reference.into(), total, index),
        [CONCAT_16, _, high, low, total, index] => {
            Concat::new(u16::from_be_bytes([high, low]), total, index)
        }
        _ => None,
    }
}

/// Yields each element with its id and length, and stops at one that overruns.
pub(crate) struct Elements<'a>(pub &'a [u8]);

impl<'a> Iterator for Elements<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let value_len = usize::from(*self.0.get(1)?);
        self.0.split_off(..2 + value_len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(user_data: &[u8]) -> Result<(Option<Concat>, Segment), HeaderOverrun> {
        parse(&Bytes::copy_from_slice(user_data))
    }

    #[test]
    fn both_reference_widths_and_reference_zero_are_read() {
        for (user_data, reference) in [
            (&b"\x05\x00\x03\x2A\x02\x01Hi"[..], 0x2A),
            (b"\x05\x00\x03\x00\x02\x01Hi", 0),
            (b"\x06\x08\x04\x01\x2A\x02\x01Hi", 0x012A),
        ] {
            let concat = Concat { reference, total: 2, index: 1 };
            assert_eq!(read(user_data), Ok((Some(concat), Segment::plain("Hi"))));
            assert_eq!(write(Some(concat), &Segment::plain("Hi")), user_data);
        }
    }

    #[test]
    fn ports_before_concatenation_leave_as_they_came() {
        let user_data = b"\x0B\x05\x04\x0B\x84\x23\xF0\x00\x03\x2A\x02\x01Hi";
        let (concat, segment) = read(user_data).unwrap();
        assert_eq!(segment.elements, b"\x05\x04\x0B\x84\x23\xF0"[..]);
        assert_eq!(write(concat, &segment), user_data[..]);
    }

    #[test]
    fn unknown_elements_around_concatenation_keep_their_order() {
        let (concat, segment) = read(b"\x0A\x70\x00\x00\x03\x2A\x02\x02\x24\x01\x01Hi").unwrap();
        assert_eq!(concat, Concat::new(0x2A, 2, 2));
        assert_eq!(segment.elements, b"\x70\x00\x24\x01\x01"[..]);
    }

    #[test]
    fn impossible_part_numbers_mean_a_single_message() {
        for (total, index) in [(2, 0), (2, 3), (0, 0), (1, 1)] {
            let user_data = [5, 0, 3, 0x2A, total, index, b'H', b'i'];
            assert_eq!(read(&user_data), Ok((None, Segment::plain("Hi"))));
        }
    }

    #[test]
    fn a_header_or_element_that_overruns_is_refused() {
        let longer_than_an_sms = [&[200, 0x70, 198][..], &[0; 300]].concat();
        for user_data in
            [&b""[..], b"\x50\x00\x03\x2A\x02\x01Hi", b"\x03\x00\x03\x2AHi", &longer_than_an_sms]
        {
            assert_eq!(read(user_data), Err(HeaderOverrun));
        }
    }

    #[test]
    fn a_body_without_a_header_is_not_copied() {
        let segment = Segment::plain(b"Hi".to_vec());
        assert_eq!(write(None, &segment).as_ptr(), segment.body.as_ptr());
    }

    #[test]
    fn whatever_parses_reads_the_same_once_written() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let user_data: Vec<u8> = (0..rng.usize(..16)).map(|_| rng.u8(..10)).collect();
            if let Ok((concat, segment)) = read(&user_data)
                && is_needed(concat, &segment)
            {
                let written = write(concat, &segment);
                assert_eq!(parse(&written), Ok((concat, segment)), "{user_data:02X?}");
            }
        }
    }
}
