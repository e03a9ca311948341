//! A board as a folder with one numbered file for each record.
//!
//! A writer renames a finished file into place under a lock, so readers need none, and never see
//! half a record.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::{Board, Keep, MANY};
use crate::data_dir::{self, EMBEDDED, sync_dir};
use crate::error::During;
use crate::{Error, FORMAT, Result};

pub(super) const DRAFT: &str = "draft";
/// The data format, and the checksum of the record that follows.
pub(super) const HEAD: usize = 5;
const RECENT: u64 = 8;
const POLL: Duration = Duration::from_millis(200);

/// Where the embedded engine's boards are.
pub fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join(EMBEDDED).join("boards")
}

/// For whoever has locked `dir`.
pub(super) fn draft(dir: &Path, record: &[u8]) -> io::Result<File> {
    let mut file = File::create(dir.join(DRAFT))?;
    file.write_all(&[&[FORMAT][..], &crc32fast::hash(record).to_be_bytes(), record].concat())?;
    Ok(file)
}

pub(super) fn is_whole(file: &[u8]) -> bool {
    let parts = file.split_at_checked(HEAD);
    parts.is_some_and(|(head, record)| head[1..] == crc32fast::hash(record).to_be_bytes())
}

/// The first record may have made every folder up to the data folder.
pub(super) fn sync_folders(dir: &Path, is_first: bool) -> io::Result<()> {
    let mut folders = dir.ancestors().take(if is_first { 4 } else { 1 });
    folders
        .try_for_each(|dir| sync_dir(if dir.as_os_str().is_empty() { Path::new(".") } else { dir }))
}

pub(super) struct Files {
    dir: PathBuf,
    keep: Keep,
    next: u64,
    /// How the last record began, if all are kept. Its checksum tells it from a successor.
    last: Option<[u8; 5]>,
}

impl Files {
    pub fn open(data_dir: &Path, name: &str, keep: Keep) -> Result<Self> {
        if data_dir.join("format").exists() {
            data_dir::check_format(data_dir)?;
        }
        Ok(Self { dir: folder(data_dir).join(name), keep, next: 0, last: None })
    }

    fn path(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{number:010}"))
    }

    /// The numbers of the records that are there, in order.
    fn list(&self) -> io::Result<Vec<u64>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut numbers = Vec::new();
        for entry in entries {
            numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn write(&self, record: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let lock = File::open(&self.dir)?;
        lock.lock()?;
        let numbers = self.list()?;
        let number = numbers.last().map_or(0, |last| last.saturating_add(1));
        let (file, draft) = (draft(&self.dir, record)?, self.dir.join(DRAFT));
        if self.keep == Keep::Recent {
            fs::rename(draft, self.path(number))?;
            let mut old = numbers.into_iter().filter(|old| number - old >= RECENT);
            return old.try_for_each(|old| fs::remove_file(self.path(old)));
        }
        file.sync_all()?;
        fs::rename(draft, self.path(number))?;
        let mut old =
            numbers.into_iter().filter(|it| self.keep == Keep::Many && number - it >= MANY);
        old.try_for_each(|old| fs::remove_file(self.path(old)))?;
        sync_folders(&self.dir, number == 0)
    }

    /// Otherwise we would wait for a number that a new board is far from.
    fn check_is_the_same(&self) -> Result<()> {
        let Some(last) = self.last else { return Ok(()) };
        let (path, mut head) = (self.path(self.next - 1), [0; 5]);
        match File::open(&path).and_then(|mut file| file.read_exact(&mut head)) {
            Ok(()) if head == last => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error).during(path.display()),
            _ => Err(Error::Interrupted(format!("{} was removed or replaced", self.dir.display()))),
        }
    }

    fn read_next(&mut self) -> Result<Option<Bytes>> {
        self.check_is_the_same()?;
        loop {
            if self.keep != Keep::All && !self.path(self.next).exists() {
                let kept = self.list().during(self.dir.display())?;
                let Some(next) = kept.into_iter().find(|it| *it >= self.next) else { break };
                self.next = next;
            }
            let path = self.path(self.next);
            let file = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => break,
                file => Bytes::from(file.during(path.display())?),
            };
            if let Some(format) = file.first().filter(|it| **it > FORMAT && self.keep == Keep::All)
            {
                return Err(Error::newer_format(path.display(), format));
            }
            let is_whole = is_whole(&file);
            // Recent records are not synced, so a power cut may tear them.
            if !is_whole && self.keep == Keep::All {
                return Err(Error::damaged(path.display()));
            }
            self.next = self.next.saturating_add(1);
            if is_whole {
                self.last = file.first_chunk().copied().filter(|_| self.keep == Keep::All);
                return Ok(Some(file.slice(HEAD..)));
            }
        }
        Ok(None)
    }
}

