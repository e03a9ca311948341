//! Suppliers' receipts that matched no message.

use axum::Json;
use axum::extract::{Query, State};
use proto::history::question::About;
use proto::history::{Newest, Unmatched};
use proto::journal::UNMATCHED_KEY;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use web::word;

use super::asking::History;
use super::wording::known;
use crate::{Backend, Reply};

pub const UNMATCHED: &str = "/api/receipts/unmatched";

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UnmatchedQuery {
    pub supplier: Option<String>,
    /// 50 unless given, and at most 200.
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnmatchedListing {
    /// Newest first.
    pub receipts: Vec<UnmatchedReceipt>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnmatchedReceipt {
    pub time: String,
    pub supplier: String,
    /// From its TLV and its text, if they differ.
    pub ids: Vec<String>,
    pub number: Option<String>,
    pub state: String,
    pub raw: String,
    /// The settings that would match it, once several receipts have spoken for them.
    pub advice: Option<String>,
}

/// List the latest receipts that matched no message
#[utoipa::path(get, path = UNMATCHED, params(UnmatchedQuery),
    responses((status = 200, body = UnmatchedListing)))]
pub(super) async fn list_unmatched(
    State(backend): State<Backend>,
    Query(query): Query<UnmatchedQuery>,
) -> Reply<UnmatchedListing> {
    let (supplier, limit) = (query.supplier.unwrap_or_default(), super::query::limit(query.limit)?);
    let about = About::Unmatched(Newest { supplier, limit });
    let findings = History(&backend).ask(UNMATCHED_KEY, Some(about)).await?;
    Ok(Json(UnmatchedListing {
        receipts: findings.unmatched.into_iter().map(Into::into).collect(),
    }))
}

impl From<Unmatched> for UnmatchedReceipt {
    fn from(Unmatched { receipt, settings, is_confirmed, .. }: Unmatched) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut ids = vec![text(&receipt.tlv_id), text(&receipt.text_id)];
        ids.retain(|id| !id.is_empty());
        ids.dedup();
        let table = format!("[suppliers.{}.profile]", receipt.supplier);
        Self {
            time: web::time(receipt.ending.at),
            ids,
            number: known(&text(&receipt.handset)),
            state: word(receipt.ending.state().as_str_name()),
            raw: text(receipt.ending.raw()),
            advice: is_confirmed.then(|| format!("It would match with {settings} under {table}")),
            supplier: receipt.supplier,
        }
    }
}
