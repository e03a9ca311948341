//! A test message, sent as a customer.

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use web::Problem;

use crate::Backend;
use crate::audit::Note;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TestMessage {
    customer: String,
    from: Option<String>,
    /// The handset's number, in international form.
    to: String,
    text: String,
}

#[derive(Serialize, ToSchema)]
struct TestAccepted {
    /// What to trace it by.
    id: String,
    parts: u32,
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(send_test_message))
}

/// Send a real message as a customer, which pays for it but gets no receipt
#[utoipa::path(post, path = "/api/test-messages", responses((status = OK, body = TestAccepted)))]
async fn send_test_message(
    State(Backend { node, seat, .. }): State<Backend>,
    Json(TestMessage { customer, from, to, text }): Json<TestMessage>,
) -> Result<(Extension<Note>, Json<TestAccepted>), Problem> {
    let sending = gateway::http::send_as(node, seat.logins.clone(), &customer, (from, to, text));
    let accepted = sending.await?;
    let id = String::from_utf8_lossy(&accepted.id.hex()).into_owned();
    let note = Note(format!("customer={customer} id={id}"));
    Ok((Extension(note), Json(TestAccepted { id, parts: accepted.parts })))
}
