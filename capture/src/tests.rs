use std::sync::Arc;
use std::time::{Duration, Instant};

use smpp::{Bind, BindKind, Session, SessionConfig, Status, Tap, Way};
use stream::Address;

use crate::watch::{BATCH_PDUS, QUEUE_PDUS};
use crate::wishes::MAX_CAPTURES;
use crate::*;

const MINUTE: Duration = Duration::from_secs(60);
const ENQUIRE_LINK: &[u8] = b"\0\0\0\x10\0\0\0\x15\0\0\0\0\0\0\0\x01";

fn wish(account: &str, port: u64) -> Wish {
    let (reply_to, remaining_ms) = (Address { node: 1, port }, MINUTE.as_millis() as u64);
    Wish { reply_to, account: account.into(), with_text: false, remaining_ms }
}

fn lines(bytes: &[u8]) -> Vec<Line> {
    serde_json::Deserializer::from_slice(bytes).into_iter().map(Result::unwrap).collect()
}

/// The commands in the batches that are due.
fn commands(captures: &Captures, now: Instant) -> Vec<String> {
    let lines = captures.batches(1, now).into_iter().flat_map(|(_, batch)| lines(&batch.lines));
    lines.map(|line| if let Line::Pdu(pdu) = line { pdu.command } else { panic!() }).collect()
}

fn probe(tap: &mut Box<dyn Tap>, count: usize) {
    (0..count).for_each(|_| tap.see(Way::Received, ENQUIRE_LINK));
}

#[test]
fn a_refused_bind_is_seen_under_its_name_and_no_other() {
    let (captures, now) = (Arc::<Captures>::default(), Instant::now());
    let _capture = captures.begin(wish("acme", 1), now).unwrap();
    for name in ["acme", "other"] {
        let bind = Bind::new(BindKind::Receiver, name, "s3cret");
        let mut server = Session::<()>::server(SessionConfig::default(), now);
        server.set_tap(captures.customer_tap("peer"));
        *server.input() =
            Session::<()>::client(SessionConfig::default(), bind, now).output().split();
        server.poll_event(now);
        server.refuse_bind(Status::INVALID_PASSWORD);
    }
    assert_eq!(commands(&captures, now), ["bind_receiver", "bind_receiver_resp"]);
}

#[test]
fn an_open_bind_is_seen_only_while_a_capture_lasts() {
    let (captures, now) = (Arc::<Captures>::default(), Instant::now());
    let mut tap = captures.supplier_tap("carrier", 1);
    probe(&mut tap, 1);
    let capture = captures.begin(wish("carrier", 1), now).unwrap();
    probe(&mut tap, 1);
    assert_eq!(commands(&captures, now), ["enquire_link"]);
    drop(capture);
    probe(&mut tap, 1);
    assert!(captures.batches(1, now).is_empty() && captures.news(now).is_empty());
}

#[test]
fn another_node_stops_in_time_though_it_goes_on_hearing_the_wish() {
    let (asker, other, now) =
        (Arc::<Captures>::default(), Arc::<Captures>::default(), Instant::now());
    let _capture = asker.begin(wish("carrier", 1), now).unwrap();
    let (news, mut tap) = (asker.news(now + MINUTE / 2), other.supplier_tap("carrier", 1));
    for (at, expected) in [(MINUTE / 2, 1), (MINUTE, 1), (MINUTE * 2, 0)] {
        other.hear(&news, now + at);
        probe(&mut tap, 1);
        assert_eq!(commands(&other, now + at).len(), expected);
    }
    assert!(other.news(now).is_empty(), "a wish is not passed on");
}

#[test]
fn every_pdu_is_shown_or_counted_as_dropped() {
    let (captures, now) = (Arc::<Captures>::default(), Instant::now());
    let _capture = captures.begin(wish("carrier", 1), now).unwrap();
    probe(&mut captures.supplier_tap("carrier", 1), QUEUE_PDUS + 7);
    let (mut tally, batch) = (Tally::default(), |at| captures.batches(1, at).remove(0).1);
    let first = lines(&tally.show(&batch(now)));
    assert!(matches!(first[..], [Line::Listening { .. }, .., Line::Pdu(_)]));

    let _lost = batch(now);
    let after_a_loss = lines(&tally.show(&batch(now)));
    assert!(
        matches!(after_a_loss[..], [.., Line::Dropped { count, .. }] if count == BATCH_PDUS as u64)
    );

    tally.skip(&batch(now + MINUTE));
    let shown = 2 * BATCH_PDUS as u64;
    let dropped = QUEUE_PDUS as u64 + 7 - shown;
    assert_eq!(lines(&tally.end()).last(), Some(&Line::Ended { shown, dropped }));
}

#[test]
fn a_node_takes_only_so_many_captures_at_once() {
    let (captures, now) = (Arc::<Captures>::default(), Instant::now());
    let begin = |port| captures.begin(wish("acme", port), now);
    let mut running = Vec::from_iter((0..MAX_CAPTURES as u64).map(|port| begin(port).unwrap()));
    assert_eq!(begin(100).err(), Some(TooMany));
    running.pop();
    assert!(begin(100).is_ok());
}
