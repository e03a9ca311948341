//! What one commit holds: a section for each task that changed and each public topic written to.

use super::segment::HEADER;
use crate::chunks;
use crate::stage::Published;
use crate::store::{Row, Store};

const CHANGES: u8 = 1;
const PUBLISHED: u8 = 2;

/// Builds frames, keeping its buffers from one to the next.
#[derive(Default)]
pub(super) struct Builder {
    pub frame: Vec<u8>,
    body: Vec<u8>,
    row: Vec<u8>,
}

impl Builder {
    pub fn begin(&mut self) {
        self.frame.clear();
        self.frame.resize(HEADER, 0);
    }

    pub fn is_empty(&self) -> bool {
        self.frame.len() == HEADER
    }

    pub fn add_changes(&mut self, task: &str, store: &mut Store) {
        self.body.clear();
        store.commit(|key, row| {
            self.row.clear();
            row.inspect(|row| row.encode(&mut self.row));
            chunks::put(&mut self.body, key);
            chunks::put(&mut self.body, &self.row);
        });
        if !self.body.is_empty() {
            add_section(&mut self.frame, CHANGES, task, &self.body);
        }
    }

    pub fn add_published(&mut self, topic: &str, published: &[Published]) {
        self.body.clear();
        for record in published.iter().filter(|record| record.topic == topic) {
            chunks::put(&mut self.body, &record.value);
        }
        if !self.body.is_empty() {
            let block = lz4_flex::compress_prepend_size(&self.body);
            add_section(&mut self.frame, PUBLISHED, topic, &block);
        }
    }
}

fn add_section(frame: &mut Vec<u8>, kind: u8, name: &str, body: &[u8]) {
    frame.push(kind);
    chunks::put(frame, name.as_bytes());
    chunks::put(frame, body);
}

pub(super) enum Section<'a> {
    Changes { task: &'a str, changes: &'a [u8] },
    Published { topic: &'a str, block: &'a [u8] },
}

pub(super) fn sections(mut commit: &[u8]) -> Option<Vec<Section<'_>>> {
    let mut sections = Vec::new();
    while let Some(kind) = commit.split_off_first() {
        let name = str::from_utf8(chunks::take(&mut commit)?).ok()?;
        let body = chunks::take(&mut commit)?;
        sections.push(match *kind {
            CHANGES => Section::Changes { task: name, changes: body },
            PUBLISHED => Section::Published { topic: name, block: body },
            _ => return None,
        });
    }
    Some(sections)
}

pub(super) fn changes(mut body: &[u8]) -> Option<Vec<(&[u8], Option<Row>)>> {
    let mut changes = Vec::new();
    while !body.is_empty() {
        let (key, row) = (chunks::take(&mut body)?, chunks::take(&mut body)?);
        changes.push((key, if row.is_empty() { None } else { Some(Row::decode(row)?) }));
    }
    Some(changes)
}

pub(super) fn published(block: &[u8]) -> Option<Vec<bytes::Bytes>> {
    chunks::copy_all(&lz4_flex::decompress_size_prepended(block).ok()?)
}
