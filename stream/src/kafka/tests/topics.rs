//! Topics that an operator has made or changed.

use rdkafka::admin::{AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic};
use rdkafka::admin::{ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::{Offset, TopicPartitionList};
use stream::board::Keep;
use stream::kafka;

use super::input;
use super::rig::*;

const COMPACT: [(&str, &str); 1] = [("cleanup.policy", "compact")];

fn admin(rig: &Rig) -> AdminClient<DefaultClientContext> {
    rig.client()
}

/// Replaces all of a topic's settings.
fn configure(rig: &Rig, topic: &str, settings: &[(&str, &str)]) {
    let (admin, topic, options) = (admin(rig), rig.topic(topic), AdminOptions::new());
    let topic = ResourceSpecifier::Topic(&topic);
    let change =
        settings.iter().fold(AlterConfig::new(topic), |it, (name, value)| it.set(name, value));
    within(PATIENCE, admin.alter_configs([&change], &options)).unwrap().unwrap();
    until("the new settings", || {
        let found =
            within(PATIENCE, admin.describe_configs([&topic], &options))?.ok()?.pop()?.ok()?;
        let is_set =
            |name, value| found.get(name).and_then(|it| it.value.as_deref()) == Some(value);
        settings.iter().all(|(name, value)| is_set(name, value)).then_some(())
    });
}

fn grow(rig: &Rig, topic: &str) {
    let (admin, topic) = (admin(rig), rig.topic(topic));
    let more = [NewPartitions::new(&topic, 3)];
    within(PATIENCE, admin.create_partitions(&more, &AdminOptions::new())).unwrap().unwrap();
    rig.await_partition(&topic, 2);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn retention_or_compaction_that_could_drop_data_stops_the_start_and_its_mend_is_enough() {
    let rig = Rig::new();
    let (admin, names) = (admin(&rig), ["items", "state.items"].map(|name| rig.topic(name)));
    let new = |name| NewTopic::new(name, 3, TopicReplication::Fixed(1));
    let new = [new(&names[0]), new(&names[1]).set("cleanup.policy", "compact,delete")];
    within(PATIENCE, admin.create_topics(&new, &AdminOptions::new())).unwrap().unwrap();
    rig.await_partition(&names[1], 0);

    let why = failure(kafka::start(rig.settings("a"), topology(&LANES)).unwrap());
    // The first is the broker's default.
    for (name, mend) in names.iter().zip(["retention.ms=-1", "cleanup.policy=compact"]) {
        assert!(why.contains(&format!("--alter --topic {name} --add-config {mend} ")), "{why}");
    }
    configure(&rig, "items", &[("retention.ms", "-1")]);
    configure(&rig, "state.items", &COMPACT);
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.assert_seen_once(0..100);
    engine.stop().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_restart_reads_none_of_the_changelog_that_its_folder_holds() {
    let rig = Rig::new();
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.seen(100);
    engine.stop().unwrap();

    configure(&rig, "state.items", &[("cleanup.policy", "compact,delete")]);
    let (admin, mut all) = (admin(&rig), TopicPartitionList::new());
    all.add_partition_range(&rig.topic("state.items"), 0, 1);
    all.set_all_offsets(Offset::End).unwrap();
    until("the changelog to be emptied", || {
        let deleted = within(PATIENCE, admin.delete_records(&all, &AdminOptions::new()))?.ok()?;
        deleted.elements().iter().all(|partition| partition.error().is_ok()).then_some(())
    });
    configure(&rig, "state.items", &COMPACT);

    let engine = rig.start("a");
    store(&engine, (100..200).map(item));
    rig.assert_seen_once(0..200);
    engine.stop().unwrap();
    let without_folder = kafka::start(rig.settings("b"), topology(&LANES)).unwrap();
    assert!(failure(without_folder).contains("has lost records"));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn committed_input_is_deleted_and_a_gap_stops_the_engine() {
    let rig = Rig::new();
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.seen(100);
    engine.stop().unwrap();
    let topic = rig.topic("items");
    let (start, end) = admin(&rig).inner().fetch_watermarks(&topic, 0, PATIENCE).unwrap();
    assert!(start == end && end > 0, "{start} to {end} is kept");

    rig.write("items", &input(&[]));
    let mut all = TopicPartitionList::new();
    all.add_partition_offset(&topic, 0, Offset::End).unwrap();
    within(PATIENCE, admin(&rig).delete_records(&all, &AdminOptions::new())).unwrap().unwrap();
    let engine = kafka::start(rig.settings("a"), topology(&LANES)).unwrap();
    assert!(failure(engine).contains("Kafka has dropped records"));
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn topics_keep_their_partition_count_and_a_change_stops_the_engine() {
    let rig = Rig::new();
    rig.start("a").stop().unwrap();
    let settings = kafka::Settings { partitions: Some(5), ..rig.settings("a") };
    let engine = rig.start_with(settings, topology(&LANES));
    store(&engine, (0..100).map(item));
    rig.assert_seen_once(0..100);
    engine.stop().unwrap();

    for topic in ["items", "state.items"] {
        grow(&rig, topic);
        let engine = kafka::start(rig.settings("a"), topology(&LANES)).unwrap();
        assert!(failure(engine).contains("has 3 partitions, but its state is laid out for 2"));
    }
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_key_whose_offset_is_forgotten_goes_on_only_if_it_has_no_state() {
    let rig = Rig::new();
    let (admin, group) = (admin(&rig), rig.topic("counted"));
    for (round, keep) in (0..).zip([false, true]) {
        let engine = rig.start("a");
        store(&engine, (round * 10..round * 10 + 10).map(|number| Item { keep, ..item(number) }));
        rig.assert_seen_once(0..round * 10 + 10);
        engine.stop().unwrap();
        until("the group to be deleted", || {
            within(PATIENCE, admin.delete_groups(&[&group], &AdminOptions::new()))?
                .ok()?
                .pop()?
                .ok()
        });
    }
    for node in ["a", "b"] {
        let engine = kafka::start(rig.settings(node), topology(&LANES)).unwrap();
        assert!(failure(engine).contains("has state, but no committed offset"));
    }
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_board_that_must_keep_all_refuses_a_topic_that_would_not() {
    let rig = Rig::new();
    let (admin, name) = (admin(&rig), rig.topic("notices"));
    let new = [NewTopic::new(&name, 1, TopicReplication::Fixed(1))];
    within(PATIENCE, admin.create_topics(&new, &AdminOptions::new())).unwrap().unwrap();
    rig.await_partition(&name, 0);

    let cluster = rig.settings("a").cluster;
    let read = || kafka::board(&cluster, None, "notices", Keep::All)?.catch_up(&mut drop);
    let why = read().unwrap_err().to_string();
    assert!(why.contains(&format!("--topic {name} --add-config retention.ms=-1 ")), "{why}");
    configure(&rig, "notices", &[("retention.ms", "-1")]);
    read().unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_changelog_that_was_deleted_stops_the_start() {
    let rig = Rig::new();
    let engine = rig.start("a");
    store(&engine, (0..100).map(item));
    rig.seen(100);
    engine.stop().unwrap();

    let (admin, topic) = (admin(&rig), rig.topic("state.items"));
    within(PATIENCE, admin.delete_topics(&[&topic], &AdminOptions::new())).unwrap().unwrap();
    until("the topic to go", || {
        let listed = admin.inner().fetch_metadata(None, PATIENCE).ok()?;
        listed.topics().iter().all(|it| it.name() != topic).then_some(())
    });
    let why = failure(kafka::start(rig.settings("b"), topology(&LANES)).unwrap());
    assert!(why.contains("has lost its state"), "{why}");
}
