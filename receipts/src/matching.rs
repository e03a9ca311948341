//! Whether a receipt is about a part, and how surely.

use proto::records::Receipt;
use proto::state::Awaited;

/// The link's clock may be another node's.
const CLOCK_SLACK_MS: u64 = 5000;
/// SMPP allows 64. Longer ids that start alike only share a row.
const LONGEST_ID: usize = 128;

/// Which of a receipt's ids is being tried.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Id,
    /// Where the two ids are in different bases, the text's may well be another part's. So while
    /// the real part may still turn up, the handset must agree too.
    TextIdAndHandset,
    TextId,
}

/// Greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    by_id: bool,
    exact: bool,
    same_handset: bool,
}

/// For a receipt and a part whose ids have one [`key`].
pub fn fit(receipt: &Receipt, by: By, part: &Awaited) -> Option<Fit> {
    let id = if by == By::Id { &receipt.id } else { receipt.text_id.as_ref()? };
    let same_handset = handset(&receipt.handset) == part.handset;
    let predates = receipt.ending.at.saturating_add(CLOCK_SLACK_MS) < part.sent_at;
    (!predates && (same_handset || by != By::TextIdAndHandset)).then(|| Fit {
        by_id: by == By::Id,
        exact: *id == part.supplier_id,
        same_handset,
    })
}

/// The same for every spelling of an id: without case or leading zeros.
pub fn key(supplier: &str, id: &[u8]) -> Vec<u8> {
    let id = id.iter().skip_while(|&&byte| byte == b'0').take(LONGEST_ID);
    let mut key = Vec::with_capacity(supplier.len() + 1 + id.size_hint().1.unwrap_or(0));
    key.extend_from_slice(supplier.as_bytes());
    key.push(0);
    key.extend(id.map(u8::to_ascii_lowercase));
    key
}

/// The key of the id in the text, if that is really another.
pub fn text_key(receipt: &Receipt) -> Option<Vec<u8>> {
    let text_id = receipt.text_id.as_ref().filter(|id| !id.is_empty())?;
    Some(key(&receipt.supplier, text_id))
        .filter(|text| *text != key(&receipt.supplier, &receipt.id))
}

/// A number's last eight bytes, which its national and international forms share.
pub fn handset(number: &[u8]) -> u64 {
    number.iter().fold(0, |tail, &byte| tail << 8 | u64::from(byte))
}
