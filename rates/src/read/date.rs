//! An effective date, with the day first (the first way) or the month first (the second).

use catalogue::rates::DateOrder;
use catalogue::sheet::shown;
use jiff::Span;
use jiff::civil::{Date, Time, date};
use jiff::tz::Offset;
use stream::Timestamp;

use super::doubt::Reading;
use super::number::is_digits;

pub(super) const DOUBT: &str =
    "may have the day or the month first; write dates like 2027-02-01, or set date_order";

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const AT_ONCE: [&str; 6] = ["", "-", "now", "immediate", "immediately", "effective immediately"];

/// `None` is at once.
pub(super) type Effective = Option<Timestamp>;

/// `zone` counts unless the cell names its own.
pub(super) fn read(
    cell: &str,
    zone: Offset,
    order: Option<DateOrder>,
) -> Option<Reading<Effective>> {
    let text = cell.trim().to_lowercase();
    if AT_ONCE.contains(&text.as_str()) {
        return Some(Reading::Plain(None));
    }
    let (day, time, own_zone) = split(&text)?;
    let at = |day: Option<Date>| {
        let day = day.filter(|it| (1990..2200).contains(&it.year()))?;
        let at = own_zone.unwrap_or(zone).to_timestamp(day.to_datetime(time)).ok()?;
        Some(Some(Timestamp(at.as_millisecond().try_into().ok()?)))
    };
    if let Some((day, seconds)) = serial(day) {
        return Some(Reading::Plain(at(Some(day))?.map(|it| Timestamp(it.0 + seconds * 1000))));
    }
    let (day_first, month_first) = days(day)?;
    match (order, Reading::of(at(day_first), at(month_first))?) {
        (_, plain @ Reading::Plain(_)) => Some(plain),
        (Some(DateOrder::DayFirst), _) => at(day_first).map(Reading::Plain),
        (Some(DateOrder::MonthFirst), _) => at(month_first).map(Reading::Plain),
        (None, reading) => Some(reading),
    }
}

pub(super) fn fault(text: &str) -> String {
    format!("{} must be a date, like 2027-02-01 or 2027-02-01 08:00 +01:00", shown(text))
}

/// The zone that a title like "Effective (GMT+1)" names, or a row like "All times are GMT+1".
pub(super) fn zone_in(title: &str) -> Option<Offset> {
    let title = String::from_iter(title.chars().take(200)).to_lowercase();
    let mut starts = title.char_indices().map(|(at, _)| at);
    starts.find_map(|at| {
        let is_word = !title[..at].ends_with(char::is_alphabetic);
        let rest = Some(&title[at..]).filter(|it| is_word && it.starts_with(['u', 'g', 'c', 'e']));
        let words = Vec::from_iter(rest?.split([')', ']', ',']).next()?.split_whitespace().take(3));
        (1..=words.len()).rev().find_map(|it| zone(words[..it].concat().trim_end_matches('.')))
    })
}

fn zone(text: &str) -> Option<Offset> {
    let text = text.replace([' ', '(', ')'], "");
    let hours = |hours| Offset::from_hours(hours).ok();
    match text.strip_prefix("utc").or(text.strip_prefix("gmt")).unwrap_or(&text) {
        "" | "z" => hours(0),
        "cet" => hours(1),
        "cest" | "eet" => hours(2),
        "eest" => hours(3),
        signed => {
            let (sign, digits) =
                signed.split_at_checked(1).filter(|it| matches!(it.0, "+" | "-"))?;
            let digits = digits.replace(':', "");
            let number = i32::from(digits.parse::<u16>().ok()?);
            let minutes =
                if digits.len() > 2 { number / 100 * 60 + number % 100 } else { number * 60 };
            Offset::from_seconds(minutes * if sign == "-" { -60 } else { 60 }).ok()
        }
    }
}

fn split(text: &str) -> Option<(&str, Time, Option<Offset>)> {
    let named_zone = ["utc", "gmt", "ce", "eet", "eest"].iter().find_map(|name| {
        text.match_indices(name).map(|it| it.0).find(|at| text[..*at].ends_with([' ', '(']))
    });
    let Some(colon) = text.find(':').filter(|it| named_zone.is_none_or(|zone| *it < zone)) else {
        let Some(at) = named_zone else { return Some((text, Time::midnight(), None)) };
        return Some((
            text[..at].trim_end_matches([' ', '(']),
            Time::midnight(),
            Some(zone(&text[at..])?),
        ));
    };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let rest = text[day.len()..].trim_start_matches(|c: char| matches!(c, '0'..='9' | ':' | '.'));
    let mut fields = text[day.len()..text.len() - rest.len()].split([':', '.']);
    let mut field = || fields.next().map_or(Some(0), |it| it.parse::<i8>().ok());
    let (hour, minute, second, rest) = (field()?, field()?, field()?, rest.trim());
    let (hour, rest) = match rest.split_at_checked(2) {
        Some(("am", rest)) if hour <= 12 => (hour % 12, rest),
        Some(("pm", rest)) if hour <= 12 => (hour % 12 + 12, rest),
        _ => (hour, rest),
    };
    let zone = if rest.is_empty() { None } else { Some(zone(rest)?) };
    let day = day.strip_suffix('t').unwrap_or(day).trim_end();
    Some((day.strip_suffix(" at").unwrap_or(day), Time::new(hour, minute, second, 0).ok()?, zone))
}

/// A spreadsheet's count of days, and the seconds that its fraction stands for.
fn serial(text: &str) -> Option<(Date, u64)> {
    let (days, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    if days.len() != 5 || !is_digits(days) || !is_digits(fraction) {
        return None;
    }
    let day = date(1899, 12, 30).checked_add(Span::new().days(days.parse::<i32>().ok()?)).ok()?;
    let fraction: f64 = format!("0.{fraction}").parse().ok()?;
    Some((day, (fraction * 86_400.0).round() as u64))
}

/// The day as read with its day first, and with its month first.
fn days(text: &str) -> Option<(Option<Date>, Option<Date>)> {
    let abbreviates = |word: &str, name: &&str| word.len() >= 3 && name.starts_with(word);
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let words = words.filter(|word| !WEEKDAYS.iter().any(|name| abbreviates(word, name)));
    let words = Vec::from_iter(words);
    let month =
        |word: &str| MONTHS.iter().position(|it| abbreviates(word, it)).map(|it| it as i8 + 1);
    let day = |year: &str, named: &str, day: &str| {
        let year = match year.len() {
            2 => 2000 + year.parse::<i16>().ok()?,
            _ => year.parse().ok()?,
        };
        let suffixes = ["st", "nd", "rd", "th"];
        let day = suffixes.iter().find_map(|it| day.strip_suffix(it)).unwrap_or(day);
        Date::new(year, month(named).or(named.parse().ok())?, day.parse().ok()?).ok()
    };
    let only = match words[..] {
        [all] if all.len() == 8 && is_digits(all) => day(&all[..4], &all[4..6], &all[6..]),
        [year, a, b] if year.len() == 4 && is_digits(year) => day(year, a, b),
        [a, b, year] if month(a).is_some() => day(year, a, b),
        // Nobody who writes dates with points puts the month first.
        [a, b, year] if month(b).is_some() || text.contains('.') => day(year, b, a),
        [a, b, year] => return Some((day(year, b, a), day(year, a, b))),
        _ => return None,
    };
    Some((only, only))
}
