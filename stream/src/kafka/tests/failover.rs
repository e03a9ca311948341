//! Owners that do not hand their tasks over.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use stream::{FORMAT, Reach, Timestamp};

use super::input;
use super::rig::*;

const GONE: u64 = 0xDEAD;

/// Commits for `counted.even` as a node that is not there, and returns that commit.
fn leave_behind(rig: &Rig, held_until: Timestamp) -> (BaseConsumer, TopicPartitionList) {
    rig.start_with(rig.settings("maker"), topology(&LANES)).stop().unwrap();
    let group =
        rig.config().set("group.id", rig.topic("counted")).create::<BaseConsumer>().unwrap();
    let mut commit = TopicPartitionList::new();
    let mut position = commit.add_partition(&rig.topic("counted.even"), 0);
    position.set_offset(Offset::Offset(0)).unwrap();
    position.set_metadata(format!("{FORMAT}:1:1:{GONE:x}:{:x}:0:0", held_until.0));
    until("the group to be empty", || group.commit(&commit, CommitMode::Sync).ok());
    (group, commit)
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn the_open_transaction_of_a_dead_owner_is_aborted_rather_than_waited_for() {
    let rig = Rig::new();
    let (group, commit) = leave_behind(&rig, Timestamp(0));
    let mut config = rig.config();
    config.set("transactional.id", rig.topic(&format!("counted.{GONE:016x}")));
    let dead: BaseProducer = config.set("transaction.timeout.ms", "900000").create().unwrap();
    dead.init_transactions(PATIENCE).unwrap();
    dead.begin_transaction().unwrap();
    dead.send_offsets_to_transaction(&commit, &group.group_metadata().unwrap(), PATIENCE).unwrap();
    // It holds up the readers of another stage too.
    let (topic, record) = (rig.topic("items"), input(&[&[]]));
    dead.send(BaseRecord::<(), _>::to(&topic).partition(0).payload(&record)).unwrap();
    dead.flush(PATIENCE).unwrap();

    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.assert_seen_once(0..100);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_task_is_not_opened_while_a_socket_of_its_last_owner_may_act() {
    let rig = Rig::new();
    let held_until = Timestamp::now() + Duration::from_secs(7);
    leave_behind(&rig, held_until);
    let engine = rig.start("a");
    until("the node to be restored", || engine.node().is_restored().then_some(()));
    assert!(Timestamp::now() >= held_until);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_task_that_a_socket_never_left_stays_held() {
    let rig = Rig::new();
    let settings =
        stream::kafka::Settings { drain_timeout: Duration::from_millis(100), ..rig.settings("a") };
    let a = rig.start_with(settings, topology(&LANES));
    let asked_at = until("the task", || {
        let now = Timestamp::now();
        ask(&mut a.node().port(), &COUNTED, b"even", Reach::ThisNode).map(|_| now)
    });
    let b = rig.start("b");
    until("b to be restored", || b.node().is_restored().then_some(()));
    a.stop().unwrap();
    let mut port = b.node().port();
    until("b to have the task", || ask(&mut port, &COUNTED, b"even", Reach::ThisNode));
    // A link's tenure, and its time to close.
    assert!(Timestamp::now().since(asked_at) >= Duration::from_millis(7500));
    let mut outgoing = stream::Outgoing::default();
    outgoing.tell(&COUNTED, b"even", Reach::ThisNode, &stream::Address::default());
    port.send(&mut outgoing);
    b.stop().unwrap();
}
