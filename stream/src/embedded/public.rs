//! A public topic as files, which another process may follow.
//!
//! Its records are first made durable in the commit log, so these files are synced only before
//! that log is deleted; what a crash takes from them is written again on replay. A frame is a
//! commit's number and its block of records.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;

use super::segment::{self, Frames, HEADER, Segment};
use super::{Retention, commit};
use crate::error::During;
use crate::{Error, Result};

const LARGEST_SEGMENT: u64 = 16 << 20;
/// Retention removes whole segments, so each spans only a share of it.
const SEGMENTS_PER_RETENTION: u32 = 8;
const LONGEST_TRIM_INTERVAL: Duration = Duration::from_secs(30);
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct PublicLog {
    dir: PathBuf,
    retention: Retention,
    segment: Segment,
    started_at: SystemTime,
    trimmed_at: Option<Instant>,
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
        Ok(Self { dir: dir.into(), retention, segment, started_at, trimmed_at: None, next })
    }

    pub fn append(&mut self, commit: u64, block: &[u8]) -> io::Result<()> {
        if commit < self.next {
            return Ok(());
        }
        let mut frame = [&[0; HEADER][..], &commit.to_le_bytes(), block].concat();
        if self.segment.end > 0 && self.segment.end + frame.len() as u64 > self.segment_bytes() {
            self.rotate()?;
            self.trim()?;
        }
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

    fn segment_bytes(&self) -> u64 {
        LARGEST_SEGMENT.min(self.retention.max_bytes / u64::from(SEGMENTS_PER_RETENTION))
    }

    pub fn needs_tending(&self) -> bool {
        self.trimmed_at.is_none_or(|at| at.elapsed() >= self.span().min(LONGEST_TRIM_INTERVAL))
    }

    fn span(&self) -> Duration {
        self.retention.max_age / SEGMENTS_PER_RETENTION
    }

    /// Applies retention now and then. On a full disk it still deletes, but starts no new file.
    pub fn tend(&mut self, disk_is_full: bool) -> io::Result<()> {
        if !self.needs_tending() {
            return Ok(());
        }
        if !disk_is_full && self.segment.end > 0 && age(self.started_at) > self.span() {
            self.rotate()?;
        }
        self.trim()
    }

    /// Deletes what is past retention, leaving room for the open segment to fill.
    fn trim(&mut self) -> io::Result<()> {
        let Retention { max_age, max_bytes } = self.retention;
        let mut kept = self.segment.end.max(self.segment_bytes());
        let segments = segment::list(&self.dir)?.into_iter().rev();
        for (_, path) in segments.filter(|(first, _)| *first < self.segment.first) {
            let metadata = fs::metadata(&path)?;
            kept += metadata.len();
            if kept > max_bytes || age(metadata.modified()?) > max_age {
                fs::remove_file(path)?;
            }
        }
        self.trimmed_at = Some(Instant::now());
        Ok(())
    }

    /// The only file that may hold unsynced records.
    pub fn unsynced(&self) -> io::Result<File> {
        self.segment.file.try_clone()
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

pub(super) fn follow(
    dir: &Path,
    span: crate::Span,
    mut each: impl FnMut(Option<Bytes>) -> ControlFlow<()>,
) -> Result<()> {
    let reading = format!("reading {}", dir.display());
    let list = || match segment::list(dir) {
        // A node that is starting for the first time has not made the topic yet.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.during(&reading),
    };
    let mut current = if span.from_start { None } else { list()?.pop() };
    let (mut offset, mut skipping) = (0, current.is_some());
    loop {
        // Listed before reading: if a later segment exists by now, this one is complete.
        let later = list()?.into_iter().find(|segment| Some(segment) > current.as_ref());
        if let Some((_, path)) = &current {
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
                for record in records.ok_or_else(|| damaged(path))? {
                    if each(Some(record)).is_break() {
                        return Ok(());
                    }
                }
            }
            // Only the very last frame may be incomplete, as it is being written.
            if (later.is_some() && !frames.rest.is_empty()) || frames.more_follow() {
                return Err(damaged(path));
            }
            (offset, skipping) = (frames.offset, false);
        }
        if later.is_some() {
            (current, offset) = (later, 0);
        } else if each(None).is_break() || !span.follow {
            return Ok(());
        } else {
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }
}

fn damaged(path: &Path) -> Error {
    Error::Fatal(format!(
        "{} is damaged; if restarting the node does not mend it, delete it to read on",
        path.display()
    ))
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
