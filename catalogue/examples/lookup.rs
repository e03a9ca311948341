//! Times loading and lookups at two numbers of prefixes, laid out in several ways.
//!
//! `cargo run --release -p catalogue --example lookup`

use std::fmt::Write;
use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use catalogue::{Config, Document, Key, Query};

const LOOKUPS: usize = 200_000;
const CUSTOMERS: usize = 10;
const PREFIXES_PER_ROUTE: usize = 100;

type Layout = fn(&[String], &Path) -> String;

fn main() {
    let layouts: [(&str, Layout); 3] = [
        ("one route, from a file", one_route),
        ("100 to a route, with customers and senders", many_routes),
        ("a prefix table, 100 routes by network", by_network),
    ];
    println!("| Prefixes | Laid out as | Load the file | Load a version | Lookup |");
    println!("|---|---|---|---|---|");
    for (name, layout) in layouts {
        for count in [1_000, 500_000] {
            println!("| {count} | {name} | {} |", measure(layout, count));
        }
    }
}

fn measure(layout: Layout, count: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    // They have 7 to 10 digits, and none starts another.
    let tail = |n: usize| "000"[..n % 4].to_owned();
    let mut prefixes = Vec::from_iter((0..count).map(|n| (1_000_000 + n).to_string() + &tail(n)));
    rng.shuffle(&mut prefixes);

    let folder = tempfile::tempdir().unwrap();
    let mut text = layout(&prefixes, folder.path());
    text += "[suppliers.s]\naddress = 'a:1'\nsystem_id = 'us'\npassword = 'pw'\n";
    let customers = Vec::from_iter((0..CUSTOMERS).map(|n| format!("c{n}")));
    text.extend(customers.iter().map(|name| format!("[customers.{name}]\npassword = 'pw'\n")));

    let start = Instant::now();
    let config = Config::parse(&text, folder.path().join("smsluice.toml")).unwrap();
    let from_file = start.elapsed();
    let key = Key::parse(&"0".repeat(64)).unwrap();
    let document = config.draft.document(&key);
    let start = Instant::now();
    let catalogue = document.catalogue(&key, 1, &Document::default()).unwrap();
    let from_version = start.elapsed();

    // Evenly over all prefixes, which is the worst case for the processor's caches.
    let messages = Vec::from_iter((0..LOOKUPS).map(|_| {
        let at = rng.usize(..count);
        (&customers[at / PREFIXES_PER_ROUTE % CUSTOMERS], format!("{:5<12}", prefixes[at]))
    }));
    let start = Instant::now();
    for (customer, number) in &messages {
        let query =
            Query { customer, sender: b"Shop", number: number.as_bytes(), ..Query::default() };
        black_box(catalogue.routing().decide(&query).unwrap());
    }
    let lookup = start.elapsed().as_nanos() / LOOKUPS as u128;
    format!("{from_file:.0?} | {from_version:.0?} | {lookup} ns")
}

fn one_route(prefixes: &[String], folder: &Path) -> String {
    fs::write(folder.join("prefixes.csv"), prefixes.join("\n")).unwrap();
    "[[routes]]\nprefixes.file = 'prefixes.csv'\nsuppliers = ['s']\n".into()
}

fn many_routes(prefixes: &[String], _: &Path) -> String {
    let route = |(n, prefixes): (usize, &[String])| {
        let conditions = format!("customers = ['c{}']\nsenders = ['Sh*']", n % CUSTOMERS);
        format!("[[routes]]\n{conditions}\nprefixes = {prefixes:?}\nsuppliers = ['s']\n")
    };
    prefixes.chunks(PREFIXES_PER_ROUTE).enumerate().map(route).collect()
}

fn by_network(prefixes: &[String], folder: &Path) -> String {
    let mut table = String::from("prefix,mcc,mnc,country\n");
    for (n, prefix) in prefixes.iter().enumerate() {
        writeln!(table, "{prefix},234,{},GB", n % 100).unwrap();
    }
    fs::write(folder.join("networks.csv"), table).unwrap();
    let route = |mnc| format!("[[routes]]\nnetworks = ['234-{mnc}']\nsuppliers = ['s']\n");
    "routing.networks.file = 'networks.csv'\n".to_owned() + &String::from_iter((0..100).map(route))
}
