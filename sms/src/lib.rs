//! What a short message is made of: alphabets, user data headers, parts and numbers. No I/O.
//!
//! A part comes in through [`udh::parse`], a message is cut to size by [`split`], and each part
//! leaves through [`udh::write`]. Bodies stay the bytes that arrived; only [`text`] reads them.
//!
//! Known gaps: GSM text is always unpacked (one septet per byte), and text that uses a national
//! shift table is carried but not decoded.

mod alphabet;
mod gsm;
pub mod number;
mod split;
pub mod text;
pub mod udh;

pub use alphabet::Alphabet;
pub use split::{MAX_PARTS, TooLong, count, join, split};
pub use udh::{Concat, HeaderOverrun, Segment};

/// The user data that one SMS carries on the air, header included.
const SMS_OCTETS: usize = 140;
