//! Runs a link on tokio.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use catalogue::Supplier;
use edge::Now;
use parking_lot::Mutex;
use smpp::{Alarm, Socket};
use stream::Node;
use tokio::sync::watch;

use crate::dial::dial;
use crate::link::Link;
use crate::outlook::Outlook;

type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A bind's connection. The next is made only once the last has closed.
enum Wire {
    None,
    Connecting(Pending<io::Result<Socket>>),
    Open(Socket),
    Closing(Pending<()>),
}

/// Runs a link until it has retired, or until `settings` closes and it has drained.
pub async fn run(
    supplier: Arc<Supplier>,
    mut settings: watch::Receiver<Option<Arc<Supplier>>>,
    outlook: Arc<Mutex<Outlook>>,
    node: Node,
    view: view::View,
    drain_timeout: Duration,
) {
    let mut port = node.port();
    let mut link = Link::new(supplier, &view, port.address(), drain_timeout, Now::read());
    let mut wires: Vec<_> = link.binds.iter().map(|_| Wire::None).collect();
    let mut alarm = Alarm::default();
    let mut turn = |link: &mut Link, cx: &mut Context| {
        while let Poll::Ready(signal) = port.poll_signal(cx) {
            link.signal(signal);
        }
        for (wire, bind) in wires.iter_mut().zip(&mut link.binds) {
            if let (Wire::Open(socket), Some(session)) = (wire, &mut bind.session) {
                socket.read(cx, session);
            }
        }
        let now = Now::read();
        link.turn(now, wires.iter().any(|wire| !matches!(wire, Wire::None)));
        port.send(&mut link.out);
        for (index, wire) in wires.iter_mut().enumerate() {
            if let Some(next) = step(wire, link, index, now.instant, cx) {
                if let (Wire::Open(_), Some(session)) = (&next, &mut link.binds[index].session) {
                    session.set_tap(view.captures.supplier_tap(&link.supplier.name, index + 1));
                }
                *wire = next;
                cx.waker().wake_by_ref();
            }
        }
        alarm.set(cx, link.wake_at(now.instant));
        outlook.lock().observe(link, now.wall);
        if link.is_stopped() { Poll::Ready(()) } else { Poll::Pending }
    };
    loop {
        tokio::select! {
            () = poll_fn(|cx| turn(&mut link, cx)) => return,
            changed = settings.changed() => match changed {
                Ok(()) => link.update(settings.borrow().as_ref(), Now::read()),
                Err(_) => break,
            },
        }
    }
    link.stop();
    poll_fn(|cx| turn(&mut link, cx)).await;
}

/// Moves a connection along, and returns its next state if that has changed.
fn step(
    wire: &mut Wire,
    link: &mut Link,
    index: usize,
    now: Instant,
    cx: &mut Context,
) -> Option<Wire> {
    let is_serving = link.is_serving();
    let bind = &mut link.binds[index];
    match wire {
        Wire::None => (is_serving && now >= bind.reconnect_at).then(|| {
            let (supplier, address) = (link.supplier.clone(), bind.address().to_owned());
            Wire::Connecting(Box::pin(async move { dial(&address, &supplier.dial).await }))
        }),
        Wire::Connecting(_) if !is_serving => Some(Wire::None),
        Wire::Connecting(connecting) => match connecting.as_mut().poll(cx) {
            Poll::Pending => None,
            Poll::Ready(Ok(socket)) => {
                bind.connected(&link.supplier, now);
                Some(Wire::Open(socket))
            }
            Poll::Ready(Err(error)) => {
                let why = format!("cannot connect to {}: {error}", bind.address());
                bind.failed(why, now);
                Some(Wire::None)
            }
        },
        Wire::Open(socket) => match bind.session.take_if(|session| session.is_over()) {
            None => {
                socket.write(cx, bind.session.as_mut()?);
                None
            }
            Some(mut session) => {
                let Wire::Open(socket) = std::mem::replace(wire, Wire::None) else { return None };
                Some(Wire::Closing(Box::pin(async move { socket.close(&mut session).await })))
            }
        },
        Wire::Closing(closing) => closing.as_mut().poll(cx).is_ready().then_some(Wire::None),
    }
}
