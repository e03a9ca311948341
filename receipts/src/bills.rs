//! Billing records of the messages that end.

use catalogue::Current;
use proto::bills::Bill;
use proto::records::{Ending, Message};
use proto::state::Tracked;
use stream::Context;

/// Call it once the message has its price and cost, and while `tracked` still has its parts.
pub fn export(
    catalogue: &Current,
    tracked: &Tracked,
    message: &Message,
    ending: &Ending,
    cx: &mut Context,
) {
    let catalogue = catalogue.load();
    let takers =
        catalogue.exports().iter().filter(|it| it.takes(&message.customer, &message.supplier));
    let supplier_id = tracked.parts.first().map_or(&[][..], |part| &part.supplier_id);
    let sent_parts = message.parts_in(tracked.parts.len());
    let bill = Bill { message, ending, sent_parts, supplier_id };
    bill.record(takers.map(|export| export.name.as_str()), cx);
}
