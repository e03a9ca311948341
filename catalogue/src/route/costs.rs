//! What a supplier charges for a part.

use std::fmt;

use toml::de::DeValue;

use super::networks::{self, Networks};
use crate::error::Result;
use crate::prefix::{self, Pattern, PatternMap};
use crate::reader::Value;

const DECIMALS: usize = 9;
const ONE: u64 = 10u64.pow(DECIMALS as u32);

/// An exact decimal, in whichever currency all costs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(u64);

impl Cost {
    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let digits = format!("{whole}{fraction:0<DECIMALS$}");
        let is_decimal = prefix::is_digits(fraction) && fraction.len() <= DECIMALS;
        digits.parse().ok().filter(|_| is_decimal && !text.is_empty()).map(Self)
    }

    fn read(value: &Value) -> Result<Self> {
        // A float's own digits, which no binary fraction has rounded.
        let text = match value.toml {
            DeValue::Float(float) => Some(float.as_str()),
            _ => prefix::typed(value),
        };
        text.and_then(|text| Self::parse(text.trim())).ok_or_else(|| {
            value.place.error(format!(
                "must be a decimal like 0.0315, with a point and at most {DECIMALS} digits after it"
            ))
        })
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0DECIMALS$}", self.0 / ONE, self.0 % ONE);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Costs {
    by_prefix: PatternMap<Cost>,
    by_network: PatternMap<Cost>,
    by_country: PatternMap<Cost>,
    elsewhere: Option<Cost>,
}

impl Costs {
    /// The most particular entry decides.
    pub fn of(&self, number: &[u8], networks: &Networks) -> Option<Cost> {
        let by_prefix = self.by_prefix.fitting(number).next();
        let listed = networks.of(number);
        let by_network = listed.and_then(|(length, network)| {
            let cost = self.by_network.closest(network.code.as_bytes());
            cost.filter(|_| by_prefix.is_none_or(|(prefix, _)| prefix < length))
        });
        let by_country = || self.by_country.closest(listed?.1.country.as_bytes());
        let cost = by_network.or(by_prefix.map(|(_, cost)| cost)).or_else(by_country);
        cost.copied().or(self.elsewhere)
    }

    pub fn read(value: &Value, table: &Networks) -> Result<Self> {
        let entries = value.entries().ok_or_else(|| {
            value.place.error(r#"must be a table, like { "+44" = 0.031, "234-15" = 0.029 }"#)
        })?;
        let mut costs = Self::default();
        for (key, value) in entries {
            let cost = Cost::read(&value)?;
            let earlier = if key == "*" {
                costs.elsewhere.replace(cost)
            } else if let Some(prefix) = prefix::normalise(key.trim_end_matches('*')) {
                costs.by_prefix.insert(Pattern::prefix(prefix), cost)
            } else if let Some(code) = networks::code(key) {
                table.expect(&table.codes, &code, &value.place)?;
                costs.by_network.insert(networks::pattern(&code), cost)
            } else if key.starts_with(char::is_alphabetic) {
                let country = networks::fold_country(key);
                table.expect(&table.countries, &country, &value.place)?;
                costs.by_country.insert(Pattern::exact(&country), cost)
            } else {
                return Err(value.place.error(
                    r#"must be a prefix ("+44"), a network ("234-15"), a country ("GB") or "*""#,
                ));
            };
            if earlier.is_some() {
                return Err(value.place.error("has a cost in another spelling too; keep one"));
            }
        }
        Ok(costs)
    }
}
