//! Top-ups, corrections, and the statement that lists them.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use money::{Amount, Currency};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proto::accounts::{self, note::Question};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use web::Problem;

use super::{ask, customers, invalid, spelled};
use crate::Backend;

const PAYMENTS: &str = "/api/balances/{customer}/payments";
/// In bytes. With the next two, a page fits a record.
const LONGEST_REFERENCE: usize = 255;
const LONGEST_NOTE: usize = 500;
const LONGEST_PAGE: u32 = 1000;

pub fn payments_of(customer: &str) -> String {
    PAYMENTS.replace("{customer}", &utf8_percent_encode(customer, NON_ALPHANUMERIC).to_string())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = PaymentKind)]
pub enum Kind {
    /// Money that the customer has paid.
    #[default]
    TopUp,
    /// Any other change, up or down.
    Correction,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPayment {
    /// Your own name for it, such as an invoice number. A customer's reference counts once.
    pub reference: String,
    /// An exact decimal, like `"100.50"`.
    pub amount: String,
    /// The customer's own, if left out.
    pub currency: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    #[serde(default)]
    pub note: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Payment {
    /// Counts the customer's payments from 1.
    pub number: u64,
    pub at: String,
    pub kind: Kind,
    pub reference: String,
    pub amount: String,
    pub currency: String,
    pub note: String,
    /// Just after it.
    pub balance: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Paid {
    pub payment: Payment,
    /// It had been made before, so nothing has changed.
    pub is_repeat: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Page {
    /// Only payments with a lower number.
    pub before: Option<u64>,
    /// From 1 to 1000. The default is 100.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Statement {
    /// Newest first.
    pub payments: Vec<Payment>,
    /// `before` for the next page, if there is one.
    pub next_before: Option<u64>,
}

/// Top up or correct a customer's balance, once for each reference
#[utoipa::path(post, path = PAYMENTS, operation_id = "make_payment",
    params(("customer" = String, Path)), request_body = NewPayment,
    responses((status = 200, body = Paid), (status = "default", body = Problem)))]
pub(super) async fn pay(
    State(backend): State<Backend>,
    customer: Result<Path<String>, PathRejection>,
    payment: Result<Json<NewPayment>, JsonRejection>,
) -> Result<Json<Paid>, Problem> {
    let customer = known(&backend, customer).await?;
    let Json(payment) = payment.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let wanted = check(payment, backend.view.currency(&customer))?;
    let accounts::Paid { payment, is_repeat } =
        ask(&backend, &customer, Question::Payment(wanted.clone())).await?;
    let terms = |it: &accounts::Payment| (it.amount, it.currency, it.is_correction);
    let (is_same, payment) = (terms(&payment) == terms(&wanted), Payment::from(payment));
    if !is_same {
        let Payment { reference, kind, amount, currency, at, .. } = payment;
        let kind = if kind == Kind::TopUp { "top-up" } else { "correction" };
        let detail = format!(
            "the reference {reference:?} was used at {at} for a {kind} of {amount} {currency}; give \
             a new payment a new reference"
        );
        let problem = Problem::new(StatusCode::CONFLICT, detail);
        return Err(problem.code("reference_reused").field("reference"));
    }
    Ok(Json(Paid { payment, is_repeat }))
}

/// List a customer's top-ups and corrections
#[utoipa::path(get, path = PAYMENTS, operation_id = "list_payments", params(("customer" = String, Path), Page),
    responses((status = 200, body = Statement), (status = "default", body = Problem)))]
pub(super) async fn statement(
    State(backend): State<Backend>,
    customer: Result<Path<String>, PathRejection>,
    page: Result<Query<Page>, QueryRejection>,
) -> Result<Json<Statement>, Problem> {
    let customer = known(&backend, customer).await?;
    let Query(page) = page.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    let (before, limit) = (page.before.unwrap_or(u64::MAX), page.limit.unwrap_or(100));
    if !(1..=LONGEST_PAGE).contains(&limit) {
        return Err(invalid("limit", format_args!("must be from 1 to {LONGEST_PAGE}")));
    }
    let question = Question::Statement(accounts::Page { before, limit });
    let accounts::Statement { payments } = ask(&backend, &customer, question).await?;
    let next_before = payments.last().map(|it| it.number).filter(|number| *number > 1);
    Ok(Json(Statement { payments: payments.into_iter().map(Into::into).collect(), next_before }))
}

