//! One table of `[[routes]]`.

use super::index::{Condition, Conditions};
use super::list::{PREFIXES, SENDERS};
use super::networks::{self, Networks};
use super::rewrite::Rewrite;
use crate::error::Result;
use crate::prefix::{self, Pattern};
use crate::reader::{Table, Value};
use crate::{Catalogue, Lane, schema, value};

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Its place in the file, from 1.
    pub number: usize,
    /// The operator's name for it, or else its number.
    pub name: String,
    /// In failover order. Each is in the catalogue. A route that refuses has none.
    pub suppliers: Vec<String>,
    pub choice: Choice,
    /// `None` leaves it to the message's class.
    pub lane: Option<Lane>,
    pub rewrite: Rewrite,
    /// If it refuses to send at a loss, the customers whose messages it may take.
    pub(super) guarded_customers: Option<Vec<String>>,
}

/// How a route picks among its suppliers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    InOrder,
    /// One for each supplier. A supplier with 0 only stands by.
    ByWeight(Vec<u32>),
    Cheapest,
}

impl Route {
    pub fn refuses_loss(&self) -> bool {
        self.guarded_customers.is_some()
    }

    pub(super) fn read(number: usize, table: &Table, catalogue: &Catalogue) -> Result<Self> {
        let suppliers = if table.optional("refuse", value::boolean)?.unwrap_or(false) {
            let mut needless = table.entries().iter().filter(|(key, _)| {
                !["name", "refuse"].contains(key)
                    && !Condition::ALL.map(Condition::key).contains(key)
            });
            if let Some((_, value)) = needless.next() {
                return Err(value.place.error("means nothing in a route that refuses; remove it"));
            }
            Vec::new()
        } else {
            table.required("suppliers", r#"["NAME"]"#, |list| suppliers(list, catalogue))?
        };
        Ok(Self {
            number,
            name: table.optional("name", name)?.unwrap_or_else(|| number.to_string()),
            choice: choice(table, &suppliers)?,
            suppliers,
            lane: table.optional("lane", Lane::read)?,
            rewrite: Rewrite::read(table)?,
            guarded_customers: guarded_customers(table, catalogue)?,
        })
    }
}

fn guarded_customers(table: &Table, catalogue: &Catalogue) -> Result<Option<Vec<String>>> {
    if !table.optional("refuse_loss", value::boolean)?.unwrap_or(false) {
        return Ok(None);
    }
    let named = table.optional("customers", |list| {
        let name = |item: &Value| Ok(customer(item, catalogue)?.text().into());
        value::list(list, r#"["NAME"]"#)?.iter().map(name).collect()
    })?;
    Ok(Some(named.unwrap_or_else(|| catalogue.customers().map(|it| it.name.clone()).collect())))
}

fn name(value: &Value) -> Result<String> {
    let name = value::text(value)?.trim();
    let is_name = name.contains(char::is_alphabetic) && !name.contains(char::is_control);
    if !is_name || name.chars().count() > 64 {
        return Err(value.place.error("must be up to 64 characters, with a letter among them"));
    }
    Ok(name.into())
}

fn suppliers(list: &Value, catalogue: &Catalogue) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in value::non_empty_list(list, r#"["NAME"]"#)? {
        let name = value::text(&item)?.to_owned();
        if catalogue.supplier(&name).is_none() {
            let known = catalogue.suppliers().map(|it| it.name.as_str());
            return Err(item.place.error(unknown("supplier", &name, known)));
        }
        if names.contains(&name) {
            return Err(item.place.error(format!("names {name} twice; keep one")));
        }
        names.push(name);
    }
    Ok(names)
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let mend = match schema::closest(name, known) {
        Some(closest) => format!("did you mean {closest:?}?"),
        None => format!("add a table headed [{kind}s.{name}]"),
    };
    format!("there is no {kind} {name:?}; {mend}")
}

fn choice(table: &Table, suppliers: &[String]) -> Result<Choice> {
    let is_cheapest = table.optional("least_cost", value::boolean)?.unwrap_or(false);
    let Some(value) = table.get("weights") else {
        return Ok(if is_cheapest { Choice::Cheapest } else { Choice::InOrder });
    };
    if is_cheapest {
        return Err(value.place.error("cannot go with least_cost; keep one of the two"));
    }
    let mend = || value.place.error(format!("must give shares, like {{ {} = 3 }}", suppliers[0]));
    let mut weights = vec![0; suppliers.len()];
    for (name, weight) in value.entries().ok_or_else(mend)? {
        let at = suppliers.iter().position(|it| it == name);
        let at = at.ok_or_else(|| weight.place.error("is not among this route's suppliers"))?;
        weights[at] = value::integer(0..=1_000_000)(&weight)?;
    }
    weights.iter().any(|it| *it > 0).then_some(Choice::ByWeight(weights)).ok_or_else(mend)
}

pub(super) fn conditions(
    table: &Table,
    catalogue: &Catalogue,
    networks: &Networks,
) -> Result<Conditions> {
    let mut conditions = Conditions::default();
    for (condition, entries) in Condition::ALL.into_iter().zip(&mut conditions) {
        let Some(list) = table.get(condition.key()) else { continue };
        let each = |example, read: &dyn Fn(&Value) -> Result<Pattern>| {
            value::list(list, example)?.iter().map(read).collect::<Result<_>>()
        };
        *entries = match condition {
            Condition::Customer => each(r#"["NAME"]"#, &|item| customer(item, catalogue)),
            Condition::Prefix => PREFIXES.in_place_or_file(list),
            Condition::Country => each(r#"["GB", "IE"]"#, &|item| country(item, networks)),
            Condition::Network => each(r#"["234-15"]"#, &|item| network(item, networks)),
            Condition::Sender => SENDERS.in_place(list),
            Condition::Class => {
                each(r#"["high"]"#, &|item| Ok(Pattern::exact(Lane::read(item)?.name())))
            }
        }?;
        if entries.is_empty() {
            return Err(list
                .place
                .error("must list at least one; to match all, leave the key out"));
        }
    }
    Ok(conditions)
}

fn customer(item: &Value, catalogue: &Catalogue) -> Result<Pattern> {
    let name = value::text(item)?;
    let known = catalogue.customers().map(|it| it.name.as_str());
    let customer = catalogue.customer(name).map(|_| Pattern::exact(name));
    customer.ok_or_else(|| item.place.error(unknown("customer", name, known)))
}

fn country(item: &Value, table: &Networks) -> Result<Pattern> {
    let country = networks::fold_country(value::text(item)?);
    if country.is_empty() {
        return Err(item.place.error(r#"must be a country as the prefix table has it, like "GB""#));
    }
    table.expect(&table.countries, &country, &item.place)?;
    Ok(Pattern::exact(&country))
}

fn network(item: &Value, table: &Networks) -> Result<Pattern> {
    let code = prefix::typed(item).and_then(|typed| networks::code(typed.trim()));
    let code = code.ok_or_else(|| {
        item.place.error(r#"must be an MCC and an MNC, like "234-15", or an MCC, like "234""#)
    })?;
    table.expect(&table.codes, &code, &item.place)?;
    Ok(networks::pattern(&code))
}
