//! Puts an [`Smsc`] on a TCP port.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::{Duration, Instant, SystemTime};

use smpp::Alarm;
use tokio::net::TcpListener;

use super::{BindId, Event, Smsc, SupplierOptions};
use crate::shell::Closing;
use crate::wire::Wire;

/// Further connections wait in the listener's queue.
const MAX_CONNECTIONS: usize = 4096;

/// Accepting fails when descriptors run out, and they may come free.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {error}")]
pub struct ListenError {
    pub address: SocketAddr,
    pub error: io::Error,
}

pub struct Server {
    pub smsc: Smsc,
    pub address: SocketAddr,
    listener: Option<TcpListener>,
    sockets: BTreeMap<BindId, Wire>,
    closing: Closing,
    alarm: Alarm,
}

impl Server {
    pub async fn listen(options: SupplierOptions) -> Result<Self, ListenError> {
        let failed = |error| ListenError { address: options.listen, error };
        let listener = TcpListener::bind(options.listen).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Ok(Self {
            smsc: Smsc::new(options.behaviour, options.seed, Instant::now(), now_ms),
            address,
            listener: Some(listener),
            sockets: BTreeMap::new(),
            closing: Closing::default(),
            alarm: Alarm::default(),
        })
    }

    pub fn turn(&mut self, cx: &mut Context<'_>, now: Instant, mut observe: impl FnMut(Event<'_>)) {
        let accept_again = self.accept(cx, now);
        for (&bind, socket) in &mut self.sockets {
            socket.read(self.smsc.session(bind).expect("a socket has a session"));
        }
        self.smsc.poll(now, &mut observe);
        while let Some((bind, session)) = self.smsc.take_ended() {
            let wire = self.sockets.remove(&bind).expect("a session has a socket");
            self.closing.add(wire.into_socket(), session);
        }
        for (&bind, socket) in &mut self.sockets {
            socket.write(self.smsc.session(bind).expect("a socket has a session"));
        }
        self.closing.reap(cx);
        self.alarm.set(cx, self.smsc.poll_timeout().into_iter().chain(accept_again).min());
    }

    /// Returns when to try again, if the listener will not say.
    fn accept(&mut self, cx: &mut Context<'_>, now: Instant) -> Option<Instant> {
        let listener = self.listener.as_ref()?;
        while self.sockets.len() < MAX_CONNECTIONS {
            match listener.poll_accept(cx) {
                Poll::Ready(Ok((stream, _))) => {
                    self.sockets.insert(self.smsc.connect(now), Wire::new(stream, cx));
                }
                Poll::Ready(Err(_)) => break,
                Poll::Pending => return None,
            }
        }
        Some(now + ACCEPT_RETRY)
    }

    /// Stops listening and unbinds.
    pub fn stop(&mut self, now: Instant) {
        self.listener = None;
        self.smsc.unbind(now);
    }

    pub fn is_idle(&self) -> bool {
        self.sockets.is_empty() && self.closing.is_empty()
    }
}
