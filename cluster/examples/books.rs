//! Times publishing a book on the embedded engine, a node's start with it, and lookups in it.
//!
//! `cargo run --release -p cluster --example books`

use std::hint::black_box;
use std::time::{Duration, Instant};

use catalogue::{Config, Current};
use cluster::Site;
use cluster::books::{Follower, Source, Store};
use money::{Amount, Money};
use prices::{Account, Destination, Row};
use stream::Timestamp;
use view::View;

const LOOKUPS: usize = 1_000_000;

fn main() {
    println!("| Rows | Publish | In force after | Stored | Load at a start | Lookup |");
    println!("|---|---|---|---|---|---|");
    for count in [1_000, 500_000] {
        println!("| {count} | {} |", measure(count));
    }
}

fn measure(count: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    // They have 7 to 10 digits, and none starts another.
    let prefix = |n: usize| format!("{}{}", 1_000_000 + n * 17, &"123"[..n % 4]);
    let mut rows = Vec::from_iter((0..count).map(|n| {
        let amount = Amount::from_nanos(rng.i128(1..5_000) * 100_000);
        let price = Money { amount, currency: "EUR".parse().unwrap() };
        Row { destination: Destination::prefix(&prefix(n)).unwrap(), price, from: None }
    }));
    rng.shuffle(&mut rows);

    let folder = tempfile::tempdir().unwrap();
    let config = Config::parse("", folder.path().join("smsluice.toml")).unwrap();
    let site = Site::to_write(&config).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let start_node = || {
        let view = View::from(Current::new(config.catalogue.clone()));
        (runtime.block_on(Follower::start(&site, &view)).unwrap(), view)
    };
    let ((_follower, view), account) = (start_node(), Account::supplier("carrier"));
    let source = Source { name: "rates.csv".into(), digest: vec![1], dated: Timestamp::now() };

    let start = Instant::now();
    Store::open(&site).unwrap().publish(&account, &rows, &source, None).unwrap();
    let publish = start.elapsed();
    while view.books.load().get(&account).is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let in_force = start.elapsed();
    let stored = view.books.load().get(&account).unwrap().pack().len() / 1000;
    let start = Instant::now();
    start_node();
    let load = start.elapsed();

    // Evenly over all rows, which is the worst case for the processor's caches.
    let numbers =
        String::from_iter((0..LOOKUPS).map(|_| format!("{:5<12}", prefix(rng.usize(..count)))));
    let (now, start) = (Timestamp::now(), Instant::now());
    for number in numbers.as_bytes().chunks(12) {
        black_box(view.cost("carrier", number, now).money().unwrap());
    }
    let lookup = start.elapsed() / LOOKUPS as u32;
    format!("{publish:.0?} | {in_force:.0?} | {stored} kB | {load:.0?} | {lookup:.0?}")
}
