//! What becomes of a waiting message that its customer cancels, or the operator moves or purges.

use proto::events::{Cause, State};
use proto::records::Outbound;
use stream::outbox::{Details, Order};
use stream::{Context, Timestamp};

use crate::attempts::fail;
use crate::handover::{Why, can_move, hand_over};

pub fn describe(outbound: &Outbound) -> Details<'_> {
    let since = Timestamp(outbound.message.accepted_at);
    let scheduled_at = outbound.tries.not_before.filter(|_| outbound.tries.count == 0);
    Details {
        since,
        due_since: scheduled_at.map_or(since, Timestamp).max(since),
        address: sms::number::normalise(&outbound.message.header.destination),
        is_begun: !can_move(outbound),
        is_in_doubt: outbound.tries.was_unanswered(),
    }
}

pub fn obey(outbound: Outbound, order: Order, cx: &mut Context) {
    match order {
        Order::Withdraw => fail(outbound.message, State::Deleted, Cause::Cancelled, cx),
        Order::Purge => fail(outbound.message, State::Deleted, Cause::Purged, cx),
        Order::MoveTo(supplier) => {
            let stays = hand_over(outbound, supplier, Why::Ordered, cx);
            assert!(stays.is_none(), "the outbox moves nothing that is begun");
        }
    }
}
