use std::any::Any;
use std::marker::PhantomData;

use bytes::Bytes;

/// Anything that goes on a topic, into state or in a note.
pub trait Record: prost::Message + Default + 'static {
    fn to_bytes(&self) -> Bytes {
        self.encode_to_vec().into()
    }
}

impl<R: prost::Message + Default + 'static> Record for R {}

/// A [`Record`] without its type.
pub(crate) trait AnyRecord: Any + Send {
    fn encoded(&self) -> Vec<u8>;
}

impl<R: Record> AnyRecord for R {
    fn encoded(&self) -> Vec<u8> {
        self.encode_to_vec()
    }
}

impl dyn AnyRecord {
    pub fn downcast<R: Record>(&mut self) -> Option<&mut R> {
        (self as &mut dyn Any).downcast_mut()
    }

    pub fn unbox<R: Record>(self: Box<Self>) -> R {
        *(self as Box<dyn Any>).downcast().expect("a topic has one type of record")
    }
}

/// A private topic of `R`: the input of one stage.
pub struct Topic<R> {
    pub(crate) spec: TopicSpec,
    record: PhantomData<fn(R)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TopicSpec {
    pub name: &'static str,
    pub per_key: bool,
    pub intake: bool,
    pub lazy: bool,
    pub queued: bool,
}

impl<R> Topic<R> {
    /// Keys are spread over a fixed number of partitions.
    pub const fn hashed(name: &'static str) -> Self {
        let spec = TopicSpec { name, per_key: false, intake: false, lazy: false, queued: false };
        Self { spec, record: PhantomData }
    }

    /// Each key has a shard to itself, so that keys are placed on nodes one by one.
    pub const fn per_key(name: &'static str) -> Self {
        let mut topic = Self::hashed(name);
        topic.spec.per_key = true;
        topic
    }

    /// Marks a topic that brings new work. It is refused first when the disk runs low, which
    /// leaves room for the records that finish old work.
    pub const fn intake(mut self) -> Self {
        self.spec.intake = true;
        self
    }

    /// Marks a topic whose stage nothing waits for but the notes that it posts. On Kafka, such a
    /// stage commits once a second unless it has a note to post.
    pub const fn lazy(mut self) -> Self {
        self.spec.lazy = true;
        self
    }

    /// Marks a topic that feeds an outbox, whose rows may be very many and are read in order.
    pub const fn queued(mut self) -> Self {
        self.spec.queued = true;
        self
    }

    pub(crate) fn target(&self, key: &[u8]) -> Target {
        let key = match self.spec.per_key {
            true => Placement::Named(Bytes::copy_from_slice(key)),
            // Stored state depends on this hash: it must never change.
            false => Placement::Hashed(crc32fast::hash(key)),
        };
        Target { topic: self.spec, key }
    }
}

/// An output for the world outside. No stage can take one as its input.
pub struct PublicTopic<R> {
    pub(crate) name: &'static str,
    record: PhantomData<fn(R)>,
}

impl<R> PublicTopic<R> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, record: PhantomData }
    }
}

/// Where a record is bound.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub topic: TopicSpec,
    pub key: Placement,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Placement {
    Hashed(u32),
    Named(Bytes),
}

impl Target {
    pub fn task(&self, partitions: u32) -> TaskId {
        self.clone().into_task(partitions)
    }

    pub fn into_task(self, partitions: u32) -> TaskId {
        let shard = match self.key {
            Placement::Hashed(hash) => Shard::Partition(hash % partitions),
            Placement::Named(name) => Shard::Named(name),
        };
        TaskId { topic: self.topic.name, shard }
    }
}

/// One shard of a topic, and so the task that reads it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId {
    pub topic: &'static str,
    pub shard: Shard,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Shard {
    Partition(u32),
    Named(Bytes),
}

impl TopicSpec {
    /// The reverse of `TaskId`'s `Display`, for a task of this topic.
    pub fn parse_task(&self, name: &str) -> Option<TaskId> {
        let shard = name.strip_prefix(self.name)?.strip_prefix('.')?;
        let shard = match self.per_key {
            true => Shard::Named(Bytes::copy_from_slice(shard.as_bytes())),
            false => Shard::Partition(shard.parse().ok()?),
        };
        Some(TaskId { topic: self.name, shard })
    }
}

impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.shard {
            Shard::Partition(number) => write!(f, "{}.{number}", self.topic),
            Shard::Named(name) => write!(f, "{}.{}", self.topic, String::from_utf8_lossy(name)),
        }
    }
}

/// Which records of a public topic to read.
#[derive(Clone, Copy)]
pub struct Span {
    /// From the oldest one kept, rather than from now.
    pub from_start: bool,
    /// Wait for more, rather than stop at the end.
    pub follow: bool,
}
