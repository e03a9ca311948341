//! Receipts and MOs over HTTP.
//!
//! The mailbox files each under its endpoint's own [`queue`], and summons a taker on its node. An
//! [`endpoint`] works one queue off at the pace that its [`breaker`] allows. A [`style`] makes the
//! requests, and the [`client`] sends them to addresses that the [`guard`] lets it dial.
//! `docs/webhooks.md` is the manual.

mod breaker;
mod client;
mod endpoint;
mod guard;
pub(crate) mod queue;
mod shell;
mod standard;
pub mod style;
#[cfg(test)]
mod tests;

pub use guard::check_url;
pub use shell::serve;
pub use standard::Payload;
