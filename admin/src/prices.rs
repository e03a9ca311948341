//! The prices in force for a number, and each account's books.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use prices::{Holding, Origin, Prices, Rate, Side};
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

pub const PRICES: &str = "/api/prices";
pub const BOOKS: &str = "/api/books";

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Enquiry {
    /// With its country code.
    pub number: String,
    /// Leaves out the other customers.
    pub customer: Option<String>,
    /// Leaves out the other suppliers.
    pub supplier: Option<String>,
    /// A date in UTC or an RFC 3339 time, instead of now.
    pub at: Option<String>,
}

/// Accounts that have no prices at all are left out.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Quotes {
    pub number: String,
    pub at: String,
    pub country: Option<String>,
    pub network: Option<String>,
    pub customers: Vec<Quote>,
    pub suppliers: Vec<Quote>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Quote {
    pub name: String,
    /// For one part. Null if the account has no price for this number.
    pub amount: Option<String>,
    pub currency: Option<String>,
    /// `catalogue` or `book`.
    pub source: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AccountBooks {
    /// `customer` or `supplier`.
    pub side: String,
    pub name: String,
    /// Newest first. The first is in force.
    pub versions: Vec<BookVersion>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BookVersion {
    pub number: u64,
    pub file: String,
    /// When its sheet was made.
    pub dated: String,
    pub published_at: String,
    pub host: String,
    pub rows: u64,
    pub currency: String,
    /// The version that it rolls back to. Version 0 is no book at all.
    pub restores: Option<u64>,
}

impl From<&prices::Version> for BookVersion {
    fn from(version: &prices::Version) -> Self {
        let prices::Version { number, file, dated, published_at, host, rows, currency, restores } =
            version.clone();
        let (dated, published_at) = (web::time(dated), web::time(published_at));
        Self { number, file, dated, published_at, host, rows, currency, restores }
    }
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(show_prices)).routes(routes!(list_books))
}

/// Say what each customer pays, and each supplier charges, for one part to a number
#[utoipa::path(get, path = PRICES, params(Enquiry),
    responses((status = 200, body = Quotes), (status = "default", body = Problem)))]
async fn show_prices(
    State(Backend { view, .. }): State<Backend>,
    enquiry: Result<Query<Enquiry>, QueryRejection>,
) -> Result<Json<Quotes>, Problem> {
    let Query(enquiry) = enquiry.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let number = crate::routes::handset(&enquiry.number)?;
    let at = match &enquiry.at {
        None => Timestamp::now(),
        Some(typed) => Timestamp(catalogue::instant(typed).ok_or_else(|| {
            let detail = format!("{typed:?} is not like 2027-02-01 or 2027-02-01T09:00:00+01:00");
            Problem::new(StatusCode::BAD_REQUEST, detail)
        })?),
    };
    let (catalogue, library) = (view.catalogue.load(), view.books.load());
    let prices = Prices::new(&catalogue, &library);
    let quotes = |side: Side, only: &Option<String>, mut names: Vec<&String>| {
        names.retain(|name| only.as_ref().is_none_or(|only| only == *name));
        if let Some(name) = only.as_ref().filter(|_| names.is_empty()) {
            let detail = format!("there is no {side} {name:?}");
            return Err(Problem::new(StatusCode::NOT_FOUND, detail));
        }
        let quote = |name: &String| {
            let (rate, origin) = prices.find(side, name, number.as_bytes(), at);
            (rate != Rate::NoList).then(|| Quote {
                name: name.clone(),
                amount: rate.money().map(|it| it.amount.to_string()),
                currency: rate.money().map(|it| it.currency.to_string()),
                source: origin
                    .map(|it| if it == Origin::Book { "book" } else { "catalogue" }.into()),
            })
        };
        Ok(names.into_iter().filter_map(quote).collect())
    };
    let customers = catalogue.customers().map(|it| &it.name).collect();
    let suppliers = catalogue.suppliers().map(|it| &it.name).collect();
    let (country, network) =
        catalogue.routing().network(number.as_bytes()).map(|it| it.names()).unwrap_or_default();
    Ok(Json(Quotes {
        customers: quotes(Side::Customer, &enquiry.customer, customers)?,
        suppliers: quotes(Side::Supplier, &enquiry.supplier, suppliers)?,
        at: web::time(at.0),
        number,
        country,
        network,
    }))
}

/// List the versions of each account's book
#[utoipa::path(get, path = BOOKS, responses((status = 200, body = Vec<AccountBooks>)))]
async fn list_books(State(Backend { view, .. }): State<Backend>) -> Json<Vec<AccountBooks>> {
    let (library, mut all) = (view.books.load(), Vec::new());
    for side in [Side::Customer, Side::Supplier] {
        all.extend(library.holdings(side).map(|(name, Holding { versions, .. })| AccountBooks {
            side: side.to_string(),
            name: name.clone(),
            versions: versions.iter().rev().map(Into::into).collect(),
        }));
    }
    all.sort_by(|a, b| (&a.side, &a.name).cmp(&(&b.side, &b.name)));
    Json(all)
}
