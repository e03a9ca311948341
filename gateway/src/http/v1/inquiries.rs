//! Reading a message's status, and taking it back.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{self, Path};
use axum::http::StatusCode;
use edge::inquiry::{self, Cancellation, Failure, Phase};
use proto::events::Cause;
use serde::Serialize;
use utoipa::ToSchema;
use web::Problem;

use super::document::{CancelProblems, IdProblems};
use super::problems::unavailable;
use super::request::Bearer;
use crate::http::Api;
use crate::json::{State, time, word};

/// Where a message stands. What is not known yet, or does not apply, is null.
#[derive(Serialize, ToSchema)]
pub struct Status {
    id: String,
    state: State,
    /// The state will not change again.
    r#final: bool,
    /// Why it failed or was last delayed, such as `network`, `validity` or `cancelled`.
    cause: Option<String>,
    /// The supplier's own code for that.
    peer_error: Option<String>,
    from: Option<String>,
    to: Option<String>,
    #[schema(format = DateTime)]
    accepted_at: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
    #[schema(format = DateTime)]
    sent_at: Option<String>,
    #[schema(format = DateTime)]
    ended_at: Option<String>,
}

impl From<inquiry::Status> for Status {
    fn from(status: inquiry::Status) -> Self {
        let known = |text: String| Some(text).filter(|text| !text.is_empty());
        Self {
            id: status.id.into(),
            state: status.state.into(),
            r#final: status.phase == Phase::Ended,
            cause: (status.cause != Cause::None).then(|| word(status.cause.as_str_name())),
            peer_error: known(status.peer_error),
            from: known(status.source),
            to: known(status.destination),
            accepted_at: time(status.accepted_at),
            expires_at: status.expires_at.map(time),
            sent_at: status.sent_at.map(time),
            ended_at: status.ended_at.map(time),
        }
    }
}

/// Read a message's status
#[utoipa::path(
    get, path = "/v1/messages/{id}", tag = "messages",
    params(("id" = String, Path, description = "As it was given, over HTTP or SMPP")),
    responses((status = 200, description = "Where it stands", body = Status), IdProblems),
)]
pub async fn status(
    extract::State(api): extract::State<Arc<Api>>,
    Bearer(caller): Bearer,
    id: Result<Path<String>, PathRejection>,
) -> Result<Json<Status>, Problem> {
    let Path(id) = id.map_err(|_| problem(Failure::Unknown))?;
    let status = inquiry::status(&api.node, &caller.customer.name, id.as_bytes()).await;
    Ok(Json(status.map_err(problem)?.into()))
}

/// Cancel a message that has not left yet
///
/// It ends as `deleted`, and gets its receipt. Cancelling it again succeeds too.
#[utoipa::path(
    post, path = "/v1/messages/{id}/cancel", tag = "messages",
    params(("id" = String, Path, description = "As it was given, over HTTP or SMPP")),
    responses((status = 204, description = "It will not be sent"), CancelProblems, IdProblems),
)]
pub async fn cancel(
    extract::State(api): extract::State<Arc<Api>>,
    Bearer(caller): Bearer,
    id: Result<Path<String>, PathRejection>,
) -> Result<StatusCode, Problem> {
    let Path(id) = id.map_err(|_| problem(Failure::Unknown))?;
    let conflict = |code, detail| Problem::new(StatusCode::CONFLICT, detail).code(code);
    match inquiry::cancel(&api.node, &caller.customer.name, id.as_bytes()).await.map_err(problem)? {
        Cancellation::Cancelled => Ok(StatusCode::NO_CONTENT),
        Cancellation::TooLate => Err(conflict("too_late", "it has left, or has ended")),
        Cancellation::TooEarly => {
            Err(conflict("too_early", "it is in no queue yet; try again")
                .retry_after(Duration::ZERO))
        }
    }
}

/// Another customer's message looks just like none.
fn problem(failure: Failure) -> Problem {
    match failure {
        Failure::Unknown => {
            let detail = "you have no message with this id, or it is no longer kept";
            Problem::new(StatusCode::NOT_FOUND, detail).field("id")
        }
        Failure::Unavailable => unavailable("no answer came in time; try again"),
    }
}
