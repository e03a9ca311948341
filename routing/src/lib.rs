//! Applies the catalogue's routes to a message, and explains the outcome.
//!
//! `catalogue::Routing` holds the rules. This crate adds what they cannot know: the message, how
//! each link stands, the books of prices, and who has opted out.
//! `docs/routing.md` is the manual.

mod choice;
pub mod explain;
mod mo;
mod mt;
mod offers;
pub mod opt_out;

pub use mo::reply;
pub use mt::route;
pub use offers::{is_loss, priced_number};
