//! The stage on the test driver, with model couriers, a model folder and a greedy receiver.

mod files;
mod handover;

use std::collections::BTreeMap;
use std::time::Duration;

use catalogue::{Catalogue, Current};
use prost::Message as _;
use proto::bills::{Bill, KEY};
use proto::exports::order::Step;
use proto::exports::report::Outcome;
use proto::exports::request::Action;
use proto::exports::{Batch, Batches, Job, Note, Order, Reply, Report, Request, Sighting, note};
use proto::records::{Ending, Id, Message};
use proto::topics::{ALERTS, EXPORTS};
use stream::{Address, Driver, Outgoing, Reach, Topology};

use crate::names::is_stale;
use crate::{Exports, csv};

const BILLS: &str = "[exports.bills]\nfolder = '/out'\n";
const MINUTE: Duration = Duration::from_mins(1);

struct World {
    driver: Driver,
    catalogue: Current,
    /// The identity of the folder that couriers reach, if it is up.
    place: Option<&'static str>,
    folder: BTreeMap<String, String>,
    /// What the receiver has taken, which is every file as soon as it has its name.
    received: Vec<(String, String)>,
    records: u64,
    ports: u64,
}

/// Does one small thing at a time, so that a test can stop it anywhere.
struct Courier {
    address: Address,
    report: Report,
    doing: Doing,
}

enum Doing {
    Reporting,
    Awaiting,
    Obeying(Order),
}

impl World {
    fn new(settings: &str) -> Self {
        let catalogue = Current::new(Catalogue::parse(&format!("{BILLS}{settings}")).unwrap());
        let current = catalogue.clone();
        let topology = Topology::default().stage(&EXPORTS, move || Exports::new(current.clone()));
        let (driver, (folder, received)) = (Driver::new(topology), Default::default());
        Self { driver, catalogue, place: Some("here"), folder, received, records: 0, ports: 0 }
    }

    /// Ends this many messages in one commit. Their ids count up from 1.
    fn end(&mut self, count: u64) {
        let (mut entries, ending) = (Vec::new(), Ending { state: 3, ..Ending::default() });
        for _ in 0..count {
            self.records += 1;
            let message = Message { id: Id { high: 0, low: self.records }, ..Message::default() };
            let bill = Bill { message: &message, ending: &ending, sent_parts: 1, supplier_id: b"" };
            bill.write(self.driver.now().0, &mut entries);
        }
        let batches = vec![Batch { export: "bills".into(), entries }];
        self.driver.send(&EXPORTS, KEY, &Batches { batches });
    }

    fn address(&mut self) -> Address {
        self.ports += 1;
        Address { node: 1, port: self.ports }
    }

    fn tell(&mut self, Address { node, port }: Address, kind: note::Kind) {
        let (mut out, export) = (Outgoing::default(), "bills".into());
        out.tell(&EXPORTS, KEY, Reach::ThisNode, &Note { node, port, export, kind: Some(kind) });
        self.driver.apply(&mut out);
    }

    fn ask(&mut self, action: Option<Action>) -> Reply {
        let from = self.address();
        self.tell(from, note::Kind::Request(Request { action }));
        Reply::decode(self.driver.take_notes(from).remove(0)).unwrap()
    }

    fn job(&mut self) -> Job {
        self.ask(None).jobs.remove(0).job
    }

    fn cut(&mut self) {
        self.ask(Some(Action::Cut(true)));
    }

    /// The kind of each alert since the last call, and whether it is raised.
    fn alerts(&mut self) -> Vec<(String, bool)> {
        self.driver.take(&ALERTS).into_iter().map(|it| (it.kind, it.is_raised)).collect()
    }

    fn courier(&mut self) -> Courier {
        let report = Report { turn: 1, ..Report::default() };
        Courier { address: self.address(), report, doing: Doing::Reporting }
    }

    fn step(&mut self, courier: &mut Courier) {
        courier.doing = match std::mem::replace(&mut courier.doing, Doing::Reporting) {
            Doing::Reporting => {
                self.tell(courier.address, note::Kind::Report(courier.report.clone()));
                Doing::Awaiting
            }
            Doing::Awaiting => {
                let notes = self.driver.take_notes(courier.address).into_iter();
                let mut orders = notes.map(|note| Order::decode(note).unwrap());
                orders
                    .find(|it| it.turn == courier.report.turn)
                    .map_or(Doing::Reporting, Doing::Obeying)
            }
            Doing::Obeying(order) => {
                let outcome = self.obey(&order, &courier.report);
                courier.report = Report { turn: order.turn + 1, attempt: order.attempt, outcome };
                Doing::Reporting
            }
        };
    }

    fn obey(&mut self, order: &Order, last: &Report) -> Option<Outcome> {
        let Some(place) = self.place.map(String::from) else {
            return Some(Outcome::Failed("down".into()));
        };
        let name = &order.temporary_name;
        let sighting = |file: &String| Sighting { place: place.clone(), bytes: file.len() as u64 };
        Some(match (order.step.as_ref()?, &last.outcome) {
            (Step::Upload(upload), _) => {
                self.folder.retain(|other, _| !is_stale(other, name));
                let old = self.folder.insert(name.clone(), csv::HEADER.into());
                assert_eq!(old, None, "{name} is used twice");
                Outcome::Fetch(upload.first_block)
            }
            (Step::Blocks(answer), Some(Outcome::Fetch(next))) => match self.folder.get_mut(name) {
                Some(file) if answer.blocks.is_empty() => Outcome::Uploaded(sighting(file)),
                Some(file) => {
                    *file += &csv::lines(&answer.blocks).unwrap();
                    Outcome::Fetch(next + answer.blocks.len() as u64)
                }
                None => Outcome::Failed("it has gone".into()),
            },
            (Step::Blocks(_), _) => panic!("blocks that were not asked for"),
            (Step::Rename(rename), _) if rename.place == place => match self.folder.remove(name) {
                Some(file) => {
                    self.received.push((rename.name.clone(), file));
                    Outcome::Renamed(true)
                }
                None => Outcome::Absent(place),
            },
            (Step::Rename(_) | Step::Look(_), _) => match self.folder.get(name) {
                Some(file) => Outcome::Found(sighting(file)),
                None => Outcome::Absent(place),
            },
        })
    }

    /// Lets a courier work for some minutes, which is enough for whatever can be done.
    fn work(&mut self, courier: &mut Courier) {
        for _ in 0..4 {
            let mut idle = 0;
            while idle < 8 {
                let turn = courier.report.turn;
                self.step(courier);
                idle = if courier.report.turn == turn { idle + 1 } else { 0 };
            }
            self.driver.advance(MINUTE / 2);
        }
    }

    /// Stops just before the rename.
    fn upload(&mut self, courier: &mut Courier) {
        while !matches!(&courier.doing, Doing::Obeying(Order { step: Some(Step::Rename(_)), .. })) {
            self.step(courier);
        }
    }

    /// The receiver has every record once and in order, under numbers without a gap.
    #[track_caller]
    fn assert_all_received(&mut self) {
        let mut ids = Vec::new();
        for ((name, file), number) in self.received.iter().zip(1..) {
            assert!(name.starts_with(&format!("bills-{number:08}-")), "{name} is file {number}");
            let lines = file.strip_prefix(csv::HEADER).unwrap().lines();
            ids.extend(lines.map(|line| u64::from_str_radix(&line[..32], 16).unwrap()));
        }
        assert_eq!(ids, Vec::from_iter(1..=self.records));
        assert_eq!((self.job().waiting_records, self.driver.rows()), (0, 1));
    }
}
