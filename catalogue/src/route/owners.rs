//! Which customer gets an MO.

use std::collections::{BTreeMap, BTreeSet};

use sms::number::normalise;

use super::Routing;
use super::words::{self, Wish, Words};
use crate::Customer;
use crate::error::Result;
use crate::prefix::{Pattern, PatternMap};
use crate::reader::Table;

/// The customers that have one number or prefix.
#[derive(Clone, Debug, Default, PartialEq)]
struct Claims {
    /// Gets what no keyword takes.
    owner: Option<String>,
    by_keyword: BTreeMap<String, String>,
    /// Those of them that honour STOP.
    heeding: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Owners(PatternMap<Claims>);

/// Where an MO goes, and what it asks for.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reply<'a> {
    pub customer: Option<&'a str>,
    /// The keyword that chose the customer.
    pub keyword: Option<&'a str>,
    /// For each customer that it opts out of, or back in to.
    pub wishes: Vec<(&'a str, Wish)>,
}

impl Owners {
    pub fn add(&mut self, customer: &Customer, heeds_stop: bool, table: &Table) -> Result<()> {
        let name = &customer.name;
        let rival = |holder: Option<String>, what: String| match holder {
            Some(rival) if rival != *name => Err(format!(
                "{what} already belongs to customer {rival}; remove it from one of them"
            )),
            _ => Ok(()),
        };
        let heeding = heeds_stop.then_some(name);
        for number in &customer.numbers {
            let pattern = number.strip_suffix('*').map_or(Pattern::exact(number), Pattern::prefix);
            let claims = self.0.entry(pattern);
            claims.heeding.extend(heeding.cloned());
            rival(claims.owner.replace(name.clone()), number.clone())
                .map_err(|fault| table.place_of("numbers").error(fault))?;
        }

        let Some(value) = table.get("keywords") else { return Ok(()) };
        const MEND: &str = r#"must give the keywords of each number, like { 70123 = ["PIZZA"] }"#;
        for (number, list) in value.entries().ok_or_else(|| value.place.error(MEND))? {
            let claims =
                self.0.entry(Pattern::number(number).ok_or_else(|| list.place.error(MEND))?);
            claims.heeding.extend(heeding.cloned());
            for keyword in words::words(&list)? {
                let what = format!("{keyword} on {number}");
                rival(claims.by_keyword.insert(keyword, name.clone()), what)
                    .map_err(|fault| list.place.error(fault))?;
            }
        }
        Ok(())
    }
}

impl Routing {
    /// The closest claim decides: a number before a prefix, and a keyword before no keyword.
    /// `words` is called only if they matter.
    pub fn reply(&self, number: &[u8], words: impl FnOnce() -> Words) -> Reply<'_> {
        // Claims beyond the first owner can get nothing.
        let mut claims = Vec::new();
        for (_, claim) in self.owners.0.fitting(normalise(number)) {
            claims.push(claim);
            if claim.owner.is_some() {
                break;
            }
        }
        let matters = claims.iter().any(|it| !it.by_keyword.is_empty() || !it.heeding.is_empty());
        let Words(words) = if matters { words() } else { Words::default() };
        let opt_out = |customer: &str| self.terms.get(customer)?.opt_out.as_ref();
        let is_command = |word: &String, customer: &str| {
            ["STOP", "START"].contains(&word.as_str())
                || opt_out(customer).is_some_and(|it| it.has(word))
        };
        let keyword_at = |at: usize| {
            let word = words.get(at)?;
            let (keyword, customer) =
                claims.iter().find_map(|it| it.by_keyword.get_key_value(word))?;
            Some((keyword.as_str(), customer.as_str()))
        };
        // Both "STOP PIZZA" and "PIZZA STOP" are for the keyword's customer alone.
        let chosen =
            keyword_at(1).filter(|it| is_command(&words[0], it.1)).or_else(|| keyword_at(0));
        let mut rest = Vec::from_iter(&words);
        let concerned = match chosen.filter(|it| !is_command(&it.0.into(), it.1)) {
            Some((keyword, customer)) => {
                rest.retain(|word| *word != keyword);
                BTreeSet::from([customer])
            }
            // Nothing tells whose messages a bare STOP to a shared number means, so it means all.
            None => claims.iter().flat_map(|it| &it.heeding).map(String::as_str).collect(),
        };
        let wish = |customer| Some((customer, opt_out(customer)?.wish(&rest)?));
        Reply {
            customer: chosen.map(|it| it.1).or(claims.last().and_then(|it| it.owner.as_deref())),
            keyword: chosen.map(|it| it.0),
            wishes: concerned.into_iter().filter_map(wish).collect(),
        }
    }
}
