//! What a session shows an operator: its frames, and its peer's faults.

use std::time::Duration;

use bytes::BytesMut;

use super::{Phase, Role, Session};
use crate::Status;
use crate::codec::{Command, Header};

/// So that a faulty peer cannot flood the log.
const FAULT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Received,
    Sent,
}

/// Sees each of a session's frames, passwords and all. Of an impossible frame it sees the length.
pub trait Tap: Send + Sync {
    fn see(&mut self, way: Way, frame: &[u8]);
}

/// A PDU that the session dealt with by itself, and that a sound peer would not have sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Fault(pub(super) Slip);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Slip {
    #[error("refused its {0} with {1}")]
    Refused(Command, Status),
    #[error("its {} with {} and sequence number {} answers nothing", .0.command, .0.status, .0.sequence)]
    Stray(Header),
}

impl<T> Session<T> {
    /// Call this before any output is written, so that the tap sees a client's bind too.
    pub fn set_tap(&mut self, mut tap: Box<dyn Tap>) {
        if (self.role, self.phase) == (Role::Client, Phase::Opening) && !self.output.is_empty() {
            tap.see(Way::Sent, &self.output);
        }
        self.tap = Some(tap);
    }

    /// A fault worth logging. There is at most one a minute.
    pub fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }

    /// How many PDUs the session has itself refused, or dropped as answering nothing.
    pub fn protocol_errors(&self) -> u64 {
        self.protocol_errors
    }

    pub(super) fn note(&mut self, slip: Slip) {
        self.protocol_errors += 1;
        if self.now >= self.next_fault {
            (self.fault, self.next_fault) = (Some(Fault(slip)), self.now + FAULT_INTERVAL);
        }
    }

    pub(super) fn show(&mut self, frame: &[u8]) {
        if let Some(tap) = &mut self.tap {
            tap.see(Way::Received, frame);
        }
    }

    /// The one way to the output. `encode` appends a frame, or nothing.
    pub(super) fn write<R>(&mut self, encode: impl FnOnce(&mut BytesMut) -> R) -> R {
        let start = self.output.len();
        let result = encode(&mut self.output);
        if let Some(tap) = self.tap.as_mut().filter(|_| self.output.len() > start) {
            tap.see(Way::Sent, &self.output[start..]);
        }
        result
    }
}
