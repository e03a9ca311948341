//! Rate sheets: what has come in, and the decisions on it.

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use proto::rates::Entry;
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::audit::Note;
use crate::{Backend, Reply};

pub const LIST: &str = "/api/rates";
pub const SHEET: &str = "/api/rates/sheet";
pub const FILE: &str = "/api/rates/file";
pub const IMPORT: &str = "/api/rates/import";
pub const APPROVE: &str = "/api/rates/approve";
pub const REJECT: &str = "/api/rates/reject";
pub const ROLLBACK: &str = "/api/rates/rollback";

const USUAL_CHANGES: usize = 100;
/// The download has them all.
const MOST_CHANGES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RatesSide)]
pub enum Side {
    Customer,
    Supplier,
}

impl Side {
    pub fn account(self, name: &str) -> prices::Account {
        match self {
            Self::Customer => prices::Account::customer(name),
            Self::Supplier => prices::Account::supplier(name),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RatesAccount)]
pub struct Account {
    pub side: Side,
    pub name: String,
    pub folder: Option<String>,
    /// Why no sheet can come in from it.
    pub folder_fault: Option<String>,
    /// Newest first.
    pub sheets: Vec<Sheet>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RateSheet)]
pub struct Sheet {
    pub number: u64,
    pub file: String,
    /// `held` and `unreadable` await a decision. Or `applied`, `rejected`, `superseded`, `outdated`.
    pub state: String,
    /// `folder` or `import`.
    pub origin: String,
    pub size: u64,
    /// When the file was last modified.
    pub dated: String,
    pub received_at: String,
    pub decided_at: Option<String>,
    /// Of the price book that it made.
    pub version: Option<u64>,
    /// Why it was not applied as it came.
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
    pub counts: Option<Counts>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RateCounts)]
pub struct Counts {
    pub before: u64,
    pub after: u64,
    pub added: u64,
    pub withdrawn: u64,
    pub raised: u64,
    pub lowered: u64,
    pub zeroed: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RateSheetInDetail)]
pub struct Detail {
    pub sheet: Sheet,
    /// From the prices now in force, if the sheet awaits a decision and can be read.
    pub difference: Option<Difference>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RateDifference)]
pub struct Difference {
    pub counts: Counts,
    pub old_currency: Option<String>,
    pub new_currency: String,
    /// How many changes there are.
    pub total: usize,
    /// The gravest first.
    pub changes: Vec<Change>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RateChange)]
pub struct Change {
    pub destination: String,
    /// `withdrawn`, `zeroed`, `raised`, `lowered` or `added`.
    pub change: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub effective: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[schema(as = RateSheetId)]
pub struct SheetId {
    #[param(inline)]
    pub side: Side,
    pub name: String,
    pub number: u64,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Limit {
    /// How many changes to list: 100 by default, and at most 10000.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Download {
    #[param(inline)]
    pub which: Which,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Which {
    New,
    Old,
    Difference,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Import {
    #[param(inline)]
    pub side: Side,
    pub name: String,
    /// The file's name.
    pub file: String,
    /// When it was last modified, in RFC 3339. By default, now.
    pub dated: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RatesRollback)]
pub struct Rollback {
    pub side: Side,
    pub name: String,
    /// By default, the one before the version in force. 0 is no sheet at all.
    pub version: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RatesRolledBack)]
pub struct RolledBack {
    pub version: u64,
    pub restores: u64,
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new()
        .routes(routes!(list_rate_sheets))
        .routes(routes!(show_rate_sheet))
        .routes(routes!(download_rate_sheet))
        .routes(routes!(import_rate_sheet))
        .routes(routes!(approve_rate_sheet))
        .routes(routes!(reject_rate_sheet))
        .routes(routes!(roll_rates_back))
}

type Audited<T> = Result<(Extension<Note>, Json<T>), Problem>;

/// List each account's rate sheets
#[utoipa::path(get, path = LIST, responses((status = 200, body = [Account])))]
async fn list_rate_sheets(State(backend): State<Backend>) -> Reply<Vec<Account>> {
    let accounts = backend.rates.list().await.map_err(problem)?.into_iter();
    let accounts = accounts.map(|(account, source, ledger)| Account {
        side: if account.side == prices::Side::Supplier { Side::Supplier } else { Side::Customer },
        name: account.name,
        folder: source.map(|it| it.folder.to_string()),
        folder_fault: ledger.folder_fault,
        sheets: ledger.entries.into_iter().rev().map(Sheet::from).collect(),
    });
    Ok(Json(accounts.collect()))
}

/// Show a rate sheet, and what it would change
#[utoipa::path(get, path = SHEET, params(SheetId, Limit), responses((status = 200, body = Detail)))]
async fn show_rate_sheet(
    State(backend): State<Backend>,
    Query(SheetId { side, name, number }): Query<SheetId>,
    Query(Limit { limit }): Query<Limit>,
) -> Reply<Detail> {
    let shown = backend.rates.show(&side.account(&name), number).await;
    let (entry, difference) = shown.map_err(problem)?;
    let limit = limit.unwrap_or(USUAL_CHANGES).min(MOST_CHANGES);
    let difference = difference.map(|it| Difference {
        counts: it.counts.into(),
        old_currency: it.old_currency.map(|it| it.to_string()),
        new_currency: it.new_currency.to_string(),
        total: it.changes.len(),
        changes: it.changes.iter().take(limit).map(Change::from).collect(),
    });
    Ok(Json(Detail { sheet: entry.into(), difference }))
}

/// Download a held file, the file in force, or their difference as CSV
#[utoipa::path(get, path = FILE, params(SheetId, Download),
    responses((status = 200, content_type = "application/octet-stream", body = String)))]
