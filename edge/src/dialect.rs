//! A peer's profile, as its sessions take it.

use catalogue::Profile;
use smpp::{Dialect, SessionConfig};

/// The default settings, in this peer's dialect.
pub fn session_config(profile: &Profile) -> SessionConfig {
    let peer = profile.session;
    let dialect = Dialect {
        version: peer.version,
        error_body: peer.error_body,
        short_ids: peer.short_ids,
        data_sm: peer.data_sm,
    };
    SessionConfig { dialect, ..SessionConfig::default() }
}
