//! Decides which keys of a per-key topic the group places, and so balances.
//!
//! A key that no socket asks for is *retired* once its task has nothing left: it is no longer
//! subscribed to. Its topics stay and are watched, so a late record brings its task back.
//!
//! A node that subscribed to a key before the others would be given it, and shed another to stay
//! even. So all nodes look at Kafka at the same time by the clock, and act at the same time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::client::{self, Log};
use super::events::Events;
use super::mark::Committed;
use super::survey::{self, Survey};
use super::{Shared, topics};
use crate::engine::Inbox;
use crate::error::During;
use crate::port::Edge;
use crate::stage::StageSpec;
use crate::{Result, Timestamp};

/// A key is in use for this long after a socket asked for it.
pub(super) const USE_TIME: Duration = Duration::from_secs(5);
/// How often to look for the topics of keys that are asked for.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
/// The same for a node that is not in the group, and so has nobody to keep in step with.
const FIRST_LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// How often to look for keys that only other nodes know, and at those that are not in use.
const REVIEW_INTERVAL: Duration = Duration::from_secs(10);
/// The time from looking to acting, within which every node should have its answers.
const ACT_DELAY: Duration = Duration::from_millis(900);

#[derive(Default)]
pub(super) struct Keys {
    asked_at: DashMap<Vec<u8>, Instant>,
    subscription: Mutex<Subscription>,
}

#[derive(Default)]
struct Subscription {
    /// Full names. `None` until the first look.
    topics: Option<BTreeSet<String>>,
    /// It is subscribed from here, since a worker that is busy would be late.
    member: Option<Arc<BaseConsumer<Events>>>,
}

impl Keys {
    pub fn ask(&self, key: &[u8]) {
        self.asked_at.insert(key.into(), Instant::now());
    }

    pub fn is_in_use(&self, key: &[u8]) -> bool {
        self.asked_at.get(key).is_some_and(|at| at.elapsed() < USE_TIME)
    }

    pub fn placed(&self) -> Option<BTreeSet<String>> {
        self.subscription.lock().topics.clone()
    }

    /// Keeps `member` subscribed until `detach`.
    pub fn attach(&self, member: &Arc<BaseConsumer<Events>>) -> Result<()> {
        let mut subscription = self.subscription.lock();
        subscription.topics.iter().try_for_each(|topics| subscribe(member, topics))?;
        subscription.member = Some(member.clone());
        Ok(())
    }

    pub fn detach(&self) {
        self.subscription.lock().member = None;
    }

    fn place(&self, topics: BTreeSet<String>) -> Result<()> {
        let mut subscription = self.subscription.lock();
        subscription.member.iter().try_for_each(|member| subscribe(member, &topics))?;
        subscription.topics = Some(topics);
        Ok(())
    }
}

fn subscribe(member: &BaseConsumer<Events>, topics: &BTreeSet<String>) -> Result<()> {
    if topics.is_empty() {
        member.unsubscribe();
        return Ok(());
    }
    let topics: Vec<_> = topics.iter().map(String::as_str).collect();
    member.subscribe(&topics).during("joining the group")
}

pub(super) fn run(shared: &Shared, spec: &StageSpec, inbox: &mut Inbox) -> Result<()> {
    let stage = spec.topic.name;
    let group = shared.cluster().name(stage);
    let rules = [("group.id", &*group), ("isolation.level", "read_uncommitted")];
    let client = shared.cluster().consumer(&[], &rules, shared.log.clone())?;
    let keys = &shared.keys[stage];
    let mut watcher = Watcher { shared, stage, keys, client, retired: BTreeMap::new() };
    let watched = watcher.watch(&spec.keys, inbox);
    client::close(watcher.client);
    watched
}

struct Watcher<'a> {
    shared: &'a Shared,
    stage: &'static str,
    keys: &'a Keys,
    client: BaseConsumer<Log>,
    /// The end of each retired key's input.
    retired: BTreeMap<String, i64>,
}

