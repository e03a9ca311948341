//! What a short message is made of: alphabets, user data headers, parts and numbers. No I/O.
//!
//! A part comes in through [`udh::parse`], a message is cut to size by a [`Shape`], and each part
//! leaves through [`Shape::write`]. Bodies stay the bytes that arrived; only [`text`] reads them.

mod alphabet;
pub mod coding;
pub mod gsm;
pub mod number;
mod shape;
mod split;
pub mod text;
pub mod udh;

pub use alphabet::Alphabet;
pub use shape::{Method, Shape};
pub use split::{MAX_PARTS, NEVER_SPLIT, TooLong, count, join, split};
pub use udh::{Concat, HeaderOverrun, Segment};

/// The user data that one SMS carries on the air, header included.
const SMS_OCTETS: usize = 140;
