use std::fmt::Display;

use crate::FORMAT;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A disk or a broker failed. The engine starts again from what it last committed.
    #[error("{0}")]
    Interrupted(String),
    /// Only the operator can mend this, and the text says how. The engine stops.
    #[error("{0}")]
    Fatal(String),
}

impl Error {
    pub(crate) fn newer_format(what: impl Display, found: impl Display) -> Self {
        Self::Fatal(format!(
            "{what} has data format {found}, but this version reads only up to format {FORMAT}; \
             run the newer version that wrote it"
        ))
    }

    pub(crate) fn damaged(what: impl Display) -> Self {
        Self::Fatal(format!("{what} is damaged; restore the data from a backup"))
    }
}

pub(crate) trait During<T> {
    /// Turns a failure into an interruption that says what was going on.
    fn during(self, activity: impl Display) -> Result<T>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, activity: impl Display) -> Result<T> {
        self.map_err(|error| Error::Interrupted(format!("{activity}: {error}")))
    }
}
