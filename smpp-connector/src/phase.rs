//! When a link may bind and send, and how long it has to close.

use std::time::{Duration, Instant};

/// How long binds may take to close once the tenure has run out. Another node may bind soon after.
const GRACE: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The supplier's outbox is not on this node.
    Waiting,
    Serving,
    /// Messages under way go on until `unbind_at`, and answers are awaited until `abort_at`.
    Closing {
        unbind_at: Instant,
        abort_at: Instant,
    },
    Stopped,
}

/// The time that a link which must give up its outbox has for each step of closing.
#[derive(Clone, Copy)]
pub struct Notice {
    pub to_unbind: Duration,
    pub to_abort: Duration,
}

impl Phase {
    /// `None` means that the link has its notice and has closed, so that it can leave the outbox.
    pub fn next(
        self,
        has_tenure: bool,
        is_connected: bool,
        notice: Option<Notice>,
        now: Instant,
    ) -> Option<Self> {
        Some(match (self, notice) {
            (Self::Stopped, _) => self,
            (Self::Waiting, Some(_)) => return None,
            (_, Some(_)) if !is_connected => return None,
            (Self::Waiting | Self::Serving, None) if has_tenure => Self::Serving,
            (Self::Waiting, None) => self,
            (Self::Serving, None) => Self::Closing { unbind_at: now, abort_at: now + GRACE },
            (Self::Serving, Some(Notice { to_unbind, to_abort })) => {
                Self::Closing { unbind_at: now + to_unbind, abort_at: now + to_abort }
            }
            (Self::Closing { .. }, _) if !is_connected => Self::Waiting,
            (Self::Closing { abort_at, .. }, _) if !has_tenure => {
                Self::Closing { unbind_at: now, abort_at: abort_at.min(now + GRACE) }
            }
            (Self::Closing { unbind_at, abort_at }, Some(notice)) => {
                Self::Closing { unbind_at, abort_at: abort_at.min(now + notice.to_abort) }
            }
            (Self::Closing { .. }, None) => self,
        })
    }
}
