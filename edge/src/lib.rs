//! What a customer's bind and a supplier's link share.
//!
//! Inward, [`intake`] makes a part of a PDU. Outward, [`fit`] cuts a message to size, [`pdus`]
//! renders it, a [`Sender`] puts it on one bind in order, and [`Verdict`] reads the answers.

mod address;
mod convert;
mod dialect;
mod fit;
pub mod hush;
pub mod inquiry;
mod intake;
mod render;
mod screen;
mod sender;
#[cfg(test)]
mod tests;
mod tlvs;
mod user_data;
mod verdict;
mod withdraw;

use std::time::Instant;

pub use address::addresses;
pub use dialect::session_config;
pub use fit::{fit, needs_refit};
pub use intake::{LONGEST_SCHEDULE, Origin, intake};
pub use render::pdus;
pub use screen::{Refusal, query, screen};
pub use sender::{Pdu, Sender, Tag, clip};
use stream::Timestamp;
pub use user_data::unflagged_headers;
pub use verdict::{Verdict, backoff};
pub use withdraw::withdraw;

/// One moment, on the clock that timers use and on the one that is stored.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: Timestamp::now() }
    }
}

impl std::ops::Add<std::time::Duration> for Now {
    type Output = Self;

    fn add(self, time: std::time::Duration) -> Self {
        Self { instant: self.instant + time, wall: self.wall + time }
    }
}
