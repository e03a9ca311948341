//! A public topic as files, which another process may follow.
//!
//! Its records are first made durable in the commit log, so these files are synced only before
//! that log is deleted; what a crash takes from them is written again on replay. A frame is a
//! commit's number and its block of records.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::segment::{self, Frames, HEADER, Segment};
use super::{Retention, commit};
use crate::error::During;
use crate::{Error, Result};

const LARGEST_SEGMENT: u64 = 16 << 20;
/// Retention removes whole segments, so each spans only a share of it.
const SEGMENTS_PER_RETENTION: u32 = 8;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct PublicLog {
    dir: PathBuf,
    retention: Retention,
    segment: Segment,
    started_at: SystemTime,
    /// Commits before this one are already here.
    next: u64,
}

impl PublicLog {
    pub fn open(dir: &Path, retention: Retention) -> io::Result<Self> {
        segment::create_dir(dir)?;
        let (mut first, mut end, mut next, mut started_at) = (0, 0, 0, SystemTime::now());
        if let Some((number, path)) = segment::list(dir)?.pop() {
            let bytes = fs::read(&path)?;
            let mut frames = Frames { rest: &bytes, offset: 0 };
            let last = frames.by_ref().last().and_then(|frame| frame.first_chunk());
            next = last.map_or(number, |last| u64::from_le_bytes(*last) + 1);
            (first, end, started_at) = (number, frames.offset, fs::metadata(path)?.modified()?);
        }
        let segment = Segment::open(dir, first, end)?;
        Ok(Self { dir: dir.into(), retention, segment, started_at, next })
    }

    pub fn append(&mut self, commit: u64, block: &[u8]) -> io::Result<()> {
        if commit < self.next {
            return Ok(());
        }
        let largest = self.retention.max_bytes / u64::from(SEGMENTS_PER_RETENTION);
        if self.segment.end > largest.min(LARGEST_SEGMENT) {
            self.rotate()?;
            self.trim()?;
        }
        let mut frame = [&[0; HEADER][..], &commit.to_le_bytes(), block].concat();
        self.segment.append(&mut frame, false)?;
        self.next = commit + 1;
        Ok(())
    }

    fn rotate(&mut self) -> io::Result<()> {
        self.segment.file.sync_data()?;
        self.segment = Segment::open(&self.dir, self.next, 0)?;
        self.started_at = SystemTime::now();
        Ok(())
    }

    /// Deletes what is past retention.
    pub fn trim(&mut self) -> io::Result<()> {
        let age = |time: SystemTime| time.elapsed().unwrap_or_default();
        let Retention { max_age, max_bytes } = self.retention;
        if self.segment.end > 0 && age(self.started_at) > max_age / SEGMENTS_PER_RETENTION {
            self.rotate()?;
        }
        let mut kept = 0;
        for (first, path) in segment::list(&self.dir)?.into_iter().rev() {
            let metadata = fs::metadata(&path)?;
            kept += metadata.len();
            let past = kept > max_bytes || age(metadata.modified()?) > max_age;
            if past && first != self.segment.first {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// The only file that may hold unsynced records.
    pub fn unsynced(&self) -> io::Result<File> {
        self.segment.file.try_clone()
    }
}

pub(super) fn follow(
    dir: &Path,
    span: crate::Span,
    mut each: impl FnMut(Option<Bytes>) -> ControlFlow<()>,
) -> Result<()> {
    let reading = format!("reading {}", dir.display());
    let segments = segment::list(dir).during(&reading)?;
    let mut current = match span.from_start {
        true => segments.into_iter().next(),
        false => segments.into_iter().next_back(),
    };
    let mut offset = 0;
    let mut skipping = !span.from_start;
    while let Some((first, path)) = &current {
        // Listed before reading: if a later segment exists by now, this one is complete.
        let later = segment::list(dir).during(&reading)?.into_iter().find(|(n, _)| n > first);
        let bytes = match read_from(path, offset) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                tracing::warn!("retention removed records before they were read");
                Vec::new()
            }
            bytes => bytes.during(&reading)?,
        };
        let mut frames = Frames { rest: &bytes, offset };
        for frame in frames.by_ref().filter(|_| !skipping) {
            let records = frame.get(size_of::<u64>()..).and_then(commit::published);
            for record in records.ok_or_else(|| Error::damaged(path.display()))? {
                if each(Some(record)).is_break() {
                    return Ok(());
                }
            }
        }
        (offset, skipping) = (frames.offset, false);
        if later.is_some() {
            (current, offset) = (later, 0);
        } else if each(None).is_break() || !span.follow {
            break;
        } else {
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }
    Ok(())
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
