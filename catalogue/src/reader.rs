//! Walks a parsed TOML file, remembering where each value came from.
//!
//! We walk the tree ourselves because serde's errors and toml's quote the offending value or
//! line, which may be a password, and because most checks need a line number after parsing.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use toml::de::{DeTable, DeValue};

use crate::Key;
use crate::error::{ConfigError, Remark, Result};
use crate::item::{Item, Kind};
use crate::schema::{self, Schema};
use crate::sent::{Kept, Masks};

/// Parses `text` and hands its top table to `read`. Returns the result and the warnings given.
/// A stored version comes with the key of its hashes.
pub(crate) fn read<T>(
    text: &str,
    path: &Path,
    version_key: Option<&Key>,
    read: impl FnOnce(&Table) -> Result<T>,
) -> Result<(T, Vec<Remark>)> {
    read_any(text, path, version_key, None, read)
}

/// As [`read`], for text that came over the admin API.
pub(crate) fn read_sent<T>(
    text: &str,
    masks: &Masks,
    read: impl FnOnce(&Table) -> Result<T>,
) -> Result<(T, Vec<Remark>)> {
    read_any(text, Path::new("catalogue"), Some(masks.key), Some(masks), read)
}

fn read_any<T>(
    text: &str,
    path: &Path,
    version_key: Option<&Key>,
    masks: Option<&Masks>,
    read: impl FnOnce(&Table) -> Result<T>,
) -> Result<(T, Vec<Remark>)> {
    let (line_ends, warnings, stand_ins) = Default::default();
    let mut file = File { path, text, version_key, kept: None, line_ends, warnings, stand_ins };
    let mut tree = DeTable::parse(text).map_err(|error| file.syntax_error(&error))?;
    file.kept = masks.map(|masks| masks.lift(tree.get_mut()));
    file.stand_ins = file.kept.clone().unwrap_or_default().into();
    let place = Place { file: &file, key: "".into(), offset: None };
    let result = read(&Table::new(place, Some(tree.get_ref()), &schema::FILE)?)?;
    let mut warnings = file.warnings.take();
    warnings.sort_by_key(|warning| warning.line);
    Ok((result, warnings))
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
    version_key: Option<&'a Key>,
    /// Only text that was sent has this.
    kept: Option<Kept>,
    line_ends: OnceCell<Vec<usize>>,
    warnings: RefCell<Vec<Remark>>,
    /// The secrets that have been read, by offset.
    stand_ins: RefCell<BTreeMap<Option<usize>, Item>>,
}

impl File<'_> {
    fn line_at(&self, offset: usize) -> usize {
        let ends = || self.text.match_indices('\n').map(|(end, _)| end).collect();
        1 + self.line_ends.get_or_init(ends).partition_point(|end| *end < offset)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let line = error.span().map(|span| self.line_at(span.start));
        let text = line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
        // Any other word at the start of a broken line could be a stray secret.
        let key = text.split(['=', ':']).next().map(str::trim);
        let key = key.filter(|key| !schema::homes_of(key).is_empty());
        let mend = if error.message() == "duplicate key" {
            "keep one of the two"
        } else if text.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
            "the line has a non-breaking or other special space; retype its spaces"
        } else {
            r#"write [table] or key = "text", in straight quotes, with any \ doubled"#
        };
        ConfigError::Invalid(Remark {
            file: self.path.to_owned(),
            line,
            key: key.unwrap_or_default().to_owned(),
            message: format!("not valid TOML ({}); {mend}", error.message()),
        })
    }
}

/// A key and its position, to which errors and warnings are pinned.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    file: &'a File<'a>,
    key: Rc<str>,
    offset: Option<usize>,
}

