//! A board whose records have names, and stay only until they are removed.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;

use super::files::{self, folder};
use crate::error::During;
use crate::{Error, Result, data_dir};

/// Is told a name, with its record, or with none if that was removed.
pub type Reader<'a> = &'a mut dyn FnMut(&str, Option<Bytes>);

/// Every call blocks. A name is letters, digits and `-`, and is never used twice.
pub trait Shelf: Send {
    /// Stores records durably, and returns their positions. Each must stay well under 1 MB. After
    /// an error, some may be there all the same.
    fn put(&mut self, records: &[(String, Vec<u8>)]) -> Result<Vec<u64>>;

    /// A removed record may linger. A shelf that is read this way cannot also be followed.
    fn get(&mut self, name: &str, position: u64) -> Result<Option<Bytes>>;

    /// Ignores names that are not there.
    fn remove(&mut self, names: &[String]) -> Result<()>;

    /// Reads all that is new. Every reader meets records in the same order.
    fn catch_up(&mut self, each: Reader) -> Result<()>;

    /// Reads what comes in time.
    fn follow(&mut self, wait: Duration, each: Reader) -> Result<()>;
}

/// A shelf of the embedded engine, which any number of processes may share.
pub fn shelf_in_files(data_dir: &Path, name: &str) -> Result<Box<dyn Shelf>> {
    if data_dir.join("format").exists() {
        data_dir::check_format(data_dir)?;
    }
    Ok(Box::new(Folder { dir: folder(data_dir).join(name), known: BTreeSet::new() }))
}

/// A position and a name.
type Entry = (u64, String);

/// One file for each record. Writers lock the folder, and so do those who list it.
struct Folder {
    dir: PathBuf,
    known: BTreeSet<Entry>,
}

impl Folder {
    fn path(&self, name: &str, position: u64) -> PathBuf {
        self.dir.join(format!("{position:010}-{name}"))
    }

    /// The entries stay as they are until the file is dropped.
    fn list(
        &self,
        lock: fn(&File) -> io::Result<()>,
    ) -> io::Result<(Option<File>, BTreeSet<Entry>)> {
        let locked = match File::open(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Default::default()),
            locked => locked?,
        };
        lock(&locked)?;
        let mut entries = BTreeSet::new();
        for file in fs::read_dir(&self.dir)? {
            let file = file?.file_name();
            let parts = file.to_str().and_then(|it| it.split_once('-'));
            entries.extend(parts.and_then(|(at, name)| Some((at.parse().ok()?, name.into()))));
        }
        Ok((Some(locked), entries))
    }

    fn write(&self, records: &[(String, Vec<u8>)]) -> io::Result<Vec<u64>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let (_locked, entries) = self.list(File::lock)?;
        let first = entries.last().map_or(0, |(last, _)| last + 1);
        for ((name, record), position) in records.iter().zip(first..) {
            files::draft(&self.dir, record)?.sync_all()?;
            fs::rename(self.dir.join(files::DRAFT), self.path(name, position))?;
        }
        files::sync_folders(&self.dir, first == 0)?;
        Ok((first..).take(records.len()).collect())
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        let (_locked, entries) = self.list(File::lock)?;
        let mut doomed = entries.iter().filter(|(_, name)| names.contains(name));
        doomed.try_for_each(|(position, name)| fs::remove_file(self.path(name, *position)))
    }
}

impl Shelf for Folder {
    fn put(&mut self, records: &[(String, Vec<u8>)]) -> Result<Vec<u64>> {
        self.write(records).during(format_args!("writing to {}", self.dir.display()))
    }

    fn get(&mut self, name: &str, position: u64) -> Result<Option<Bytes>> {
        let path = self.path(name, position);
        let file = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => Bytes::from(file.during(path.display())?),
        };
        match files::is_whole(&file) {
            true => Ok(Some(file.slice(files::HEAD..))),
            false => Err(Error::damaged(path.display())),
        }
    }

    fn remove(&mut self, names: &[String]) -> Result<()> {
        self.delete(names).during(format_args!("removing from {}", self.dir.display()))
    }

    fn catch_up(&mut self, each: Reader) -> Result<()> {
        let (_locked, entries) = self.list(File::lock_shared).during(self.dir.display())?;
        for entry in Vec::from_iter(entries.difference(&self.known).cloned()) {
            each(&entry.1, self.get(&entry.1, entry.0)?);
            self.known.insert(entry);
        }
        self.known.difference(&entries).for_each(|(_, name)| each(name, None));
        self.known = entries;
        Ok(())
    }

    fn follow(&mut self, wait: Duration, each: Reader) -> Result<()> {
        std::thread::sleep(wait);
        self.catch_up(each)
    }
}
