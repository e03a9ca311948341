//! How long a stage waits for a slow broker.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Shared;
use crate::engine::Inbox;
use crate::port::{Edge, Work};
use crate::{Error, Result};

/// Giving up on a commit repeats what links have sent, so it outlasts a broker's failover.
const COMMIT_PATIENCE: Duration = Duration::from_secs(30);
const COMMIT_PATIENCE_STOPPING: Duration = Duration::from_secs(5);

/// Called whenever a broker is slow. An error gives up.
pub(super) type Patience<'a> = &'a mut dyn FnMut() -> Result<()>;

/// To see an order to stop, it moves the notes that wait in `inbox` to `held`.
pub(super) fn patience(
    shared: &Shared,
    inbox: &mut Inbox,
    held: &mut VecDeque<Work>,
) -> impl FnMut() -> Result<()> {
    let started_at = Instant::now();
    move || {
        held.extend(inbox.turn_away(Duration::ZERO));
        let limit = match (inbox.stopping, shared.is_ready()) {
            (false, _) => COMMIT_PATIENCE,
            (true, true) => COMMIT_PATIENCE_STOPPING,
            (true, false) => Duration::ZERO,
        };
        match started_at.elapsed() < limit {
            true => Ok(()),
            false => Err(Error::Interrupted("Kafka does not take transactions".into())),
        }
    }
}
