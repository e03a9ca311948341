//! What a message costs us, and whether its customer pays for it.

use proto::Till;
use proto::records::{Message, Sum};
use stream::Timestamp;
use view::View;

/// Adds `new` parts, which left at `sent_at`, to a message's cost. With them, `all` have left.
pub fn add_cost(message: &mut Message, (new, all): (u32, u32), sent_at: Timestamp, view: &View) {
    let number = prices::number(&message.submitted().destination, &message.header.destination);
    let Some(each) = view.cost(&message.supplier, number, sent_at).money() else { return };
    let cost = match message.cost.and_then(Sum::money) {
        Some(mut cost) if cost.currency == each.currency => {
            cost.amount += each.amount * new;
            cost
        }
        _ => each * all,
    };
    message.cost = Sum::of(cost);
}

/// A customer pays only for a message of which a supplier has taken every part.
pub fn settle(message: &mut Message, sent_parts: usize, was_sent: bool, till: &mut Till) {
    let refunded = message.price.as_mut().filter(|_| !was_sent);
    let is_refunded = refunded.is_some();
    if let Some(price) = refunded {
        till.refund(&message.customer, *price);
        price.nanos = 0;
    }
    till.count(message, sent_parts, is_refunded);
}
