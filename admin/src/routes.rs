//! Where a message would go, and who has opted out.

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use routing::explain::{self, Explanation, Question};
use routing::opt_out::{self, Entry};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

pub const EXPLAIN: &str = "/api/routes/explain";
pub const OPT_OUTS: &str = "/api/opt-outs";

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Handset {
    pub customer: String,
    pub number: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub customer: String,
    pub number: String,
    pub opted_out: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OptOut {
    pub customer: String,
    pub number: String,
    pub opted_out: bool,
    /// Unix milliseconds.
    pub since: Option<u64>,
    /// The MO that asked for it. Null if an operator did.
    pub message_id: Option<String>,
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(explain_route)).routes(routes!(show_opt_out, set_opt_out))
}

/// Say where a message would go, without sending it
#[utoipa::path(post, path = EXPLAIN, request_body = Question,
    responses((status = 200, body = Explanation), (status = "default", body = Problem)))]
async fn explain_route(
    State(backend): State<Backend>,
    question: Result<Json<Question>, JsonRejection>,
) -> Result<Json<Explanation>, Problem> {
    let Json(question) = question.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let catalogue = backend.view.catalogue.load().clone();
    // It tries many ids to find each supplier's share, and binds are served on this thread too.
    let explain = || explain::explain(&question, &backend.view, stream::Timestamp::now());
    let mut report = tokio::task::block_in_place(explain)
        .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error))?;
    if let Some(customer) = report.customer.clone().filter(|it| catalogue.routing().heeds_stop(it))
    {
        for number in Vec::from_iter(report.handsets().cloned()) {
            if ask(&backend, &customer, &number, None).await?.is_some() {
                report.opted_out();
            }
        }
    }
    Ok(Json(report))
}

/// Say whether a handset has opted out of a customer's messages
#[utoipa::path(get, path = OPT_OUTS, params(Handset),
    responses((status = 200, body = OptOut), (status = "default", body = Problem)))]
async fn show_opt_out(
    State(backend): State<Backend>,
    handset: Result<Query<Handset>, QueryRejection>,
) -> Result<Json<OptOut>, Problem> {
    let Query(handset) = handset.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    entry(&backend, handset, None).await
}

/// Add or remove an opt-out
#[utoipa::path(post, path = OPT_OUTS, request_body = Change,
    responses((status = 200, body = OptOut), (status = "default", body = Problem)))]
async fn set_opt_out(
    State(backend): State<Backend>,
    change: Result<Json<Change>, JsonRejection>,
) -> Result<Json<OptOut>, Problem> {
    let Json(change) = change.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let Change { customer, number, opted_out } = change;
    entry(&backend, Handset { customer, number }, Some(opted_out)).await
}

pub(crate) fn handset(typed: &str) -> Result<String, Problem> {
    catalogue::handset(typed).ok_or_else(|| {
        let detail = format!("{typed:?} is not a number; give its digits, like +447700900123");
        Problem::new(StatusCode::BAD_REQUEST, detail)
    })
}

async fn entry(
    backend: &Backend,
    Handset { customer, number }: Handset,
    opted_out: Option<bool>,
) -> Result<Json<OptOut>, Problem> {
    let number = handset(&number)?;
    let catalogue = backend.view.catalogue.load().clone();
    if catalogue.customer(&customer).is_none() {
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            format!("there is no customer {customer:?}"),
        ));
    }
    if !catalogue.routing().heeds_stop(&customer) {
        let detail = format!("opt-outs do not count for {customer}; give it opt_out = true");
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    let entry = ask(backend, &customer, &number, opted_out).await?;
    Ok(Json(OptOut {
        customer,
        number,
        opted_out: entry.is_some(),
        since: entry.as_ref().map(|entry| entry.since),
        message_id: entry.and_then(|entry| entry.message).map(Into::into),
    }))
}

async fn ask(
    backend: &Backend,
    customer: &str,
    number: &str,
    opted_out: Option<bool>,
) -> Result<Option<Entry>, Problem> {
    opt_out::ask(&backend.node, customer, number, opted_out).await.map_err(|_| {
        let detail = "the assembler that keeps this number's opt-outs did not answer; try again";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    })
}
