//! Finds the first route whose conditions all hold, without trying the routes in turn.
//!
//! For each condition, a hash lookup gives sorted lists of the routes that it lets through. The
//! first route that is on a list of every condition wins, and binary searches leap to it.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::prefix::{Pattern, PatternMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Customer,
    Prefix,
    Country,
    Network,
    Sender,
    Class,
}

impl Condition {
    pub const ALL: [Self; 6] =
        [Self::Customer, Self::Prefix, Self::Country, Self::Network, Self::Sender, Self::Class];

    /// Its key in a route's table.
    pub fn key(self) -> &'static str {
        ["customers", "prefixes", "countries", "networks", "senders", "classes"][self as usize]
    }
}

/// A route's entries for each condition. It has none for a condition that it does not set.
pub(super) type Conditions = [Vec<Pattern>; Condition::ALL.len()];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Index {
    columns: [Column; Condition::ALL.len()],
    routes: u32,
}

/// The routes' places in the file, from 0 and in order.
#[derive(Clone, Debug, Default, PartialEq)]
struct Column {
    by_entry: PatternMap<SmallVec<[u32; 4]>>,
    indifferent: Vec<u32>,
}

/// The routes that are on any of some sorted lists.
pub(super) struct Passed<'a>(SmallVec<[&'a [u32]; 3]>);

impl<'a> Passed<'a> {
    fn of(lists: impl Iterator<Item = &'a SmallVec<[u32; 4]>>, column: &'a Column) -> Self {
        Self(lists.map(|list| &list[..]).chain([&column.indifferent[..]]).collect())
    }

    pub fn has(&self, route: u32) -> bool {
        self.first_from(route) == Some(route)
    }

    fn first_from(&self, route: u32) -> Option<u32> {
        let first = |list: &&[u32]| list.get(list.partition_point(|it| *it < route)).copied();
        self.0.iter().filter_map(first).min()
    }
}

/// The first route, from `route` on, that all let through.
fn first_common<'a, 'index: 'a>(
    all: impl Iterator<Item = &'a Passed<'index>> + Clone,
    mut route: u32,
) -> Option<u32> {
    while let Some(later) =
        all.clone().map(|passed| passed.first_from(route)).find(|first| *first != Some(route))
    {
        route = later?;
    }
    Some(route)
}

/// Some of a route's entries for one condition, which earlier routes take.
pub(super) struct Shadow {
    pub condition: Condition,
    /// The first such entry, by its place in the list.
    pub entry: usize,
    pub earlier: u32,
    pub entries: usize,
    /// No message at all can reach the route.
    pub is_total: bool,
}

impl Index {
    pub fn add(&mut self, conditions: Conditions) {
        let route = self.routes;
        for (column, entries) in self.columns.iter_mut().zip(conditions) {
            if entries.is_empty() {
                column.indifferent.push(route);
            }
            for entry in entries {
                let routes = column.by_entry.entry(entry);
                if routes.last() != Some(&route) {
                    routes.push(route);
                }
            }
        }
        self.routes += 1;
    }

    /// The conditions that some route sets.
    pub fn in_use(&self) -> impl Iterator<Item = Condition> {
        Condition::ALL.into_iter().filter(|it| !self.columns[*it as usize].by_entry.is_empty())
    }

    pub fn passed(&self, condition: Condition, value: &[u8]) -> Passed<'_> {
        let column = &self.columns[condition as usize];
        Passed::of(column.by_entry.fitting(value).map(|(_, routes)| routes), column)
    }

    pub fn first(&self, all: &[Passed]) -> Option<u32> {
        first_common(all.iter(), 0).filter(|route| *route < self.routes)
    }

    /// What the routes so far take from one that is to follow them.
    pub fn shadows(&self, conditions: &Conditions) -> Vec<Shadow> {
        // For each entry, the routes that let through all that it does.
        let covers =
            Vec::from_iter(self.columns.iter().zip(conditions).map(|(column, entries)| {
                let covering = |entry| Passed::of(column.by_entry.covering(entry), column);
                match &entries[..] {
                    [] => vec![Passed::of(std::iter::empty(), column)],
                    entries => entries.iter().map(covering).collect(),
                }
            }));
        let shadow = |condition: Condition| {
            let others = covers.iter().enumerate().filter(|(at, _)| *at != condition as usize);
            let others = others.flat_map(|(_, covers)| covers);
            // Remembered, or two long lists in one route would cost their product.
            let (mut leaps, own) = (HashMap::default(), &covers[condition as usize]);
            let mut taken = own.iter().enumerate().filter_map(|(entry, passed)| {
                let mut route = passed.first_from(0)?;
                loop {
                    let leap = leaps.entry(route);
                    match (*leap.or_insert_with(|| first_common(others.clone(), route)))? {
                        same if same == route => return Some((entry, route)),
                        later => route = passed.first_from(later)?,
                    }
                }
            });
            let (entry, earlier) = taken.next()?;
            let entries = 1 + taken.count();
            Some(Shadow { condition, entry, earlier, entries, is_total: entries == own.len() })
        };
        Condition::ALL.into_iter().filter_map(shadow).collect()
    }
}
