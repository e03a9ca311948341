//! Makes topics, and deletes input that has been committed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::Shared;
use super::client::{Log, Properties};
use super::restore::TOMBSTONE_RETENTION;
use super::topics::{self, DEAD_LETTERS};
use crate::engine::Inbox;
use crate::error::During;
use crate::port::Edge;
use crate::{Error, Result};

const SURVEY_TIMEOUT: Duration = Duration::from_secs(3);
const CREATE_TIMEOUT: Duration = Duration::from_secs(20);
/// Inputs that are asked for within this time are made together.
const BATCH_TIME: Duration = Duration::from_millis(250);
/// How often to look for keys that other nodes have made.
const SURVEY_INTERVAL: Duration = Duration::from_secs(5);
const TRIM_INTERVAL: Duration = Duration::from_secs(30);

/// Kafka frees disk by whole segments, so these are smaller and younger than its default.
const SEGMENTS: Properties = &[("segment.bytes", "134217728"), ("segment.ms", "600000")];
const KEEP_ALL: Properties =
    &[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
const KEEP_BRIEFLY: Properties = &[("cleanup.policy", "delete"), ("retention.ms", "600000")];

pub(super) fn run(shared: &Shared, inbox: &mut Inbox) -> Result<()> {
    if !shared.topics.are_made() {
        Admin::connect(shared)?.make_all()?;
        shared.topics.set_made();
    }
    let (mut trimmed_at, mut surveyed_at) = (Instant::now(), Instant::now());
    let has_keys = shared.topology.stages.iter().any(|stage| stage.topic.per_key);
    loop {
        inbox.turn_away(BATCH_TIME);
        if inbox.stopping {
            return Ok(());
        }
        let wanted = shared.topics.take_wanted();
        let is_due = has_keys && shared.is_ready() && surveyed_at.elapsed() >= SURVEY_INTERVAL;
        if !wanted.is_empty() || is_due {
            make_inputs(shared, wanted)?;
            surveyed_at = Instant::now();
        }
        if trimmed_at.elapsed() >= TRIM_INTERVAL {
            trim(shared);
            trimmed_at = Instant::now();
        }
    }
}

pub(super) fn make_inputs(shared: &Shared, inputs: BTreeSet<String>) -> Result<()> {
    Admin::connect(shared)?.make_inputs(inputs)
}

pub(super) fn trim(shared: &Shared) {
    let spent = shared.topics.take_spent();
    if !spent.is_empty()
        && let Err(error) = delete_before(shared, &spent)
    {
        shared.log.complain(error);
        spent.iter().for_each(|(input, position)| shared.topics.spend(input, *position));
    }
}

fn delete_before(shared: &Shared, positions: &BTreeMap<(String, i32), i64>) -> Result<()> {
    const ACTIVITY: &str = "deleting committed input";
    let mut list = TopicPartitionList::new();
    for ((topic, partition), position) in positions {
        let offset = Offset::Offset(*position);
        list.add_partition(topic, *partition).set_offset(offset).during(ACTIVITY)?;
    }
    // Without a survey first, the request can spend all of its time looking for leaders.
    let Admin { client, .. } = Admin::connect(shared)?;
    let deleted = wait(client.delete_records(&list, &within(SURVEY_TIMEOUT)))?.during(ACTIVITY)?;
    deleted.elements().iter().try_for_each(|partition| partition.error().during(ACTIVITY))
}

fn within(timeout: Duration) -> AdminOptions {
    AdminOptions::new().request_timeout(Some(timeout)).operation_timeout(Some(timeout))
}

fn wait<T>(answer: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    Ok(runtime.during("waiting for Kafka")?.block_on(answer))
}

struct Plan<'a> {
    /// Without the prefix.
    name: String,
    partitions: u32,
    properties: Vec<(&'a str, &'a str)>,
}

/// It is made for each job, since nothing would read the errors that an idle client queues.
struct Admin<'a> {
    shared: &'a Shared,
    client: AdminClient<Log>,
    brokers: u32,
    /// The partition count of each topic under the prefix.
    existing: BTreeMap<String, u32>,
}

impl<'a> Admin<'a> {
    fn connect(shared: &'a Shared) -> Result<Self> {
        let client = shared.cluster().client(&[], &[], shared.log.clone())?;
        let mut admin = Self { shared, client, brokers: 0, existing: BTreeMap::new() };
        admin.survey()?;
        Ok(admin)
    }

    fn survey(&mut self) -> Result<()> {
        let cluster = self.shared.cluster();
        // The cause varies from try to try, and the edge's client logs it.
        let metadata = self.client.inner().fetch_metadata(None, SURVEY_TIMEOUT).map_err(|_| {
            Error::Interrupted(format!("no broker answers at {}", cluster.brokers.join(", ")))
        })?;
        self.brokers = metadata.brokers().len() as u32;
        let prefix = cluster.name("");
        let topics = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
        let ours = topics.filter_map(|topic| {
            Some((topic.name().strip_prefix(&prefix)?.into(), topic.partitions().len() as u32))
        });
        self.existing = ours.collect();
        Ok(())
    }

