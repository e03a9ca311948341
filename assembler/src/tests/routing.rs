use ::routing::opt_out::{Answer, Note};
use proto::events::{Cause, Kind, State};
use stream::{Address, Outgoing, Reach};
use view::{Standing, View};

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

const RULES: &str = "
[customers]
acme = { password = 'pw', numbers = ['70123'], opt_out = true, blocked = ['447700900666'] }
bank = { password = 'pw', numbers = ['70999'], senders = ['Bank'] }
[suppliers]
a = { address = 'a:1', system_id = 'us', password = 'pw' }
b = { address = 'b:1', system_id = 'us', password = 'pw' }
[[routes]]
prefixes = ['0']
rewrite_number = { 0 = '+44' }
rewrite_sender = 'Acme'
tlvs = { 0x1400 = 'id' }
lane = 'bulk'
suppliers = ['b']
[[routes]]
prefixes = ['+882']
refuse = true
[[routes]]
name = 'rest'
suppliers = ['a', 'b']
";
const HANDSET: &str = "447700900123";

fn with_rules() -> (Rig, View) {
    let view = View::from(Current::new(Catalogue::parse(RULES).unwrap()));
    let shared = view.clone();
    let topology = Topology::default().stage(&PARTS, move || Assembler::new(shared.clone(), false));
    (Rig { driver: Driver::new(topology), ..Rig::new() }, view)
}

/// Why a message is rejected, if it is.
fn outcome(
    rig: &mut Rig,
    customer: &str,
    from: &'static str,
    number: &'static str,
) -> Option<Cause> {
    let mut part = Part { account: customer.into(), ..to(number, part(1, 1, "hi")) };
    part.header.source = from.into();
    rig.send(part);
    let cause = rig.results().failed.pop().map(|attempt| attempt.failure.unwrap().cause());
    assert_eq!(rig.sent().len(), usize::from(cause.is_none()));
    cause
}

fn reply(rig: &mut Rig, data_coding: u32, body: &str) {
    reply_from(rig, &format!("+{HANDSET}"), data_coding, body);
}

fn reply_from(rig: &mut Rig, sender: &str, data_coding: u32, body: &str) {
    let mut part = mo(part(1, 1, body));
    (part.header.source, part.header.data_coding) = (sender.to_owned().into(), data_coding);
    rig.send(part);
    assert_eq!(rig.deliveries()[0].message.customer, "acme");
}

#[test]
fn a_message_takes_the_first_usable_supplier_and_keeps_the_others() {
    let (mut rig, view) = with_rules();
    for (down, supplier, fallback) in [("", "a", "b"), ("a", "b", "a"), ("b", "a", "b")] {
        view.links.set(down, Standing::Down);
        rig.send(part(1, 1, "hi"));
        let message = rig.sent().remove(0);
        assert_eq!((&message.supplier[..], message.fallbacks), (supplier, vec![fallback.into()]));
        assert_eq!((message.lane, message.rewriting), (Some(1), None));
        assert_eq!(rig.events()[0].route, "rest");
    }
}

#[test]
fn a_rewritten_message_remembers_its_addresses_and_is_routed_anew_by_them() {
    let (mut rig, view) = with_rules();
    let submitted = to("07700900123", part(1, 1, "hi"));
    rig.send(submitted.clone());
    let mut message = rig.sent().remove(0);
    let header = &message.header;
    assert_eq!((&header.source[..], header.source_ton), (&b"Acme"[..], 5));
    assert_eq!((&header.destination[..], header.destination_ton), (HANDSET.as_bytes(), 1));
    assert_eq!((message.submitted(), message.lane), (&submitted.header, Some(2)));
    assert_eq!(message.added_tlvs()[0].tag, 0x1400);

    let plain = Catalogue::parse(&RULES.replace("prefixes = ['0']", "prefixes = ['44']")).unwrap();
    ::routing::route(&mut message, &plain, &view, Default::default()).unwrap();
    assert_eq!((&message.supplier[..], message.lane), ("a", Some(1)));
    assert_eq!((message.header, message.rewriting), (submitted.header, None));
}

