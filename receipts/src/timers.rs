//! How long the receipts stage waits.

use std::time::Duration;

use catalogue::Supplier;
use catalogue::profile::ValidityFormat;
use proto::records::Message;
use proto::state::Wait;
use stream::Timestamp;

/// After one part has failed, the others may report for this long.
pub const AFTER_FAILURE: Duration = Duration::from_secs(60);
/// An ending is kept for late aliases: longer than the assembler remembers a message, holds that
/// memory after a restart and waits with a suspect, all together.
pub const ENDING_KEPT: Duration = Duration::from_secs(4 * 60);
/// News of a message that has not come this long after its expiry will not come.
pub const AFTER_EXPIRY: Duration = Duration::from_secs(3600);
/// By then a node has heard of a supplier that was new to it.
pub const SECOND_LOOK: Duration = Duration::from_secs(60);
/// Nearly every early receipt has met its part by then, so the rest are worth a closer look.
pub const FIRST_REVIEW: Duration = Duration::from_secs(10);
const PARKING_MARGIN: Duration = Duration::from_secs(2 * 60);
const LONGEST_GRACE: Duration = ENDING_KEPT;

/// For a supplier that the catalogue knows nothing of.
const DEFAULT_RECEIPT_TIMEOUT: Duration = Duration::from_secs(72 * 3600);
const DEFAULT_RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);

pub fn wait(now: Timestamp, time: Duration) -> Wait {
    Wait { from: now.0, until: (now + time).0 }
}

pub fn receipt_timeout(supplier: Option<&Supplier>) -> Duration {
    supplier.map_or(DEFAULT_RECEIPT_TIMEOUT, |supplier| supplier.receipt_timeout)
}

/// How long a sent message waits for its receipts. A supplier keeps trying for as long as it was
/// told to, so the wait outlasts that, unless the operator has chosen a short one.
pub fn for_receipts(message: &Message, supplier: Option<&Supplier>, sent_at: Timestamp) -> Wait {
    let timeout = receipt_timeout(supplier);
    let mut wait = wait(sent_at, timeout);
    let is_told = message.has_validity
        && supplier.is_some_and(|it| it.profile.text.validity_format != ValidityFormat::Omit);
    if is_told && timeout >= DEFAULT_RECEIPT_TIMEOUT {
        wait.until = wait.until.max((Timestamp(message.expires_at) + AFTER_EXPIRY).0);
    }
    wait
}

/// How long a receipt waits for its part, of which we hear only when the whole try is over.
pub fn parking(supplier: Option<&Supplier>) -> Duration {
    const MOST_PARTS: u32 = 255;
    let response = supplier.map_or(DEFAULT_RESPONSE_TIMEOUT, |supplier| supplier.response_timeout);
    let sending = supplier.and_then(|supplier| MOST_PARTS.checked_div(supplier.rate?));
    let windows = MOST_PARTS.div_ceil(supplier.map_or(MOST_PARTS, |it| it.window as u32));
    windows * response + Duration::from_secs(sending.unwrap_or(0).into()) + PARKING_MARGIN
}

/// Time for suppliers and other stages to catch up after our own downtime.
#[derive(Clone, Copy, Default)]
pub struct Grace {
    pub opened_at: Timestamp,
}

impl Grace {
    /// A wait that was running when the task opened starts again, up to a limit.
    pub fn due(self, wait: Wait) -> Timestamp {
        let (from, until) = (Timestamp(wait.from), Timestamp(wait.until));
        if from < self.opened_at {
            until.max(self.opened_at + until.since(from).min(LONGEST_GRACE))
        } else {
            until
        }
    }
}
