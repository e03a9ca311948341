//! Keeps a flood of like events from filling the log.

use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_mins(1);

/// Lets `LINES` lines through in a minute.
#[derive(Default)]
pub struct Hush<const LINES: u32>(Mutex<Period>);

#[derive(Default)]
struct Period {
    ends_at: Option<Instant>,
    lines: u32,
    skipped: u64,
}

/// Ends a line with the number that were left out before it, if any were.
pub struct Skipped(u64);

impl<const LINES: u32> Hush<LINES> {
    pub fn allow(&self, now: Instant) -> Option<Skipped> {
        let mut period = self.0.lock();
        if period.ends_at.is_none_or(|end| now >= end) {
            (period.ends_at, period.lines) = (Some(now + PERIOD), 0);
        }
        if period.lines == LINES {
            period.skipped += 1;
            return None;
        }
        period.lines += 1;
        Some(Skipped(std::mem::take(&mut period.skipped)))
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => Ok(()),
            count => write!(f, " ({count} earlier lines like this were left out)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_a_few_lines_a_minute_and_the_rest_is_counted() {
        let (hush, start) = (Hush::<3>::default(), Instant::now());
        assert_eq!((0..1000).filter_map(|_| hush.allow(start)).count(), 3);
        assert!(hush.allow(start + PERIOD).unwrap().to_string().contains("997"));
        assert_eq!(hush.allow(start + PERIOD).unwrap().to_string(), "");
    }
}
