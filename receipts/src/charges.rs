//! What a message costs us, and whether its customer pays for it.

use proto::Till;
use proto::records::{Message, Sum};
use stream::Timestamp;
use view::View;

/// Adds `new` PDUs, which left at `sent_at`, to a message's cost. With them, `all` have left.
pub fn add_cost(message: &mut Message, (new, all): (u32, u32), sent_at: Timestamp, view: &View) {
    let [new, all] = [new, all].map(|pdus| message.parts_in(pdus as usize) as u32);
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
pub fn settle(message: &mut Message, sent_pdus: usize, was_sent: bool, till: &mut Till) {
    let refunded = message.price.as_mut().filter(|_| !was_sent);
    let is_refunded = refunded.is_some();
    if let Some(price) = refunded {
        till.refund(&message.customer, *price);
        price.nanos = 0;
    }
    till.count(message, message.parts_in(sent_pdus), is_refunded);
}
