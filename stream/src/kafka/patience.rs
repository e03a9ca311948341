//! How long a stage waits for a slow broker.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Shared;
use crate::engine::Inbox;
use crate::port::{Edge, Work};
use crate::{Error, Result};

/// Giving up on a commit repeats what links have sent, so it outlasts a broker's failover.
const COMMIT_PATIENCE: Duration = Duration::from_secs(30);

/// Called whenever a broker is slow. An error gives up.
pub(super) type Patience<'a> = &'a mut dyn FnMut() -> Result<()>;

/// To see an order to stop, it moves the notes that wait in `inbox` to `held`. A stop waits for
/// an absent broker only if there may be work to record.
pub(super) fn patience(
    shared: &Shared,
    inbox: &mut Inbox,
    held: &mut VecDeque<Work>,
    has_records: bool,
) -> impl FnMut() -> Result<()> {
    let (started_at, mut stopping_since) = (Instant::now(), None);
    move || {
        held.extend(inbox.turn_away(Duration::ZERO));
        let can_wait = match inbox.stopping {
            false => started_at.elapsed() < COMMIT_PATIENCE,
            true => {
                let waited = stopping_since.get_or_insert_with(Instant::now).elapsed();
                let is_worth_it = has_records || !held.is_empty() || shared.is_ready();
                is_worth_it && waited < shared.settings.drain_timeout
            }
        };
        match can_wait {
            true => Ok(()),
            false => Err(Error::Interrupted("Kafka does not take transactions".into())),
        }
    }
}
