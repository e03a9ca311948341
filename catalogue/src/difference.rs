//! What changed between two documents, key by key, without showing a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::item::{Item, Kind, quoted};
use crate::value::is_made_of;

/// A longer list is cut short.
const ITEMS_SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// `+`, `-` or `~`.
    sign: char,
    key: String,
    detail: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.sign, self.key, self.detail)
    }
}

type Table = BTreeMap<String, Item>;

pub(crate) fn between(old: &Table, new: &Table) -> Vec<Change> {
    let mut changes = Changes::default();
    changes.in_tables("", old, new);
    changes.0
}

#[derive(Default)]
struct Changes(Vec<Change>);

impl Changes {
    fn push(&mut self, sign: char, key: &str, detail: String) {
        self.0.push(Change { sign, key: key.into(), detail });
    }

    fn in_tables(&mut self, key: &str, old: &Table, new: &Table) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.in_items(&child(key, name), old.get(name), new.get(name));
        }
    }

    fn in_items(&mut self, key: &str, old: Option<&Item>, new: Option<&Item>) {
        let (old, new) = match (old, new) {
            (Some(old), Some(new)) if old != new => (old, new),
            (Some(old), None) => return self.whole('-', key, old),
            (None, Some(new)) => return self.whole('+', key, new),
            _ => return,
        };
        if let (Some(old), Some(new)) = (entries(old), entries(new)) {
            return self.in_lists(key, &old, &new);
        }
        match (&old.kind, &new.kind) {
            (Some(Kind::Table(old)), Some(Kind::Table(new))) => {
                self.in_tables(key, &old.by_key, &new.by_key);
            }
            (Some(Kind::List(old)), Some(Kind::List(new))) => {
                self.in_lists_of_tables(key, &old.in_order, &new.in_order);
            }
            (Some(Kind::Plain(old)), Some(Kind::Plain(new))) => {
                self.push('~', key, format!(": {old} -> {new}"));
            }
            _ => self.push('~', key, ": changed".into()),
        }
    }

    fn in_lists(&mut self, key: &str, old: &[&str], new: &[&str]) {
        if old.len().max(new.len()) <= ITEMS_SHOWN {
            return self.push('~', key, format!(": {} -> {}", listed(old), listed(new)));
        }
        let only_in = |these: &[&str], those: &[&str]| {
            let those: BTreeSet<_> = those.iter().collect();
            listed(&Vec::from_iter(these.iter().copied().filter(|item| !those.contains(item))))
        };
        let detail = match (&*only_in(new, old), &*only_in(old, new)) {
            ("[]", "[]") => ": the same entries, listed differently".into(),
            (added, "[]") => format!(": adds {added}"),
            ("[]", dropped) => format!(": drops {dropped}"),
            (added, dropped) => format!(": adds {added}, drops {dropped}"),
        };
        self.push('~', key, detail);
    }

    /// What is equal at either end is skipped, so that one new route does not shift the rest.
    fn in_lists_of_tables(&mut self, key: &str, old: &[Item], new: &[Item]) {
        let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let (old, new) = (&old[start..], &new[start..]);
        let end =
            old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
        let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
        for index in 0..old.len().max(new.len()) {
            self.in_items(&format!("{key}[{}]", start + index + 1), old.get(index), new.get(index));
        }
    }

    fn whole(&mut self, sign: char, key: &str, item: &Item) {
        if let Some(entries) = entries(item) {
            return self.push(sign, key, format!(" = {}", listed(&entries)));
        }
        match &item.kind {
            Some(Kind::Table(table)) if !item.is_empty() => {
                table
                    .by_key
                    .iter()
                    .for_each(|(name, item)| self.whole(sign, &child(key, name), item));
            }
            Some(Kind::List(list)) => (1..).zip(&list.in_order).for_each(|(number, item)| {
                self.whole(sign, &format!("{key}[{number}]"), item);
            }),
            Some(Kind::Plain(text)) => self.push(sign, key, format!(" = {text}")),
            _ => self.push(sign, key, String::new()),
        }
    }
}

fn child(key: &str, name: &str) -> String {
    let name = if is_made_of(name, "-_") { name.into() } else { quoted(name) };
    if key.is_empty() { name } else { format!("{key}.{name}") }
}

/// `None` unless it is a list whose every entry may be shown as it stands.
fn entries(list: &Item) -> Option<Vec<&str>> {
    if let Some(Kind::Lines(lines)) = &list.kind {
        return Some(lines.lines().map(str::trim_end).collect());
    }
    let texts = list.list()?.iter().map(|item| match &item.kind {
        Some(Kind::Plain(text)) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

fn listed(items: &[&str]) -> String {
    match items.split_at_checked(ITEMS_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("[{} and {} more]", shown.join(", "), rest.len()),
        _ => format!("[{}]", items.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{CARRIER, document};

    fn changes(old: &str, new: &str) -> Vec<String> {
        document(old).changes_to(&document(new)).iter().map(ToString::to_string).collect()
    }

    fn routes(prefix_lists: &[&str]) -> String {
        let route = |list| format!("[[routes]]\nprefixes = [{list}]\nsuppliers = ['carrier']\n");
        CARRIER.to_owned() + &String::from_iter(prefix_lists.iter().map(route))
    }

    #[test]
    fn each_key_is_shown_as_added_removed_or_changed() {
        assert_eq!(
            changes(
                &format!("{CARRIER}window = 5\nrate = 9"),
                &format!("{CARRIER}window = 6\nbinds = 2")
            ),
            [
                "+ suppliers.carrier.binds = 2",
                "- suppliers.carrier.rate = 9",
                "~ suppliers.carrier.window: 5 -> 6"
            ]
        );
    }

    #[test]
    fn a_secret_is_never_shown() {
        let old = format!("customers.a.password = 'one'\n{CARRIER}");
        let new = format!("customers.'b c'.password = 'two'\n{}", CARRIER.replace("'pw'", "'new'"));
        assert_eq!(
            changes(&old, &new),
            [
                "- customers.a.password",
                "+ customers.\"b c\".password",
                "~ suppliers.carrier.password: changed"
            ]
        );
    }

    #[test]
    fn a_new_route_does_not_shift_the_others() {
        assert_eq!(
            changes(&routes(&["1", "3", "4"]), &routes(&["1", "2", "3", "4"])),
            ["+ routes[2].prefixes = [2]", "+ routes[2].suppliers = [\"carrier\"]"]
        );
    }

    #[test]
    fn a_long_list_shows_only_what_came_and_went() {
        let list = |from: u32| Vec::from_iter((from..from + 50).map(|n| n.to_string())).join(",");
        assert_eq!(
            changes(&routes(&[&list(100)]), &routes(&[&list(101)])),
            ["~ routes[1].prefixes: adds [150], drops [100]"]
        );
    }
}
