//! A folder of files, on this machine or on an SFTP server.
//!
//! Every call has a deadline. No call replaces a file. "No such file" is said only of a folder
//! that is still there, since callers draw conclusions from it.

mod error;
mod jobs;
mod local;
mod session;
mod sftp;
mod ssh;
#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};

pub use error::{Error, Result};
pub use jobs::keep_jobs;
pub use session::{Session, Upload};

/// For one request to a server or a disk.
const STEP_TIME: Duration = Duration::from_secs(30);
/// For a listing or a whole file, from a server that answers but is very slow.
const TRANSFER_TIME: Duration = Duration::from_mins(10);
const MOST_ENTRIES: usize = 100_000;

/// A regular file, or a link to one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A partner's text, with U+FFFD for what is not UTF-8.
    pub name: String,
    pub size: u64,
    /// SFTP has whole seconds.
    pub modified: Option<SystemTime>,
}

/// What both kinds of folder know of a file.
#[derive(Clone, Copy)]
struct Facts {
    size: u64,
    modified: Option<SystemTime>,
}
