//! The admin port's connections.

use std::collections::VecDeque;
use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{Backend, access};

const CONNECTIONS: usize = 256;
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// From one answer to the end of the next request's head. It outlasts a minute between scrapes.
const HEAD_DEADLINE: Duration = Duration::from_secs(75);
const LARGEST_HEAD: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// In the extensions of each of its requests.
pub(crate) struct Connection {
    pub from: IpAddr,
    pub has_tls: bool,
    pub has_shown_token: AtomicBool,
}

/// Leaves the plain port's address in `data_dir`. The future serves for as long as the process
/// lives, so that a draining node still counts as healthy.
pub fn serve(
    plain: TcpListener,
    secure: Option<(TcpListener, tls::Acceptor)>,
    data_dir: &Path,
    backend: Backend,
) -> io::Result<impl Future<Output = ()> + use<>> {
    access::publish(data_dir, plain.local_addr()?)?;
    let routes = crate::router(backend);
    Ok(async move {
        let secure = async {
            if let Some((listener, acceptor)) = secure {
                accept(listener, Some(acceptor), &routes).await;
            }
        };
        tokio::join!(accept(plain, None, &routes), secure);
    })
}

async fn accept(listener: TcpListener, acceptor: Option<tls::Acceptor>, routes: &Router) {
    let mut open = VecDeque::<(Arc<Connection>, AbortOnDropHandle<()>)>::new();
    loop {
        let (stream, from) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::debug!("admin: cannot accept a connection: {error}");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= CONNECTIONS {
            // Strangers give way first, so they can keep out neither operators nor health checks.
            let stranger = open.iter().position(|(it, _)| !it.has_shown_token.load(Relaxed));
            open.remove(stranger.unwrap_or(0));
        }
        let from = from.ip().to_canonical();
        let connection = Arc::new(Connection {
            from,
            has_tls: acceptor.is_some(),
            has_shown_token: false.into(),
        });
        let running = run(stream, acceptor.clone(), connection.clone(), routes.clone());
        let task = tokio::spawn(async move {
            if let Err(error) = running.await {
                tracing::debug!("admin connection from {from}: {error}");
            }
        });
        open.push_back((connection, AbortOnDropHandle::new(task)));
    }
}

async fn run(
    stream: TcpStream,
    acceptor: Option<tls::Acceptor>,
    connection: Arc<Connection>,
    routes: Router,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream: Box<dyn tls::Stream> = match acceptor {
        None => Box::new(stream),
        Some(acceptor) => {
            let (reader, writer) = stream.into_split();
            timeout(HANDSHAKE_DEADLINE, acceptor.accept(reader, writer, false)).await??.0
        }
    };
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(connection.clone());
        routes.call(request)
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_DEADLINE)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(io::Error::other)
}
