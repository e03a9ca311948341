//! A folder on this machine. It may be a network mount, so its calls too can hang.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::error::{Fault, within};
use crate::{Facts, MOST_ENTRIES, STEP_TIME};

type Result<T> = std::result::Result<T, Fault>;

pub struct Folder {
    path: PathBuf,
    /// As the first check found it.
    inode: OnceLock<u64>,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), inode: OnceLock::new() }
    }

    pub fn inode(&self) -> u64 {
        self.inode.get().copied().unwrap_or_default()
    }

    pub async fn check(&self) -> Result<()> {
        let path = self.path.clone();
        let found = blocking(move || Ok(fs::metadata(path)?)).await?;
        match found.is_dir() && found.ino() == *self.inode.get_or_init(|| found.ino()) {
            true => Ok(()),
            false => Err(Fault::Missing),
        }
    }

    pub async fn list(&self) -> Result<Vec<(Vec<u8>, Facts)>> {
        let path = self.path.clone();
        blocking(move || {
            let mut files = Vec::new();
            for (seen, entry) in fs::read_dir(path)?.enumerate() {
                if seen == MOST_ENTRIES {
                    return Err(Fault::too_many_entries());
                }
                let entry = entry?;
                match fs::metadata(entry.path()) {
                    Ok(it) if it.is_file() => {
                        files.push((entry.file_name().into_vec(), facts(&it)))
                    }
                    Ok(_) => {}
                    // It has just been taken, or is a link that leads nowhere.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(_) if entry.file_type()?.is_symlink() => {}
                    Err(error) => return Err(error.into()),
                }
            }
            Ok(files)
        })
        .await
    }

    pub async fn stat(&self, name: &[u8]) -> Result<Facts> {
        let path = self.path_of(name);
        blocking(move || Ok(facts(&fs::metadata(path)?))).await
    }

    pub async fn read(&self, name: &[u8], limit: u64) -> Result<Vec<u8>> {
        let path = self.path_of(name);
        blocking(move || {
            let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
            if file.metadata()?.len() > limit {
                return Err(Fault::TooLarge);
            }
            // It may be growing.
            file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
            if bytes.len() as u64 > limit { Err(Fault::TooLarge) } else { Ok(bytes) }
        })
        .await
    }

    pub async fn create(&self, name: &[u8]) -> Result<File> {
        let path = self.path_of(name);
        let file = blocking(move || Ok(fs::File::create_new(path)?)).await?;
        Ok(File { file: Arc::new(file), path: self.path_of(name), folder: self.path.clone() })
    }

    pub async fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        let (from, to) = (self.path_of(from), self.path_of(to));
        blocking(move || match renameat_with(CWD, &from, CWD, &to, RenameFlags::NOREPLACE) {
            // NFS lacks the flag. A link and an unlink would show the file twice after a crash.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match fs::exists(&to)? {
                true => Err(Fault::Exists),
                false => Ok(fs::rename(from, to)?),
            },
            renamed => Ok(renamed.map_err(io::Error::from)?),
        })
        .await?;
        self.sync().await
    }

    pub async fn remove(&self, name: &[u8]) -> Result<()> {
        let path = self.path_of(name);
        blocking(move || Ok(fs::remove_file(path)?)).await
    }

    pub async fn sync(&self) -> Result<()> {
        let path = self.path.clone();
        blocking(move || sync_folder(&path)).await
    }

    fn path_of(&self, name: &[u8]) -> PathBuf {
        self.path.join(OsStr::from_bytes(name))
    }
}

pub struct File {
    file: Arc<fs::File>,
    path: PathBuf,
    folder: PathBuf,
}

impl File {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (file, bytes) = (self.file.clone(), bytes.to_vec());
        blocking(move || Ok((&*file).write_all(&bytes)?)).await
    }

    pub async fn finish(self) -> Result<()> {
        blocking(move || {
            self.file.sync_all()?;
            sync_folder(&self.folder)?;
            // Writes to a file that somebody has removed succeed.
            Ok(fs::metadata(self.path).map(drop)?)
        })
        .await
    }
}

fn sync_folder(path: &Path) -> Result<()> {
    match fs::File::open(path)?.sync_all() {
        // Some network file systems have nothing to sync.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        synced => Ok(synced?),
    }
}

fn facts(metadata: &Metadata) -> Facts {
    Facts { size: metadata.len(), modified: metadata.modified().ok() }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work);
    within(STEP_TIME, async { done.await.map_err(|error| Fault::Broken(error.to_string()))? }).await
}
