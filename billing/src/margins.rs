//! Revenue and cost: a row for each customer and day, with a line for each supplier.

use proto::accounting::{DAY_MILLIS, DAYS_KEPT, day_of};
use proto::accounts::{Days, Line, Lines};
use stream::{Context, Result, Table, Timestamp};

use crate::stage::key;

const DAYS: Table<Lines> = Table::new(3);
/// An answer takes no further day once it has this many lines, so that it fits a record.
const FULL: usize = 2000;

pub fn add(customer: &str, mut lines: Vec<Line>, cx: &mut Context) -> Result<()> {
    lines.sort_by_key(|line| line.day);
    for lines in lines.chunk_by(|one, next| one.day == next.day) {
        let (day, key) = (u64::from(lines[0].day), key(customer, &lines[0].day.to_be_bytes()));
        let mut row = DAYS.take(cx, &key)?.unwrap_or_default();
        for new in lines {
            match row.lines.iter_mut().find(|line| line.key() == new.key()) {
                Some(line) => line.add(new),
                None => row.lines.push(new.clone()),
            }
        }
        DAYS.insert(cx, &key, &row, Some(Timestamp((day + u64::from(DAYS_KEPT) + 1) * DAY_MILLIS)));
    }
    Ok(())
}

pub fn read(customer: &str, days: Days, cx: &Context) -> Result<Lines> {
    let (today, mut lines) = (day_of(cx.now()), Vec::new());
    // A gateway's clock may be ahead of this one.
    for day in days.from.max(today.saturating_sub(DAYS_KEPT))..=days.to.min(today + 1) {
        if lines.len() >= FULL {
            return Ok(Lines { lines, next_day: Some(day) });
        }
        lines.extend(DAYS.get(cx, &key(customer, &day.to_be_bytes()))?.unwrap_or_default().lines);
    }
    Ok(Lines { lines, next_day: None })
}
