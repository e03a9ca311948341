//! Health checks for supervisors and load balancers.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use stream::Node;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Serves for as long as the process lives, so that a draining node still counts as healthy.
pub async fn serve(listener: TcpListener, node: Node, stop: CancellationToken) {
    let readiness = async move || match node.is_ready() && !stop.is_cancelled() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    };
    let routes =
        Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the admin listener failed: {error}");
    }
}
