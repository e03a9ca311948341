//! A span's rows: one head, and the chunks that it lists.

use std::ops::RangeInclusive;

use proto::history::{Chunk, Head};
use proto::journal::{Entry, entries};
use stream::{Context, DueRow, Error, Result, Table, Timestamp};

const HEADS: Table<Head> = Table::new(0);
const CHUNKS: Table<Chunk> = Table::new(1);

/// Entries stay in the head up to this size, so that a trickle of late ones makes few chunks.
const LOOSE_BYTES: usize = 2 << 10;
/// Before compression. A question unpacks whole chunks.
const CHUNK_BYTES: usize = 32 << 10;
/// What a row costs on disk beside its value, roughly.
const ROW_BYTES: u64 = 32;

pub struct Block {
    pub span: u64,
    head: Head,
}

impl Block {
    pub fn empty(span: u64) -> Self {
        Self { span, head: Head::default() }
    }

    pub fn get(span: u64, cx: &Context) -> Result<Option<Self>> {
        Ok(HEADS.get(cx, &span.to_be_bytes())?.map(|head| Self { span, head }))
    }

    /// Removes the head. `keep` puts it back.
    pub fn take(span: u64, cx: &mut Context) -> Result<Option<Self>> {
        Ok(HEADS.take(cx, &span.to_be_bytes())?.map(|head| Self { span, head }))
    }

    /// As `take`, for a block whose review is due.
    pub fn claim(row: &DueRow) -> Result<Option<Self>> {
        let Some((key, head)) = HEADS.claim(row)? else { return Ok(None) };
        let span = key.try_into().map(u64::from_be_bytes).map_err(|_| damaged())?;
        Ok(Some(Self { span, head: Head { review_at: None, ..head } }))
    }

    pub fn keep(self, cx: &mut Context) {
        if self.bytes() > 0 {
            HEADS.insert(
                cx,
                &self.span.to_be_bytes(),
                &self.head,
                self.head.review_at.map(Timestamp),
            );
        }
    }

    /// An earlier time that was asked for stands.
    pub fn review_by(&mut self, at: Timestamp) {
        self.head.review_at.get_or_insert(at.0);
    }

    /// Its time is up, and it no longer counts towards the size.
    pub fn is_retired(&self) -> bool {
        self.head.review_at.is_some()
    }

    pub fn bytes(&self) -> u64 {
        let Head { ranges, chunk_bytes, loose, index_bytes, .. } = &self.head;
        match chunk_bytes + loose.len() as u64 {
            0 => 0,
            values => values + index_bytes + (1 + ranges.len() as u64) * ROW_BYTES,
        }
    }

    /// Counts its share of the index in its size.
    pub fn charge(&mut self, index_bytes: u64) {
        self.head.index_bytes += index_bytes;
    }

    pub fn append(&mut self, new: &[u8], cx: &mut Context) {
        self.head.loose.extend_from_slice(new);
        if self.head.loose.len() <= LOOSE_BYTES {
            return;
        }
        let all = std::mem::take(&mut self.head.loose);
        let (mut start, mut end, mut least, mut greatest) = (0, 0, u16::MAX, 0);
        for entry in entries(&all) {
            end += entry.bytes.len();
            (least, greatest) = (least.min(entry.slot.offset), greatest.max(entry.slot.offset));
            if end == all.len() || end - start >= CHUNK_BYTES {
                let compressed_entries = lz4_flex::compress_prepend_size(&all[start..end]);
                self.head.chunk_bytes += compressed_entries.len() as u64;
                let key = chunk_key(self.span, self.head.ranges.len());
                CHUNKS.insert(cx, &key, &Chunk { compressed_entries }, None);
                self.head.ranges.push(u32::from(least) << 16 | u32::from(greatest));
                (start, least, greatest) = (end, u16::MAX, 0);
            }
        }
    }

