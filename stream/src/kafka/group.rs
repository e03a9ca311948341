//! A stage's membership of its consumer group, which decides the tasks of this node.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};

use super::Shared;
use super::client::{self, Properties};
use super::events::{self, Events, acknowledge, acknowledge_last};
use super::keys::Keys;
use crate::error::During;
use crate::port::WorkSender;
use crate::topic::{TaskId, TopicSpec};
use crate::{Error, Result};

const SESSION_MS: &str = "9000";
/// librdkafka gives no sign that it has asked to leave, and does not ask once it is closing.
const LEAVE_TIME: Duration = Duration::from_millis(200);

const TUNING: Properties =
    &[("heartbeat.interval.ms", "500"), ("topic.metadata.refresh.interval.ms", "10000")];

pub(super) enum Change {
    Assigned(Vec<TaskId>),
    /// The group waits for [`Group::release`].
    Revoked(Vec<TaskId>),
}

pub(super) struct Group<'a> {
    shared: &'a Shared,
    spec: TopicSpec,
    /// `None` only while dropping.
    member: Option<Arc<BaseConsumer<Events>>>,
    owes_release: bool,
}

impl<'a> Group<'a> {
    pub fn join(shared: &'a Shared, spec: TopicSpec, worker: &WorkSender) -> Result<Self> {
        let (name, keys) = (shared.cluster().name(spec.name), shared.keys.get(spec.name));
        // A restarted node takes its old place at once. The broker would then not notice new
        // topics, so with those it joins as a stranger.
        let topics = Vec::from_iter(keys.and_then(Keys::placed).unwrap_or_default());
        let topics = crc32fast::hash(topics.join(" ").as_bytes());
        let instance = format!("{:016x}-{topics:08x}", shared.switchboard.node);
        let rules = [
            ("group.id", &*name),
            ("group.instance.id", &instance),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", SESSION_MS),
        ];
        let member = Some(Arc::new(events::consumer(shared, TUNING, &rules, worker)?));
        let group = Self { shared, spec, member, owes_release: false };
        match keys {
            Some(keys) => keys.attach(group.member())?,
            None => group.member().subscribe(&[&name]).during("joining the group")?,
        }
        Ok(group)
    }

    fn member(&self) -> &Arc<BaseConsumer<Events>> {
        self.member.as_ref().expect("the member is taken only on drop")
    }

    pub fn next_change(&mut self) -> Result<Option<Change>> {
        events::poll(self.member())?;
        self.check()?;
        let Some((assigned, partitions)) = self.member().context().rebalances.lock().pop_front()
        else {
            return Ok(None);
        };
        // Partitions that were added to a running cluster get no records from it.
        let count = self.shared.topics.partitions(self.spec.name);
        let partitions = partitions.iter().filter(|(_, number)| (*number as u32) < count);
        let cluster = self.shared.cluster();
        let tasks =
            partitions.filter_map(|(topic, n)| cluster.task(self.spec, topic, *n)).collect();
        if assigned {
            acknowledge(self.member(), true).during("taking tasks")?;
            return Ok(Some(Change::Assigned(tasks)));
        }
        self.owes_release = true;
        Ok(Some(Change::Revoked(tasks)))
    }

    pub fn release(&mut self) -> Result<()> {
        acknowledge(self.member(), false).during("giving up tasks")?;
        self.owes_release = false;
        Ok(())
    }

    /// What the broker checks a commit against.
    pub fn proof(&self) -> Result<ConsumerGroupMetadata> {
        let proof = self.member().group_metadata();
        // A member that was put out has no generation, and an empty group would accept that.
        self.check()?;
        proof.ok_or_else(|| Error::Interrupted("the consumer has no group".into()))
    }

    pub fn check(&self) -> Result<()> {
        match self.member().assignment_lost() {
            true => Err(Error::Interrupted("this node lost its place in the group".into())),
            false => Ok(()),
        }
    }

    /// Lets other nodes take over at once. Merely dropping keeps our place for a session.
    pub fn leave(mut self) {
        self.stop_deferring();
        self.member().unsubscribe();
        let until = Instant::now() + LEAVE_TIME;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            self.member().poll(left);
        }
    }

    fn stop_deferring(&mut self) {
        self.shared.keys.get(self.spec.name).into_iter().for_each(Keys::detach);
        let events = self.member().context();
        events.closing.store(true, Ordering::Relaxed);
        let mut owed: Vec<_> = events.rebalances.lock().drain(..).map(|event| event.0).collect();
        owed.extend(std::mem::take(&mut self.owes_release).then_some(false));
        owed.into_iter().for_each(|assigned| acknowledge_last(self.member(), assigned));
    }
}

impl Drop for Group<'_> {
    /// A consumer never closes while it waits for an answer to a rebalance.
    fn drop(&mut self) {
        self.stop_deferring();
        client::close(self.member.take());
    }
}
