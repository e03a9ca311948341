use std::io;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// After any but the first three, open a new session. The text is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is no file {0:?}")]
    NoSuchFile(String),
    #[error("there is already a file {0:?}")]
    Exists(String),
    #[error("{name:?} is larger than the limit of {limit} bytes")]
    TooLarge { name: String, limit: u64 },
    #[error("the folder {0} is missing; make it, or mend `folder`")]
    NoFolder(String),
    #[error(
        "the host key of {address} is not known. It showed the {algorithm} key {fingerprint}. \
         If its owner confirms that, add this line to the sftp table: \
         host_keys = [\"{fingerprint}\"]"
    )]
    UnknownHostKey { address: String, algorithm: String, fingerprint: String },
    #[error(
        "the host key of {address} has changed: it showed the {algorithm} key {fingerprint}, \
         which is not in host_keys. This may be another server, so no login was tried. \
         Ask its owner before you change host_keys"
    )]
    ChangedHostKey { address: String, algorithm: String, fingerprint: String },
    #[error("{0}")]
    Login(String),
    /// What was asked may have been done all the same.
    #[error("{0}")]
    Failed(String),
}

/// How one request went wrong, before it is known what it was for.
#[derive(Debug)]
pub(crate) enum Fault {
    Missing,
    Exists,
    TooLarge,
    /// The server said no, so the connection is sound.
    Refused(String),
    Broken(String),
}

impl Fault {
    pub fn too_many_entries() -> Self {
        Self::Refused(format!("it has more than {} entries", crate::MOST_ENTRIES))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::AlreadyExists => Self::Exists,
            _ => Self::Broken(error.to_string()),
        }
    }
}

pub(crate) async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| Fault::Broken(format!("no answer in {} s", time.as_secs()));
    tokio::time::timeout(time, work).await.map_err(late)?
}

/// A server's words, cut short and with nothing that a terminal would act on.
pub(crate) fn tame(words: &str) -> String {
    words.chars().take(200).flat_map(char::escape_debug).collect()
}
