//! Lists and prefix tables that are kept in files.

use super::*;
use crate::Document;
use crate::testing::{CARRIER, key};

fn blocked(file: impl AsRef<[u8]>) -> std::result::Result<Config, String> {
    Folder::with("b.csv", file).load("routing.blocked.file = 'b.csv'")
}

fn networks(file: &str) -> std::result::Result<Config, String> {
    Folder::with("n.csv", file).load("routing.networks.file = 'n.csv'")
}

#[test]
fn a_list_reads_alike_however_it_was_saved() {
    let expected = blocked("447700900123\n882*").unwrap().draft;
    for file in [
        "+447700900123\r\n00882*\r\n\r\n",
        "\u{FEFF}882*\r447700900123\r447700900123",
        "Block list, January 2027\n\n# asked by the police\n+44 7700 900123\n882*",
        "Barred numbers;\n;\nReason;Phone Number\n\"spam; twice\";'447700900123\nfraud;882*\n;\n",
        "#,number\n#1,447700900123\n#2,882*\n# 3,33",
        "sep=;\nMSISDN;\n=\"447700900123\";\nMSISDN;\n882*;",
        "447700900123.0\tcomplained\n\u{202A}+882*\u{202C}\t\"costs\ntoo much\"",
    ] {
        assert_eq!(blocked(file).unwrap().draft, expected, "{file}");
    }
    let wide = "\u{FEFF}number\r\n447700900123\r\n882*".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(blocked(Vec::from_iter(wide)).unwrap().draft, expected);
}

#[test]
fn a_row_that_could_be_misread_is_refused_by_its_number() {
    for (file, fault) in [
        ("number\r\n44\r\n\r\n4.477E+11\r\n", r#"row 4: "4.477E+11" has lost digits"#),
        ("4.477E+11\n44", "row 1: \"4.477E+11\" has lost digits"),
        ("number;why\n4,477E+11;spam", "row 2: \"4,477E+11\" has lost digits"),
        ("number\n4,477E+11", "row 2: \"4,477E+11\" has more cells"),
        ("44\n4,477E+11", "row 2: more than one cell has digits"),
        ("44,33,49", "row 1: more than one cell has digits"),
        ("44\n4477-4479", "row 2: \"4477-4479\" may be a range"),
        ("+44 (0)7700 900123", "row 1: \"+44 (0)7700 900123\" mixes two forms"),
        ("44\n#N/A", "row 2: \"#N/A\" must be a number"),
        ("44\nTotal", "row 2: \"Total\" must be a number"),
        ("44,\"oops\n33,x\n", "row 1: a quotation mark is never closed"),
        ("Ann,447700900123\nBob,447700900124", "has no number in its first column"),
        ("PK\u{3}\u{4}\0\0", "is not text; save it as CSV"),
    ] {
        let error = blocked(file).unwrap_err();
        assert!(error.contains("smsluice.toml:1: routing.blocked: "), "{error}");
        assert!(error.contains(&format!("b.csv {fault}")), "{error}");
    }
}

#[test]
fn an_empty_block_list_earns_a_warning() {
    assert!(blocked("number\n").unwrap().warnings.iter().any(|it| it.key == "routing.blocked"));
}

#[test]
fn a_prefix_table_reads_alike_however_it_was_saved() {
    let expected = networks("prefix,mcc,mnc,country\n49151,262,01,DE\n49,,,DE").unwrap();
    let network = expected.catalogue.routing().network(b"+4915112345678").unwrap();
    assert_eq!((&network.code[..], &network.country[..]), ("262-01", "DE"));
    for file in [
        "Networks, 2027\n\nMNC;MCC;Country;ISO;Prefix\n1;262;Germany;de;+49151\n;;Germany;de;+49",
        "Prefix\tMCC-MNC\tCountry code\n0049 151\t26201\tDE\n49\t\tDE",
        "prefix|plmn|iso|cc\n49151|262-001|de|49\n49||de|+49\n49||DE|49",
    ] {
        assert_eq!(networks(file).unwrap().draft, expected.draft, "{file}");
    }
}

#[test]
fn a_prefix_table_that_is_unclear_is_refused() {
    for (file, fault) in [
        ("49151,262,01", "needs a row of column titles"),
        ("prefix,mcc,mnc\n", "has no rows"),
        ("prefix,mcc,mnc\n49,262,1\n+49,262,2", "row 3: an earlier row gives 49 to 262-01"),
        ("prefix,mcc,mnc\n49,2620,1", "row 2: \"2620 1\" must be an MCC of three digits"),
        ("cc,prefix,mcc,mnc\n49,151,262,1", "row 2: prefix 151 must start with its country code"),
    ] {
        let error = networks(file).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn a_stored_catalogue_needs_none_of_the_files() {
    let text = format!(
        "routing = {{ networks.file = 'a.csv', blocked.file = 'a.csv' }}
         {ACME}blocked.file = 'a.csv'\n{CARRIER}currency = 'eur'
         costs = {{ 234-15 = {{ before = 0.1, '2027-02-01T00:00+01:00' = 0.2 }}, 'united kingdom' = '2' }}
         {ROUTE}prefixes.file = 'a.csv'\ntlvs = {{ 0x1400 = 'x' }}"
    );
    let table = "prefix,mcc,mnc,country\n44,,,United Kingdom\n4477,234,15,\n+0012,,,X";
    let config = Folder::with("a.csv", table).load(&text).unwrap();
    let stored = config.draft.document(&key(1)).catalogue(&key(1), 1, &Document::default());
    assert_eq!(stored.unwrap().routing(), config.catalogue.routing());
}

#[test]
fn a_changed_file_shows_as_the_entries_that_came_and_went() {
    let document = |from: u32| {
        let file = String::from_iter((from..from + 5000).map(|n| format!("{n}\n")));
        blocked(file).unwrap().draft.document(&key(1))
    };
    let [change] = &document(10_000).changes_to(&document(10_002))[..] else { panic!() };
    assert_eq!(change.to_string(), "~ routing.blocked: adds [15000, 15001], drops [10000, 10001]");
}
