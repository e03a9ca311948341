use std::path::PathBuf;
use std::time::{Duration, Instant};

use catalogue::{Catalogue, Current};
use prices::{Account, Book, Destination, Row};
use stream::Timestamp;
use tempfile::TempDir;
use view::View;

use super::publish::KEPT;
use super::*;
use crate::Site;
use crate::testing::config;

const DAY: Duration = Duration::from_secs(24 * 3600);

struct Rig {
    dir: TempDir,
    site: Site,
    store: Store,
}

fn carrier() -> Account {
    Account::supplier("carrier")
}

fn row(prefix: &str, amount: u64) -> Row {
    let price = money::Money {
        amount: amount.to_string().parse().unwrap(),
        currency: "EUR".parse().unwrap(),
    };
    Row { destination: Destination::prefix(prefix).unwrap(), price, from: None }
}

fn source(file: u64, dated: u64) -> Source {
    Source { name: format!("{file}.csv"), digest: vec![file as u8], dated: Timestamp(dated) }
}

impl Rig {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let site = Site::to_write(&config(&dir, "")).unwrap();
        Self { store: Store::open(&site).unwrap(), site, dir }
    }

    /// File N prices +44 at N.
    fn publish(&mut self, file: u64, dated: u64) -> Result<u64, Refusal> {
        let version =
            self.store.publish(&carrier(), &[row("44", file)], &source(file, dated), None);
        version.map(|version| version.number)
    }

    fn in_force(&mut self) -> Option<String> {
        let book = Store::open(&self.site).unwrap().book(&carrier(), None).unwrap()?;
        book.rows().next().map(|row| row.price.amount.to_string())
    }

    fn files(&self, shelf: &str) -> Vec<PathBuf> {
        let folder = stream::board::folder(&self.dir.path().join("data")).join(shelf);
        std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect()
    }

    fn follow(&self) -> crate::Result<(Follower, View)> {
        let view = View::from(Current::new(Catalogue::parse("").unwrap()));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        Ok((runtime.block_on(Follower::start(&self.site, &view))?, view))
    }
}

#[test]
fn no_file_applies_twice_or_over_a_newer_one_even_after_a_roll_back() {
    let mut rig = Rig::new();
    assert_eq!((rig.publish(1, 100).unwrap(), rig.publish(2, 200).unwrap()), (1, 2));
    assert_eq!(rig.store.roll_back(&carrier(), None).unwrap().restores, Some(1));
    assert!(matches!(rig.publish(2, 300), Err(Refusal::Repeated { version: 2 })));
    assert!(matches!(rig.publish(3, 199), Err(Refusal::Older { than: Timestamp(200) })));
    assert_eq!(rig.in_force().unwrap(), "1");
}

#[test]
fn a_file_from_the_far_future_does_not_bar_the_next() {
    let mut rig = Rig::new();
    rig.publish(1, (Timestamp::now() + 400 * DAY).0).unwrap();
    assert_eq!(rig.publish(2, Timestamp::now().0).unwrap(), 2);
}

#[test]
fn a_sheet_in_another_currency_than_the_accounts_is_refused() {
    let (mut rig, dollars) = (Rig::new(), "USD".parse().ok());
    let refusal = rig.store.publish(&carrier(), &[row("44", 1)], &source(1, 1), dollars);
    assert!(refusal.unwrap_err().to_string().ends_with("currency of supplier carrier is USD"));
}

#[test]
fn roll_backs_go_ever_further_back_and_version_0_is_no_book() {
    let mut rig = Rig::new();
    (1..=3).for_each(|file| _ = rig.publish(file, file).unwrap());
    for (to, expected) in
        [(None, Some("2")), (None, Some("1")), (Some(0), None), (Some(3), Some("3"))]
    {
        rig.store.roll_back(&carrier(), to).unwrap();
        assert_eq!(rig.in_force().as_deref(), expected);
    }
    let refusal = rig.store.roll_back(&carrier(), Some(9)).unwrap_err();
    assert!(refusal.to_string().ends_with("no version 9; those kept are 3, 4, 5, 6, 7"));
}

#[test]
fn storage_stays_bounded_and_a_dead_publishers_chunks_are_swept() {
    let mut rig = Rig::new();
    let book = Book::build(&[row("44", 1)], None, Timestamp(0)).unwrap();
    rig.store.write(&book, Timestamp(0)).unwrap();
    // This one may still be at work.
    rig.store.write(&book, Timestamp::now()).unwrap();
    (1..=12).for_each(|file| _ = rig.publish(file, file).unwrap());
    assert_eq!((rig.files("books").len(), rig.files("book-chunks").len()), (1 + 1, KEPT + 1));
    assert!((8..=12).all(|it| rig.store.book(&carrier(), Some(it)).unwrap().is_some()));
}

#[test]
fn of_racing_publishers_of_one_file_only_one_applies_it() {
    let mut rig = Rig::new();
    for file in 1..=3 {
        let publish = || {
            let mut store = Store::open(&rig.site).unwrap();
            match store.publish(&carrier(), &[row("44", file)], &source(file, file), None) {
                Err(Refusal::Repeated { version }) => (version, 0),
                published => (published.unwrap().number, 1),
            }
        };
        let mut outcomes = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(publish)).map(|thread| thread.join().unwrap())
        });
        outcomes.sort_unstable();
        assert_eq!(outcomes, [(file, 0), (file, 0), (file, 1)]);
    }
    assert_eq!((rig.in_force().unwrap(), rig.files("book-chunks").len()), ("3".into(), 3));
}

#[test]
fn a_node_starts_with_every_book_and_follows_later_ones() {
    let mut rig = Rig::new();
    let many = Vec::from_iter((0..40_000).map(|n| row(&format!("44{}", n * 9973), n)));
    rig.store.publish(&carrier(), &many, &source(0, 0), None).unwrap();
    assert!(rig.files("book-chunks").len() > 1);

    let (_follower, view) = rig.follow().unwrap();
    let cost = |at| view.cost("carrier", b"+449973", at).money().unwrap().amount.to_string();
    let (now, tomorrow) = (Timestamp::now(), Timestamp::now() + DAY);
    assert_eq!(cost(tomorrow), "1");

    let raised = Row { from: Some(tomorrow), ..row("449973", 7) };
    rig.store.publish(&carrier(), &[raised], &source(1, 1), None).unwrap();
    let deadline = Instant::now() + Duration::from_secs(30);
    while cost(tomorrow) != "7" {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(cost(now), "1");
}

#[test]
fn a_node_does_not_start_without_a_book_until_that_is_rolled_back() {
    let mut rig = Rig::new();
    (1..=2).for_each(|file| _ = rig.publish(file, file).unwrap());
    std::fs::write(rig.files("book-chunks").iter().max().unwrap(), "torn").unwrap();
    let error = rig.follow().err().unwrap().to_string();
    assert!(error.starts_with("cannot read version 2 of the book of supplier carrier"), "{error}");
    rig.store.roll_back(&carrier(), None).unwrap();
    assert!(rig.follow().unwrap().1.books.load().get(&carrier()).is_some());
}
