//! How large a peer's parts may be, and how they are written.

use bytes::Bytes;

use crate::gsm::packing::{self, Place};
use crate::udh::{self, CONCAT_8_LEN, CONCAT_16_LEN, header_len};
use crate::{Alphabet, Concat, MAX_PARTS, SMS_OCTETS, Segment};

/// How a long message is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Parts, each with a header that has an 8-bit reference.
    #[default]
    Udh,
    Udh16,
    /// Parts that are numbered in TLVs. The peer adds the header, so room is left for it.
    Sar,
    /// Whole, in message_payload.
    Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub method: Method,
    /// Whether GSM text has eight septets in seven bytes.
    pub is_packed: bool,
    /// Of user data in one PDU, header included.
    pub max_bytes: usize,
    pub max_parts: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            method: Method::Udh,
            is_packed: false,
            max_bytes: Self::MAX_BYTES,
            max_parts: MAX_PARTS,
        }
    }
}

impl Shape {
    /// A full SMS of unpacked septets.
    pub const MAX_BYTES: usize = 160;

    pub fn packs(self, alphabet: Alphabet) -> bool {
        self.is_packed && alphabet == Alphabet::Gsm7
    }

    /// Whether this is a message of one SMS.
    pub fn fits_alone(self, alphabet: Alphabet, elements: &[u8], body: &[u8]) -> bool {
        let header_len = header_len(elements.len());
        self.fits(alphabet, header_len, header_len, body)
    }

    /// The user data of one part, and whether it starts with a header.
    pub fn write(
        self,
        alphabet: Alphabet,
        concat: Option<Concat>,
        segment: &Segment,
    ) -> (Bytes, bool) {
        let ends_message = concat.is_none_or(Concat::is_last);
        let concat = concat.filter(|_| self.method != Method::Sar);
        let mut user_data = udh::write_with_width(concat, self.method == Method::Udh16, segment);
        let header_len = user_data.len() - segment.body.len();
        if self.packs(alphabet) {
            let packed = packing::pack(&segment.body, Place { header_len, ends_message });
            user_data = [&user_data[..header_len], &packed].concat().into();
        }
        (user_data, header_len > 0)
    }

    pub(crate) fn fits_as_part(self, alphabet: Alphabet, elements: &[u8], body: &[u8]) -> bool {
        let concat_len = if self.method == Method::Udh16 { CONCAT_16_LEN } else { CONCAT_8_LEN };
        let on_air = header_len(elements.len() + concat_len);
        let in_pdu = if self.method == Method::Sar { header_len(elements.len()) } else { on_air };
        self.fits(alphabet, on_air, in_pdu, body)
    }

    /// How much of `rest` the next part takes. `None` if the elements alone are too long.
    pub(crate) fn longest_part(
        self,
        alphabet: Alphabet,
        elements: &[u8],
        rest: &[u8],
    ) -> Option<usize> {
        if self.fits_as_part(alphabet, elements, rest) {
            return Some(rest.len());
        }
        let room = alphabet.room(header_len(elements.len() + CONCAT_8_LEN))?;
        let mut ends = (0..=room.min(rest.len())).rev().map(|end| alphabet.whole_len(&rest[..end]));
        ends.find(|&end| self.fits_as_part(alphabet, elements, &rest[..end]))
    }

    /// Takes the length of the header on the air, and of that in the PDU.
    fn fits(self, alphabet: Alphabet, on_air: usize, in_pdu: usize, body: &[u8]) -> bool {
        if alphabet.room(on_air).is_none_or(|room| body.len() > room) {
            return false;
        }
        if !self.packs(alphabet) {
            return in_pdu + body.len() <= self.max_bytes;
        }
        // A last part may need filling that others do not, so this errs on the safe side.
        let place = Place { header_len: in_pdu, ends_message: true };
        in_pdu + packing::len(body, place) <= self.max_bytes.min(SMS_OCTETS)
    }
}
