//! The currency, wherever a sheet names it.

use catalogue::sheet::Fault;
use money::Currency;

/// Those that count as a currency among other words. A cell of its own may name any.
const CODES: &str = "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD \
    HUF IDR ILS INR JPY KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD OMR PHP PKR PLN QAR RON RSD \
    RUB SAR SEK SGD THB TRY TWD TZS UAH UGX USD VND XAF XOF ZAR";
/// Each with the currencies that it may stand for, the usual one first.
const SIGNS: [(&str, &[&str]); 11] = [
    ("€", &["EUR"]),
    ("euro", &["EUR"]),
    ("euros", &["EUR"]),
    ("£", &["GBP"]),
    ("$", &["USD", "ARS", "AUD", "CAD", "CLP", "COP", "HKD", "MXN", "NZD", "SGD", "TWD"]),
    ("us$", &["USD"]),
    ("r$", &["BRL"]),
    ("¥", &["JPY", "CNY"]),
    ("₹", &["INR"]),
    ("₦", &["NGN"]),
    ("zł", &["PLN"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Code(Currency),
    Sign(&'static [&'static str]),
}

impl Mark {
    /// A cell that has nothing else.
    pub fn of_cell(cell: &str) -> Option<Self> {
        let cell = cell.trim_end_matches('.');
        Self::of_sign(cell).or_else(|| cell.parse().ok().map(Self::Code))
    }

    pub fn of_word(word: &str) -> Option<Self> {
        let is_code = word.len() == 3 && CODES.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        if is_code { word.parse().ok().map(Self::Code) } else { Self::of_sign(word) }
    }

    fn of_sign(word: &str) -> Option<Self> {
        SIGNS.iter().find(|it| it.0.eq_ignore_ascii_case(word)).map(|it| Self::Sign(it.1))
    }

    pub fn allows(self, currency: Currency) -> bool {
        match self {
            Self::Code(code) => code == currency,
            Self::Sign(codes) => codes.contains(&currency.as_str()),
        }
    }

    fn usual(self) -> Currency {
        match self {
            Self::Code(code) => code,
            Self::Sign(codes) => codes[0].parse().expect("the table has only codes"),
        }
    }
}

/// A text's words, with each currency sign as one.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let signs = text.matches(['€', '£', '$', '¥', '₹', '₦']);
    text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).chain(signs)
}

pub(super) fn is_cents(word: &str) -> bool {
    let cents = ["cent", "cents", "ct", "cts", "eurocent", "eurocents", "pence", "gbx"];
    ["GBp", "ZAc", "USc"].contains(&word) || cents.iter().any(|it| it.eq_ignore_ascii_case(word))
}

pub(super) fn check_is_not_cents(word: &str) -> Result<(), String> {
    match is_cents(word) {
        true => Err(format!("says that prices are in {word}; give whole units, like 0.0315")),
        false => Ok(()),
    }
}

/// The one that a number format shows. In `[$€-407]`, the first sign only opens the bracket.
pub(super) fn of_format(code: &str) -> Option<Mark> {
    let code = String::from_iter(code.chars().take(100).filter(|c| *c != '\\')).replace("[$", " ");
    let mut words = code.split(|c: char| c.is_ascii_digit() || " \"#,.;-_*()[]".contains(c));
    words.find_map(Mark::of_word)
}

/// Splits a price from the currency before or after it. `None` if other words are there.
pub(super) fn split(cell: &str) -> Option<(&str, Option<Mark>)> {
    let is_outside = |c: char| !c.is_ascii_digit() && !matches!(c, '.' | ',');
    let rest = cell.trim_start_matches(is_outside);
    let digits = rest.trim_end_matches(is_outside);
    match (cell[..cell.len() - rest.len()].trim(), rest[digits.len()..].trim()) {
        ("", "") => Some((digits, None)),
        (mark, "") | ("", mark) => Some((digits, Some(Mark::of_word(mark)?))),
        _ => None,
    }
}

/// Each different mention so far, with its row.
#[derive(Default)]
pub(super) struct Mentions(Vec<(Mark, usize)>);

impl Mentions {
    pub fn note(&mut self, mark: Mark, row: usize) -> Result<(), Fault> {
        if self.0.iter().any(|it| it.0 == mark) {
            return Ok(());
        }
        let agrees = |other: Mark| other.allows(mark.usual()) || mark.allows(other.usual());
        if let Some((other, there)) = self.0.iter().find(|it| !agrees(it.0)) {
            let (mark, other) = (mark.usual(), other.usual());
            let cause = match *there == row {
                true => format!("names both {other} and {mark}; use one currency"),
                false => format!("is in {mark}, but row {there} says {other}; use one currency"),
            };
            return Err(Fault::at(row, cause));
        }
        self.0.push((mark, row));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn settle(self, account: Option<Currency>) -> Result<Option<Currency>, Fault> {
        let coded = self.0.iter().find(|it| matches!(it.0, Mark::Code(_)));
        let Some(&(mark, row)) = coded.or(self.0.first()) else { return Ok(account) };
        match account {
            Some(account) if !self.0.iter().all(|it| it.0.allows(account)) => Err(Fault::at(
                row,
                format!(
                    "is in {}, but the account's currency is {account}; change one of the two",
                    mark.usual()
                ),
            )),
            _ => Ok(account.or(Some(mark.usual()))),
        }
    }
}
