//! Entries that wait for company before they go to their spans' rows.
//!
//! A slow gateway commits single events, and late receipts fall on spans all over the past. Either
//! would rewrite a head for each event. Here they cost one new row for each commit instead.

use std::collections::BTreeMap;
use std::time::Duration;

use proto::history::{Journal, Scraps};
use stream::{Context, Result, Table, Timestamp};

/// Numbered from 0, without gaps.
const ROWS: Table<Scraps> = Table::new(2);

/// These bound the tail's memory, and the time that emptying it takes.
const MOST_BYTES: usize = 1 << 20;
const MOST_ROWS: u32 = 4096;
const MOST_SPANS: usize = 4096;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub type BySpan = BTreeMap<u64, Vec<u8>>;

#[derive(Default)]
pub struct Tail {
    spans: BySpan,
    bytes: usize,
    rows: u32,
    due_at: Option<Timestamp>,
}

impl Tail {
    pub fn load(cx: &Context) -> Result<Self> {
        let mut tail = Self::default();
        while let Some(row) = ROWS.get(cx, &tail.rows.to_be_bytes())? {
            tail.remember(row, cx.now());
        }
        Ok(tail)
    }

    pub fn push(&mut self, spans: Vec<Journal>, cx: &mut Context) {
        if !spans.is_empty() {
            let row = Scraps { spans };
            ROWS.insert(cx, &self.rows.to_be_bytes(), &row, None);
            self.remember(row, cx.now());
        }
    }

    fn remember(&mut self, row: Scraps, now: Timestamp) {
        for Journal { span, entries, .. } in row.spans {
            self.bytes += entries.len();
            self.spans.entry(span).or_default().extend(entries);
        }
        self.rows += 1;
        self.due_at.get_or_insert(now + LONGEST_WAIT);
    }

    pub fn of(&self, span: u64) -> &[u8] {
        self.spans.get(&span).map_or(&[], Vec::as_slice)
    }

    pub fn spans(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.spans.iter().map(|(span, run)| (*span, run.as_slice()))
    }

    pub fn due_at(&self) -> Option<Timestamp> {
        let is_full =
            self.bytes >= MOST_BYTES || self.rows >= MOST_ROWS || self.spans.len() >= MOST_SPANS;
        if is_full { Some(Timestamp(0)) } else { self.due_at }
    }

    pub fn drain(&mut self, cx: &mut Context) -> Result<BySpan> {
        let Self { spans, rows, .. } = std::mem::take(self);
        (0..rows).try_for_each(|number| ROWS.take(cx, &number.to_be_bytes()).map(drop))?;
        Ok(spans)
    }
}
