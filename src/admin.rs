//! Health checks for supervisors and load balancers.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use stream::Node;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Serves for as long as the process lives, so that a draining node still counts as healthy.
pub async fn serve(listener: TcpListener, node: Node, stop: CancellationToken) {
    let readiness = async move || match hindrance(&node, &stop) {
        None => (StatusCode::OK, "ready\n"),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
    };
    let routes =
        Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the admin listener failed: {error}");
    }
}

fn hindrance(node: &Node, stop: &CancellationToken) -> Option<&'static str> {
    if stop.is_cancelled() {
        Some("stopping\n")
    } else if !node.is_ready() {
        Some("cannot store messages\n")
    } else if !node.is_restored() {
        Some("restoring state\n")
    } else {
        None
    }
}
