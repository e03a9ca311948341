//! A session's settings.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionConfig {
    /// The most messages that we may have sent and not had answered.
    pub window: usize,
    /// How often to probe the peer once bound. Zero turns probes off.
    pub enquire_link_interval: Duration,
    /// How long the peer has to answer a message or a probe, and how long a drain may take.
    /// A message's time starts again whenever the oldest one ahead of it is answered.
    pub response_timeout: Duration,
    /// How long a bind may take, and an unbind once it is sent.
    pub bind_timeout: Duration,
    pub dialect: Dialect,
}

impl Default for SessionConfig {
    fn default() -> Self {
        Self {
            window: 10,
            enquire_link_interval: Duration::from_secs(30),
            response_timeout: Duration::from_secs(60),
            bind_timeout: Duration::from_secs(10),
            dialect: Dialect::COMMON,
        }
    }
}

/// How a peer differs from the common one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The version that the peer speaks, whatever it says. A client also binds with it.
    pub version: Option<u8>,
    /// Whether an error response has a body of empty fields, which the specification omits.
    pub error_body: bool,
    /// Whether the peer needs ids of 8 characters. If unset, a peer older than 3.4 does.
    pub short_ids: Option<bool>,
    /// Whether messages go as data_sm when they can.
    pub data_sm: bool,
}

impl Dialect {
    pub const COMMON: Self =
        Self { version: None, error_body: false, short_ids: None, data_sm: false };
}
