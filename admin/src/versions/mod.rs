//! The catalogue: reading it, checking and publishing an edit, and going back.

mod editing;

use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
pub use editing::Act;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::audit::Note;
use crate::{Backend, Caller, Reply};

pub const CATALOGUE: &str = "/api/catalogue";
pub const CHECK: &str = "/api/catalogue/check";
pub const VERSIONS: &str = "/api/catalogue/versions";
pub const ROLLBACK: &str = "/api/catalogue/rollback";
pub const ROLLBACK_CHECK: &str = "/api/catalogue/rollback/check";
/// How long a reply waits for this node to run the version that it has published.
const TAKE_UP: Duration = Duration::from_secs(3);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    /// The current one if left out.
    version: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueText)]
pub struct Text {
    pub version: u64,
    /// TOML, with a mask for each secret.
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CatalogueEdit)]
pub struct Edit {
    /// The whole catalogue. A mask that is left under its key keeps its secret.
    pub text: String,
    /// The version that was edited. If it is no longer the current one, the edit is refused.
    pub parent: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CatalogueRollback)]
pub struct Rollback {
    /// The one before the current one if left out.
    pub version: Option<u64>,
    /// If given, it must be the current version.
    pub parent: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueOutcome)]
pub struct Outcome {
    pub is_valid: bool,
    pub is_published: bool,
    /// The current version, afterwards.
    pub version: u64,
    /// Tells that version from one of the same number in another history.
    pub id: String,
    /// The cluster or data folder, for an operator to recognise.
    pub site: String,
    /// Reading stops at the first.
    pub errors: Vec<Remark>,
    pub warnings: Vec<Remark>,
    /// Each starts with `+`, `-` or `~`, and shows no secret.
    pub changes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueRemark)]
pub struct Remark {
    /// From 1.
    pub line: Option<usize>,
    /// Dotted, or empty if it is about the change as a whole.
    pub key: String,
    pub message: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueVersions)]
pub struct Versions {
    /// Oldest first.
    pub versions: Vec<Version>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueVersion)]
pub struct Version {
    pub version: u64,
    #[schema(format = DateTime)]
    pub published_at: String,
    pub host: String,
    /// `start`, `SIGHUP`, `apply` or `rollback to N`.
    pub cause: String,
    /// The role and address that asked for it. Null if it did not come over this API.
    pub by: Option<String>,
    /// How many keys differ from the version before.
    pub changes: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = CatalogueChanges)]
pub struct Changes {
    pub version: u64,
    pub changes: Vec<String>,
}

type Published = Result<(Extension<Note>, Json<Outcome>), Problem>;

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new()
        .routes(routes!(show_catalogue, apply_catalogue))
        .routes(routes!(check_catalogue))
        .routes(routes!(list_versions))
        .routes(routes!(show_version))
        .routes(routes!(roll_back_catalogue))
        .routes(routes!(check_rollback))
}

/// Show the catalogue as text that can be edited
#[utoipa::path(get, path = CATALOGUE, params(Which), responses((status = OK, body = Text)))]
async fn show_catalogue(State(backend): State<Backend>, Query(which): Query<Which>) -> Reply<Text> {
    backend.seat.blocking(move |seat| seat.archive.text(which.version)).await
}

/// Check an edit and show what it would change
#[utoipa::path(post, path = CHECK, responses((status = OK, body = Outcome)))]
async fn check_catalogue(State(backend): State<Backend>, Json(edit): Json<Edit>) -> Reply<Outcome> {
    backend.seat.blocking(move |seat| seat.archive.edit(&edit, Act::Check)).await
}

/// Publish an edit as a new version
#[utoipa::path(post, path = CATALOGUE, responses((status = OK, body = Outcome)))]
async fn apply_catalogue(
    State(backend): State<Backend>,
    Extension(caller): Extension<Caller>,
    Json(edit): Json<Edit>,
) -> Published {
    let act = Act::Publish(Some(caller));
    let outcome = backend.seat.clone().blocking(move |seat| seat.archive.edit(&edit, act)).await?;
    conclude(&backend, outcome).await
}

/// List the catalogue's versions
#[utoipa::path(get, path = VERSIONS, responses((status = OK, body = Versions)))]
async fn list_versions(State(backend): State<Backend>) -> Reply<Versions> {
    backend.seat.blocking(|seat| seat.archive.versions()).await
}

/// Show what one version changed
#[utoipa::path(get, path = "/api/catalogue/versions/{version}", params(("version" = u64, Path)),
    responses((status = OK, body = Changes)))]
async fn show_version(State(backend): State<Backend>, Path(version): Path<u64>) -> Reply<Changes> {
    backend.seat.blocking(move |seat| seat.archive.changes(version)).await
}

/// Show what a roll-back would change
#[utoipa::path(post, path = ROLLBACK_CHECK, responses((status = OK, body = Outcome)))]
async fn check_rollback(
    State(backend): State<Backend>,
    Json(to): Json<Rollback>,
) -> Reply<Outcome> {
    backend.seat.blocking(move |seat| seat.archive.roll_back(&to, Act::Check)).await
}

/// Publish an earlier version again
#[utoipa::path(post, path = ROLLBACK, responses((status = OK, body = Outcome)))]
async fn roll_back_catalogue(
    State(backend): State<Backend>,
    Extension(caller): Extension<Caller>,
    Json(to): Json<Rollback>,
) -> Published {
    let act = Act::Publish(Some(caller));
    let outcome =
        backend.seat.clone().blocking(move |seat| seat.archive.roll_back(&to, act)).await?;
    conclude(&backend, outcome).await
}

/// Waits a moment for the version to run here, so that the caller's next request finds it.
async fn conclude(backend: &Backend, outcome: Json<Outcome>) -> Published {
    let current = &backend.view.catalogue;
    let mut changes = current.changes();
    let running = changes.wait_for(|()| current.load().version() >= outcome.version);
    // If it is late, the status says so.
    drop(tokio::time::timeout(TAKE_UP, running).await);
    let note = match outcome.is_published {
        true => Note::of_version(outcome.version, outcome.changes.len() as u64),
        false => Note("no change".into()),
    };
    Ok((Extension(note), outcome))
}
