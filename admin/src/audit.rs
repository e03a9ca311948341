//! Who changed what: the record of each change that passes the guard, and the listing.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use cluster::{Manifest, trail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stream::Timestamp;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::access::Role;
use crate::archive::problem;
use crate::{Archive, Backend, Caller, Reply, Seat};

pub const AUDIT: &str = "/api/audit";
/// The fields of a body that are recorded. None may ever hold a secret, a text or a handset's number.
const RECORDED: &[&str] = &[
    "account",
    "all",
    "amount",
    "currency",
    "customer",
    "id",
    "kind",
    "lane",
    "name",
    "newer_than_ms",
    "older_than_ms",
    "opted_out",
    "parent",
    "prefix",
    "reference",
    "role",
    "seconds",
    "side",
    "supplier",
    "version",
];
/// A longer prefix may be a handset's whole number.
const PREFIX_DIGITS: usize = 6;
const LARGEST_BODY_READ: usize = 64 << 10;
/// In characters, of the action and of the detail.
const LONGEST: usize = 300;
const PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

/// Among a response's extensions, it says what was done, in place of the body's fields.
#[derive(Clone)]
pub struct Note(pub String);

impl Note {
    pub(crate) fn of_version(version: u64, changes: u64) -> Self {
        Self(format!("version={version} changes={changes}"))
    }
}

pub(crate) struct Change(trail::Entry);

impl Change {
    pub fn new(seat: &Seat, caller: Caller, head: &Parts, body: &[u8]) -> Self {
        Self(trail::Entry {
            at: Timestamp::now().0,
            nonce: fastrand::u32(..),
            role: cluster::Role::from(caller.role).into(),
            from: caller.address.to_string(),
            host: seat.host.clone(),
            action: cut(&format!("{} {}", head.method, head.uri.path())),
            detail: cut(&summary(body)),
            status: None,
        })
    }

    pub async fn make(self, seat: Arc<Seat>, answer: impl Future<Output = Response>) -> Response {
        let Self(mut entry) = self;
        seat.scribe.write(entry.clone()).await;
        let response = answer.await;
        entry.status = Some(response.status().as_u16().into());
        if let Some(Note(note)) = response.extensions().get() {
            entry.detail = cut(note);
        }
        let Entry { role, action, detail, outcome, .. } = Entry::from(&entry);
        let line = format!("{role} at {}: {outcome}: {action} {detail}", entry.from);
        match seat.scribe.write(entry).await {
            true => tracing::info!("{}", line.trim_end()),
            false => {
                tracing::error!("left out of the audit trail, which is too far behind: {line}")
            }
        }
        response
    }
}

/// The harmless fields of a JSON body, and of the objects just inside it.
pub(crate) fn summary(body: &[u8]) -> String {
    let json = Some(body).filter(|body| body.len() <= LARGEST_BODY_READ);
    let Some(Value::Object(top)) = json.and_then(|json| serde_json::from_slice(json).ok()) else {
        return String::new();
    };
    let fields = top.values().filter_map(Value::as_object).flatten().chain(&top);
    let words = fields.filter_map(|(name, value)| match value {
        // Whether a capture shows text.
        Value::Bool(true) if name == "text" => Some("text=true".into()),
        _ if !RECORDED.contains(&name.as_str()) => None,
        Value::Bool(false) if name == "all" => None,
        Value::String(prefix) if name == "prefix" => {
            let mut digits = prefix.chars().filter(char::is_ascii_digit);
            let first = String::from_iter(digits.by_ref().take(PREFIX_DIGITS));
            Some(format!("prefix={first}{}", String::from_iter(digits.map(|_| 'x'))))
        }
        Value::String(word) if word.chars().all(|c| c.is_ascii_graphic()) => {
            Some(format!("{name}={word}"))
        }
        Value::String(_) | Value::Number(_) | Value::Bool(_) => Some(format!("{name}={value}")),
        _ => None,
    });
    Vec::from_iter(words).join(" ")
}

