//! Makes and checks topics, and deletes input that has been committed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::Shared;
use super::client::Log;
use super::layout::{self, Plan};
use super::survey::{self, Survey};
use super::topics::{self, INBOX, INBOX_PARTITIONS};
use crate::engine::Inbox;
use crate::error::During;
use crate::{Error, Result};

const CREATE_TIMEOUT: Duration = Duration::from_secs(20);
/// Inputs that are asked for within this time are made together.
const BATCH_TIME: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const TRIM_INTERVAL: Duration = Duration::from_secs(30);

pub(super) fn run(shared: &Shared, inbox: &mut Inbox) -> Result<()> {
    if !shared.topics.are_made() {
        // Only a node that has never got in takes a refusal for a mistake of its own.
        let refusal = |error| shared.log.refusal().map_or(error, Error::Fatal);
        Admin::connect(shared).map_err(refusal)?.make_all()?;
        shared.topics.set_made();
    }
    let (mut trimmed_at, mut pause) = (Instant::now(), BATCH_TIME);
    loop {
        inbox.turn_away(std::mem::replace(&mut pause, BATCH_TIME));
        if inbox.stopping {
            return Ok(());
        }
        let wanted = shared.topics.take_wanted();
        if !wanted.is_empty()
            && let Err(error) = make_inputs(shared, wanted)
        {
            // Whoever wants them asks again.
            shared.log.complain(error);
            pause = RETRY_PAUSE;
        }
        if trimmed_at.elapsed() >= TRIM_INTERVAL {
            trim(shared);
            trimmed_at = Instant::now();
        }
    }
}

/// For a node that is running, which waits for a mend rather than stop, since all nodes would.
pub(super) fn make_inputs(shared: &Shared, inputs: BTreeSet<String>) -> Result<()> {
    let mut admin = Admin::connect(shared)?;
    let made = admin.create(&admin.plan(&inputs));
    admin.learn();
    made.map_err(|error| Error::Interrupted(error.to_string()))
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
    // Without a survey first, the request can spend all of its time looking for leaders.
    let Admin { client, survey, .. } = Admin::connect(shared)?;
    let (mut list, prefix) = (TopicPartitionList::new(), shared.cluster().name(""));
    for ((topic, partition), position) in positions {
        if topic.strip_prefix(&prefix).is_some_and(|input| survey.count(input) > 0) {
            let offset = Offset::Offset(*position);
            list.add_partition(topic, *partition).set_offset(offset).during(ACTIVITY)?;
        }
    }
    if list.count() == 0 {
        return Ok(());
    }
    let deleted = wait(client.delete_records(&list, &within(survey::TIMEOUT)))?.during(ACTIVITY)?;
    deleted.elements().iter().try_for_each(|partition| partition.error().during(ACTIVITY))
}

fn within(timeout: Duration) -> AdminOptions {
    AdminOptions::new().request_timeout(Some(timeout)).operation_timeout(Some(timeout))
}

fn wait<T>(answer: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    Ok(runtime.during("waiting for Kafka")?.block_on(answer))
}

/// It is made for each job, since nothing would read the errors that an idle client queues.
struct Admin<'a> {
    shared: &'a Shared,
    client: AdminClient<Log>,
    survey: Survey,
}

impl<'a> Admin<'a> {
    fn connect(shared: &'a Shared) -> Result<Self> {
        let client: AdminClient<_> = shared.cluster().client(&[], &[], shared.log.clone())?;
        Ok(Self { shared, survey: Survey::take(shared, client.inner())?, client })
    }

    fn partitions(&self) -> u32 {
        self.shared.settings.partitions.unwrap_or((2 * self.survey.brokers).max(4))
    }

    fn make_all(&mut self) -> Result<()> {
        let Shared { settings, topology, .. } = self.shared;
        // Inputs of other nodes' stages, and of keys that are not listed, count too.
        let mut inputs: BTreeSet<_> = self.survey.inputs().map(String::from).collect();
        inputs.extend(topology.used.iter().map(|name| name.to_string()));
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
        let mut plans = self.plan(&inputs);
        plans.extend([Plan::dead_letters(), Plan::inbox()]);
        let public = |name: &&str| Plan::public(name, self.partitions(), settings.public_retention);
        plans.extend(topology.public.iter().map(public));

        self.check_settings(&plans)?;
        self.create(&plans)?;
        self.check_counts()?;
        self.learn();
        Ok(())
    }

    fn plan(&self, inputs: &BTreeSet<String>) -> Vec<Plan> {
        let pairs = inputs.iter().flat_map(|input| {
            let counts = [self.survey.layout(input), self.survey.count(input)];
            Plan::pair(input, counts.into_iter().find(|it| *it > 0).unwrap_or(self.partitions()))
        });
        pairs.collect()
    }

    fn learn(&self) {
        for input in self.survey.inputs() {
            self.shared.topics.learn(input, self.survey.layout(input));
        }
    }

