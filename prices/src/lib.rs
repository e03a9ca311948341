//! What a part costs at a supplier, and what a customer pays for it.
//!
//! Short lists are in the catalogue. Long ones are [`Book`]s, which come from rate sheets and which
//! `cluster::books` stores. [`Prices`] answers from both. `docs/prices.md` is the manual.

mod book;
mod build;
mod destination;
mod library;
mod lookup;
mod packing;
#[cfg(test)]
mod tests;
mod trie;

pub use book::{Book, Row};
pub use build::{MAX_ROWS, Unfit};
pub use catalogue::Side;
pub use destination::{Destination, Kind};
pub use library::{Account, Books, Holding, Library, Version};
pub use lookup::{Origin, Prices, Rate, is_national, number};
