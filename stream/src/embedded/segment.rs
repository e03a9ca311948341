//! Files of checksummed frames, each file named after the first commit that it may hold.
//!
//! A frame is its length, a checksum of its offset and length, a checksum of its payload, and the
//! payload. With the offset in the checksum, a frame quoted inside a payload is never taken for one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::data_dir::sync_dir;

pub(super) const HEADER: usize = 12;

/// The segments in a folder, oldest first.
pub(super) fn list(dir: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".log"));
        if let Some(first) = name.and_then(|name| name.parse().ok()) {
            segments.push((first, path));
        }
    }
    segments.sort();
    Ok(segments)
}

/// Creates a folder whose parent exists, durably.
pub(super) fn create_dir(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    sync_dir(&dir.join(".."))
}

/// The whole frames at the start of some bytes that were read from `offset` in their file.
pub(super) struct Frames<'a> {
    pub rest: &'a [u8],
    pub offset: u64,
}

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (header, rest) = self.rest.split_first_chunk::<HEADER>()?;
        let field = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
        let length = field(0);
        if length == 0 || field(1) != header_checksum(self.offset, length) {
            return None;
        }
        let (payload, rest) = rest.split_at_checked(length as usize)?;
        if field(2) != crc32fast::hash(payload) {
            return None;
        }
        self.offset += (HEADER + payload.len()) as u64;
        self.rest = rest;
        Some(payload)
    }
}

impl Frames<'_> {
    /// Whether a whole frame lies anywhere past the point at which reading stopped.
    pub fn more_follow(&self) -> bool {
        let written = self.rest.iter().rposition(|byte| *byte != 0).unwrap_or(0);
        (1..written).any(|skip| {
            Frames { rest: &self.rest[skip..], offset: self.offset + skip as u64 }.next().is_some()
        })
    }
}

fn header_checksum(offset: u64, length: u32) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&offset.to_le_bytes());
    hasher.update(&length.to_le_bytes());
    hasher.finalize()
}

/// The segment being written.
pub(super) struct Segment {
    pub file: File,
    pub first: u64,
    pub end: u64,
}

impl Segment {
    /// Opens or creates a segment, and cuts off all that lies past `end`.
    pub fn open(dir: &Path, first: u64, end: u64) -> io::Result<Self> {
        let path = dir.join(format!("{first:020}.log"));
        let file = File::options().create(true).write(true).truncate(false).open(path)?;
        file.set_len(end)?;
        file.sync_all()?;
        sync_dir(dir)?;
        Ok(Self { file, first, end })
    }

    /// Writes a frame whose first `HEADER` bytes were left free. If this fails the end stays where
    /// it was, so that the same frame can be written again.
    pub fn append(&mut self, frame: &mut [u8], sync: bool) -> io::Result<()> {
        let (header, payload) = frame.split_at_mut(HEADER);
        let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
        let fields = [length, header_checksum(self.end, length), crc32fast::hash(payload)];
        header.copy_from_slice(fields.map(u32::to_le_bytes).as_flattened());
        self.file.write_all_at(frame, self.end)?;
        if sync {
            self.file.sync_data()?;
        }
        self.end += frame.len() as u64;
        Ok(())
    }
}
