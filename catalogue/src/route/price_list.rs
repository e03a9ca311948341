//! The prices and costs that are written in the catalogue, and the rates between their currencies.

use std::fmt;

use jiff::tz::TimeZone;
use money::{Amount, Currency, DEAREST_PART, Exchange, Money};
use smallvec::{SmallVec, smallvec};
use toml::de::DeValue;

use super::networks::{self, Network, Networks};
use crate::error::Result;
use crate::prefix::{self, Pattern, PatternMap};
use crate::reader::{Table, Value};
use crate::value;

/// Whether an account pays us or is paid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Customer,
    Supplier,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["customer", "supplier"][*self as usize])
    }
}

/// Amounts, each after the Unix millisecond from which it holds, earliest first.
#[derive(Clone, Debug, PartialEq)]
struct Dated(SmallVec<[(u64, Amount); 1]>);

impl Dated {
    fn at(&self, time: u64) -> Option<Amount> {
        self.0.iter().rfind(|(from, _)| *from <= time).map(|(_, amount)| *amount)
    }

    fn read(value: &Value) -> Result<Self> {
        let Some(entries) = value.entries() else {
            return Ok(Self(smallvec![(0, amount(value)?)]));
        };
        let mut steps = SmallVec::<[(u64, Amount); 1]>::new();
        for (key, value) in entries {
            let from = if key.eq_ignore_ascii_case("before") { Some(0) } else { instant(key) };
            let from = from.ok_or_else(|| {
                value.place.error(
                    r#"must be before, a date (2027-02-01) or a time ("2027-02-01T00:00+01:00")"#,
                )
            })?;
            if steps.iter().any(|(other, _)| *other == from) {
                return Err(value.place.error("is here in another spelling too; keep one"));
            }
            steps.push((from, amount(&value)?));
        }
        if steps.is_empty() {
            return Err(value.place.error("must be like { before = 0.03, 2027-02-01 = 0.035 }"));
        }
        steps.sort_unstable();
        Ok(Self(steps))
    }
}

/// The Unix milliseconds of a time with its offset, or of the start of a day in UTC.
pub fn instant(typed: &str) -> Option<u64> {
    let midnight = || {
        let day = jiff::civil::Date::strptime("%F", typed).ok()?;
        day.to_zoned(TimeZone::UTC).ok().map(|it| it.timestamp())
    };
    typed.parse().ok().or_else(midnight)?.as_millisecond().try_into().ok()
}

pub(crate) fn decimal(value: &Value) -> Result<Amount> {
    // A float's own digits, which no binary fraction has rounded.
    let text = match value.toml {
        DeValue::Float(float) => Some(float.as_str()),
        _ => prefix::typed(value),
    };
    let amount = text.unwrap_or_default().parse::<Amount>();
    amount.map_err(|fault| value.place.error(fault.to_string()))
}

fn amount(value: &Value) -> Result<Amount> {
    match decimal(value)? {
        amount if amount.can_price_a_part() => Ok(amount),
        _ => Err(value.place.error(format!("must be from 0 to {DEAREST_PART}"))),
    }
}

/// An account's currency, with its `prices` or `costs`, if any.
#[derive(Clone, Debug, PartialEq)]
pub struct PriceList {
    pub currency: Currency,
    by_prefix: PatternMap<Dated>,
    by_network: PatternMap<Dated>,
    by_country: PatternMap<Dated>,
    elsewhere: Option<Dated>,
}

impl PriceList {
    pub fn is_empty(&self) -> bool {
        self.by_prefix.is_empty() && !self.has_networks() && self.elsewhere.is_none()
    }

    /// Whether [`Self::entry`] has any use for the number's network.
    pub fn has_networks(&self) -> bool {
        !self.by_network.is_empty() || !self.by_country.is_empty()
    }

    /// The most particular entry in force for a normalised number, leaving `"*"` aside.
    pub fn entry(
        &self,
        number: &[u8],
        listed: Option<(usize, &Network)>,
        time: u64,
    ) -> Option<Money> {
        let closest = |entries: &PatternMap<Dated>, key: &[u8]| {
            entries.fitting(key).find_map(|(length, dated)| Some((length, dated.at(time)?)))
        };
        let by_prefix = closest(&self.by_prefix, number);
        let by_network = listed
            .filter(|(length, _)| by_prefix.is_none_or(|(prefix, _)| prefix < *length))
            .and_then(|(_, network)| closest(&self.by_network, network.code.as_bytes()));
        let by_country = || closest(&self.by_country, listed?.1.country.as_bytes());
        let (_, amount) = by_network.or(by_prefix).or_else(by_country)?;
        Some(Money { amount, currency: self.currency })
    }

    /// What `"*"` says.
    pub fn elsewhere(&self, time: u64) -> Option<Money> {
        Some(Money { amount: self.elsewhere.as_ref()?.at(time)?, currency: self.currency })
    }

    /// `None` for an account without a currency.
    pub(super) fn read(account: &Table, key: &str, networks: &Networks) -> Result<Option<Self>> {
        let read = |it: &Value| currency(value::text(it)?, it);
        let Some(currency) = account.optional("currency", read)? else {
            let mend = r#"needs its currency; add one beside it, like currency = "EUR""#;
            return account.get(key).map_or(Ok(None), |list| Err(list.place.error(mend)));
        };
        let [by_prefix, by_network, by_country] = Default::default();
        let mut list = Self { currency, by_prefix, by_network, by_country, elsewhere: None };
        account.optional(key, |value| list.fill(value, networks))?;
        Ok(Some(list))
    }

    fn fill(&mut self, value: &Value, table: &Networks) -> Result<()> {
        let entries = value.entries().filter(|entries| !entries.is_empty()).ok_or_else(|| {
            value.place.error(r#"must be a table, like { "+44" = 0.031, "234-15" = 0.029 }"#)
        })?;
        for (key, value) in entries {
            let dated = Dated::read(&value)?;
            let earlier = if key == "*" {
                self.elsewhere.replace(dated)
            } else if let Some(prefix) = prefix::normalise(key.trim_end_matches('*')) {
                self.by_prefix.insert(Pattern::prefix(prefix), dated)
            } else if let Some(code) = networks::code(key) {
                table.expect(&table.codes, &code, &value.place)?;
                self.by_network.insert(networks::pattern(&code), dated)
            } else if key.starts_with(char::is_alphabetic) {
                let country = networks::fold_country(key);
                table.expect(&table.countries, &country, &value.place)?;
                self.by_country.insert(Pattern::exact(&country), dated)
            } else {
                return Err(value.place.error(
                    r#"must be a prefix ("+44"), a network ("234-15"), a country ("GB") or "*""#,
                ));
            };
            if earlier.is_some() {
                return Err(value.place.error("is here in another spelling too; keep one"));
            }
        }
        Ok(())
    }
}

fn currency(text: &str, value: &Value) -> Result<Currency> {
    text.parse().map_err(|fault: money::Unreadable| value.place.error(fault.to_string()))
}

pub(super) fn exchange(value: &Value) -> Result<Exchange> {
    let entries = value.entries().ok_or_else(|| {
        value.place.error("must give what each currency is worth, like { EUR = 1, USD = 0.92 }")
    })?;
    let mut exchange = Exchange::default();
    for (key, value) in entries {
        let rate = amount(&value)?;
        if rate == Amount::ZERO {
            return Err(value.place.error("must be above 0"));
        }
        if !exchange.add(currency(key, &value)?, rate) {
            return Err(value.place.error("is here in another letter case too; keep one"));
        }
    }
    Ok(exchange)
}
