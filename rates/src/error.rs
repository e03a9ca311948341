//! Why a desk did not do what it was asked.

use std::fmt::Display;

use cluster::books::Refusal;
use stream::Unanswered;

use crate::sheet::moment;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no such account, sheet or version.
    #[error("{0}")]
    Unknown(String),
    /// The file or the account's settings must change.
    #[error("{0}")]
    Unreadable(String),
    /// It does not fit what has happened since.
    #[error("{0}")]
    Conflict(String),
    /// Try again later.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn unreadable(file: &str, fault: impl Display) -> Self {
        Self::Unreadable(format!("{file} {fault}"))
    }
}

impl From<Unanswered> for Error {
    fn from(_: Unanswered) -> Self {
        Self::Unavailable("no node with the billing role answered; start one, or try again".into())
    }
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Repeated { version } => Self::Conflict(format!(
                "{refusal}; `smsluice rates rollback --to {version}` brings it back"
            )),
            Refusal::Older { than } => Self::Conflict(format!(
                "{refusal}, of {}; if it is in truth the newer, `touch` it and import it",
                moment(Some(than))
            )),
            Refusal::Unfit(unfit) => Self::Unreadable(unfit.fault),
            Refusal::NoVersion(why) => Self::Unknown(why),
            Refusal::Failed(error) => error.into(),
        }
    }
}
