//! The engine on a real broker, through its public interface.

#[path = "tests/failover.rs"]
mod failover;
#[path = "tests/placement.rs"]
mod placement;
#[path = "tests/rig.rs"]
mod rig;
#[path = "tests/secured.rs"]
mod secured;
#[path = "tests/topics.rs"]
mod topics;

use std::net::TcpListener;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use stream::{Address, Engine, FORMAT, Outgoing, Reach, Record, Signal, Span, Topology, kafka};

use self::rig::*;

/// A record of a private topic, as it is stored.
fn input(items: &[&[u8]]) -> Vec<u8> {
    let chunks = items.iter().flat_map(|item| [&[item.len() as u8], *item].concat());
    [FORMAT, 1].into_iter().chain(chunks).collect()
}

/// The node that owns each key's task, as `engine` finds by asking.
fn owners(engine: &Engine) -> Option<Vec<u64>> {
    let owner = |number| ask(&mut engine.node().port(), &ITEMS, &key(number), Reach::Cluster);
    (0..KEYS).map(|number| Some(owner(number)?.node)).collect()
}

fn node_of(engine: &Engine) -> u64 {
    engine.node().port().address().node
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn each_record_counts_once_across_restarts() {
    let rig = Rig::new();
    for round in 0..3 {
        let engine = rig.start("a");
        store(&engine, (round * 2000..round * 2000 + 1000).map(item));
        rig.seen(round as usize * 2000 + 1);
        store(&engine, (round * 2000 + 1000..round * 2000 + 2000).map(item));
        engine.stop().unwrap();
    }
    let engine = rig.start("a");
    rig.assert_seen_once(0..6000);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn an_interruption_undoes_uncommitted_work() {
    let rig = Rig::new();
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.seen(100);
    store(&engine, (100..200).map(|number| Item { trip: number == 190, ..item(number) }));
    rig.assert_seen_once(0..200);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn state_is_restored_on_an_empty_disk_and_then_on_a_stale_one() {
    let rig = Rig::new();
    for (round, node) in (0..).zip(["a", "b", "a"]) {
        let engine = rig.start(node);
        store(&engine, (round * 100..round * 100 + 100).map(item));
        rig.assert_seen_once(0..round * 100 + 100);
        engine.stop().unwrap();
    }
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn state_that_outgrows_memory_is_restored_through_checkpoints() {
    let rig = Rig::new();
    let engine = rig.start("a");
    let padding = bytes::Bytes::from(vec![7; 600_000]);
    let numbers = || (1..=110).map(|number| number * KEYS);
    for number in numbers() {
        store(&engine, [Item { padding: padding.clone(), hold_ms: 3_600_000, ..item(number) }]);
    }
    store(&engine, [item(0)]);
    rig.seen(1);
    engine.stop().unwrap();

    let engine = rig.start("b");
    store(&engine, [item(0)]);
    rig.seen(2);
    engine.stop().unwrap();

    // This start has only the checkpoints to go by.
    let engine = rig.start("b");
    store(&engine, numbers().map(item));
    assert!(rig.seen(112)[2..].iter().all(|item| item.released));
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn local_state_from_other_topics_is_not_trusted() {
    let mut rig = Rig::new();
    for _ in 0..2 {
        rig.cluster.topic_prefix.push('x');
        let engine = rig.start("a");
        store(&engine, (0..100).map(item));
        rig.assert_seen_once(0..100);
        engine.stop().unwrap();
    }
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn tasks_move_between_nodes_and_notes_follow_them() {
    let rig = Rig::new();
    let a = rig.start("a");
    store(&a, (0..500).map(item));
    rig.seen(500);

    let b = rig.start("b");
    let mut sent = 500;
    let shared = until("both nodes to have tasks", || {
        store(&b, (sent..sent + 50).map(item));
        sent += 50;
        owners(&b).filter(|owners| owners.contains(&node_of(&a)) && owners.contains(&node_of(&b)))
    });
    let remote = shared.iter().position(|owner| *owner == node_of(&a)).unwrap() as u64;
    assert_eq!(ask(&mut b.node().port(), &ITEMS, &key(remote), Reach::ThisNode), None);
    assert!(ask(&mut a.node().port(), &ITEMS, &key(remote), Reach::ThisNode).is_some());

    store(&a, (sent..sent + 500).map(item));
    a.stop().unwrap();
    let stopped_at = Instant::now();
    until("b to have all tasks", || owners(&b).filter(|all| *all == [node_of(&b); KEYS as usize]));
    assert!(stopped_at.elapsed() < Duration::from_secs(7), "b waited for a's session to end");
    rig.assert_seen_once(0..sent + 500);
    b.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_stop_waits_for_tasks_to_drain_and_commits_their_last_work() {
    let rig = Rig::new();
    let engine = rig.start("a");
    let mut port = engine.node().port();
    let task = until("the task", || ask(&mut port, &COUNTED, b"even", Reach::ThisNode));
    let stopping = std::thread::spawn(|| engine.stop());
    until("the drain", || {
        matches!(signal(&mut port, PATIENCE), Some(Signal::Note(note)) if note.is_empty())
            .then_some(())
    });
    let mut outgoing = Outgoing::default();
    outgoing.post(task, &Address::default());
    port.send(&mut outgoing);
    stopping.join().unwrap().unwrap();
    assert_eq!(rig.seen(1), [item(0)]);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_row_that_fell_due_during_a_stop_waits_for_the_input_before_it() {
    let rig = Rig::new();
    let engine = rig.start("a");
    let held = |number| Item { hold_ms: 4000, ..item(number) };
    store(&engine, [held(KEYS), held(2 * KEYS), item(0)]);
    rig.seen(1);
    let all_due = Instant::now() + Duration::from_secs(4);
    // A node without stages stores the record that the first row waits for.
    let edge = rig.start_with(rig.settings("edge"), Topology::default());
    engine.stop().unwrap();
    store(&edge, [item(KEYS)]);
    edge.stop().unwrap();
    until("the rows to be due", || (Instant::now() > all_due).then_some(()));

    let engine = rig.start("a");
    let seen: Vec<_> = rig.seen(3).iter().map(|item| (item.number, item.hold_ms)).collect();
    assert_eq!(seen, [(0, 0), (KEYS, 0), (2 * KEYS, 4000)]);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_note_from_before_its_task_opened_is_dropped() {
    let rig = Rig::new();
    rig.start("a").stop().unwrap();
    let edge = rig.start_with(rig.settings("edge"), Topology::default());
    let mut early = edge.node().port();
    assert_eq!(ask(&mut early, &ITEMS, &key(0), Reach::Cluster), None);
    store(&edge, [item(0)]);

    let engine = rig.start("a");
    until("an answer", || ask(&mut edge.node().port(), &ITEMS, &key(0), Reach::Cluster));
    assert!(signal(&mut early, Duration::ZERO).is_none());
    rig.assert_seen_once(0..1);
    engine.stop().unwrap();
    edge.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_key_that_is_not_listed_still_gets_a_task() {
    let rig = Rig::new();
    for round in 0..2 {
        let engine = rig.start_with(rig.settings("a"), topology(&[]));
        store(&engine, (round * 10..round * 10 + 10).map(item));
        rig.assert_seen_once(0..round * 10 + 10);
        engine.stop().unwrap();
    }
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn large_items_and_rows_pass() {
    let rig = Rig::new();
    let engine = rig.start("a");
    let padding = bytes::Bytes::from(vec![7; 600_000]);
    store(&engine, (0..6).map(|n| Item { padding: padding.clone(), hold_ms: 100, ..item(n) }));
    assert!(rig.seen(6).iter().all(|item| item.padding == padding));
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn unreadable_records_become_dead_letters_and_the_task_goes_on() {
    let rig = Rig::new();
    let engine = rig.start("a");
    let (bad_item, mixed) = (input(&[&[0xFF]]), input(&[&[0xFF], &item(1).to_bytes()]));
    let torn = [FORMAT, 1, 9, 1];
    for value in [&b""[..], b"hello", &torn, &mixed] {
        rig.write("counted.even", value);
    }
    assert_eq!(rig.read("dead-letters", 4), [&b""[..], b"hello", &torn, &bad_item]);
    assert_eq!(rig.seen(1), [item(1)]);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_record_of_a_newer_format_stops_the_engine() {
    let rig = Rig::new();
    let engine = rig.start("a");
    rig.write("items", &[FORMAT + 1, 1]);
    assert!(failure(engine).contains("run the newer version"));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn state_of_a_newer_format_stops_the_engine() {
    let rig = Rig::new();
    rig.start("a").stop().unwrap();
    (0..2).for_each(|_| rig.write("state.items", &[FORMAT + 1, 0]));
    let engine = kafka::start(rig.settings("a"), topology(&LANES)).unwrap();
    assert!(failure(engine).contains("run the newer version"));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_public_topic_can_be_read_to_its_end_or_from_now() {
    let rig = Rig::new();
    let count = |from_start| {
        let mut count = 0;
        let followed =
            kafka::follow(&rig.cluster, &SEEN, Span { from_start, follow: false }, |next| {
                count += usize::from(next.is_some());
                ControlFlow::Continue(())
            });
        followed.map(|()| count)
    };
    assert!(count(true).unwrap_err().to_string().contains("there is no topic"));
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.seen(100);
    engine.stop().unwrap();
    assert_eq!((count(true).unwrap(), count(false).unwrap()), (100, 0));
}

#[test]
fn without_a_broker_records_are_refused_and_a_stop_is_prompt() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let rig = Rig::at(&silent.local_addr().unwrap().to_string());
    let engine = kafka::start(rig.settings("a"), topology(&LANES)).unwrap();
    let (mut port, mut outgoing) = (engine.node().port(), Outgoing::default());
    outgoing.store(&ITEMS, &key(0), &item(0), 7);
    port.send(&mut outgoing);
    assert!(
        matches!(signal(&mut port, PATIENCE), Some(Signal::Refused(tickets)) if tickets == [7])
    );
    assert!(!engine.node().is_ready());

    let stopping_at = Instant::now();
    engine.stop().unwrap();
    assert!(stopping_at.elapsed() < Duration::from_secs(10));
}

#[test]
fn a_folder_of_the_embedded_engine_is_refused() {
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    let rig = Rig::at(&unused.local_addr().unwrap().to_string());
    std::fs::create_dir_all(rig.dir.path().join("a/embedded")).unwrap();
    let refusal = kafka::start(rig.settings("a"), topology(&LANES)).err().unwrap();
    assert!(refusal.to_string().contains("may hold messages of the embedded engine"));
}

#[test]
fn a_bad_property_is_named_without_its_value() {
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut rig = Rig::at(&unused.local_addr().unwrap().to_string());
    for name in ["sasl.pasword", "security.protocol"] {
        rig.cluster.properties = vec![(name.into(), "s3cret".into())];
        let refusal = kafka::start(rig.settings("a"), topology(&LANES)).err().unwrap().to_string();
        assert!(refusal.contains(name) && !refusal.contains("s3cret"), "{refusal}");
    }
}
