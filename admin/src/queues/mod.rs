//! Lists, pauses, moves and purges queues, by asking the outboxes wherever they are.

mod filter;
mod listing;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
pub use filter::Filter;
use filter::{invalid, unknown_customer, unknown_supplier};
use futures_util::future::join_all;
pub use listing::{Depth, Job, Listing, Mailbox, Pause, Queue};
use listing::{Reports, job_id};
use proto::topics::{DELIVERIES, OUTBOUND};
use serde::{Deserialize, Serialize};
use stream::outbox::{self, Census, Request, Selection};
use stream::{Node, Timestamp, Topic};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::audit::{self, Note};
use crate::{Backend, Reply};

/// Long enough for a task to come back on another node.
const PATIENCE: Duration = Duration::from_secs(20);
/// For a page that shows what it has, and asks again soon.
const GLANCE: Duration = Duration::from_secs(2);
/// Well below what an engine takes before it drops notes.
const ASKED_AT_ONCE: usize = 2048;
/// A count that takes longer is left running, for the caller to ask again.
const LONGEST_COUNT: Duration = Duration::from_secs(10);
const LONGEST_POLL: Duration = Duration::from_millis(500);

type Noted<T> = Result<(Extension<Note>, Json<T>), Problem>;

pub(crate) fn routes() -> OpenApiRouter<Backend> {
    OpenApiRouter::new()
        .routes(routes!(list_queues))
        .routes(routes!(list_mailboxes))
        .routes(routes!(pause_queues))
        .routes(routes!(resume_queues))
        .routes(routes!(move_queues))
        .routes(routes!(purge_queues))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = QueueOrder)]
pub struct Order {
    pub filter: Filter,
    /// Must be set if the filter has no condition.
    #[serde(default)]
    pub all: bool,
    /// For a move: the new supplier.
    pub to: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = QueueJobStarted)]
pub struct Started {
    /// The id that its jobs have in a listing.
    pub id: String,
    /// The suppliers that each have a job of it.
    pub suppliers: Vec<String>,
}

/// List suppliers' queues
#[utoipa::path(get, path = "/api/queues", params(Filter), responses((status = OK, body = Listing)))]
async fn list_queues(
    State(backend): State<Backend>,
    Query(filter): Query<Filter>,
) -> Reply<Listing> {
    survey_suppliers(&backend, &filter).await.map(Json)
}

/// List the receipts and MOs that wait for customers
#[utoipa::path(get, path = "/api/mailboxes", params(Filter), responses((status = OK, body = Listing)))]
async fn list_mailboxes(
    State(backend): State<Backend>,
    Query(filter): Query<Filter>,
) -> Reply<Listing> {
    if filter.supplier.is_some() || filter.lane.is_some() {
        return Err(invalid("a mailbox has no supplier and no lanes"));
    }
    let as_of = as_of(&filter);
    let selection = Selection { sender: None, ..filter.selection(as_of)? };
    let listing = survey_customers(&backend, &filter, selection, as_of, PATIENCE).await;
    check_customer(&backend, &filter, &listing).map(|()| Json(listing))
}

/// Stop sending from some queues, until they are resumed
#[utoipa::path(post, path = "/api/queues/pause", responses((status = OK, body = Listing)))]
async fn pause_queues(
    State(backend): State<Backend>,
    Json(filter): Json<Filter>,
) -> Reply<Listing> {
    change(&backend, &filter, Request::Pause(filter.pause()?)).await
}

/// End the pauses that lie within a filter
#[utoipa::path(post, path = "/api/queues/resume", responses((status = OK, body = Listing)))]
async fn resume_queues(
    State(backend): State<Backend>,
    Json(filter): Json<Filter>,
) -> Reply<Listing> {
    change(&backend, &filter, Request::Resume(filter.pause()?)).await
}

/// Start to move waiting messages to another supplier
#[utoipa::path(post, path = "/api/queues/move", responses((status = OK, body = Started)))]
async fn move_queues(State(backend): State<Backend>, Json(order): Json<Order>) -> Noted<Started> {
    let to = order.to.as_ref().ok_or_else(|| invalid("a move needs the supplier to move to"))?;
    if backend.view.catalogue.load().supplier(to).is_none() {
        return Err(unknown_supplier(to, &backend.view.catalogue.load()));
    }
    if order.to == order.filter.supplier {
        return Err(invalid(format!("those messages are with {to} already")));
    }
    start(&backend, order).await
}

/// Start to delete waiting messages, each with its receipt
#[utoipa::path(post, path = "/api/queues/purge", responses((status = OK, body = Started)))]
async fn purge_queues(State(backend): State<Backend>, Json(order): Json<Order>) -> Noted<Started> {
    match order.to {
        Some(_) => Err(invalid("a purge has no supplier to move to")),
        None => start(&backend, order).await,
    }
}

async fn change(backend: &Backend, filter: &Filter, request: Request) -> Reply<Listing> {
    let suppliers = filter.suppliers(&backend.view.catalogue.load())?;
    if filter.customer.is_some() {
        survey_suppliers(backend, filter).await?;
    }
    let reports = ask(&backend.node, &OUTBOUND, &suppliers, &request, PATIENCE).await;
    Ok(Json(Listing::of_suppliers(reports, Timestamp::now())))
}

