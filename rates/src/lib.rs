//! Rate sheets: reading, guarding and importing them.
//!
//! [`read`] makes a [`Sheet`] of a file. A [`Desk`] compares one with the prices in force, and then
//! applies or holds it. Every node has a desk, which keeps nothing: prices are in the cluster's
//! books, and what became of each file is with the [`Registrar`], a stage. Folders are polled on
//! the node that has its task. `docs/rate-sheets.md` is the manual.

mod desk;
mod difference;
mod error;
mod guard;
mod job;
mod ledger;
mod read;
mod registrar;
mod registry;
mod sheet;
#[cfg(test)]
mod testing;
mod verdict;
mod watch;

pub use catalogue::sheet::Fault;
pub use desk::{Desk, Which, word};
pub use difference::{Change, Difference, Move};
pub use error::Error;
pub use job::poll_folders;
pub use read::{LARGEST_FILE, read, too_large};
pub use registrar::{RATES, Registrar};
pub use sheet::Sheet;
pub use verdict::rates_of;
