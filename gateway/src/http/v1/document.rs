//! What the operations of the OpenAPI document have in common.

use std::collections::BTreeMap;

use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Response, ResponseBuilder};
use utoipa::{IntoResponses, OpenApi as _};
use web::Problem;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "SMSluice", description = "Send SMS, and follow what becomes of them."),
    components(schemas(Problem, crate::webhooks::Payload)),
    security(("token" = [])),
)]
struct Base;

pub fn base() -> OpenApi {
    web::with_bearer_token(Base::openapi())
}

/// The refusals of an operation that takes a body.
pub struct BodyProblems;
/// Those of one that names a message.
pub struct IdProblems;
pub struct CancelProblems;
/// Those of one that only asks.
pub struct AskProblems;

type Responses = BTreeMap<String, RefOr<Response>>;

const UNAUTHORIZED: (u16, &str) = (401, "The token is missing, unknown or not allowed from here");
const UNANSWERED: (u16, &str) = (503, "No answer is to be had just now. Try again");

impl IntoResponses for BodyProblems {
    fn responses() -> Responses {
        problems(&[
            (400, "The body is not JSON, or a header is malformed"),
            UNAUTHORIZED,
            (402, "Your credit does not cover it, so nothing was sent"),
            (408, "The body came too slowly"),
            (413, "The body or the batch is too large"),
            (415, "The Content-Type is not application/json"),
            (422, "A field is wrong, a message may not be sent, or the key was used otherwise"),
            (429, "Over a limit, so nothing was sent. Try again after Retry-After seconds"),
            (503, "Storing was not confirmed. Try again, with the same Idempotency-Key"),
        ])
    }
}

impl IntoResponses for IdProblems {
    fn responses() -> Responses {
        problems(&[
            UNAUTHORIZED,
            (404, "You have no such message, or it is no longer kept"),
            UNANSWERED,
        ])
    }
}

impl IntoResponses for AskProblems {
    fn responses() -> Responses {
        problems(&[UNAUTHORIZED, UNANSWERED])
    }
}

impl IntoResponses for CancelProblems {
    fn responses() -> Responses {
        problems(&[(409, "It has left (too_late), or is in no queue yet (too_early)")])
    }
}

fn problems(all: &[(u16, &str)]) -> Responses {
    let response = |&(status, meaning): &(u16, &str)| {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new().description(meaning);
        (status.to_string(), response.content(Problem::CONTENT_TYPE, content).build().into())
    };
    all.iter().map(response).collect()
}
