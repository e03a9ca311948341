//! A supplier's message ids.
//!
//! Parts are filed under the id of their response, and only a receipt's id is ever converted. So a
//! change of settings holds for the messages that were sent before it.

use std::borrow::Cow;

use catalogue::Supplier;
use catalogue::profile::{IdBase, IdRules};
use proto::records::Receipt;

/// SMPP allows 64. Longer ids that start alike only share a row.
const LONGEST_ID: usize = 128;

/// What a supplier's profile says about finding a receipt's part.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub rules: IdRules,
    pub trusts_text: bool,
}

/// One of a receipt's ids, in the base of the responses.
pub struct Sought<'a> {
    pub id: Cow<'a, [u8]>,
    is_exact: bool,
}

impl Settings {
    pub fn of(supplier: Option<&Supplier>) -> Self {
        let profile = supplier.map(|supplier| &supplier.profile.receipts);
        profile.map_or_else(Self::default, |it| Self { rules: it.ids, trusts_text: it.trusts_text })
    }

    /// The id to try first, and the other if it is really another.
    pub fn sought(self, receipt: &Receipt) -> [Option<Sought<'_>>; 2] {
        let IdRules { response, text, tlv, exact } = self.rules;
        let tlv = Sought::new(&receipt.tlv_id, tlv, response, exact);
        let text = Sought::new(&receipt.text_id, text, response, exact);
        match if self.trusts_text { (text, tlv) } else { (tlv, text) } {
            (Some(first), Some(second)) if !is_alike(&first.id, &second.id) => {
                [Some(first), Some(second)]
            }
            (first, second) => [first.or(second), None],
        }
    }
}

impl<'a> Sought<'a> {
    /// An id that is no number in its base stays as it is.
    pub fn new(id: &'a [u8], from: IdBase, to: IdBase, is_exact: bool) -> Option<Self> {
        if id.is_empty() {
            return None;
        }
        Some(match (from != to).then(|| convert(id, from, to)).flatten() {
            Some(id) => Self { id: id.into(), is_exact: false },
            None => Self { id: id.into(), is_exact },
        })
    }

    pub fn names(&self, id: &[u8]) -> bool {
        *self.id == *id || !self.is_exact && is_alike(&self.id, id)
    }
}

/// The same for every spelling of an id: without case or leading zeros. `account` is the supplier
/// or its receipt group.
pub fn key(account: &str, id: &[u8]) -> Vec<u8> {
    let id = without_zeros(id).iter().take(LONGEST_ID);
    let mut key = Vec::with_capacity(account.len() + 1 + id.len());
    key.extend_from_slice(account.as_bytes());
    key.push(0);
    key.extend(id.map(u8::to_ascii_lowercase));
    key
}

pub fn account_in(key: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(key.split(|&byte| byte == 0).next().unwrap_or_default())
}

fn is_alike(a: &[u8], b: &[u8]) -> bool {
    without_zeros(a).eq_ignore_ascii_case(without_zeros(b))
}

fn without_zeros(id: &[u8]) -> &[u8] {
    &id[id.iter().take_while(|&&byte| byte == b'0').count()..]
}

/// Digit by digit, so that no length overflows.
fn convert(id: &[u8], from: IdBase, to: IdBase) -> Option<Vec<u8>> {
    let (from, to) = (from as u32, to as u32);
    let mut lowest_first = vec![0];
    for &byte in id {
        let mut carry = char::from(byte).to_digit(from)?;
        for digit in &mut lowest_first {
            carry += *digit * from;
            (*digit, carry) = (carry % to, carry / to);
        }
        while carry > 0 {
            lowest_first.push(carry % to);
            carry /= to;
        }
    }
    Some(lowest_first.iter().rev().map(|&digit| b"0123456789abcdef"[digit as usize]).collect())
}

#[cfg(test)]
mod tests {
    use IdBase::{Decimal, Hex};

    use super::*;

    #[test]
    fn conversion_agrees_with_integers_and_goes_on_where_they_end() {
        let mut rng = fastrand::Rng::with_seed(1);
        for shift in 0..128 {
            let number = rng.u128(..) >> shift;
            let (decimal, hex) = (number.to_string(), format!("{number:x}"));
            assert_eq!(convert(decimal.as_bytes(), Decimal, Hex).unwrap(), hex.as_bytes());
            assert_eq!(convert(hex.as_bytes(), Hex, Decimal).unwrap(), decimal.as_bytes());
        }
        let two_to_the_256 =
            b"115792089237316195423570985008687907853269984665640564039457584007913129639936";
        let hex = format!("1{}", "0".repeat(64));
        assert_eq!(convert(two_to_the_256, Decimal, Hex).unwrap(), hex.as_bytes());
    }
}
