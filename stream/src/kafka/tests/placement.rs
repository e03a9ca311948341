//! Keys that come and go, spread over nodes that come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use stream::{Address, Engine, Outgoing, Reach, Signal};

use super::rig::*;

/// The node of each key.
type Places = BTreeMap<String, u64>;

fn keys(numbers: impl IntoIterator<Item = u32>) -> BTreeSet<String> {
    numbers.into_iter().map(|number| format!("k{number}")).collect()
}

fn open_keys(engine: &Engine) -> impl Iterator<Item = String> {
    let open = engine.node().tasks().into_iter().filter(|task| task.is_open);
    open.filter_map(|task| task.name.strip_prefix("counted.").map(String::from))
}

fn ask_for(engine: &Engine, keys: &BTreeSet<String>) {
    let mut outgoing = Outgoing::default();
    keys.iter().for_each(|key| outgoing.tell(&COUNTED, key.as_bytes(), Reach::ThisNode, &LOOK));
    engine.node().port().send(&mut outgoing);
}

/// Asks for the keys on every node, as links do, until just those are open and evenly spread.
fn settle(nodes: &[&Engine], keys: &BTreeSet<String>) -> Places {
    until("an even placement", || {
        nodes.iter().for_each(|node| ask_for(node, keys));
        let shares: Vec<Vec<_>> = nodes.iter().map(|node| open_keys(node).collect()).collect();
        let counts = || shares.iter().map(Vec::len);
        let ids = nodes.iter().map(|node| node.node().port().address().node);
        let places = shares
            .iter()
            .zip(ids)
            .flat_map(|(keys, id)| keys.iter().map(move |key| (key.clone(), id)));
        let places: Places = places.collect();
        let is_whole = places.keys().eq(keys) && counts().sum::<usize>() == keys.len();
        (is_whole && counts().max()? - counts().min()? <= 1).then_some(places)
    })
}

fn moves(before: &Places, after: &Places) -> usize {
    before.iter().filter(|(key, node)| after.get(*key).is_some_and(|now| now != *node)).count()
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn keys_stay_evenly_spread_and_only_those_move_that_must() {
    let rig = Rig::new();
    let start = |node| rig.start_with(rig.settings(node), topology(&[]));
    let (a, b) = (start("a"), start("b"));
    let two = settle(&[&a, &b], &keys(0..6));

    let c = start("c");
    let three = settle(&[&a, &b, &c], &keys(0..6));
    assert_eq!(moves(&two, &three), 2);

    // Nodes that are starved of CPU fall out of step, which costs a move, so there are a few tries.
    let mut places = three;
    let is_least = (1..=5).any(|round| {
        let more = &BTreeSet::from_iter(places.keys().cloned()) | &keys(6 * round..6 * round + 6);
        let grown = settle(&[&a, &b, &c], &more);
        // Three of one node's keys go, so it must get one from each of the others.
        let shrunk = settle(&[&a, &b, &c], &(&more - &open_keys(&a).take(3).collect()));
        let moved = (moves(&places, &grown), moves(&grown, &shrunk));
        places = shrunk;
        moved == (0, 2)
    });
    assert!(is_least);

    c.stop().unwrap();
    let two = settle(&[&a, &b], &places.keys().cloned().collect());
    assert_eq!(moves(&places, &two), places.len() / 3);
    [a, b].into_iter().for_each(|node| node.stop().unwrap());
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_key_keeps_its_task_while_it_has_state_and_a_late_record_brings_it_back() {
    let rig = Rig::new();
    let engine = rig.start_with(rig.settings("a"), topology(&[]));
    store(&engine, [item(0), Item { keep: true, ..item(1) }]);
    rig.seen(2);
    let only_odd = || open_keys(&engine).eq(["odd"]).then_some(());
    until("both keys to be reported", || (open_keys(&engine).count() == 2).then_some(()));
    until("the key without state to retire", only_odd);

    store(&engine, [item(2)]);
    rig.assert_seen_once(0..3);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_node_learns_of_a_key_that_only_another_asks_for() {
    let rig = Rig::new();
    let [a, b] = ["a", "b"].map(|node| rig.start_with(rig.settings(node), topology(&[])));
    until("b to have a key", || {
        ask_for(&a, &keys(0..2));
        open_keys(&b).next()
    });
    [a, b].into_iter().for_each(|node| node.stop().unwrap());
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_task_that_is_slow_to_drain_stalls_no_other_and_is_not_opened_elsewhere() {
    let rig = Rig::new();
    let a = rig.start("a");
    until("a to be restored", || a.node().is_restored().then_some(()));
    let mut sockets = LANES.map(|lane| {
        let mut port = a.node().port();
        (until("the task", || ask(&mut port, &COUNTED, lane.as_bytes(), Reach::ThisNode)), port)
    });

    let b = rig.start("b");
    let leaving = until("a recall", || {
        let recall =
            |port| matches!(signal(port, Duration::ZERO), Some(Signal::Note(it)) if it.is_empty());
        sockets.iter_mut().map(|(_, port)| port).position(recall)
    });
    store(&a, (0..10).map(item));
    rig.assert_seen_once(0..10);
    assert_eq!(open_keys(&b).count(), 0);
    assert!(a.node().is_restored());

    for index in [leaving, 1 - leaving] {
        let ((task, port), mut outgoing) = (&sockets[index], Outgoing::default());
        outgoing.post(*task, &Address::default());
        port.send(&mut outgoing);
        until("b to have the task", || open_keys(&b).eq([LANES[leaving]]).then_some(()));
    }
    [a, b].into_iter().for_each(|node| node.stop().unwrap());
}
