//! Remembers what happened to each message.
//!
//! Reads `journal`, and answers a `Question` about an id with the `Timeline` of its message. It
//! writes to no topic, and holds no message text. `edge::inquiry` does the asking.
//!
//! Nothing is indexed by message. Ids start with their time, so entries are kept in compressed
//! chunks under the two seconds in which their id was made, and a question reads just those chunks.
//!
//! The oldest spans go when they pass [`Retention`], except for their messages in progress.
//! Every row goes away in time.
//!
//! Known gap: messages can be found only by our own ids.

mod blocks;
mod retention;
mod stage;
mod tail;
#[cfg(test)]
mod tests;

pub use retention::Retention;
pub use stage::History;
