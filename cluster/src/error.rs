pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A disk or a broker failed. Try again later.
    #[error("{0}")]
    Interrupted(String),
    /// Another version was published first. Decide anew against that one.
    #[error(
        "version {0} was published meanwhile, so this one was not; see `smsluice history {0}`, then try again"
    )]
    Overtaken(u64),
    /// Only the operator can mend this, and the text says how.
    #[error("{0}")]
    Fatal(String),
}

impl From<stream::Error> for Error {
    fn from(error: stream::Error) -> Self {
        match error {
            stream::Error::Interrupted(why) => Self::Interrupted(why),
            stream::Error::Fatal(why) => Self::Fatal(why),
        }
    }
}

impl From<catalogue::NoRandomness> for Error {
    fn from(error: catalogue::NoRandomness) -> Self {
        Self::Interrupted(error.to_string())
    }
}

/// Logs a failure that keeps coming only when its text changes.
#[derive(Default)]
pub(crate) struct Complaints(String);

impl Complaints {
    pub fn raise(&mut self, complaint: String) {
        if complaint != self.0 {
            tracing::warn!("{complaint}");
            self.0 = complaint;
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
