//! Takes customers' connections for any protocol: the PROXY header, TLS, the limits on
//! connections and the deadline to log in.

mod lobby;

use std::fmt::Display;
use std::future::pending;
use std::io::{self, Cursor, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::{Current, Listener};
pub(crate) use lobby::Source;
use lobby::{Capacity, Lobby, Place};
use tls::Certificate;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::hush::Hush;
use crate::proxy;

/// From the accept to the login, with any PROXY header and handshake.
const LOGIN_DEADLINE: Duration = Duration::from_secs(10);
const MOST_WAITING: usize = 4096;
const MOST_WAITING_PER_SOURCE: usize = 1024;
/// After a failed accept, which most often means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// A listener's plain port and its TLS port.
pub struct Door {
    settings: Listener,
    plain: TcpListener,
    secure: Option<TcpListener>,
    lobby: Arc<Lobby>,
    complaints: Hush<10>,
}

/// Who is at the other end of a connection.
pub struct Peer {
    /// As a trusted proxy gave it, if one did.
    pub address: SocketAddr,
    /// The certificates that it showed, not yet judged. `None` without TLS.
    pub chain: Option<Vec<Certificate<'static>>>,
    place: Option<Place>,
}

impl Peer {
    /// Call it once the peer has logged in, or the door closes its connection before long.
    /// Returns false if the listener already has `max_connections`.
    pub fn admit(&mut self) -> bool {
        self.place.as_mut().is_none_or(Place::admit)
    }
}

/// A peer that came through no door.
impl<A: Into<SocketAddr>> From<A> for Peer {
    fn from(address: A) -> Self {
        Self { address: address.into(), chain: None, place: None }
    }
}

impl Door {
    /// `secure` listens at the address of `settings.tls`. The door keeps within `descriptors`,
    /// so that connections cannot take those that storage needs.
    pub fn new(
        settings: Listener,
        plain: TcpListener,
        secure: Option<TcpListener>,
        descriptors: usize,
    ) -> Arc<Self> {
        let capacity = capacity(settings.max_connections, descriptors);
        if capacity.admitted < settings.max_connections {
            tracing::warn!(
                "the limit on open files leaves room for only {} of {}.max_connections; \
                 raise it (ulimit -n, or LimitNOFILE), or lower that setting",
                capacity.admitted,
                settings.name,
            );
        }
        let (lobby, complaints) = (Lobby::new(capacity), Hush::default());
        Arc::new(Self { settings, plain, secure, lobby, complaints })
    }

    /// Of the plain port.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.plain.local_addr()
    }

    /// Runs each connection in a task of its own, which ends at once if this future is dropped.
    /// After `stop` it takes no more, and returns once those have ended. The catalogue, if it is
    /// known, says whether to ask for client certificates.
    pub async fn serve<F: Future<Output = ()> + Send + 'static>(
        self: Arc<Self>,
        catalogue: Option<Current>,
        stop: CancellationToken,
        run: impl FnOnce(Box<dyn tls::Stream>, Peer) -> F + Clone + Send + 'static,
    ) {
        let mut connections = JoinSet::new();
        while let Some((accepted, is_secure)) = stop.run_until_cancelled(self.accept()).await {
            while connections.try_join_next().is_some() {}
            let (stream, address) = match accepted {
                Ok(accepted) => accepted,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    self.complain(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let (place, verdict) = self.lobby.enter(Source::of(address.ip()));
            let peer = Peer { address, chain: None, place: Some(place) };
            let (door, catalogue, stop, run) =
                (self.clone(), catalogue.clone(), stop.clone(), run.clone());
            connections.spawn(async move {
                let mut connection = pin!(async {
                    // Boxed, so that a connection does not keep a handshake's room for life.
                    let greeting = Box::pin(door.greet(stream, peer, is_secure, catalogue));
                    if let Some(Some((stream, peer))) = stop.run_until_cancelled(greeting).await {
                        run(stream, peer).await;
                    }
                });
                let verdict = tokio::select! {
                    () = &mut connection => return,
                    verdict = timeout(LOGIN_DEADLINE, verdict) => verdict,
                };
                if let Ok(Ok(())) = verdict {
                    connection.await;
                }
            });
        }
        drop(self);
        while connections.join_next().await.is_some() {}
    }

    pub(crate) fn complain(&self, complaint: impl Display) {
        if let Some(skipped) = self.complaints.allow(Instant::now()) {
            tracing::warn!("{}: {complaint}{skipped}", self.settings.name);
        }
    }

    async fn accept(&self) -> (io::Result<(TcpStream, SocketAddr)>, bool) {
        let secure = async {
            let Some(secure) = &self.secure else { return pending().await };
            secure.accept().await
        };
        tokio::select! {
            accepted = self.plain.accept() => (accepted, false),
            accepted = secure => (accepted, true),
        }
    }

    async fn greet(
        self: Arc<Self>,
        stream: TcpStream,
        mut peer: Peer,
        is_secure: bool,
        catalogue: Option<Current>,
    ) -> Option<(Box<dyn tls::Stream>, Peer)> {
        match self.unwrap(stream, &mut peer, is_secure, catalogue).await {
            Ok(stream) => return Some((stream, peer)),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let port = if is_secure { "TLS" } else { "plain" };
                let from = peer.address;
                self.complain(format_args!("closed {from} on the {port} port: {error}"));
            }
            // Such as a health check.
            Err(error) => tracing::debug!("connection from {}: {error}", peer.address),
        }
        None
    }

    async fn unwrap(
        &self,
        mut stream: TcpStream,
        peer: &mut Peer,
        is_secure: bool,
        catalogue: Option<Current>,
    ) -> io::Result<Box<dyn tls::Stream>> {
        stream.set_nodelay(true)?;
        let mut early_input = Vec::new();
        if self.settings.trusts(peer.address.ip()) {
            let (source, rest) = proxy::read_header(&mut stream).await?;
            (peer.address, early_input) = (source.unwrap_or(peer.address), rest);
            peer.place.iter_mut().for_each(|place| place.move_to(Source::of(peer.address.ip())));
        }
        let (reader, writer) = stream.into_split();
        let reader = Cursor::new(early_input).chain(reader);
        let Some(tls) = self.settings.tls.as_ref().filter(|_| is_secure) else {
            return Ok(Box::new(tokio::io::join(reader, writer)));
        };
        // Some clients stumble over the question, so it is put only if the answer can matter.
        let asks = catalogue.is_some_and(|catalogue| {
            catalogue.load().customers().any(|customer| customer.access.needs_certificate())
        });
        let (stream, chain) = tls.acceptor.accept(reader, writer, asks).await?;
        peer.chain = Some(chain);
        Ok(stream)
    }
}

fn capacity(max_connections: usize, descriptors: usize) -> Capacity {
    let spare = descriptors.saturating_sub(max_connections);
    let waiting = spare.max(descriptors / 4).clamp(1, MOST_WAITING);
    Capacity {
        admitted: max_connections.min(descriptors.saturating_sub(waiting)),
        waiting,
        waiting_per_source: MOST_WAITING_PER_SOURCE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_few_descriptors_are_shared_out_and_never_exceeded() {
        let shares = [usize::MAX, 14_000, 768].map(|descriptors| {
            let Capacity { admitted, waiting, .. } = capacity(10_000, descriptors);
            (admitted, waiting)
        });
        assert_eq!(shares, [(10_000, 4096), (10_000, 4000), (576, 192)]);
    }
}
