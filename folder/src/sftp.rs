//! A folder on an SFTP server.
//!
//! It makes each request itself, so that no answer to a write, a sync or a close goes unread.
//! The library gives every request its deadline.

use std::collections::VecDeque;

use catalogue::Sftp;
use futures_util::future::join_all;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::client::rawsession::PendingWrite;
use russh_sftp::client::{Config, RawSftpSession};
use russh_sftp::extensions::{FSYNC, POSIX_RENAME};
use russh_sftp::protocol::{FileAttributes, OpenFlags, SftpHandle, StatusCode};

use crate::error::{Fault, tame};
use crate::ssh::Connection;
use crate::{Error, Facts, MOST_ENTRIES, STEP_TIME};

type Result<T> = std::result::Result<T, Fault>;

/// Every server takes a packet that has this much data.
const BLOCK_BYTES: usize = 32_000;
/// Reads or writes in flight.
const WINDOW: usize = 32;

pub struct Folder {
    sftp: RawSftpSession,
    path: String,
    can_sync: bool,
    has_posix_rename: bool,
    _connection: Connection,
}

impl Folder {
    pub async fn connect(server: &Sftp) -> crate::Result<Self> {
        let (connection, channel) = Connection::open(server).await?;
        let config = Config { request_timeout_secs: STEP_TIME.as_secs(), ..Config::default() };
        let sftp = RawSftpSession::new_with_config(channel.into_stream(), config);
        let version = sftp.init().await.map_err(|error| {
            let why = tame(&error.to_string());
            Error::Failed(format!(
                "{} took the login, but does not speak SFTP: {why}",
                server.address
            ))
        })?;
        Ok(Self {
            sftp,
            path: server.path.clone(),
            can_sync: version.extensions.contains_key(FSYNC),
            has_posix_rename: version.extensions.contains_key(POSIX_RENAME),
            _connection: connection,
        })
    }

    pub async fn check(&self) -> Result<()> {
        let found = self.sftp.stat(&self.path).await?.attrs;
        if found.is_regular() { Err(Fault::Missing) } else { Ok(()) }
    }

    pub async fn list(&self) -> Result<Vec<(Vec<u8>, Facts)>> {
        let handle = self.sftp.opendir(&self.path).await?.handle;
        let listed = self.entries(&handle).await;
        self.close_after(handle, listed).await
    }

    async fn entries(&self, handle: &SftpHandle) -> Result<Vec<(Vec<u8>, Facts)>> {
        let (mut files, mut seen) = (Vec::new(), 0);
        while let Some(batch) = until_end(self.sftp.readdir(handle.clone()).await)? {
            seen += batch.files.len().max(1);
            // Two are `.` and `..`.
            if seen > MOST_ENTRIES + 2 {
                return Err(Fault::too_many_entries());
            }
            for file in batch.files {
                let (name, mut attributes) = (file.filename.into_bytes(), file.attrs);
                if attributes.is_symlink() || attributes.size.is_none() {
                    attributes = match self.sftp.stat(self.path_of(&name)).await {
                        Ok(target) => target.attrs,
                        Err(SftpError::Status(_)) => continue,
                        Err(error) => return Err(error.into()),
                    };
                }
                if is_file(&attributes) {
                    files.push((name, facts(&attributes)));
                }
            }
        }
        Ok(files)
    }

    pub async fn stat(&self, name: &[u8]) -> Result<Facts> {
        Ok(facts(&self.sftp.stat(self.path_of(name)).await?.attrs))
    }

    pub async fn read(&self, name: &[u8], limit: u64) -> Result<Vec<u8>> {
        if self.stat(name).await?.size > limit {
            return Err(Fault::TooLarge);
        }
        let handle = self.open(name, OpenFlags::READ).await?;
        let read = self.contents(&handle, limit).await;
        self.close_after(handle, read).await
    }

    async fn contents(&self, handle: &SftpHandle, limit: u64) -> Result<Vec<u8>> {
        let (mut bytes, mut block) = (Vec::new(), BLOCK_BYTES);
        loop {
            let offsets = (0..WINDOW).map(|index| (bytes.len() + index * block) as u64);
            let reads = offsets.map(|offset| self.sftp.read(handle.clone(), offset, block as u32));
            for answer in join_all(Vec::from_iter(reads)).await {
                let Some(answer) = until_end(answer)? else { return Ok(bytes) };
                if answer.data.is_empty() || answer.data.len() > block {
                    return Err(Fault::Broken("the server's answer to a read is wrong".into()));
                }
                bytes.extend_from_slice(&answer.data);
                if bytes.len() as u64 > limit {
                    return Err(Fault::TooLarge);
                }
                // A server may give less than was asked, which puts the later reads out of step.
                if answer.data.len() < block {
                    block = answer.data.len();
                    break;
                }
            }
        }
    }

