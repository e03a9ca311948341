//! Runs each customer's SMPP connection on tokio.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::{Duration, Instant};

use edge::Now;
use smpp::{Alarm, CloseReason, Event, Session, SessionConfig, Socket, Status};
use stream::Node;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::accounts::Accounts;
use crate::bind::Bind;
use crate::door::{Door, Peer};
use crate::proxy;

struct Server {
    /// Weak, so that the ports close while binds drain.
    door: Weak<Door>,
    node: Node,
    accounts: Arc<Accounts>,
    stop: CancellationToken,
    drain_timeout: Duration,
}

/// Serves SMPP. After `stop`, returns once every bind has drained.
pub async fn serve(
    door: Arc<Door>,
    node: Node,
    accounts: Arc<Accounts>,
    stop: CancellationToken,
    drain_timeout: Duration,
) {
    let catalogue = accounts.view.catalogue.clone();
    let server = Server { door: Arc::downgrade(&door), node, accounts, stop, drain_timeout };
    let server = Arc::new(server);
    let _watching = AbortOnDropHandle::new(tokio::spawn(server.clone().watch_catalogue()));
    let stop = server.stop.clone();
    door.serve(Some(catalogue), stop, |stream, peer| server.run(stream, peer)).await;
}

/// Answers every bind with "try later" until it is dropped, for a node that can judge no password
/// yet.
pub async fn turn_away(door: Arc<Door>) {
    let refuse = async |stream, _peer| {
        let mut session = Session::<()>::server(SessionConfig::default(), Instant::now());
        let mut socket = Socket::over(stream);
        poll_fn(|cx| {
            socket.read(cx, &mut session);
            while let Some(event) = session.poll_event(Instant::now()) {
                if let Event::BindRequested(_) = event {
                    session.refuse_bind(Status::QUEUE_FULL);
                }
            }
            socket.write(cx, &mut session);
            if session.is_over() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        socket.close_after_peer(&mut session).await;
    };
    door.serve(None, CancellationToken::new(), refuse).await;
}

impl Server {
    async fn watch_catalogue(self: Arc<Self>) {
        let mut changes = self.accounts.view.catalogue.changes();
        while changes.changed().await.is_ok() {
            self.accounts.news.notify_waiters();
        }
    }

    async fn run(self: Arc<Self>, stream: Box<dyn tls::Stream>, peer: Peer) {
        let (mut socket, from) = (Socket::over(stream), peer.address);
        let mut port = self.node.port();
        let mut bind = Bind::new(self.accounts.clone(), peer, port.address(), Now::read());
        // A token of its own, so that binds do not contend for the shared one's lock.
        let mut stopped = pin!(self.stop.child_token().cancelled_owned());
        let mut alarm = Alarm::default();
        let mut news = pin!(self.accounts.news.notified());
        poll_fn(|cx| {
            while news.as_mut().poll(cx).is_ready() {
                news.set(self.accounts.news.notified());
            }
            while let Poll::Ready(signal) = port.poll_signal(cx) {
                bind.signal(signal);
            }
            socket.read(cx, &mut bind.session);
            let now = Now::read();
            if stopped.as_mut().poll(cx).is_ready() {
                bind.stop(self.drain_timeout, now);
            }
            bind.waker.clone_from(cx.waker());
            bind.turn(now);
            bind.inquiries.poll(cx, &self.node, &mut bind.session);
            port.send(&mut bind.out);
            socket.write(cx, &mut bind.session);
            alarm.set(cx, bind.wake_at());
            if bind.session.is_over() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        if let (Some(mistake), Some(door)) = (bind.closed_by.and_then(mistake), self.door.upgrade())
        {
            door.complain(format_args!("closed {from}: {mistake}"));
        }
        match bind.closed_by {
            Some(CloseReason::BindRefused(_) | CloseReason::Unbound) if !bind.is_stopping() => {
                socket.close_after_peer(&mut bind.session).await;
            }
            _ => socket.close(&mut bind.session).await,
        }
    }
}

/// What a peer that is set up wrongly would send in place of an SMPP length.
fn mistake(why: CloseReason) -> Option<&'static str> {
    match why {
        CloseReason::BadFrame { length } if length >> 16 == 0x1603 => {
            Some("it began a TLS handshake on the plain port")
        }
        _ => proxy::met_header(why)
            .then_some("it sent a PROXY header, but is not in smpp.trusted_proxies"),
    }
}
