//! Addresses: phone numbers, short codes and names.

/// The fewest digits in an international number, country code included.
const SHORTEST_INTERNATIONAL: usize = 7;
const LONGEST_SHORT_CODE: usize = 8;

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
pub fn guess_ton_npi(address: &str) -> (u8, u8) {
    const UNKNOWN: (u8, u8) = (0, 0);
    const AS_DIALLED: (u8, u8) = (0, 1);
    const INTERNATIONAL: (u8, u8) = (1, 1);
    const SHORT_CODE: (u8, u8) = (3, 0);
    const ALPHANUMERIC: (u8, u8) = (5, 0);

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
    fn a_typed_sender_gets_the_type_that_suits_it() {
        assert_eq!(guess_ton_npi("Acme-Shop"), (5, 0));
        assert_eq!(guess_ton_npi("70123"), (3, 0));
        assert_eq!(guess_ton_npi("+447700900123"), (1, 1));
        assert_eq!(guess_ton_npi("447700900123"), (1, 1));
        assert_eq!(guess_ton_npi("07700900123"), (0, 1));
        assert_eq!(guess_ton_npi(""), (0, 0));
    }
}
