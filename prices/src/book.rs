//! One account's prices, as a rate sheet gave them.

use catalogue::Network;
use money::{Amount, Currency, Money};
use stream::Timestamp;

use crate::Destination;
use crate::trie::Trie;

/// What a sheet says of one part to one destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub destination: Destination,
    pub price: Money,
    /// `None` is at once.
    pub from: Option<Timestamp>,
}

/// A change in a destination's price. The steps of one destination are its tariff.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub from: Timestamp,
    pub nanos: u64,
    /// `None` withdraws the destination.
    pub currency: Option<Currency>,
    /// It comes from an earlier sheet, and bridges the time until this one's rows take effect.
    pub is_carried: bool,
}

impl Step {
    pub fn price(&self) -> Option<Money> {
        Some(Money { amount: Amount::from_nanos(self.nanos.into()), currency: self.currency? })
    }
}

/// It never changes, and needs no earlier book.
#[derive(Clone, PartialEq)]
pub struct Book {
    /// Gives the number of each destination's tariff. Most tariffs serve many destinations.
    pub(crate) trie: Trie,
    /// The tariffs end to end, each with its earliest step first.
    pub(crate) steps: Box<[Step]>,
    /// Where each tariff starts, and where the last one ends.
    pub(crate) bounds: Box<[u32]>,
    currency: Currency,
    destinations: usize,
    has_networks: bool,
}

impl Book {
    /// `entries` are sorted, and each names a tariff that `bounds` has.
    pub(crate) fn new(
        entries: &[(Destination, u32)],
        steps: Vec<Step>,
        bounds: Vec<u32>,
        currency: Currency,
    ) -> Self {
        let is_own = |ends: &[u32]| {
            steps[ends[0] as usize..ends[1] as usize].iter().any(|step| !step.is_carried)
        };
        let is_own = Vec::from_iter(bounds.windows(2).map(is_own));
        Self {
            destinations: entries.iter().filter(|(_, tariff)| is_own[*tariff as usize]).count(),
            has_networks: entries.last().is_some_and(|(last, _)| last.is_network()),
            trie: Trie::new(entries),
            steps: steps.into(),
            bounds: bounds.into(),
            currency,
        }
    }

    /// That of its sheet. A price that is carried over keeps its own.
    pub fn currency(&self) -> Currency {
        self.currency
    }

    /// How many its sheet lists.
    pub fn destinations(&self) -> usize {
        self.destinations
    }

    /// Those match no number without `routing.networks`.
    pub fn has_networks(&self) -> bool {
        self.has_networks
    }

    /// Its sheet's rows, by destination and then date. Of those whose date had passed when the book
    /// was built, only each destination's last is left, without the date.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.trie.entries().flat_map(|(destination, tariff)| {
            self.tariff(tariff).iter().filter(|step| !step.is_carried).filter_map(move |step| {
                let from = Some(step.from).filter(|from| from.0 > 0);
                Some(Row { destination, price: step.price()?, from })
            })
        })
    }

    /// Of this very destination, and not of one that covers it.
    pub fn price(&self, destination: Destination, at: Timestamp) -> Option<Money> {
        self.price_in(self.trie.get(destination)?, at)
    }

    /// The most particular price in force for a normalised number.
    pub(crate) fn find(
        &self,
        number: &[u8],
        listed: Option<(usize, &Network)>,
        at: Timestamp,
    ) -> Option<Money> {
        let closest = |to| self.trie.closest(to, |tariff| self.price_in(tariff, at));
        let by_prefix = closest(Destination::start_of(number));
        let by_network = listed
            .filter(|(length, _)| by_prefix.is_none_or(|(prefix, _)| prefix < *length))
            .and_then(|(_, network)| network.codes())
            .and_then(|(mcc, mnc)| closest(Destination::network(mcc, mnc)?))
            // Otherwise it found `*`, which a prefix beats.
            .filter(|(length, _)| *length > 0);
        by_network.or(by_prefix).map(|(_, price)| price)
    }

    pub(crate) fn tariff(&self, number: u32) -> &[Step] {
        let number = number as usize;
        &self.steps[self.bounds[number] as usize..self.bounds[number + 1] as usize]
    }

    fn price_in(&self, tariff: u32, at: Timestamp) -> Option<Money> {
        self.tariff(tariff).iter().rfind(|step| step.from <= at)?.price()
    }
}

impl std::fmt::Debug for Book {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a book of {} destinations in {}", self.destinations, self.currency)
    }
}
