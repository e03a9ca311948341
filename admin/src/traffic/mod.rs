//! Traffic over time, and by customer, supplier or country.

mod counts;

use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
pub use counts::{Counts, Failure, Latency};
use monitor::traffic::{self, Answer, Dimension, LONGEST_WINDOW, Question, country};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

pub const SERIES: &str = "/api/traffic";
pub const BREAKDOWN: &str = "/api/traffic/breakdown";
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(traffic_series)).routes(routes!(traffic_breakdown))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SeriesQuery {
    /// How far back, such as `5m` (the default), `24h` or `30d` (the most).
    pub window: Option<String>,
    pub customer: Option<String>,
    pub supplier: Option<String>,
    /// A calling code, such as `44`.
    pub country: Option<String>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BreakdownQuery {
    /// How far back, such as `1h` (the default), `24h` or `30d` (the most).
    pub window: Option<String>,
    #[param(inline)]
    pub by: By,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = TrafficDimension)]
pub enum By {
    Customer,
    Supplier,
    Country,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficSeries)]
pub struct Series {
    /// The start of a step, so it may lie before the window's.
    #[schema(format = DateTime)]
    pub from: String,
    #[schema(format = DateTime)]
    pub to: String,
    pub step_seconds: u64,
    pub total: Counts,
    pub errors: Vec<Failure>,
    /// Oldest first. The last is still filling.
    pub points: Vec<Point>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficPoint)]
pub struct Point {
    #[schema(format = DateTime)]
    pub time: String,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficBreakdown)]
pub struct Breakdown {
    #[schema(format = DateTime)]
    pub from: String,
    #[schema(format = DateTime)]
    pub to: String,
    pub by: By,
    /// The 2,000 busiest, busiest first.
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficRow)]
pub struct Row {
    /// For a country, its calling code. Empty for messages that had none.
    pub name: String,
    /// A country's name.
    pub label: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub errors: Vec<Failure>,
}

/// Count the traffic in each step of a window: all of it, or one customer's, supplier's or country's
#[utoipa::path(get, path = SERIES, params(SeriesQuery), responses((status = OK, body = Series)))]
async fn traffic_series(
    State(backend): State<Backend>,
    Query(query): Query<SeriesQuery>,
) -> Result<Json<Series>, Problem> {
    let (dimension, name) = query.subject()?;
    let window = window(query.window.as_deref().unwrap_or("5m"))?;
    let Answer { from, to, step, points, .. } =
        ask(&backend, Question::series(dimension, name, window)).await?;
    let mut total = traffic::Counts::default();
    points.iter().for_each(|point| total.add(point));
    if total == traffic::Counts::default() {
        check_name(&backend, dimension, name)?;
    }
    let point = |(counts, index): (&traffic::Counts, u64)| Point {
        time: web::time(from + index * step * 1000),
        counts: counts.into(),
    };
    Ok(Json(Series {
        from: web::time(from),
        to: web::time(to),
        step_seconds: step,
        total: (&total).into(),
        errors: Failure::all_of(&total),
        points: points.iter().zip(0..).map(point).collect(),
    }))
}

/// Sum the traffic of a window for each customer, supplier or country
#[utoipa::path(get, path = BREAKDOWN, params(BreakdownQuery), responses((status = OK, body = Breakdown)))]
async fn traffic_breakdown(
    State(backend): State<Backend>,
    Query(query): Query<BreakdownQuery>,
) -> Result<Json<Breakdown>, Problem> {
    let dimension = match query.by {
        By::Customer => Dimension::Customer,
        By::Supplier => Dimension::Supplier,
        By::Country => Dimension::Country,
    };
    let window = window(query.window.as_deref().unwrap_or("1h"))?;
    let answer = ask(&backend, Question::breakdown(dimension, window)).await?;
    let row = |traffic::Share { name, counts }| Row {
        label: country::name_of(&name).filter(|_| dimension == Dimension::Country).map(Into::into),
        name,
        counts: (&counts).into(),
        errors: Failure::all_of(&counts),
    };
    let (from, to) = (web::time(answer.from), web::time(answer.to));
    Ok(Json(Breakdown {
        from,
        to,
        by: query.by,
        rows: answer.shares.into_iter().map(row).collect(),
    }))
}

impl SeriesQuery {
    fn subject(&self) -> Result<(Dimension, &str), Problem> {
        match (&self.customer, &self.supplier, &self.country) {
            (None, None, None) => Ok((Dimension::All, "")),
            (Some(name), None, None) => Ok((Dimension::Customer, name)),
            (None, Some(name), None) => Ok((Dimension::Supplier, name)),
            (None, None, Some(code)) => {
                Ok((Dimension::Country, code.trim_start_matches(['+', ' '])))
            }
            _ => Err(invalid("counts are kept by customer, by supplier and by country: name one")),
        }
    }
}

/// An account that has left the catalogue can be named for as long as it has counts.
fn check_name(backend: &Backend, dimension: Dimension, name: &str) -> Result<(), Problem> {
    let catalogue = backend.view.catalogue.load();
    let (is_known, what) = match dimension {
        Dimension::All => return Ok(()),
        Dimension::Customer => (catalogue.customer(name).is_some(), "customer"),
        Dimension::Supplier => (catalogue.supplier(name).is_some(), "supplier"),
        Dimension::Country => (country::name_of(name).is_some(), "calling code"),
    };
    let unknown = || Problem::new(StatusCode::NOT_FOUND, format!("there is no {what} {name:?}"));
    (is_known || name.is_empty()).then_some(()).ok_or_else(unknown)
}

fn window(text: &str) -> Result<Duration, Problem> {
    let window = humantime::parse_duration(text).ok();
    let window = window.filter(|it| (Duration::from_secs(1)..=LONGEST_WINDOW).contains(it));
    let fault = "the window must be a time from 1s to 30d, such as 5m or 24h";
    window.ok_or_else(|| invalid(fault).field("window"))
}

fn invalid(detail: &str) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
}

async fn ask(backend: &Backend, question: Question) -> Result<Answer, Problem> {
    let detail = "the counts do not answer; they need a node with the admin role";
    let answer = question.ask(&backend.node, PATIENCE).await;
    answer.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail))
}
