//! Accepts customers' connections and runs each on tokio.

use std::fmt::Display;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use catalogue::Smpp;
use edge::Now;
use parking_lot::Mutex;
use smpp::{Alarm, Socket};
use stream::Node;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::accounts::Accounts;
use crate::bind::Bind;
use crate::proxy;

/// After a failed accept, which most often means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const PROXY_TIMEOUT: Duration = Duration::from_secs(10);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);

struct Server {
    settings: Smpp,
    node: Node,
    accounts: Arc<Accounts>,
    stop: CancellationToken,
    drain_timeout: Duration,
    /// Wakes idle binds to a new catalogue.
    reloaded: Notify,
    complained_at: Mutex<Option<Instant>>,
}

/// Serves SMPP. After `stop`, returns once every bind has drained.
pub async fn serve(
    listener: TcpListener,
    settings: Smpp,
    node: Node,
    accounts: Arc<Accounts>,
    stop: CancellationToken,
    drain_timeout: Duration,
) {
    let (reloaded, complained_at) = Default::default();
    let server =
        Arc::new(Server { settings, node, accounts, stop, drain_timeout, reloaded, complained_at });
    let _watching = AbortOnDropHandle::new(tokio::spawn(server.clone().watch_catalogue()));
    let connections = TaskTracker::new();
    let mut is_full = false;
    while let Some(accepted) = server.stop.run_until_cancelled(listener.accept()).await {
        let was_full =
            std::mem::replace(&mut is_full, connections.len() >= server.settings.max_connections);
        match accepted {
            Ok(_) if is_full && was_full => {}
            Ok(_) if is_full => {
                tracing::warn!("closing new connections: smpp.max_connections are open")
            }
            Ok((stream, peer)) => drop(connections.spawn(server.clone().run(stream, peer))),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

impl Server {
    async fn watch_catalogue(self: Arc<Self>) {
        let mut changes = self.accounts.view.catalogue.changes();
        while changes.changed().await.is_ok() {
            self.reloaded.notify_waiters();
        }
    }

    /// For faults that every connection of a load balancer would repeat.
    fn complain(&self, peer: SocketAddr, complaint: impl Display) {
        let mut complained_at = self.complained_at.lock();
        if complained_at.is_none_or(|at| at.elapsed() >= COMPLAINT_INTERVAL) {
            tracing::warn!("closed a connection from {peer}: {complaint}");
            *complained_at = Some(Instant::now());
        }
    }

    async fn run(self: Arc<Self>, mut stream: TcpStream, mut peer: SocketAddr) {
        let mut early_input = Vec::new();
        if self.settings.trusts(peer.ip()) {
            let header = async { timeout(PROXY_TIMEOUT, proxy::read_header(&mut stream)).await? };
            match self.stop.run_until_cancelled(header).await {
                Some(Ok((source, rest))) => (peer, early_input) = (source.unwrap_or(peer), rest),
                Some(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                    return self.complain(peer, error);
                }
                // Such as a health check.
                Some(Err(error)) => return tracing::debug!("connection from {peer}: {error}"),
                None => return,
            }
        }
        let mut socket = Socket::new(stream);
        let mut port = self.node.port();
        let mut bind = Bind::new(self.accounts.clone(), peer, port.address(), Now::read());
        bind.session.input().extend(early_input);
        // A token of its own, so that binds do not contend for the shared one's lock.
        let mut stopped = pin!(self.stop.child_token().cancelled_owned());
        let mut alarm = Alarm::default();
        let mut reloaded = pin!(self.reloaded.notified());
        poll_fn(|cx| {
            while reloaded.as_mut().poll(cx).is_ready() {
                reloaded.set(self.reloaded.notified());
            }
            while let Poll::Ready(signal) = port.poll_signal(cx) {
                bind.signal(signal);
            }
            socket.read(cx, &mut bind.session);
            let now = Now::read();
            if stopped.as_mut().poll(cx).is_ready() {
                bind.stop(self.drain_timeout, now);
            }
            bind.turn(now);
            bind.inquiries.poll(cx, &self.node, &mut bind.session);
            port.send(&mut bind.out);
            socket.write(cx, &mut bind.session);
            alarm.set(cx, bind.wake_at());
            if bind.session.is_over() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        if bind.closed_by.is_some_and(proxy::met_header) {
            self.complain(peer, "it sent a PROXY header, but is not in smpp.trusted_proxies");
        }
        socket.close(&mut bind.session).await;
    }
}
