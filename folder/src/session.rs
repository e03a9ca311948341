//! What is the same for both kinds of folder: names, and what a failure means.

use std::collections::HashMap;

use catalogue::Folder;
use parking_lot::Mutex;

use crate::error::{Fault, within};
use crate::{Entry, Error, Facts, Result, TRANSFER_TIME, local, sftp};

/// An open folder. Dropping it closes any connection.
pub struct Session {
    folder: String,
    kind: Kind,
    /// The listed names that are not UTF-8, by how they were shown.
    odd_names: Mutex<HashMap<String, Vec<u8>>>,
}

enum Kind {
    Local(local::Folder),
    Sftp(Box<sftp::Folder>),
}

macro_rules! either {
    ($kind:expr, $it:ident => $call:expr) => {
        match $kind {
            Kind::Local($it) => $call.await,
            Kind::Sftp($it) => $call.await,
        }
    };
}

impl Session {
    /// Logs in, if there is a server, and checks that the folder is there.
    pub async fn open(settings: &Folder) -> Result<Self> {
        let kind = match settings {
            Folder::Local(path) => Kind::Local(local::Folder::new(path)),
            Folder::Sftp(server) => Kind::Sftp(Box::new(sftp::Folder::connect(server).await?)),
        };
        let session = Self { folder: settings.to_string(), kind, odd_names: Mutex::default() };
        session.check().await?;
        Ok(session)
    }

    /// Differs between two folders, even if they are local and have one path: on the disks of two
    /// nodes, or with and without what should be mounted there.
    pub fn identity(&self) -> String {
        match &self.kind {
            Kind::Local(local) => format!("{} (inode {})", self.folder, local.inode()),
            Kind::Sftp(_) => self.folder.clone(),
        }
    }

    /// Its files, in order of name.
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let listed = either!(&self.kind, it => within(TRANSFER_TIME, it.list()));
        let listed = listed.map_err(|fault| self.of_folder("list", fault))?;
        let mut odd_names = self.odd_names.lock();
        odd_names.clear();
        let mut entries = Vec::new();
        for (bytes, Facts { size, modified }) in listed {
            let name = String::from_utf8_lossy(&bytes).into_owned();
            if name.as_bytes() != bytes {
                odd_names.insert(name.clone(), bytes);
            }
            entries.extend(is_name(&name).then_some(Entry { name, size, modified }));
        }
        entries.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    /// `None` only if the folder is there and says that it has no such file.
    pub async fn stat(&self, name: &str) -> Result<Option<Entry>> {
        let bytes = self.bytes_of(name)?;
        let facts = either!(&self.kind, it => it.stat(&bytes));
        match self.explain("look for", name, facts).await {
            Ok(Facts { size, modified }) => Ok(Some(Entry { name: name.into(), size, modified })),
            Err(Error::NoSuchFile(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A whole file of at most `limit` bytes.
    pub async fn read(&self, name: &str, limit: u64) -> Result<Vec<u8>> {
        let bytes = self.bytes_of(name)?;
        match either!(&self.kind, it => within(TRANSFER_TIME, it.read(&bytes, limit))) {
            Err(Fault::TooLarge) => Err(Error::TooLarge { name: name.into(), limit }),
            read => self.explain("read", name, read).await,
        }
    }

    /// Starts a file that does not exist yet.
    pub async fn create(&self, name: &str) -> Result<Upload<'_>> {
        let bytes = self.bytes_of(name)?;
        let file = match &self.kind {
            Kind::Local(it) => it.create(&bytes).await.map(File::Local),
            Kind::Sftp(it) => it.create(&bytes).await.map(File::Sftp),
        };
        let file = self.explain("create", name, file).await?;
        Ok(Upload { session: self, name: name.into(), file })
    }

    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (old, new) = (self.bytes_of(from)?, self.bytes_of(to)?);
        match either!(&self.kind, it => it.rename(&old, &new)) {
            Err(Fault::Exists) => Err(Error::Exists(to.into())),
            renamed => self.explain("rename", from, renamed).await,
        }
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        let bytes = self.bytes_of(name)?;
        let removed = either!(&self.kind, it => it.remove(&bytes));
        self.explain("remove", name, removed).await
    }

    /// Makes lasting what a process that died may have done in a local folder. SFTP has no way to.
    pub async fn sync(&self) -> Result<()> {
        let Kind::Local(local) = &self.kind else { return Ok(()) };
        local.sync().await.map_err(|fault| self.of_folder("sync", fault))
    }

    async fn check(&self) -> Result<()> {
        either!(&self.kind, it => it.check()).map_err(|fault| self.of_folder("open", fault))
    }

    fn bytes_of(&self, name: &str) -> Result<Vec<u8>> {
        match is_name(name) {
            true => Ok(self.odd_names.lock().get(name).cloned().unwrap_or_else(|| name.into())),
            false => Err(Error::Failed(format!("{name:?} cannot be the name of a file"))),
        }
    }

    async fn explain<T>(&self, action: &str, name: &str, result: Result<T, Fault>) -> Result<T> {
        let fault = match result {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        Err(match fault {
            // The SFTP library keeps no such name as it is.
            Fault::Missing if name.contains(char::REPLACEMENT_CHARACTER) => {
                Error::Failed(format!("cannot {action} {name:?}: its name is not UTF-8; rename it"))
            }
            // A folder that has gone gives the same answer for every file.
            Fault::Missing => self.check().await.err().unwrap_or(Error::NoSuchFile(name.into())),
            Fault::Exists => Error::Exists(name.into()),
            fault => self.of_folder(&format!("{action} {name:?} in"), fault),
        })
    }

    fn of_folder(&self, action: &str, fault: Fault) -> Error {
        let why = match fault {
            Fault::Missing => return Error::NoFolder(self.folder.clone()),
            Fault::Exists => "it exists".into(),
            Fault::TooLarge => "it is too large".into(),
            Fault::Refused(why) | Fault::Broken(why) => why,
        };
        Error::Failed(format!("cannot {action} {}: {why}", self.folder))
    }
}

fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
}

/// A file being written. If it is dropped unfinished, some of it stays in the folder.
pub struct Upload<'a> {
    session: &'a Session,
    name: String,
    file: File<'a>,
}

enum File<'a> {
    Local(local::File),
    Sftp(sftp::File<'a>),
}

impl Upload<'_> {
    /// A failure may show only in a later call.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.file {
            File::Local(file) => file.write(bytes).await,
            File::Sftp(file) => file.write(bytes).await,
        };
        self.session.explain("write", &self.name, written).await
    }

    /// Succeeds only if the whole file is there, and is as safe as the folder can make it.
    pub async fn finish(self) -> Result<()> {
        let finished = match self.file {
            File::Local(file) => file.finish().await,
            File::Sftp(file) => file.finish().await,
        };
        self.session.explain("finish", &self.name, finished).await
    }
}
