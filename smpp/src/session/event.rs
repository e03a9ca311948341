//! What a session tells its caller.

use std::io;

use bytes::Bytes;

use crate::codec::Command;
use crate::{Bind, Cancel, Query, QueryReport, Sm, Status};

#[derive(Debug, PartialEq, Eq)]
pub enum Event<T> {
    /// Server only. Nothing more is decoded until `accept_bind` or `refuse_bind` is called.
    BindRequested(Bind),
    /// Client only: the server accepted the bind.
    Bound,
    /// The peer sent a message, and is owed one call to `respond`.
    Message { request: Request, sm: Sm },
    /// Server only. The peer is owed one call to `respond_to_query`.
    Query { request: Request, query: Query },
    /// Server only. The peer is owed one call to `respond`.
    Cancel { request: Request, cancel: Cancel },
    /// What became of a message given to `send`. Each gets exactly one, before `Closed`.
    Answered { tag: T, answer: Answer },
    /// The answer to a message whose time had run out, with the tag given to `await_late`.
    Late { tag: T, answer: Answer },
    /// In place of `Answered`, for a `query` that succeeded.
    Found { tag: T, report: QueryReport },
    /// The last event. The output may still hold bytes for the peer.
    Closed(CloseReason),
}

/// Names a received request when responding to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub(super) command: Command,
    pub(super) sequence: u32,
    /// Of its body.
    pub(super) length: u32,
}

impl Request {
    /// The peer's sequence number, which need not be unique.
    pub fn sequence(self) -> u32 {
        self.sequence
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The id is empty if the peer gave none.
    Accepted {
        message_id: Bytes,
    },
    Refused(Status),
    /// Time ran out or the session closed. The peer may have accepted the message.
    Unanswered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloseReason {
    /// An orderly end, asked for by either side.
    #[error("unbound")]
    Unbound,
    #[error("bind refused with {0}")]
    BindRefused(Status),
    #[error("not bound in time")]
    BindTimedOut,
    #[error("no answer to enquire_link")]
    TimedOut,
    #[error("a whole window of messages had no answer in time")]
    Stalled,
    #[error("no answer to unbind")]
    UnbindTimedOut,
    #[error("not an SMPP frame: its length field reads {length}")]
    BadFrame { length: u32 },
    /// The peer closed the connection without unbinding.
    #[error("closed by the peer")]
    PeerClosed,
    #[error("connection failed: {0}")]
    Io(io::ErrorKind),
    /// The caller's own reason, given to `abort`.
    #[error("{0}")]
    Aborted(&'static str),
}
