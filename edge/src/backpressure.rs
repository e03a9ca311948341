//! Slows a peer that sends faster than its messages can be stored.

use std::time::Instant;

use smpp::{Event, Session};

use crate::{Now, Tag};

/// A bind is not read while this many of its messages wait to be stored.
const MAX_OWED: usize = 2048;

pub fn next_event(session: &mut Session<Tag>, now: Now) -> Option<Event<Tag>> {
    if is_held(session) { None } else { session.poll_event(now.instant) }
}

/// A session that is held needs no timer: the engine's answers wake it.
pub fn wake_at(session: &Session<Tag>) -> Option<Instant> {
    session.poll_timeout().filter(|_| !is_held(session))
}

fn is_held(session: &Session<Tag>) -> bool {
    session.owed() >= MAX_OWED && !session.is_closed()
}