impl<'a> Place<'a> {
    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError::Invalid(self.remark(message.into()))
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.file.warnings.borrow_mut().push(self.remark(message.into()));
    }

    pub fn dotted_key(&self) -> &str {
        &self.key
    }

    /// `None` in an operator's file.
    pub fn version_key(&self) -> Option<&'a Key> {
        let is_stored = self.file.kept.as_ref().is_none_or(|it| it.contains_key(&self.offset));
        self.file.version_key.filter(|_| is_stored)
    }

    /// Whoever reaches the admin API must not thereby reach the node's files or environment.
    pub fn may_look_outside(&self) -> Result<()> {
        match self.file.kept.as_ref().map(|kept| kept.get(&self.offset)) {
            None | Some(Some(Item { kind: Some(Kind::Plain(_)) })) => Ok(()),
            Some(_) => Err(self.error(
                "text sent over the admin API cannot name a file, a variable or a new local \
                 folder; write the value itself, or use `smsluice apply` on a node's machine",
            )),
        }
    }

    /// Says what a draft holds in place of what is written here.
    pub fn stand_in(&self, secret: Item) {
        self.file.stand_ins.borrow_mut().insert(self.offset, secret);
    }

    pub fn take_stand_in(&self) -> Option<Item> {
        self.file.stand_ins.borrow_mut().remove(&self.offset)
    }

    /// Takes a relative path from the file's folder.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.file.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn remark(&self, message: String) -> Remark {
        let line = self.offset.map(|offset| self.file.line_at(offset));
        Remark { file: self.file.path.to_owned(), line, key: self.key.to_string(), message }
    }

    fn child(&self, name: &str, offset: Option<usize>) -> Self {
        let dot = if self.key.is_empty() { "" } else { "." };
        Self { file: self.file, key: format!("{}{dot}{name}", self.key).into(), offset }
    }

    fn entries(&self, table: &'a DeTable<'a>) -> Vec<(&'a str, Value<'a>)> {
        let mut entries: Vec<_> = table
            .iter()
            .map(|(name, value)| {
                let place = self.child(name.get_ref(), Some(name.span().start));
                (name.get_ref().as_ref(), Value { place, toml: value.get_ref() })
            })
            .collect();
        entries.sort_by_key(|(_, value)| value.place.offset);
        entries
    }
}

#[derive(Clone)]
pub(crate) struct Value<'a> {
    pub place: Place<'a>,
    pub toml: &'a DeValue<'a>,
}

impl<'a> Value<'a> {
    pub fn table(&self, schema: &'static Schema) -> Result<Table<'a>> {
        let DeValue::Table(table) = self.toml else {
            return Err(self.place.error(format!("must be a table, headed {}", schema.header)));
        };
        Table::new(self.place.clone(), Some(table), schema)
    }

    /// The entries of a table whose keys the operator chooses, in the file's order.
    pub fn entries(&self) -> Option<Vec<(&'a str, Value<'a>)>> {
        self.toml.as_table().map(|table| self.place.entries(table))
    }

    /// The items of a list, each under the list's key and at its own line.
    pub fn items(&self) -> Option<Vec<Value<'a>>> {
        let items = self.toml.as_array()?.iter().map(|item| Value {
            place: Place { offset: Some(item.span().start), ..self.place.clone() },
            toml: item.get_ref(),
        });
        Some(items.collect())
    }
}

/// A table known to hold only the keys of its schema.
pub(crate) struct Table<'a> {
    pub place: Place<'a>,
    entries: Vec<(&'a str, Value<'a>)>,
    schema: &'static Schema,
}

impl<'a> Table<'a> {
    /// Unknown keys are refused first, so that a misspelt key is not reported as a missing one.
    fn new(
        place: Place<'a>,
        table: Option<&'a DeTable<'a>>,
        schema: &'static Schema,
    ) -> Result<Self> {
        let entries = table.map(|table| place.entries(table)).unwrap_or_default();
        match entries.iter().find(|(key, _)| !schema.keys.contains(key)) {
            Some((key, value)) => {
                Err(value.place.error(format!("unknown key; {}", schema.mend(key))))
            }
            None => Ok(Self { place, entries, schema }),
        }
    }

    pub fn empty(place: Place<'a>, schema: &'static Schema) -> Self {
        Self { place, entries: Vec::new(), schema }
    }

