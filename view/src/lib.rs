//! What a node knows of the whole cluster, a moment late: the catalogue, how each supplier's link
//! stands, how much each customer has waiting, and which captures are wanted.
//!
//! None of it is stored, and no promise rests on it. It only steers: which supplier to try, and
//! when to refuse a customer. Other nodes' share arrives in their [`News`], about once a second.

mod contact;
mod links;
mod loads;
mod summons;

use std::sync::Arc;
use std::time::Instant;

use capture::{Captures, Wish};
use catalogue::Current;
pub use contact::{Bound, Contact, Refused};
pub use links::{Health, Links, Standing};
pub use loads::{Gauge, Load, Loads, Meter};
use prices::{Books, Prices, Rate, Side};
use stream::Timestamp;
pub use summons::Summons;

/// Clones share it.
#[derive(Clone)]
pub struct View {
    pub catalogue: Current,
    pub books: Books,
    pub links: Arc<Links>,
    pub loads: Arc<Loads>,
    pub captures: Arc<Captures>,
    /// The webhook queues on this node. No other node hears of them.
    pub summons: Arc<Summons>,
}

/// One node's share of the view.
#[derive(Clone, PartialEq, prost::Message)]
pub struct News {
    #[prost(message, repeated, tag = "1")]
    links: Vec<links::News>,
    #[prost(message, repeated, tag = "2")]
    loads: Vec<loads::News>,
    #[prost(message, repeated, tag = "3")]
    captures: Vec<Wish>,
}

impl From<Current> for View {
    fn from(catalogue: Current) -> Self {
        Self {
            catalogue,
            books: Books::default(),
            links: Arc::default(),
            loads: Arc::default(),
            captures: Arc::default(),
            summons: Arc::default(),
        }
    }
}

impl View {
    /// What a customer pays for one part.
    pub fn price(&self, customer: &str, number: &[u8], at: Timestamp) -> Rate {
        Prices::new(&self.catalogue.load(), &self.books.load()).price(customer, number, at)
    }

    /// What a supplier charges for one part.
    pub fn cost(&self, supplier: &str, number: &[u8], at: Timestamp) -> Rate {
        Prices::new(&self.catalogue.load(), &self.books.load()).cost(supplier, number, at)
    }

    /// What a customer is charged in.
    pub fn currency(&self, customer: &str) -> Option<money::Currency> {
        let of_book = || Some(self.books.load().book(Side::Customer, customer)?.currency());
        self.catalogue.load().routing().currency(Side::Customer, customer).or_else(of_book)
    }

    pub fn news(&self) -> News {
        let captures = self.captures.news(Instant::now());
        News { links: self.links.news(), loads: self.loads.news(), captures }
    }

    /// Takes the latest news of all other live nodes, in place of the earlier.
    pub fn hear(&self, others: &[&News]) {
        self.links.hear(others.iter().flat_map(|news| &news.links));
        self.loads.hear(others.iter().flat_map(|news| &news.loads));
        self.captures.hear(others.iter().flat_map(|news| &news.captures), Instant::now());
    }
}
