//! What a session does with each PDU from its peer.

use std::mem;
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::watch::Slip;
use super::{Answer, CloseReason, Event, Phase, Request, Role, Session};
use crate::codec::{self, Command, Frame, HEADER_LEN, Header, MAX_FRAME_LEN, decode, encode};
use crate::{BindKind, Status};

/// A peer that has sent unbind may still answer the messages that crossed it, which saves
/// repeating them. Many never do, so the wait is short.
const CROSSING_TIMEOUT: Duration = Duration::from_secs(1);

/// Ample for a bind, and all that a stranger can make us wait for and hold.
const MAX_UNBOUND_FRAME_LEN: usize = 4096;

impl<T> Session<T> {
    /// Handles PDUs until one makes an event or the input runs out.
    pub(super) fn receive(&mut self) -> Option<Event<T>> {
        // Moved out so that a handler can borrow its frame and the session at once.
        let mut input = mem::take(&mut self.input);
        let mut event = None;
        while event.is_none() && self.is_listening() {
            match codec::frame_up_to(self.max_frame_len(), &input) {
                Frame::Whole(header, body) => {
                    self.probe_deadline = None;
                    self.show(&input[..HEADER_LEN + body.len()]);
                    event = self.on_pdu(header, body);
                    input.advance(HEADER_LEN + body.len());
                }
                Frame::Bad(length) => {
                    self.show(&length.to_be_bytes());
                    self.protocol_errors += 1;
                    self.write_error(Command::GENERIC_NACK, Status::INVALID_COMMAND_LENGTH, 0);
                    self.input_ended = Some(CloseReason::BadFrame { length });
                    input.clear();
                }
                Frame::Partial => {
                    self.on_input_exhausted();
                    break;
                }
            }
        }
        self.input = input;
        event
    }

    fn max_frame_len(&self) -> usize {
        if self.phase == Phase::Opening { MAX_UNBOUND_FRAME_LEN } else { MAX_FRAME_LEN }
    }

    fn is_listening(&self) -> bool {
        !matches!(self.phase, Phase::Deciding(_) | Phase::Finishing(_)) && !self.is_closed()
    }

    fn on_input_exhausted(&mut self) {
        let Some(reason) = self.input_ended else { return };
        let limit = self.config.response_timeout;
        match (self.phase, reason) {
            // Some peers hang up in place of unbind_resp, or without waiting for ours.
            (Phase::UnbindSent { .. }, _) | (Phase::PeerUnbinding { .. }, CloseReason::Io(_)) => {
                self.abort(CloseReason::Unbound);
            }
            (Phase::PeerUnbinding { .. }, _) => {}
            (_, CloseReason::PeerClosed | CloseReason::BadFrame { .. }) => {
                self.enter(Phase::Finishing(reason), limit);
            }
            _ => self.abort(reason),
        }
    }

    fn on_pdu(&mut self, header: Header, body: &[u8]) -> Option<Event<T>> {
        let Header { command, sequence, .. } = header;
        let request = Request { command, sequence, length: body.len() as u32 };
        if command.is_response() {
            return self.on_response(header, body);
        }
        let outcome = match (command, command.bind_kind()) {
            _ if command.is_message() => self.on_message(request, body),
            (Command::QUERY_SM | Command::CANCEL_SM, _) => self.on_query(request, body),
            (_, Some(kind)) => self.on_bind(request, kind, body),
            (Command::UNBIND, _) => self.on_unbind(sequence).map(|()| None),
            (Command::ENQUIRE_LINK, _) => {
                self.write(|out| encode::bare(out, command.response(), Status::OK, sequence));
                Ok(None)
            }
            (Command::ALERT_NOTIFICATION, _) => Ok(None),
            (
                Command::REPLACE_SM
                | Command::SUBMIT_MULTI
                | Command::BROADCAST_SM
                | Command::QUERY_BROADCAST_SM
                | Command::CANCEL_BROADCAST_SM,
                _,
            ) => Err(Status::INVALID_COMMAND_ID),
            _ => {
                self.refuse(request, Command::GENERIC_NACK, Status::INVALID_COMMAND_ID);
                Ok(None)
            }
        };
        outcome.unwrap_or_else(|status| {
            self.refuse(request, command.response(), status);
            None
        })
    }

    fn refuse(&mut self, request: Request, response: Command, status: Status) {
        self.note(Slip::Refused(request.command, status));
        self.write_error(response, status, request.sequence);
    }

    fn on_message(&mut self, request: Request, body: &[u8]) -> Result<Option<Event<T>>, Status> {
        let (peer, ours) = match self.role {
            Role::Server => (Role::Client, Command::DELIVER_SM),
            Role::Client => (Role::Server, Command::SUBMIT_SM),
        };
        if request.command == ours {
            return Err(Status::INVALID_COMMAND_ID);
        }
        self.check_bound(peer)?;
        let sm = decode::sm(request.command, body, peer == Role::Client)?;
        Ok(self.owe(request).then_some(Event::Message { request, sm }))
    }