    pub fn entries(&self) -> &[(&'a str, Value<'a>)] {
        &self.entries
    }

    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        assert!(self.schema.keys.contains(&key), "{key} is not in the schema");
        self.entries.iter().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    /// Where the key is or, if it is left out, where its table is.
    pub fn place_of(&self, key: &str) -> Place<'a> {
        self.get(key)
            .map_or_else(|| self.place.child(key, self.place.offset), |value| value.place.clone())
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Value<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// `example` shows the operator what to write.
    pub fn required<T>(
        &self,
        key: &str,
        example: &str,
        read: impl FnOnce(&Value<'a>) -> Result<T>,
    ) -> Result<T> {
        self.optional(key, read)?
            .ok_or_else(|| self.place_of(key).error(format!("missing; add {key} = {example}")))
    }

    /// An inner table, which is empty if it is left out.
    pub fn table(&self, key: &str, schema: &'static Schema) -> Result<Table<'a>> {
        match self.get(key) {
            Some(value) => value.table(schema),
            None => Table::new(self.place_of(key), None, schema),
        }
    }

    /// The tables headed `[key.NAME]`, with their names.
    pub fn named_tables(
        &self,
        key: &str,
        schema: &'static Schema,
    ) -> Result<Vec<(&'a str, Table<'a>)>> {
        let Some(value) = self.get(key) else { return Ok(Vec::new()) };
        let mend =
            || value.place.error(format!("each needs its own table, headed {}", schema.header));
        let entries = value.entries().ok_or_else(mend)?;
        entries.into_iter().map(|(name, value)| Ok((name, value.table(schema)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{CARRIER, refusal};

    #[test]
    fn a_misspelt_key_gets_its_line_and_a_suggestion() {
        assert_eq!(
            refusal(&format!("{CARRIER}windw = 5")),
            r#"smsluice.toml:5: suppliers.carrier.windw: unknown key; did you mean "window"?"#
        );
        assert_eq!(
            refusal("\n[supplier.carrier]"),
            r#"smsluice.toml:2: supplier: unknown key; did you mean "suppliers"?"#
        );
    }

    #[test]
    fn a_misspelt_key_is_not_reported_as_missing() {
        assert!(refusal("[customers.acme]\npasword = 'pw'").contains(r#"did you mean "password""#));
    }

    #[test]
    fn a_key_in_the_wrong_table_is_shown_its_home() {
        assert_eq!(
            refusal("[admin]\n# [kafka]\nbrokers = []"),
            "smsluice.toml:3: admin.brokers: unknown key; it belongs under [kafka]"
        );
    }

    #[test]
    fn a_key_like_no_other_gets_the_list_of_keys() {
        assert!(refusal("[smpp]\nport = 1").contains("the keys here are listen, max_connections"));
    }

    #[test]
    fn a_missing_key_is_reported_at_its_table() {
        assert_eq!(
            refusal("[customers.a]\npassword = 'pw'\n[customers.b]"),
            r#"smsluice.toml:3: customers.b.password: missing; add password = "...""#
        );
    }

    #[test]
    fn a_table_of_the_wrong_shape_is_shown_its_header() {
        assert!(refusal("[[customers]]").ends_with("headed [customers.NAME]"));
        assert!(refusal("[customers]\npassword = 'pw'").ends_with("headed [customers.NAME]"));
        assert!(refusal("[routes]").ends_with("headed [[routes]]"));
        assert!(refusal("smpp = 1").ends_with("headed [smpp]"));
    }

    #[test]
    fn broken_toml_gets_its_line_and_key() {
        let unquoted = refusal("[smpp]\r\n\r\nlisten = 127.0.0.1:2775\r\n");
        assert!(unquoted.starts_with("smsluice.toml:3: listen: not valid TOML"), "{unquoted}");
        assert_eq!(
            refusal("[assembly]\ntimeout = '1s'\ntimeout = '2s'"),
            "smsluice.toml:3: timeout: not valid TOML (duplicate key); keep one of the two"
        );
    }

    #[test]
    fn an_invisible_space_pasted_from_a_web_page_is_named() {
        assert!(refusal("[node]\ndata_dir\u{A0}= 'data'").contains("non-breaking"));
    }
}
