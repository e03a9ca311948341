//! Revenue, cost and margin, added up as the question asks.

use std::collections::BTreeMap;
use std::pin::pin;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use futures_util::TryStreamExt;
use proto::accounting::{DAY_MILLIS, day_of};
use proto::accounts::note::Question;
use proto::accounts::{Days, Line, Lines};
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use utoipa::{IntoParams, ToSchema};
use web::Problem;

use super::{ask, customers, each, invalid, spelled};
use crate::Backend;

pub const MARGINS: &str = "/api/margins";
const USUAL_DAYS: u32 = 30;
const MOST_ROWS: usize = 200_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// The first day, in UTC, like `2027-01-31`. The default makes 30 days.
    pub from: Option<String>,
    /// The last day. The default is today.
    pub to: Option<String>,
    pub customer: Option<String>,
    pub supplier: Option<String>,
    /// Any of `day`, `customer` and `supplier`, with commas. The default is `customer`.
    pub by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Margins {
    pub from: String,
    pub to: String,
    pub rows: Vec<Margin>,
    /// One for each pair of currencies.
    pub totals: Vec<Margin>,
}

/// Ended messages, by the day on which they were accepted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Margin {
    pub day: Option<String>,
    pub customer: Option<String>,
    /// Empty for messages that were never routed.
    pub supplier: Option<String>,
    pub messages: u64,
    /// How many of those were refunded.
    pub refunded: u64,
    /// The parts that the customer pays for.
    pub parts: u64,
    /// The parts that the supplier took.
    pub sent_parts: u64,
    /// Null for messages that had no price.
    pub revenue: Option<String>,
    pub currency: Option<String>,
    /// Null for messages that had no cost.
    pub cost: Option<String>,
    pub cost_currency: Option<String>,
    /// Null unless revenue and cost are in one currency.
    pub margin: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct By {
    day: bool,
    customer: bool,
    supplier: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    day: Option<u32>,
    customer: Option<String>,
    supplier: Option<String>,
    currencies: (u32, u32),
}

#[derive(Default)]
struct Sums {
    by: By,
    rows: BTreeMap<Key, Line>,
}

/// Add up revenue, cost and margin
#[utoipa::path(get, path = MARGINS, params(Scope),
    responses((status = 200, body = Margins), (status = "default", body = Problem)))]
pub(super) async fn margins(
    State(backend): State<Backend>,
    scope: Result<Query<Scope>, QueryRejection>,
) -> Result<Json<Margins>, Problem> {
    let Query(scope) = scope.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let days = days(&scope, Timestamp::now())?;
    let by = By::parse(scope.by.as_deref().unwrap_or("customer"))?;
    let (mut rows, mut totals) = (Sums { by, ..Sums::default() }, Sums::default());
    let customers = customers(&backend, scope.customer).await?;
    let mut answers = pin!(each(customers, |customer| lines(&backend, customer, days)));
    while let Some((customer, lines)) = answers.try_next().await? {
        let is_wanted =
            |line: &&Line| scope.supplier.as_ref().is_none_or(|it| *it == line.supplier);
        for line in lines.iter().filter(is_wanted) {
            rows.add(&customer, line);
            totals.add(&customer, line);
        }
        if rows.rows.len() > MOST_ROWS {
            let rule = format!("makes over {MOST_ROWS} rows; ask for fewer days or one customer");
            return Err(invalid("by", rule));
        }
    }
    let (rows, totals) = (rows.finish(), totals.finish());
    Ok(Json(Margins { from: date(days.from), to: date(days.to), rows, totals }))
}

async fn lines(
    backend: &Backend,
    customer: String,
    Days { from, to }: Days,
) -> Result<(String, Vec<Line>), Problem> {
    let (mut all, mut next) = (Vec::new(), Some(from));
    while let Some(from) = next {
        let page: Lines = ask(backend, &customer, Question::Margins(Days { from, to })).await?;
        all.extend(page.lines);
        next = page.next_day;
    }
    Ok((customer, all))
}

