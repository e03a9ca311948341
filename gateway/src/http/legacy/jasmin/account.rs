//! Jasmin's `/balance` and `/rate`. Their amounts are JSON numbers, written with every digit.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use edge::Now;
use money::Amount;

use super::{Reply, log_in, reply_to, submission, unavailable};
use crate::http::{Api, Connection};

/// Jasmin's word for "no limit".
const UNLIMITED: &str = r#""ND""#;

pub async fn balance(
    State(api): State<Arc<Api>>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    let json = async {
        let (caller, _, _counted) = log_in(&api, &connection, request).await?;
        let funds = match caller.customer.credit.limit {
            Some(_) => api.funds(&caller).await.map_err(|_| unavailable())?,
            None => None,
        };
        let balance = funds.and_then(|it| it.available()).map_or(UNLIMITED.into(), number);
        Ok(format!(r#"{{"balance": {balance}, "sms_count": {UNLIMITED}}}"#))
    };
    respond(json.await)
}

pub async fn rate(
    State(api): State<Arc<Api>>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    let json = async {
        let (caller, mut params, _counted) = log_in(&api, &connection, request).await?;
        if params.get("content").or(params.get("hex-content")).is_none() {
            params.add("content", "")?;
        }
        let now = Now::read();
        let submission = submission::read(&params, &caller.customer, now.wall)?;
        let prepared = caller.prepare(vec![submission], &api.accounts.view, now);
        let prepared = prepared.map_err(|rejection| reply_to(rejection, &params))?;
        let parts = prepared.accepted[0].parts;
        let price = prepared.parts[0].1.charge.map_or(0, |it| it.price.nanos / u64::from(it.parts));
        let price = number(Amount::from_nanos(price.into()));
        Ok(format!(r#"{{"unit_rate": {price}, "submit_sm_count": {parts}}}"#))
    };
    respond(json.await)
}

fn respond(json: Result<String, Reply>) -> Response {
    match json {
        Ok(json) => Reply::new(StatusCode::OK, json).with_type("application/json"),
        Err(refusal) => refusal.with_type("text/plain"),
    }
}

/// With a point, as Python writes a float.
fn number(amount: Amount) -> String {
    let digits = amount.to_string();
    if digits.contains('.') { digits } else { digits + ".0" }
}
