//! Jasmin's `/send`, `/balance` and `/rate`, and its callbacks.

mod account;
mod callback;
mod submission;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(super) use account::{balance, rate};
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
pub use callback::Jasmin;
use proto::events::Cause;
use proto::records::Id;
use serde_json::{Map, Value};
use stream::Timestamp;
pub(super) use submission::receipts;

use super::params::{Params, TooMany};
use super::{FORM, LARGEST_BODY, content_type, may_send};
use crate::Refusal;
use crate::http::{Api, Body, BodyFault, Caller, Connection, Fault, Rejection};

type Reply = super::Reply<String>;

/// Of a client's own words in an answer.
const LONGEST_ECHO: usize = 100;

pub(super) async fn send(
    State(api): State<Arc<Api>>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    let reply = match submit(&api, &connection, request).await {
        Ok(id) => Reply::new(StatusCode::OK, format!("Success \"{}\"", id.uuid())),
        Err(reply) => reply,
    };
    reply.with_type("text/plain")
}

async fn submit(api: &Api, connection: &Connection, request: Request) -> Result<Id, Reply> {
    let (caller, params, _counted) = log_in(api, connection, request).await?;
    let submission = submission::read(&params, &caller.customer, Timestamp::now())?;
    let accepted = api.submit(&caller, vec![submission]).await;
    let accepted = accepted.map_err(|rejection| reply_to(rejection, &params))?;
    accepted.first().map(|accepted| accepted.id).ok_or_else(unavailable)
}

async fn log_in(
    api: &Api,
    connection: &Connection,
    request: Request,
) -> Result<(Arc<Caller>, Params, Body), Reply> {
    let (head, body) = request.into_parts();
    if !may_send(&head.method) {
        return Err(error(StatusCode::METHOD_NOT_ALLOWED, "Use GET or POST."));
    }
    let body = api.read_body(None, body, LARGEST_BODY).await;
    let body = body.map_err(|fault| match fault {
        BodyFault::NoRoom => unavailable(),
        _ => error(fault.status(), &fault.to_string()),
    })?;
    let params = gather(&head, &body.bytes)?;
    // Before anything is echoed, since the half of a badly escaped password looks like a name.
    let (name, password) = (mandatory(&params, "username")?, mandatory(&params, "password")?);
    let caller = connection.log_in_by_password(api, &String::from_utf8_lossy(name), password).await;
    let caller = caller.map_err(|refusal| match refusal {
        Refusal::TooManyConnections => unavailable(),
        _ => {
            let reason = format!("Authentication failure for username:{}", echo(name, &params));
            error(StatusCode::FORBIDDEN, &reason)
        }
    })?;
    Ok((caller, params, body))
}

fn gather(head: &Parts, body: &[u8]) -> Result<Params, Reply> {
    let mut params = Params::default();
    params.add_form(head.uri.query().unwrap_or_default().as_bytes())?;
    match content_type(&head.headers).0.as_str() {
        _ if body.is_empty() => {}
        FORM => params.add_form(body)?,
        "application/json" => {
            let object = serde_json::from_slice::<Map<_, _>>(body);
            for (name, value) in object.map_err(|_| bad("The body is not a JSON object."))? {
                match value {
                    Value::Null => {}
                    Value::String(text) => params.add(name, text)?,
                    other => params.add(name, other.to_string())?,
                }
            }
        }
        _ => return Err(bad("The body must be a URL-encoded form or JSON.")),
    }
    Ok(params)
}

impl From<TooMany> for Reply {
    fn from(_: TooMany) -> Self {
        bad("There are too many arguments.")
    }
}

fn reply_to(rejection: Rejection, params: &Params) -> Reply {
    let fault = match rejection {
        Rejection::Invalid { fault, .. } => fault,
        Rejection::Limited(_, wait) => {
            let reply = error(StatusCode::FORBIDDEN, "User throughput exceeded");
            return Reply { retry_after: Some(wait), ..reply };
        }
        Rejection::NoCredit => {
            let reason = "Cannot charge submit_sm, check RouterPB log file for details";
            return error(StatusCode::FORBIDDEN, reason);
        }
        Rejection::Unavailable => return unavailable(),
    };
    let filtered = |field| {
        let user = echo(params.get("username").map_or(b"", |it| it), params);
        bad(&format!("Value filter failed for user [{user}] ({field} filter mismatch)."))
    };
    match fault {
        Fault::Source => invalid(params, "from"),
        Fault::Destination | Fault::Barred(Cause::BadNumber) => invalid(params, "to"),
        Fault::TooLong => bad("The content needs more than 255 parts."),
        Fault::Schedule => invalid(params, "sdt"),
        Fault::Validity => invalid(params, "validity-period"),
        Fault::Malformed(_) => invalid(params, "custom_tlvs"),
        Fault::Barred(Cause::Sender) => filtered("source_address"),
        Fault::Barred(Cause::NoRoute | Cause::NoPrice | Cause::Rule) => {
            error(StatusCode::PRECONDITION_FAILED, "No route found")
        }
        Fault::Barred(_) => filtered("destination_address"),
    }
}

fn error(status: StatusCode, reason: &str) -> Reply {
    Reply::new(status, format!("Error \"{reason}\""))
}

fn bad(reason: &str) -> Reply {
    error(StatusCode::BAD_REQUEST, reason)
}

fn unavailable() -> Reply {
    error(StatusCode::SERVICE_UNAVAILABLE, "Cannot take the message now, try again later.")
}

fn mandatory<'a>(params: &'a Params, name: &str) -> Result<&'a [u8], Reply> {
    let value = params.get(name).map(|value| &value[..]);
    value.ok_or_else(|| bad(&format!("Mandatory argument [{name}] is not found.")))
}

fn invalid(params: &Params, name: &str) -> Reply {
    let value = echo(params.get(name).map_or(b"", |it| it), params);
    bad(&format!("Argument [{name}] has an invalid value: [{value}]."))
}

/// A client's words as one short line, without its password. Clients log these answers.
fn echo(words: &[u8], params: &Params) -> String {
    let mut words = String::from_utf8_lossy(words).into_owned();
    if let Some(password) = params.filled("password") {
        words = words.replace(&*String::from_utf8_lossy(password), "*");
    }
    let plain = |it: char| if it.is_control() || it == '"' { '?' } else { it };
    words.chars().take(LONGEST_ECHO).map(plain).collect()
}
