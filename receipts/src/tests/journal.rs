//! What history is told besides events.

use proto::history::{Extra, Unmatched};
use proto::journal::{Mark, entries};
use proto::records::Sum;
use proto::topics::JOURNAL;

use super::*;

impl Rig {
    fn worded(&self, id: &str) -> Receipt {
        let (mut receipt, fields) = (self.receipt(id, State::Delivered), format!("id:{id} text:"));
        receipt.ending.echo_at = Some(fields.len() as u32);
        receipt.ending.raw = Some((fields + "Code 1234").into());
        receipt
    }

    fn journalled(&mut self, mark: Mark) -> Vec<Extra> {
        let all = Vec::from_iter(self.driver.take(&JOURNAL).into_iter().flat_map(|it| it.entries));
        entries(&all).filter(|it| it.mark == mark).map(|it| it.extra().unwrap()).collect()
    }

    fn unmatched(&mut self) -> Vec<Unmatched> {
        self.driver.take(&JOURNAL).into_iter().flat_map(|it| it.unmatched).collect()
    }
}

#[test]
fn each_parts_receipt_is_kept_early_or_late_and_its_echo_only_if_text_is_on() {
    for (keeps_echo, echo) in [(false, "[hidden]"), (true, "Code 1234")] {
        let mut rig = Rig::new();
        let catalogue = rig.catalogue.clone();
        let build = move || Receipts::new(catalogue.clone()).keeping_echo(keeps_echo);
        rig.driver = Driver::new(Topology::default().stage(&RESULTS, build));
        rig.offer(rig.worded("b"));
        rig.close(&message(&[1]), 1, &["a", "b"]);
        rig.offer(rig.worded("a"));
        let told = rig.journalled(Mark::Receipt);
        let told =
            told.iter().map(|it| (it.part(), it.lacks_id(), it.raw().escape_ascii().to_string()));
        let expected =
            [(2, false, format!("id:b text:{echo}")), (1, true, format!(" text:{echo}"))];
        assert_eq!(Vec::from_iter(told), expected);
        assert_eq!(rig.deliveries()[0].ending.as_ref().unwrap().raw, None);
    }
}

#[test]
fn the_price_is_noted_at_the_end() {
    let (mut rig, price) = (Rig::new(), Some(Sum { nanos: 35_000_000, currency: 1 }));
    rig.close(&Message { price, ..message(&[1]) }, 1, &["a"]);
    rig.report("a", State::Delivered);
    assert_eq!(rig.journalled(Mark::Extra)[0].price, price);
}

#[test]
fn an_unmatched_receipt_is_listed_once_within_seconds_and_struck_when_it_matches() {
    let mut rig = Rig::new();
    let slow = Attempt { closed: true, ..rig.attempt(&message(&[1]), 1, &["early"]) };
    rig.offer(rig.worded("early"));
    rig.offer(rig.worded("stray"));
    rig.wait(11);
    let listed = rig.unmatched();
    assert_eq!(listed[0].receipt.ending.raw(), b"id:early text:[hidden]");
    assert_eq!(listed.len(), 2);

    rig.send(result::Kind::Attempt(slow));
    rig.wait(PARKING);
    assert_eq!(rig.unmatched(), [Unmatched { has_matched: true, ..listed[0].clone() }]);
}

#[test]
fn listed_receipts_carry_the_settings_that_would_match_them() {
    let mut rig = Rig::with_profile("exact_ids = true");
    for number in 1..=3 {
        rig.close(&message(&[number]), 1, &[&format!("a{number}")]);
        rig.report(&format!("A{number}"), State::Delivered);
    }
    rig.wait(11);
    let advice =
        Vec::from_iter(rig.unmatched().into_iter().map(|it| (it.settings, it.is_confirmed)));
    assert_eq!(advice, [false, false, true].map(|it| ("exact_ids = false".to_owned(), it)));
}
