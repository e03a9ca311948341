//! What a row of a book prices.

use std::fmt;

/// The most digits that an international number has.
const LONGEST: usize = 15;
/// The symbol that starts a network. Digits are 1 to 10, and 0 is the end.
const NETWORK: u8 = 11;

/// A prefix, a network or everything, as a string of four-bit symbols from the top bits down.
/// So a destination sorts just before all those that it covers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Destination(pub(crate) u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Any,
    Prefix(String),
    Network { mcc: u16, mnc: Option<u16> },
}

impl Destination {
    pub const ANY: Self = Self(0);

    /// Of 1 to 15 digits, without `+` or `00`.
    pub fn prefix(digits: &str) -> Option<Self> {
        let prefix = Self::start_of(digits.as_bytes());
        (!digits.is_empty() && prefix.len() == digits.len()).then_some(prefix)
    }

    /// Without an MNC, it covers all networks of the MCC.
    pub fn network(mcc: u16, mnc: Option<u16>) -> Option<Self> {
        let codes = [mcc].into_iter().chain(mnc);
        let digits = |code: u16| [100, 10, 1].map(|unit| (code / unit % 10) as u8 + 1);
        let symbols = [NETWORK].into_iter().chain(codes.clone().flat_map(digits));
        codes.max().is_some_and(|code| code <= 999).then(|| Self::of(symbols))
    }

    pub fn kind(self) -> Kind {
        let symbols = Vec::from_iter(self.symbols());
        let code = |digits: &[u8]| digits.iter().fold(0, |code, it| code * 10 + u16::from(it - 1));
        match &symbols[..] {
            [] => Kind::Any,
            [NETWORK, digits @ ..] => {
                let mut codes = digits.chunks(3).map(code);
                Kind::Network { mcc: codes.next().unwrap_or(0), mnc: codes.next() }
            }
            digits => Kind::Prefix(digits.iter().map(|it| char::from(b'0' + it - 1)).collect()),
        }
    }

    /// The longest prefix that a normalised number has.
    pub(crate) fn start_of(number: &[u8]) -> Self {
        let digits = number.iter().take(LONGEST).take_while(|it| it.is_ascii_digit());
        Self::of(digits.map(|digit| digit - b'0' + 1))
    }

    fn of(symbols: impl Iterator<Item = u8>) -> Self {
        symbols.enumerate().fold(Self::ANY, |start, (depth, symbol)| start.with(depth, symbol))
    }

    /// `depth` is its present length.
    pub(crate) fn with(self, depth: usize, symbol: u8) -> Self {
        Self(self.0 | u64::from(symbol) << (60 - 4 * depth))
    }

    pub(crate) fn len(self) -> usize {
        16 - self.0.trailing_zeros() as usize / 4
    }

    pub(crate) fn symbol(self, depth: usize) -> u8 {
        (self.0 >> (60 - 4 * depth)) as u8 & 15
    }

    pub(crate) fn symbols(self) -> impl Iterator<Item = u8> {
        (0..self.len()).map(move |depth| self.symbol(depth))
    }

    /// Its first `length` symbols.
    pub(crate) fn cut(self, length: usize) -> Self {
        Self(self.0 & !(u64::MAX >> (4 * length)))
    }

    pub(crate) fn is_network(self) -> bool {
        self.symbol(0) == NETWORK
    }

    /// Whether one of the constructors could have made it.
    pub(crate) fn is_sound(self) -> bool {
        let mut digits = self.symbols().skip(self.is_network().into());
        let fits =
            if self.is_network() { matches!(self.len(), 4 | 7) } else { self.len() <= LONGEST };
        fits && digits.all(|symbol| (1..NETWORK).contains(&symbol))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.kind() {
            Kind::Any => "*".into(),
            Kind::Prefix(digits) => format!("+{digits}"),
            Kind::Network { mcc, mnc: None } => format!("{mcc:03}-*"),
            Kind::Network { mcc, mnc: Some(mnc) } => format!("{mcc:03}-{mnc:02}"),
        })
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
