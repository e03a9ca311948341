//! The rig that the assembler's tests share.

mod bounds;
mod charges;
mod joining;
mod property;
mod repeats;
mod routing;

use std::time::Duration;

use catalogue::{Catalogue, Current};
use proto::events::{Direction, Event};
use proto::records::{Attempt, Delivery, Handle, Id, Message, Part, result};
use proto::topics::{DELIVERIES, EVENTS, OUTBOUND, PARTS, RESULTS};
use stream::{Driver, Topology};

use crate::Assembler;

const CATALOGUE: &str = "
[customers.acme]
password = 'pw'
numbers = ['70123']
validity = '2h'
[suppliers.carrier]
address = '127.0.0.1:2776'
system_id = 'sluice'
password = 'pw'
[[routes]]
prefixes = ['+44']
suppliers = ['carrier']
";
const TIMEOUT: u64 = 600;

struct Rig {
    driver: Driver,
    ids: u64,
}

/// What the receipts stage was told.
#[derive(Default)]
struct Results {
    failed: Vec<Attempt>,
    aliases: Vec<Message>,
}

impl Rig {
    fn new() -> Self {
        Self::with_text(false)
    }

    fn with_text(include_text: bool) -> Self {
        let catalogue = Current::new(Catalogue::parse(CATALOGUE).unwrap());
        let build = move || Assembler::new(catalogue.clone(), include_text);
        Self { driver: Driver::new(Topology::default().stage(&PARTS, build)), ids: 0 }
    }

    /// Returns the id given out for it.
    fn send(&mut self, mut part: Part) -> Id {
        self.ids += 1;
        part.handle = Handle {
            id: Id { high: 0, low: self.ids },
            registered_delivery: 1,
            ..Handle::default()
        };
        part.received_at = self.driver.now().0;
        self.driver.send(&PARTS, &part.key(), &part);
        part.handle.id
    }

    /// Each word is a body that ends in its index, as in "A1 A2".
    fn play(&mut self, total: u32, script: &str) -> Vec<Id> {
        let index = |word: &str| word[word.len() - 1..].parse().unwrap();
        script.split(' ').map(|word| self.send(part(index(word), total, word))).collect()
    }

    fn wait(&mut self, seconds: u64) {
        self.driver.advance(Duration::from_secs(seconds));
    }

    fn restart(&mut self, seconds: u64) {
        self.driver.restart(Duration::from_secs(seconds));
    }

    fn sent(&mut self) -> Vec<Message> {
        self.driver.take(&OUTBOUND).into_iter().map(|outbound| outbound.message).collect()
    }

    fn sent_texts(&mut self) -> Vec<String> {
        self.sent().iter().map(text).collect()
    }

    fn deliveries(&mut self) -> Vec<Delivery> {
        self.driver.take(&DELIVERIES)
    }

    fn events(&mut self) -> Vec<Event> {
        self.driver.take_published(&EVENTS)
    }

    fn results(&mut self) -> Results {
        let mut results = Results::default();
        for result in self.driver.take(&RESULTS) {
            match result.kind.unwrap() {
                result::Kind::Attempt(attempt) => results.failed.push(attempt),
                result::Kind::Aliases(aliases) => results.aliases.push(aliases),
                other => panic!("the assembler made {other:?}"),
            }
        }
        results
    }

    /// Nothing more comes out, and no row stays.
    #[track_caller]
    fn assert_done(&mut self) {
        self.wait(3600);
        let Results { failed, aliases } = self.results();
        assert_eq!((failed, aliases), (vec![], vec![]));
        assert_eq!((self.sent(), self.deliveries()), (vec![], vec![]));
        assert_eq!(self.driver.rows(), 0);
    }
}

fn part(index: u32, total: u32, body: &str) -> Part {
    let mut part = Part { account: "acme".into(), total, reference: 42, ..Part::default() };
    part.set_direction(Direction::Mt);
    part.header.source = "Shop".into();
    part.header.destination = "447700900123".into();
    part.content.index = index;
    part.content.body = body.to_owned().into();
    part
}

fn to(destination: &'static str, mut part: Part) -> Part {
    part.header.destination = destination.into();
    part
}

fn mo(mut part: Part) -> Part {
    part.set_direction(Direction::Mo);
    to("70123", Part { account: "carrier".into(), ..part })
}

fn text(message: &Message) -> String {
    let bodies = message.contents.iter().map(|content| str::from_utf8(&content.body).unwrap());
    bodies.collect::<Vec<_>>().join(" ")
}

fn ids(message: &Message) -> Vec<Id> {
    message.handles.iter().map(|handle| handle.id).collect()
}
