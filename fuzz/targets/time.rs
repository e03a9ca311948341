//! Any validity_period or schedule_delivery_time, at any moment.

#![no_main]

use std::time::Duration;

use smpp::time::{parse, relative, utc};

const DAY_MS: u64 = 86_400_000;
/// The years 2000 to 2099, which are all that two digits can name.
const CENTURY_MS: std::ops::Range<u64> = 946_684_800_000..4_102_444_800_000;

libfuzzer_sys::fuzz_target!(|input: (u64, [u8; 15], &[u8])| {
    let (number, digits, raw) = input;
    let moment = CENTURY_MS.start + number % (CENTURY_MS.end - CENTURY_MS.start);
    // Raw bytes are seldom fifteen digits, so most would never reach the calendar.
    let shaped = [&digits.map(|it| b'0' + it % 10)[..], raw.get(..1).unwrap_or(b"R")].concat();
    for field in [raw, &shaped] {
        check(field, number);
        check(field, moment);
    }
    assert_eq!(parse(&utc(moment), 0), Ok(Some(moment / 100 * 100)));

    let span_ms = number % (200 * DAY_MS);
    let written = (span_ms / 1000 * 1000).clamp(1000, 100 * DAY_MS - 1000);
    assert_eq!(
        parse(&relative(Duration::from_millis(span_ms)), moment),
        Ok(Some(moment + written))
    );
});

fn check(field: &[u8], now: u64) {
    let Ok(Some(time)) = parse(field, now) else { return };
    if field.ends_with(b"R") {
        assert!(time > now);
    } else {
        assert!((CENTURY_MS.start - DAY_MS..CENTURY_MS.end + DAY_MS).contains(&time));
        assert_eq!(parse(field, 0), Ok(Some(time)), "an absolute time needs no clock");
    }
}