async fn start(backend: &Backend, Order { filter, all, to }: Order) -> Noted<Started> {
    if filter.selects_all() && !all {
        return Err(invalid("with no filter this takes every message; set `all` if that is meant"));
    }
    let selection = filter.selection(as_of(&filter))?;
    let Filter { supplier, customer, lane, .. } = filter.clone();
    let before = Filter { supplier, customer, lane, ..Filter::default() };
    let before = survey_suppliers(backend, &before).await?;
    if let Some(silent) = before.unanswered.iter().find(|it| Some(*it) != to.as_ref()) {
        let detail = format!("the queue of {silent} does not answer, so nothing was started");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    }
    let mut suppliers = Vec::from_iter(before.queues.into_iter().map(|queue| queue.supplier));
    suppliers.retain(|it| Some(it) != to.as_ref());
    suppliers.dedup();
    if let Some(job) =
        before.jobs.iter().find(|it| !it.has_ended && suppliers.contains(&it.supplier))
    {
        let detail = format!("{} has a move or a purge under way; wait for it", job.supplier);
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }

    let id = fastrand::u64(..);
    let conditions =
        audit::summary(serde_json::json!({ "all": all, "filter": filter }).to_string().as_bytes());
    let note = Note(conditions + &to.as_ref().map(|to| format!(" to={to}")).unwrap_or_default());
    let request = Request::Start(outbox::Job { id, selection, to, ..outbox::Job::default() });
    for (supplier, report) in ask(&backend.node, &OUTBOUND, &suppliers, &request, PATIENCE).await {
        if report.and_then(|report| report.job).is_none_or(|job| job.id != id) {
            let detail = format!("{supplier} may not have started; list the queues to see");
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
        }
    }
    Ok((Extension(note), Json(Started { id: job_id(id), suppliers })))
}

/// Every supplier's queues.
pub(crate) async fn glance_at_queues(backend: &Backend) -> Listing {
    let suppliers =
        Vec::from_iter(backend.view.catalogue.load().suppliers().map(|it| it.name.clone()));
    let request = Request::List(Selection::default());
    Listing::of_suppliers(
        ask(&backend.node, &OUTBOUND, &suppliers, &request, GLANCE).await,
        Timestamp::now(),
    )
}

pub(crate) async fn glance_at_mailboxes(backend: &Backend) -> Listing {
    survey_customers(backend, &Filter::default(), Selection::default(), Timestamp::now(), GLANCE)
        .await
}

async fn survey_customers(
    backend: &Backend,
    filter: &Filter,
    selection: Selection,
    as_of: Timestamp,
    patience: Duration,
) -> Listing {
    let customers: Vec<String> = match &filter.customer {
        Some(name) => vec![name.clone()],
        None => {
            let catalogue = backend.view.catalogue.load();
            catalogue.customers().map(|it| it.name.clone()).chain([String::new()]).collect()
        }
    };
    let node = &backend.node;
    let mut reports =
        survey(node, &DELIVERIES, &customers, filter, selection.clone(), patience).await;
    let webhooks =
        Vec::from_iter(reports.iter().flat_map(|it| &it.1).flat_map(|it| it.annexes.clone()));
    reports.extend(survey(node, &DELIVERIES, &webhooks, filter, selection, patience).await);
    reports.sort_by_cached_key(|(owner, _)| (owner.is_empty(), owner.clone()));
    Listing::of_customers(reports, as_of)
}

async fn survey_suppliers(backend: &Backend, filter: &Filter) -> Result<Listing, Problem> {
    let as_of = as_of(filter);
    let suppliers = filter.suppliers(&backend.view.catalogue.load())?;
    let selection = filter.selection(as_of)?;
    let reports = survey(&backend.node, &OUTBOUND, &suppliers, filter, selection, PATIENCE).await;
    let listing = Listing::of_suppliers(reports, as_of);
    check_customer(backend, filter, &listing).map(|()| listing)
}

/// A customer that has left the catalogue can be named for as long as something of it is left.
fn check_customer(backend: &Backend, filter: &Filter, listing: &Listing) -> Result<(), Problem> {
    let catalogue = backend.view.catalogue.load();
    let is_left = listing.is_counting
        || !listing.queues.is_empty()
        || !listing.mailboxes.is_empty()
        || listing.pauses.iter().any(|pause| pause.customer == filter.customer);
    match &filter.customer {
        Some(name) if !is_left && catalogue.customer(name).is_none() => {
            Err(unknown_customer(name, &catalogue))
        }
        _ => Ok(()),
    }
}

async fn survey<I>(
    node: &Node,
    topic: &Topic<I>,
    owners: &[String],
    filter: &Filter,
    selection: Selection,
    patience: Duration,
) -> Reports {
    if !filter.needs_scan() {
        return ask(node, topic, owners, &Request::List(selection), patience).await;
    }
    // The same question has the same id, on any node.
    let id = BuildHasherDefault::<DefaultHasher>::default().hash_one(format!("{selection:?}"));
    let (request, started_at) = (Request::Census(Census { id, selection }), Instant::now());
    loop {
        // Those that are done are asked too, or they would forget their counts.
        let reports = ask(node, topic, owners, &request, patience).await;
        let is_done = reports.iter().flat_map(|(_, report)| report).all(|report| !report.is_busy);
        if is_done || started_at.elapsed() > LONGEST_COUNT {
            return reports;
        }
        tokio::time::sleep(started_at.elapsed().min(LONGEST_POLL)).await;
    }
}

async fn ask<I>(
    node: &Node,
    topic: &Topic<I>,
    owners: &[String],
    request: &Request,
    patience: Duration,
) -> Reports {
    let mut reports = Vec::new();
    for owners in owners.chunks(ASKED_AT_ONCE) {
        let asks = owners.iter().map(|owner| request.clone().ask(node, topic, owner, patience));
        let answers = join_all(asks).await;
        reports.extend(owners.iter().cloned().zip(answers.into_iter().map(Result::ok)));
    }
    reports
}

fn as_of(filter: &Filter) -> Timestamp {
    filter.as_of.map_or_else(Timestamp::now, Timestamp)
}
