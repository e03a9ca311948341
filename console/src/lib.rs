//! The operator's web console: the files under site/, compiled in.
//!
//! They hold nothing of the node's, so anyone may fetch them. The pages get all that they show
//! from the admin API.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// Only our own files may run or be fetched, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

struct File {
    name: &'static str,
    /// Changes with the text, so that an upgrade is seen at the next load.
    tag: &'static str,
    text: &'static str,
}

/// The page at `/`, and what it loads under `/console/`.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, file| {
        let path = match file.name {
            "index.html" => "/".into(),
            name => format!("/console/{name}"),
        };
        router.route(&path, get(async |request: HeaderMap| file.answer(&request)))
    })
}

impl File {
    fn answer(&self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type()),
            (header::ETAG, self.tag),
            (header::CACHE_CONTROL, "no-cache"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        match request.get(header::IF_NONE_MATCH).is_some_and(|tag| tag == self.tag) {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, self.text).into_response(),
        }
    }

    fn content_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_sent_again_only_if_the_browser_has_another() {
        let status = |tag: &str| {
            let request = HeaderMap::from_iter([(header::IF_NONE_MATCH, tag.parse().unwrap())]);
            FILES[0].answer(&request).status()
        };
        assert_eq!(status(FILES[0].tag), StatusCode::NOT_MODIFIED);
        assert_eq!(status(FILES[1].tag), StatusCode::OK);
    }
}
