use State::{Delivered, Expired, Rejected, Sent, Undeliverable, Unknown};

use super::*;

#[test]
fn a_message_is_sent_and_then_delivered_when_every_part_is() {
    let mut rig = Rig::new();
    rig.close(&Message { events: 3, ..message(&[1]) }, 1, &["a", "b"]);
    let [sent] = &rig.events()[..] else { panic!() };
    assert_eq!((sent.kind(), sent.state(), sent.sequence, sent.parts), (Kind::Sent, Sent, 4, 2));
    assert_eq!(sent.supplier_ids, ["a", "b"]);

    rig.report("b", Delivered);
    assert_eq!((rig.events(), rig.told()), (vec![], vec![]));
    rig.report("a", Delivered);
    let [ended] = &rig.events()[..] else { panic!() };
    assert_eq!((ended.kind(), ended.state(), ended.sequence), (Kind::Ended, Delivered, 5));
    let [delivery] = &rig.deliveries()[..] else { panic!() };
    assert_eq!((delivery.message.events, delivery.keep_until), (5, 0));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn nothing_is_announced_until_the_attempt_closes() {
    let (mut rig, message) = (Rig::new(), message(&[1]));
    rig.progress(&message, 1, &["a"]);
    rig.report("a", Undeliverable);
    rig.wait(RECEIPT_TIMEOUT + 1);
    assert_eq!((rig.events(), rig.told()), (vec![], vec![]));

    rig.close(&message, 2, &["b"]);
    assert_eq!(rig.events()[0].supplier_ids, ["a", "b"]);
    rig.wait(60);
    assert_eq!(rig.told(), [(1, Undeliverable)]);
    rig.assert_done();
}

#[test]
fn the_lowest_failed_part_speaks_for_the_message() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a", "b", "c"]);
    rig.report("c", Expired);
    rig.report("b", Undeliverable);
    rig.report("a", Delivered);
    assert_eq!(rig.told(), [(1, Undeliverable)]);
    rig.assert_done();
}

#[test]
fn after_the_first_failure_the_other_parts_get_a_minute() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a", "b", "c"]);
    rig.report("c", Expired);
    rig.wait(59);
    rig.report("b", Undeliverable);
    assert_eq!(rig.told(), []);
    rig.wait(1);
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Undeliverable)], 0));
}

#[test]
fn silence_about_any_part_ends_as_unknown() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a", "b"]);
    rig.close(&message(&[2]), 1, &[""]);
    rig.report("a", Delivered);
    rig.report("", Delivered);
    rig.wait(RECEIPT_TIMEOUT - 1);
    assert_eq!(rig.told(), []);
    rig.wait(1);
    assert_eq!(rig.told(), [(1, Unknown), (2, Unknown)]);
    assert_eq!(rig.events().pop().unwrap().cause(), Cause::NoReceipt);
    rig.assert_done();
}

