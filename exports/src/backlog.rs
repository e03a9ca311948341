//! An export's waiting records: files, which are runs of compressed blocks.
//!
//! A slow gateway commits single records. Those wait as *scraps*, a row for each commit, until
//! they fill a block. Memory holds only them.

use std::time::Duration;

use catalogue::Export;
use proto::bills::entries;
use proto::exports::{Entries, File, Job as Row, Positions};
use stream::{Context, Error, Record, Result, Table, Timestamp};

use crate::csv::HEADER;

const FILES: Table<File> = Table::new(1);
const BLOCKS: Table<Entries> = Table::new(2);
/// Numbered from 0, without gaps.
const SCRAPS: Table<Entries> = Table::new(3);

/// Before compression.
const BLOCK_BYTES: usize = 64 << 10;
/// Rows removed in one commit.
const SWEEP_ROWS: u64 = 2048;
const DAY_MILLIS: u64 = Duration::from_hours(24).as_millis() as u64;

/// Its counts are in the job's row, which the caller stores.
pub struct Backlog {
    export: String,
    /// The open file's entries that are in no block yet.
    loose: Vec<u8>,
    /// How many bytes of those are in scraps.
    stored: usize,
}

impl Backlog {
    pub fn load(export: &str, row: &Row, cx: &Context) -> Result<Self> {
        let mut backlog = Self { export: export.into(), loose: Vec::new(), stored: 0 };
        for position in 0..row.scraps {
            let scrap = backlog.get(&SCRAPS, position.into(), cx)?;
            backlog.loose.extend_from_slice(&scrap.bytes);
        }
        backlog.stored = backlog.loose.len();
        Ok(backlog)
    }

    pub fn add(
        &mut self,
        new: &[u8],
        max_size: u64,
        row: &mut Row,
        cx: &mut Context,
    ) -> Result<()> {
        for entry in entries(new) {
            let entry = entry.ok_or_else(|| self.damaged())?;
            if row.open.is_some_and(|open| open.most_bytes + entry.most_csv_bytes > max_size) {
                self.cut(cx.now(), row, cx);
            }
            let open = row.open.get_or_insert(File {
                opened_at: cx.now().0,
                first_block: row.blocks.end,
                most_bytes: HEADER.len() as u64,
                ..File::default()
            });
            open.records += 1;
            open.most_bytes += entry.most_csv_bytes;
            row.waiting_records += 1;
            self.loose.extend_from_slice(entry.bytes);
            if self.loose.len() >= BLOCK_BYTES {
                self.seal(row, cx);
            }
        }
        Ok(())
    }

    /// Ends the open file, if there is one.
    pub fn cut(&mut self, at: Timestamp, row: &mut Row, cx: &mut Context) {
        let Some(open) = row.open.take() else { return };
        self.seal(row, cx);
        let file = File { cut_at: at.0, end_block: row.blocks.end, ..open };
        FILES.insert(cx, &self.key(row.files.end), &file, None);
        row.files.end += 1;
    }

    /// The oldest file that has been cut.
    pub fn head(&self, row: &Row, cx: &Context) -> Result<Option<File>> {
        (row.files.first < row.files.end).then(|| self.get(&FILES, row.files.first, cx)).transpose()
    }

    pub fn block(&self, position: u64, cx: &Context) -> Result<Entries> {
        self.get(&BLOCKS, position, cx)
    }

    pub fn drop_head(&self, head: &File, row: &mut Row) {
        (row.files.first, row.blocks.first) = (row.files.first + 1, head.end_block);
        row.waiting_records -= head.records;
    }

    pub fn drop_all(&mut self, row: &mut Row, cx: &mut Context) {
        self.cut(cx.now(), row, cx);
        (row.files.first, row.blocks.first) = (row.files.end, row.blocks.end);
        row.waiting_records = 0;
    }

    /// Stores what has been added, and removes some of what has been dropped.
    pub fn flush(&mut self, row: &mut Row, cx: &mut Context) {
        if self.stored < self.loose.len() {
            let scrap = Entries { bytes: self.loose[self.stored..].to_vec().into() };
            SCRAPS.insert(cx, &self.key(row.scraps.into()), &scrap, None);
            (row.scraps, self.stored) = (row.scraps + 1, self.loose.len());
        }
        self.sweep(&FILES, &mut row.files, cx);
        self.sweep(&BLOCKS, &mut row.blocks, cx);
    }

    fn sweep<R: Record>(&self, table: &Table<R>, positions: &mut Positions, cx: &mut Context) {
        let end = positions.first.min(positions.kept + SWEEP_ROWS);
        (positions.kept..end).for_each(|position| table.remove(cx, &self.key(position)));
        positions.kept = end;
    }

    fn seal(&mut self, row: &mut Row, cx: &mut Context) {
        if self.loose.is_empty() {
            return;
        }
        let block = Entries { bytes: lz4_flex::compress_prepend_size(&self.loose).into() };
        BLOCKS.insert(cx, &self.key(row.blocks.end), &block, None);
        (0..row.scraps).for_each(|position| SCRAPS.remove(cx, &self.key(position.into())));
        (row.blocks.end, row.scraps, self.stored) = (row.blocks.end + 1, 0, 0);
        self.loose.clear();
    }

    fn get<R: Record>(&self, table: &Table<R>, position: u64, cx: &Context) -> Result<R> {
        table.get(cx, &self.key(position))?.ok_or_else(|| self.damaged())
    }

    fn key(&self, position: u64) -> Vec<u8> {
        [self.export.as_bytes(), &[0], &position.to_be_bytes()].concat()
    }

    fn damaged(&self) -> Error {
        let export = &self.export;
        Error::Fatal(format!("the records of export {export} are damaged; restore a backup"))
    }
}

pub fn has_rows_to_sweep(row: &Row) -> bool {
    [row.files, row.blocks].iter().any(|positions| positions.kept < positions.first)
}

/// When the open file is to be cut. No file spans midnight UTC.
pub fn cut_time(open: &File, export: &Export) -> Timestamp {
    let (interval, time_of_day) = (export.interval.as_millis() as u64, open.opened_at % DAY_MILLIS);
    let end = (time_of_day + 1).next_multiple_of(interval).min(DAY_MILLIS);
    Timestamp(if export.collect { open.opened_at - time_of_day + end } else { open.opened_at })
}
