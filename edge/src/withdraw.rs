//! Takes a message back from its supplier's queue.

use std::time::Duration;

use bytes::Bytes;
use proto::records::Id;
use proto::topics::OUTBOUND;
use stream::outbox::{Request, Withdraw, Withdrawal, Withdrawn};
use stream::{Node, Unanswered};

/// A message that is withdrawn ends as deleted, and gets its receipt. Asking again gives the same
/// answer. Another customer's message is not here.
pub async fn withdraw(
    node: &Node,
    supplier: &str,
    customer: &str,
    message: Id,
    patience: Duration,
) -> Result<Withdrawal, Unanswered> {
    let withdraw = Withdraw { sender: customer.into(), id: Bytes::copy_from_slice(&message.key()) };
    let answer = Request::Withdraw(withdraw).ask(node, &OUTBOUND, supplier, patience).await;
    answer.map(|answer: Withdrawn| answer.outcome())
}
