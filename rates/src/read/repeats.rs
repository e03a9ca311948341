//! Destinations that a sheet lists more than once.

use std::collections::hash_map::Entry;

use catalogue::sheet::Fault;
use foldhash::HashMap;
use prices::{Destination, MAX_ROWS};

use crate::sheet::Line;

/// For a sheet whose "prefix" is only the country's. `networks` has each row's first line.
pub(super) fn by_network(
    lines: &[Line],
    networks: Vec<(usize, Vec<Destination>)>,
) -> Result<Vec<Line>, Fault> {
    let (mut networks, mut changed) = (HashMap::from_iter(networks), Vec::new());
    let mut first = 0;
    for row in lines.chunk_by(|a, b| a.row == b.row) {
        match networks.remove(&first) {
            Some(all) => {
                changed.extend(all.into_iter().map(|it| Line { destination: it, ..row[0] }))
            }
            None => changed.extend_from_slice(row),
        }
        first += row.len();
        if changed.len() > MAX_ROWS {
            return Err(Fault::of_file(format!("has over {MAX_ROWS} prices")));
        }
    }
    Ok(changed)
}

pub(super) fn drop_repeats(lines: &mut Vec<Line>) -> Result<(), Fault> {
    let mut first = HashMap::default();
    first.reserve(lines.len());
    let mut kept = 0;
    for at in 0..lines.len() {
        let line = lines[at];
        match first.entry((line.destination, line.from)) {
            Entry::Vacant(place) => {
                place.insert(kept);
                lines[kept] = line;
                kept += 1;
            }
            Entry::Occupied(earlier) => {
                let Line { amount, row, destination, .. } = lines[*earlier.get()];
                if amount != line.amount {
                    let cause = format!(
                        "gives {destination} the price {}, but row {row} gives it {amount}; keep \
                         one, or give each its effective date",
                        line.amount
                    );
                    return Err(Fault::at(line.row, cause));
                }
            }
        }
    }
    lines.truncate(kept);
    Ok(())
}
