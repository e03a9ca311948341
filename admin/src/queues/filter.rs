//! Which messages a request is about.

use axum::http::StatusCode;
use catalogue::{Catalogue, Lane};
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use stream::outbox::{Pause, Selection};
use utoipa::{IntoParams, ToSchema};
use web::Problem;

/// A message must meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[schema(as = QueueFilter)]
pub struct Filter {
    pub supplier: Option<String>,
    pub customer: Option<String>,
    /// `high`, `normal` or `bulk`.
    pub lane: Option<String>,
    /// The first digits of the destination.
    pub prefix: Option<String>,
    /// Accepted at least this many milliseconds before `as_of`.
    pub older_than_ms: Option<u64>,
    /// Accepted at most this many milliseconds before `as_of`.
    pub newer_than_ms: Option<u64>,
    /// Unix milliseconds; now if left out. A move or a purge leaves what was accepted later, so
    /// give it the `as_of` of the listing that it was decided on.
    pub as_of: Option<u64>,
}

pub fn invalid(detail: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, detail)
}

impl Filter {
    /// Whether it takes a look at each message, rather than at each queue.
    pub fn needs_scan(&self) -> bool {
        self.prefix.is_some() || self.older_than_ms.is_some() || self.newer_than_ms.is_some()
    }

    pub fn selects_all(&self) -> bool {
        let older_than_ms = self.older_than_ms.filter(|age| *age > 0);
        Self { as_of: None, older_than_ms, ..self.clone() } == Self::default()
    }

    pub(super) fn selection(&self, as_of: Timestamp) -> Result<Selection, Problem> {
        let lane = |name: &str| {
            name.parse().map(Lane::number).map_err(|why| invalid(format!("the lane {why}")))
        };
        if self.older_than_ms.zip(self.newer_than_ms).is_some_and(|(least, most)| least > most) {
            return Err(invalid("no message can be both that old and that new"));
        }
        Ok(Selection {
            sender: self.customer.clone(),
            lane: self.lane.as_deref().map(lane).transpose()?,
            prefix: self.prefix.as_deref().map(digits).transpose()?.unwrap_or_default().into(),
            earliest: self.newer_than_ms.map(|age| as_of.0.saturating_sub(age)),
            latest: Some(as_of.0.saturating_sub(self.older_than_ms.unwrap_or(0))),
        })
    }

    pub(super) fn pause(&self) -> Result<Pause, Problem> {
        if self.needs_scan() {
            return Err(invalid(
                "a pause cannot go by prefix or age, since it stops whole queues, of which each \
                 supplier has one for each customer and lane; move those messages to a supplier \
                 that is paused, or purge them",
            ));
        }
        let Selection { sender, lane, .. } = self.selection(Timestamp(0))?;
        Ok(Pause { sender, lane })
    }

    pub(super) fn suppliers(&self, catalogue: &Catalogue) -> Result<Vec<String>, Problem> {
        match &self.supplier {
            // A removed supplier's queue takes a while to clear.
            Some(name) if catalogue.last_known(name).is_some() => Ok(vec![name.clone()]),
            Some(name) => Err(unknown_supplier(name, catalogue)),
            None => Ok(catalogue.suppliers().map(|it| it.name.clone()).collect()),
        }
    }
}

fn digits(prefix: &str) -> Result<String, Problem> {
    let digits = prefix.strip_prefix('+').or(prefix.strip_prefix("00")).unwrap_or(prefix);
    match !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Ok(digits.into()),
        false => Err(invalid(format!("the prefix must be digits, such as 4477, not {prefix:?}"))),
    }
}

pub fn unknown_supplier(name: &str, catalogue: &Catalogue) -> Problem {
    unknown("supplier", name, catalogue.suppliers().map(|it| &*it.name))
}

pub fn unknown_customer(name: &str, catalogue: &Catalogue) -> Problem {
    unknown("customer", name, catalogue.customers().map(|it| &*it.name))
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Problem {
    let hint = catalogue::closest(name, known).map(|near| format!("; did you mean {near:?}?"));
    let detail = format!("there is no {kind} {name:?}{}", hint.unwrap_or_default());
    Problem::new(StatusCode::NOT_FOUND, detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_digits_in_any_international_form() {
        assert_eq!(["44", "+44", "0044"].map(|it| digits(it).unwrap()), ["44"; 3]);
        assert!(["", "+", "00", "44*"].iter().all(|it| digits(it).is_err()));
    }

    #[test]
    fn ages_count_back_from_the_moment_given() {
        let (older_than_ms, newer_than_ms) = (Some(100), Some(300));
        let filter = Filter { older_than_ms, newer_than_ms, ..Filter::default() };
        let selection = filter.selection(Timestamp(1000)).unwrap();
        assert_eq!((selection.earliest, selection.latest), (Some(700), Some(900)));
    }

    #[test]
    fn an_age_of_zero_is_no_filter() {
        let older = |age| Filter { older_than_ms: Some(age), as_of: Some(1), ..Filter::default() };
        assert!(older(0).selects_all() && !older(1).selects_all());
    }
}
