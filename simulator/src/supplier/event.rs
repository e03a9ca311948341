//! What can be seen of a supplier at work.

use std::fmt;

use smpp::{Answer, Bind, CloseReason, Sm, Status};

use crate::text::Shown;

/// Names a connection. Numbers count up from 1 and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BindId(pub u32);

impl fmt::Display for BindId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bind {}", self.0)
    }
}

/// The id of an accepted submit: sixteen lower-case hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MessageId(pub(crate) u64);

impl MessageId {
    pub fn digits(self) -> [u8; 16] {
        std::array::from_fn(|at| b"0123456789abcdef"[(self.0 >> (60 - 4 * at)) as usize & 0xF])
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Displays as one line that is safe for a terminal.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Bound {
        bind: BindId,
        request: &'a Bind,
    },
    /// The end of a connection, bound or not.
    Closed {
        bind: BindId,
        reason: CloseReason,
    },
    /// A submit arrived. Its response may yet be delayed.
    Submit {
        bind: BindId,
        sm: &'a Sm,
        outcome: Result<MessageId, Status>,
    },
    /// The gateway answered the receipt for this id, or with no id an MO, or failed to.
    Delivery {
        bind: BindId,
        receipt_for: Option<MessageId>,
        answer: &'a Answer,
    },
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bound { bind, request } => {
                write!(f, "{bind}: {:?} bound as {}", request.system_id, request.kind)
            }
            Self::Closed { bind, reason } => write!(f, "{bind}: {reason}"),
            Self::Submit { bind, sm, outcome } => match outcome {
                Ok(id) => write!(f, "{bind}: accepted {id}: {}", Shown(sm)),
                Err(status) => write!(f, "{bind}: refused with {status}: {}", Shown(sm)),
            },
            Self::Delivery { bind, receipt_for, answer } => {
                match receipt_for {
                    Some(id) => write!(f, "{bind}: receipt for {id} ")?,
                    None => write!(f, "{bind}: MO ")?,
                }
                match answer {
                    Answer::Accepted { .. } => write!(f, "acknowledged"),
                    Answer::Refused(status) => write!(f, "refused with {status}, to be sent again"),
                    Answer::Unanswered => write!(f, "unanswered, to be sent again"),
                }
            }
        }
    }
}

/// Counts over all accounts since the supplier started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Binds open now.
    pub binds: usize,
    /// The most that were ever open at once.
    pub most_binds: usize,
    pub binds_refused: u64,
    /// Binds that ended with an orderly unbind.
    pub unbinds: u64,
    pub accepted: u64,
    /// Submits answered with any error.
    pub refused: u64,
    pub receipts_acknowledged: u64,
    pub mos_acknowledged: u64,
    /// Receipts and MOs not yet acknowledged.
    pub held: usize,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { binds, accepted, refused, held, .. } = self;
        write!(f, "binds {binds}, accepted {accepted}, refused {refused}, ")?;
        write!(f, "receipts {}, MOs {}, ", self.receipts_acknowledged, self.mos_acknowledged)?;
        write!(f, "held {held}")
    }
}
