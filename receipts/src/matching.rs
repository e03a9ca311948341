//! Whether a receipt is about a part, and how surely.

use proto::records::Receipt;
use proto::state::Awaited;

use crate::ids::Sought;

/// The link's clock may be another node's.
const CLOCK_SLACK_MS: u64 = 5000;

/// What must agree.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Id,
    /// For a receipt's second id. Where the two are in different bases, it may well be another
    /// part's, so while the real part may still turn up, the handset must agree too.
    IdAndHandset,
}

impl By {
    /// Some suppliers give no addresses, and their receipts must get by on ids.
    pub fn all_that_is_in(receipt: &Receipt) -> Self {
        if receipt.handset.is_empty() { Self::Id } else { Self::IdAndHandset }
    }
}

/// Greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    by_id: bool,
    exact: bool,
    same_handset: bool,
}

pub fn fit(receipt: &Receipt, sought: &Sought, by: By, part: &Awaited) -> Option<Fit> {
    let same_handset = handset(&receipt.handset) == part.handset;
    let predates = receipt.ending.at.saturating_add(CLOCK_SLACK_MS) < part.sent_at;
    (sought.names(&part.supplier_id) && !predates && (same_handset || by == By::Id)).then(|| Fit {
        by_id: by == By::Id,
        exact: *sought.id == part.supplier_id,
        same_handset,
    })
}

/// A number's last eight bytes, which its national and international forms share.
pub fn handset(number: &[u8]) -> u64 {
    number.iter().fold(0, |tail, &byte| tail << 8 | u64::from(byte))
}
