//! Stages, their state and timers, and the engines that run them. Knows nothing of SMS.
//!
//! A [`Stage`] turns records and time into state changes and more records. An engine runs one
//! *task* of it for each shard of its input [`Topic`], and commits input, state and output together.
//!
//! Sockets meet the engine through a [`Port`]. They *store* records, which is durable and answered,
//! and exchange *notes* with tasks, which is not. A task's notes leave only after its commit, so
//! nothing outside ever acts on work that could be undone.

mod ask;
pub mod board;
mod chunks;
mod data_dir;
mod driver;
pub mod embedded;
mod engine;
mod error;
mod histogram;
pub mod kafka;
pub mod outbox;
mod port;
mod published;
pub mod simulated;
mod spread;
mod stage;
mod store;
mod task;
mod time;
mod topic;
pub mod wire;

pub use ask::Unanswered;
pub use data_dir::DataDir;
pub use driver::Driver;
pub use engine::Engine;
pub use error::{Error, Result};
pub use histogram::Histogram;
pub use port::{Address, Node, Outgoing, Port, Reach, Signal, TaskStatus};
pub use stage::{Context, DueRow, Stage, Topology};
pub use store::Table;
pub use time::Timestamp;
pub use topic::{PublicTopic, Record, Span, Topic};

/// The version of everything stored: files, records on private topics, and state.
pub const FORMAT: u8 = 1;
