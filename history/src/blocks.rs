//! A span's rows: one head, and the chunks that it lists.

use proto::history::{Chunk, Head};
use proto::journal::entries;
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
        let Head { ranges, chunk_bytes, loose, .. } = &self.head;
        match chunk_bytes + loose.len() as u64 {
            0 => 0,
            values => values + (1 + ranges.len() as u64) * ROW_BYTES,
        }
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
                let key = self.chunk_key(self.head.ranges.len());
                CHUNKS.insert(cx, key.as_flattened(), &Chunk { compressed_entries }, None);
                self.head.ranges.push(u32::from(least) << 16 | u32::from(greatest));
                (start, least, greatest) = (end, u16::MAX, 0);
            }
        }
    }

    /// Visits the runs of entries that may have this offset, or with `None` all of them.
    pub fn read(
        &self,
        offset: Option<u16>,
        cx: &Context,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<()> {
        for (number, range) in self.head.ranges.iter().enumerate() {
            if offset.is_none_or(|it| ((range >> 16) as u16..=*range as u16).contains(&it)) {
                visit(&unpack(CHUNKS.get(cx, self.chunk_key(number).as_flattened())?)?);
            }
        }
        visit(&self.head.loose);
        Ok(())
    }

    /// Removes the chunks, and returns every entry.
    pub fn drain(&mut self, cx: &mut Context) -> Result<Vec<Vec<u8>>> {
        let Head { ranges, loose, .. } = std::mem::take(&mut self.head);
        let chunks = (0..ranges.len())
            .map(|number| unpack(CHUNKS.take(cx, self.chunk_key(number).as_flattened())?));
        chunks.chain([Ok(loose)]).collect()
    }

    fn chunk_key(&self, number: usize) -> [[u8; 8]; 2] {
        [self.span, number as u64].map(u64::to_be_bytes)
    }
}

fn unpack(chunk: Option<Chunk>) -> Result<Vec<u8>> {
    let packed = chunk.ok_or_else(damaged)?.compressed_entries;
    lz4_flex::decompress_size_prepended(&packed).map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::Fatal("a stored block of history is damaged".into())
}
