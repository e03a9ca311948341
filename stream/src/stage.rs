use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;

use crate::published::Published;
use crate::store::{Key, Store};
use crate::task::AnyStage;
use crate::topic::{AnyRecord, Placement, Target, TaskId, TopicSpec};
use crate::{Address, Error, PublicTopic, Record, Result, Timestamp, Topic};

/// One step of the pipeline. It knows no socket, clock or engine.
///
/// Whatever it keeps outside its tables is lost at any restart, together with all that it did
/// since the last commit.
pub trait Stage: Send + 'static {
    type Input: Record;
    type Note: Record;

    /// Called once, with the committed state in place, before anything else.
    fn open(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    fn process(&mut self, input: Self::Input, cx: &mut Context) -> Result<()>;

    /// A row's due time has come. It has been removed: put it back to keep it.
    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()>;

    fn on_note(&mut self, _note: Self::Note, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Called before a commit if anything else was, or if `wake_at` has passed.
    fn flush(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    fn wake_at(&self) -> Option<Timestamp> {
        None
    }

    /// The task is about to move or stop. It runs on until `is_drained`, or a deadline.
    fn drain(&mut self, _cx: &mut Context) {}

    fn is_drained(&self) -> bool {
        true
    }
}

/// A row whose time has come. [`Table::claim`](crate::Table::claim) reads it.
pub struct DueRow {
    pub(crate) key: Key,
    pub(crate) value: Bytes,
}

/// What a stage may see and do.
pub struct Context<'a> {
    pub(crate) now: Timestamp,
    pub(crate) address: Address,
    pub(crate) partitions: u32,
    pub(crate) store: &'a mut Store,
    pub(crate) output: &'a mut Output,
}

impl Context<'_> {
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Where notes reach this task. A task that is opened again has another address.
    pub fn address(&self) -> Address {
        self.address
    }

    /// How many tasks share the keys of this one's topic. It is known once the task has opened.
    pub fn partitions(&self) -> u32 {
        self.partitions
    }

    /// As [`emit`](Self::emit), for a key that the record does not hold.
    pub fn emit_under<R: Record>(&mut self, topic: &Topic<R>, key: &[u8], record: R) {
        self.output.records.push((topic.target(key), Box::new(record)));
    }

    /// A record to add to, so that many small items travel as one: a recent one under this key, if
    /// it has not left yet and `fits`, or else a new one.
    pub fn gather<R: Record>(
        &mut self,
        topic: &Topic<R>,
        key: &[u8],
        fits: impl FnOnce(&R) -> bool,
    ) -> &mut R {
        let (target, Output { records, gathering, .. }) = (topic.target(key), &mut *self.output);
        let hash = if let Placement::Hashed(hash) = target.key { hash as usize } else { 0 };
        // Topics that shared a place would end each other's records at every turn.
        let row = gathering.iter().position(|(name, _)| *name == topic.spec.name);
        let row = row.unwrap_or_else(|| {
            gathering.push((topic.spec.name, Default::default()));
            gathering.len() - 1
        });
        let places = &mut gathering[row].1;
        let at = &mut places[hash % places.len()];
        let open = records.get_mut(*at).filter(|(to, _)| *to == target);
        if !open.and_then(|(_, record)| record.downcast()).is_some_and(|record| fits(record)) {
            *at = records.len();
            records.push((target, Box::new(R::default())));
        }
        records[*at].1.downcast().expect("the record was just checked or made")
    }

    /// Takes the record whole, so that the embedded engine can hand it on unencoded.
    pub fn emit<R: Record>(&mut self, topic: &Topic<R>, key: impl FnOnce(&R) -> &[u8], record: R) {
        self.output.records.push((topic.target(key(&record)), Box::new(record)));
    }

    pub fn publish<R: Record>(&mut self, topic: &PublicTopic<R>, key: &[u8], record: &R) {
        let format = self.output.formats.iter().find(|(name, _)| *name == topic.name);
        let write = format.and_then(|(_, write)| write.downcast_ref::<Writer<R>>());
        self.output.published.add(topic.name, key, |value| match write {
            Some(write) => value.extend(write(record)),
            None => record.encode_raw(value),
        });
    }

    /// Sends a note once the present work is committed. Between nodes it may be lost.
    pub fn post(&mut self, to: Address, note: &impl Record) {
        self.output.posts.push((to, note.to_bytes()));
    }
}

/// What stages have made since the last commit.
#[derive(Default)]
pub(crate) struct Output {
    pub records: Vec<(Target, Box<dyn AnyRecord>)>,
    pub published: Published,
    pub posts: Vec<(Address, Bytes)>,
    /// By topic and the hash of its key, where in `records` one that gathers may be.
    gathering: Vec<(&'static str, [usize; 16])>,
    formats: Formats,
}

type Writer<R> = fn(&R) -> Vec<u8>;
/// The [`Writer`] of each public topic that is not in protobuf.
type Formats = Vec<(&'static str, Arc<dyn Any + Send + Sync>)>;

impl Output {
    pub fn new(topology: &Topology) -> Self {
        Self { formats: topology.formats.clone(), ..Self::default() }
    }
}

/// The topics, and the stages that this node runs on them.
#[derive(Clone, Default)]
pub struct Topology {
    pub(crate) stages: Vec<StageSpec>,
    pub(crate) public: Vec<&'static str>,
    formats: Formats,
    /// Topics whose stages may run on other nodes only.
    pub(crate) used: Vec<&'static str>,
}

#[derive(Clone)]
pub(crate) struct StageSpec {
    pub topic: TopicSpec,
    /// Keys of a per-key topic that are known to be in use at the start. Others may follow.
    pub keys: Vec<String>,
    pub build: Arc<dyn Fn() -> Box<dyn AnyStage> + Send + Sync>,
}

impl Topology {
    pub fn stage<S: Stage>(
        self,
        topic: &Topic<S::Input>,
        build: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        self.stage_per_key(topic, Vec::new(), build)
    }

    pub fn stage_per_key<S: Stage>(
        mut self,
        topic: &Topic<S::Input>,
        keys: Vec<String>,
        build: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        let build = Arc::new(move || Box::new(build()) as Box<dyn AnyStage>);
        self.stages.push(StageSpec { topic: topic.spec, keys, build });
        self
    }

    /// Names a hashed topic that this node writes to or asks, so that it exists from the start.
    pub fn uses<R>(mut self, topic: &Topic<R>) -> Self {
        assert!(!topic.spec.per_key, "the keys of a per-key topic are made as they come");
        self.used.push(topic.spec.name);
        self
    }

    pub fn public<R>(mut self, topic: &PublicTopic<R>) -> Self {
        self.public.push(topic.name);
        self
    }

    /// As [`public`](Self::public), in another format than protobuf.
    pub fn public_as<R: Record>(mut self, topic: &PublicTopic<R>, write: Writer<R>) -> Self {
        self.formats.push((topic.name, Arc::new(write)));
        self.public(topic)
    }

    pub(crate) fn find(&self, topic: &str) -> Option<&StageSpec> {
        self.stages.iter().find(|stage| stage.topic.name == topic)
    }

    pub(crate) fn is_queued(&self, topic: &str) -> bool {
        self.find(topic).is_some_and(|stage| stage.topic.queued)
    }

    pub(crate) fn parse_task(&self, name: &str) -> Result<TaskId> {
        let id = self.stages.iter().find_map(|stage| stage.topic.parse_task(name));
        id.ok_or_else(|| Error::Fatal(format!("no stage reads the stored state of {name:?}")))
    }
}
