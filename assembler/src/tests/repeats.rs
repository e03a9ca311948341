use super::*;

/// A rig in which "A" has just left, and A's id.
fn after_a(total: u32) -> (Rig, Id) {
    let mut rig = Rig::new();
    let given: Vec<_> = (1..=total).flat_map(|i| rig.play(total, &format!("A{i}"))).collect();
    assert_eq!(rig.sent().len(), 1);
    (rig, given[0])
}

#[track_caller]
fn assert_alias(rig: &mut Rig, alias: Id, of: Id) {
    let Results { failed, aliases } = rig.results();
    let [message] = &aliases[..] else { panic!("{aliases:?}") };
    assert_eq!((message.id, ids(message), failed), (of, vec![alias], vec![]));
    assert_eq!((&message.customer[..], &message.supplier[..]), ("acme", "carrier"));
    assert_eq!((message.contents.len(), message.events), (0, 0));
}

#[test]
fn an_equal_part_in_an_open_group_is_an_alias() {
    let mut rig = Rig::new();
    let given = rig.play(2, "A1 A1 A2");
    let [message] = &rig.sent()[..] else { panic!() };
    assert_eq!((text(message), ids(message)), ("A1 A2".into(), vec![given[0], given[2], given[1]]));
    rig.assert_done();
}

#[test]
fn a_late_repeat_becomes_an_alias_of_its_message() {
    let (mut rig, a) = after_a(2);
    rig.wait(119);
    let repeat = rig.play(2, "A2")[0];
    rig.wait(15);
    assert_alias(&mut rig, repeat, a);
    assert_eq!(rig.events().len(), 1);
    rig.assert_done();
}

#[test]
fn a_repeat_after_the_message_is_forgotten_fails() {
    let (mut rig, _) = after_a(2);
    rig.wait(120);
    rig.play(2, "A2");
    rig.wait(TIMEOUT);
    assert_eq!(rig.results().failed.len(), 1);
}

#[test]
fn a_whole_message_sent_again_is_a_new_one() {
    let (mut rig, _) = after_a(2);
    rig.play(2, "A1 A2");
    assert_eq!(rig.sent_texts(), ["A1 A2"]);
    rig.assert_done();
}

#[test]
fn a_late_repeat_does_not_splice_into_the_next_message() {
    for script in ["A2 B1 B2 B3", "B1 A2 B3 B2", "A1 B1 B2 B3", "B1 B2 A3 B3", "A3 B1 B3 B2"] {
        let (mut rig, a) = after_a(3);
        let repeat = rig.play(3, script)[script.find('A').unwrap() / 3];
        rig.wait(15);
        assert_eq!(rig.sent_texts(), ["B1 B2 B3"], "{script}");
        assert_alias(&mut rig, repeat, a);
        rig.assert_done();
    }
}

#[test]
fn messages_that_really_share_a_part_leave_after_a_short_hold() {
    let (mut rig, _) = after_a(2);
    rig.play(2, "A1 B2 A1 C2 D1 D2");
    assert_eq!(rig.sent_texts(), ["D1 D2"]);
    rig.wait(2);
    assert_eq!(rig.sent_texts(), ["A1 B2", "A1 C2"]);
    rig.assert_done();
}

#[test]
fn a_held_message_does_not_rob_the_next_one() {
    let (mut rig, _) = after_a(3);
    rig.play(3, "A1 B2 B3 C1 C2");
    rig.wait(10);
    rig.play(3, "C3");
    assert_eq!(rig.sent_texts(), ["A1 B2 B3", "C1 C2 C3"]);
    rig.assert_done();
}

#[test]
fn a_repeat_from_a_held_message_is_its_alias_even_across_a_restart() {
    let (mut rig, _) = after_a(2);
    let b = rig.play(2, "A1 B2")[0];
    rig.restart(5);
    let repeat = rig.play(2, "B2")[0];
    rig.wait(60);
    assert_eq!(rig.sent_texts(), ["A1 B2"]);
    assert_alias(&mut rig, repeat, b);
    rig.assert_done();
}

#[test]
fn repeats_of_two_messages_do_not_make_a_third() {
    let (mut rig, _) = after_a(2);
    rig.send(Part { bind: 1, ..part(2, 2, "A2") });
    rig.play(2, "B2 B1 B1");
    rig.wait(15);
    assert_eq!(rig.sent_texts(), ["B1 B2"]);
    assert_eq!(rig.results().aliases.len(), 2);
    rig.assert_done();
}

#[test]
fn a_message_is_remembered_through_our_downtime() {
    let (mut rig, a) = after_a(2);
    rig.restart(3600);
    rig.wait(59);
    let repeat = rig.play(2, "A2")[0];
    rig.wait(15);
    assert_alias(&mut rig, repeat, a);
    rig.assert_done();
}

#[test]
fn one_record_stored_twice_counts_once() {
    let mut rig = Rig::new();
    let first = Part { handle: Handle::default(), ..part(1, 2, "A1") };
    rig.driver.send(&PARTS, &first.key(), &first);
    rig.driver.send(&PARTS, &first.key(), &first);
    rig.play(2, "A2");
    assert_eq!(rig.sent()[0].handles.len(), 2);
}

#[test]
fn a_late_repeat_of_an_mo_is_dropped() {
    let mut rig = Rig::new();
    for (index, body) in [(1, "A1"), (2, "A2"), (2, "A2")] {
        rig.send(mo(part(index, 2, body)));
    }
    assert_eq!(rig.deliveries().len(), 1);
    rig.assert_done();
}
