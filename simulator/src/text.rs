//! Between a text and the PDUs that carry it.

use std::fmt;

use bytes::Bytes;
use smpp::{Address, Sm, Tlv};
use sms::{Alphabet, Concat, HeaderOverrun, Segment, TooLong, udh};

/// An address as a person types it, with the type of number that suits it.
pub fn address(text: &str) -> Address {
    let (ton, npi) = sms::number::guess_ton_npi(text);
    Address { ton, npi, text: Bytes::copy_from_slice(sms::number::normalise(text.as_bytes())) }
}

/// The parts of a text, in GSM if it can be and else in UCS-2, joined by an 8-bit header.
/// They ask for no receipt.
pub fn compose(from: &str, to: &str, text: &str, reference: u8) -> Result<Vec<Sm>, TooLong> {
    let (alphabet, body) = sms::text::encode(text);
    let segments = sms::split(alphabet, vec![Segment::plain(body)])?;
    let part = |(segment, index)| {
        let concat = Concat::new(reference.into(), segments.len() as u8, index);
        Sm {
            source: address(from),
            destination: address(to),
            esm_class: if udh::is_needed(concat, segment) { Sm::UDHI } else { 0 },
            data_coding: alphabet.data_coding(),
            short_message: udh::write(concat, segment),
            ..Sm::default()
        }
    };
    Ok(segments.iter().zip(1..=u8::MAX).map(part).collect())
}

/// A part's place in its message, by header or by SAR TLVs, and what it carries.
pub fn open(sm: &Sm) -> Result<(Option<Concat>, Segment), HeaderOverrun> {
    let (concat, segment) = match sm.has_udh() {
        true => udh::parse(sm.body())?,
        false => (None, Segment::plain(sm.body().clone())),
    };
    Ok((concat.or_else(|| sar(sm)), segment))
}

fn sar(sm: &Sm) -> Option<Concat> {
    let number = |tag| sm.tlv(tag)?.number();
    Concat::new(
        number(Tlv::SAR_MSG_REF_NUM)?.try_into().ok()?,
        number(Tlv::SAR_TOTAL_SEGMENTS)?.try_into().ok()?,
        number(Tlv::SAR_SEGMENT_SEQNUM)?.try_into().ok()?,
    )
}

/// The text of these parts, taken in the order given. `None` if they hold no readable text.
pub fn read<'a>(parts: impl IntoIterator<Item = &'a Sm>) -> Option<String> {
    let mut parts = parts.into_iter().peekable();
    let alphabet = Alphabet::of(parts.peek()?.data_coding);
    let segments: Option<Vec<_>> = parts.map(|sm| Some(open(sm).ok()?.1)).collect();
    sms::text::decode_message(alphabet, &segments?)
}

/// Shows one PDU on one line, with nothing in it that a terminal would act on.
pub struct Shown<'a>(pub &'a Sm);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(sm) = *self;
        write!(f, "{} -> {}", sm.source.text.escape_ascii(), sm.destination.text.escape_ascii())?;
        if let Ok((Some(Concat { index, total, .. }), _)) = open(sm) {
            write!(f, " part {index}/{total}")?;
        }
        match read([sm]) {
            Some(text) => write!(f, " {text:?}"),
            None => write!(f, " ({} bytes)", sm.body().len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_reads_back_in_either_alphabet() {
        for (text, data_coding, count) in [("€uro ".repeat(60), 0, 3), ("да 😀".repeat(20), 8, 2)]
        {
            let parts = compose("Acme", "+447700900123", &text, 7).unwrap();
            assert_eq!((parts.len(), parts[0].data_coding), (count, data_coding));
            assert_eq!(open(&parts[1]).unwrap().0, Concat::new(7, count as u8, 2));
            assert_eq!(read(&parts), Some(text));
        }
    }

    #[test]
    fn control_characters_never_reach_a_terminal() {
        let parts = compose("A\x1b[2J", "70123", "да\x1b[31m\n\u{202e}", 0).unwrap();
        let shown = Shown(&parts[0]).to_string();
        assert_eq!(shown, r#"A\x1b[2J -> 70123 "да\u{1b}[31m\n\u{202e}""#);
    }
}
