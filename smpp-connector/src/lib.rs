//! The supplier side: each supplier's outbox, and the link that works it off.
//!
//! [`stage`] reads `outbound` and holds a message until its attempt closes: taken, refused for
//! good, or expired. It then tells `results`. The link runs on the node that has the supplier's
//! outbox. It stores the supplier's receipts in `results` and its MOs in `parts`.
//!
//! A message's parts leave in order on one bind, and a part that was taken is not sent again.
//! A crash repeats at most the supplier's `max_unconfirmed` parts.
//!
//! A message of which no part is taken goes to one of its fallbacks if its supplier is down or
//! failing, or refuses it with a status that allows another.

mod attempts;
mod bind;
mod dial;
mod failover;
mod handover;
mod health;
mod herald;
mod inbound;
mod link;
mod links;
mod orders;
mod outlook;
mod pacer;
mod phase;
mod reception;
mod shell;
mod submitter;
#[cfg(test)]
mod tests;

pub use bind::Bind;
pub use link::Link;
pub use links::Links;
use proto::records::Outbound;
use stream::Stage;
use stream::outbox::Outbox;
use view::{Load, View};

pub fn stage(view: impl Into<View>) -> impl Stage<Input = Outbound> {
    let view = view.into();
    let mut backlog = view.loads.meter(Load::Backlog);
    Outbox::new(attempts::Attempts::new(view))
        .metered(move |customer, count| backlog.set(customer, count))
}
