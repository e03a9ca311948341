//! What a node posts to the asker, and how the asker counts what never came.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::Line;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Batch {
    #[prost(fixed64, tag = "1")]
    pub(crate) node: u64,
    /// How many PDUs the node has seen up to the end of this batch, shown or not.
    #[prost(uint64, tag = "2")]
    pub(crate) through: u64,
    #[prost(uint64, tag = "3")]
    pub(crate) count: u64,
    /// Masked, and ready to send on.
    #[prost(bytes = "bytes", tag = "4")]
    pub(crate) lines: Bytes,
}

impl Batch {
    pub fn read(note: Bytes) -> Option<Self> {
        prost::Message::decode(note).ok()
    }
}

/// Counts drops wherever they happen: in a node's queue, between nodes, or before a slow reader.
#[derive(Default)]
pub struct Tally {
    nodes: BTreeMap<u64, Counts>,
}

#[derive(Default)]
struct Counts {
    is_announced: bool,
    seen: u64,
    shown: u64,
    told_dropped: u64,
}

impl Tally {
    /// The lines to show for a batch.
    pub fn show(&mut self, batch: &Batch) -> Vec<u8> {
        let (counts, mut out) = (self.see(batch), Vec::new());
        if !std::mem::replace(&mut counts.is_announced, true) {
            Line::Listening { node: node_name(batch.node) }.append_to(&mut out);
        }
        out.extend_from_slice(&batch.lines);
        counts.shown += batch.count;
        counts.tell_drops(batch.node, &mut out);
        out
    }

    /// For a batch that the reader has no room for.
    pub fn skip(&mut self, batch: &Batch) {
        self.see(batch);
    }

    /// The last lines.
    pub fn end(mut self) -> Vec<u8> {
        let (mut out, mut shown, mut dropped) = (Vec::new(), 0, 0);
        for (node, counts) in &mut self.nodes {
            counts.tell_drops(*node, &mut out);
            shown += counts.shown;
            dropped += counts.told_dropped;
        }
        Line::Ended { shown, dropped }.append_to(&mut out);
        out
    }

    fn see(&mut self, batch: &Batch) -> &mut Counts {
        let counts = self.nodes.entry(batch.node).or_default();
        counts.seen = counts.seen.max(batch.through);
        counts
    }
}

impl Counts {
    fn tell_drops(&mut self, node: u64, out: &mut Vec<u8>) {
        let count = self.seen.saturating_sub(self.shown + self.told_dropped);
        if count > 0 {
            Line::Dropped { node: node_name(node), count }.append_to(out);
            self.told_dropped += count;
        }
    }
}

pub(crate) fn node_name(node: u64) -> String {
    format!("{node:016x}")
}
