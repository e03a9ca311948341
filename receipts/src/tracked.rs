//! Folds the endings of a message's parts into one.

use prost::Message as _;
use proto::events::State;
use proto::records::{Ending, Message};
use proto::state::Tracked;
use stream::{Error, Result, Timestamp};

use crate::timers::{AFTER_FAILURE, wait};

pub trait TrackedExt {
    fn read_message(&self) -> Result<Message>;
    fn position(&self, index: u32) -> Result<usize, usize>;
    /// The message's ending, once it has been sent and enough parts have reported.
    fn verdict(&self) -> Option<Ending>;
    /// Of the lowest part that has failed.
    fn failure(&self) -> Option<&Ending>;
    /// Once a part has failed the message is lost, so the rest are not worth a long wait.
    fn hurry_if_failed(&mut self, now: Timestamp);
    /// Notes an intermediate state, and says whether it is news. Each is passed on once.
    fn hear(&mut self, state: State) -> bool;
    fn heard(&self) -> impl Iterator<Item = State>;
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
        if !self.sent() || !self.any_part() && self.parts.iter().any(|part| part.ending.is_none()) {
            return None;
        }
        let endings = self.parts.iter().flat_map(|part| &part.ending);
        // A part that is only known to be sent keeps the message from counting as delivered.
        let weakest = || endings.max_by_key(|ending| (ending.state() == State::Sent, ending.at));
        self.failure().or_else(weakest).cloned()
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

    fn hear(&mut self, state: State) -> bool {
        let before = self.progress();
        self.progress = Some(before | 1 << state as u32);
        self.progress() != before
    }

    fn heard(&self) -> impl Iterator<Item = State> {
        let states = [State::Sent, State::Pending].into_iter();
        states.filter(|state| self.progress() & 1 << *state as u32 != 0)
    }
}
