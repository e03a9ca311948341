//! Reads a request: who sent it, its key and its JSON.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use serde::de::DeserializeOwned;
use web::Problem;

use super::problems::invalid;
use crate::Refusal;
use crate::http::{Api, Body, BodyFault, Caller, Connection};

const LARGEST_BODY: usize = 4 << 20;
const LONGEST_KEY: usize = 255;
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// A parser's complaint may quote any amount of the body.
const LONGEST_QUOTE: usize = 300;

pub struct Bearer(pub Arc<Caller>);

impl FromRequestParts<Arc<Api>> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let refuse = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail).field("Authorization");
        let token = web::bearer_token(&head.headers);
        let token =
            token.ok_or_else(|| refuse("send your token as Authorization: Bearer TOKEN"))?;
        let connection = head.extensions.get::<Connection>().expect("the server adds it");
        connection.log_in_by_token(api, token).await.map(Self).map_err(|refusal| match refusal {
            Refusal::TooManyConnections => {
                Problem::new(StatusCode::SERVICE_UNAVAILABLE, "there are too many connections")
                    .retry_after(Duration::ZERO)
            }
            _ => {
                refuse("the token is unknown, or may not be used from this address or without TLS")
            }
        })
    }
}

/// A request with a JSON body, which is read only once its sender is known.
pub struct Posted<T> {
    pub caller: Arc<Caller>,
    pub key: Option<HeaderValue>,
    pub json: T,
    pub body: Body,
}

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for Posted<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Problem> {
        let (mut head, body) = request.into_parts();
        let Bearer(caller) = Bearer::from_request_parts(&mut head, api).await?;
        check_content_type(&head.headers)?;
        let key = key(&head.headers)?;
        let body = api.read_body(Some(&caller), body, LARGEST_BODY).await.map_err(|fault| {
            let problem = Problem::new(fault.status(), fault);
            if fault == BodyFault::NoRoom { problem.retry_after(Duration::ZERO) } else { problem }
        })?;
        Ok(Self { caller, key, json: parse(&body.bytes)?, body })
    }
}

fn check_content_type(headers: &HeaderMap) -> Result<(), Problem> {
    let given = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = given.and_then(|given| given.split(';').next()).unwrap_or_default();
    if essence.trim().eq_ignore_ascii_case("application/json") {
        return Ok(());
    }
    let detail = "send JSON in UTF-8, with Content-Type: application/json";
    Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail).field("Content-Type"))
}

fn key(headers: &HeaderMap) -> Result<Option<HeaderValue>, Problem> {
    let mut keys = headers.get_all(IDEMPOTENCY_KEY).into_iter();
    match (keys.next(), keys.next()) {
        (None, _) => Ok(None),
        (Some(key), None) if (1..=LONGEST_KEY).contains(&key.len()) && key.to_str().is_ok() => {
            Ok(Some(key.clone()))
        }
        _ => {
            let detail = format!("give one key, of 1 to {LONGEST_KEY} ASCII characters");
            Err(Problem::new(StatusCode::BAD_REQUEST, detail).field("Idempotency-Key"))
        }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    // Some Windows tools begin with a byte order mark.
    let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
    if body.trim_ascii_start().starts_with(b"[") {
        let detail = r#"the body must be an object; post several messages to /v1/batches as {"messages": [...]}"#;
        return Err(invalid(detail));
    }
    serde_json::from_slice(body).map_err(|error| explain::<T>(body, &error))
}

/// Keeping track of the path is slow, so only a body that has failed is read that way.
fn explain<T: DeserializeOwned>(body: &[u8], error: &serde_json::Error) -> Problem {
    let clip = |text: String| String::from_iter(text.chars().take(LONGEST_QUOTE));
    let detail = clip(error.to_string());
    if !error.is_data() {
        return Problem::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {detail}"));
    }
    let again = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
    let path = again.map(|_: T| ()).err().map(|error| error.path().to_string()).unwrap_or_default();
    // The path stops short of a field that is missing or repeated.
    let named = ["missing field `", "duplicate field `"].into_iter();
    let name = named.filter_map(|start| detail.strip_prefix(start)?.split('`').next()).next();
    let steps = [path.as_str()].into_iter().filter(|path| *path != ".").chain(name);
    match Vec::from_iter(steps).join(".") {
        field if field.is_empty() => invalid(&detail),
        field => invalid(&detail).field(clip(field)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::message::Batch;
    use super::*;

    #[test]
    fn a_bad_body_is_refused_by_the_name_of_its_field() {
        let second =
            |message: &str| format!(r#"{{"messages":[{{"to":"1","text":"a"}},{message}]}}"#);
        for (body, status, field) in [
            (second(r#"{"to":"1"}"#), 422, Some("messages[1].text")),
            (second(r#"{"to":1,"text":"a"}"#), 422, Some("messages[1].to")),
            (second(r#"{"to":"1","to":"2"}"#), 422, Some("messages[1].to")),
            (second(r#"{"to":"1","txt":"a"}"#), 422, Some("messages[1].txt")),
            (second(r#"{"to":"1","text":"\ud83d"}"#), 400, None),
            ("{}".into(), 422, Some("messages")),
            ("7".into(), 422, None),
            (" []".into(), 422, None),
            (second("") + "x", 400, None),
            (String::new(), 400, None),
        ] {
            let Err(problem) = parse::<Batch>(body.as_bytes()) else { panic!("{body}") };
            assert_eq!((problem.status, problem.field.as_deref()), (status, field), "{body}");
        }
    }

    #[test]
    fn a_complaint_quotes_little_of_the_body() {
        let body = format!(r#"{{"{}":1}}"#, "é".repeat(100_000));
        let Err(problem) = parse::<Batch>(body.as_bytes()) else { panic!() };
        assert!(problem.detail.len() + problem.field.unwrap().len() <= 4 * LONGEST_QUOTE);
    }
}
