//! Where tallies are first added up. This is the part that runs for every event.

use foldhash::HashMap;
use proto::tally::{Entry, Tally};

use super::{Counts, Dimension, country};

#[derive(Default)]
pub(super) struct Sheet {
    pub cells: Vec<(Dimension, String, Counts)>,
    /// For each dimension, where in `cells` a name is.
    places: [HashMap<String, usize>; 4],
    by_prefix: HashMap<u16, usize>,
}

impl Sheet {
    pub fn add(&mut self, tally: &Tally) {
        let all = self.place(Dimension::All, "");
        let mut accounts = None;
        for entry in tally.entries() {
            match (entry, accounts) {
                (Entry::Accounts { customer, supplier }, _) => {
                    let customer = self.place(Dimension::Customer, customer);
                    accounts = Some((customer, self.place(Dimension::Supplier, supplier)));
                }
                (Entry::Event(event), Some((customer, supplier))) => {
                    for place in [all, customer, supplier, self.country(event.prefix)] {
                        self.cells[place].2.count(&event);
                    }
                }
                (Entry::Event(_), None) => {}
            }
        }
    }

    fn country(&mut self, prefix: u16) -> usize {
        if let Some(place) = self.by_prefix.get(&prefix) {
            return *place;
        }
        let place = self.place(Dimension::Country, country::code_of(prefix));
        self.by_prefix.insert(prefix, place);
        place
    }

    fn place(&mut self, dimension: Dimension, name: &str) -> usize {
        let places = &mut self.places[dimension as usize];
        if let Some(place) = places.get(name) {
            return *place;
        }
        places.insert(name.into(), self.cells.len());
        self.cells.push((dimension, name.into(), Counts::default()));
        self.cells.len() - 1
    }
}