    /// `tail` has the span's entries that are not yet here.
    pub fn reading(&self, tail: &[u8]) -> Reading {
        let Head { ranges, loose, edition, .. } = &self.head;
        let rest = Some([loose, tail].concat());
        Reading { span: self.span, edition: *edition, rest, ranges: ranges.clone() }
    }

    /// Removes entries from one chunk, or with `None` from the loose ones.
    pub fn remove(
        &mut self,
        chunk: Option<usize>,
        mut goes: impl FnMut(&Entry) -> bool,
        cx: &mut Context,
    ) -> Result<()> {
        let mut sift = |run: &[u8]| {
            let mut left = Vec::with_capacity(run.len());
            entries(run).filter(|it| !goes(it)).for_each(|it| left.extend_from_slice(it.bytes));
            (left.len() < run.len()).then_some(left)
        };
        let Some(number) = chunk else {
            if let Some(left) = sift(&self.head.loose) {
                self.head.loose = left;
            }
            return Ok(());
        };
        let key = chunk_key(self.span, number);
        let Some(old) = CHUNKS.get(cx, &key)? else { return Ok(()) };
        let Some(left) = sift(&unpack(&old)?) else { return Ok(()) };
        let compressed_entries = lz4_flex::compress_prepend_size(&left);
        self.head.chunk_bytes += compressed_entries.len() as u64;
        self.head.chunk_bytes -= old.compressed_entries.len() as u64;
        CHUNKS.put(cx, &key, &Chunk { compressed_entries }, None)
    }

    /// Removes the chunks, and returns every entry.
    pub fn drain(&mut self, cx: &mut Context) -> Result<Vec<Vec<u8>>> {
        let empty = Head { edition: cx.now().0, ..Head::default() };
        let Head { ranges, loose, .. } = std::mem::replace(&mut self.head, empty);
        let chunks = (0..ranges.len()).map(|number| {
            unpack(&CHUNKS.take(cx, &chunk_key(self.span, number))?.ok_or_else(damaged)?)
        });
        chunks.chain([Ok(loose)]).collect()
    }
}

/// A pass over the entries that a span had at one moment, the last filed first. It may pause
/// between any two runs.
pub struct Reading {
    span: u64,
    edition: u64,
    /// The entries that are in no chunk.
    rest: Option<Vec<u8>>,
    /// Of the chunks that are left.
    ranges: Vec<u32>,
}

impl Reading {
    /// Passes over chunks whose range of offsets is not wanted.
    pub fn next_run(
        &mut self,
        wants: impl Fn(RangeInclusive<u16>) -> bool,
        cx: &Context,
    ) -> Result<Option<Vec<u8>>> {
        if let Some(rest) = self.rest.take() {
            return Ok(Some(rest));
        }
        let Some(number) = self.next_chunk(wants) else { return Ok(None) };
        // Retention may have taken the whole span during a pause.
        let chunk = CHUNKS.get(cx, &chunk_key(self.span, number))?;
        chunk.map(|chunk| unpack(&chunk)).transpose()
    }

    pub fn next_chunk(&mut self, wants: impl Fn(RangeInclusive<u16>) -> bool) -> Option<usize> {
        let number = self.ranges.iter().rposition(|it| wants((it >> 16) as u16..=*it as u16));
        self.ranges.truncate(number.unwrap_or(0));
        number
    }

    /// Retention has written the span anew.
    pub fn is_outdated(&self, cx: &Context) -> Result<bool> {
        Ok(Block::get(self.span, cx)?.is_some_and(|block| block.head.edition != self.edition))
    }
}

fn chunk_key(span: u64, number: usize) -> [u8; 16] {
    (u128::from(span) << 64 | number as u128).to_be_bytes()
}

fn unpack(chunk: &Chunk) -> Result<Vec<u8>> {
    lz4_flex::decompress_size_prepended(&chunk.compressed_entries).map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::Fatal("a stored block of history is damaged".into())
}
