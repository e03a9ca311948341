//! A catalogue as text that travels over the admin API.
//!
//! What a node sends has a mask for each secret, and for each list that came from a file. What it
//! is sent may keep those masks, each under its own key, and may name no file, no variable, and
//! no local folder but the one that the key has already.

use std::collections::BTreeMap;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{ConfigError, Remark, Result};
use crate::item::{Item, Kind, quoted};
use crate::reader::{self, Value};
use crate::value::is_made_of;
use crate::{Catalogue, Document, Draft, Key, schema};

const MASK: &str = "<hidden ";
/// The only key of a table that stands for a list which the sender has read from a file.
const LINES: &str = "<lines>";
const FOLDER: &str = ".folder";
const WIDTH: usize = 100;

type Table = BTreeMap<String, Item>;

impl Document {
    /// As TOML that holds no secret.
    pub fn masked(&self, key: &Key) -> String {
        Writer::text(&self.tables.by_key, Some(key))
    }

    /// What `text` says, with this document's secrets where it has their masks, and its warnings.
    pub fn edited(&self, text: &str, key: &Key) -> Result<(Self, Vec<Remark>), Remark> {
        let mut masks = Masks { key, by_place: BTreeMap::new() };
        self.tables.by_key.iter().for_each(|(name, item)| masks.collect(&child("", name), item));
        let read = reader::read_sent(text, &masks, |file| {
            for (name, value) in file.entries() {
                if schema::NODE_SETTINGS.contains(name) {
                    let mend = "is a node's own setting; change it in that node's file";
                    return Err(value.place.error(mend));
                }
                refuse_stray_masks(value)?;
            }
            Catalogue::read(file)?;
            Ok(Draft::read(file).document(key))
        });
        read.map_err(|error| match error {
            ConfigError::Invalid(remark) => remark,
            other => {
                Remark { file: "".into(), line: None, key: "".into(), message: other.to_string() }
            }
        })
    }
}

impl Draft {
    /// Its catalogue, for [`Document::edited`]. The secrets are in clear.
    pub fn to_send(&self) -> String {
        Writer::text(&self.catalogue.by_key, None)
    }
}

/// It names the secret as well as its key, so that it still finds it in a list that has changed.
fn mask(key: &Key, place: &str, item: &Item) -> Option<String> {
    let (secret, what) = match &item.kind {
        Some(Kind::Hidden(secret)) => (secret, String::new()),
        Some(Kind::Lines(lines)) => (lines, format!("list of {} ", lines.lines().count())),
        _ => return None,
    };
    let digest = key.hash("mask", &[place.as_bytes(), secret.as_bytes()]);
    Some(format!("{MASK}{what}{}>", hex::encode(&digest[..4])))
}

fn refuse_stray_masks(value: &Value) -> Result<()> {
    let is_mask = |text: &str| text.trim_start().starts_with(MASK);
    if value.toml.as_str().is_some_and(is_mask) && value.place.version_key().is_none() {
        return Err(value.place.error(
            "is a mask that stands for nothing under this key in the current version; \
             put the mask back where it was, or write the value itself",
        ));
    }
    value.entries().iter().flatten().try_for_each(|(_, value)| refuse_stray_masks(value))?;
    value.items().iter().flatten().try_for_each(refuse_stray_masks)
}

fn child(place: &str, name: &str) -> String {
    let name = if !name.is_empty() && is_made_of(name, "-_") { name.into() } else { quoted(name) };
    if place.is_empty() { name } else { format!("{place}.{name}") }
}

/// What the masks of one version stand for.
pub(crate) struct Masks<'a> {
    pub key: &'a Key,
    by_place: BTreeMap<(String, String), &'a Item>,
}

/// By offset, the values that are to be read as a stored version's are.
pub(crate) type Kept = BTreeMap<Option<usize>, Item>;

impl<'a> Masks<'a> {
    fn collect(&mut self, place: &str, item: &'a Item) {
        if let Some(mask) = mask(self.key, place, item) {
            self.by_place.insert((place.into(), mask), item);
        }
        if let Some(Kind::Plain(folder)) = item.kind.as_ref().filter(|_| place.ends_with(FOLDER)) {
            self.by_place.insert((place.into(), folder.clone()), item);
        }
        for (name, item) in item.table().into_iter().flatten() {
            self.collect(&child(place, name), item);
        }
        item.list().into_iter().flatten().for_each(|item| self.collect(place, item));
    }

    /// Puts what each mask stands for in its place. Every value keeps its line.
    pub fn lift(&self, tree: &mut DeTable) -> Kept {
        let mut kept = Kept::new();
        self.lift_in_table("", tree, &mut kept);
        kept
    }

    fn lift_in_table(&self, place: &str, table: &mut DeTable, kept: &mut Kept) {
        for (name, value) in table.iter_mut() {
            self.lift_at(&child(place, name.get_ref()), name.span().start, value, kept);
        }
    }

