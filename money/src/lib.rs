//! Exact amounts, and their currencies. No float is involved, and nothing is rounded.

mod exchange;

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};
use std::str::FromStr;

pub use exchange::Exchange;
use rust_decimal::Decimal;

pub const DECIMALS: u32 = 9;
/// The most that one part may cost. It suits the weakest currencies, and 255 of it fit a record.
pub const DEAREST_PART: Amount = Amount(1_000_000 * 10i128.pow(DECIMALS));
/// Far above any balance, and so far below `i128` that sums and counts of parts cannot overflow.
const MAX_WHOLE: i64 = 1_000_000_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("must be a decimal like 0.0315, with a point and no thousands separator")]
    NotDecimal,
    #[error("has more than {DECIMALS} digits after the point")]
    TooPrecise,
    #[error("is larger than {MAX_WHOLE}")]
    TooLarge,
    #[error("must be a currency's three letters, like EUR")]
    NotCurrency,
}

/// A count of billionths of some currency's unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(i128);

impl Amount {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: i128) -> Self {
        Self(nanos)
    }

    pub const fn nanos(self) -> i128 {
        self.0
    }

    pub fn can_price_a_part(self) -> bool {
        (Self::ZERO..=DEAREST_PART).contains(&self)
    }
}

impl TryFrom<Decimal> for Amount {
    type Error = Unreadable;

    fn try_from(decimal: Decimal) -> Result<Self, Unreadable> {
        let decimal = decimal.normalize();
        if decimal.abs() > MAX_WHOLE.into() {
            return Err(Unreadable::TooLarge);
        }
        let missing = DECIMALS.checked_sub(decimal.scale()).ok_or(Unreadable::TooPrecise)?;
        Ok(Self(decimal.mantissa() * 10i128.pow(missing)))
    }
}

impl FromStr for Amount {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        Decimal::from_str_exact(text.trim()).map_err(|_| Unreadable::NotDecimal)?.try_into()
    }
}

/// With no trailing zeros.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimal =
            Decimal::try_from_i128_with_scale(self.0, DECIMALS).map_err(|_| fmt::Error)?;
        decimal.normalize().fmt(f)
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Mul<u32> for Amount {
    type Output = Self;

    fn mul(self, parts: u32) -> Self {
        Self(self.0 * i128::from(parts))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Three capital letters, as in ISO 4217.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Currency([u8; 3]);

impl Currency {
    pub fn to_bits(self) -> u32 {
        let [a, b, c] = self.0;
        u32::from_be_bytes([0, a, b, c])
    }

    pub fn from_bits(bits: u32) -> Option<Self> {
        let [_, letters @ ..] = bits.to_be_bytes();
        letters.iter().all(u8::is_ascii_uppercase).then_some(Self(letters))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for Currency {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        let letters = <[u8; 3]>::try_from(text.trim().as_bytes()).ok();
        let letters = letters.filter(|it| it.iter().all(u8::is_ascii_alphabetic));
        letters.map(|it| Self(it.map(|it| it.to_ascii_uppercase()))).ok_or(Unreadable::NotCurrency)
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// It has no `+` or `<`, so that currencies cannot be mixed by accident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Money {
    pub amount: Amount,
    pub currency: Currency,
}

impl Mul<u32> for Money {
    type Output = Self;

    fn mul(self, parts: u32) -> Self {
        Self { amount: self.amount * parts, ..self }
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.amount, self.currency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Amount {
        text.parse().unwrap()
    }

    #[test]
    fn sums_are_exact() {
        assert_eq!((amount("0.1") + amount("0.20")).to_string(), "0.3");
        assert_eq!((amount("0.000000001") * 3 - amount("1")).to_string(), "-0.999999997");
        assert_eq!((amount("25000000000000") + amount(".5")).to_string(), "25000000000000.5");
    }

    #[test]
    fn what_would_be_rounded_or_guessed_is_refused() {
        assert_eq!("0.0000000001".parse::<Amount>(), Err(Unreadable::TooPrecise));
        assert_eq!("1,5".parse::<Amount>(), Err(Unreadable::NotDecimal));
        assert_eq!("1000000000000001".parse::<Amount>(), Err(Unreadable::TooLarge));
        assert_eq!("€".parse::<Currency>(), Err(Unreadable::NotCurrency));
        assert_eq!(" eur".parse::<Currency>().unwrap().as_str(), "EUR");
    }
}
