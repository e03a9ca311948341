//! The limit on open files, which storage, links and customers share.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For stored files, brokers and suppliers.
const RESERVE: usize = 1024;

/// Raises the limit as far as allowed, since the usual 1024 is far below `max_connections`.
/// Returns how many descriptors customers' connections may take.
pub fn for_customers() -> usize {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    let limit: usize = limit.unwrap_or(usize::MAX);
    limit - RESERVE.min(limit / 4)
}
