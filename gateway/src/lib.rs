//! The customer side: the SMPP server and the mailbox.
//!
//! [`serve`] stores each submit in `parts`, and answers only then. [`mailbox`] reads `deliveries`
//! and holds a customer's receipts and MOs until one of its binds, on any node, has acknowledged
//! them or its retention ends.
//!
//! A crash repeats at most the customer's `max_unconfirmed` receipts and MO parts.
//! Bind and rate limits count what other nodes have reported to [`Accounts`].

mod accounts;
mod bind;
mod deliveries;
mod inquiries;
mod mailbox;
pub mod proxy;
mod server;
#[cfg(test)]
mod tests;

pub use accounts::{Accounts, Usage};
pub use bind::Bind;
use catalogue::Current;
use proto::records::Delivery;
pub use server::serve;
use stream::Stage;
use stream::outbox::Outbox;

pub fn mailbox(catalogue: Current) -> impl Stage<Input = Delivery> {
    Outbox::new(mailbox::Mailbox { catalogue })
}
