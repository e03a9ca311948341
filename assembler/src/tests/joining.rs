use proto::events::{Cause, State};

use super::*;

#[test]
fn a_single_sms_leaves_at_once_and_keeps_no_row() {
    let mut rig = Rig::new();
    let id = rig.send(part(1, 1, "hi"));
    let [message] = &rig.sent()[..] else { panic!() };
    assert_eq!((message.id, ids(message), text(message)), (id, vec![id], "hi".into()));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn parts_join_in_any_order_under_the_id_of_the_first() {
    let mut rig = Rig::new();
    let given = rig.play(3, "A3 A1");
    assert_eq!(rig.sent(), []);
    rig.wait(5);
    let last = rig.send(Part { bind: 9, ..to("+447700900123", part(2, 3, "A2")) });

    let [message] = &rig.sent()[..] else { panic!() };
    assert_eq!(text(message), "A1 A2 A3");
    assert_eq!((message.id, message.accepted_at), (given[1], Driver::START.0));
    assert_eq!(ids(message), [given[1], last, given[0]]);
    rig.assert_done();
}

#[test]
fn the_longest_message_of_the_largest_parts_joins() {
    let mut rig = Rig::new();
    for index in (1..=255).rev() {
        rig.send(part(index, 255, &format!("{index:02048}")));
    }
    let [message] = &rig.sent()[..] else { panic!() };
    assert!(message.contents.iter().map(|content| content.index).eq(1..=255));
    rig.assert_done();
}

#[test]
fn parts_of_another_account_reference_total_number_or_alphabet_do_not_join() {
    let second = || part(2, 2, "B2");
    let mut ucs2 = second();
    ucs2.header.data_coding = 8;
    for stranger in [
        Part { account: "other".into(), ..second() },
        Part { reference: 42 + 256, ..second() },
        Part { total: 3, ..second() },
        to("447700900124", second()),
        ucs2,
    ] {
        let mut rig = Rig::new();
        rig.play(2, "A1");
        rig.send(stranger);
        assert_eq!(rig.sent(), []);
    }
}

#[test]
fn impossible_part_numbers_make_single_messages() {
    let mut rig = Rig::new();
    for (index, total) in [(0, 2), (3, 2), (1, 0), (1, 256), (u32::MAX, u32::MAX)] {
        rig.send(part(index, total, "hi"));
        assert_eq!(rig.sent()[0].contents[0].index, 1);
    }
    rig.assert_done();
}

#[test]
fn messages_that_share_a_reference_are_told_apart_by_bind() {
    let mut rig = Rig::new();
    for (bind, index, body) in [(1, 1, "A1"), (2, 1, "B1"), (1, 2, "A2"), (2, 2, "B2")] {
        rig.send(Part { bind, ..part(index, 2, body) });
    }
    assert_eq!(rig.sent_texts(), ["A1 A2", "B1 B2"]);
}

#[test]
fn a_broken_group_fails_at_the_timeout_and_does_not_spoil_the_next_message() {
    let mut rig = Rig::new();
    let given = rig.play(3, "A3 A2 B2 B3 B1");
    assert_eq!(rig.sent_texts(), ["B1 B2 B3"]);
    rig.wait(TIMEOUT - 1);
    assert_eq!(rig.results().failed, []);
    rig.wait(1);

    let [Attempt { message, closed: true, failure: Some(failure), .. }] = &rig.results().failed[..]
    else {
        panic!()
    };
    assert_eq!((failure.state(), failure.cause()), (State::Rejected, Cause::Incomplete));
    assert_eq!((message.id, ids(message)), (given[1], vec![given[1], given[0]]));
    assert_eq!((message.contents.len(), message.events), (0, 1));
    rig.assert_done();
}

#[test]
fn a_ninth_group_ends_the_oldest() {
    let mut rig = Rig::new();
    let given = rig.play(2, "A1 B1 C1 D1 E1 F1 G1 H1");
    assert_eq!(rig.results().failed, []);
    rig.play(2, "I1");
    let [failed] = &rig.results().failed[..] else { panic!() };
    assert_eq!(failed.message.id, given[0]);
}

#[test]
fn a_part_repeated_without_end_ends_its_group() {
    let mut rig = Rig::new();
    let given: Vec<_> = (0..1024).flat_map(|_| rig.play(2, "A1")).collect();
    assert_eq!(ids(&rig.results().failed[0].message), given);
    rig.assert_done();
}

#[test]
fn a_group_outlasts_our_downtime_by_a_minute() {
    let mut rig = Rig::new();
    rig.play(5, "A1 A2 A3 A4");
    rig.send(Part { reference: 7, ..part(1, 2, "B1") });
    rig.restart(2 * TIMEOUT);
    rig.wait(59);
    rig.play(5, "A5");
    assert_eq!(rig.sent_texts(), ["A1 A2 A3 A4 A5"]);
    assert_eq!(rig.results().failed, []);
    rig.wait(1);
    assert_eq!(rig.results().failed.len(), 1);
    rig.assert_done();
}
