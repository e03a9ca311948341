//! What a supplier's answers do to a message and to the link.

use super::*;

const NO_CREDIT: Status = Status(0x400);

#[test]
fn a_suppliers_profile_says_whether_a_status_is_retried_rerouted_or_final() {
    for (keys, events, is_rejected) in [
        ("", &[][..], true),
        ("profile.retry_on = [0x400]", &[Kind::Delayed], false),
        ("profile.slow_down_on = [0x400]", &[Kind::Delayed], false),
        ("profile.reroute_on = [0x400]", &[Kind::Rerouted], false),
    ] {
        let mut rig = Rig::new(keys);
        rig.offer(rig.with_choice(1));
        rig.wait(SECOND);
        rig.answer(0, Err(NO_CREDIT));
        rig.wait(SECOND / 2);
        let published = rig.events();
        assert_eq!(Vec::from_iter(published.iter().map(|it| it.kind())), events, "{keys}");
        assert!(published.iter().all(|it| it.peer_error == "0x400"));
        assert_eq!(rig.endings() == [(State::Rejected, Cause::Refused)], is_rejected, "{keys}");
        assert_eq!(rig.submits.len() == 2, keys.contains("slow_down"), "{keys}");
    }
}

#[test]
fn a_supplier_with_an_unstated_limit_slows_the_link_and_no_message_fails() {
    for (status, keys) in [
        (Status::THROTTLED, ""),
        (Status::QUEUE_FULL, "profile.slow_down_on = [0x14]"),
        (Status::QUEUE_FULL, ""),
    ] {
        let mut rig = Rig::new(keys);
        (0..100).for_each(|_| rig.offer(rig.with_choice(3)));
        let mut taken = std::collections::BTreeMap::<u64, u32>::new();
        rig.serve(55 * SECOND, |submit| {
            let count = taken.entry(submit.at.as_secs()).or_default();
            *count += 1;
            if *count <= 10 { Ok(b"id") } else { Err(status) }
        });
        let closed = rig.attempts().into_iter().filter(|it| it.closed);
        assert_eq!(closed.filter(|it| it.failure.is_none()).count(), 100, "{status} {keys}");
        let most = if status == Status::THROTTLED || !keys.is_empty() { 340 } else { 500 };
        assert!(rig.submits.len() < most, "{} for {status} {keys}", rig.submits.len());
    }
}

#[test]
fn answers_out_of_order_are_matched_and_only_the_throttled_part_is_sent_again() {
    let mut rig = Rig::new("binds = 2");
    rig.offer(rig.with_choice(3));
    rig.wait(SECOND);
    assert!(rig.submits.iter().all(|submit| submit.bind == rig.submits[0].bind));
    for (submit, reply) in [(1, Err(Status::THROTTLED)), (0, Ok(&b"a"[..])), (2, Ok(b"c"))] {
        rig.answer(submit, reply);
    }
    rig.serve(SECOND, |_| Ok(b"b"));
    assert_eq!(rig.parts(), [[7, 1], [7, 2], [7, 3], [7, 2]]);
    assert_eq!(rig.submits[3].sm, rig.submits[1].sm);
    let taken = rig.attempts().into_iter().flat_map(|attempt| attempt.taken);
    let taken = Vec::from_iter(taken.map(|answer| (answer.index, answer.message_id)));
    assert_eq!(taken, [(1, "a".into()), (3, "c".into()), (2, "b".into())]);
}

#[test]
fn a_late_answer_settles_its_message_which_is_not_sent_again() {
    for setting in ["resend", "never_repeat"] {
        let mut rig = Rig::new(&format!("response_timeout = '8s'\non_unanswered = '{setting}'"));
        rig.send(1);
        rig.wait(11 * SECOND);
        rig.answer(0, Ok(b"late"));
        rig.wait(10 * SECOND);
        let [attempt] = &rig.attempts()[..] else { panic!("one attempt") };
        assert_eq!((&attempt.taken[0].message_id[..], &attempt.failure), (&b"late"[..], &None));
        assert_eq!((rig.submits.len(), rig.events()), (1, vec![]));
    }
}

#[test]
fn an_answer_that_comes_after_the_repeat_changes_nothing() {
    let mut rig = Rig::new("response_timeout = '4s'");
    rig.send(1);
    rig.wait(8 * SECOND);
    rig.answer(0, Ok(b"late"));
    rig.answer(1, Ok(b"repeat"));
    rig.wait(SECOND);
    let [attempt] = &rig.attempts()[..] else { panic!("one attempt") };
    assert_eq!(attempt.taken[0].message_id, "repeat");
}

#[test]
fn an_mo_that_cannot_be_stored_gets_the_status_on_which_its_supplier_tries_again() {
    let mut rig = Rig::new("profile.try_later_status = 'ESME_RSYSERR'");
    rig.wait(SECOND);
    rig.is_cut_off = true;
    let mo = Sm { short_message: "STOP".into(), ..Sm::default() };
    rig.peers[0].as_mut().unwrap().send(rig.now.instant, &mo, ());
    rig.wait(SECOND);
    rig.link.signal(Signal::Refused(vec![1]));
    rig.wait(SECOND);
    assert_eq!(rig.answers, [smpp::Answer::Refused(Status::SYSTEM_ERROR)]);
}

#[test]
fn a_paced_link_does_not_wait_for_slow_answers_while_its_window_has_room() {
    let mut rig = Rig::new("rate = 10");
    rig.wait(SECOND);
    (0..5).for_each(|_| rig.send(1));
    rig.wait(SECOND * 45 / 100);
    assert_eq!(rig.submits.len(), 5);
}