fn days(scope: &Scope, now: Timestamp) -> Result<Days, Problem> {
    let read = |field, typed: &Option<String>| {
        let day = |typed: &String| {
            let midnight = catalogue::instant(typed).filter(|_| !typed.contains(':'));
            let day = midnight.map(|at| day_of(Timestamp(at)));
            day.ok_or_else(|| invalid(field, "must be a day like 2027-01-31"))
        };
        typed.as_ref().map(day).transpose()
    };
    let to = read("to", &scope.to)?.unwrap_or(day_of(now));
    match read("from", &scope.from)?.unwrap_or(to.saturating_sub(USUAL_DAYS - 1)) {
        from if from > to => Err(invalid("from", "must not be after the last day")),
        from => Ok(Days { from, to }),
    }
}

fn date(day: u32) -> String {
    web::time(u64::from(day) * DAY_MILLIS).split('T').take(1).collect()
}

impl By {
    fn parse(words: &str) -> Result<Self, Problem> {
        let mut by = Self::default();
        for word in words.split(',') {
            match word.trim().to_lowercase().as_str() {
                "day" => by.day = true,
                "customer" => by.customer = true,
                "supplier" => by.supplier = true,
                "" => {}
                _ => return Err(invalid("by", "must be day, customer or supplier, with commas")),
            }
        }
        Ok(by)
    }
}

impl Sums {
    fn add(&mut self, customer: &str, line: &Line) {
        // Where no part left there was no cost, and a row of its own would say that it is unknown.
        let cost_currency = match (line.cost_currency, line.sent_parts) {
            (0, 0) => line.currency,
            (currency, _) => currency,
        };
        let key = Key {
            day: self.by.day.then_some(line.day),
            customer: self.by.customer.then(|| customer.into()),
            supplier: self.by.supplier.then(|| line.supplier.clone()),
            currencies: (line.currency, cost_currency),
        };
        self.rows.entry(key).or_default().add(line);
    }

    fn finish(self) -> Vec<Margin> {
        let row = |(key, line): (Key, Line)| {
            let (currency, cost_currency) = (spelled(key.currencies.0), spelled(key.currencies.1));
            let (revenue, cost) = (line.revenue.get(), line.cost.get());
            Margin {
                day: key.day.map(date),
                customer: key.customer,
                supplier: key.supplier,
                messages: line.messages,
                refunded: line.refunded,
                parts: line.parts,
                sent_parts: line.sent_parts,
                revenue: currency.is_some().then(|| revenue.to_string()),
                cost: cost_currency.is_some().then(|| cost.to_string()),
                margin: (currency == cost_currency).then(|| (revenue - cost).to_string()),
                currency,
                cost_currency,
            }
        };
        self.rows.into_iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use money::{Amount, Currency};

    use super::*;

    fn line(revenue: &str, cost: &str, sent_parts: u64) -> Line {
        let read = |money: &str| {
            money.split_once(' ').map_or_else(Default::default, |(amount, currency)| {
                let currency = currency.parse::<Currency>().unwrap().to_bits();
                (amount.parse::<Amount>().unwrap().into(), currency)
            })
        };
        let ((revenue, currency), (cost, cost_currency)) = (read(revenue), read(cost));
        Line { revenue, currency, cost, cost_currency, sent_parts, messages: 1, ..Line::default() }
    }

    #[test]
    fn a_margin_is_given_only_where_both_sides_are_known_and_in_one_currency() {
        let mut sums = Sums::default();
        sums.add("a", &line("0.3 EUR", "0.1 EUR", 1));
        sums.add("b", &line("0.1 EUR", "0.45 EUR", 1));
        sums.add("b", &line("0 EUR", "", 0));
        sums.add("b", &line("5 EUR", "", 1));
        sums.add("b", &line("7 EUR", "1 USD", 1));
        let rows = sums.finish();
        let shown =
            rows.iter().map(|it| (it.messages, it.revenue.as_deref(), it.margin.as_deref()));
        let expected =
            [(1, Some("5"), None), (3, Some("0.4"), Some("-0.15")), (1, Some("7"), None)];
        assert_eq!(Vec::from_iter(shown), expected);
    }

    #[test]
    fn days_are_whole_and_in_order() {
        let read = |from: Option<&str>| {
            let scope = Scope { from: from.map(Into::into), ..Scope::default() };
            days(&scope, Timestamp(1_800_000_000_000)).ok().map(|it| [it.from, it.to].map(date))
        };
        assert_eq!(read(None).unwrap(), ["2026-12-17", "2027-01-15"]);
        assert_eq!([read(Some("2027-01-16")), read(Some("2027-01-01T12:00Z"))], [None, None]);
    }
}
