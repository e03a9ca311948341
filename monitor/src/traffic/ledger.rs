//! The stored counts, and what has yet to be added to them.
//!
//! A row holds one step of one dimension, for a share of its names. Each count is added to a step
//! of every size, and a row is dropped once no window can reach it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;
use stream::{Context, Error, Record, Result, Table, Timestamp};

use super::{Answer, Counts, Dimension, LONGEST_WINDOW, Question, Share};

const ROWS: Table<Row> = Table::new(0);

/// In seconds.
const STEPS: [u64; 6] = [1, 10, 60, 600, 3600, 86_400];
/// A row's names are read and written together, so there should be few.
const SHARDS: u8 = 16;
/// A breakdown reads all names in each step, while its task does nothing else.
const MOST_STEPS_SUMMED: u64 = 30;
/// Keeps an answer within one note.
const MOST_SHARES: usize = 2000;

#[derive(Clone, PartialEq, Message)]
struct Row {
    /// Each name's [`Counts`], which are decoded only if they are wanted.
    #[prost(btree_map = "string, bytes", tag = "1")]
    cells: BTreeMap<String, Bytes>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    dimension: Dimension,
    step: u64,
    start: u64,
    shard: u8,
}

impl Place {
    fn key(self) -> Vec<u8> {
        let (step, start) = ((self.step as u32).to_be_bytes(), self.start.to_be_bytes());
        [&[self.dimension as u8][..], &step, &start, &[self.shard]].concat()
    }

    fn due(self) -> Timestamp {
        let reach = (self.step * self.dimension.most_steps()).min(LONGEST_WINDOW.as_secs());
        Timestamp(self.start.saturating_add(self.step + reach).saturating_mul(1000))
    }

    fn read(self, cx: &Context) -> Result<Row> {
        Ok(ROWS.get(cx, &self.key())?.unwrap_or_default())
    }
}

impl Dimension {
    fn steps(self) -> &'static [u64] {
        if self == Self::All { &STEPS } else { &STEPS[2..] }
    }

    fn most_steps(self) -> u64 {
        if self == Self::All { 360 } else { 60 }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    unsaved: BTreeMap<Place, BTreeMap<String, Counts>>,
}

impl Ledger {
    pub fn add(&mut self, second: u64, dimension: Dimension, name: &str, counts: &Counts) {
        let shard = shard(name);
        for &step in dimension.steps() {
            let place = Place { dimension, step, start: second - second % step, shard };
            add_to(self.unsaved.entry(place).or_default(), name, counts);
        }
    }

    pub fn save(&mut self, cx: &mut Context) -> Result<()> {
        for (place, cells) in std::mem::take(&mut self.unsaved) {
            let mut row = place.read(cx)?;
            for (name, mut counts) in cells {
                let cell = row.cells.entry(name).or_default();
                counts.add(&decode(cell)?);
                *cell = counts.to_bytes();
            }
            ROWS.put(cx, &place.key(), &row, Some(place.due()))?;
        }
        Ok(())
    }

    pub fn answer(&self, question: &Question, cx: &Context) -> Result<Answer> {
        let (dimension, now) = (question.dimension(), cx.now().0 / 1000);
        let window = question.window.min(LONGEST_WINDOW.as_secs());
        let most = if question.name.is_some() { dimension.most_steps() } else { MOST_STEPS_SUMMED };
        let mut steps = dimension.steps().iter().copied();
        let step = steps.find(|step| window <= step * most).unwrap_or(STEPS[STEPS.len() - 1]);
        let from = now.saturating_sub(window) / step * step;
        let starts = (from..=now).step_by(step as usize);
        let place = |start, shard| Place { dimension, step, start, shard };

        let mut answer = Answer { from: from * 1000, to: cx.now().0, step, ..Answer::default() };
        if let Some(name) = &question.name {
            let points = starts.map(|start| self.point(place(start, shard(name)), name, cx));
            answer.points = points.collect::<Result<_>>()?;
        } else {
            let places = starts.flat_map(|start| (0..SHARDS).map(move |it| place(start, it)));
            answer.shares = self.shares(places, cx)?;
        }
        Ok(answer)
    }

    fn point(&self, place: Place, name: &str, cx: &Context) -> Result<Counts> {
        let mut counts = decode(&place.read(cx)?.cells.remove(name).unwrap_or_default())?;
        if let Some(unsaved) = self.unsaved.get(&place).and_then(|cells| cells.get(name)) {
            counts.add(unsaved);
        }
        Ok(counts)
    }

    fn shares(&self, places: impl Iterator<Item = Place>, cx: &Context) -> Result<Vec<Share>> {
        let mut sums = BTreeMap::new();
        for place in places {
            for (name, cell) in &place.read(cx)?.cells {
                add_to(&mut sums, name, &decode(cell)?);
            }
            for (name, counts) in self.unsaved.get(&place).into_iter().flatten() {
                add_to(&mut sums, name, counts);
            }
        }
        // A receipt that matches nothing has no customer, and says nothing of one.
        let is_telling = |Share { name, counts }: &Share| !name.is_empty() || counts.activity() > 0;
        let shares = sums.into_iter().map(|(name, counts)| Share { name, counts });
        let mut shares = Vec::from_iter(shares.filter(is_telling));
        shares.sort_by_cached_key(|share| Reverse(share.counts.activity()));
        shares.truncate(MOST_SHARES);
        Ok(shares)
    }
}

pub(super) fn add_to(cells: &mut BTreeMap<String, Counts>, name: &str, counts: &Counts) {
    match cells.get_mut(name) {
        Some(cell) => cell.add(counts),
        None => cells.entry(name.into()).or_default().add(counts),
    }
}

/// Stored rows depend on this hash: it must never change.
fn shard(name: &str) -> u8 {
    crc32fast::hash(name.as_bytes()) as u8 % SHARDS
}

fn decode(cell: &[u8]) -> Result<Counts> {
    Counts::decode(cell).map_err(|_| Error::Fatal("a stored count of traffic is damaged".into()))
}
