//! Sending, and asking what sending would take.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use catalogue::Customer;
use edge::Now;
use proto::records::Id;
use serde::{Serialize, Serializer};
use sms::Alphabet;
use stream::Timestamp;
use utoipa::{IntoParams, ToSchema};
use web::Problem;

use super::document::BodyProblems;
use super::message::{Batch, LARGEST_BATCH, Message};
use super::problems::{Form, invalid, too_large};
use super::request::Posted;
use crate::http::once::Key;
use crate::http::{Api, Caller, Submission};

/// The message is stored, and will be sent.
#[derive(Serialize, ToSchema)]
struct Accepted {
    #[serde(serialize_with = "hex")]
    #[schema(value_type = String, pattern = "^[0-9a-f]{32}$")]
    id: Id,
    /// How many SMS it makes.
    #[schema(minimum = 1, maximum = 255)]
    parts: u32,
}

#[derive(Serialize, ToSchema)]
struct AcceptedBatch {
    /// In the order of the request.
    messages: Vec<Accepted>,
}

#[derive(Serialize, ToSchema)]
pub struct Estimate {
    /// How many SMS it would make.
    #[schema(minimum = 1, maximum = 255)]
    parts: u32,
    alphabet: TextAlphabet,
    /// What you would pay for it, as an exact decimal. Absent if you have no prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum TextAlphabet {
    Gsm,
    Ucs2,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only documents the header")]
struct KeyHeader {
    /// Makes it safe to retry: for 24 hours, the same request with this key sends nothing more,
    /// and gets the first answer with `Idempotent-Replayed: true`.
    #[param(rename = "Idempotency-Key", nullable = false, min_length = 1, max_length = 255)]
    key: Option<String>,
}

/// Send a message
#[utoipa::path(
    post, path = "/v1/messages", tag = "messages", params(KeyHeader), request_body = Message,
    responses((status = 202, description = "It is stored", body = Accepted), BodyProblems),
)]
pub async fn send(
    State(api): State<Arc<Api>>,
    Posted { caller, key, json, body: _counted }: Posted<Message>,
) -> Result<Response, Problem> {
    let key = key.map(|key| key_of(&caller, &key, &json));
    submit(&api, &caller, key, Form::Single, [json]).await
}

/// Send up to 1000 messages
///
/// If one of them is refused, none is sent, and the problem names the first at fault.
#[utoipa::path(
    post, path = "/v1/batches", tag = "messages", params(KeyHeader), request_body = Batch,
    responses((status = 202, description = "All are stored", body = AcceptedBatch), BodyProblems),
)]
pub async fn send_batch(
    State(api): State<Arc<Api>>,
    Posted { caller, key, json, body: _counted }: Posted<Batch>,
) -> Result<Response, Problem> {
    match json.messages.len() {
        0 => return Err(invalid("messages must not be empty").field("messages")),
        1..=LARGEST_BATCH => {}
        _ => return Err(too_large(format_args!("a batch has at most {LARGEST_BATCH} messages"))),
    }
    let key = key.map(|key| key_of(&caller, &key, &json));
    submit(&api, &caller, key, Form::Batch, json.messages).await
}

/// Check a message and count its parts, without sending it
#[utoipa::path(
    post, path = "/v1/estimates", tag = "messages", request_body = Message,
    responses((status = 200, description = "It could be sent", body = Estimate), BodyProblems),
)]
pub async fn estimate(
    State(api): State<Arc<Api>>,
    Posted { caller, json, .. }: Posted<Message>,
) -> Result<Json<Estimate>, Problem> {
    let submissions = submissions(&caller.customer, Form::Single, [json])?;
    let prepared = caller.prepare(submissions, &api.accounts.view, Now::read());
    let prepared = prepared.map_err(|rejection| Form::Single.rejection(rejection))?;
    let alphabet = match prepared.parts[0].1.header.alphabet() {
        Alphabet::Gsm7 => TextAlphabet::Gsm,
        _ => TextAlphabet::Ucs2,
    };
    let price = prepared.parts[0].1.charge.and_then(|charge| charge.price.money());
    let (price, currency) =
        price.map(|it| (it.amount.to_string(), it.currency.to_string())).unzip();
    Ok(Json(Estimate { parts: prepared.accepted[0].parts, alphabet, price, currency }))
}

/// A retry may lay its JSON out differently, so it is written afresh.
fn key_of(caller: &Caller, key: &HeaderValue, json: &impl Serialize) -> Key {
    let request = serde_json::to_vec(json).expect("a request holds only plain values");
    Key::new(caller, key.as_bytes(), &request)
}

fn submissions(
    customer: &Customer,
    form: Form,
    messages: impl IntoIterator<Item = Message>,
) -> Result<Vec<Submission>, Problem> {
    let (now, messages) = (Timestamp::now(), messages.into_iter());
    let mut submissions = Vec::with_capacity(messages.size_hint().0);
    for (index, message) in messages.enumerate() {
        submissions.push(message.submission(customer, now).map_err(|it| form.mistake(index, it))?);
    }
    Ok(submissions)
}

async fn submit(
    api: &Api,
    caller: &Caller,
    key: Option<Key>,
    form: Form,
    messages: impl IntoIterator<Item = Message>,
) -> Result<Response, Problem> {
    let submissions = submissions(&caller.customer, form, messages);
    let (accepted, is_repeat) = match key {
        None => (api.submit(caller, submissions?).await.map_err(|it| form.rejection(it))?, false),
        Some(key) => {
            // Boxed, so that a request without a key does not carry its room.
            let answer = Box::pin(api.submit_once(caller, key, submissions)).await;
            let answer = answer.map_err(|it| form.keyed_rejection(it))?;
            (answer.accepted, answer.is_repeat)
        }
    };
    let mut accepted = accepted.iter().map(|it| Accepted { id: it.id, parts: it.parts });
    let answer = match form {
        Form::Single => Json(accepted.next()).into_response(),
        Form::Batch => Json(AcceptedBatch { messages: accepted.collect() }).into_response(),
    };
    let repeat = is_repeat.then_some([("idempotent-replayed", "true")]);
    Ok((StatusCode::ACCEPTED, repeat, answer).into_response())
}

fn hex<S: Serializer>(id: &Id, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(&id.hex()))
}