impl Watcher<'_> {
    fn watch(&mut self, listed: &[String], inbox: &mut Inbox) -> Result<()> {
        while !inbox.stopping {
            let placed = self.keys.placed();
            let is_member = placed.as_ref().is_some_and(|topics| !topics.is_empty());
            let interval = if is_member { LOOK_INTERVAL } else { FIRST_LOOK_INTERVAL };
            let look_at = (Timestamp::now() + Duration::from_millis(1)).round_up(interval);
            inbox.turn_away(look_at.since(Timestamp::now()).min(interval));
            // Polling lets the client log what it has queued.
            while self.client.poll(Duration::ZERO).is_some() {}

            if placed.is_none() {
                listed.iter().for_each(|key| self.keys.ask(key.as_bytes()));
            }
            let is_review = placed.is_none() || look_at.round_up(REVIEW_INTERVAL) == look_at;
            let old = placed.clone().unwrap_or_default();
            if inbox.stopping || !self.shared.is_ready() || !(self.lacks_any(&old) || is_review) {
                continue;
            }
            let mut new = match self.look(is_review) {
                Ok(needed) => needed,
                Err(error) => {
                    self.shared.log.complain(error);
                    continue;
                }
            };
            // librdkafka takes a topic that is dropped while another is added for a lost one.
            if !is_review || !new.is_subset(&old) {
                new.extend(old);
            }
            if placed.as_ref() != Some(&new) {
                if is_member {
                    inbox.turn_away((look_at + ACT_DELAY).since(Timestamp::now()).min(ACT_DELAY));
                }
                self.keys.place(new)?;
            }
        }
        Ok(())
    }

    /// Whether a socket asks for a key that is not placed.
    fn lacks_any(&self, placed: &BTreeSet<String>) -> bool {
        self.keys.asked_at.retain(|_, at| at.elapsed() < USE_TIME);
        let inputs = self.keys.asked_at.iter();
        let mut inputs = inputs.filter_map(|asked| topics::keyed_input(self.stage, asked.key()));
        inputs.any(|input| !placed.contains(&self.shared.cluster().name(&input)))
    }

    /// The topics that need a task.
    fn look(&mut self, is_review: bool) -> Result<BTreeSet<String>> {
        let survey = Survey::take(self.shared, self.client.client())?;
        let (mut needed, mut unused) = (BTreeSet::new(), BTreeSet::new());
        let cluster = self.shared.cluster();
        for input in survey.inputs() {
            if let (stage, Some(key)) = topics::split(input)
                && stage == self.stage
            {
                self.shared.topics.learn(input, 1);
                let is_in_use = self.keys.is_in_use(key.as_bytes());
                if is_in_use { &mut needed } else { &mut unused }.insert(cluster.name(input));
            }
        }
        // An operator may delete a retired key's topics.
        for topic in self.retired.keys().filter(|it| !needed.contains(*it) && !unused.contains(*it))
        {
            self.shared.topics.forget(&topic[cluster.name("").len()..]);
        }
        if is_review && let Err(error) = self.review(&unused) {
            self.shared.log.complain(error);
        }
        needed.extend(unused.into_iter().filter(|topic| !self.retired.contains_key(topic)));
        Ok(needed)
    }

    fn review(&mut self, unused: &BTreeSet<String>) -> Result<()> {
        const ACTIVITY: &str = "looking at the topics of keys that are not in use";
        let mut retired = BTreeMap::new();
        if !unused.is_empty() {
            let mut inputs = TopicPartitionList::new();
            for topic in unused {
                inputs.add_partition(topic, 0).set_offset(Offset::End).during(ACTIVITY)?;
            }
            let commits = Committed::fetch(&self.client, inputs.clone(), survey::TIMEOUT);
            let ends = self.client.offsets_for_times(inputs, survey::TIMEOUT).during(ACTIVITY)?;
            for commit in commits.during(ACTIVITY)? {
                let end = ends.find_partition(&commit.topic, 0).filter(|end| end.error().is_ok());
                let Some(Offset::Offset(end)) = end.map(|end| end.offset()) else { continue };
                let is_retired = match commit.position {
                    Some(position) => {
                        position >= end && commit.mark()?.is_some_and(|it| it.is_spent)
                    }
                    // Brokers forget the offsets of topics that nobody subscribes to.
                    None => self.retired.get(&commit.topic) == Some(&end),
                };
                retired.extend(is_retired.then_some((commit.topic, end)));
            }
        }
        self.retired = retired;
        Ok(())
    }
}
