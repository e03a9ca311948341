//! `/metrics`

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use monitor::metrics::Page;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(metrics))
}

/// This node's metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
async fn metrics(State(backend): State<Backend>) -> Result<impl IntoResponse, Problem> {
    // With a thousand customers this takes milliseconds, for which sockets should not wait.
    let write = move || backend.monitor.metrics(&backend.node, &backend.view).into_text();
    let text = tokio::task::spawn_blocking(write).await;
    let text = text.map_err(|why| Problem::new(StatusCode::SERVICE_UNAVAILABLE, why))?;
    Ok(([(header::CONTENT_TYPE, Page::CONTENT_TYPE)], text))
}
