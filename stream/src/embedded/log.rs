//! The commit log: one frame and one sync for each commit, back to the last checkpoint.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use super::segment::{self, Frames, Segment};
use crate::error::During;
use crate::{Error, Result};

/// Space taken ahead of the end. A commit that would not fit is then refused before it is begun,
/// and work that is already under way can still be recorded on a full disk.
const RESERVE: u64 = 8 << 20;

pub(super) struct Log {
    dir: PathBuf,
    segment: Segment,
    reserved: u64,
    next: u64,
}

impl Log {
    /// Hands each commit and its number to `replay`, and cuts off a torn last one.
    pub fn open(dir: &Path, mut replay: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<Self> {
        let opening = format!("opening {}", dir.display());
        segment::create_dir(dir).during(&opening)?;
        let segments = segment::list(dir).during(&opening)?;
        let mut next = segments.first().map_or(1, |(first, _)| *first);
        let mut last = (next, 0);
        for (first, path) in segments {
            if first != next {
                return Err(Error::damaged(format!("the log before {}", path.display())));
            }
            let bytes = fs::read(&path).during(&opening)?;
            let mut frames = Frames { rest: &bytes, offset: 0 };
            for commit in frames.by_ref() {
                replay(next, commit)?;
                next += 1;
            }
            // Each commit is synced before the next is written, so only the last can be torn.
            if frames.more_follow() {
                return Err(Error::damaged(path.display()));
            }
            last = (first, frames.offset);
        }
        let segment = Segment::open(dir, last.0, last.1).during(&opening)?;
        Ok(Self { dir: dir.into(), reserved: segment.end, segment, next })
    }

    /// Makes sure of room for the next commit.
    pub fn reserve(&mut self) -> io::Result<()> {
        let end = self.segment.end;
        if self.reserved < end + RESERVE {
            match fallocate(&self.segment.file, FallocateFlags::empty(), end, 2 * RESERVE) {
                // Some file systems cannot promise space. There, the free-space floor must do.
                Ok(()) | Err(Errno::OPNOTSUPP) => self.reserved = end + 2 * RESERVE,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Writes and syncs a frame, and returns the commit's number.
    pub fn append(&mut self, frame: &mut [u8]) -> io::Result<u64> {
        self.segment.append(frame, true)?;
        self.next += 1;
        Ok(self.next - 1)
    }

    pub fn bytes(&self) -> u64 {
        self.segment.end
    }

    /// Starts a new segment. The result deletes the old ones, once a checkpoint covers them.
    pub fn rotate(&mut self) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
        if self.segment.end > 0 {
            self.segment.file.set_len(self.segment.end)?;
            self.segment = Segment::open(&self.dir, self.next, 0)?;
            self.reserved = 0;
        }
        let (dir, kept) = (self.dir.clone(), self.segment.first);
        Ok(move || {
            for (_, path) in segment::list(&dir)?.iter().filter(|(first, _)| *first < kept) {
                fs::remove_file(path)?;
                // One by one, so that a power cut leaves no gap.
                crate::data_dir::sync_dir(&dir)?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMITS: [&[u8]; 3] = [b"first", b"the second commit", b"and a third"];

    fn append(log: &mut Log, commit: &[u8]) {
        log.append(&mut [&[0; segment::HEADER], commit].concat()).unwrap();
    }

    fn read(dir: &Path) -> Result<(Log, Vec<Vec<u8>>)> {
        let mut commits = Vec::new();
        let log = Log::open(dir, |_, commit| {
            commits.push(commit.to_vec());
            Ok(())
        })?;
        Ok((log, commits))
    }

    fn written() -> (tempfile::TempDir, PathBuf, Vec<u8>, usize) {
        let dir = tempfile::tempdir().unwrap();
        let (mut log, _) = read(dir.path()).unwrap();
        COMMITS.iter().for_each(|commit| append(&mut log, commit));
        let path = segment::list(dir.path()).unwrap().remove(0).1;
        let bytes = fs::read(&path).unwrap();
        let last_starts = bytes.len() - segment::HEADER - COMMITS[2].len();
        (dir, path, bytes, last_starts)
    }

    #[test]
    fn a_write_torn_at_any_byte_loses_only_itself_and_the_log_goes_on() {
        let (dir, path, bytes, last_starts) = written();
        for cut in last_starts..bytes.len() {
            let zeros = |count: usize| vec![0; count];
            let short = bytes[..cut].to_vec();
            let reserved = [&bytes[..cut], &zeros(100)].concat();
            let tail_only =
                [&bytes[..last_starts], &zeros(cut + 1 - last_starts), &bytes[cut + 1..]].concat();
            for torn in [short, reserved, tail_only] {
                fs::write(&path, torn).unwrap();
                let (mut log, commits) = read(dir.path()).unwrap();
                assert_eq!(commits, COMMITS[..2], "cut at {cut}");
                append(&mut log, b"next");
                assert_eq!(read(dir.path()).unwrap().1, [COMMITS[0], COMMITS[1], b"next"]);
            }
        }
    }

    #[test]
    fn damage_before_the_last_commit_is_reported_and_nothing_is_cut() {
        let (dir, path, bytes, last_starts) = written();
        for at in 0..last_starts {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            fs::write(&path, &damaged).unwrap();
            assert!(matches!(read(dir.path()), Err(Error::Fatal(_))), "byte {at}");
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
    }

    #[test]
    fn a_missing_segment_is_reported() {
        let dir = tempfile::tempdir().unwrap();
        let (mut log, _) = read(dir.path()).unwrap();
        for commit in COMMITS {
            append(&mut log, commit);
            drop(log.rotate().unwrap());
        }
        fs::remove_file(&segment::list(dir.path()).unwrap()[1].1).unwrap();
        assert!(matches!(read(dir.path()), Err(Error::Fatal(_))));
    }

    #[test]
    fn commit_numbers_go_on_after_old_segments_are_deleted() {
        let dir = tempfile::tempdir().unwrap();
        let (mut log, _) = read(dir.path()).unwrap();
        COMMITS.iter().for_each(|commit| append(&mut log, commit));
        log.rotate().unwrap()().unwrap();
        let (log, commits) = read(dir.path()).unwrap();
        assert_eq!((log.next, commits.len()), (4, 0));
    }
}
