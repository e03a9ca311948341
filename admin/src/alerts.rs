//! The alerts that are raised, and those that were.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use monitor::alerts::{About, Change, Note};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

pub const PATH: &str = "/api/alerts";
const HISTORY: u32 = 200;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(list_alerts))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AlertListing)]
pub struct Listing {
    /// Newest first.
    pub active: Vec<Active>,
    /// The last 200 changes, newest first.
    pub history: Vec<Turn>,
    /// Null unless `alerts.webhook_url` is set.
    pub webhook: Option<Webhook>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Alert {
    /// Such as `supplier_down` or `low_disk`.
    pub kind: String,
    pub subject: String,
    /// What the subject names: `customer`, `supplier`, `export`, `node` or `other`.
    pub about: String,
    pub summary: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ActiveAlert)]
pub struct Active {
    #[serde(flatten)]
    pub alert: Alert,
    #[schema(format = DateTime)]
    pub raised_at: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AlertChange)]
pub struct Turn {
    #[serde(flatten)]
    pub alert: Alert,
    /// `raised` or `cleared`.
    pub state: String,
    #[schema(format = DateTime)]
    pub time: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AlertWebhook)]
pub struct Webhook {
    /// Changes that it has yet to take.
    pub unsent: u64,
    pub last_error: Option<String>,
}

/// List the alerts that are raised, and the latest changes
#[utoipa::path(get, path = PATH, responses((status = OK, body = Listing)))]
async fn list_alerts(State(backend): State<Backend>) -> Result<Json<Listing>, Problem> {
    let report = Note { history: HISTORY, ..Note::default() }.ask(&backend.node, PATIENCE).await;
    let detail = "the alerts do not answer; they need a node with the admin role";
    let report = report.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail))?;
    let active = |it: Change| Active { raised_at: web::time(it.at), alert: it.alert.into() };
    let turn = |it: Change| Turn {
        state: if it.alert.is_raised { "raised" } else { "cleared" }.into(),
        time: web::time(it.at),
        alert: it.alert.into(),
    };
    let webhook = Webhook { unsent: report.unsent, last_error: report.send_error };
    Ok(Json(Listing {
        active: report.active.into_iter().map(active).collect(),
        history: report.history.into_iter().map(turn).collect(),
        webhook: backend.view.catalogue.load().alert_webhook.is_some().then_some(webhook),
    }))
}

impl From<proto::alerts::Alert> for Alert {
    fn from(proto::alerts::Alert { kind, subject, summary, .. }: proto::alerts::Alert) -> Self {
        Self { about: About::of(&kind).word().into(), kind, subject, summary }
    }
}
