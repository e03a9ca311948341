//! What every request to the API must pass, and what every reply carries.

use std::fmt;
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::time::timeout;
use web::Problem;

use crate::access::Role;
use crate::server::Connection;
use crate::{Backend, Seat, audit, routes, versions};

/// The POSTs that change nothing, and so are not audited, each with the role that it takes.
/// A check says whether a secret has changed, so with it one could try guesses.
const QUESTIONS: &[(&str, Role)] = &[
    (routes::EXPLAIN, Role::ReadOnly),
    (versions::CHECK, Role::Admin),
    (versions::ROLLBACK_CHECK, Role::ReadOnly),
];
const LARGEST_BODY: usize = rates::LARGEST_FILE;
const LARGEST_READ_ONLY_BODY: usize = 1 << 20;
const LONGEST_COMPLAINT: usize = 16 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(60);
/// Until the reply begins. It is below what the command line waits.
const DEADLINE: Duration = Duration::from_secs(100);

/// Who sent a request. A handler finds it among the extensions.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub role: Role,
    pub address: IpAddr,
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.role.word(), self.address)
    }
}

/// The role that a request takes, and whether it changes anything.
pub(crate) fn needs(method: &Method, path: &str) -> (Role, bool) {
    match QUESTIONS.iter().find(|(question, _)| *question == path) {
        _ if matches!(*method, Method::GET | Method::HEAD) => (Role::ReadOnly, false),
        Some((_, role)) => (*role, false),
        None => (Role::Admin, true),
    }
}

pub(crate) async fn guard(
    State(Backend { seat, .. }): State<Backend>,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut head, body) = request.into_parts();
    let (needed, is_change) = needs(&head.method, head.uri.path());
    let role = admit(&seat, &head.headers, needed).inspect_err(|problem| {
        // These stay out of the audit trail, or a stranger could push its entries out.
        if let Some(skipped) = seat.refusals.allow(Instant::now()) {
            let (from, why) = (connection.from, &problem.detail);
            tracing::warn!("refused an admin request from {from}: {why}{skipped}");
        }
    })?;
    connection.has_shown_token.store(true, Relaxed);
    warn_if_exposed(&connection);
    let caller = Caller { role, address: connection.from };
    head.extensions.insert(caller);

    let body = read(body, role).await?;
    let change = is_change.then(|| audit::Change::new(&seat, caller, &head, &body));
    let answer = next.run(Request::from_parts(head, body.into()));
    let answer = async move {
        match change {
            None => Ok(answer.await),
            // In a task of its own, a change runs to its end even if its caller goes away.
            Some(change) => tokio::spawn(change.make(seat, answer)).await,
        }
    };
    let late = "no answer came in time; a change may still be made, as the audit trail will tell";
    let response = timeout(DEADLINE, answer)
        .await
        .map_err(|_| Problem::new(StatusCode::GATEWAY_TIMEOUT, late))?
        .map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the handler failed"))?;
    Ok(as_problem(response).await)
}

fn admit(seat: &Seat, headers: &HeaderMap, needed: Role) -> Result<Role, Problem> {
    let forbidden = |code, detail| Problem::new(StatusCode::FORBIDDEN, detail).code(code);
    if is_cross_site(headers) {
        return Err(forbidden("cross_site", "a page of another site may not use this API"));
    }
    let detail = match web::bearer_token(headers).map(|token| seat.tokens.role_of(token)) {
        Some(Some(role)) => match Role::from(role) {
            Role::ReadOnly if needed == Role::Admin => {
                return Err(forbidden(
                    "read_only",
                    "this needs the admin token, not the read-only one",
                ));
            }
            role => return Ok(role),
        },
        Some(None) => "the token is wrong or has been replaced; `smsluice admin-token` prints it",
        None => "send a bearer token; `smsluice admin-token` prints it",
    };
    Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
}

fn warn_if_exposed(Connection { from, has_tls, .. }: &Connection) {
    static WARNING: Once = Once::new();
    if !has_tls && !from.is_loopback() {
        WARNING.call_once(|| {
            tracing::warn!(
                "{from} sent an admin token without TLS; unless that network is private, use \
                 [admin.tls], and then `smsluice admin-token --replace`"
            );
        });
    }
}

/// The browser's own verdict comes first, since a proxy may have rewritten `Host`.
fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    headers.get(header::ORIGIN).is_some_and(|origin| {
        let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        !origin.zip(host).is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
    })
}

async fn read(body: Body, role: Role) -> Result<Bytes, Problem> {
    let limit = if role == Role::Admin { LARGEST_BODY } else { LARGEST_READ_ONLY_BODY };
    let too_large = || {
        let detail = format!("the body must come whole, and within {} MiB", limit >> 20);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let body = timeout(BODY_DEADLINE, to_bytes(body, limit)).await;
    body.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
        .map_err(|_| too_large())
}

/// axum's own refusals are plain text.
async fn as_problem(response: Response) -> Response {
    let (status, kind) = (response.status(), response.headers().get(header::CONTENT_TYPE));
    if status.as_u16() < 400 || kind.is_some_and(|kind| kind == Problem::CONTENT_TYPE) {
        return response;
    }
    let allowed = response.headers().get(header::ALLOW).map(|it| [(header::ALLOW, it.clone())]);
    let text = to_bytes(response.into_body(), LONGEST_COMPLAINT).await.unwrap_or_default();
    let detail = match status {
        StatusCode::METHOD_NOT_ALLOWED => "this path takes other methods".into(),
        _ => String::from_utf8_lossy(&text),
    };
    (allowed, Problem::new(status, detail)).into_response()
}

/// The console's files bring their own policy and caching.
pub(crate) async fn with_usual_headers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_pages_and_programs_that_are_no_browser_pass() {
        let is_refused = |extra: &[(&'static str, &'static str)]| {
            let pairs = [&[("host", "sms.test:9775")], extra].concat().into_iter();
            is_cross_site(
                &pairs.map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect(),
            )
        };
        assert!(!is_refused(&[]));
        assert!(!is_refused(&[("origin", "http://sms.test:9775")]));
        assert!(!is_refused(&[
            ("origin", "https://proxy.test"),
            ("sec-fetch-site", "same-origin")
        ]));
        for origin in ["null", "http://sms.test:8080", "http://sms.test:9775.other.test"] {
            assert!(is_refused(&[("origin", origin)]), "{origin}");
        }
        assert!(is_refused(&[("sec-fetch-site", "same-site")]));
    }
}
