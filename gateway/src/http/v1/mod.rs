//! The JSON API. Its types and handlers carry the text of its OpenAPI document.

mod balance;
mod document;
mod inquiries;
mod message;
mod problems;
mod request;
mod sending;
pub(super) mod trial;

use std::sync::Arc;

use axum::http::{Method, StatusCode};
use axum::routing::get;
use axum::{Json, Router};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use super::Api;

pub(super) fn routes() -> Router<Arc<Api>> {
    let (routes, document) = OpenApiRouter::with_openapi(document::base())
        .routes(routes!(sending::send))
        .routes(routes!(sending::send_batch))
        .routes(routes!(sending::estimate))
        .routes(routes!(inquiries::status))
        .routes(routes!(inquiries::cancel))
        .routes(routes!(balance::balance))
        .split_for_parts();
    let document = Arc::new(document);
    routes
        .route("/v1/openapi.json", get(async move || Json(document.as_ref().clone())))
        .method_not_allowed_fallback(async |method: Method| {
            let detail =
                format!("this path takes no {method}; the Allow header says what it takes");
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
        })
}
