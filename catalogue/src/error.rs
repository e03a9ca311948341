//! What we tell an operator about a configuration file.

use std::path::PathBuf;
use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{}: no such file; run `smsluice init` to write one, or name another with -c", .0.display())]
    Missing(PathBuf),
    #[error("{}: cannot be read as UTF-8 text: {reason}", file.display())]
    Unreadable { file: PathBuf, reason: io::Error },
    #[error("{0}")]
    Invalid(Remark),
}

/// An error or a warning, shown as `file:line: key: message`. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub file: PathBuf,
    /// From 1. `None` for something that the file leaves out.
    pub line: Option<usize>,
    /// Dotted, like `suppliers.carrier.window`. Empty for a line too broken to have a key.
    pub key: String,
    /// What is wrong, and the mend.
    pub message: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        write!(f, ": {}", self.message)
    }
}

pub(crate) type Result<T, E = ConfigError> = std::result::Result<T, E>;
