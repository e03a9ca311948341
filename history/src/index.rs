//! Leads from a term's key to the id times of the messages that may have it.
//!
//! New postings gather in a *draft*, which costs one row for each commit. A full draft is sealed as
//! a *page*, whose postings are spread over buckets by key. A search reads one small bucket of each
//! page. Only 24 bits of a key are kept at most, so a lead may be false.

use std::time::Duration;

use proto::history::{Bucket, Page, Postings};
use proto::journal::{entries, start_of};
use stream::{Context, Result, Table, Timestamp};

use crate::terms::visit_terms;

/// By shelf and number, from 0 without gaps.
const DRAFTS: Table<Postings> = Table::new(5);
/// By shelf and number.
const PAGES: Table<Page> = Table::new(6);
/// By shelf, page and number.
const BUCKETS: Table<Bucket> = Table::new(7);

const PAGE_POSTINGS: usize = if cfg!(test) { 1 << 10 } else { 1 << 16 };
const BUCKET_POSTINGS: usize = 256;
const MOST_BUCKETS: usize = 256;
const MOST_DRAFT_ROWS: u32 = 4096;
const LONGEST_DRAFT: Duration = Duration::from_secs(3600);
/// What a posting takes in a page, roughly.
const POSTING_BYTES: u64 = 5;
const RECENT: usize = 1024;

pub struct Index {
    /// Tells apart the rows of a task's indexes.
    shelf: u8,
    pages: Vec<Page>,
    next_page: u64,
    draft: Postings,
    /// How many of the draft's postings its rows hold.
    stored: usize,
    rows: u32,
    seal_at: Option<Timestamp>,
    /// Some of the draft's postings, by key, so that a shared term is posted once.
    recent: Vec<(u32, u64)>,
}

impl Index {
    pub fn new(shelf: u8) -> Self {
        let (pages, next_page, draft, stored, rows, seal_at) = Default::default();
        Self { shelf, pages, next_page, draft, stored, rows, seal_at, recent: vec![(0, 0); RECENT] }
    }

    pub fn load(&mut self, cx: &Context) -> Result<()> {
        let own = PAGES.all(cx)?.into_iter().filter(|(key, _)| key.first() == Some(&self.shelf));
        self.pages = own.map(|(_, page)| page).collect();
        self.next_page = self.pages.last().map_or(0, |page| page.number + 1);
        while let Some(row) = DRAFTS.get(cx, &self.key(self.rows.into()))? {
            self.draft.keys.extend(row.keys);
            self.draft.times.extend(row.times);
            self.count_row(cx.now());
        }
        Ok(())
    }

    /// Returns about how many bytes that will take.
    pub fn add(&mut self, span: u64, run: &[u8]) -> u64 {
        let before = self.draft.keys.len();
        for entry in entries(run) {
            visit_terms(entry, |term| {
                let time = if term.is_broad() { start_of(span) } else { entry.slot.time(span) };
                let posting = (term.key(), time.0);
                let recent = &mut self.recent[posting.0 as usize % RECENT];
                if std::mem::replace(recent, posting) != posting {
                    self.draft.keys.push(posting.0);
                    self.draft.times.push(posting.1);
                }
            });
        }
        (self.draft.keys.len() - before) as u64 * POSTING_BYTES
    }

    /// Stores what was added.
    pub fn flush(&mut self, cx: &mut Context) {
        let Postings { keys, times } = &self.draft;
        let is_full = keys.len() >= PAGE_POSTINGS || self.rows >= MOST_DRAFT_ROWS;
        if is_full || self.seal_at.is_some_and(|at| at <= cx.now()) {
            self.seal(cx);
        } else if self.stored < keys.len() {
            let new =
                Postings { keys: keys[self.stored..].into(), times: times[self.stored..].into() };
            DRAFTS.insert(cx, &self.key(self.rows.into()), &new, None);
            self.count_row(cx.now());
        }
    }

    fn count_row(&mut self, now: Timestamp) {
        (self.rows, self.stored) = (self.rows + 1, self.draft.keys.len());
        self.seal_at.get_or_insert(now + LONGEST_DRAFT);
    }

    pub fn seal_at(&self) -> Option<Timestamp> {
        self.seal_at
    }