impl Board for Files {
    fn append(&mut self, record: &[u8]) -> Result<()> {
        self.write(record).during(format_args!("writing to {}", self.dir.display()))
    }

    fn catch_up(&mut self, each: &mut dyn FnMut(Bytes)) -> Result<()> {
        let last = self.list().during(self.dir.display())?.pop();
        while let Some(record) = self.read_next()? {
            each(record);
        }
        match self.keep == Keep::All && last.is_some_and(|last| last >= self.next) {
            true => Err(Error::damaged(self.dir.display())),
            false => Ok(()),
        }
    }

    fn next(&mut self, wait: Duration) -> Result<Option<Bytes>> {
        let deadline = Instant::now() + wait;
        loop {
            let (record, left) =
                (self.read_next()?, deadline.saturating_duration_since(Instant::now()));
            if record.is_some() || left.is_zero() {
                return Ok(record);
            }
            std::thread::sleep(left.min(POLL));
        }
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn open(dir: &TempDir, keep: Keep) -> Files {
        Files::open(dir.path(), "notices", keep).unwrap()
    }

    fn read(board: &mut Files) -> Result<Vec<Bytes>> {
        let mut records = Vec::new();
        board.catch_up(&mut |record| records.push(record)).map(|()| records)
    }

    #[test]
    fn racing_writers_lose_nothing_and_readers_agree_on_the_order() {
        let dir = TempDir::new().unwrap();
        let mut early = open(&dir, Keep::All);
        assert!(read(&mut early).unwrap().is_empty());
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let mut board = open(&dir, Keep::All);
                scope.spawn(move || (0..5).for_each(|n| board.append(&[writer, n]).unwrap()));
            }
        });
        let followed = Vec::from_iter(std::iter::from_fn(|| early.next(Duration::ZERO).unwrap()));
        assert_eq!(followed.len(), 20);
        assert_eq!(followed, read(&mut open(&dir, Keep::All)).unwrap());
    }

    #[test]
    fn an_altered_or_missing_record_is_damage() {
        let dir = TempDir::new().unwrap();
        let mut board = open(&dir, Keep::All);
        [b"one", b"two"].iter().for_each(|record| board.append(*record).unwrap());
        fs::write(board.path(0), [FORMAT, 0, 0, 0, 0, 1]).unwrap();
        assert!(matches!(read(&mut board), Err(Error::Fatal(_))));
        fs::remove_file(board.path(0)).unwrap();
        assert!(matches!(read(&mut board), Err(Error::Fatal(_))));
    }

    #[test]
    fn a_recent_board_stays_small_and_skips_torn_records() {
        let dir = TempDir::new().unwrap();
        let mut board = open(&dir, Keep::Recent);
        (0..30).for_each(|n| board.append(&[n]).unwrap());
        fs::write(board.path(28), []).unwrap();
        assert_eq!(read(&mut board).unwrap().concat(), [22, 23, 24, 25, 26, 27, 29]);
    }

    #[test]
    fn a_board_of_many_records_drops_those_too_far_back() {
        let dir = TempDir::new().unwrap();
        let mut board = open(&dir, Keep::Many);
        (0..3).for_each(|n| board.append(&[n]).unwrap());
        fs::rename(board.path(2), board.path(MANY - 1)).unwrap();
        board.append(&[3]).unwrap();
        assert_eq!(read(&mut board).unwrap().concat(), [1, 2, 3]);
    }

    #[test]
    fn a_reader_notices_that_the_board_was_begun_anew() {
        let dir = TempDir::new().unwrap();
        let mut board = open(&dir, Keep::All);
        board.append(b"old").unwrap();
        read(&mut board).unwrap();
        fs::remove_dir_all(folder(dir.path())).unwrap();
        assert!(board.next(Duration::ZERO).is_err());
        board.append(b"new").unwrap();
        assert!(board.next(Duration::ZERO).is_err());
    }
}
