//! Eight septets in seven bytes.
//!
//! SMPP gives the length in bytes, so seven spare bits look like one more septet. 23.038 fills them
//! with CR, and doubles a real CR that falls there. Many peers fill them with zeros, which read as
//! `@`, so at the end of a message a real `@` in that place gets a CR after it too.

const CR: u8 = 0x0D;
const AT: u8 = 0x00;

/// Where a packed body stands.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The bytes of user data header before it. The text starts at the next whole septet.
    pub header_len: usize,
    pub ends_message: bool,
}

impl Place {
    fn header_septets(self) -> usize {
        (self.header_len * 8).div_ceil(7)
    }

    fn fill_bits(self) -> usize {
        self.header_septets() * 7 - self.header_len * 8
    }

    /// Whether a reader would take the last septet for filling.
    fn ends_in_filling(self, septets: &[u8]) -> bool {
        let past_boundary = (self.header_septets() + septets.len()) % 8;
        let Some(at) = septets.len().checked_sub(past_boundary + 1) else { return false };
        (septets[at] == CR || septets[at] == AT && self.ends_message)
            && septets[at + 1..].iter().all(|&septet| septet == CR)
    }

    /// How many CRs to add.
    fn filling(self, septets: &[u8]) -> usize {
        let guard = usize::from(self.ends_in_filling(septets));
        let has_spare_septet = (self.header_septets() + septets.len() + guard) % 8 == 7;
        guard + usize::from(has_spare_septet && !septets.is_empty())
    }
}

/// The length of what [`pack`] gives.
pub fn len(septets: &[u8], place: Place) -> usize {
    match septets.len() + place.filling(septets) {
        0 => 0,
        count => (place.fill_bits() + count * 7).div_ceil(8),
    }
}

/// Each byte's top bit is ignored.
pub fn pack(septets: &[u8], place: Place) -> Vec<u8> {
    let mut packed = vec![0; len(septets, place)];
    let filling = std::iter::repeat_n(&CR, place.filling(septets));
    for (septet, bit) in septets.iter().chain(filling).zip((place.fill_bits()..).step_by(7)) {
        let [low, high] = (u16::from(septet & 0x7F) << (bit % 8)).to_le_bytes();
        packed[bit / 8] |= low;
        if high != 0 {
            packed[bit / 8 + 1] |= high;
        }
    }
    packed
}

pub fn unpack(packed: &[u8], place: Place) -> Vec<u8> {
    let count = (packed.len() * 8).saturating_sub(place.fill_bits()) / 7;
    let septet = |bit: usize| {
        let pair = [packed[bit / 8], packed.get(bit / 8 + 1).copied().unwrap_or(0)];
        (u16::from_le_bytes(pair) >> (bit % 8)) as u8 & 0x7F
    };
    let mut septets: Vec<_> = (place.fill_bits()..).step_by(7).take(count).map(septet).collect();
    if place.ends_in_filling(&septets) {
        septets.pop();
    }
    septets
}

/// Whether [`unpack`] takes zeros for filling, where the sender may have meant a last `@`.
pub fn is_zero_filled(packed: &[u8], place: Place) -> bool {
    place.ends_message
        && (place.header_len + packed.len()).is_multiple_of(7)
        && packed.last().is_some_and(|last| last >> 1 == AT)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALONE: Place = Place { header_len: 0, ends_message: true };

    #[test]
    fn seven_spare_bits_are_filled_with_cr_and_either_filling_is_dropped() {
        assert_eq!(pack(b"Code 42", ALONE), b"\xC3\x37\xB9\x0C\xA2\xC9\x1A");
        assert_eq!(unpack(b"\xC3\x37\xB9\x0C\xA2\xC9\x1A", ALONE), b"Code 42");
        assert_eq!(unpack(b"\xC3\x37\xB9\x0C\xA2\xC9\x00", ALONE), b"Code 42");
    }

    #[test]
    fn an_at_sign_that_ends_an_earlier_part_is_text() {
        let place = Place { ends_message: false, ..ALONE };
        assert_eq!(unpack(b"\xC3\x37\xB9\x0C\xA2\xC9\x00", place), b"Code 42\x00");
    }

    #[test]
    fn zero_filling_is_noticed_just_where_an_at_sign_is_dropped() {
        for (header_len, len) in (0..16).flat_map(|header| (0..16).map(move |len| (header, len))) {
            for ends_message in [false, true] {
                let (place, zeros) = (Place { header_len, ends_message }, vec![0; len]);
                let all = unpack(&zeros, Place { ends_message: false, ..place });
                assert_eq!(is_zero_filled(&zeros, place), unpack(&zeros, place) != all);
            }
        }
        assert!(!is_zero_filled(&pack(b"Code 42", ALONE), ALONE));
    }

    #[test]
    fn text_after_a_six_byte_header_starts_after_one_fill_bit() {
        assert_eq!(pack(b"Hi", Place { header_len: 6, ..ALONE }), b"\x90\x69");
    }

    #[test]
    fn any_septets_survive_packing_after_any_header() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let place = Place { header_len: rng.usize(..16), ends_message: rng.bool() };
            let choices = &[CR, AT, 0x7F, 0x2A][..rng.usize(1..=4)];
            let septets: Vec<_> =
                (0..rng.usize(..26)).map(|_| *rng.choice(choices).unwrap()).collect();
            let read = unpack(&pack(&septets, place), place);
            // There are fewer packed lengths than lengths, so one ending has to share its bytes.
            let has_gained_cr =
                septets.ends_with(&[CR; 6]) && read == [&septets[..], &[CR]].concat();
            assert!(read == septets || has_gained_cr, "{septets:?} {place:?}");
        }
    }
}
