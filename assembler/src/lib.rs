//! Joins parts into whole messages and routes them.
//!
//! Reads `parts`. An MT goes to `outbound.<supplier>`, or to `results` if it is incomplete or has
//! no route; an MO goes to `deliveries`. The ids of parts repeated late go to `results` as aliases.
//! Each message gets its ACCEPTED event here, and each part is charged here, unless it is a repeat.
//! `docs/messages.md` is the manual.
//!
//! Every id that arrives leaves exactly once, as a handle of a message or as an alias of one.
//! Contents leave as they arrived, and every row goes away in time.
//!
//! Known gaps: messages that are open together under one reference can be told apart only by bind
//! and order. A late repeat is recognised only against the last message of its reference.

mod census;
mod counters;
mod dispatch;
mod group;
mod held;
mod reference;
mod stage;
#[cfg(test)]
mod tests;
mod timers;

pub use stage::Assembler;
