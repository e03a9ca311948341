//! The concatenation references that messages leave with.
//!
//! A handset joins parts by reference, so consecutive long messages to it must not share one.

use std::time::Duration;

use proto::state;
use stream::{Context, Result, Table, Timestamp};

const START: Table<state::Counters> = Table::new(2);

/// Destinations share counters. The more there are, the less often others move one full circle.
const COUNTERS: usize = 1 << 16;
/// How far the counters' start moves at a restart: past what most of them will have used.
const STRIDE: u8 = 101;
/// The start is stored again this often while it is in use, and kept for twice as long.
const RENEWAL: Duration = Duration::from_secs(30 * 60);

pub struct Counters {
    used: Vec<u8>,
    start: u8,
    renew_at: Timestamp,
}

impl Counters {
    pub fn new() -> Self {
        Self { used: vec![0; COUNTERS], start: 0, renew_at: Timestamp(0) }
    }

    pub fn open(&mut self, cx: &Context) -> Result<()> {
        self.start = match START.get(cx, &[])? {
            Some(last) => (last.start as u8).wrapping_add(STRIDE),
            None => cx.now().0 as u8,
        };
        Ok(())
    }

    pub fn next(&mut self, destination: &[u8], cx: &mut Context) -> Result<u8> {
        if self.renew_at <= cx.now() {
            self.renew_at = cx.now() + RENEWAL;
            let row = state::Counters { start: self.start.into() };
            START.put(cx, &[], &row, Some(self.renew_at + RENEWAL))?;
        }
        let hash = crc32fast::hash(sms::number::normalise(destination));
        let used = &mut self.used[hash as usize % COUNTERS];
        *used = used.wrapping_add(1);
        Ok(self.start.wrapping_add(*used))
    }
}
