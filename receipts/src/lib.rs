//! Joins submit results and delivery receipts into each message's final state.
//!
//! Reads `results`: attempts, suppliers' receipts and late aliases, in any order. Writes the
//! customers' receipts to `deliveries`, and publishes what becomes of each message, of receipts
//! that match none, and of each supplier's delivery rate. `docs/messages.md` is the manual.
//!
//! A message whose attempt has closed ends exactly once, and not before. Every id given out gets
//! the receipt that it asked for, and every row goes away in time.

mod advice;
mod bills;
mod charges;
mod echo;
mod finished;
mod ids;
mod join;
mod matching;
mod notices;
mod rates;
mod stage;
mod strays;
#[cfg(test)]
mod tests;
mod timers;
mod tracked;
mod unmatched;

pub use stage::Receipts;
