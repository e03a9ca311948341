//! Cells that can be read in two ways, which the rest of their column may settle.

use catalogue::sheet::{Fault, shown};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    First,
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading<T> {
    /// It says nothing of how the column is written.
    Plain(T),
    Only(Way, T),
    Either(T, T),
}

impl<T: PartialEq> Reading<T> {
    pub fn of(first: Option<T>, second: Option<T>) -> Option<Self> {
        Some(match (first, second) {
            (Some(first), Some(second)) if first == second => Self::Plain(first),
            (Some(first), Some(second)) => Self::Either(first, second),
            (Some(first), None) => Self::Only(Way::First, first),
            (None, second) => Self::Only(Way::Second, second?),
        })
    }
}

impl<T> Reading<T> {
    pub fn first(&self) -> &T {
        let (Self::Plain(it) | Self::Only(_, it) | Self::Either(it, _)) = self;
        it
    }
}

pub(super) struct Doubt<T> {
    seen: [bool; 2],
    /// The earliest row in doubt, and its cell.
    example: Option<(usize, String)>,
    /// The second reading of each line in doubt.
    seconds: Vec<(usize, T)>,
}

impl<T> Default for Doubt<T> {
    fn default() -> Self {
        Self { seen: [false; 2], example: None, seconds: Vec::new() }
    }
}

impl<T: Copy> Doubt<T> {
    /// Returns what the line has until the column is settled.
    pub fn note(&mut self, reading: Reading<T>, line: usize, row: usize, cell: &str) -> T {
        match reading {
            Reading::Plain(_) => {}
            Reading::Only(way, _) => self.seen[way as usize] = true,
            Reading::Either(_, second) => {
                self.example.get_or_insert_with(|| (row, shown(cell)));
                self.seconds.push((line, second));
            }
        }
        *reading.first()
    }

    /// The lines to change. `lean` counts if no cell speaks for either way.
    pub fn settle(self, lean: Option<Way>, doubt: &str) -> Result<Vec<(usize, T)>, Fault> {
        let Some((row, cell)) = self.example else { return Ok(Vec::new()) };
        match (self.seen, lean) {
            ([true, false], _) | ([false, false], Some(Way::First)) => Ok(Vec::new()),
            ([false, true], _) | ([false, false], Some(Way::Second)) => Ok(self.seconds),
            _ => Err(Fault::at(row, format!("{cell} {doubt}"))),
        }
    }
}
