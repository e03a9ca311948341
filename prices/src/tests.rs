use std::collections::BTreeMap;
use std::sync::Arc;

use catalogue::{Catalogue, Config};
use money::{Amount, Money};
use stream::Timestamp;

use super::*;

const NOW: Timestamp = Timestamp(100);

/// Rows like `44=3`, `234-15=2@200` (from time 200) or `*=9`.
fn rows(currency: &str, text: &str) -> Vec<Row> {
    let row = |row: &str| {
        let (to, rest) = row.split_once('=').unwrap();
        let (amount, from) = rest.split_once('@').map_or((rest, None), |it| (it.0, Some(it.1)));
        let destination = match to.split_once('-') {
            _ if to == "*" => Some(Destination::ANY),
            Some((mcc, mnc)) => Destination::network(mcc.parse().unwrap(), mnc.parse().ok()),
            None => Destination::prefix(to),
        };
        Row {
            destination: destination.unwrap(),
            price: Money { amount: amount.parse().unwrap(), currency: currency.parse().unwrap() },
            from: from.map(|it| Timestamp(it.parse().unwrap())),
        }
    };
    text.split_whitespace().map(row).collect()
}

/// The book that some sheets leave, one after another.
fn book(sheets: &[&str]) -> Book {
    let next = |previous: Option<Book>, sheet: &&str| {
        let book = Book::build(&rows("EUR", sheet), previous.as_ref(), NOW).unwrap();
        assert_eq!(Book::unpack(&book.pack()).as_ref(), Some(&book));
        Some(book)
    };
    sheets.iter().fold(None, next).unwrap()
}

/// At the times 199, 200 and 300.
fn course(sheets: &[&str], number: &str) -> String {
    let book = book(sheets);
    let at = |time| book.find(number.as_bytes(), None, Timestamp(time));
    [199, 200, 300].map(|time| at(time).map_or("-".into(), |it| it.amount.to_string())).join(" ")
}

#[test]
fn a_later_row_leaves_the_earlier_price_in_force_until_then() {
    assert_eq!(course(&["44=1 44=2@200"], "447"), "1 2 2");
    assert_eq!(course(&["44=1", "44=2@200 33=1"], "447"), "1 2 2");
    assert_eq!(course(&["44=1", "44=2@200", "44=3@300"], "447"), "1 2 3");
    assert_eq!(course(&["44=1", "44=3@300", "44=2@200"], "447"), "1 2 2");
    assert_eq!(course(&["44=1 44=2@200", "44=1"], "447"), "1 1 1");
    assert_eq!(course(&["33=1", "33=1 44=2@200"], "447"), "- 2 2");
    assert_eq!(course(&["44=7@20 44=1@50 44=2@200"], "447"), "1 2 2");
}

#[test]
fn splitting_or_merging_prefixes_leaves_no_gap() {
    assert_eq!(course(&["44=1", "447=2@200 33=1"], "447"), "1 2 2");
    assert_eq!(course(&["44=1", "447=2@200 44=5"], "447"), "5 2 2");
    assert_eq!(course(&["447=1", "44=2@200 33=1"], "447"), "1 2 2");
}

#[test]
fn a_destination_that_is_left_out_goes_when_the_sheet_takes_effect() {
    assert_eq!(course(&["44=1 33=1", "33=1"], "447"), "- - -");
    assert_eq!(course(&["44=1 33=1", "33=2@200 49=1@300"], "447"), "1 - -");
    assert_eq!(course(&["44=1 447=2", "44=3@200"], "447"), "2 3 3");
    assert_eq!(course(&["44=1 33=1", "33=2@200", "44=3@300"], "447"), "1 - 3");
}

#[test]
fn a_book_gives_back_only_its_own_sheets_rows() {
    let sheet = "*=9 44=2@200 234-=1@200 234-01=3@300";
    let book = book(&["44=1 33=1", sheet]);
    assert_eq!((Vec::from_iter(book.rows()), book.destinations()), (rows("EUR", sheet), 4));
    let names = Vec::from_iter(book.rows().map(|row| row.destination.to_string()));
    assert_eq!(names, ["*", "+44", "234-*", "234-01"]);
}

#[test]
fn rows_that_make_no_book_are_named() {
    let fault =
        |rows: &[Row]| Book::build(rows, None, NOW).map(drop).map_err(|it| (it.row, it.fault));
    assert_eq!(fault(&rows("EUR", "44=1 44=1.0")), Ok(()));
    let twice = "+44 has two prices at once, 1 EUR and 2 EUR";
    assert_eq!(fault(&rows("EUR", "44=1 33=1 44=2")), Err((Some(2), twice.into())));
    assert_eq!(fault(&[rows("EUR", "44=1"), rows("USD", "33=1")].concat()).unwrap_err().0, Some(1));
    assert_eq!(fault(&rows("EUR", "44=-1")).unwrap_err().0, Some(0));
    assert_eq!(fault(&[]).unwrap_err().0, None);
    assert!(["", "4x", "1234567890123456"].iter().all(|it| Destination::prefix(it).is_none()));
    assert_eq!(Destination::network(234, Some(1000)), None);
}

