//! The `YYMMDDhhmmsstnnp` format of validity_period and schedule_delivery_time.

use std::time::Duration;

use bytes::Bytes;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not an SMPP time (YYMMDDhhmmsstnn, then +, - or R)")]
pub struct InvalidTime;

/// The Unix time in milliseconds that a field names, or `None` if it leaves the choice to us:
/// it is empty, or is the relative time of zero that some clients send to mean the same.
pub fn parse(field: &[u8], now_ms: u64) -> Result<Option<u64>, InvalidTime> {
    let Some((&form, digits)) = field.split_last() else { return Ok(None) };
    if digits.len() != 15 || !digits.iter().all(u8::is_ascii_digit) {
        return Err(InvalidTime);
    }
    let digit = |at: usize| (digits[at] - b'0') as i8;
    let pair = |at: usize| digit(at) * 10 + digit(at + 1);
    let fields = [0, 2, 4, 6, 8, 10].map(pair);
    let time = match (form, pair(13)) {
        (b'R', _) if fields == [0; 6] => return Ok(None),
        (b'R', _) => after(now_ms.try_into().map_err(|_| InvalidTime)?, fields),
        (b'+', quarters @ ..=56) => absolute(fields, digit(12), quarters),
        (b'-', quarters @ ..=48) => absolute(fields, digit(12), -quarters),
        _ => return Err(InvalidTime),
    };
    let time_ms = time.map_err(|_| InvalidTime)?.as_millisecond();
    time_ms.try_into().map(Some).map_err(|_| InvalidTime)
}

fn absolute(fields: [i8; 6], tenths: i8, quarter_hours: i8) -> Result<Timestamp, jiff::Error> {
    let [year, month, day, hour, minute, second] = fields;
    let (year, nanos) = (2000 + i16::from(year), i32::from(tenths) * 100_000_000);
    let local = DateTime::new(year, month, day, hour, minute, second, nanos)?;
    Offset::from_seconds(i32::from(quarter_hours) * 15 * 60)?.to_timestamp(local)
}

fn after(now_ms: i64, fields: [i8; 6]) -> Result<Timestamp, jiff::Error> {
    let [years, months, days, hours, minutes, seconds] = fields;
    let date = Span::new().years(years).months(months).days(days);
    let span = date.hours(hours).minutes(minutes).seconds(seconds);
    Ok(Timestamp::from_millisecond(now_ms)?.to_zoned(TimeZone::UTC).checked_add(span)?.timestamp())
}

/// A relative time, in whole seconds from one up to just under 100 days. Months and years are
/// left out, since peers disagree on their length.
pub fn relative(duration: Duration) -> Bytes {
    let seconds = duration.as_secs().clamp(1, 100 * 86_400 - 1);
    let mut field = b"0000".to_vec();
    for pair in [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60] {
        field.extend(two_digits(pair as u8));
    }
    field.extend(b"000R");
    field.into()
}

/// An absolute time in UTC, which has no daylight-saving gaps. It is rounded down to a tenth.
pub fn utc(time_ms: u64) -> Bytes {
    let mut field = receipt_date(time_ms).concat();
    field.extend(two_digits((time_ms / 1000 % 60) as u8));
    field.push(b'0' + (time_ms / 100 % 10) as u8);
    field.extend(b"00+");
    field.into()
}

/// `YYMMDDhhmm` in UTC, as receipts have it.
pub(crate) fn receipt_date(time_ms: u64) -> [[u8; 2]; 5] {
    let time = time_ms.try_into().ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    let time = Offset::UTC.to_datetime(time.unwrap_or(Timestamp::MAX));
    [(time.year() % 100) as i8, time.month(), time.day(), time.hour(), time.minute()]
        .map(|pair| two_digits(pair as u8))
}

fn two_digits(number: u8) -> [u8; 2] {
    [b'0' + number / 10, b'0' + number % 10]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(time: &str) -> u64 {
        time.parse::<Timestamp>().unwrap().as_millisecond() as u64
    }

    #[test]
    fn the_offset_of_an_absolute_time_is_in_quarter_hours() {
        assert_eq!(parse(b"270301120000008+", 0), Ok(Some(ms("2027-03-01T10:00:00Z"))));
        assert_eq!(parse(b"270301120000514-", 0), Ok(Some(ms("2027-03-01T15:30:00.5Z"))));
    }

    #[test]
    fn a_relative_time_counts_from_now_by_the_calendar() {
        let now = ms("2027-01-31T00:00:00Z");
        assert_eq!(parse(b"000000020000000R", now), Ok(Some(now + 7_200_000)));
        assert_eq!(parse(b"000000009000000R", now), Ok(Some(now + 5_400_000)));
        assert_eq!(parse(b"000100000000000R", now), Ok(Some(ms("2027-02-28T00:00:00Z"))));
    }

    #[test]
    fn an_empty_or_zero_time_names_none() {
        assert_eq!(parse(b"", 5), Ok(None));
        assert_eq!(parse(b"000000000000000R", 5), Ok(None));
    }

    #[test]
    fn malformed_times_are_refused() {
        let fields =
            "2703011200 270230120000000+ 270301120000099+ 27030112000000x+ 270301120000000Z";
        for field in fields.split(' ') {
            assert_eq!(parse(field.as_bytes(), 0), Err(InvalidTime), "{field}");
        }
    }

    #[test]
    fn a_written_absolute_time_is_in_utc_with_one_digit_of_tenths() {
        assert_eq!(utc(ms("2027-03-28T01:30:07.999Z")), "270328013007900+");
    }

    #[test]
    fn a_written_relative_time_is_never_zero_and_never_overflows() {
        assert_eq!(relative(Duration::from_secs(93_784)), "000001020304000R");
        assert_eq!(relative(Duration::ZERO), "000000000001000R");
        assert_eq!(relative(Duration::MAX), "000099235959000R");
    }
}
