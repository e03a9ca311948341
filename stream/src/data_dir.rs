//! The node's folder: private to its user, locked to one process, and marked with its format.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::During;
use crate::{Error, FORMAT, Result};

pub(crate) const EMBEDDED: &str = "embedded";

pub struct DataDir {
    #[cfg_attr(test, allow(dead_code))] // Only the Kafka engine uses it.
    pub path: PathBuf,
    /// Stays the same across restarts.
    pub node: u64,
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |error: io::Error| {
            Error::Fatal(format!(
                "cannot use the data folder {}: {error}; set node.data_dir to a writable folder",
                path.display()
            ))
        };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Fatal(format!(
                "another process is using the data folder {}; stop it, or set node.data_dir",
                path.display()
            )),
            TryLockError::Error(error) => unusable(error),
        })?;

        write_once(path, "format", &FORMAT.to_string()).map_err(unusable)?;
        check_format(path)?;
        write_once(path, "node", &format!("{:016x}", fastrand::u64(..))).map_err(unusable)?;
        let node = fs::read_to_string(path.join("node")).map_err(unusable)?;
        let node = u64::from_str_radix(node.trim(), 16)
            .map_err(|_| Error::damaged(path.join("node").display()))?;
        Ok(Self { path: path.into(), node, _lock: lock })
    }
}

pub(crate) fn check_format(dir: &Path) -> Result<()> {
    let path = dir.join("format");
    let text = fs::read_to_string(&path).map_err(|error| {
        Error::Fatal(format!("cannot read {}: {error}; has a node run here?", path.display()))
    })?;
    match text.trim().parse::<u64>() {
        Ok(found) if found > FORMAT.into() => Err(Error::newer_format(dir.display(), found)),
        Ok(_) => Ok(()),
        Err(_) => Err(Error::damaged(path.display())),
    }
}

fn write_once(dir: &Path, name: &str, line: &str) -> io::Result<()> {
    if dir.join(name).try_exists()? {
        return Ok(());
    }
    let draft = dir.join(format!("{name}.new"));
    let mut file = File::create(&draft)?;
    writeln!(file, "{line}")?;
    file.sync_all()?;
    fs::rename(draft, dir.join(name))?;
    sync_dir(dir)?;
    sync_dir(&dir.join(".."))
}

pub(crate) fn free_bytes(dir: &Path) -> Result<u64> {
    let space = rustix::fs::statvfs(dir).during("measuring free disk space")?;
    Ok(space.f_bavail.saturating_mul(space.f_frsize))
}

/// Makes the names in a folder durable.
pub(crate) fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}
