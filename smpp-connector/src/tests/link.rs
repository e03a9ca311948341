//! How a link sends, paces, stops and takes up new settings.

use catalogue::{Secret, Supplier};
use proto::topics::PARTS;
use smpp::Tlv;

use super::*;

#[test]
fn a_message_wider_than_the_window_keeps_to_one_bind() {
    let mut rig = Rig::new("binds = 2\nwindow = 2");
    rig.send(5);
    for submit in 0..5 {
        rig.wait(SECOND);
        assert_eq!(rig.submits.len(), (submit + 2).min(5));
        rig.answer(submit, Ok(b"id"));
    }
    rig.wait(SECOND);
    assert_eq!(rig.parts(), [[7, 1], [7, 2], [7, 3], [7, 4], [7, 5]]);
    assert!(rig.submits.iter().all(|submit| submit.bind == rig.submits[0].bind));
    let [attempt] = &rig.attempts()[..] else { panic!("one attempt") };
    assert_eq!((attempt.closed, attempt.taken.len(), &attempt.failure), (true, 5, &None));
}

#[test]
fn after_a_temporary_refusal_only_the_untaken_parts_are_sent_again() {
    let mut rig = Rig::new("window = 1");
    rig.send(3);
    for (submit, outcome) in
        [Ok(&b"a"[..]), Err(Status::QUEUE_FULL), Ok(b"b"), Ok(b"c")].into_iter().enumerate()
    {
        rig.wait(2 * SECOND);
        rig.answer(submit, outcome);
    }
    rig.wait(SECOND);
    assert_eq!(rig.parts(), [[7, 1], [7, 2], [7, 2], [7, 3]]);
    let attempts = Vec::from_iter(rig.attempts().iter().map(|it| (it.closed, it.taken.len())));
    assert_eq!(attempts, [(false, 1), (true, 2)]);
    let [delayed] = &rig.events()[..] else { panic!("one event") };
    assert_eq!((delayed.kind(), &delayed.peer_error[..]), (Kind::Delayed, "0x14"));
}

#[test]
fn a_lasting_refusal_ends_the_message_and_its_other_parts_stay_unsent() {
    let mut rig = Rig::new("window = 1");
    rig.send(3);
    rig.wait(SECOND);
    rig.answer(0, Err(Status::INVALID_DESTINATION));
    rig.wait(5 * SECOND);
    let failure = rig.attempts().remove(0).failure.unwrap();
    assert_eq!((failure.state(), failure.cause()), (State::Rejected, Cause::Refused));
    assert_eq!((rig.submits.len(), rig.driver.rows()), (1, 0));
}

#[test]
fn no_second_holds_more_than_the_rate_and_most_of_it_is_used() {
    for rate in [1, 7, 300] {
        let mut rig = Rig::new(&format!("binds = 2\nwindow = 1000\nrate = {rate}"));
        rig.wait(3 * SECOND);
        (0..rate * 6).for_each(|_| rig.send(1));
        rig.serve(5 * SECOND, |_| Ok(b"id"));
        assert!(rig.submits.len() * 100 >= rate * 5 * 98, "{} at {rate}", rig.submits.len());
        assert!(rig.submits.windows(rate + 1).all(|run| run[rate].at - run[0].at > SECOND));
    }
}

#[test]
fn throttling_pauses_the_whole_link_for_longer_each_time() {
    let mut rig = Rig::new("window = 1");
    (0..10).for_each(|_| rig.send(1));
    for submit in 0..5 {
        while rig.submits.len() == submit {
            rig.wait(STEP);
        }
        rig.answer(submit, Err(Status::THROTTLED));
    }
    let gaps = rig.submits.windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis() / 50);
    assert_eq!(Vec::from_iter(gaps), [1, 2, 4, 8]);
}

#[test]
fn a_link_that_cannot_record_sends_a_bounded_number_and_then_unbinds() {
    let mut rig = Rig::new("window = 2\nmax_unconfirmed = 3");
    (0..20).for_each(|_| rig.send(1));
    rig.wait(SECOND);
    rig.is_cut_off = true;
    for submit in 0..3 {
        rig.answer(submit, Ok(b"id"));
        rig.wait(SECOND);
    }
    assert!(rig.peers[0].is_some());
    rig.wait(4 * SECOND);
    assert_eq!((rig.submits.len(), rig.peers[0].is_some()), (3, false));

    rig.is_cut_off = false;
    rig.wait(2 * SECOND);
    assert!(rig.peers[0].is_some());
}

