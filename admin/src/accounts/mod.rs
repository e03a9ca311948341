//! Customers' balances, their payments, and what their messages earned.

mod balances;
mod margins;
mod payments;

use std::collections::BTreeSet;

use axum::http::StatusCode;
pub use balances::{BALANCES, Balance, Balances, Whose};
use futures_util::{Stream, StreamExt, stream as streams};
pub use margins::{MARGINS, Margin, Margins, Scope};
use money::Currency;
pub use payments::{Kind, NewPayment, Page, Paid, Payment, Statement, payments_of};
use proto::accounts::Roster;
use proto::accounts::note::Question;
use stream::Record;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;

/// Customers that are asked about at one time.
const AT_ONCE: usize = 128;

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new()
        .routes(routes!(balances::list))
        .routes(routes!(payments::statement, payments::pay))
        .routes(routes!(margins::margins))
}

async fn ask<A: Record>(backend: &Backend, customer: &str, it: Question) -> Result<A, Problem> {
    proto::accounting::ask(&backend.node, customer, it).await.map_err(|_| {
        let detail = "no node with the billing role answered; try again, and give a payment the \
                      same reference";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    })
}

/// The one that is named, or else all that are in the catalogue or have left an account behind.
async fn customers(backend: &Backend, named: Option<String>) -> Result<BTreeSet<String>, Problem> {
    let catalogue = backend.view.catalogue.load().clone();
    if let Some(name) = named.clone().filter(|name| catalogue.customer(name).is_some()) {
        return Ok([name].into());
    }
    let roster: Roster = ask(backend, Roster::KEY, Question::Roster(true)).await?;
    let mut all = BTreeSet::from_iter(roster.customers);
    match named {
        Some(name) if all.contains(&name) => return Ok([name].into()),
        Some(name) => {
            let detail = format!("there is no customer {name:?}");
            return Err(Problem::new(StatusCode::NOT_FOUND, detail));
        }
        None => all.extend(catalogue.customers().map(|it| it.name.clone())),
    }
    Ok(all)
}

/// In the customers' order.
fn each<F: Future>(
    customers: BTreeSet<String>,
    ask: impl FnMut(String) -> F,
) -> impl Stream<Item = F::Output> {
    streams::iter(customers).map(ask).buffered(AT_ONCE)
}

fn spelled(currency: u32) -> Option<String> {
    Currency::from_bits(currency).map(|it| it.to_string())
}

fn invalid(field: &str, rule: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, format_args!("{field} {rule}")).field(field)
}
