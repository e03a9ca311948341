//! A price's digits, with a decimal point (the first way) or a decimal comma (the second).

use money::{Amount, DECIMALS};
use rust_decimal::Decimal;

use super::doubt::Reading;

pub(super) const DOUBT: &str =
    "may have decimals or thousands; write it with four decimals, or with no mark";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Price {
    pub amount: Amount,
    pub is_rounded: bool,
}

pub(super) fn read(text: &str) -> Option<Reading<Price>> {
    Reading::of(with_marks(text, '.', ','), with_marks(text, ',', '.'))
}

/// How many digits follow the last mark.
pub(super) fn decimals(text: &str) -> usize {
    text.rsplit_once(['.', ','])
        .map_or(0, |(_, it)| it.bytes().take_while(u8::is_ascii_digit).count())
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

fn with_marks(text: &str, decimal: char, thousands: char) -> Option<Price> {
    let (mantissa, exponent) = match text.split_once(['E', 'e']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i8>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));
    let is_group_mark = |c: char| c == thousands || c == '\'' || c.is_whitespace();
    if whole.contains(is_group_mark) {
        let mut groups = whole.split(is_group_mark);
        let first = groups.next().filter(|it| (1..=3).contains(&it.len()) && !it.starts_with('0'));
        if first.is_none() || exponent != 0 || groups.any(|it| it.len() != 3) {
            return None;
        }
    }
    let (mut digits, mut value) = (0, 0_i128);
    for c in whole.chars().filter(|c| !is_group_mark(*c)).chain(fraction.chars()) {
        value = value.checked_mul(10)?.checked_add(c.to_digit(10)?.into())?;
        digits += 1;
    }
    let scale = i32::try_from(fraction.len()).ok().filter(|_| digits > 0)? - i32::from(exponent);
    let value = value.checked_mul(10_i128.checked_pow(scale.min(0).unsigned_abs())?)?;
    let exact = Decimal::try_from_i128_with_scale(value, scale.max(0).unsigned_abs()).ok()?;
    let rounded = exact.round_dp(DECIMALS);
    // What a binary fraction leaves in the last places was never part of the price.
    let is_rounded = scale > DECIMALS as i32 && exact.round_dp(13) != rounded;
    Some(Price { amount: rounded.try_into().ok()?, is_rounded })
}
