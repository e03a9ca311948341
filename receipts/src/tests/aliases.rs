use State::{Delivered, Unknown};

use stream::Topic;

use super::*;

#[test]
fn aliases_that_come_before_the_ending_share_its_delivery() {
    let (mut rig, message) = (Rig::new(), message(&[1, 2]));
    rig.alias(&message, 3);
    rig.wait(VALIDITY - 1);
    rig.close(&message, 1, &["a"]);
    rig.alias(&message, 4);
    rig.report("a", Delivered);
    assert_eq!(rig.told(), [1, 2, 3, 4].map(|number| (number, Delivered)));
    rig.assert_done();
}

#[test]
fn a_late_alias_gets_the_ending_outside_the_messages_events() {
    let (mut rig, message) = (Rig::new(), message(&[1, 2]));
    rig.close(&message, 1, &["a"]);
    rig.report("a", Delivered);
    let (first, _) = (rig.deliveries().remove(0), rig.events());
    rig.wait(239);
    rig.restart(3600);
    rig.wait(239);
    rig.alias(&message, 3);

    let [late] = &rig.deliveries()[..] else { panic!() };
    assert_eq!((&late.message.handles, late.message.events), (&vec![handle(3)], 0));
    assert_eq!((&late.ending, rig.events()), (&first.ending, vec![]));
    rig.wait(1);
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn an_alias_whose_message_never_closes_here_is_told_unknown() {
    let (mut rig, message) = (Rig::new(), message(&[1, 2]));
    rig.progress(&message, 1, &["a"]);
    rig.alias(&message, 3);
    rig.alias(&super::message(&[4, 5]), 6);
    rig.wait(VALIDITY + 3600);
    assert_eq!((rig.told(), rig.events()), (vec![(3, Unknown), (6, Unknown)], vec![]));
    rig.assert_done();
}

#[test]
fn aliases_beyond_the_bound_are_told_unknown_at_once() {
    let (mut rig, message) = (Rig::new(), message(&[1, 2]));
    let handles = (10..10 + 4096).map(handle).collect();
    rig.send(result::Kind::Aliases(Message { handles, ..message.clone() }));
    rig.alias(&message, 3);
    assert_eq!(rig.told(), [(3, Unknown)]);
}

#[test]
fn aliases_at_the_first_supplier_get_the_ending_of_a_message_that_moved_to_another_task() {
    let (mut first, message) = (Rig::new(), message(&[1, 2]));
    let left = Message { supplier: "slow".into(), ..message.clone() };
    first.alias(&left, 3);

    // On a topic of its own, so that what it sends to `results` comes out.
    const ELSEWHERE: Topic<records::Result> = Topic::hashed("elsewhere");
    let build = || Receipts::new(Current::new(catalogue("")));
    let mut second = Driver::new(Topology::default().stage(&ELSEWHERE, build));
    let moved = Message { first_supplier: Some("slow".into()), ..message };
    let attempt = Attempt { closed: true, ..first.attempt(&moved, 1, &["a"]) };
    let receipt = first.receipt("a", Delivered);
    for kind in [result::Kind::Attempt(attempt), result::Kind::Receipt(receipt)] {
        second.send(&ELSEWHERE, b"", &records::Result { kind: Some(kind) });
    }
    let [news] = &second.take(&RESULTS)[..] else { panic!() };
    assert_eq!(news.key(), b"slow");

    first.send(news.kind.clone().unwrap());
    first.alias(&left, 4);
    assert_eq!((first.told(), first.events()), (vec![(3, Delivered), (4, Delivered)], vec![]));
    first.assert_done();
}
