//! Shows one account's PDUs, from whichever nodes have its binds.
//!
//! The node that is asked makes a [`Wish`], which the others hear in its news. Each node then
//! keeps a watch for it: a bounded queue, which the taps on that account's sessions fill. The
//! node's relay decodes and masks what is queued, and posts it to the asker in [`Batch`]es.
//! Traffic waits for none of this. What does not fit is dropped, and a [`Tally`] counts it.

mod batch;
mod line;
mod tap;
#[cfg(test)]
mod tests;
mod watch;
mod wishes;

pub use batch::{Batch, Tally};
pub use line::{Direction, Fields, Line, Pdu, Side};
pub use wishes::{Capture, Captures, TooMany, Wish};
