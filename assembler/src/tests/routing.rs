use proto::events::{Cause, Kind, State};

use super::*;

const HOUR_MS: u64 = 3_600_000;

#[test]
fn a_message_is_announced_once_and_its_text_only_on_request() {
    for (include_text, expected) in [(false, ""), (true, "A1A2")] {
        let mut rig = Rig::with_text(include_text);
        let given: Vec<String> = rig.play(2, "A1 A2").into_iter().map(String::from).collect();
        let [event] = &rig.events()[..] else { panic!() };
        assert_eq!((event.kind(), event.state()), (Kind::Accepted, State::Pending));
        assert_eq!((event.sequence, event.parts, &event.part_ids), (1, 2, &given));
        assert_eq!((&event.supplier[..], &event.text[..]), ("carrier", expected));
        assert_eq!(rig.sent()[0].events, 1);
    }
}

#[test]
fn a_message_with_no_route_fails_and_its_late_repeats_follow_it() {
    let mut rig = Rig::new();
    let given = [1, 2, 2].map(|index| rig.send(to("33612345678", part(index, 2, "hi"))));
    rig.wait(15);
    let Results { failed, aliases } = rig.results();
    assert_eq!(failed[0].failure.as_ref().unwrap().cause(), Cause::NoRoute);
    assert_eq!((aliases[0].id, &aliases[0].supplier), (given[0], &failed[0].message.supplier));
    rig.assert_done();
}

#[test]
fn the_senders_validity_is_capped_by_the_customers() {
    let after = |hours: u64| Driver::START.0 + hours * HOUR_MS;
    for (scheduled, valid, expires) in
        [(None, None, 2), (None, Some(1), 1), (None, Some(3), 2), (Some(24), None, 26)]
    {
        let mut rig = Rig::new();
        let (scheduled_at, valid_until) = (scheduled.map(after), valid.map(after));
        rig.send(Part { scheduled_at, valid_until, ..part(1, 1, "hi") });
        let outbound = rig.driver.take(&OUTBOUND).remove(0);
        assert_eq!(outbound.message.expires_at, after(expires));
        assert_eq!(outbound.message.has_validity, valid.is_some());
        assert_eq!(outbound.tries.not_before, scheduled_at);
    }
}

#[test]
fn consecutive_long_messages_to_a_handset_leave_with_different_references() {
    let mut rig = Rig::new();
    let mut last = None;
    for round in 0..300 {
        // One that we will split counts as much as one that came in parts.
        rig.send(part(1, 1, &"x".repeat(200)));
        rig.play(2, "A1 A2");
        for message in rig.sent() {
            assert!(message.reference <= 255);
            assert_ne!(last.replace(message.reference), Some(message.reference));
        }
        if round < 20 {
            rig.restart(0);
        }
    }
}

#[test]
fn an_mo_goes_to_the_owner_of_its_number_or_to_nobody() {
    let mut rig = Rig::new();
    rig.send(mo(part(2, 2, "A2")));
    rig.send(mo(part(1, 2, "A1")));
    rig.send(to("70999", mo(part(1, 1, "hi"))));

    let [owned, unowned] = &rig.deliveries()[..] else { panic!() };
    assert_eq!((&owned.ending, owned.keep_until), (&None, 0));
    let message = &owned.message;
    assert_eq!((&message.customer[..], &message.supplier[..]), ("acme", "carrier"));
    assert_eq!(
        (text(message), ids(message), message.incomplete_of),
        ("A1 A2".into(), vec![], None)
    );
    assert_eq!(unowned.message.customer, "");
    assert!(rig.events().iter().all(|event| event.part_ids.is_empty()));
    rig.assert_done();
}

#[test]
fn an_incomplete_mo_is_forwarded_with_its_own_indexes() {
    let mut rig = Rig::new();
    rig.send(mo(part(3, 3, "A3")));
    rig.send(mo(part(1, 3, "A1")));
    rig.wait(TIMEOUT);
    let message = rig.deliveries().remove(0).message;
    assert!(message.contents.iter().map(|content| content.index).eq([1, 3]));
    assert_eq!(message.incomplete_of, Some(3));
    rig.assert_done();
}
