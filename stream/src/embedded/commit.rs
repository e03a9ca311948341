//! What one commit holds: a section for each task that changed and each public topic written to.

use std::io;
use std::time::Instant;

use bytes::Bytes;

use super::segment::HEADER;
use super::storage::Storage;
use crate::port::{Reply, Switchboard};
use crate::published::Published;
use crate::store::{Row, Store};
use crate::{Address, Signal, chunks};

const CHANGES: u8 = 1;
const PUBLISHED: u8 = 2;

/// A commit, and what waits for it. Once it is written, its buffers serve another.
#[derive(Default)]
pub(super) struct Commit {
    /// Its sections so far, behind room for a header. Empty if it has none.
    frame: Vec<u8>,
    pub published: Published,
    pub answers: Vec<(Reply, Vec<u64>)>,
    pub posts: Vec<(Address, Bytes)>,
    /// Set once it is in the log.
    number: Option<u64>,
}

impl Commit {
    pub fn add_changes(&mut self, task: &str, store: &mut Store) {
        if !store.has_uncommitted() {
            return;
        }
        let (start, mut is_empty) = (self.frame.len(), true);
        add_section(&mut self.frame, CHANGES, task, |body| {
            store.commit(|key, row| {
                chunks::put(body, key);
                chunks::put_with(body, |body| row.into_iter().for_each(|row| row.encode(body)));
                is_empty = false;
            });
        });
        if is_empty {
            self.frame.truncate(start);
        }
    }

    /// How much it has to write, before compression.
    pub fn bytes(&self) -> usize {
        self.frame.len() + self.published.topics().map(|(_, values)| values.len()).sum::<usize>()
    }

    /// Whether it has changes that are not in the log.
    pub fn is_unrecorded(&self) -> bool {
        self.number.is_none() && self.bytes() > 0
    }

    /// Syncs it, releases what waits for it, and copies its public records to their topics. After a
    /// failure it may be called again, and goes on from there.
    pub fn write(&mut self, storage: &mut Storage, switchboard: &Switchboard) -> io::Result<()> {
        if self.is_unrecorded() {
            for (topic, values) in self.published.topics() {
                let block = lz4_flex::compress_prepend_size(values);
                add_section(&mut self.frame, PUBLISHED, topic, |body| body.extend(block));
            }
            self.published.clear();
            let started_at = Instant::now();
            self.number = Some(storage.append(&mut self.frame)?);
            switchboard.note_commit("engine", started_at.elapsed());
        }
        self.answers.drain(..).for_each(|(reply, tickets)| reply.send(Signal::Stored(tickets)));
        self.posts.drain(..).for_each(|(to, note)| switchboard.deliver(to, note));
        if let Some(number) = self.number {
            storage.publish(number, &self.frame)?;
        }
        self.number = None;
        self.frame.clear();
        Ok(())
    }
}

impl Drop for Commit {
    /// Answers the records of a commit that was never written.
    fn drop(&mut self) {
        self.answers.drain(..).for_each(|(reply, tickets)| reply.send(Signal::Refused(tickets)));
    }
}

fn add_section(frame: &mut Vec<u8>, kind: u8, name: &str, body: impl FnOnce(&mut Vec<u8>)) {
    frame.resize(frame.len().max(HEADER), 0);
    frame.push(kind);
    chunks::put(frame, name.as_bytes());
    chunks::put_with(frame, body);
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

pub(super) fn published(block: &[u8]) -> Option<Vec<Bytes>> {
    chunks::copy_all(&lz4_flex::decompress_size_prepended(block).ok()?)
}
