//! Gives a message to another supplier.

use proto::events::{Cause, Event, Kind, State};
use proto::records::{Outbound, Tries};
use proto::topics::publish;
use smpp::Status;
use stream::Context;

/// Why a message leaves its supplier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// The supplier is down or failing. Only then may the message come back to it.
    Unusable,
    Refused(Status),
    /// The supplier's profile cannot carry the text, or it would be sent at a loss.
    Unfit(Cause),
    /// The operator moved the message, or removed the supplier.
    Ordered,
}

/// A handset may not join parts that come by different ways, so a message stays where it has one.
pub fn can_move(outbound: &Outbound) -> bool {
    outbound.tries.taken.is_empty()
}

/// Sends the message to `to`'s outbox, which fits it to that supplier, and publishes the event.
/// Returns the message if it cannot move.
#[must_use]
pub fn hand_over(outbound: Outbound, to: &str, why: Why, cx: &mut Context) -> Option<Outbound> {
    if !can_move(&outbound) {
        return Some(outbound);
    }
    let Outbound { mut message, tries } = outbound;
    let from = std::mem::replace(&mut message.supplier, to.into());
    message.first_supplier.get_or_insert_with(|| from.clone());
    if why == Why::Unusable {
        message.fallbacks.insert(0, from);
    }
    message.fallbacks.retain(|it| it != to);
    message.moves = Some(message.moves().saturating_add(1));
    let (cause, peer_error) = match why {
        Why::Unusable => (Cause::SupplierDown, String::new()),
        Why::Refused(status) => (Cause::Refused, code(status)),
        Why::Unfit(cause) => (cause, String::new()),
        Why::Ordered => (Cause::Moved, String::new()),
    };
    let event = message.event(Kind::Rerouted, State::Pending, cx.now());
    publish(cx, &Event { cause: cause.into(), peer_error, ..event });
    // A schedule still holds, but the wait for a retry was the old supplier's.
    let not_before = tries.not_before.filter(|_| tries.count == 0);
    let tries = Tries { not_before, was_unanswered: tries.was_unanswered, ..Tries::default() };
    Outbound { message, tries }.emit(cx);
    None
}

/// A status as events and endings give it.
pub fn code(status: Status) -> String {
    format!("0x{:02X}", status.0)
}