    fn partitions(&self) -> u32 {
        self.shared.settings.partitions.unwrap_or((2 * self.brokers).max(4))
    }

    fn make_all(&mut self) -> Result<()> {
        let Shared { settings, topology, switchboard, .. } = self.shared;
        let retention = settings.public_retention.as_millis().min(i64::MAX as u128).to_string();
        let mut plans = vec![
            Plan { name: DEAD_LETTERS.into(), partitions: 1, properties: KEEP_ALL.into() },
            Plan {
                name: topics::inbox(switchboard.node),
                partitions: 1,
                properties: [KEEP_BRIEFLY, SEGMENTS].concat(),
            },
        ];
        plans.extend(topology.public.iter().map(|name| Plan {
            name: name.to_string(),
            partitions: self.partitions(),
            properties: vec![("cleanup.policy", "delete"), ("retention.ms", &retention)],
        }));
        self.create(&plans)?;

        let mut inputs = BTreeSet::new();
        for stage in &topology.stages {
            let name = stage.topic.name;
            if !stage.topic.per_key {
                inputs.insert(name.into());
            }
            for key in &stage.keys {
                inputs.insert(topics::keyed_input(name, key.as_bytes()).ok_or_else(|| {
                    Error::Fatal(format!("{key:?} cannot be part of a topic's name; rename it"))
                })?);
            }
        }
        self.make_inputs(inputs)
    }

    fn make_inputs(&mut self, mut inputs: BTreeSet<String>) -> Result<()> {
        // Inputs of other nodes' stages, and of keys that are no longer listed, count too.
        let logged = self.existing.keys().filter(|name| self.count(&topics::changelog(name)) > 0);
        inputs.extend(logged.cloned());
        let plans = inputs.iter().map(|input| Plan {
            name: input.clone(),
            partitions: if topics::split(input).1.is_some() { 1 } else { self.partitions() },
            properties: [KEEP_ALL, SEGMENTS].concat(),
        });
        self.create(&plans.collect::<Vec<_>>())?;

        let tombstones = TOMBSTONE_RETENTION.as_millis().to_string();
        let compacted = [("cleanup.policy", "compact"), ("delete.retention.ms", &tombstones)];
        let plans = inputs.iter().map(|input| Plan {
            name: topics::changelog(input),
            partitions: self.count(input),
            properties: [&compacted, SEGMENTS].concat(),
        });
        self.create(&plans.collect::<Vec<_>>())?;

        for input in &inputs {
            let (found, logged) = (self.count(input), self.count(&topics::changelog(input)));
            let needed = if topics::split(input).1.is_some() { 1 } else { logged };
            if found != needed || found == 0 {
                return Err(Error::Fatal(format!(
                    "the topic {} has {found} partitions, but its state is laid out for {needed}; \
                     the count cannot change, so move to a new kafka.topic_prefix",
                    self.shared.cluster().name(input)
                )));
            }
            self.shared.topics.learn(input, found);
        }
        Ok(())
    }

    fn count(&self, name: &str) -> u32 {
        self.existing.get(name).copied().unwrap_or(0)
    }

    /// Makes the topics that are missing, and waits until a broker lists them.
    fn create(&mut self, plans: &[Plan]) -> Result<()> {
        let missing: Vec<_> = plans.iter().filter(|plan| self.count(&plan.name) == 0).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let replication = self.shared.settings.replication.unwrap_or(self.brokers.clamp(1, 3));
        let majority = (replication / 2 + 1).to_string();
        let safety =
            [("min.insync.replicas", &*majority), ("unclean.leader.election.enable", "false")];
        let names: Vec<_> = missing.iter().map(|p| self.shared.cluster().name(&p.name)).collect();
        let new = missing.iter().zip(&names).map(|(plan, name)| NewTopic {
            name,
            num_partitions: plan.partitions as i32,
            replication: TopicReplication::Fixed(replication as i32),
            config: [&plan.properties[..], &safety].concat(),
        });
        let new: Vec<_> = new.collect();
        let results = wait(self.client.create_topics(&new, &within(CREATE_TIMEOUT)))?;
        for (name, code) in results.during("making topics")?.into_iter().filter_map(Result::err) {
            explain(&name, code, replication)?;
        }

        let deadline = Instant::now() + CREATE_TIMEOUT;
        while Instant::now() < deadline {
            self.survey()?;
            if missing.iter().all(|plan| self.count(&plan.name) > 0) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::Interrupted("the brokers do not list the topics that were made".into()))
    }
}

fn explain(topic: &str, code: RDKafkaErrorCode, replication: u32) -> Result<()> {
    use RDKafkaErrorCode as Code;
    match code {
        // Another node was quicker.
        Code::TopicAlreadyExists => Ok(()),
        // The other brokers may still be starting.
        Code::InvalidReplicationFactor => Err(Error::Interrupted(format!(
            "fewer than {replication} brokers are up; start more, or lower kafka.replication"
        ))),
        Code::TopicAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::PolicyViolation
        | Code::InvalidConfig
        | Code::InvalidTopic => Err(Error::Fatal(format!(
            "Kafka refuses to make the topic {topic}: {code}; allow it, or make it by hand"
        ))),
        code => Err(code).during("making topics"),
    }
}
