//! Reading one's balance.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use web::Problem;

use super::document::AskProblems;
use super::problems::unavailable;
use super::request::Bearer;
use crate::http::Api;

/// Amounts are exact decimals, like `"96.85"`. All is null if you have no prices.
#[derive(Default, Serialize, ToSchema)]
pub struct Balance {
    currency: Option<String>,
    /// What you have paid, less what you have been charged.
    balance: Option<String>,
    /// How far below zero the balance may go. Null if there is no limit.
    credit_limit: Option<String>,
    /// What you can still spend. Null if there is no limit.
    available: Option<String>,
}

/// Read your balance
#[utoipa::path(
    get, path = "/v1/balance", tag = "account",
    responses((status = 200, description = "What you have", body = Balance), AskProblems),
)]
pub async fn balance(
    State(api): State<Arc<Api>>,
    Bearer(caller): Bearer,
) -> Result<Json<Balance>, Problem> {
    let funds = api.funds(&caller).await;
    let funds = funds.map_err(|_| unavailable("no answer came in time; try again"))?;
    Ok(Json(funds.map_or_else(Balance::default, |funds| Balance {
        currency: Some(funds.balance.currency.to_string()),
        balance: Some(funds.balance.amount.to_string()),
        credit_limit: funds.limit.map(|it| it.to_string()),
        available: funds.available().map(|it| it.to_string()),
    })))
}
