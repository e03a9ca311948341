//! How the billing exports stand, and what an operator can do to one.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use catalogue::Catalogue;
use proto::exports::request::Action;
use proto::exports::{Reply, Settlement, Standing};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::{Problem, time};

use crate::Backend;

pub const EXPORTS: &str = "/api/exports";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ExportList {
    pub exports: Vec<Export>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Export {
    pub name: String,
    /// Null once it has left the catalogue.
    pub folder: Option<String>,
    pub state: ExportState,
    /// With those of the file that is yet to be cut.
    pub waiting_records: u64,
    pub waiting_files: u64,
    pub oldest_waiting_at: Option<String>,
    /// The number of the next file to be handed over.
    pub next_file: u64,
    pub last_file: Option<ExportedFile>,
    /// It stays after the trouble is over.
    pub last_error: Option<ExportError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportState {
    Idle,
    Uploading,
    Renaming,
    /// The last try failed.
    Delayed,
    /// It has left the catalogue.
    Removed,
    /// No node with the billing role answered.
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ExportedFile {
    pub number: u64,
    pub name: String,
    pub records: u64,
    pub bytes: u64,
    pub handed_over_at: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ExportError {
    pub at: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    pub file: u64,
    /// If the receiver does not have it, it is uploaded again.
    pub received: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TestedFolder {
    pub folder: String,
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new()
        .routes(routes!(list_exports))
        .routes(routes!(cut_export))
        .routes(routes!(test_export))
        .routes(routes!(settle_export))
        .routes(routes!(discard_export))
}

/// List the exports, with their backlogs, last files and last errors
#[utoipa::path(get, path = EXPORTS, responses((status = 200, body = ExportList)))]
async fn list_exports(State(backend): State<Backend>) -> Json<ExportList> {
    let reply = exports::ask(&backend.node, None).await.ok();
    let catalogue = backend.view.catalogue.load();
    let jobs = reply.iter().flat_map(|reply| &reply.jobs).filter(|it| it.job.waiting_records > 0);
    let mut names = Vec::from_iter(catalogue.exports().iter().map(|export| &export.name));
    names.extend(jobs.map(|it| &it.export).filter(|name| catalogue.export(name).is_none()));
    let exports = names.into_iter().map(|name| describe(name, reply.as_ref(), &catalogue));
    Json(ExportList { exports: exports.collect() })
}

/// Cut a file now, and try the folder at once
#[utoipa::path(post, path = "/api/exports/{name}/cut", params(("name" = String, Path)),
    responses((status = 200, body = Export)))]
async fn cut_export(
    State(backend): State<Backend>,
    Path(name): Path<String>,
) -> crate::Reply<Export> {
    act(&backend, &name, Action::Cut(true)).await
}

/// Log in to an export's folder from this node, and write, rename and remove a temporary file
#[utoipa::path(post, path = "/api/exports/{name}/test", params(("name" = String, Path)),
    responses((status = 200, body = TestedFolder)))]
async fn test_export(
    State(backend): State<Backend>,
    Path(name): Path<String>,
) -> crate::Reply<TestedFolder> {
    let catalogue = backend.view.catalogue.load().clone();
    let export = catalogue.export(&name).ok_or_else(|| no_such(&name, &catalogue))?;
    exports::test(export).await.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
    Ok(Json(TestedFolder { folder: export.folder.to_string() }))
}

/// Say whether the receiver has a file that is in doubt
#[utoipa::path(post, path = "/api/exports/{name}/settle", params(("name" = String, Path)),
    request_body = Verdict,
    responses((status = 200, body = Export)))]
async fn settle_export(
    State(backend): State<Backend>,
    Path(name): Path<String>,
    Json(Verdict { file, received }): Json<Verdict>,
) -> crate::Reply<Export> {
    act(&backend, &name, Action::Settle(Settlement { file, was_received: received })).await
}

/// Drop the waiting records of an export that has left the catalogue
#[utoipa::path(post, path = "/api/exports/{name}/discard", params(("name" = String, Path)),
    responses((status = 200, body = Export)))]
async fn discard_export(
    State(backend): State<Backend>,
    Path(name): Path<String>,
) -> crate::Reply<Export> {
    act(&backend, &name, Action::Discard(true)).await
}

async fn act(backend: &Backend, name: &str, action: Action) -> crate::Reply<Export> {
    let mut reply = exports::ask(&backend.node, Some((name, action))).await.map_err(|_| {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "no node with the billing role answered")
    })?;
    let catalogue = backend.view.catalogue.load();
    if catalogue.export(name).is_none() && reply.jobs.iter().all(|job| job.export != name) {
        return Err(no_such(name, &catalogue));
    }
    match reply.refusal.take() {
        Some(refusal) => Err(Problem::new(StatusCode::CONFLICT, refusal)),
        None => Ok(Json(describe(name, Some(&reply), &catalogue))),
    }
}

fn no_such(name: &str, catalogue: &Catalogue) -> Problem {
    let hint = catalogue::closest(name, catalogue.exports().iter().map(|it| it.name.as_str()));
    let hint = hint.map(|it| format!("; did you mean {it:?}?")).unwrap_or_default();
    Problem::new(StatusCode::NOT_FOUND, format!("there is no export {name:?}{hint}"))
}

fn describe(name: &str, reply: Option<&Reply>, catalogue: &Catalogue) -> Export {
    let standing = reply.and_then(|reply| reply.jobs.iter().find(|job| job.export == name));
    let Standing { job, oldest_waiting_at, .. } = standing.cloned().unwrap_or_default();
    let folder = catalogue.export(name).map(|export| export.folder.to_string());
    let waiting_files = job.files.end - job.files.first;
    let state = match () {
        () if reply.is_none() => ExportState::Unknown,
        () if folder.is_none() => ExportState::Removed,
        () if job.failing_since.is_some() => ExportState::Delayed,
        () if job.completion.is_some() => ExportState::Renaming,
        () if waiting_files > 0 => ExportState::Uploading,
        () => ExportState::Idle,
    };
    Export {
        name: name.into(),
        folder,
        state,
        waiting_records: job.waiting_records,
        waiting_files,
        oldest_waiting_at: oldest_waiting_at.map(time),
        next_file: if reply.is_some() { job.handed + 1 } else { 0 },
        last_file: job.last_file.map(|file| ExportedFile {
            number: file.number,
            name: file.name,
            records: file.records,
            bytes: file.bytes,
            handed_over_at: time(file.at),
        }),
        last_error: job
            .last_error
            .map(|error| ExportError { at: time(error.at), text: error.text }),
    }
}
