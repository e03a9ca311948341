//! Joins submit results and delivery receipts into each message's final state.
//!
//! Reads `results`: attempts, suppliers' receipts and late aliases, in any order. Writes the
//! customers' receipts to `deliveries`, and publishes SENT, ENDED and RECEIPT_UNMATCHED events.
//! `docs/messages.md` is the manual.
//!
//! A message whose attempt has closed ends exactly once, and not before. Every id given out gets
//! the receipt that it asked for, and every row goes away in time.
//!
//! Known gaps: ids are not converted between decimal and hex, and every part must report. An alias
//! that never meets its message (which moved to another task's supplier, or ended long before) is
//! told UNKNOWN. A repeated receipt is reported as unmatched.

mod join;
mod matching;
mod stage;
#[cfg(test)]
mod tests;
mod timers;
mod tracked;

pub use stage::Receipts;