#[test]
fn a_stop_finishes_the_message_under_way_and_starts_no_other() {
    let mut rig = Rig::new("window = 1");
    rig.send(2);
    rig.send(2);
    rig.wait(SECOND);
    rig.link.stop();
    for submit in 0..2 {
        rig.answer(submit, Ok(b"id"));
        rig.wait(20 * STEP);
    }
    rig.driver.drain();
    assert!(rig.link.is_stopped() && rig.driver.is_drained());
    assert_eq!((rig.parts(), rig.attempts().len()), (vec![[7, 1], [7, 2]], 1));
}

#[test]
fn a_stop_gives_up_on_a_silent_supplier_at_the_deadline() {
    let mut rig = Rig::new("");
    rig.send(1);
    rig.wait(SECOND);
    rig.link.stop();
    rig.wait(3 * SECOND);
    assert!(!rig.link.is_stopped());
    rig.wait(2 * SECOND);
    assert!(rig.link.is_stopped());
    assert_eq!(rig.events()[0].cause(), Cause::Unanswered);
}

#[test]
fn an_mo_is_acknowledged_only_once_it_is_stored() {
    let mut rig = Rig::new("");
    let mo = Sm { short_message: "STOP".into(), ..Sm::default() };
    for is_cut_off in [false, true] {
        rig.wait(SECOND);
        rig.is_cut_off = is_cut_off;
        rig.peers[0].as_mut().unwrap().send(rig.now.instant, &mo, ());
    }
    rig.wait(SECOND);
    assert_eq!((rig.answers.len(), rig.driver.take(&PARTS).len()), (1, 1));
    rig.link.signal(Signal::Refused(vec![2]));
    rig.wait(SECOND);
    assert_eq!(rig.answers[1], smpp::Answer::Refused(Status::TRY_LATER));
}

#[test]
fn messages_for_a_supplier_that_is_gone_are_routed_again_or_end() {
    let mut rig = Rig::new("");
    rig.send_to("old", "447700900123", 1);
    rig.send_to("old", "15550100", 1);
    rig.wait(2 * SECOND);
    assert_eq!(rig.submits.len(), 1);
    assert_eq!(rig.attempts()[0].failure.as_ref().unwrap().cause(), Cause::NoRoute);
    assert_eq!(rig.events()[0].kind(), Kind::Rerouted);
}

#[test]
fn a_message_in_doubt_is_resent_and_marked_or_else_ends_as_unknown() {
    for (setting, by_crash) in
        [("resend", false), ("resend", true), ("never_repeat", false), ("never_repeat", true)]
    {
        let mut rig = Rig::new(&format!("response_timeout = '6s'\non_unanswered = '{setting}'"));
        rig.send(1);
        rig.wait(SECOND);
        if by_crash {
            rig.driver.restart(Duration::ZERO);
        }
        rig.wait(if by_crash { 3 * SECOND } else { 11 * SECOND });
        let marks = Vec::from_iter(rig.events().iter().map(|it| it.cause()));
        let endings = rig.attempts().into_iter().map(|it| it.failure.unwrap());
        let endings = Vec::from_iter(endings.map(|ending| (ending.state(), ending.cause())));
        let expected = match setting {
            "resend" => (2, vec![Cause::Unanswered], vec![]),
            _ => (1, vec![], vec![(State::Unknown, Cause::Unanswered)]),
        };
        assert_eq!((rig.submits.len(), marks, endings), expected, "{setting} {by_crash}");
    }
}

#[test]
fn a_new_rate_and_window_keep_the_binds() {
    let mut rig = Rig::new("window = 1");
    rig.wait(SECOND);
    let connection = rig.link.binds[0].connection;
    let new = Supplier { rate: Some(1), window: 5, ..Supplier::clone(&rig.link.supplier) };
    rig.link.update(Some(&new.into()), rig.now);
    (0..9).for_each(|_| rig.send(1));
    rig.wait(3 * SECOND);
    assert_eq!((rig.submits.len(), rig.link.binds[0].connection), (2, connection));
}