    fn lift_at(&self, place: &str, offset: usize, value: &mut Spanned<DeValue>, kept: &mut Kept) {
        let item = match value.get_mut() {
            DeValue::String(text) if text.starts_with(MASK) => {
                self.by_place.get(&(place.into(), text.to_string())).map(|item| (*item).clone())
            }
            DeValue::String(folder) if place.ends_with(FOLDER) => {
                let known = self.by_place.get(&(place.into(), quoted(folder)));
                return kept.extend(known.map(|item| (Some(offset), (*item).clone())));
            }
            DeValue::Table(table) => match table.get(LINES).and_then(|it| it.get_ref().as_str()) {
                Some(lines) => Some(Item::lines(lines.lines().map(Into::into).collect())),
                None => return self.lift_in_table(place, table, kept),
            },
            DeValue::Array(list) => {
                return list
                    .iter_mut()
                    .for_each(|it| self.lift_at(place, it.span().start, it, kept));
            }
            _ => None,
        };
        if let Some(item) = item
            && let Some(Kind::Hidden(text) | Kind::Lines(text)) = &item.kind
        {
            *value.get_mut() = DeValue::String(text.clone().into());
            kept.insert(Some(offset), item);
        }
    }
}

/// Lays tables out as a person would.
struct Writer<'a> {
    out: String,
    /// Without it, nothing is masked.
    key: Option<&'a Key>,
}

impl Writer<'_> {
    fn text(tables: &Table, key: Option<&Key>) -> String {
        let mut writer = Writer { out: String::new(), key };
        writer.section("", tables);
        writer.out.trim_start().into()
    }

    fn section(&mut self, place: &str, table: &Table) {
        let has_header = |item: &Item| {
            item.table().is_some()
                || matches!(item.list(), Some([first, ..]) if first.table().is_some())
        };
        let (sections, values): (Vec<_>, Vec<_>) =
            in_order(table).into_iter().partition(|(_, item)| has_header(item));
        if !place.is_empty() && (sections.is_empty() || !values.is_empty()) {
            self.out += &format!("\n[{place}]\n");
        }
        self.values(place, values);
        for (name, item) in sections {
            let place = child(place, name);
            match item.table() {
                Some(table) => self.section(&place, table),
                None => self.list_of_tables(&place, item.list().unwrap_or_default()),
            }
        }
    }

    fn list_of_tables(&mut self, place: &str, tables: &[Item]) {
        for table in tables.iter().filter_map(Item::table) {
            self.out += &format!("\n[[{place}]]\n");
            self.values(place, in_order(table));
        }
    }

    fn values(&mut self, place: &str, values: Vec<(&String, &Item)>) {
        for (name, item) in values {
            let value = self.inline(&child(place, name), item);
            self.out += &format!("{} = {value}\n", child("", name));
        }
    }

    fn inline(&self, place: &str, item: &Item) -> String {
        if let Some(mask) = self.key.and_then(|key| mask(key, place, item)) {
            return quoted(&mask);
        }
        match &item.kind {
            Some(Kind::Table(table)) => {
                let entry = |(name, item): (&String, _)| {
                    format!("{} = {}", child("", name), self.inline(&child(place, name), item))
                };
                format!("{{ {} }}", Vec::from_iter(table.by_key.iter().map(entry)).join(", "))
            }
            Some(Kind::List(list)) => {
                wrapped(&Vec::from_iter(list.in_order.iter().map(|it| self.inline(place, it))))
            }
            Some(Kind::Plain(text)) => text.clone(),
            Some(Kind::Hidden(secret)) => quoted(secret),
            Some(Kind::Password(unhashed)) => quoted(&unhashed.password),
            Some(Kind::Lines(lines)) => {
                let escaped = lines.lines().map(quoted).map(|it| it[1..it.len() - 1].to_owned());
                format!("{{ \"{LINES}\" = \"{}\" }}", Vec::from_iter(escaped).join("\\n"))
            }
            None => String::new(),
        }
    }
}

/// In the order of the reference, if it is one of its tables.
fn in_order(table: &Table) -> Vec<(&String, &Item)> {
    let mut schemas = [&schema::FILE].into_iter().chain(schema::TABLES.iter().copied());
    let mut entries = Vec::from_iter(table);
    if let Some(schema) = schemas.find(|it| table.keys().all(|key| it.keys.contains(&&**key))) {
        entries.sort_by_key(|(name, _)| schema.keys.iter().position(|key| key == name));
    }
    entries
}