#[test]
fn a_failed_attempt_ends_the_message_whatever_its_parts_did() {
    let (mut rig, message) = (Rig::new(), message(&[1]));
    rig.progress(&message, 1, &["a", "b"]);
    rig.report("a", Delivered);
    let failure = Some(Ending::new(Rejected, Cause::Refused, rig.driver.now()));
    let attempt = Attempt { closed: true, failure, ..rig.attempt(&message, 3, &["c"]) };
    rig.send(result::Kind::Attempt(attempt));
    assert_eq!((rig.kinds(), rig.told()), (vec![Kind::Ended], vec![(1, Rejected)]));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn sent_is_final_at_a_supplier_without_receipts() {
    let mut rig = Rig::new();
    rig.close(&Message { supplier: "mute".into(), ..message(&[1]) }, 1, &["a"]);
    assert_eq!((rig.kinds(), rig.told()), (vec![Kind::Sent, Kind::Ended], vec![(1, Sent)]));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn a_removed_suppliers_last_settings_hold_for_its_messages() {
    let earlier = Catalogue::parse(CATALOGUE).unwrap();
    let mut rig = Rig::with(Current::new(Catalogue::parse("").unwrap().after(&earlier)));
    rig.close(&Message { supplier: "mute".into(), ..message(&[1]) }, 1, &["a"]);
    assert_eq!(rig.told(), [(1, Sent)]);
    rig.close(&message(&[2]), 1, &["b"]);
    rig.wait(RECEIPT_TIMEOUT + 1);
    assert_eq!(rig.told(), [(2, State::Unknown)]);
}

#[test]
fn a_supplier_that_the_node_hears_of_late_has_its_settings_honoured() {
    let catalogue = Current::new(Catalogue::parse("").unwrap());
    let mut rig = Rig::with(catalogue.clone());
    rig.close(&Message { supplier: "mute".into(), ..message(&[1]) }, 1, &["a"]);
    rig.close(&message(&[2]), 1, &["b"]);
    catalogue.replace(Catalogue::parse(CATALOGUE).unwrap());
    rig.wait(RECEIPT_TIMEOUT - 1);
    assert_eq!(rig.told(), [(1, Sent)]);
    rig.wait(2);
    assert_eq!(rig.told(), [(2, State::Unknown)]);
}

#[test]
fn each_id_gets_only_the_receipt_that_it_asked_for() {
    let (mut rig, message) = (Rig::new(), asking(&[0, 1, 2, 3]));
    rig.close(&message, 1, &["a"]);
    rig.report("a", Delivered);
    assert_eq!(rig.told(), [(1, Delivered), (3, Delivered)]);

    rig.close(&Message { handles: vec![], ..super::message(&[4]) }, 1, &["b"]);
    rig.report("b", Delivered);
    assert_eq!((rig.deliveries(), rig.kinds().pop()), (vec![], Some(Kind::Ended)));
}

#[test]
fn a_rerouted_message_owes_nothing_to_its_first_supplier() {
    let mut rig = Rig::new();
    rig.progress(&Message { supplier: "gone".into(), ..message(&[1]) }, 1, &["x"]);
    rig.close(&message(&[1]), 1, &["a"]);
    rig.report("a", Delivered);
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
}

#[test]
fn receipts_held_up_by_our_downtime_still_count() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a"]);
    rig.close(&message(&[2]), 1, &["b"]);
    rig.restart(2 * RECEIPT_TIMEOUT);
    rig.wait(239);
    rig.report("a", Delivered);
    assert_eq!(rig.told(), [(1, Delivered)]);
    rig.wait(1);
    assert_eq!(rig.told(), [(2, Unknown)]);
}

#[test]
fn news_of_a_supplier_that_the_message_has_left_changes_nothing() {
    let (mut rig, moved) = (Rig::new(), Message { moves: Some(1), ..message(&[1]) });
    rig.progress(&moved, 1, &["a"]);
    rig.progress(&Message { supplier: "slow".into(), ..message(&[1]) }, 1, &["x"]);
    rig.close(&moved, 2, &["b"]);
    rig.report("b", Delivered);
    rig.report("a", Expired);
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Expired)], 0));
}

#[test]
fn where_any_part_decides_one_receipt_is_enough_and_the_rest_are_redundant() {
    for (id, other, state) in [("801", "803", Delivered), ("803", "801", Undeliverable)] {
        let mut rig = Rig::with_profile("receipt_parts = 'any'");
        rig.close(&message(&[1]), 1, &["801", "802", "803"]);
        rig.report(id, state);
        assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, state)], 0));
        rig.report(other, state);
        rig.assert_done();
        assert_eq!(rig.kinds(), [Kind::Sent, Kind::Ended, Kind::ReceiptRedundant]);
    }
}

#[test]
fn a_message_that_waits_for_every_part_heeds_a_change_to_any_part_at_its_deadline() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["801", "802"]);
    rig.report("801", Delivered);
    rig.catalogue.replace(catalogue("receipt_parts = 'any'"));
    rig.wait(RECEIPT_TIMEOUT);
    assert_eq!(rig.told(), [(1, Delivered)]);
}

#[test]
fn a_part_whose_last_word_is_sent_keeps_the_message_at_sent() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a", "b"]);
    rig.report("a", Sent);
    rig.wait(1);
    rig.report("b", Delivered);
    assert_eq!(rig.told(), [(1, Sent)]);
}
