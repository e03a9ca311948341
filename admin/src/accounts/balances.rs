//! What each customer has.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use futures_util::TryStreamExt;
use proto::accounts::note::Question;
use proto::accounts::{self, Account};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use view::View;
use web::Problem;

use super::{ask, customers, each, spelled};
use crate::Backend;

pub const BALANCES: &str = "/api/balances";

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Whose {
    pub customer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Balances {
    pub balances: Vec<Balance>,
}

/// One customer's money in one currency.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Balance {
    pub customer: String,
    pub currency: String,
    /// Its prices are in this currency now.
    pub is_current: bool,
    /// `paid` less `charged`.
    pub balance: String,
    /// Null if it is never refused for money.
    pub credit_limit: Option<String>,
    /// The balance and the credit limit together.
    pub available: Option<String>,
    /// Top-ups and corrections.
    pub paid: String,
    /// Less refunds.
    pub charged: String,
    /// Its low-balance alert is raised.
    pub is_low: bool,
}

/// List customers' balances
#[utoipa::path(get, path = BALANCES, operation_id = "list_balances", params(Whose),
    responses((status = 200, body = Balances), (status = "default", body = Problem)))]
pub(super) async fn list(
    State(backend): State<Backend>,
    whose: Result<Query<Whose>, QueryRejection>,
) -> Result<Json<Balances>, Problem> {
    let Query(whose) = whose.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let backend = &backend;
    let of = |customer: String| async move {
        let account = ask(backend, &customer, Question::Show(true)).await?;
        Ok::<_, Problem>(balances(&customer, account, &backend.view))
    };
    let balances = each(customers(backend, whose.customer).await?, of).try_concat().await?;
    Ok(Json(Balances { balances }))
}

fn balances(customer: &str, mut account: Account, view: &View) -> Vec<Balance> {
    let current = view.currency(customer);
    if let Some(currency) = current.filter(|it| account.of(*it).is_none()) {
        account.balances.push(accounts::Balance { currency: currency.to_bits(), ..<_>::default() });
    }
    let limit = view.catalogue.load().customer(customer).and_then(|it| it.credit.limit);
    let row = |balance: &accounts::Balance| {
        let is_current = current.is_some_and(|it| it.to_bits() == balance.currency);
        let limit = limit.filter(|_| is_current);
        Balance {
            customer: customer.into(),
            currency: spelled(balance.currency).unwrap_or_default(),
            is_current,
            balance: balance.amount().to_string(),
            credit_limit: limit.map(|it| it.to_string()),
            available: limit.map(|limit| (balance.amount() + limit).to_string()),
            paid: balance.paid.get().to_string(),
            charged: balance.charged.get().to_string(),
            is_low: is_current && account.is_low,
        }
    };
    account.balances.iter().map(row).collect()
}
