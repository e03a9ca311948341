//! Works out what an operator is looking for.

use axum::http::StatusCode;
use proto::events::State;
use proto::history::Search;
use proto::records::Id;
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use utoipa::IntoParams;
use web::Problem;

const USUALLY_LISTED: u32 = 50;
pub const MOST_LISTED: u32 = 200;
/// A supplier's id is cut to this.
const LONGEST_ID: usize = 256;
const SHORTEST_NUMBER: usize = 7;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MessageQuery {
    /// Our id, a supplier's id or a phone number.
    pub q: Option<String>,
    pub customer: Option<String>,
    /// One that has had the message.
    pub supplier: Option<String>,
    /// pending, sent, delivered, undeliverable, expired, rejected, deleted or unknown.
    pub state: Option<String>,
    /// Accepted at or after this: a time in RFC 3339, a date, or an age such as `2h`.
    pub since: Option<String>,
    /// Accepted before this.
    pub until: Option<String>,
    /// 50 unless given, and at most 200.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub before: Option<String>,
}

impl MessageQuery {
    pub(super) fn sought(&self) -> Option<&str> {
        given(&self.q)
    }

    /// Digits may be a number or an id, so they are sought as both.
    pub(super) fn search(&self) -> Result<Search, Problem> {
        let (now, sought) = (Timestamp::now(), self.sought().unwrap_or_default());
        if sought.len() > LONGEST_ID {
            return Err(invalid("q", format!("no id is longer than {LONGEST_ID} bytes")));
        }
        let time = |field, text| given(text).map(|text| time(field, text, now)).transpose();
        let (since, until) = (time("since", &self.since)?, time("until", &self.until)?);
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(invalid("since", "`since` must be earlier than `until`"));
        }
        let page = given(&self.before).map(|text| {
            let detail = || invalid("before", "`before` takes the `next` of the page before");
            Id::parse(text.as_bytes()).ok_or_else(detail)
        });
        let until = until.map(|time| Id { high: time << 16, low: 0 });
        Ok(Search {
            number: number(sought).unwrap_or_default(),
            supplier_ids: spellings(sought),
            customer: given(&self.customer).unwrap_or_default().into(),
            supplier: given(&self.supplier).unwrap_or_default().into(),
            state: given(&self.state).map(state).transpose()?.map(i32::from),
            since: since.unwrap_or(0),
            before: page.transpose()?.into_iter().chain(until).min_by_key(place),
            limit: limit(self.limit)?,
            ..Search::default()
        })
    }
}

/// The order of messages in history.
pub(super) fn place(id: &Id) -> (Timestamp, u64) {
    (id.time(), id.low)
}

pub(super) fn limit(limit: Option<u32>) -> Result<u32, Problem> {
    match limit.unwrap_or(USUALLY_LISTED) {
        limit @ 1..=MOST_LISTED => Ok(limit),
        _ => Err(invalid("limit", format!("the limit is from 1 to {MOST_LISTED}"))),
    }
}

/// A form leaves its unused fields empty.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn invalid(field: &str, detail: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, detail).field(field)
}

/// Its digits, after a `+` if it was written as an international number.
fn number(typed: &str) -> Option<String> {
    let typed = typed.trim_start_matches("tel:").replace("(0)", "").replace(['.', '/', '-'], "");
    let digits = catalogue::handset(&typed)?;
    let has_mark = typed.contains('+') || typed.matches(char::is_numeric).count() > digits.len();
    Some(if has_mark { format!("+{digits}") } else { digits })
}

/// A national number or a short code could be another subscriber's too.
pub(super) fn whole_number(typed: &str) -> Result<String, Problem> {
    let digits = number(typed).unwrap_or_default().replace('+', "");
    if digits.len() < SHORTEST_NUMBER || digits.starts_with('0') {
        let detail = format!("{typed:?} is not a number with its country code, like +447700900123");
        return Err(invalid("number", detail));
    }
    Ok(digits)
}

/// Many suppliers answer in hex and write their receipts in decimal, or the reverse.
pub(super) fn spellings(id: &str) -> Vec<String> {
    let read = |base| u128::from_str_radix(id, base).ok().filter(|_| !id.starts_with('+'));
    let others = [read(10).map(|it| format!("{it:x}")), read(16).map(|it| it.to_string())];
    let own = (!id.is_empty()).then(|| id.to_owned());
    own.into_iter().chain(others.into_iter().flatten().filter(|other| other != id)).collect()
}

fn state(word: &str) -> Result<State, Problem> {
    let state = State::from_str_name(&format!("STATE_{}", word.to_uppercase()));
    state.filter(|state| *state != State::Unspecified).ok_or_else(|| {
        let states =
            "pending, sent, delivered, undeliverable, expired, rejected, deleted or unknown";
        invalid("state", format!("{word:?} is not a state; use {states}"))
    })
}

/// In Unix milliseconds. A time without a zone is in UTC.
fn time(field: &str, text: &str, now: Timestamp) -> Result<u64, Problem> {
    if let Ok(age) = humantime::parse_duration(text) {
        return Ok(now.0.saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX)));
    }
    let time = text
        .parse::<jiff::Timestamp>()
        .or_else(|_| jiff::tz::Offset::UTC.to_timestamp(text.parse::<jiff::civil::DateTime>()?));
    let time = time.map_err(|_| {
        let forms = "2027-01-04, 2027-01-04T17:30:00Z, or an age such as 2h";
        invalid(field, format!("{text:?} is not a time; write it like {forms}"))
    })?;
    Ok(time.as_millisecond().try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_however_it_is_written() {
        for (typed, expected) in [
            ("+44 (0)7700 900123", Some("+447700900123")),
            ("0044-7700-900123", Some("+447700900123")),
            ("tel:+1.202.555.0123", Some("+12025550123")),
            ("(202) 555-0123", Some("2025550123")),
            ("07700 900123", Some("07700900123")),
            ("7f3a01", None),
            ("4477*", None),
            ("", None),
        ] {
            assert_eq!(number(typed).as_deref(), expected, "{typed}");
        }
    }

    #[test]
    fn only_a_whole_number_can_be_erased() {
        assert_eq!(whole_number("+44 7700 900123").unwrap(), "447700900123");
        assert!(["07700900123", "70123", "Acme", ""].iter().all(|it| whole_number(it).is_err()));
    }

    #[test]
    fn a_suppliers_id_is_sought_in_both_bases() {
        assert_eq!(spellings("255"), ["255", "ff", "597"]);
        assert_eq!(spellings("FF"), ["FF", "255"]);
        assert_eq!(
            [spellings("7"), spellings("+44"), spellings("a-b")].concat(),
            ["7", "+44", "a-b"]
        );
    }

    #[test]
    fn a_time_is_a_moment_a_date_or_an_age() {
        let read = |text| time("since", text, Timestamp(10_000_000)).ok();
        assert_eq!(read("1970-01-01T02:00:00+01:00"), Some(3_600_000));
        assert_eq!(
            [read("1970-01-02"), read("1970-01-01 00:01")],
            [Some(86_400_000), Some(60_000)]
        );
        assert_eq!([read("2h"), read("30d"), read("noon")], [Some(2_800_000), Some(0), None]);
    }
}