    pub async fn create(&self, name: &[u8]) -> Result<File<'_>> {
        let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::EXCLUDE;
        let handle = match self.open(name, flags).await {
            // The protocol has no code for it.
            Err(Fault::Refused(_)) if self.stat(name).await.is_ok() => return Err(Fault::Exists),
            opened => opened?,
        };
        Ok(File { folder: self, name: name.into(), handle, size: 0, writes: VecDeque::new() })
    }

    /// OpenSSH's plain rename is a link and an unlink, between which the file has both names, and
    /// could be renamed a second time. Its POSIX rename is one step, but replaces a file, as the
    /// plain one does on some other servers.
    pub async fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        let is_free = match self.stat(to).await {
            Ok(_) => return Err(Fault::Exists),
            Err(Fault::Missing) => true,
            Err(Fault::Refused(_)) => false,
            Err(fault) => return Err(fault),
        };
        let (from, to) = (self.path_of(from), self.path_of(to));
        if is_free && self.has_posix_rename {
            match self.sftp.posix_rename(&from, &to).await {
                Err(error) if is_unsupported(&error) => {}
                renamed => return Ok(renamed.map(drop)?),
            }
        }
        Ok(self.sftp.rename(from, to).await.map(drop)?)
    }

    pub async fn remove(&self, name: &[u8]) -> Result<()> {
        Ok(self.sftp.remove(self.path_of(name)).await.map(drop)?)
    }

    async fn open(&self, name: &[u8], flags: OpenFlags) -> Result<SftpHandle> {
        Ok(self.sftp.open(self.path_of(name), flags, FileAttributes::empty()).await?.handle)
    }

    async fn close_after<T>(&self, handle: SftpHandle, result: Result<T>) -> Result<T> {
        if let Err(Fault::Broken(_)) = result {
            return result;
        }
        let closed = self.sftp.close(handle).await;
        result.and_then(|value| Ok(closed.map(|_| value)?))
    }

    fn path_of(&self, name: &[u8]) -> String {
        format!("{}/{}", self.path.trim_end_matches('/'), String::from_utf8_lossy(name))
    }
}

pub struct File<'a> {
    folder: &'a Folder,
    name: Vec<u8>,
    handle: SftpHandle,
    size: u64,
    writes: VecDeque<PendingWrite>,
}

impl File<'_> {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        for block in bytes.chunks(BLOCK_BYTES) {
            self.await_writes(WINDOW - 1).await?;
            let write = self.folder.sftp.write_nowait(self.handle.as_bytes(), self.size, block)?;
            self.writes.push_back(write);
            self.size += block.len() as u64;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        self.await_writes(0).await?;
        let Folder { sftp, can_sync, .. } = self.folder;
        if *can_sync {
            match sftp.fsync(self.handle.clone()).await {
                Err(error) if !is_unsupported(&error) => return Err(error.into()),
                _ => {}
            }
        }
        // Some servers store a file only now.
        sftp.close(self.handle).await?;
        match sftp.stat(self.folder.path_of(&self.name)).await?.attrs.size {
            Some(size) if size != self.size => {
                Err(Fault::Refused(format!("the server has {size} of its {} bytes", self.size)))
            }
            _ => Ok(()),
        }
    }

    async fn await_writes(&mut self, left: usize) -> Result<()> {
        while self.writes.len() > left
            && let Some(write) = self.writes.pop_front()
        {
            write.await?;
        }
        Ok(())
    }
}

impl From<SftpError> for Fault {
    fn from(error: SftpError) -> Self {
        match error {
            SftpError::Status(status) => match (status.status_code, tame(&status.error_message)) {
                (StatusCode::NoSuchFile, _) => Self::Missing,
                (code, words) if words.is_empty() || words == code.to_string() => {
                    Self::Refused(format!("the server says \"{code}\""))
                }
                (code, words) => Self::Refused(format!("the server says \"{code}: {words}\"")),
            },
            SftpError::Timeout => Self::Broken(format!("no answer in {} s", STEP_TIME.as_secs())),
            error => Self::Broken(format!("the connection broke ({})", tame(&error.to_string()))),
        }
    }
}

fn until_end<T>(answer: std::result::Result<T, SftpError>) -> Result<Option<T>> {
    match answer {
        Err(SftpError::Status(status)) if status.status_code == StatusCode::Eof => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

/// A server may announce an extension that its administrator has forbidden.
fn is_unsupported(error: &SftpError) -> bool {
    matches!(error, SftpError::Status(status)
        if matches!(status.status_code, StatusCode::OpUnsupported | StatusCode::PermissionDenied))
}

/// Some servers give no type.
fn is_file(attributes: &FileAttributes) -> bool {
    attributes.is_regular() || attributes.permissions.is_none_or(|mode| mode >> 12 == 0)
}

fn facts(attributes: &FileAttributes) -> Facts {
    Facts { size: attributes.len(), modified: attributes.modified().ok() }
}
