use State::{Delivered, Unknown};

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
