//! For each supplier, a list of the parked receipts that other id settings would match, so that
//! they can be found again when the settings change. Numbered densely, so no step scans.

use std::time::Duration;

use catalogue::Catalogue;
use proto::state::{Stray, Strays};
use stream::{Context, DueRow, Result, Table, Timestamp};

use crate::ids::Settings;

/// By supplier.
const LISTS: Table<Strays> = Table::new(2);
/// By supplier and place.
const STRAYS: Table<Stray> = Table::new(3);

const MOST: u64 = if cfg!(test) { 1500 } else { 1_000_000 };
/// Places that are tried in one commit.
const BATCH: u64 = 500;
const BETWEEN_BATCHES: Duration = Duration::from_millis(1);
/// How often a list looks at the settings.
const POLL: Duration = Duration::from_secs(5);

/// A place on a list, and the key of the row in which its receipt is parked.
pub type Entry = (u64, Stray);

/// Returns the new place, and the entry that had to make room for it.
pub fn add(
    supplier: &str,
    settings: Settings,
    key: &[u8],
    until: Timestamp,
    cx: &mut Context,
) -> Result<(u64, Option<Entry>)> {
    let mut list = LISTS.take(cx, supplier.as_bytes())?.unwrap_or_default();
    notice(&mut list, settings);
    let place = list.tail;
    STRAYS.put(
        cx,
        &stray_key(supplier, place),
        &Stray { key: key.to_vec().into() },
        Some(until),
    )?;
    list.tried += u64::from(list.tried == place);
    list.tail += 1;
    list.until = list.until.max(until.0);
    let mut oldest = None;
    if list.tail - list.head > MOST {
        oldest = STRAYS.take(cx, &stray_key(supplier, list.head))?.map(|it| (list.head, it));
        list.head += 1;
    }
    keep(supplier, &list, cx);
    Ok((place, oldest))
}

/// If the row is a list whose settings have changed, hands its next entries to `retry`, which says
/// whether each is still unmatched.
pub fn on_due(
    row: &DueRow,
    catalogue: &Catalogue,
    cx: &mut Context,
    mut retry: impl FnMut(&str, Entry, &mut Context) -> Result<bool>,
) -> Result<()> {
    let Some((supplier, mut list)) = LISTS.claim(row)? else { return Ok(()) };
    let supplier = &*String::from_utf8_lossy(supplier);
    notice(&mut list, Settings::of(catalogue.last_known(supplier)));
    let first = list.tried.max(list.head);
    list.tried = list.tail.min(first + BATCH);
    for place in first..list.tried {
        let key = stray_key(supplier, place);
        if let Some(stray) = STRAYS.get(cx, &key)?
            && retry(supplier, (place, stray), cx)?
        {
            continue;
        }
        STRAYS.take(cx, &key)?;
        list.head += u64::from(list.head == place);
    }
    keep(supplier, &list, cx);
    Ok(())
}

fn notice(list: &mut Strays, settings: Settings) {
    let settings = format!("{settings:?}");
    if list.settings != settings {
        (list.settings, list.tried) = (settings, list.head);
    }
}

fn keep(supplier: &str, list: &Strays, cx: &mut Context) {
    if list.head < list.tail && cx.now().0 < list.until {
        // On the beat, so that a list that keeps growing does not keep putting off its turn.
        let step = if list.tried < list.tail { BETWEEN_BATCHES } else { POLL }.as_millis() as u64;
        let due = Timestamp((cx.now().0 + 1).next_multiple_of(step));
        LISTS.insert(cx, supplier.as_bytes(), list, Some(due));
    }
}

fn stray_key(supplier: &str, place: u64) -> Vec<u8> {
    [supplier.as_bytes(), &[0], &place.to_be_bytes()].concat()
}
