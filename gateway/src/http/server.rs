//! Runs each customer's HTTP/1.1 connection on hyper.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Request, StatusCode, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use stream::Node;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use web::Problem;

use super::{Api, Connection};
use crate::{Accounts, Door, Peer};

/// From one answer to the end of the next request's head. It outlasts the minute for which load
/// balancers keep a connection, so that they close first. The door gives a stranger far less.
const HEAD_DEADLINE: Duration = Duration::from_secs(75);
/// hyper's own limit on a URL, with room for headers.
const LARGEST_HEAD: usize = 80 << 10;
/// How long a peer that is still sending is heard out, and the silence that ends it sooner.
const LINGER: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(200));

/// Serves HTTP. After `stop`, returns once the requests under way are answered.
pub async fn serve(
    door: Arc<Door>,
    node: Node,
    accounts: Arc<Accounts>,
    stop: CancellationToken,
    drain_timeout: Duration,
) {
    let catalogue = accounts.view.catalogue.clone();
    let api = Arc::new(Api { node, accounts, desk: <_>::default(), budget: <_>::default() });
    let routes = super::routes().with_state(api.clone());
    let storing = async move { api.desk.run(api.node.port()).await };
    let _storing = AbortOnDropHandle::new(tokio::spawn(storing));
    let stopped = stop.clone();
    let run = move |stream, peer| run(stream, peer, routes, stopped, drain_timeout);
    door.serve(Some(catalogue), stop, run).await;
}

/// Answers every request with "try later" until it is dropped, for a node that can judge no token
/// yet.
pub async fn turn_away(door: Arc<Door>) {
    let routes = Router::new().fallback(async || {
        let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the gateway is starting");
        ([(header::CONNECTION, "close")], problem.retry_after(Duration::ZERO))
    });
    let run = move |stream, peer| run(stream, peer, routes, <_>::default(), Duration::ZERO);
    door.serve(None, CancellationToken::new(), run).await;
}

async fn run(
    mut stream: Box<dyn tls::Stream>,
    peer: Peer,
    routes: Router,
    stop: CancellationToken,
    drain_timeout: Duration,
) {
    let (from, connection) = (peer.address, Connection::new(peer));
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(connection.clone());
        routes.call(request)
    });
    let served = {
        let mut serving = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_DEADLINE)
                .max_buf_size(LARGEST_HEAD)
                // A request that has been read runs to its end, and is counted until then.
                .half_close(true)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        // A token of its own, so that connections do not contend for the shared one's lock.
        match stop.child_token().run_until_cancelled(serving.as_mut()).await {
            Some(served) => served,
            None => {
                serving.as_mut().graceful_shutdown();
                let Ok(served) = timeout(drain_timeout, serving).await else { return };
                served
            }
        }
    };
    if let Err(error) = served {
        tracing::debug!("HTTP connection from {from}: {error}");
    }
    timeout(LINGER.0, linger(stream)).await.ok();
}

/// Closing with input unread sends a reset, which can overtake the refusal of that input.
async fn linger(mut stream: Box<dyn tls::Stream>) {
    let mut unwanted = vec![0; 16 << 10];
    while let Ok(Ok(1..)) = timeout(LINGER.1, stream.read(&mut unwanted)).await {}
}
