//! A peer that sends faster than its messages are stored.

use super::*;

const LATER: Status = Status::QUEUE_FULL;

impl Rig {
    /// Takes messages until the session holds them back.
    fn take_all(&mut self) -> Vec<Request> {
        let events = std::iter::from_fn(|| self.session.poll_event_or_hold(self.now, LATER));
        Vec::from_iter(events.map(|event| match event {
            Event::Message { request, .. } => request,
            other => panic!("expected a message, got {other:?}"),
        }))
    }
}

#[test]
fn what_a_peer_is_owed_is_bounded_by_count_and_by_bytes() {
    let large = [EMPTY_SM, b"\x04\x24\xff\xeb", &[0; 0xFFEB]].concat();
    for (body, most) in [(EMPTY_SM, 2048), (&large[..], 16)] {
        let mut rig = Rig::server();
        (0..most + 5).for_each(|_| rig.feed(SUBMIT, 0, 2, body));
        let taken = rig.take_all();
        assert_eq!((taken.len(), rig.written()), (most, vec![]));
        taken[..2].iter().for_each(|request| rig.session.respond(*request, Ok(b"7")));
        assert_eq!(rig.take_all().len(), 2);
    }
}

#[test]
fn a_probe_behind_held_messages_is_answered_if_storage_stalls() {
    let mut rig = Rig::server();
    (0..2050).for_each(|sequence| rig.feed(SUBMIT, 0, sequence, EMPTY_SM));
    rig.feed(PROBE, 0, 7, b"");
    let taken = rig.take_all();

    // Storage that is only slow refuses nothing.
    rig.now += 2 * SECOND;
    rig.session.respond(taken[0], Ok(b"7"));
    assert_eq!((rig.take_all().len(), rig.written().len()), (1, 1));
    rig.now += 2 * SECOND;
    assert_eq!((rig.take_all(), rig.written()), (vec![], vec![]));

    rig.now += SECOND;
    assert_eq!(rig.session.poll_timeout(), Some(rig.now));
    assert_eq!(rig.take_all(), []);
    let answers = [(SUBMIT.response(), LATER, 2049), (PROBE.response(), Status::OK, 7)];
    assert_eq!(rig.written(), answers);
    assert!(rig.session.poll_timeout() > Some(rig.now));

    rig.session.respond(taken[1], Ok(b"7"));
    rig.feed(SUBMIT, 0, 8, EMPTY_SM);
    assert_eq!(rig.take_all().len(), 1);
}
