//! How long the assembler waits.

use std::time::Duration;

use stream::Timestamp;

/// A group with both suspects and fresh parts waits this long for parts that replace its suspects.
pub const MIXED_HOLD: Duration = Duration::from_secs(2);
/// Suspects that nothing joins for this long were repeats.
pub const SUSPECT_WAIT: Duration = Duration::from_secs(15);
/// How long a message's parts are remembered. The receipts stage must keep its ending for longer.
pub const MEMORY: Duration = Duration::from_secs(120);
const LONGEST_GRACE: Duration = Duration::from_secs(60);

/// Time for senders to reconnect after our own downtime.
#[derive(Default)]
pub struct Grace {
    from: Timestamp,
    until: Timestamp,
}

impl Grace {
    pub fn new(opened_at: Timestamp, assembly_timeout: Duration) -> Self {
        Self { from: opened_at, until: opened_at + assembly_timeout.min(LONGEST_GRACE) }
    }

    /// What began after the task opened has lost no time, and gets none.
    pub fn extend(&self, began_at: Timestamp, due: Timestamp) -> Timestamp {
        if began_at < self.from { due.max(self.until) } else { due }
    }
}
