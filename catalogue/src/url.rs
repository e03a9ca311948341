//! A webhook's URL, taken apart so that nothing done to its path can change its host.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
pub use url::Host;

const LONGEST_URL: usize = 4096;
const LONGEST_NAME: usize = 253;

/// Only its origin may be shown: the rest may hold credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub origin: Origin,
    /// The value of an `Authorization` header, from `user:password@`.
    pub authorization: Option<String>,
    /// All that follows the host and port, as it was written. It may be a template.
    pub target: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub is_https: bool,
    /// An address in any spelling, such as `0x7f.1`, is an address here.
    pub host: Host,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadUrl {
    #[error("must start with http:// or https://")]
    Scheme,
    #[error("must have a host name or an address, with no % escape, and a port from 1 to 65535")]
    Host,
    #[error("must have no line break or other control character")]
    Control,
    #[error("is longer than {LONGEST_URL} bytes")]
    TooLong,
    #[error("leads to a loopback, private or other special address, which is not allowed")]
    Forbidden,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, BadUrl> {
        if text.len() > LONGEST_URL {
            return Err(BadUrl::TooLong);
        }
        if text.contains(char::is_control) {
            return Err(BadUrl::Control);
        }
        let (scheme, rest) = text.trim().split_once("://").ok_or(BadUrl::Scheme)?;
        let is_https = scheme.eq_ignore_ascii_case("https");
        if !is_https && !scheme.eq_ignore_ascii_case("http") {
            return Err(BadUrl::Scheme);
        }
        let (authority, target) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        // Parsers disagree on what a backslash ends.
        if place.contains('%') || authority.contains('\\') {
            return Err(BadUrl::Host);
        }
        let parsed = url::Url::parse(&format!("{scheme}://{place}")).or(Err(BadUrl::Host))?;
        let is_short = parsed.host_str().is_some_and(|name| name.len() <= LONGEST_NAME);
        let host = parsed.host().filter(|_| is_short).ok_or(BadUrl::Host)?.to_owned();
        let port = parsed.port_or_known_default().filter(|port| *port != 0).ok_or(BadUrl::Host)?;
        Ok(Self {
            origin: Origin { is_https, host, port },
            authorization: (!user.is_empty()).then(|| basic(user)),
            target: target.into(),
        })
    }
}

fn basic(user: &str) -> String {
    let colon = (!user.contains(':')).then_some(b':');
    let pair = Vec::from_iter(percent_decode_str(user).chain(colon));
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

impl Origin {
    /// As a `Host` header has it.
    pub fn authority(&self) -> String {
        match (self.is_https, self.port) {
            (false, 80) | (true, 443) => self.host.to_string(),
            (_, port) => format!("{}:{port}", self.host),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http{}://{}", if self.is_https { "s" } else { "" }, self.authority())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Url({}, the rest hidden)", self.origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_cut_after_its_host_and_the_rest_is_left_as_written() {
        for (text, origin, target) in [
            ("HTTPS://Example.TEST:443", "https://example.test", ""),
            ("http://a.test:81?to=%p&x=%#smpp#err#", "http://a.test:81", "?to=%p&x=%#smpp#err#"),
            ("http://a.test/@b.test/", "http://a.test", "/@b.test/"),
            ("http://a.test@b.test/", "http://b.test", "/"),
            ("http://bücher.test/ü", "http://xn--bcher-kva.test", "/ü"),
            ("http://0x7f.1/", "http://127.0.0.1", "/"),
            ("http://[0:0::1]:8/", "http://[::1]:8", "/"),
        ] {
            let url = Url::parse(text).unwrap();
            assert_eq!((url.origin.to_string().as_str(), url.target.as_str()), (origin, target));
        }
    }

    #[test]
    fn what_cannot_be_dialled_or_could_be_steered_is_refused() {
        for (text, fault) in [
            ("a.test/hook", BadUrl::Scheme),
            ("file:///hook", BadUrl::Scheme),
            ("http:///hook", BadUrl::Host),
            ("http://%k.a.test/", BadUrl::Host),
            ("http://a.test%41", BadUrl::Host),
            ("http://a.test:%p/", BadUrl::Host),
            ("http://a.test:0/", BadUrl::Host),
            ("http://a.test\\@b.test/", BadUrl::Host),
            ("http://a.test/\r\nHost: b.test", BadUrl::Control),
            (&format!("http://a.test/{}", "x".repeat(LONGEST_URL)), BadUrl::TooLong),
        ] {
            assert_eq!(Url::parse(text), Err(fault), "{text}");
        }
    }

    #[test]
    fn credentials_become_a_header_and_are_never_shown() {
        let url = Url::parse("https://ann:p%40ss@a.test/secret").unwrap();
        assert_eq!(url.authorization.as_deref(), Some("Basic YW5uOnBAc3M="));
        assert_eq!(format!("{url:?}"), "Url(https://a.test, the rest hidden)");
    }
}
