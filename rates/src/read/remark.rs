//! The rows around the prices: a title, a row of units, a footer. They may speak for the whole sheet.

use catalogue::rates::DateOrder;
use catalogue::sheet::{self, shown};
use csv::StringRecord;
use jiff::tz::Offset;

use super::currency::{self, Mark};
use super::date::{self, Effective};
use super::doubt::Reading;

const SUMMARIES: [&str; 7] =
    ["total", "totals", "grand total", "subtotal", "sum", "average", "count"];
const WITHDRAWN: [&str; 21] = [
    "removed",
    "remove",
    "deleted",
    "delete",
    "closed",
    "blocked",
    "barred",
    "withdrawn",
    "terminated",
    "inactive",
    "deactivated",
    "disabled",
    "discontinued",
    "suspended",
    "unavailable",
    "not available",
    "unsupported",
    "not supported",
    "no coverage",
    "not covered",
    "no route",
];
const BULKS: [&str; 6] = ["100", "1000", "10000", "hundred", "thousand", "1k"];
const UNITS: [&str; 9] = ["", "sms", "messages", "msgs", "parts", "segments", "units", "mt", "in"];
/// Codes that are words too, unless they are in capitals.
const WORDS: [&str; 5] = ["try", "mad", "cop", "rub", "ron"];
/// The most that a date with its time and zone has.
const DATE_WORDS: usize = 8;

pub(super) fn is_summary(cells: &StringRecord) -> bool {
    let first = filled(cells).next().unwrap_or("").trim_end_matches(':');
    SUMMARIES.iter().any(|it| it.eq_ignore_ascii_case(first))
}

/// Those that it names for the prices, in a sentence or under the title of their column.
pub(super) fn currencies(cells: &StringRecord, price_column: usize) -> Result<Vec<Mark>, String> {
    let (text, unit) = (text(cells), sheet::cell(cells, price_column));
    let is_on_prices =
        ["price", "rate", "currency"].iter().any(|it| text.to_lowercase().contains(it));
    let words = Vec::from_iter(currency::words(if is_on_prices { &text } else { unit }));
    check_is_not_bulk(if is_on_prices { &text } else { unit })?;
    for (at, word) in words.iter().enumerate() {
        let follows_in =
            words[at.saturating_sub(2)..at].iter().any(|it| it.eq_ignore_ascii_case("in"));
        if follows_in || words.len() <= 3 {
            currency::check_is_not_cents(word)?;
        }
    }
    let is_word = |word: &&str| {
        word.contains(char::is_lowercase) && WORDS.iter().any(|it| it.eq_ignore_ascii_case(word))
    };
    Ok(words.into_iter().filter(|it| !is_word(it)).filter_map(Mark::of_word).collect())
}

/// Refuses a text like "per 1000 SMS".
pub(super) fn check_is_not_bulk(text: &str) -> Result<(), String> {
    let text = text.to_lowercase().replace([',', '.'], " ").replace("1 000", "1000");
    let words = Vec::from_iter(currency::words(&text).chain([""]));
    let is_bulk = |it: &&[&str]| it[0] == "per" && BULKS.contains(&it[1]) && UNITS.contains(&it[2]);
    match words.windows(3).find(is_bulk) {
        Some(it) => Err(format!("says that prices are per {}; give the price of one part", it[1])),
        None => Ok(()),
    }
}

/// Whether a cell stands in place of a price, or is the status of one that is no more.
pub(super) fn is_withdrawn(cell: &str) -> bool {
    WITHDRAWN.iter().any(|it| it.eq_ignore_ascii_case(cell))
}

/// The text of a heading like "Removed networks".
pub(super) fn withdrawing_heading(cells: &StringRecord) -> Option<String> {
    let text = filled(cells).next().filter(|_| filled(cells).count() == 1)?;
    let words = Vec::from_iter(currency::words(text).take(4));
    (words.len() < 4 && words.into_iter().any(is_withdrawn)).then(|| shown(text))
}

/// The zone of a row like "Time zone: GMT+8".
pub(super) fn zone(cells: &StringRecord) -> Option<Offset> {
    let text = text(cells);
    text.to_lowercase().contains("time").then(|| date::zone_in(&text))?
}

/// The date of a row like "Effective from: 1 Feb 2027".
pub(super) fn effective(
    cells: &StringRecord,
    zone: Offset,
    order: Option<DateOrder>,
) -> Result<Effective, String> {
    let text = text(cells).to_lowercase();
    let stated = ["effective", "valid from"].iter().find_map(|it| text.split_once(it));
    let words = stated.map_or("", |it| it.1).split_whitespace().map(|it| it.trim_matches(':'));
    let words = words.skip_while(|it| ["", "date", "from", "as", "of", "on"].contains(it));
    let words = Vec::from_iter(words.take(DATE_WORDS));
    for count in (1..=words.len()).rev() {
        let typed = words[..count].join(" ");
        match date::read(typed.trim_end_matches(['.', ',']), zone, order) {
            Some(Reading::Either(..)) => return Err(format!("{} {}", shown(&typed), date::DOUBT)),
            Some(reading) => return Ok(*reading.first()),
            None => {}
        }
    }
    match words.first().is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit())) {
        true => Err(date::fault(&words.join(" "))),
        false => Ok(None),
    }
}

fn filled(cells: &StringRecord) -> impl Iterator<Item = &str> {
    cells.iter().map(str::trim).filter(|it| !it.is_empty())
}

fn text(cells: &StringRecord) -> String {
    Vec::from_iter(filled(cells)).join(" ")
}
