//! The rules of an account's ledger. Each change may be repeated without harm.

use catalogue::sheet::shown;
use proto::alerts::Alert;
use proto::rates::{Entry, Ledger, State};
use stream::Timestamp;

const ENTRIES: usize = 50;
const AWAITING: usize = 5;
const REJECTED: usize = 200;
/// The file in force, and the one that a roll-back would bring back.
const APPLIED_FILES: usize = 2;

pub(crate) fn awaits(entry: &Entry) -> bool {
    matches!(entry.state(), State::Held | State::Unreadable)
}

/// The entry of the file that an earlier request added, if there is one.
pub(crate) fn twin<'a>(ledger: &'a Ledger, entry: &Entry) -> Option<&'a Entry> {
    let key = |it: &'a Entry| (it.received_at, &it.digest, &it.file);
    ledger.entries.iter().find(|it| key(it) == (entry.received_at, &entry.digest, &entry.file))
}

pub(crate) fn enter(ledger: &mut Ledger, mut entry: Entry, now: Timestamp) {
    if twin(ledger, &entry).is_some() {
        return;
    }
    entry.number = ledger.entries.last().map_or(1, |last| last.number + 1);
    supersede(ledger, now, |it| it.digest == entry.digest || it.file == entry.file);
    if entry.state() == State::Applied {
        supersede(ledger, now, |it| it.dated <= entry.dated);
    }
    ledger.entries.push(entry);
    let crowded_out = ledger.entries.iter().rev().filter(|it| awaits(it)).nth(AWAITING);
    if let Some(number) = crowded_out.map(|it| it.number) {
        supersede(ledger, now, |it| it.number <= number);
    }
    if ledger.entries.len() > ENTRIES {
        let needed = Vec::from_iter(with_files(ledger).map(|it| it.number));
        let oldest = ledger.entries.iter().position(|it| !needed.contains(&it.number));
        ledger.entries.remove(oldest.unwrap_or(0));
    }
}

/// With the version that it made, or with none for a rejection.
pub(crate) fn decide(ledger: &mut Ledger, number: u64, version: Option<u64>, now: Timestamp) {
    // Prices that have been published are in force, whatever was decided meanwhile.
    let is_open = |it: &Entry| if version.is_some() { it.version.is_none() } else { awaits(it) };
    let entry = ledger.entries.iter_mut().find(|it| it.number == number && is_open(it));
    let Some(entry) = entry else { return };
    (entry.version, entry.decided_at) = (version, Some(now.0));
    entry.set_state(if version.is_some() { State::Applied } else { State::Rejected });
    let (dated, digest) = (entry.dated, entry.digest.clone());
    ledger.rejected.retain(|it| *it != digest);
    match version {
        Some(_) => supersede(ledger, now, |it| it.dated <= dated && it.number < number),
        None => ledger.rejected.push(digest),
    }
    ledger.rejected.drain(..ledger.rejected.len().saturating_sub(REJECTED));
}

pub(crate) fn supersede(ledger: &mut Ledger, now: Timestamp, is_meant: impl Fn(&Entry) -> bool) {
    for entry in ledger.entries.iter_mut().filter(|it| awaits(it) && is_meant(it)) {
        entry.set_state(State::Superseded);
        entry.decided_at = Some(now.0);
    }
}

/// The entries whose files are kept.
pub(crate) fn with_files(ledger: &Ledger) -> impl Iterator<Item = &Entry> {
    let applied = ledger.entries.iter().rev().filter(|it| it.state() == State::Applied);
    ledger.entries.iter().filter(|it| awaits(it)).chain(applied.take(APPLIED_FILES))
}

/// Each of the account's alerts, raised or not. `account` reads like "supplier carrier".
pub(crate) fn alerts(ledger: &Ledger, account: &str) -> [Alert; 2] {
    let (side, name) = account.split_once(' ').unwrap_or_default();
    let alert = |kind: &str, summary: Option<String>| Alert {
        kind: if side == "customer" { format!("customer_{kind}") } else { kind.into() },
        subject: name.into(),
        is_raised: summary.is_some(),
        summary: summary.unwrap_or_default(),
    };
    let held = ledger.entries.iter().rfind(|it| awaits(it)).map(|entry| {
        let (Entry { number, .. }, file) = (entry, shown(&entry.file));
        let state = if entry.state() == State::Held { "is held" } else { "cannot be read" };
        format!(
            "Rate sheet {number} ({file}) {state}, and the old prices stay: {}. `smsluice rates \
             show --{account} {number}` gives both files and their difference; then approve or \
             reject it",
            entry.reasons.join("; ")
        )
    });
    let fault = ledger.folder_fault.as_ref().map(|it| format!("No rate sheet can come in: {it}"));
    [alert("rate_sheet_held", held), alert("rate_folder_unreachable", fault)]
}

#[cfg(test)]
mod tests {
    use State::*;

    use super::*;
    use crate::testing::{NOW, entry};

    fn ledger(sheets: &[(&str, u64, State)]) -> Ledger {
        let mut ledger = Ledger::default();
        for (file, dated, state) in sheets {
            enter(&mut ledger, Entry { state: *state as i32, ..entry(file, *dated) }, NOW);
        }
        ledger
    }

    fn states(ledger: &Ledger) -> Vec<State> {
        ledger.entries.iter().map(Entry::state).collect()
    }

    #[test]
    fn a_hold_ends_when_its_file_changes_or_a_later_sheet_is_applied() {
        let waiting = ledger(&[("a", 1, Unreadable), ("a", 2, Held), ("b", 3, Held)]);
        assert_eq!(states(&waiting), [Superseded, Held, Held]);
        let overtaken = ledger(&[("a", 1, Held), ("c", 3, Held), ("b", 2, Applied)]);
        assert_eq!(states(&overtaken), [Superseded, Held, Applied]);
    }

    #[test]
    fn approving_a_sheet_ends_the_holds_on_earlier_ones_only() {
        let mut ledger = ledger(&[("a", 1, Held), ("b", 2, Held), ("c", 3, Held)]);
        decide(&mut ledger, 2, Some(7), NOW);
        decide(&mut ledger, 2, None, NOW);
        assert_eq!(states(&ledger), [Superseded, Applied, Held]);
        assert!(ledger.rejected.is_empty());
    }

    #[test]
    fn a_repeated_request_changes_nothing() {
        let mut ledger = ledger(&[("a", 1, Held), ("a", 1, Held)]);
        (0..2).for_each(|_| decide(&mut ledger, 1, None, NOW));
        assert_eq!((states(&ledger), ledger.rejected.len()), (vec![Rejected], 1));
    }

    #[test]
    fn a_flood_of_bad_files_is_bounded_and_spares_the_sheet_in_force() {
        let mut ledger = ledger(&[("good", 0, Applied)]);
        (1..200).for_each(|it| enter(&mut ledger, entry(&it.to_string(), it), NOW));
        assert_eq!(ledger.entries.len(), ENTRIES);
        let kept = Vec::from_iter(with_files(&ledger).map(|it| it.number));
        assert_eq!(kept, [196, 197, 198, 199, 200, 1]);
    }
}
