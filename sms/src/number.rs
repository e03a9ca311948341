//! Addresses: phone numbers, short codes and names.

/// The fewest digits in an international number, country code included.
const SHORTEST_INTERNATIONAL: usize = 7;
const LONGEST_INTERNATIONAL: usize = 15;
const LONGEST_SHORT_CODE: usize = 8;
/// The fewest digits in a national number, without its prefix.
const SHORTEST_NATIONAL: usize = 7;
/// What an address field on the air holds.
const LONGEST_NAME: usize = 11;

/// A type of number (TON) and a numbering plan (NPI).
pub type TonNpi = (u8, u8);

const UNKNOWN: TonNpi = (0, 0);
const AS_DIALLED: TonNpi = (0, 1);
pub const INTERNATIONAL: TonNpi = (1, 1);
const NATIONAL: TonNpi = (2, 1);
const SHORT_CODE: TonNpi = (3, 0);
pub const ALPHANUMERIC: TonNpi = (5, 0);

/// How a peer's country writes its own numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Country {
    pub code: String,
    /// Dialled before a national number. Some countries have none.
    pub national_prefix: String,
}

impl Country {
    /// The international form of a national number. `None` for any other address.
    pub fn international(&self, address: &[u8], ton: u8) -> Option<Vec<u8>> {
        if !is_digits(address) || normalise(address) != address {
            return None;
        }
        let prefix = self.national_prefix.as_bytes();
        let national = match (ton, address.strip_prefix(prefix).filter(|_| !prefix.is_empty())) {
            (0 | 2, Some(national)) => national,
            // No country's code starts with 0, so the peer's type is wrong.
            (1, Some(national)) if prefix[0] == b'0' => national,
            (2, None) => address,
            _ => return None,
        };
        let lengths = SHORTEST_NATIONAL..=LONGEST_INTERNATIONAL.saturating_sub(self.code.len());
        lengths.contains(&national.len()).then(|| [self.code.as_bytes(), national].concat())
    }
}

/// A way to write an international number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    International,
    Plus,
    Zeros,
    /// Other countries' numbers stay international.
    National,
}

impl Format {
    /// `None` for an address that is no international number, such as a short code.
    pub fn write(
        self,
        address: &[u8],
        ton: u8,
        country: Option<&Country>,
    ) -> Option<(TonNpi, Vec<u8>)> {
        let digits = normalise(address);
        let shortest = match ton {
            _ if digits != address => SHORTEST_INTERNATIONAL,
            0 | 1 => LONGEST_SHORT_CODE + 1,
            _ => return None,
        };
        if !is_digits(digits) || digits[0] == b'0' || digits.len() < shortest {
            return None;
        }
        let at_home = country.and_then(|country| {
            Some((country.national_prefix.as_str(), digits.strip_prefix(country.code.as_bytes())?))
        });
        let (ton_npi, (prefix, digits)) = match (self, at_home) {
            (Self::National, Some(national)) => (NATIONAL, national),
            (Self::National | Self::International, _) => (INTERNATIONAL, ("", digits)),
            (Self::Plus, _) => (INTERNATIONAL, ("+", digits)),
            (Self::Zeros, _) => (AS_DIALLED, ("00", digits)),
        };
        Some((ton_npi, [prefix.as_bytes(), digits].concat()))
    }
}

/// Whether an address has characters that no number can carry.
pub fn is_name(address: &[u8]) -> bool {
    let keys = address.strip_prefix(b"+").unwrap_or(address);
    !keys.iter().all(|key| matches!(key, b'0'..=b'9' | b'*' | b'#'))
}

/// Whether an address may be a handset's: no name, and too long for most short codes.
pub fn may_be_handset(address: &[u8]) -> bool {
    let digits = normalise(address);
    digits.len() >= SHORTEST_NATIONAL && is_digits(digits)
}

/// Whether an address is a name that no handset could be sent whole.
pub fn is_overlong_name(address: &[u8]) -> bool {
    address.len() > LONGEST_NAME
        && is_name(address)
        && str::from_utf8(address).map_or(true, |name| name.chars().count() > LONGEST_NAME)
}

/// The form in which an address is routed and grouped: without a leading `+` or international
/// `00`. National numbers, short codes and names stay as they are.
pub fn normalise(address: &[u8]) -> &[u8] {
    let digits = address.strip_prefix(b"+").unwrap_or(address);
    if !is_digits(digits) {
        return address;
    }
    match digits {
        [b'0', b'0', number @ ..]
            if number.len() >= SHORTEST_INTERNATIONAL && number[0] != b'0' =>
        {
            number
        }
        _ => digits,
    }
}

/// The type of number and numbering plan that suit an address as a person types it.
pub fn guess_ton_npi(address: &str) -> TonNpi {
    match address.as_bytes() {
        [] => UNKNOWN,
        [b'+', digits @ ..] if is_digits(digits) => INTERNATIONAL,
        name if !is_digits(name) => ALPHANUMERIC,
        digits if digits.len() <= LONGEST_SHORT_CODE => SHORT_CODE,
        [b'0', ..] => AS_DIALLED,
        _ => INTERNATIONAL,
    }
}

fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn international_spellings_of_a_number_become_one() {
        for address in ["447700900123", "+447700900123", "00447700900123", "+00447700900123"] {
            assert_eq!(normalise(address.as_bytes()), b"447700900123");
        }
    }

    #[test]
    fn national_numbers_short_codes_and_names_are_left_alone() {
        for address in
            ["07700900123", "70123", "00123", "0000000000", "+Shop", "007Agency", "+", ""]
        {
            assert_eq!(normalise(address.as_bytes()), address.as_bytes());
        }
    }

    #[test]
    fn a_national_number_is_known_by_its_prefix_or_its_type() {
        for (code, prefix, address, ton, expected) in [
            ("44", "0", "07700900123", 0, Some("447700900123")),
            ("44", "0", "07700900123", 1, Some("447700900123")),
            ("44", "0", "7700900123", 2, Some("447700900123")),
            ("44", "0", "00447700900123", 2, None),
            ("44", "0", "447700900123", 0, None),
            ("44", "0", "70123", 2, None),
            ("44", "0", "07700900123", 5, None),
            ("7", "8", "89005550123", 0, Some("79005550123")),
            ("7", "8", "819055501234", 1, None),
            ("39", "", "0655501234", 2, Some("390655501234")),
            ("39", "", "447700900123", 0, None),
        ] {
            let country = Country { code: code.into(), national_prefix: prefix.into() };
            let found = country.international(address.as_bytes(), ton);
            assert_eq!(found.as_deref(), expected.map(str::as_bytes), "{address} {ton}");
        }
    }

    #[test]
    fn a_typed_sender_gets_the_type_that_suits_it() {
        assert_eq!(guess_ton_npi("Acme-Shop"), (5, 0));
        assert_eq!(guess_ton_npi("70123"), (3, 0));
        assert_eq!(guess_ton_npi("+447700900123"), (1, 1));
        assert_eq!(guess_ton_npi("447700900123"), (1, 1));
        assert_eq!(guess_ton_npi("07700900123"), (0, 1));
        assert_eq!(guess_ton_npi(""), (0, 0));
    }
}
