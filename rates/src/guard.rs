//! The reasons not to apply a sheet until an operator has seen it.

use catalogue::rates::Limits;
use catalogue::sheet::shown;
use jiff::civil::Date;
use proto::rates::Entry;

use crate::Difference;

/// From what it would change.
pub(crate) fn objections(difference: &Difference, limits: Limits) -> Vec<String> {
    let Difference { counts, old_currency, new_currency, changes } = difference;
    let Some(old_currency) = old_currency else { return Vec::new() };
    let (mut reasons, before, after) = (Vec::new(), counts.before, counts.after);
    if before.abs_diff(after) * 100 > before * u64::from(limits.max_row_change_percent) {
        let percent = (before.abs_diff(after) * 100).div_ceil(before.max(1));
        let way = if after < before { "fewer" } else { "more" };
        reasons.push(format!(
            "it has {after} destinations where the last had {before}, which is {percent}% {way}"
        ));
    }
    let lost = counts.withdrawn + counts.zeroed;
    if lost > limits.max_withdrawn.into() {
        reasons.push(format!("{lost} destinations would vanish or drop to zero"));
    }
    if old_currency != new_currency {
        reasons.push(format!("it is in {new_currency} where the last was in {old_currency}"));
        return reasons;
    }
    let most = u128::from(limits.max_price_factor);
    let jumps = changes.iter().filter(|it| it.factor_percent() > most * 100);
    if let Some(worst) = jumps.clone().next() {
        let (old, new) = (worst.old.unwrap_or_default(), worst.new.unwrap_or_default());
        let others = match jumps.count() - 1 {
            0 => String::new(),
            others => format!(", as do {others} more"),
        };
        reasons.push(format!(
            "the price of {} goes from {old} to {new}, and so changes over {most}-fold{others}",
            worst.destination
        ));
    }
    reasons
}

/// From how it came. `last` is the entry of the sheet in force.
/// An operator who imports a file vouches for all of this.
pub(crate) fn suspicions(
    entry: &Entry,
    stops_in_number: bool,
    last: Option<&Entry>,
) -> Vec<String> {
    let (mut reasons, is_unmarked) = (Vec::new(), !entry.is_marked);
    if !entry.is_from_folder {
        return reasons;
    }
    if last.is_none() && is_unmarked && stops_in_number {
        reasons.push("it stops in a number, with no line end, so it may be cut short".into());
    }
    let Some(last) = last else { return reasons };
    if is_unmarked && last.is_marked {
        reasons.push("it has no marker file, though the last had one".into());
    } else if is_unmarked && entry.is_open && last.is_from_folder && !last.is_open {
        reasons.push("it stops without a line end, unlike the last, so it may be cut short".into());
    }
    if day_in(&entry.file).zip(day_in(&last.file)).is_some_and(|(day, last)| day < last) {
        reasons.push(format!("its name has an earlier date than {}", shown(&last.file)));
    }
    reasons
}

/// Like 2027-01-31 or 20270131.
fn day_in(name: &str) -> Option<Date> {
    let starts = name.match_indices("20").map(|it| it.0);
    let mut starts = starts.filter(|at| !name[..*at].ends_with(|c: char| c.is_ascii_digit()));
    starts.find_map(|at| {
        let dashed = name.get(at..at + 10).and_then(|it| it.replace(['_', '.'], "-").parse().ok());
        dashed.or_else(|| name.get(at..at + 8)?.parse().ok())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{difference, entry};

    fn rows(count: usize, price: &str) -> String {
        (0..count).map(|it| format!("{},{price}\n", 440_000 + it)).collect()
    }

    fn against(old: &str, new: &str) -> Vec<String> {
        objections(&difference(old, new), Limits::default())
    }

    #[test]
    fn the_count_may_change_by_a_tenth() {
        let old = rows(1000, "1");
        assert!(against(&old, &rows(900, "1")).is_empty());
        assert!(against(&old, &rows(1100, "1")).is_empty());
        assert_eq!(
            against(&old, &rows(610, "1")),
            ["it has 610 destinations where the last had 1000, which is 39% fewer"]
        );
        assert!(against(&old, &rows(1101, "1"))[0].ends_with("11% more"));
    }

    #[test]
    fn five_hundred_may_vanish_or_drop_to_zero() {
        let (old, zeroed) =
            (rows(6000, "1"), |count| rows(5700, "1").replacen(",1\n", ",0\n", count));
        assert!(against(&old, &zeroed(200)).is_empty());
        assert_eq!(against(&old, &zeroed(201)), ["501 destinations would vanish or drop to zero"]);
    }

    #[test]
    fn a_price_may_change_fivefold_either_way() {
        assert!(against("44,0.01\n49,0.05\n1,0\n", "44,0.05\n49,0.01\n1,9\n").is_empty());
        assert_eq!(
            against("44,0.01\n49,0.05\n", "44,0.050000001\n49,0.005\n"),
            ["the price of +49 goes from 0.05 to 0.005, and so changes over 5-fold, as do 1 more"]
        );
    }

    #[test]
    fn another_currency_is_held_though_the_figures_are_the_same() {
        assert_eq!(against("44,1\n", "44,1,,USD\n"), ["it is in USD where the last was in EUR"]);
    }

    #[test]
    fn a_first_sheet_is_held_only_if_it_may_be_cut_short() {
        let first = entry("a.csv", 1);
        assert!(suspicions(&first, false, None).is_empty());
        assert!(suspicions(&first, true, None)[0].starts_with("it stops in a number"));
        assert!(suspicions(&Entry { is_marked: true, ..first.clone() }, true, None).is_empty());
        assert!(suspicions(&Entry { is_from_folder: false, ..first }, true, None).is_empty());
    }

    #[test]
    fn a_partner_is_held_to_its_habits() {
        let (last, next) = (entry("rates-2027-01-05.csv", 1), entry("rates-2027-01-06.csv", 2));
        let reasons = |next: &Entry, last: &Entry| suspicions(next, true, Some(last)).concat();
        assert_eq!(reasons(&next, &last), "");
        assert!(reasons(&next, &Entry { is_marked: true, ..last.clone() }).contains("no marker"));
        assert!(reasons(&Entry { is_open: true, ..next }, &last).contains("cut short"));
        assert!(reasons(&entry("x_20270104_1200.csv", 2), &last).contains("an earlier date"));
    }
}