fn wrapped(items: &[String]) -> String {
    if items.iter().map(|item| item.len() + 2).sum::<usize>() <= WIDTH - 20 {
        return format!("[{}]", items.join(", "));
    }
    let (mut text, mut column) = (String::from("["), WIDTH);
    for item in items {
        if column + item.len() + 2 > WIDTH {
            text += "\n ";
            column = 1;
        }
        text.extend([" ", item, ","]);
        column += item.len() + 2;
    }
    text + "\n]"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, document, key};
    use crate::{Config, TokenHash};

    const TOKENS: [&str; 2] =
        ["the-first-token-of-the-customer", "the-other-token-of-the-customer"];

    /// With every kind of secret, and a list from a file.
    fn full() -> Draft {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("blocked.csv"), "447700900001\n447700900002\n").unwrap();
        std::fs::write(folder.path().join("pw"), "hush-one").unwrap();
        let text = format!(
            "node.data_dir = 'x'\nrouting.blocked = {{ file = 'blocked.csv' }}\n\
             [customers.'a b']\npassword = {{ file = 'pw' }}\ntokens = {TOKENS:?}\n\
             webhook.mo_url = 'https://a.test/hush-two'\ntls = {{}}\n\
             {}window = 0x10\nsystem_type = 'a\"\\é'\n\
             [[routes]]\nprefixes = [+44, '0033', {}]\nsuppliers = ['carrier']\n\
             [[routes]]\nsuppliers = ['carrier']",
            CARRIER.replace("'pw'", "'hush-3'"),
            Vec::from_iter((100..160).map(|n| n.to_string())).join(","),
        );
        Config::parse(&text, folder.path().join("a.toml")).unwrap().draft
    }

    fn refusal(old: &Document, text: &str) -> String {
        old.edited(text, &key(1)).err().unwrap().to_string()
    }

    #[test]
    fn masked_text_shows_no_secret_and_reads_back_unchanged() {
        let old = full().document(&key(1));
        let text = old.masked(&key(1));
        assert!(!text.contains("hush") && !text.contains("sha256"), "{text}");
        assert!(text.starts_with("[customers.\"a b\"]\npassword = \"<hidden "), "{text}");
        assert!(text.contains("blocked = \"<hidden list of 2 "), "{text}");
        assert!(text.lines().all(|line| line.len() <= WIDTH), "{text}");
        assert_eq!(old.edited(&text, &key(1)).unwrap().0, old);
    }

    #[test]
    fn a_file_that_is_sent_makes_the_version_that_it_would_make_itself() {
        let (draft, none) = (full(), Document::default());
        assert_eq!(none.edited(&draft.to_send(), &key(1)).unwrap().0, draft.document(&key(1)));
    }

    #[test]
    fn a_mask_keeps_its_own_secret_when_the_one_before_it_is_removed() {
        let old = document(&format!("[customers.a]\npassword = 'pw'\ntokens = {TOKENS:?}"));
        let text = old.masked(&key(1));
        let (head, list) = text.split_once("tokens = [").unwrap();
        let text = format!("{head}tokens = [{}", list.split_once(", ").unwrap().1);
        let new = old.edited(&text, &key(1)).unwrap().0;
        let catalogue = new.catalogue(&key(1), 2, &Document::default()).unwrap();
        let customer = catalogue.customer("a").unwrap();
        assert!(customer.accepts(b"pw"));
        assert_eq!(customer.tokens, [TokenHash::of(TOKENS[1])]);
    }

    #[test]
    fn a_mask_cannot_be_moved_to_where_its_secret_would_be_shown() {
        let old = document(CARRIER);
        let text = old.masked(&key(1));
        let mask = text.lines().find_map(|line| line.strip_prefix("password = ")).unwrap();
        let moved = refusal(&old, &format!("{text}system_type = {mask}"));
        assert!(moved.contains(":5: suppliers.carrier.system_type: is a mask"), "{moved}");
        assert!(refusal(&old, &text.replace("carrier", "hub")).contains("hub.password: is a mask"));
    }

    #[test]
    fn a_local_folder_may_stay_but_not_change() {
        let old = document("exports.a.folder = '/srv/bills'");
        let text = old.masked(&key(1));
        assert_eq!(old.edited(&text, &key(1)).unwrap().0, old);
        assert!(refusal(&old, &text.replace("bills", "other")).contains("a new local folder"));
    }

    #[test]
    fn sent_text_reaches_no_file_no_variable_and_no_node_setting() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "447700900001").unwrap();
        let (path, none) = (file.path(), Document::default());
        for text in [
            format!("customers.a.password = {{ file = {path:?} }}"),
            format!("routing.blocked = {{ file = {path:?} }}"),
            format!("{CARRIER}tls.ca = {path:?}"),
            format!("exports.a.folder = {:?}", path.parent().unwrap()),
            r#"exports.a.folder = { "<lines>" = "/" }"#.into(),
            "customers.a.password = { env = 'CARGO_PKG_NAME' }".into(),
        ] {
            let refusal = refusal(&none, &text);
            assert!(refusal.contains("over the admin API"), "{refusal}");
        }
        assert!(refusal(&none, "\nsmpp.listen = 'x'").contains(":2: smpp: is a node's own"));
    }
}
