//! Billing records, handed over as CSV files exactly once.
//!
//! The [`Exports`] stage keeps each export's records in blocks, cuts them into files, and decides
//! every step of a file's hand-over. A *courier* on the same node does the steps and reports them.
//! Its orders are notes, so it never acts on a decision that is not committed.
//!
//! `docs/exports.md` has the protocol, and what a receiver must do.

mod backlog;
mod courier;
mod csv;
mod handover;
mod job;
mod names;
mod operator;
mod stage;
#[cfg(test)]
mod tests;

pub use courier::serve;
pub use operator::{ask, test};
pub use stage::Exports;