#[test]
fn a_new_password_ends_the_link_only_once_a_slow_answer_has_come() {
    let mut rig = Rig::new("");
    rig.send(1);
    rig.wait(SECOND);
    let new = Supplier { password: Secret::new("new"), ..Supplier::clone(&rig.link.supplier) };
    rig.link.update(Some(&new.into()), rig.now);
    rig.wait(30 * SECOND);
    rig.answer(0, Ok(b"id"));
    rig.wait(SECOND);
    assert!(rig.link.is_stopped());
    assert_eq!(rig.attempts()[0].taken.len(), 1);
}

#[test]
fn a_slow_supplier_that_answers_in_order_gets_nothing_twice() {
    let mut rig = Rig::new("response_timeout = '2s'");
    (0..20).for_each(|_| rig.send(1));
    for submit in 0..20 {
        rig.wait(SECOND);
        rig.answer(submit, Ok(b"id"));
    }
    rig.wait(SECOND);
    assert_eq!((rig.submits.len(), rig.attempts().len()), (20, 20));
}

#[test]
fn a_supplier_that_answers_no_submit_gets_one_window_on_each_connection() {
    let mut rig = Rig::new("window = 3\nresponse_timeout = '2s'");
    for _ in 0..3 {
        rig.send(1);
        rig.wait(SECOND / 2);
    }
    (0..10).for_each(|_| rig.send(1));
    while rig.peers[0].is_some() {
        assert_eq!(rig.submits.len(), 3);
        rig.wait(STEP);
    }
}

#[test]
fn a_submit_refused_as_not_bound_is_sent_again_on_a_new_bind() {
    let mut rig = Rig::new("");
    rig.send(1);
    rig.wait(SECOND);
    let connection = rig.link.binds[0].connection;
    rig.answer(0, Err(Status::INVALID_BIND_STATE));
    rig.wait(2 * SECOND);
    assert_eq!((rig.submits.len(), rig.attempts()), (2, vec![]));
    assert_ne!(rig.link.binds[0].connection, connection);
}

#[test]
fn a_supplier_whose_queue_is_full_is_not_flooded() {
    let mut rig = Rig::new("");
    (0..1000).for_each(|_| rig.send(1));
    rig.serve(5 * SECOND, |_| Err(Status::QUEUE_FULL));
    assert!((20..100).contains(&rig.submits.len()), "{}", rig.submits.len());
}

#[test]
fn a_huge_id_is_cut_alike_in_response_and_receipt() {
    let mut rig = Rig::new("");
    rig.send(1);
    rig.wait(SECOND);
    let id = "7".repeat(30_000);
    rig.answer(0, Ok(id.as_bytes()));
    rig.wait(SECOND);
    let taken = rig.attempts().remove(0).taken.remove(0).message_id;
    for (esm_class, word) in [(0x20, "SENT"), (0x04, "DELIVRD")] {
        let value = format!("id:{id} stat:{word}").into();
        let sm =
            Sm { esm_class, tlvs: vec![Tlv { tag: Tlv::MESSAGE_PAYLOAD, value }], ..Sm::default() };
        rig.peers[0].as_mut().unwrap().send(rig.now.instant, &sm, ());
    }
    rig.wait(SECOND);
    let results = rig.driver.take(&RESULTS);
    let [_, records::Result { kind: Some(ResultKind::Receipt(last)) }] = &results[..] else {
        panic!("two receipts")
    };
    assert_eq!((taken.len(), &last.text_id, last.ending.state()), (256, &taken, State::Delivered));
}

#[test]
fn a_catalogue_without_routes_rejects_no_queue() {
    let mut rig = Rig::new("");
    let whole = Catalogue::clone(&rig.view.catalogue.load());
    rig.view.catalogue.replace(Catalogue::parse("").unwrap());
    rig.send(1);
    rig.wait(3 * SECOND);
    rig.view.catalogue.replace(whole);
    rig.wait(2 * SECOND);
    assert_eq!((rig.submits.len(), rig.attempts()), (1, vec![]));
}

#[test]
fn a_new_link_does_not_connect_on_the_heels_of_the_last() {
    let mut rig = Rig::new("");
    rig.wait(8 * STEP);
    assert!(rig.link.is_serving() && rig.peers[0].is_none());
    rig.wait(8 * STEP);
    assert!(rig.peers[0].is_some());
}
