//! The admin port: health checks and the console's files for anyone, and the admin API for whoever
//! has a token.
//!
//! The command line reaches a running node only through [`Client`]. Any node can answer for the
//! whole cluster. `docs/admin-api.md` is the manual.

pub mod access;
pub mod accounts;
pub mod alerts;
mod archive;
pub mod audit;
mod captures;
mod client;
mod document;
pub mod exports;
mod guard;
mod health;
mod metrics;
mod peers;
pub mod prices;
pub mod queues;
pub mod rates;
pub mod routes;
mod server;
pub mod status;
pub mod traces;
pub mod traffic;
mod trial;
pub mod versions;

use std::sync::Arc;

pub use archive::Archive;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{any, get};
use axum::{Json, Router};
pub use captures::CaptureRequest;
pub use client::{Client, ClientError, Lines};
use cluster::presence::Attendance;
use cluster::trail::Scribe;
use cluster::{Site, Tokens};
pub use guard::Caller;
pub use server::serve;
use stream::Node;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use view::View;
use web::Problem;

/// What the API's handlers work with.
#[derive(Clone)]
pub struct Backend {
    pub node: Node,
    pub view: View,
    pub monitor: monitor::Monitor,
    pub stop: CancellationToken,
    pub seat: Arc<Seat>,
    pub rates: ::rates::Desk,
}

/// This node's place in the cluster.
pub struct Seat {
    id: u64,
    host: String,
    tokens: Tokens,
    archive: Archive,
    scribe: Scribe,
    pub attendance: Attendance,
    logins: Arc<gateway::Accounts>,
    lacks: status::Lacks,
    depths: peers::Depths,
    refusals: edge::hush::Hush<10>,
}

impl Seat {
    pub fn new(
        id: u64,
        site: &Site,
        tokens: Tokens,
        logins: Arc<gateway::Accounts>,
        lacks: status::Lacks,
    ) -> cluster::Result<Arc<Self>> {
        let (host, archive, scribe) =
            (cluster::host_name(), Archive::new(site), Scribe::start(site)?);
        let (attendance, depths, refusals) = Default::default();
        let seat =
            Self { id, host, tokens, archive, scribe, attendance, logins, lacks, depths, refusals };
        Ok(seat.into())
    }
}

type Reply<T> = Result<Json<T>, Problem>;

/// Whatever is merged here needs a token, and is audited unless it only reads.
fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::with_openapi(document::base())
        .merge(access::api())
        .merge(accounts::api())
        .merge(alerts::api())
        .merge(audit::api())
        .merge(captures::routes())
        .merge(metrics::api())
        .merge(peers::api())
        .merge(prices::api())
        .merge(exports::api())
        .merge(queues::routes())
        .merge(rates::api())
        .merge(routes::api())
        .merge(status::api())
        .merge(traffic::api())
        .merge(traces::api())
        .merge(trial::api())
        .merge(versions::api())
}

fn router(backend: Backend) -> Router {
    let (api, document) = api().split_for_parts();
    let document = document::complete(&document);
    let guarded = api
        .route("/api/openapi.json", get(async move || Json(document)))
        // The guard has read the body, within its own limit.
        .route_layer(DefaultBodyLimit::disable())
        .route_layer(from_fn_with_state(backend.clone(), guard::guard));
    let unknown =
        async || Problem::new(StatusCode::NOT_FOUND, "no such path; /api/openapi.json lists them");
    Router::new()
        .merge(health::routes())
        .merge(console::routes())
        .merge(guarded)
        .route("/api/{*unknown}", any(unknown))
        .layer(map_response(guard::with_usual_headers))
        .with_state(backend)
}