#[test]
fn what_the_catalogue_bars_after_the_submit_is_rejected_with_its_cause() {
    let (mut rig, _) = with_rules();
    assert_eq!(outcome(&mut rig, "acme", "Shop", "Shop"), Some(Cause::BadNumber));
    assert_eq!(outcome(&mut rig, "bank", "Shop", HANDSET), Some(Cause::Sender));
    assert_eq!(outcome(&mut rig, "acme", "Shop", "447700900666"), Some(Cause::Blocked));
    assert_eq!(outcome(&mut rig, "acme", "Shop", "88216000000"), Some(Cause::Rule));
}

#[test]
fn stop_bars_one_customer_from_one_handset_until_start() {
    let (mut rig, _) = with_rules();
    reply(&mut rig, 8, "\0s\0t\0o\0p");
    rig.restart(400 * 24 * 3600);
    for number in [HANDSET, "00447700900123", "07700900123"] {
        assert_eq!(outcome(&mut rig, "acme", "Shop", number), Some(Cause::OptedOut));
    }
    assert_eq!(outcome(&mut rig, "bank", "Bank", HANDSET), None);
    assert_eq!(outcome(&mut rig, "acme", "Shop", "337700900123"), None);

    reply(&mut rig, 0, "Start");
    assert_eq!(outcome(&mut rig, "acme", "Shop", HANDSET), None);
    rig.assert_done();
}

#[test]
fn stop_and_start_count_with_or_without_the_country_code() {
    let spellings = [HANDSET, "07700900123", "7700900123"];
    for (stop, start) in spellings.into_iter().flat_map(|stop| spellings.map(|start| (stop, start)))
    {
        let (mut rig, _) = with_rules();
        reply_from(&mut rig, stop, 0, "STOP");
        for number in spellings {
            assert_eq!(outcome(&mut rig, "acme", "Shop", number), Some(Cause::OptedOut), "{stop}");
        }
        assert_eq!(outcome(&mut rig, "acme", "Shop", "447800900123"), None);
        reply_from(&mut rig, start, 0, "START");
        assert_eq!(spellings.map(|it| outcome(&mut rig, "acme", "Shop", it)), [None; 3]);
        rig.assert_done();
    }
}

#[test]
fn a_queue_that_leaves_a_weighted_supplier_is_shared_by_the_other_weights() {
    let supplier = |name| {
        format!(
            "suppliers.{name} = {{ address = '{name}:1', system_id = 'us', password = 'pw' }}\n"
        )
    };
    let text = String::from_iter(["standby", "a", "b", "c"].map(supplier))
        + "routes = [{ suppliers = ['standby', 'a', 'b', 'c'], weights = { a = 4, b = 3, c = 1 } }]";
    let view = view::View::from(catalogue::Current::new(Catalogue::parse(&text).unwrap()));
    let mut next_is_b = 0;
    for low in 0..800 {
        let mut message = proto::records::Message::default();
        (message.id.low, message.header.destination) = (low, HANDSET.into());
        ::routing::route(&mut message, &view.catalogue.load(), &view, Default::default()).unwrap();
        assert_eq!(message.fallbacks[2], "standby");
        next_is_b += u32::from(message.supplier == "a" && message.fallbacks[0] == "b");
    }
    assert!(next_is_b.abs_diff(300) <= 5, "{next_is_b}");
}

#[test]
fn an_operator_sees_adds_and_removes_an_opt_out() {
    let (mut rig, _) = with_rules();
    let asker = Address { node: 1, port: u64::MAX };
    for (opted_out, expected) in
        [(None, false), (Some(true), true), (None, true), (Some(false), false)]
    {
        let note = Note { asker, customer: "acme".into(), number: HANDSET.into(), opted_out };
        let mut out = Outgoing::default();
        out.tell(&PARTS, proto::topics::handset_key(HANDSET.as_bytes()), Reach::Cluster, &note);
        rig.driver.apply(&mut out);
        let answer: Answer =
            prost::Message::decode(rig.driver.take_notes(asker).remove(0)).unwrap();
        assert_eq!(answer.entry.is_some(), expected);
        assert_eq!(outcome(&mut rig, "acme", "Shop", HANDSET).is_some(), expected);
    }
}
