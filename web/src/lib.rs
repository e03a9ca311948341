//! What the customers' API and the admin API share.

mod problem;

use axum::http::{HeaderMap, header};
pub use problem::Problem;
use utoipa::openapi::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

/// A client that follows no redirect and uses no proxy, so it dials only where it is told to.
pub fn client() -> reqwest::ClientBuilder {
    // It fails only if this has been done before.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none())
}

/// Unix milliseconds, as RFC 3339 in UTC.
pub fn time(at: u64) -> String {
    let time = i64::try_from(at).ok().and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
    format!("{:.3}", time.unwrap_or(jiff::Timestamp::MAX))
}

/// Adds the security scheme that a document's operations name as `token`.
pub fn with_bearer_token(mut document: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// `CAUSE_NO_ROUTE` as `no_route`, which is how events spell it.
pub fn word(name: &str) -> String {
    name.split_once('_').map_or(name, |(_, word)| word).to_lowercase()
}
