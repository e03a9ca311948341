//! A small broadcast log: anyone appends, and every reader sees the same records in the same order.
//!
//! A board needs no running engine, so commands can use it as well as nodes.

mod files;
mod shelf;

use std::time::Duration;

use bytes::Bytes;

pub use self::files::folder;
pub use self::shelf::{Reader, Shelf, shelf_in_files};
use crate::Result;

/// How much a board keeps, which is also where a new reader starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// Every record, durably.
    All,
    /// The last few records. A slow reader may miss some.
    Recent,
    /// The last [`MANY`] records, durably.
    Many,
}

pub const MANY: u64 = 10_000;

/// Every call blocks. A board that nobody has appended to is empty, and reading does not make it.
pub trait Board: Send {
    /// A record must stay well under 1 MB. After an error it may be there all the same.
    fn append(&mut self, record: &[u8]) -> Result<()>;

    /// Reads on to at least the end that the board had when this was called.
    fn catch_up(&mut self, each: &mut dyn FnMut(Bytes)) -> Result<()>;

    /// The next record, if one comes in time.
    fn next(&mut self, wait: Duration) -> Result<Option<Bytes>>;
}

/// A board of the embedded engine, which any number of processes may share.
pub fn in_files(data_dir: &std::path::Path, name: &str, keep: Keep) -> Result<Box<dyn Board>> {
    Ok(Box::new(files::Files::open(data_dir, name, keep)?))
}
