//! JSON events, signed as Standard Webhooks specifies.

use axum::http::Method;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use catalogue::SigningSecret;
use proto::events::Cause;
use proto::records::{Delivery, Ending, Id, Message};
use serde::Serialize;
use stream::Timestamp;
use utoipa::ToSchema;

use super::style::{Notice, Reply, Request, Style};
use crate::json::{State, time, word};

/// The body of a webhook, which is signed as Standard Webhooks specifies.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type")]
#[schema(as = WebhookEvent)]
pub enum Payload {
    /// A message has its final state.
    #[serde(rename = "message.ended")]
    Ended {
        #[schema(format = DateTime)]
        timestamp: String,
        data: Receipt,
    },
    /// A message is on its way. This may arrive after its `message.ended`.
    #[serde(rename = "message.progress")]
    Progress {
        #[schema(format = DateTime)]
        timestamp: String,
        data: Receipt,
    },
    /// A handset has sent a message to one of your numbers.
    #[serde(rename = "message.received")]
    Received {
        #[schema(format = DateTime)]
        timestamp: String,
        data: Received,
    },
}

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    id: String,
    /// Your own name for the message.
    reference: Option<String>,
    state: State,
    /// Why it failed, such as `network`, `validity` or `cancelled`.
    cause: Option<String>,
    /// The supplier's own code for that.
    peer_error: Option<String>,
    from: Option<String>,
    to: Option<String>,
    #[schema(format = DateTime)]
    accepted_at: String,
}

#[derive(Serialize, ToSchema)]
pub struct Received {
    id: String,
    from: Option<String>,
    to: Option<String>,
    /// All of its parts, joined. Null if it is binary.
    text: Option<String>,
    /// The parts of a binary message, joined, in base64.
    binary: Option<String>,
    /// How many parts arrived.
    parts: usize,
    /// How many did not arrive in time. What they held is missing.
    missing_parts: usize,
}

pub struct Standard;

impl Style for Standard {
    fn requests(&self, notice: &Notice) -> Vec<Request> {
        let Delivery { message, ending, keep_until, .. } = notice.delivery;
        let Some(ending) = ending else {
            let timestamp = time(Timestamp(message.accepted_at));
            let payload = Payload::Received { timestamp, data: Received::of(message) };
            return vec![request(format!("msg_{}", message.id), &payload, notice)];
        };
        let receipt = |id: Id| {
            let (timestamp, data) = (time(Timestamp(ending.at)), Receipt::of(id, message, ending));
            if ending.is_intermediate() {
                let id = format!("msg_{id}_{}", message.events);
                request(id, &Payload::Progress { timestamp, data }, notice)
            } else if message.events == 0 {
                // The operator has had it sent again, so it must not be dropped as a repeat.
                request(
                    format!("msg_{id}_{keep_until}"),
                    &Payload::Ended { timestamp, data },
                    notice,
                )
            } else {
                request(format!("msg_{id}"), &Payload::Ended { timestamp, data }, notice)
            }
        };
        message.handles.iter().map(|handle| receipt(handle.id)).collect()
    }

    fn is_taken(&self, reply: &Reply) -> bool {
        reply.status.is_success()
    }
}

impl Receipt {
    fn of(id: Id, message: &Message, ending: &Ending) -> Self {
        Self {
            id: id.into(),
            reference: message.callback.as_ref().and_then(|callback| callback.reference.clone()),
            state: ending.state().into(),
            cause: (ending.cause() != Cause::None).then(|| word(ending.cause().as_str_name())),
            peer_error: known(&ending.peer_error),
            from: known(&message.submitted().source),
            to: known(&message.submitted().destination),
            accepted_at: time(Timestamp(message.accepted_at)),
        }
    }
}

impl Received {
    fn of(message: &Message) -> Self {
        let (text, parts) = (message.text(), message.contents.len());
        let bytes = message.contents.iter().flat_map(|content| &content.body).copied();
        Self {
            id: message.id.into(),
            from: known(&message.header.source),
            to: known(&message.header.destination),
            binary: text.is_none().then(|| BASE64_STANDARD.encode(Vec::from_iter(bytes))),
            text,
            parts,
            missing_parts: (message.incomplete_of() as usize).saturating_sub(parts),
        }
    }
}

fn known(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into_owned())
}

fn request(id: String, payload: &Payload, notice: &Notice) -> Request {
    let body = serde_json::to_vec(payload).expect("a payload has only text and numbers");
    let headers = SigningSecret::headers(&notice.webhook.secrets, id, notice.now.0 / 1000, &body);
    Request { method: Method::POST, target: notice.target.into(), headers, body: body.into() }
}
