//! Folds the endings of a message's parts into one.

use prost::Message as _;
use proto::records::{Ending, Message};
use proto::state::Tracked;
use stream::{Error, Result, Timestamp};

use crate::timers::{AFTER_FAILURE, wait};

pub trait TrackedExt {
    fn read_message(&self) -> Result<Message>;
    fn position(&self, index: u32) -> Result<usize, usize>;
    /// The message's ending, once it has been sent and every part has reported.
    fn verdict(&self) -> Option<Ending>;
    /// Of the lowest part that has failed.
    fn failure(&self) -> Option<&Ending>;
    /// Once a part has failed the message is lost, so the rest are not worth a long wait.
    fn hurry_if_failed(&mut self, now: Timestamp);
}

impl TrackedExt for Tracked {
    fn read_message(&self) -> Result<Message> {
        let message = self.message.clone().and_then(|bytes| Message::decode(bytes).ok());
        message.ok_or_else(|| Error::Fatal("a tracked message is unreadable".into()))
    }

    fn position(&self, index: u32) -> Result<usize, usize> {
        self.parts.binary_search_by_key(&index, |part| part.index)
    }

    fn verdict(&self) -> Option<Ending> {
        if !self.sent() || self.parts.iter().any(|part| part.ending.is_none()) {
            return None;
        }
        let endings = self.parts.iter().flat_map(|part| &part.ending);
        self.failure().or_else(|| endings.max_by_key(|ending| ending.at)).cloned()
    }

    fn failure(&self) -> Option<&Ending> {
        self.parts.iter().flat_map(|part| &part.ending).find(|ending| !ending.is_success())
    }

    fn hurry_if_failed(&mut self, now: Timestamp) {
        let short = wait(now, AFTER_FAILURE);
        if self.sent() && short.until < self.wait.until && self.failure().is_some() {
            self.wait = short;
        }
    }
}
