use std::time::Duration;

use catalogue::{Catalogue, Current};
use prost::Message;
use proto::alerts::Alert;
use proto::topics::ALERTS;
use stream::{Address, Driver, Outgoing, Reach, Topology};

use super::stage::KEPT_CHANGES;
use super::*;

const ASKER: Address = Address { node: 1, port: 1 };
const ACME: &str = "[customers.acme]\npassword = 'pw'\n";
const TICK: Duration = Duration::from_secs(5);

struct Rig {
    driver: Driver,
    catalogue: Current,
}

fn alert(kind: &str, is_raised: bool, summary: &str) -> Alert {
    Alert { kind: kind.into(), subject: "acme".into(), is_raised, summary: summary.into() }
}

impl Rig {
    fn new(catalogue: &str) -> Self {
        let catalogue = Current::new(Catalogue::parse(catalogue).unwrap());
        let shared = catalogue.clone();
        let topology = Topology::default().stage(&ALERTS, move || Alerts::new(shared.clone()));
        Self { driver: Driver::new(topology), catalogue }
    }

    fn emit(&mut self, is_raised: bool, summary: &str) {
        self.driver.send(&ALERTS, Alert::KEY, &alert("low_balance", is_raised, summary));
    }

    fn tell(&mut self, note: Note) -> Report {
        let (mut out, note) = (Outgoing::default(), Note { reply_to: Some(ASKER), ..note });
        out.tell(&ALERTS, Alert::KEY, Reach::Cluster, &note);
        self.driver.apply(&mut out);
        Report::decode(self.driver.take_notes(ASKER).remove(0)).unwrap()
    }

    fn sight_for(&mut self, time: Duration) {
        for _ in 0..time.div_duration_f32(TICK) as u32 {
            let sightings = vec![alert("customer_backlog", true, "old")];
            self.tell(Note { sightings, ..Note::default() });
            self.driver.advance(TICK);
        }
    }

    /// Oldest first: `true` for a raise.
    fn changes(&mut self) -> Vec<bool> {
        let history = self.tell(Note { history: u32::MAX, ..Note::default() }).history;
        history.iter().rev().map(|change| change.alert.is_raised).collect()
    }
}

#[test]
fn saying_either_twice_makes_one_change_and_the_latest_summary_is_listed() {
    let mut rig = Rig::new(ACME);
    rig.emit(false, "");
    rig.emit(true, "5 left");
    rig.driver.restart(TICK);
    rig.emit(true, "4 left");
    rig.driver.advance(Duration::from_secs(600));
    let active = rig.tell(Note::default()).active;
    assert_eq!(Vec::from_iter(active.iter().map(|it| &*it.alert.summary)), ["4 left"]);
    assert_eq!(active[0].at, Driver::START.0);

    rig.emit(false, "");
    rig.emit(false, "");
    rig.driver.restart(TICK);
    assert_eq!((rig.changes(), rig.tell(Note::default()).active), (vec![true, false], vec![]));
}

#[test]
fn a_sighting_is_raised_once_it_has_lasted_and_clears_when_it_is_seen_no_more() {
    let mut rig = Rig::new(ACME);
    for _ in 0..3 {
        rig.sight_for(GRACE - TICK);
        rig.driver.advance(LINGER + TICK);
    }
    assert_eq!(rig.changes(), [false; 0]);

    rig.sight_for(GRACE + TICK);
    assert_eq!(rig.changes(), [true]);
    rig.driver.restart(Duration::from_secs(600));
    rig.driver.advance(LINGER + TICK);
    rig.sight_for(GRACE);
    assert_eq!(rig.changes(), [true]);
    rig.driver.advance(LINGER + TICK);
    assert_eq!(rig.changes(), [true, false]);
}

#[test]
fn an_alert_clears_when_its_account_leaves_the_catalogue() {
    let mut rig = Rig::new(ACME);
    rig.emit(true, "5 left");
    rig.catalogue.replace(Catalogue::parse("").unwrap());
    rig.driver.advance(LINGER + TICK);
    assert_eq!(rig.changes(), [true, false]);
}

#[test]
fn the_webhook_is_owed_each_change_since_it_was_set_until_it_has_taken_it() {
    let mut rig = Rig::new(ACME);
    rig.emit(true, "5 left");
    let with_webhook = format!("alerts.webhook_url = 'http://127.0.0.1:9/'\n{ACME}");
    rig.catalogue.replace(Catalogue::parse(&with_webhook).unwrap());
    rig.emit(false, "");
    rig.emit(true, "3 left");
    let owed = |it: Report| (it.next.map(|change| change.number), it.unsent, it.send_error);
    let failed = Note { send_error: Some("no".into()), ..Note::default() };
    assert_eq!(owed(rig.tell(failed)), (Some(2), 2, Some("no".into())));
    assert_eq!(owed(rig.tell(Note { sent: 2, ..Note::default() })), (Some(3), 1, None));
    rig.driver.restart(TICK);
    assert_eq!(owed(rig.tell(Note { sent: 1, ..Note::default() })), (Some(3), 1, None));
}

#[test]
fn a_flapping_alert_keeps_a_bounded_history() {
    let mut rig = Rig::new(ACME);
    (0..KEPT_CHANGES + 100).for_each(|turn| rig.emit(turn % 2 == 0, "5 left"));
    assert_eq!((rig.changes().len(), rig.driver.rows()), (KEPT_CHANGES, KEPT_CHANGES + 1));
}
