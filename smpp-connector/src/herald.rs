//! Tells the cluster whether a link is up or down.

use std::sync::Arc;
use std::time::{Duration, Instant};

use view::{Links, Standing};

/// How long a link may be without a bind before it counts as down, unless it is turned away.
/// A start, a hand-over or a rebind takes less.
const GRACE: Duration = Duration::from_secs(3);

pub struct Herald {
    supplier: String,
    links: Arc<Links>,
    said: Standing,
    down_at: Option<Instant>,
}

impl Herald {
    pub fn new(supplier: &str, links: Arc<Links>) -> Self {
        Self { supplier: supplier.into(), links, said: Standing::Unknown, down_at: None }
    }

    pub fn bound(&mut self) {
        self.down_at = None;
        self.say(Standing::Up);
    }

    pub fn unbound(&mut self, is_turned_away: bool, now: Instant) {
        if now >= *self.down_at.get_or_insert(now + GRACE) || is_turned_away {
            self.say(Standing::Down);
        }
    }

    /// The link is no longer this node's to speak for.
    pub fn withdraw(&mut self) {
        self.down_at = None;
        self.say(Standing::Unknown);
    }

    pub fn standing(&self) -> Standing {
        self.said
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.down_at
    }

    fn say(&mut self, standing: Standing) {
        if std::mem::replace(&mut self.said, standing) != standing {
            self.links.set(&self.supplier, standing);
        }
    }
}

impl Drop for Herald {
    fn drop(&mut self) {
        self.withdraw();
    }
}