    fn check_counts(&self) -> Result<()> {
        let cluster = self.shared.cluster();
        for input in self.survey.inputs() {
            let (found, needed) = (self.survey.count(input), self.survey.layout(input));
            if found != needed {
                return Err(topics::count_changed(&cluster.name(input), found, needed));
            }
        }
        match self.survey.count(INBOX) {
            INBOX_PARTITIONS.. => Ok(()),
            _ => Err(Error::Fatal(format!(
                "the inbox has too few partitions; run kafka-topics --alter --topic {} \
                 --partitions {INBOX_PARTITIONS}",
                cluster.name(INBOX)
            ))),
        }
    }

    fn check_settings(&self, plans: &[Plan]) -> Result<()> {
        let plans =
            plans.iter().filter(|it| !it.rules.is_empty() && self.survey.count(&it.name) > 0);
        let plans: BTreeMap<_, _> =
            plans.map(|it| (self.shared.cluster().name(&it.name), it)).collect();
        check_settings(&self.client, &plans, "messages")
    }

    /// Makes the topics that are missing, and waits until a broker lists them.
    fn create(&mut self, plans: &[Plan]) -> Result<()> {
        let missing = plans.iter().filter(|plan| self.survey.count(&plan.name) == 0);
        let missing: BTreeMap<_, _> =
            missing.map(|plan| (self.shared.cluster().name(&plan.name), plan)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let replication =
            self.shared.settings.replication.unwrap_or(self.survey.brokers.clamp(1, 3));
        let majority = layout::majority(replication).to_string();
        let safety =
            [("min.insync.replicas", &*majority), ("unclean.leader.election.enable", "false")];
        let new = missing.iter().map(|(name, plan)| NewTopic {
            name,
            num_partitions: plan.partitions as i32,
            replication: TopicReplication::Fixed(replication as i32),
            config: plan.config().chain(safety).collect(),
        });
        let new: Vec<_> = new.collect();
        let results = wait(self.client.create_topics(&new, &within(CREATE_TIMEOUT)))?;
        let failures = results.during("making topics")?.into_iter().filter_map(Result::err);
        // Another node may have been quicker.
        let failures: BTreeMap<_, _> =
            failures.filter(|it| it.1 != Code::TopicAlreadyExists).collect();
        if let Some(code) = failures.values().next() {
            let refused = missing.iter().filter(|(name, _)| failures.contains_key(*name));
            let commands = refused.map(|(name, plan)| plan.create_command(name, replication));
            return Err(explain(*code, replication, commands.collect()));
        }

        let deadline = Instant::now() + CREATE_TIMEOUT;
        while Instant::now() < deadline {
            self.survey = Survey::take(self.shared, self.client.inner())?;
            if missing.values().all(|plan| self.survey.count(&plan.name) > 0) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::Interrupted("the brokers do not list the topics that were made".into()))
    }
}

/// Brokers answer with the values in force, so their own defaults are checked too.
pub(super) fn check_settings(
    client: &AdminClient<Log>,
    plans: &BTreeMap<String, &Plan>,
    contents: &str,
) -> Result<()> {
    const ACTIVITY: &str = "reading the settings of topics";
    if plans.is_empty() {
        return Ok(());
    }
    let topics: Vec<_> = plans.keys().map(|name| ResourceSpecifier::Topic(name)).collect();
    let described = wait(client.describe_configs(&topics, &within(CREATE_TIMEOUT)))?;
    let (mut mends, mut unchecked) = (Vec::new(), Vec::new());
    // The answers come in the order asked.
    for ((topic, plan), found) in plans.iter().zip(described.during(ACTIVITY)?) {
        let found = found.during(ACTIVITY)?;
        unchecked.extend(found.entries.is_empty().then_some(topic));
        mends.extend(plan.mend_command(topic, |name| found.get(name)?.value.clone()));
    }
    if let Some(topic) = unchecked.first() {
        tracing::warn!(
            "Kafka withholds the settings of {} topics, such as {topic}, so their retention \
                 is not checked; allow DescribeConfigs",
            unchecked.len()
        );
    }
    match mends.is_empty() {
        true => Ok(()),
        false => Err(Error::Fatal(format!(
            "these topics are set up so that Kafka could drop {contents}; run\n{}",
            mends.join("\n")
        ))),
    }
}

fn explain(code: Code, replication: u32, commands: Vec<String>) -> Error {
    match code {
        // The other brokers may still be starting.
        Code::InvalidReplicationFactor => Error::Interrupted(format!(
            "fewer than {replication} brokers are up; start more, or lower kafka.replication"
        )),
        Code::TopicAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::PolicyViolation
        | Code::InvalidConfig
        | Code::InvalidTopic => Error::Fatal(format!(
            "Kafka refuses to make topics: {code}; allow it, or run\n{}",
            commands.join("\n")
        )),
        code => Error::Interrupted(format!("making topics: {code}")),
    }
}
