//! Endpoints and callbacks for clients that were written for Kannel or Jasmin.
//!
//! Each adapter turns parameters into [`Submission`](super::Submission)s, and deliveries into
//! callbacks, in pure functions. `docs/migrating.md` lists how they differ from the originals.

mod jasmin;
mod kannel;
mod news;
mod params;
#[cfg(test)]
mod testing;
mod tlvs;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use catalogue::Customer;
use proto::records::Callback;
use proto::records::callback::Style;
use stream::Timestamp;

pub(crate) use self::jasmin::Jasmin;
pub(crate) use self::kannel::Kannel;
use super::Api;

/// The longest message, percent-encoded, fits.
const LARGEST_BODY: usize = 512 << 10;
const FORM: &str = "application/x-www-form-urlencoded";

pub(super) fn routes() -> Router<Arc<Api>> {
    // `get` would also let a HEAD send a message.
    Router::new()
        .route("/cgi-bin/sendsms", any(kannel::sendsms))
        .route("/send", any(jasmin::send))
        .route("/balance", any(jasmin::balance))
        .route("/rate", any(jasmin::rate))
        .route("/ping", get(async || "Jasmin/PONG"))
}

/// The bits of registered_delivery that a callback needs. Some do not fit in a PDU's.
pub(super) fn receipts(callback: &Callback) -> u32 {
    match callback.style() {
        Style::Standard => 0,
        Style::Kannel => kannel::receipts(callback.mask()),
        Style::Jasmin => jasmin::receipts(callback.mask()),
    }
}

/// An answer, in the original's words.
#[derive(Debug, PartialEq, Eq)]
struct Reply<Text> {
    status: StatusCode,
    text: Text,
    retry_after: Option<Duration>,
}

impl<Text: IntoResponse> Reply<Text> {
    const fn new(status: StatusCode, text: Text) -> Self {
        Self { status, text, retry_after: None }
    }

    fn with_type(self, content_type: &'static str) -> Response {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // A cache that answered a repeated GET would swallow its message.
            (header::CACHE_CONTROL, "no-store"),
        ];
        let mut response = (self.status, headers, self.text).into_response();
        let headers = response.headers_mut();
        if let Some(wait) = self.retry_after {
            headers.insert(header::RETRY_AFTER, (wait.as_secs() + 1).into());
        }
        if self.status == StatusCode::METHOD_NOT_ALLOWED {
            headers.insert(header::ALLOW, HeaderValue::from_static("GET, POST"));
        }
        response
    }
}

fn may_send(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::POST)
}

/// The media type in lower case, and its charset.
fn content_type(headers: &HeaderMap) -> (String, Option<&str>) {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let mut pieces = value.unwrap_or_default().split(';').map(str::trim);
    let media = pieces.next().unwrap_or_default().to_ascii_lowercase();
    let mut parameters = pieces.filter_map(|piece| piece.split_once('='));
    let charset = parameters.find(|(name, _)| name.eq_ignore_ascii_case("charset"));
    (media, charset.map(|(_, charset)| charset.trim_matches('"')))
}

/// Clients write 0 to leave the time to the gateway.
fn minutes_from(now: Timestamp, minutes: Option<u32>) -> Option<Timestamp> {
    minutes.filter(|minutes| *minutes > 0).map(|minutes| now + Duration::from_mins(minutes.into()))
}

/// An address as typed. A `+` that the client did not escape has become a space.
fn address(typed: &[u8]) -> Option<smpp::Address> {
    let typed = str::from_utf8(typed).ok()?;
    Some(match typed.strip_prefix(' ').filter(|rest| is_digits(rest.as_bytes())) {
        Some(digits) => super::address(&format!("+{digits}")),
        None => super::address(typed),
    })
}

/// `None` if it could never be called.
fn url(url: &[u8], customer: &Customer) -> Option<String> {
    let url = str::from_utf8(url).ok()?;
    crate::webhooks::check_url(url, &customer.webhook).is_ok().then(|| url.into())
}

fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}
