//! Kannel's `/cgi-bin/sendsms`, `dlr-url` and `get-url`.

mod callback;
mod content;
mod submissions;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
pub use callback::Kannel;
use proto::events::Cause;
use smpp::Status;
use stream::Timestamp;
pub(super) use submissions::receipts;

use super::params::{self, Params, TooMany};
use super::{FORM, LARGEST_BODY, content_type, may_send};
use crate::Refusal;
use crate::http::{Api, BodyFault, Connection, Fault, Rejection};

/// It is served as HTML, so it can hold nothing that a client wrote.
type Reply = super::Reply<&'static str>;

/// The bits of `dlr-mask`, which are also the values of `%d`.
mod event {
    pub const DELIVERED: u32 = 1;
    pub const FAILED: u32 = 2;
    pub const PENDING: u32 = 4;
    pub const TAKEN: u32 = 8;
    pub const REFUSED: u32 = 16;
}

const fn bad(text: &'static str) -> Reply {
    Reply::new(StatusCode::BAD_REQUEST, text)
}

macro_rules! misformed {
    ($field:literal) => {
        $crate::http::legacy::kannel::bad(concat!($field, " field misformed, rejected"))
    };
}
use misformed;

const DENIED: Reply = bad("Number(s) has/have been denied by white- and/or black-lists.");
const UNAUTHORISED: Reply = Reply::new(StatusCode::FORBIDDEN, "Authorization failed for sendsms");
/// Kannel keeps no balances. Its clients give up on a 403.
const NO_CREDIT: Reply = Reply::new(StatusCode::FORBIDDEN, "Out of credit. Do not try again.");
const TOO_LARGE: Reply = Reply::new(StatusCode::PAYLOAD_TOO_LARGE, "Request too large, rejected");
const TRY_LATER: Reply =
    Reply::new(StatusCode::SERVICE_UNAVAILABLE, "Temporal failure, try again later.");

pub(super) async fn sendsms(
    State(api): State<Arc<Api>>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    let accepted = Reply::new(StatusCode::ACCEPTED, "0: Accepted for delivery");
    send(&api, &connection, request).await.err().unwrap_or(accepted).with_type("text/html")
}

async fn send(api: &Api, connection: &Connection, request: Request) -> Result<(), Reply> {
    let (head, body) = request.into_parts();
    if !may_send(&head.method) {
        return Err(Reply::new(StatusCode::METHOD_NOT_ALLOWED, "Unknown request."));
    }
    let body = api.read_body(None, body, LARGEST_BODY).await.map_err(|fault| match fault {
        BodyFault::TooLarge(_) => TOO_LARGE,
        BodyFault::Broken => content::UNREADABLE,
        BodyFault::TooSlow | BodyFault::NoRoom => TRY_LATER,
    })?;
    let params = gather(&head, &body.bytes)?;
    let either = |long, short| params.get(long).or(params.get(short)).ok_or(UNAUTHORISED);
    let (name, password) = (either("username", "user")?, either("password", "pass")?);
    let caller = connection.log_in_by_password(api, &String::from_utf8_lossy(name), password).await;
    let caller = caller.map_err(|refusal| match refusal {
        Refusal::TooManyConnections => TRY_LATER,
        _ => UNAUTHORISED,
    })?;
    let submissions = submissions::read(&params, &caller.customer, Timestamp::now())?;
    let room = submissions::room_for(&submissions);
    let _counted = api.budget.take(&caller.customer.name, room).ok_or(TRY_LATER)?;
    let submitted = api.submit(&caller, submissions).await;
    submitted.map(drop).map_err(|rejection| reply_to(rejection, &params))
}

/// The parameters of a request in any of its forms.
fn gather(head: &Parts, body: &Bytes) -> Result<Params, Reply> {
    let mut params = Params::default();
    params.add_form(head.uri.query().unwrap_or_default().as_bytes())?;
    if head.method == Method::GET {
        return Ok(params);
    }
    for (name, value) in &head.headers {
        let Some(name) = name.as_str().strip_prefix("x-kannel-") else { continue };
        let value = value.as_bytes();
        match name {
            "udh" => params.add(name, hex::decode(value).unwrap_or_else(|_| params::decode(value))),
            _ => params.add(name, value.to_vec()),
        }?;
    }
    let (media, charset) = content_type(&head.headers);
    match media.as_str() {
        _ if body.is_empty() => {}
        FORM => params.add_form(body)?,
        "text/plain" | "application/octet-stream" | "" => {
            if params.get("text").is_some() {
                return Err(content::UNREADABLE);
            }
            params.add("text", body.clone())?;
            match (media.as_str(), charset) {
                ("text/plain", Some(charset)) => params.add("charset", charset.to_owned())?,
                ("text/plain", None) => {}
                _ => params.add("coding", "1")?,
            }
        }
        _ => return Err(bad("Invalid content-type")),
    }
    // A form with no text at all is a text that lacks its content type, as curl sends it.
    if media == FORM && !body.is_empty() && params.get("text").is_none() {
        return Err(bad("Invalid content-type"));
    }
    Ok(params)
}

impl From<TooMany> for Reply {
    fn from(_: TooMany) -> Self {
        TOO_LARGE
    }
}

fn reply_to(rejection: Rejection, params: &Params) -> Reply {
    let fault = match rejection {
        Rejection::Invalid { fault, .. } => fault,
        Rejection::Limited(_, wait) => return Reply { retry_after: Some(wait), ..TRY_LATER },
        Rejection::NoCredit => return NO_CREDIT,
        Rejection::Unavailable => return TRY_LATER,
    };
    match fault {
        Fault::Barred(Cause::Sender) if params.filled("from").is_none() => {
            bad("Sender missing and no global set, rejected")
        }
        Fault::Source | Fault::Barred(Cause::Sender) => submissions::BAD_SENDER,
        Fault::Barred(Cause::NoRoute | Cause::NoPrice | Cause::Rule) => {
            Reply::new(StatusCode::FORBIDDEN, "Not routable. Do not try again.")
        }
        Fault::Destination | Fault::Barred(_) => DENIED,
        Fault::TooLong => bad("Text is too long, rejected"),
        Fault::Schedule => misformed!("Deferred"),
        Fault::Validity => misformed!("Validity"),
        Fault::Malformed(Status::INVALID_ESM_CLASS) => misformed!("UDH"),
        Fault::Malformed(_) => misformed!("Meta-Data"),
    }
}
