//! Runs the node's credit on tokio.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use smpp::Alarm;
use stream::{Node, Outgoing, Signal};
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use super::{Credit, Demand, Hold, Shortfall};

/// Keeps the leases for as long as the process lives, since requests that are under way at `stop`
/// may still need one.
pub async fn serve(credit: Arc<Credit>, node: Node, stop: CancellationToken) {
    let (mut port, mut out, mut alarm) = (node.port(), Outgoing::default(), Alarm::default());
    let (mut stopped, mut has_stopped) = (pin!(stop.cancelled_owned()), false);
    poll_fn(|cx| {
        while let Poll::Ready(Signal::Note(note)) = port.poll_signal(cx) {
            credit.hear(note, Instant::now());
        }
        if !has_stopped && stopped.as_mut().poll(cx).is_ready() {
            has_stopped = true;
            credit.give_back(Instant::now(), port.address(), &mut out);
        }
        alarm.set(cx, credit.turn(Instant::now(), port.address(), &mut out, cx.waker()));
        port.send(&mut out);
        Poll::Pending
    })
    .await
}

impl Credit {
    pub(crate) async fn take(
        self: &Arc<Self>,
        customer: &str,
        demand: Demand,
    ) -> Result<Hold, Shortfall> {
        let taking = poll_fn(|cx| self.poll_take(customer, demand, Instant::now(), cx.waker()));
        timeout_at(demand.deadline().into(), taking).await.unwrap_or(Err(Shortfall::Unknown))
    }
}