fn cut(text: &str) -> String {
    text.chars().take(LONGEST).collect()
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// From 1 to 1000; 100 if left out.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub before: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AuditListing)]
pub struct Listing {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// Null on the last page.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AuditEntry)]
pub struct Entry {
    pub id: String,
    #[schema(format = DateTime)]
    pub at: String,
    /// `admin`, or `host` for a version of the catalogue that did not come over this API.
    pub role: String,
    /// The caller's IP address.
    pub from: Option<String>,
    /// Where the change was made.
    pub host: String,
    pub action: String,
    pub detail: String,
    /// `done`, `refused`, `failed`, or `unknown` if it is under way or its node died.
    pub outcome: String,
    pub status: Option<u32>,
}

/// Ids sort by time.
fn id(at: u64, nonce: u32) -> String {
    format!("{at:012x}{nonce:08x}")
}

impl From<&trail::Entry> for Entry {
    fn from(entry: &trail::Entry) -> Self {
        let outcome = match entry.status {
            None => "unknown",
            Some(..400) => "done",
            Some(400..500) => "refused",
            Some(_) => "failed",
        };
        Self {
            id: id(entry.at, entry.nonce),
            at: web::time(entry.at),
            role: Role::from(entry.role()).word().into(),
            from: Some(entry.from.clone()),
            host: entry.host.clone(),
            action: entry.action.clone(),
            detail: entry.detail.clone(),
            outcome: outcome.into(),
            status: entry.status,
        }
    }
}

impl From<&Manifest> for Entry {
    fn from(manifest: &Manifest) -> Self {
        Self {
            id: id(manifest.published_at, manifest.id as u32),
            at: web::time(manifest.published_at),
            role: "host".into(),
            from: None,
            host: manifest.host.clone(),
            action: format!("catalogue: {}", manifest.cause),
            detail: Note::of_version(manifest.number, manifest.changes).0,
            outcome: "done".into(),
            status: None,
        }
    }
}

impl Archive {
    pub fn audit(&self, Page { limit, before }: &Page) -> Result<Listing, Problem> {
        let limit = limit.unwrap_or(PAGE);
        if !(1..=LARGEST_PAGE).contains(&limit) {
            let detail = format!("the limit must be from 1 to {LARGEST_PAGE}");
            return Err(Problem::new(StatusCode::BAD_REQUEST, detail).field("limit"));
        }
        let is_wanted = |entry: &Entry| before.as_ref().is_none_or(|before| entry.id < *before);
        let mut entries: Vec<_> = self.with_store(false, |store| {
            let by_hosts = store.manifests().iter().filter(|manifest| manifest.by.is_none());
            Ok(by_hosts.map(Entry::from).filter(is_wanted).collect())
        })?;
        let add = |trail: &trail::Entries| {
            entries.extend(trail.values().rev().map(Entry::from).filter(is_wanted).take(limit + 1));
        };
        self.trail.look(add).map_err(problem)?;
        entries.sort_by(|a, b| b.id.cmp(&a.id));
        let next = (entries.len() > limit).then(|| entries[limit - 1].id.clone());
        entries.truncate(limit);
        Ok(Listing { entries, next })
    }
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(list_audit))
}

/// List the latest changes, on all nodes
#[utoipa::path(get, path = AUDIT, params(Page), responses((status = OK, body = Listing)))]
async fn list_audit(State(backend): State<Backend>, Query(page): Query<Page>) -> Reply<Listing> {
    backend.seat.blocking(move |seat| seat.archive.audit(&page)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_fields_are_recorded_and_none_can_pose_as_another() {
        let body = r#"{"filter": {"supplier": "hub", "lane": null}, "customer": "a role=x\n",
            "text": "code 1234", "password": "pw", "to": "447700900123", "amount": {"text": "x"}}"#;
        assert_eq!(summary(body.as_bytes()), r#"supplier=hub customer="a role=x\n""#);
        assert_eq!(summary(b"supplier"), "");
        assert_eq!(summary(br#"{"prefix": "+447700900123"}"#), "prefix=447700xxxxxx");
    }
}