    fn on_query(&mut self, request: Request, body: &[u8]) -> Result<Option<Event<T>>, Status> {
        if self.role == Role::Client {
            return Err(Status::INVALID_COMMAND_ID);
        }
        self.check_bound(Role::Client)?;
        let event = match request.command {
            Command::QUERY_SM => Event::Query { request, query: decode::query(body)? },
            _ => Event::Cancel { request, cancel: decode::cancel(body)? },
        };
        Ok(self.owe(request).then_some(event))
    }

    /// Returns false if the request has been told to try later instead.
    fn owe(&mut self, request: Request) -> bool {
        if let Some(status) = self.try_later() {
            self.write_error(request.command.response(), status, request.sequence);
            return false;
        }
        self.owed += 1;
        self.owed_bytes += request.length as usize;
        true
    }

    fn check_bound(&self, sender: Role) -> Result<(), Status> {
        let open = matches!(self.phase, Phase::Bound | Phase::Draining | Phase::UnbindSent { .. });
        if open && self.may_send(sender) { Ok(()) } else { Err(Status::INVALID_BIND_STATE) }
    }

    fn on_bind(
        &mut self,
        request: Request,
        kind: BindKind,
        body: &[u8],
    ) -> Result<Option<Event<T>>, Status> {
        if self.role == Role::Client {
            return Err(Status::INVALID_COMMAND_ID);
        }
        if self.phase != Phase::Opening {
            return Err(Status::ALREADY_BOUND);
        }
        let bind = decode::bind(kind, body)
            .inspect_err(|&status| self.abort(CloseReason::BindRefused(status)))?;
        self.kind = Some(kind);
        self.version = bind.interface_version;
        self.phase = Phase::Deciding(request);
        Ok(Some(Event::BindRequested(bind)))
    }

    fn on_unbind(&mut self, sequence: u32) -> Result<(), Status> {
        if matches!(self.phase, Phase::Opening | Phase::PeerUnbinding { .. }) {
            return Err(Status::INVALID_BIND_STATE);
        }
        self.enter(Phase::PeerUnbinding { sequence }, self.config.response_timeout);
        self.window.hurry(self.now + CROSSING_TIMEOUT);
        Ok(())
    }

    fn on_response(&mut self, header: Header, body: &[u8]) -> Option<Event<T>> {
        let Header { command, mut status, sequence } = header;
        let (request, nack) = (command.request(), command == Command::GENERIC_NACK);
        if nack && status == Status::OK {
            status = Status::UNKNOWN_ERROR;
        }
        if (nack
            || request.is_message()
            || matches!(request, Command::QUERY_SM | Command::CANCEL_SM))
            && let Some(event) = self.on_answer(Header { status, ..header }, body)
        {
            return Some(event);
        }
        match self.phase {
            Phase::Opening
                if self.role == Role::Client && (nack || request.bind_kind().is_some()) =>
            {
                return self.on_bind_response(status, body);
            }
            Phase::UnbindSent { sequence: sent }
                if request == Command::UNBIND || (nack && sequence == sent) =>
            {
                self.abort(CloseReason::Unbound);
            }
            _ if matches!(request, Command::ENQUIRE_LINK | Command::UNBIND) => {}
            // Never answered: two peers that nack each other's nacks would not stop.
            _ => self.note(Slip::Stray(header)),
        }
        None
    }

    fn on_answer(&mut self, header: Header, body: &[u8]) -> Option<Event<T>> {
        let Header { command, status, sequence } = header;
        let renewed = match self.phase {
            Phase::PeerUnbinding { .. } => self.now,
            _ => self.now + self.config.response_timeout,
        };
        let answer = || match status {
            Status::OK => {
                Answer::Accepted { message_id: Bytes::copy_from_slice(decode::until_nul(body)) }
            }
            _ => Answer::Refused(status),
        };
        match self.window.take(command, sequence, renewed) {
            Some(tag) if command.request() == Command::QUERY_SM && status == Status::OK => {
                Some(match decode::report(body) {
                    Ok(report) => Event::Found { tag, report },
                    Err(status) => Event::Answered { tag, answer: Answer::Refused(status) },
                })
            }
            Some(tag) => Some(Event::Answered { tag, answer: answer() }),
            None if command.answers(Command::SUBMIT_SM) => {
                self.window.take_late(sequence).map(|tag| Event::Late { tag, answer: answer() })
            }
            None => None,
        }
    }

    fn on_bind_response(&mut self, status: Status, body: &[u8]) -> Option<Event<T>> {
        if status != Status::OK {
            self.abort(CloseReason::BindRefused(status));
            return None;
        }
        // The specification reads silence as "no TLVs", but most servers that omit it take them.
        self.version = self.version.min(decode::server_version(body).unwrap_or(u8::MAX));
        self.become_bound();
        Some(Event::Bound)
    }
}
