//! What a node remembers of its own file, in its data folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use catalogue::{Config, Key, Settings};
use prost::Message;
use stream::FORMAT;

const NAME: &str = "memo";

/// Without it a node takes an edit for a diverged file and says so. So a failure here is logged,
/// and stops nothing.
#[derive(Clone, PartialEq, Message)]
pub struct Memo {
    /// The file that the node runs with.
    #[prost(bytes, tag = "1")]
    file: Vec<u8>,
    /// The id of the version that the file was last seen to equal.
    #[prost(fixed64, optional, tag = "2")]
    pub in_step_with: Option<u64>,
    /// Those that the node last started with.
    #[prost(btree_map = "string, string", tag = "3")]
    pub settings: Settings,
    /// The fingerprint of the file as the node itself last read it. A command may read other secrets.
    #[prost(bytes, tag = "4")]
    pub(crate) last_read: Vec<u8>,
}

impl Memo {
    /// `None` if no node has run on this data folder.
    pub fn read(data_dir: &Path) -> Option<Self> {
        let path = data_dir.join(NAME);
        let memo = fs::read(&path).and_then(|bytes| match bytes.split_first() {
            Some((&FORMAT, memo)) => Ok(Self::decode(memo)?),
            _ => Err(ErrorKind::InvalidData.into()),
        });
        if let Err(error) = &memo
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("ignoring {}: {error}", path.display());
        }
        memo.ok()
    }

    /// `config` is what the node started with.
    pub(crate) fn new(config: &Config, key: &Key, read: &[u8], in_step_with: Option<u64>) -> Self {
        let (file, settings) = (identity(&config.path), config.draft.settings(key));
        Self { file, in_step_with, settings, last_read: read.into() }
    }

    pub fn is_about(&self, config: &Config) -> bool {
        self.file == identity(&config.path)
    }

    pub fn write(&self, data_dir: &Path) {
        if Self::read(data_dir).as_ref() == Some(self) {
            return;
        }
        // A command may be writing too.
        let draft = data_dir.join(format!("{NAME}.{}", std::process::id()));
        let write = || -> io::Result<()> {
            let mut file = File::create(&draft)?;
            file.write_all(&[vec![FORMAT], self.encode_to_vec()].concat())?;
            file.sync_all()?;
            fs::rename(&draft, data_dir.join(NAME))
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write {}: {error}", data_dir.join(NAME).display());
            // It may never have been made.
            fs::remove_file(draft).ok();
        }
    }
}

/// The last link is not followed, since deployment tools swap it to edit the file.
fn identity(file: &Path) -> Vec<u8> {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    let real = folder.zip(file.file_name()).map(|(folder, name)| folder.join(name));
    real.unwrap_or(file).as_os_str().as_bytes().into()
}
