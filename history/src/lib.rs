//! Remembers what happened to each message. `docs/history.md` is the manual.
//!
//! Reads `journal`, and answers questions: customers' from `edge::inquiry`, and operators' from
//! `admin::traces`. It writes to no topic.
//!
//! Ids start with their time, so entries are kept in compressed chunks under the two seconds in
//! which their id was made, and a question about an id reads just those chunks. Any other search
//! starts at an index that leads from a few bits of a number or a name to id times.
//!
//! The oldest spans go when they pass [`Retention`], except for their messages in progress.
//! Every row goes away in time.

mod archive;
mod blocks;
mod index;
mod retention;
mod search;
mod stage;
mod tail;
mod terms;
#[cfg(test)]
mod tests;
mod unmatched;

pub use retention::Retention;
pub use stage::History;