async fn known(
    backend: &Backend,
    customer: Result<Path<String>, PathRejection>,
) -> Result<String, Problem> {
    let Path(customer) = customer.map_err(|it| Problem::new(it.status(), it.body_text()))?;
    customers(backend, Some(customer.clone())).await.map(|_| customer)
}

fn check(payment: NewPayment, own: Option<Currency>) -> Result<accounts::Payment, Problem> {
    let NewPayment { reference, amount, currency, kind, note } = payment;
    let (reference, is_correction) = (reference.trim().to_owned(), kind == Kind::Correction);
    if !(1..=LONGEST_REFERENCE).contains(&reference.len()) {
        return Err(invalid("reference", format_args!("must have 1 to {LONGEST_REFERENCE} bytes")));
    }
    if note.len() > LONGEST_NOTE {
        return Err(invalid("note", format_args!("must have at most {LONGEST_NOTE} bytes")));
    }
    let amount: Amount = amount.parse().map_err(|fault| invalid("amount", fault))?;
    if amount == Amount::ZERO {
        return Err(invalid("amount", "must not be 0"));
    }
    if amount < Amount::ZERO && !is_correction {
        return Err(invalid("amount", "must be above 0; make a correction to take money off"));
    }
    let given = currency.map(|it| it.parse::<Currency>()).transpose();
    let currency = given.map_err(|fault| invalid("currency", fault))?.or(own);
    let currency = currency
        .ok_or_else(|| invalid("currency", "must be given, since the customer has none"))?;
    if let Some(own) = own.filter(|own| *own != currency && !is_correction) {
        let rule = format!(
            "must be {own}, which the customer's prices are in; only a correction can change a \
             balance in another"
        );
        return Err(invalid("currency", rule));
    }
    let (currency, amount) = (currency.to_bits(), amount.into());
    Ok(accounts::Payment { reference, currency, amount, is_correction, note, ..<_>::default() })
}

impl From<accounts::Payment> for Payment {
    fn from(payment: accounts::Payment) -> Self {
        Self {
            number: payment.number,
            at: web::time(payment.at),
            kind: if payment.is_correction { Kind::Correction } else { Kind::TopUp },
            reference: payment.reference,
            amount: payment.amount.get().to_string(),
            currency: spelled(payment.currency).unwrap_or_default(),
            note: payment.note,
            balance: payment.balance.get().to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payment_that_is_surely_a_mistake_is_refused_by_its_field() {
        let fault = |reference: &str, amount: &str, currency: Option<&str>, kind, own: &str| {
            let (reference, amount, currency) =
                (reference.into(), amount.into(), currency.map(Into::into));
            let payment = NewPayment { reference, amount, currency, kind, note: String::new() };
            check(payment, own.parse().ok()).err().and_then(|problem| problem.field)
        };
        for (fault, field) in [
            (fault("a", "1.5", None, Kind::TopUp, "EUR"), None),
            (fault("a", "-1.5", Some("usd"), Kind::Correction, "EUR"), None),
            (fault(" ", "1.5", None, Kind::TopUp, "EUR"), Some("reference")),
            (fault("a", "1,5", None, Kind::TopUp, "EUR"), Some("amount")),
            (fault("a", "-1", None, Kind::TopUp, "EUR"), Some("amount")),
            (fault("a", "0", None, Kind::Correction, "EUR"), Some("amount")),
            (fault("a", "1", Some("USD"), Kind::TopUp, "EUR"), Some("currency")),
            (fault("a", "1", None, Kind::TopUp, ""), Some("currency")),
        ] {
            assert_eq!(fault.as_deref(), field);
        }
    }
}
