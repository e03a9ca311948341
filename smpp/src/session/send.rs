//! The requests that a session sends for its caller.

use std::time::Instant;

use bytes::BytesMut;

use super::{Phase, Role, Session};
use crate::codec::{Command, encode};
use crate::{Cancel, Query, Sm, Status};

impl<T> Session<T> {
    /// How many messages [`send`](Self::send) will take now.
    pub fn room(&self) -> usize {
        let open = self.phase == Phase::Bound && self.input_ended.is_none();
        if open && self.may_send(self.role) {
            self.config.window.saturating_sub(self.in_flight() + self.window.overdue())
        } else {
            0
        }
    }

    /// Sends a submit_sm from a client, a deliver_sm from a server, or a data_sm to a peer that
    /// wants one. A message that the wire cannot carry (a NUL in an address, over 255 bytes in
    /// short_message) is answered as refused.
    ///
    /// # Panics
    /// If there is no [`room`](Self::room).
    pub fn send(&mut self, now: Instant, sm: &Sm, tag: T) {
        let with_tlvs = self.takes_tlvs();
        let command = match self.role {
            _ if self.config.dialect.data_sm && with_tlvs && encode::fits_data_sm(sm) => {
                Command::DATA_SM
            }
            Role::Server => Command::DELIVER_SM,
            Role::Client => Command::SUBMIT_SM,
        };
        self.request(now, command, tag, |out, sequence| {
            encode::sm(out, command, sequence, sm, with_tlvs)
        });
    }

    /// Sends a query_sm, which ends as `Found`, or as `Answered` if it fails. It needs room too.
    pub fn query(&mut self, now: Instant, query: &Query, tag: T) {
        self.request(now, Command::QUERY_SM, tag, |out, sequence| {
            encode::query(out, sequence, query);
            Ok(())
        });
    }

    /// Sends a cancel_sm, which ends as `Answered`. It needs room too.
    pub fn cancel(&mut self, now: Instant, cancel: &Cancel, tag: T) {
        self.request(now, Command::CANCEL_SM, tag, |out, sequence| {
            encode::cancel(out, sequence, cancel);
            Ok(())
        });
    }

    /// Asks for a `Late` event with this tag, should the peer yet answer the message that the
    /// latest event gave as unanswered. Returns false if no answer can come.
    ///
    /// The session waits for as long as it is open, for the newest 1,024 such messages or a
    /// window of them, whichever is more.
    pub fn await_late(&mut self, tag: T) -> bool {
        let Some(sequence) = self.timed_out.take().filter(|_| self.wants_input()) else {
            return false;
        };
        self.window.await_late(sequence, tag, self.config.window);
        true
    }

    fn request(
        &mut self,
        now: Instant,
        command: Command,
        tag: T,
        write: impl FnOnce(&mut BytesMut, u32) -> Result<(), Status>,
    ) {
        assert!(self.room() > 0, "sent past the window");
        self.now = now;
        let sequence = self.window.next_sequence();
        match self.write(|out| write(out, sequence)) {
            Ok(()) => self.window.push(command, sequence, now + self.config.response_timeout, tag),
            Err(status) => self.unsendable.push_back((tag, status)),
        }
    }
}
