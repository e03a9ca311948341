//! Health checks for supervisors and load balancers.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use crate::Backend;

pub fn routes() -> Router<Backend> {
    let readiness = async |State(backend)| match hindrance(&backend) {
        None => (StatusCode::OK, "ready\n"),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
    };
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness))
}

fn hindrance(Backend { node, stop, .. }: &Backend) -> Option<&'static str> {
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
