//! The customer side: the SMPP server, the [`http`] API and the mailbox.
//!
//! [`serve`] stores each submit in `parts`, and answers only then. [`mailbox`] reads `deliveries`
//! and holds a customer's receipts and MOs until one of its binds, on any node, or one of its
//! [`webhooks`] has acknowledged them, or its retention ends.
//!
//! A crash repeats at most the customer's `max_unconfirmed` receipts and MO parts.
//!
//! A [`Door`] takes connections and [`Accounts`] judges logins, for any protocol. A [`Login`]'s
//! limits count what other nodes have reported. `docs/security.md` is the manual.

mod accounts;
mod backoff;
mod bind;
pub mod credit;
mod deliveries;
mod door;
pub mod http;
mod idempotency;
mod inquiries;
mod json;
mod mailbox;
mod proxy;
mod quota;
mod recent;
mod refusals;
mod server;
#[cfg(test)]
mod tests;
pub mod webhooks;

pub use accounts::{Accounts, Login, Refusal, Usage};
pub use bind::Bind;
pub use door::{Door, Peer};
use edge::hush;
pub use idempotency::Idempotency;
use proto::records::Delivery;
pub use quota::Limit;
pub use server::{serve, turn_away};
use stream::Stage;
use stream::outbox::Outbox;

pub fn mailbox(view: impl Into<view::View>) -> impl Stage<Input = Delivery> {
    Outbox::new(mailbox::Mailbox::new(view.into()))
}
