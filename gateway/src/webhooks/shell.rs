//! Runs an endpoint on tokio for each queue that this node's mailbox has.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use catalogue::Current;
use edge::Now;
use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use smpp::Alarm;
use stream::outbox::home_of;
use stream::{Node, Signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use view::View;

use super::client::Client;
use super::endpoint::Endpoint;

/// Each of a customer's endpoints holds a clone, so the count of clones is theirs.
type Kin = Arc<()>;

/// Sends webhooks. After `stop`, returns once those in flight are answered or out of time.
pub async fn serve(node: Node, view: View, stop: CancellationToken, drain_timeout: Duration) {
    let (mut tasks, mut running) = (JoinSet::new(), HashSet::default());
    let mut kins = HashMap::<String, Weak<()>>::default();
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            () = view.summons.called() => {}
            Some(ended) = tasks.join_next() => {
                let queue: String = ended.expect("an endpoint neither panics nor is aborted");
                running.remove(&queue);
                if kins.get(home_of(&queue)).is_some_and(|kin| kin.strong_count() == 0) {
                    kins.remove(home_of(&queue));
                }
            }
        }
        for queue in view.summons.take() {
            if running.insert(queue.clone()) {
                let known = kins.entry(home_of(&queue).into()).or_default();
                let kin = known.upgrade().unwrap_or_default();
                *known = Arc::downgrade(&kin);
                let (node, catalogue) = (node.clone(), view.catalogue.clone());
                tasks.spawn(run(queue, kin, node, catalogue, stop.child_token(), drain_timeout));
            }
        }
    }
    tasks.join_all().await;
}

/// Returns its queue's name.
async fn run(
    queue: String,
    kin: Kin,
    node: Node,
    catalogue: Current,
    stop: CancellationToken,
    drain_timeout: Duration,
) -> String {
    let (mut port, client) = (node.port(), &Client::default());
    let mut endpoint = Endpoint::new(&queue, port.address(), Now::read());
    let (mut calls, mut alarm) = (FuturesUnordered::new(), Alarm::default());
    let mut drain = pin!(async {
        stop.cancelled().await;
        tokio::time::sleep(drain_timeout).await;
        client.cut.cancel();
        std::future::pending::<()>().await;
    });
    poll_fn(|cx| {
        while let Poll::Ready(Signal::Note(note)) = port.poll_signal(cx) {
            endpoint.taker.receive(note);
        }
        if drain.as_mut().poll(cx).is_pending() && stop.is_cancelled() {
            endpoint.stop();
        }
        let now = Now::read();
        endpoint.follow(&catalogue.load(), Arc::strong_count(&kin), now);
        loop {
            while let Some((ticket, call)) = endpoint.start(now) {
                calls.push(async move { (client.call(&call).await, ticket, call) });
            }
            let Poll::Ready(Some(((taken, failure), ticket, call))) = calls.poll_next_unpin(cx)
            else {
                break;
            };
            endpoint.finish(ticket, &call, taken, failure, now.instant);
        }
        client.trim(endpoint.most.saturating_sub(calls.len()));
        let wake_at = endpoint.flush(now.instant);
        port.send(&mut endpoint.out);
        alarm.set(cx, wake_at);
        if wake_at.is_some() { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
    queue
}