    fn seal(&mut self, cx: &mut Context) {
        let Postings { keys, times } = &self.draft;
        let count = (keys.len() / BUCKET_POSTINGS).next_power_of_two().min(MOST_BUCKETS);
        let page = Page {
            number: self.next_page,
            earliest: times.iter().copied().min().unwrap_or_default(),
            latest: times.iter().copied().max().unwrap_or_default(),
            bucket_bits: count.ilog2(),
            sealed_at: cx.now().0,
        };
        let width = width(&page);
        let room = (keys.len() / count * 5 / 4 + 2) * width;
        let mut buckets = Vec::from_iter((0..count).map(|_| Vec::with_capacity(room)));
        for (key, time) in keys.iter().zip(times) {
            let (bucket, print) = split(*key, &page);
            let posting = (time - page.earliest) << 16 | u64::from(print);
            // A copy of a fixed size is quicker.
            let bucket = &mut buckets[bucket];
            bucket.extend_from_slice(&posting.to_le_bytes());
            bucket.truncate(bucket.len() - (8 - width));
        }
        for (number, postings) in buckets.into_iter().enumerate() {
            BUCKETS.insert(cx, &bucket_key(self.shelf, &page, number), &Bucket { postings }, None);
        }
        PAGES.insert(cx, &self.key(page.number), &page, None);
        (0..self.rows).for_each(|row| DRAFTS.remove(cx, &self.key(row.into())));

        self.pages.push(page);
        self.next_page += 1;
        self.draft.keys.clear();
        self.draft.times.clear();
        self.recent.fill((0, 0));
        (self.stored, self.rows, self.seal_at) = (0, 0, None);
    }

    pub fn drop_pages(&mut self, cx: &mut Context, is_spent: impl Fn(&Page) -> bool) {
        for page in Vec::from_iter(self.pages.extract_if(.., |page| is_spent(page))) {
            for number in 0..1 << page.bucket_bits {
                BUCKETS.remove(cx, &bucket_key(self.shelf, &page, number));
            }
            PAGES.remove(cx, &self.key(page.number));
        }
    }

    /// In the order in which they were sealed.
    pub fn pages(&self) -> impl Iterator<Item = Shelved> {
        self.pages.iter().map(|page| Shelved { shelf: self.shelf, page: *page })
    }

    pub fn search_draft(&self, key: u32) -> impl Iterator<Item = Timestamp> {
        let postings = self.draft.keys.iter().zip(&self.draft.times);
        postings.filter(move |(own, _)| **own == key).map(|(_, time)| Timestamp(*time))
    }

    fn key(&self, number: u64) -> Vec<u8> {
        [&[self.shelf][..], &number.to_be_bytes()].concat()
    }
}

/// A page, and where its buckets are.
pub struct Shelved {
    shelf: u8,
    pub page: Page,
}

impl Shelved {
    /// Finds nothing once the page has been dropped.
    pub fn search(&self, key: u32, cx: &Context) -> Result<Vec<Timestamp>> {
        let (page, (number, print)) = (&self.page, split(key, &self.page));
        let bucket = BUCKETS.get(cx, &bucket_key(self.shelf, page, number))?.unwrap_or_default();
        let times = bucket.postings.chunks_exact(width(page)).filter_map(|posting| {
            let time = posting.strip_prefix(&print.to_le_bytes())?.iter().rev();
            Some(Timestamp(page.earliest + time.fold(0, |it, byte| it << 8 | u64::from(*byte))))
        });
        Ok(times.collect())
    }
}

/// The bucket, and the bits that its postings keep.
fn split(key: u32, page: &Page) -> (usize, u16) {
    let bits = u64::from(key) << page.bucket_bits >> 16;
    ((bits >> 16) as usize, bits as u16)
}

/// Of one posting. An id's time has six bytes.
fn width(page: &Page) -> usize {
    let bits = u64::BITS - (page.latest - page.earliest).leading_zeros();
    2 + bits.div_ceil(8).min(6) as usize
}

fn bucket_key(shelf: u8, page: &Page, number: usize) -> Vec<u8> {
    [&[shelf][..], &page.number.to_be_bytes(), &[number as u8]].concat()
}
