//! Finds messages in history and tells their stories, sends receipts again, and erases numbers.

mod asking;
mod barring;
mod present;
mod query;
mod resending;
mod story;
#[cfg(test)]
mod tests;
mod trace;
mod unmatched;
mod wording;

use asking::History;
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use proto::history::Search;
use proto::records::Id;
pub use query::{MOST_LISTED, MessageQuery};
pub use resending::Resent;
use serde::{Deserialize, Serialize};
use story::Story;
pub use trace::{Charge, ReceiptFate, Step, Trace, Way};
pub use unmatched::{UNMATCHED, UnmatchedListing, UnmatchedQuery, UnmatchedReceipt};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::{Backend, Reply};

pub const MESSAGES: &str = "/api/messages";
pub const ERASE: &str = "/api/history/erase";

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new()
        .routes(routes!(find_messages))
        .routes(routes!(trace_message))
        .routes(routes!(resend_receipts))
        .routes(routes!(erase_number))
        .routes(routes!(unmatched::list_unmatched))
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = MessageListing)]
pub struct Listing {
    /// Newest first.
    pub messages: Vec<Trace>,
    /// The `before` of the next page, or null at the end. A long search may stop with few messages.
    pub next: Option<String>,
    /// Says so if submits to the number that was sought are refused, and so are not in history.
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    /// With its country code.
    pub number: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Erased {
    pub number: String,
    pub messages: u64,
    /// How many of those have not ended. Their queues still hold them.
    pub in_progress: u64,
    pub unmatched_receipts: u64,
}

/// Find messages by an id or a phone number, or list the latest
#[utoipa::path(get, path = MESSAGES, params(MessageQuery),
    responses((status = 200, body = Listing)))]
async fn find_messages(
    State(backend): State<Backend>,
    Query(query): Query<MessageQuery>,
) -> Reply<Listing> {
    let (history, search) = (History(&backend), query.search()?);
    let sought = query.sought().map(str::as_bytes).filter(|_| query.before.is_none());
    let own = match sought.and_then(Id::parse) {
        Some(id) => history.story(id).await?.ok(),
        None => None,
    };
    let (mut stories, next) = match own {
        Some(story) if !story.events.is_empty() => (vec![story], None),
        // A supplier's id often has the same shape, and may even pass some customer's checksum.
        arriving => match history.search(search).await? {
            (none, None) if none.is_empty() => (Vec::from_iter(arriving), None),
            page => page,
        },
    };
    if let Some(digits) = sought.and_then(Id::parse_short) {
        let mut own = history.stories_of_short_id(digits, query.customer.as_deref()).await?;
        stories.retain(|story| own.iter().all(|own| own.id != story.id));
        own.append(&mut stories);
        stories = own;
    }
    let note = barring::note(&query, stories.is_empty(), &backend.view.catalogue.load());
    let messages = trace::tell(&backend, stories).await;
    Ok(Json(Listing { messages, next: next.map(String::from), note }))
}

/// Show what happened to a message
#[utoipa::path(get, path = "/api/messages/{id}",
    params(("id" = String, Path, description = "The id of any of its parts")),
    responses((status = 200, body = Trace)))]
async fn trace_message(State(backend): State<Backend>, Path(id): Path<String>) -> Reply<Trace> {
    let story = story_of(&backend, &id).await?;
    Ok(Json(trace::tell(&backend, vec![story]).await.remove(0)))
}

/// Send a message's final receipts to its customer again
#[utoipa::path(post, path = "/api/messages/{id}/receipt",
    params(("id" = String, Path, description = "The id of any of its parts")),
    responses((status = 200, body = Resent)))]
async fn resend_receipts(State(backend): State<Backend>, Path(id): Path<String>) -> Reply<Resent> {
    resending::resend(&backend, &story_of(&backend, &id).await?).await.map(Json)
}

/// Remove from history every message to or from a phone number
#[utoipa::path(post, path = ERASE, request_body = Erasure,
    responses((status = 200, body = Erased)))]
async fn erase_number(
    State(backend): State<Backend>,
    Json(erasure): Json<Erasure>,
) -> Reply<Erased> {
    let number = query::whole_number(&erasure.number)?;
    let search = Search { number: format!("+{number}"), erases: true, ..Search::default() };
    let erased = History(&backend).erase(search).await?;
    Ok(Json(Erased {
        number,
        messages: erased.messages,
        in_progress: erased.in_progress,
        unmatched_receipts: erased.unmatched,
    }))
}

async fn story_of(backend: &Backend, id: &str) -> Result<Story, Problem> {
    let (history, digits) = (History(backend), id.trim().as_bytes());
    let missing = |why: &str| Problem::new(StatusCode::NOT_FOUND, why);
    if let Some(id) = Id::parse(digits) {
        return history.story(id).await?.map_err(|absence| missing(absence.why()));
    }
    let Some(digits) = Id::parse_short(digits) else {
        let detail = format!("{id:?} is not one of our ids, which have 32 hex digits, or 8");
        return Err(Problem::new(StatusCode::BAD_REQUEST, detail));
    };
    match <[_; 1]>::try_from(history.stories_of_short_id(digits, None).await?) {
        Ok([story]) => Ok(story),
        Err(none) if none.is_empty() => Err(missing(asking::Absence::Unknown.why())),
        Err(_) => {
            let detail = "several customers were given this short id; search for it, and use the \
                          whole id";
            Err(Problem::new(StatusCode::CONFLICT, detail))
        }
    }
}
