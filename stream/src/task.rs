//! One stage on one shard, with its state. Both engines and the test driver run these.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use crate::stage::{Output, StageSpec};
use crate::store::Store;
use crate::topic::AnyRecord;
use crate::{Address, Context, DueRow, Error, Result, Stage, Timestamp};

/// Due rows are handled this close together at most, so that they share commits.
const DUE_GRAIN: Duration = Duration::from_millis(50);
/// Due rows per commit, so that a flood of them does not hold up new input.
const DUE_BATCH: usize = 2048;

/// What arrives at a task.
pub(crate) enum Arrival {
    Input(Bytes),
    /// Input straight from a socket or another task in this process.
    Emitted(Box<dyn AnyRecord>),
    Note(Bytes),
}

pub(crate) enum Fault {
    /// Nothing was changed: set the record aside and go on.
    Unreadable(prost::DecodeError),
    Failed(Error),
}

impl Fault {
    /// For records that never left this process, where an unreadable one is a bug.
    pub fn into_error(self) -> Error {
        match self {
            Self::Unreadable(error) => Error::Fatal(format!("a record is unreadable: {error}")),
            Self::Failed(error) => error,
        }
    }
}

/// A [`Stage`] without its record types.
pub(crate) trait AnyStage: Send {
    fn open(&mut self, cx: &mut Context) -> Result<()>;
    fn receive(&mut self, arrival: Arrival, cx: &mut Context) -> Result<(), Fault>;
    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()>;
    fn flush(&mut self, cx: &mut Context) -> Result<()>;
    fn wake_at(&self) -> Option<Timestamp>;
    fn drain(&mut self, cx: &mut Context);
    fn is_drained(&self) -> bool;
}

impl<S: Stage> AnyStage for S {
    fn open(&mut self, cx: &mut Context) -> Result<()> {
        Stage::open(self, cx)
    }

    fn receive(&mut self, arrival: Arrival, cx: &mut Context) -> Result<(), Fault> {
        match arrival {
            Arrival::Input(bytes) => {
                self.process(S::Input::decode(bytes).map_err(Fault::Unreadable)?, cx)
            }
            Arrival::Emitted(record) => self.process(record.unbox(), cx),
            Arrival::Note(bytes) => {
                self.on_note(S::Note::decode(bytes).map_err(Fault::Unreadable)?, cx)
            }
        }
        .map_err(Fault::Failed)
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        Stage::on_due(self, row, cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        Stage::flush(self, cx)
    }

    fn wake_at(&self) -> Option<Timestamp> {
        Stage::wake_at(self)
    }

    fn drain(&mut self, cx: &mut Context) {
        Stage::drain(self, cx);
    }

    fn is_drained(&self) -> bool {
        Stage::is_drained(self)
    }
}

pub(crate) struct Task {
    pub address: Address,
    pub store: Store,
    pub partitions: u32,
    stage: Box<dyn AnyStage>,
    needs_flush: bool,
}

impl Task {
    pub fn open(
        spec: &StageSpec,
        address: Address,
        store: Store,
        now: Timestamp,
        output: &mut Output,
    ) -> Result<Self> {
        let mut task =
            Self { address, store, partitions: 1, stage: (spec.build)(), needs_flush: true };
        task.call(now, output, |stage, cx| stage.open(cx))?;
        Ok(task)
    }

    pub fn receive(
        &mut self,
        arrival: Arrival,
        now: Timestamp,
        output: &mut Output,
    ) -> Result<(), Fault> {
        self.call(now, output, |stage, cx| stage.receive(arrival, cx))
    }

    /// Hands the stage its rows that are due by `until`. That is earlier than `now` while input
    /// is still unread, since the record that a row waits for may be in it.
    pub fn fire(&mut self, until: Timestamp, now: Timestamp, output: &mut Output) -> Result<()> {
        if self.next_due() > until {
            return Ok(());
        }
        for key in self.store.due_keys(until, DUE_BATCH)? {
            // Handling one row may have changed the next.
            if let Some(value) = self.store.take_if_due(&key, until)? {
                self.call(now, output, |stage, cx| stage.on_due(DueRow { key, value }, cx))?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self, now: Timestamp, output: &mut Output) -> Result<()> {
        if self.needs_flush || self.stage.wake_at().is_some_and(|at| at <= now) {
            self.call(now, output, |stage, cx| stage.flush(cx))?;
            self.needs_flush = false;
        }
        Ok(())
    }

    pub fn drain(&mut self, now: Timestamp, output: &mut Output) {
        self.call(now, output, |stage, cx| stage.drain(cx));
    }

    pub fn is_drained(&self) -> bool {
        self.stage.is_drained()
    }

    /// No row is due before this.
    pub fn next_due(&self) -> Timestamp {
        self.store.next_due().round_up(DUE_GRAIN)
    }

    /// When `flush` next has work without any new arrival.
    pub fn next_flush(&self) -> Timestamp {
        match self.needs_flush {
            true => Timestamp(0),
            false => self.stage.wake_at().unwrap_or(Timestamp(u64::MAX)),
        }
    }

    fn call<T>(
        &mut self,
        now: Timestamp,
        output: &mut Output,
        call: impl FnOnce(&mut dyn AnyStage, &mut Context) -> T,
    ) -> T {
        self.needs_flush = true;
        let mut cx = Context {
            now,
            address: self.address,
            partitions: self.partitions,
            store: &mut self.store,
            output,
        };
        call(self.stage.as_mut(), &mut cx)
    }
}
