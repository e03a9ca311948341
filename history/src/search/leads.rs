//! The spans that may hold what is sought, newest first.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use proto::journal::{entries, span_at, start_of};
use stream::{Context, Result, Timestamp};

use super::ROW;
use crate::archive::Archive;
use crate::index::Shelved;
use crate::terms::{Term, has_any};

pub enum Lead {
    /// With the offsets to look at, in order. None means all.
    Span(u64, Vec<u16>),
    /// A page was read, at this cost.
    NotYet(usize),
    NoMore,
}

pub struct Leads {
    keys: Vec<u32>,
    is_broad: bool,
    within: RangeInclusive<u64>,
    /// Those not yet read, by their latest time.
    pages: Vec<Shelved>,
    spans: BTreeMap<u64, Vec<u16>>,
}

impl Leads {
    pub fn none() -> Self {
        let (keys, pages, spans) = Default::default();
        Self { keys, is_broad: false, within: 0..=0, pages, spans }
    }

    /// To messages that have one of the terms, in these spans.
    pub fn new(terms: &[Term], within: RangeInclusive<u64>, archive: &Archive) -> Self {
        let mut pages = Vec::from_iter(archive.indexes().into_iter().flat_map(|it| it.pages()));
        pages.retain(|Shelved { page, .. }| {
            span_at(Timestamp(page.earliest)) <= *within.end()
                && span_at(Timestamp(page.latest)) >= *within.start()
        });
        pages.sort_by_key(|it| it.page.latest);
        let (keys, is_broad) =
            (terms.iter().map(|it| it.key()).collect(), terms.iter().any(|it| it.is_broad()));
        let mut leads = Self { keys, is_broad, within, pages, spans: BTreeMap::new() };
        for index in archive.indexes() {
            let times = terms.iter().flat_map(|term| index.search_draft(term.key()));
            times.for_each(|time| leads.add(time));
        }
        for (span, run) in archive.tail.spans() {
            let fitting = entries(run).filter(|entry| has_any(*entry, terms));
            fitting.for_each(|entry| leads.add(entry.slot.time(span)));
        }
        leads
    }

    pub fn next(&mut self, cx: &Context) -> Result<Lead> {
        // A span's leads are complete once every page that reaches up to it has been read.
        let newest = self.spans.last_key_value().map_or(0, |(span, _)| start_of(*span).0);
        if let Some(page) = self.pages.pop_if(|it| it.page.latest >= newest) {
            let mut times = Vec::new();
            for key in &self.keys {
                times.append(&mut page.search(*key, cx)?);
            }
            let cost = self.keys.len() * ROW + times.len() * 32;
            times.into_iter().for_each(|time| self.add(time));
            return Ok(Lead::NotYet(cost));
        }
        let Some((span, mut offsets)) = self.spans.pop_last() else { return Ok(Lead::NoMore) };
        offsets.sort_unstable();
        offsets.dedup();
        Ok(Lead::Span(span, offsets))
    }

    fn add(&mut self, time: Timestamp) {
        let span = span_at(time);
        if self.within.contains(&span) {
            let offset = (time.0 - start_of(span).0) as u16;
            self.spans.entry(span).or_default().extend((!self.is_broad).then_some(offset));
        }
    }
}
