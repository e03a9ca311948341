//! The books of prices that rate sheets bring: storing their versions, and following them.
//!
//! They are on two shelves. `books` has one small manifest for each account, and every node follows
//! it. `book-chunks` has the contents, and a node reads only those that are in force. What no
//! manifest needs is removed, so neither grows with time.

mod follower;
mod ledger;
mod publish;
mod store;
#[cfg(test)]
mod tests;

pub use follower::Follower;
pub use prices::Version;
pub use publish::{Refusal, Source};
pub use store::Store;