async fn download_rate_sheet(
    State(backend): State<Backend>,
    Query(SheetId { side, name, number }): Query<SheetId>,
    Query(Download { which }): Query<Download>,
) -> Result<impl IntoResponse, Problem> {
    let which = match which {
        Which::New => rates::Which::New,
        Which::Old => rates::Which::Old,
        Which::Difference => rates::Which::Difference,
    };
    let download = backend.rates.download(&side.account(&name), number, which).await;
    let (file, bytes) = download.map_err(problem)?;
    let file = file.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{file}\"")),
    ];
    Ok((headers, bytes))
}

/// Apply a rate sheet, or hold it if it changes too much
#[utoipa::path(post, path = IMPORT, params(Import),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Sheet)))]
async fn import_rate_sheet(
    State(backend): State<Backend>,
    Query(Import { side, name, file, dated }): Query<Import>,
    bytes: Bytes,
) -> Audited<Sheet> {
    let dated = dated.map(|it| it.parse::<jiff::Timestamp>()).transpose().map_err(|_| {
        let detail = "must be a time like 2027-01-04T16:00:00Z";
        Problem::new(StatusCode::BAD_REQUEST, detail).field("dated")
    })?;
    let dated = dated.map(|it| Timestamp(it.as_millisecond().try_into().unwrap_or(0)));
    let account = side.account(&name);
    audited(&account, backend.rates.import(&account, file, bytes, dated).await)
}

/// Apply a held rate sheet
#[utoipa::path(post, path = APPROVE, request_body = SheetId, responses((status = 200, body = Sheet)))]
async fn approve_rate_sheet(
    State(backend): State<Backend>,
    Json(id): Json<SheetId>,
) -> Audited<Sheet> {
    let account = id.side.account(&id.name);
    audited(&account, backend.rates.approve(&account, id.number).await)
}

/// Drop a held rate sheet, and pass over its file from now on
#[utoipa::path(post, path = REJECT, request_body = SheetId, responses((status = 200, body = Sheet)))]
async fn reject_rate_sheet(
    State(backend): State<Backend>,
    Json(id): Json<SheetId>,
) -> Audited<Sheet> {
    let account = id.side.account(&id.name);
    audited(&account, backend.rates.reject(&account, id.number).await)
}

/// Put an earlier rate sheet's prices in force again
#[utoipa::path(post, path = ROLLBACK, request_body = Rollback,
    responses((status = 200, body = RolledBack)))]
async fn roll_rates_back(
    State(backend): State<Backend>,
    Json(Rollback { side, name, version }): Json<Rollback>,
) -> Audited<RolledBack> {
    let account = side.account(&name);
    let version = backend.rates.roll_back(&account, version).await.map_err(problem)?;
    let (version, restores) = (version.number, version.restores.unwrap_or(0));
    let note = Note(format!("the prices of {account} are those of version {restores} again"));
    Ok((Extension(note), Json(RolledBack { version, restores })))
}

fn audited(account: &prices::Account, outcome: Result<Entry, rates::Error>) -> Audited<Sheet> {
    let sheet = Sheet::from(outcome.map_err(problem)?);
    let Sheet { number, file, state, .. } = &sheet;
    Ok((
        Extension(Note(format!("rate sheet {number} of {account} ({file}) is {state}"))),
        Json(sheet),
    ))
}

fn problem(error: rates::Error) -> Problem {
    let status = match error {
        rates::Error::Unknown(_) => StatusCode::NOT_FOUND,
        rates::Error::Unreadable(_) => StatusCode::UNPROCESSABLE_ENTITY,
        rates::Error::Conflict(_) => StatusCode::CONFLICT,
        rates::Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    Problem::new(status, error)
}

impl From<Entry> for Sheet {
    fn from(entry: Entry) -> Self {
        Self {
            state: rates::word(entry.state()),
            number: entry.number,
            file: entry.file,
            origin: if entry.is_from_folder { "folder" } else { "import" }.into(),
            size: entry.size,
            dated: web::time(entry.dated),
            received_at: web::time(entry.received_at),
            decided_at: entry.decided_at.map(web::time),
            version: entry.version,
            reasons: entry.reasons,
            notes: entry.notes,
            counts: entry.counts.map(Counts::from),
        }
    }
}

impl From<proto::rates::Counts> for Counts {
    fn from(counts: proto::rates::Counts) -> Self {
        let proto::rates::Counts { before, after, added, withdrawn, raised, lowered, zeroed } =
            counts;
        Self { before, after, added, withdrawn, raised, lowered, zeroed }
    }
}

impl From<&rates::Change> for Change {
    fn from(change: &rates::Change) -> Self {
        Self {
            destination: change.destination.to_string(),
            change: change.kind.word().into(),
            old: change.old.map(|it| it.to_string()),
            new: change.new.map(|it| it.to_string()),
            effective: change.from.map(|it| web::time(it.0)),
        }
    }
}
