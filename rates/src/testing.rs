//! What the tests of several modules use.

use catalogue::rates::Format;
use proto::rates::{Entry, State};
use stream::Timestamp;

use crate::Difference;

pub const NOW: Timestamp = Timestamp(1_800_000_000_000);

/// Between rows of a prefix, a price, and perhaps a date and a currency.
pub fn difference(old: &str, new: &str) -> Difference {
    let [old, new] = [old, new].map(|rows| {
        let text = format!("Prefix,Price,Effective,Currency\n{rows}");
        let mut sheet = crate::read(text.as_bytes(), &Format::default(), None).unwrap();
        sheet.currency.get_or_insert("EUR".parse().unwrap());
        sheet.book(NOW).unwrap()
    });
    Difference::between(Some(&old), &new, NOW)
}

/// A held one from a folder, whose content goes by its date.
pub fn entry(file: &str, dated: u64) -> Entry {
    Entry {
        state: State::Held as i32,
        file: file.into(),
        digest: dated.to_be_bytes().into(),
        is_from_folder: true,
        dated,
        received_at: dated,
        ..Entry::default()
    }
}
