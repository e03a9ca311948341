//! The books that are in force on this node.

use std::fmt;
use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use foldhash::HashMap;

use crate::{Book, Side};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Account {
    pub side: Side,
    pub name: String,
}

impl Account {
    pub fn customer(name: impl Into<String>) -> Self {
        Self { side: Side::Customer, name: name.into() }
    }

    pub fn supplier(name: impl Into<String>) -> Self {
        Self { side: Side::Supplier, name: name.into() }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.side, self.name)
    }
}

/// What is known of a book without reading it. Times are Unix milliseconds.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Version {
    /// From 1, for each account.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// The name of its sheet.
    #[prost(string, tag = "2")]
    pub file: String,
    /// When its sheet was made.
    #[prost(uint64, tag = "3")]
    pub dated: u64,
    #[prost(uint64, tag = "4")]
    pub published_at: u64,
    #[prost(string, tag = "5")]
    pub host: String,
    #[prost(uint64, tag = "6")]
    pub rows: u64,
    #[prost(string, tag = "7")]
    pub currency: String,
    /// The version that it rolls back to. Version 0 is no book at all.
    #[prost(uint64, optional, tag = "8")]
    pub restores: Option<u64>,
}

/// What a node holds for one account.
#[derive(Clone, Default)]
pub struct Holding {
    pub book: Option<Arc<Book>>,
    /// Oldest first. The last is the book's.
    pub versions: Arc<[Version]>,
}

#[derive(Clone, Default)]
pub struct Library([HashMap<String, Holding>; 2]);

impl Library {
    pub fn get(&self, account: &Account) -> Option<&Arc<Book>> {
        self.book(account.side, &account.name)
    }

    /// In no order.
    pub fn holdings(&self, side: Side) -> impl Iterator<Item = (&String, &Holding)> {
        self.0[side as usize].iter()
    }

    pub fn book(&self, side: Side, name: &str) -> Option<&Arc<Book>> {
        self.0[side as usize].get(name)?.book.as_ref()
    }
}

/// The library in force. Clones share it, and reading takes no lock.
#[derive(Clone, Default)]
pub struct Books(Arc<ArcSwap<Library>>);

impl Books {
    /// Hold it for a step of work.
    pub fn load(&self) -> Guard<Arc<Library>> {
        self.0.load()
    }

    /// Replaces an account's book whole.
    pub fn hold(&self, account: &Account, holding: Holding) {
        self.0.rcu(|library| {
            let mut library = Library::clone(library);
            library.0[account.side as usize].insert(account.name.clone(), holding.clone());
            library
        });
    }

    /// For a book that has no versions.
    pub fn put(&self, account: &Account, book: Option<Arc<Book>>) {
        self.hold(account, Holding { book, ..Holding::default() });
    }
}
