//! Making a book of a sheet's rows, and of what the book before it must still say for a while.

use foldhash::HashMap;
use money::{Currency, DEAREST_PART};
use stream::Timestamp;

use crate::book::Step;
use crate::{Book, Destination, Row};

pub const MAX_ROWS: usize = 2_000_000;
/// A lookup passes over a destination's later dates one by one.
const MAX_DATES: usize = 1000;
const AT_ONCE: Timestamp = Timestamp(0);

/// Why some rows make no book.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}")]
pub struct Unfit {
    /// The index of the row at fault.
    pub row: Option<usize>,
    pub fault: String,
}

impl Book {
    /// The rows replace all of `previous`, but leave no gap: a destination keeps its earlier price
    /// until its first row takes effect, and one that is left out until the sheet takes effect.
    pub fn build(rows: &[Row], previous: Option<&Book>, now: Timestamp) -> Result<Self, Unfit> {
        let currency = check(rows)?;
        let own = own_steps(rows, now)?;
        let sheet = Self::of(&own, currency);
        let Some(previous) = previous else { return Ok(sheet) };
        let mut steps = carried_steps(&sheet, &own, previous, now);
        if steps.is_empty() {
            return Ok(sheet);
        }
        steps.extend(own);
        steps.sort_by_key(|(destination, step)| (*destination, step.from));
        Ok(Self::of(&steps, currency))
    }

    /// `all` is sorted by destination and date.
    fn of(all: &[(Destination, Step)], currency: Currency) -> Self {
        let (mut entries, mut steps, mut bounds) = (Vec::new(), Vec::new(), vec![0]);
        let (mut known, mut tariff) = (HashMap::<Vec<Step>, u32>::default(), Vec::new());
        for group in all.chunk_by(|a, b| a.0 == b.0) {
            tariff.clear();
            tariff.extend(group.iter().map(|(_, step)| *step));
            let number = known.get(&tariff).copied().unwrap_or_else(|| {
                let number = known.len() as u32;
                steps.extend(&tariff);
                bounds.push(steps.len() as u32);
                known.insert(tariff.clone(), number);
                number
            });
            entries.push((group[0].0, number));
        }
        Self::new(&entries, steps, bounds, currency)
    }
}

/// Returns the rows' one currency.
fn check(rows: &[Row]) -> Result<Currency, Unfit> {
    let whole = |fault| Err(Unfit { row: None, fault });
    let currency = match rows.first() {
        None => return whole("there are no prices".into()),
        Some(_) if rows.len() > MAX_ROWS => {
            return whole(format!("there are over {MAX_ROWS} rows"));
        }
        Some(first) => first.price.currency,
    };
    for (index, Row { destination, price, .. }) in rows.iter().enumerate() {
        let rule = if price.currency != currency {
            format!("in {currency}, as the first is")
        } else if !price.amount.can_price_a_part() {
            format!("from 0 to {DEAREST_PART}")
        } else {
            continue;
        };
        let fault = format!("the price of {destination} is {price}, but must be {rule}");
        return Err(Unfit { row: Some(index), fault });
    }
    Ok(currency)
}

/// Sorted by destination and date.
fn own_steps(rows: &[Row], now: Timestamp) -> Result<Vec<(Destination, Step)>, Unfit> {
    let key = |(index, row): (usize, &Row)| (row.destination, row.from.unwrap_or(now), index);
    let mut keys = Vec::from_iter(rows.iter().enumerate().map(key));
    keys.sort_unstable();
    let mut steps = Vec::with_capacity(rows.len());
    for group in keys.chunk_by(|a, b| a.0 == b.0) {
        let start = steps.len();
        for same in group.chunk_by(|a, b| a.1 == b.1) {
            let (destination, from, index) = same[0];
            let price = rows[index].price;
            if let Some(&(.., rival)) = same.iter().find(|(.., it)| rows[*it].price != price) {
                let other = rows[rival].price;
                let fault = format!("{destination} has two prices at once, {price} and {other}");
                return Err(Unfit { row: Some(rival), fault });
            }
            if from <= now {
                steps.truncate(start);
            } else if steps.len() - start == MAX_DATES {
                let fault = format!("{destination} has over {MAX_DATES} dates to come");
                return Err(Unfit { row: Some(index), fault });
            }
            let (from, nanos) = (if from <= now { AT_ONCE } else { from }, price.amount.nanos());
            let (nanos, currency) = (nanos as u64, Some(price.currency));
            steps.push((destination, Step { from, nanos, currency, is_carried: false }));
        }
    }
    Ok(steps)
}

/// What `previous` goes on saying until the rows of `sheet` take over.
fn carried_steps(
    sheet: &Book,
    own: &[(Destination, Step)],
    previous: &Book,
    now: Timestamp,
) -> Vec<(Destination, Step)> {
    let mut carried = Vec::new();
    if own.iter().all(|(_, step)| step.from == AT_ONCE) {
        return carried;
    }
    let starts = |tariff| sheet.tariff(tariff)[0].from;
    for (destination, tariff) in sheet.trie.entries().filter(|(_, it)| starts(*it) > now) {
        let Some((length, old)) = previous.trie.closest(destination, Some) else { continue };
        // A new destination was priced by a wider one, which still speaks for it if it is listed.
        if length == destination.len() || sheet.trie.get(destination.cut(length)).is_none() {
            let steps = between(previous.tariff(old), now, starts(tariff));
            carried.extend(steps.map(|step| (destination, step)));
        }
    }
    let sheet_starts = own.iter().map(|(_, step)| step.from).min().unwrap_or(AT_ONCE);
    for (destination, old) in previous.trie.entries() {
        let until = match sheet.trie.closest(destination, Some) {
            Some((length, _)) if length == destination.len() => continue,
            Some((_, wider)) => starts(wider),
            None => sheet_starts,
        };
        let before = carried.len();
        carried.extend(between(previous.tariff(old), now, until).map(|step| (destination, step)));
        if carried.len() > before {
            let end = Step { from: until, nanos: 0, currency: None, is_carried: true };
            carried.push((destination, end));
        }
    }
    carried
}

/// The steps of a tariff that hold at some time from `now` and before `until`.
fn between(tariff: &[Step], now: Timestamp, until: Timestamp) -> impl Iterator<Item = Step> {
    let present = tariff.iter().rposition(|step| step.from <= now).unwrap_or(0);
    let steps = tariff[present..].iter().skip_while(|step| step.currency.is_none());
    steps.take_while(move |step| step.from.max(now) < until).map(move |step| {
        let from = if step.from <= now { AT_ONCE } else { step.from };
        Step { from, is_carried: true, ..*step }
    })
}