#[test]
fn a_lookup_finds_what_a_search_of_all_rows_would() {
    let mut rng = fastrand::Rng::with_seed(8);
    let mut digits = |most| {
        String::from_iter((0..rng.usize(1..=most)).map(|_| rng.choice(['0', '5', '9']).unwrap()))
    };
    let prices = BTreeMap::from_iter((0..300).map(|n| (digits(15), n)));
    let sheet = String::from_iter(prices.iter().map(|(prefix, n)| format!("{prefix}={n} ")));
    let book = book(&[&sheet]);
    let numbers = Vec::from_iter((0..2000).map(|_| digits(20)));
    for number in numbers.iter().chain(prices.keys()) {
        let longest = prices.iter().rfind(|(prefix, _)| number.starts_with(*prefix));
        let expected = longest.map(|(_, n)| Amount::from_nanos(n * 1_000_000_000));
        assert_eq!(book.find(number.as_bytes(), None, NOW).map(|it| it.amount), expected);
    }
}

#[test]
fn damaged_bytes_cause_no_panic() {
    let (packed, mut refused) = (book(&["44=1 33=2", "*=9 44=2@200 234-15=1"]).pack(), 0);
    for (at, bit) in (0..packed.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut bytes = packed.clone();
        bytes[at] ^= 1 << bit;
        match Book::unpack(&bytes) {
            Some(book) => book.rows().for_each(|row| drop(row.destination.to_string())),
            None => refused += 1,
        }
    }
    assert!(refused > 0);
}

fn catalogue(acme: &str) -> Catalogue {
    let dir = tempfile::tempdir().unwrap();
    let table = "prefix,mccmnc\n4477,23415\n4478,23410\n336,20801";
    std::fs::write(dir.path().join("n.csv"), table).unwrap();
    let text =
        format!("routing.networks.file = 'n.csv'\n[customers.acme]\npassword = 'pw'\n{acme}");
    Config::parse(&text, dir.path().join("smsluice.toml")).unwrap().catalogue
}

fn price(catalogue: &Catalogue, sheet: &str, number: &str) -> String {
    let books = Books::default();
    books.put(&Account::customer("acme"), (!sheet.is_empty()).then(|| Arc::new(book(&[sheet]))));
    match Prices::new(catalogue, &books.load()).price("acme", number.as_bytes(), NOW) {
        Rate::Of(money) => money.amount.to_string(),
        other => format!("{other:?}"),
    }
}

#[test]
fn a_network_beats_a_prefix_that_is_shorter_than_its_own() {
    let (plain, sheet) = (catalogue(""), "*=9 3=8 44=1 44779=2 234-15=3 234-=4");
    let numbers = ["+442", "00447700900123", "44779", "44780", "336", "49"];
    assert_eq!(numbers.map(|it| price(&plain, sheet, it)), ["1", "3", "2", "4", "8", "9"]);
}

#[test]
fn the_catalogues_entries_beat_the_book_which_beats_its_star() {
    let listed = catalogue("currency = 'EUR'\nprices = { 44 = 1, '*' = 9 }");
    assert_eq!(["447", "33", "49"].map(|it| price(&listed, "447=2 33=3", it)), ["1", "3", "9"]);
}

#[test]
fn a_customer_with_prices_is_never_free_or_charged_in_another_currency() {
    let dollars = catalogue("currency = 'USD'");
    assert_eq!(price(&dollars, "", "44"), "NoList");
    assert_eq!(price(&dollars, "44=1", "44"), "Missing");
    assert_eq!(price(&catalogue(""), "44=1", "33"), "Missing");

    let books = Books::default();
    books.put(&Account::customer("acme"), Some(Arc::new(book(&["44=1"]))));
    let faults = Prices::new(&dollars, &books.load()).faults();
    assert!(faults[0].starts_with("the book of customer acme is in EUR"), "{faults:?}");
}

#[test]
fn a_customer_with_a_credit_limit_is_not_free_while_it_has_no_prices() {
    let prepaid = catalogue("currency = 'EUR'\ncredit_limit = 0");
    assert_eq!(price(&prepaid, "", "44"), "Missing");
    let faults = Prices::new(&prepaid, &Books::default().load()).faults();
    assert!(faults[0].starts_with("customer acme has a credit_limit but no prices"), "{faults:?}");
}
