//! What a sheet would change.

use std::cmp::Reverse;
use std::io;

use money::{Amount, Currency, Money};
use prices::{Book, Destination};
use proto::rates::Counts;
use stream::Timestamp;

use crate::sheet::{as_io, moment, places};

#[derive(Debug)]
pub struct Difference {
    pub counts: Counts,
    pub old_currency: Option<Currency>,
    pub new_currency: Currency,
    /// The gravest first.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub destination: Destination,
    pub kind: Move,
    pub old: Option<Amount>,
    pub new: Option<Amount>,
    pub from: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Move {
    Zeroed,
    Withdrawn,
    Raised,
    Lowered,
    Added,
}

impl Move {
    pub fn word(self) -> &'static str {
        ["zeroed", "withdrawn", "raised", "lowered", "added"][self as usize]
    }
}

impl Change {
    /// The dearer price in hundredths of the cheaper, rounded up. 0 unless it has two above zero.
    pub(crate) fn factor_percent(&self) -> u128 {
        let [old, new] =
            [self.old, self.new].map(|it| it.map_or(0, |it| it.nanos().unsigned_abs()));
        if old.min(new) == 0 { 0 } else { (old.max(new) * 100).div_ceil(old.min(new)) }
    }

    fn gravity(&self) -> (Reverse<bool>, Reverse<u128>, Move) {
        // A doubling or halving is graver than a withdrawal, and less than that is routine.
        let (factor, is_lost) = (self.factor_percent(), self.kind <= Move::Withdrawn);
        (Reverse(factor >= 200 || is_lost), Reverse(factor), self.kind)
    }
}

impl Difference {
    /// Each new price is set against the old one for the moment at which it takes effect.
    pub(crate) fn between(old: Option<&Book>, new: &Book, now: Timestamp) -> Self {
        let mut old_rows = old.into_iter().flat_map(Book::rows).peekable();
        let mut changes = Vec::<Change>::new();
        let mut counts = Counts {
            before: old.map_or(0, Book::destinations) as u64,
            after: new.destinations() as u64,
            ..Counts::default()
        };
        // The destination at hand, and its earliest old price.
        let mut listed: Option<(Destination, Option<Money>)> = None;
        for row in new.rows().map(Some).chain([None]) {
            let is_due = |it: &prices::Row| row.is_none_or(|row| it.destination <= row.destination);
            while let Some(earlier) = old_rows.next_if(is_due) {
                let destination = earlier.destination;
                if listed.is_some_and(|it| it.0 == destination) {
                    continue;
                }
                listed = Some((destination, Some(earlier.price)));
                if row.is_none_or(|row| row.destination != destination) {
                    let old =
                        old.and_then(|it| it.price(destination, now)).unwrap_or(earlier.price);
                    let (kind, old) = (Move::Withdrawn, Some(old.amount));
                    changes.push(Change { destination, kind, old, new: None, from: None });
                }
            }
            let Some(prices::Row { destination, price, from }) = row else { break };
            let earliest = listed.filter(|it| it.0 == destination).and_then(|it| it.1);
            let then = || old?.price(destination, from.unwrap_or(now));
            let old = earliest.map(|earliest| then().unwrap_or(earliest).amount);
            let kind = match old {
                None => Move::Added,
                Some(old) if old == price.amount => continue,
                Some(_) if price.amount == Amount::ZERO => Move::Zeroed,
                Some(old) if old < price.amount => Move::Raised,
                Some(_) => Move::Lowered,
            };
            changes.push(Change { destination, kind, old, new: Some(price.amount), from });
        }
        let count = |kind| changes.iter().filter(|it| it.kind == kind).count() as u64;
        (counts.raised, counts.lowered) = (count(Move::Raised), count(Move::Lowered));
        (counts.zeroed, counts.withdrawn) = (count(Move::Zeroed), count(Move::Withdrawn));
        counts.added = (counts.after + counts.withdrawn).saturating_sub(counts.before);
        changes.sort_by_cached_key(Change::gravity);
        Self {
            counts,
            old_currency: old.map(Book::currency),
            new_currency: new.currency(),
            changes,
        }
    }

    pub fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let mut out = csv::Writer::from_writer(out);
        let titled = |age, currency: Option<Currency>| {
            format!("{age} price{}", currency.map(|it| format!(" ({it})")).unwrap_or_default())
        };
        let (old, new) = (titled("Old", self.old_currency), titled("New", Some(self.new_currency)));
        out.write_record(["Prefix", "MCC", "MNC", "Change", &old, &new, "Effective"])
            .map_err(as_io)?;
        for change in &self.changes {
            let [prefix, mcc, mnc] = places(change.destination);
            let [old, new] =
                [change.old, change.new].map(|it| it.map(|it| it.to_string()).unwrap_or_default());
            let cells = [&prefix, &mcc, &mnc, change.kind.word(), &old, &new, &moment(change.from)];
            out.write_record(cells).map_err(as_io)?;
        }
        out.flush()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::difference;

    fn csv(old: &str, new: &str) -> String {
        let mut csv = Vec::new();
        difference(old, new).write_csv(&mut csv).unwrap();
        String::from_utf8(csv).unwrap()
    }

    #[test]
    fn the_gravest_changes_come_first() {
        let (old, new) =
            ("1,1\n20,1\n33,1\n44,1\n49,1\n7,1\n", "1,1.1\n33,0.1\n44,1\n49,0\n61,2\n");
        assert_eq!(
            csv(old, new),
            "Prefix,MCC,MNC,Change,Old price (EUR),New price (EUR),Effective\n\
             33,,,lowered,1,0.1,\n49,,,zeroed,1,0,\n20,,,withdrawn,1,,\n7,,,withdrawn,1,,\n\
             1,,,raised,1,1.1,\n61,,,added,,2,\n"
        );
        let it = difference(old, new).counts;
        assert_eq!(
            [it.before, it.after, it.added, it.withdrawn, it.raised, it.lowered, it.zeroed],
            [6, 5, 1, 2, 1, 1, 1]
        );
    }

    #[test]
    fn a_price_is_compared_with_the_one_that_would_hold_at_its_date() {
        let old = "44,1\n44,2,2100-01-01\n49,1\n49,2,2100-01-01\n";
        assert!(difference(old, old).changes.is_empty());
        assert!(
            csv(old, "44,1\n44,3,2100-06-01\n")
                .ends_with("Effective\n49,,,withdrawn,1,,\n44,,,raised,2,3,2100-06-01T00:00:00Z\n")
        );
    }
}
