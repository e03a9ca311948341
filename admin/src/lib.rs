//! The admin port: health checks for anyone, and the admin API for whoever has the node's token.
//!
//! The command line reaches a running node only through [`Client`]. Any node can answer for the
//! whole cluster.

mod access;
mod captures;
mod client;
mod health;
pub mod queues;
pub mod routes;

use std::io;
use std::path::Path;

use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::{Json, Router};
pub use captures::CaptureRequest;
pub use client::{Client, ClientError, Lines};
use stream::Node;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use utoipa::openapi::{Info, OpenApi, Paths};
use utoipa_axum::router::OpenApiRouter;
use view::View;

/// What the API's handlers work with.
#[derive(Clone)]
pub struct Backend {
    pub node: Node,
    pub view: View,
    pub stop: CancellationToken,
}

fn api() -> OpenApiRouter<Backend> {
    let info = Info::new("SMSluice admin API", env!("CARGO_PKG_VERSION"));
    OpenApiRouter::with_openapi(OpenApi::new(info, Paths::new()))
        .merge(captures::routes())
        .merge(queues::routes())
        .merge(routes::api())
}

/// Leaves the token and the address in `data_dir`. The future serves for as long as the process
/// lives, so that a draining node still counts as healthy.
pub fn serve(
    listener: TcpListener,
    data_dir: &Path,
    backend: Backend,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let token = access::publish(data_dir, listener.local_addr()?)?;
    let (api, document) = api().split_for_parts();
    let guarded = api
        .route("/api/openapi.json", get(async move || Json(document)))
        .route_layer(from_fn_with_state(token, access::guard));
    let routes = Router::new().merge(health::routes()).merge(guarded).with_state(backend);
    Ok(async move {
        if let Err(error) = axum::serve(listener, routes).await {
            tracing::error!("the admin listener failed: {error}");
        }
    })
}
