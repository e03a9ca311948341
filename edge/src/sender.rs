//! Puts each message's PDUs on one bind, in order, and gathers the answers.

use std::collections::VecDeque;
use std::time::Instant;
use std::vec;

use bytes::Bytes;
use foldhash::HashMap;
use proto::records::{self, Answers};
use smpp::{Answer, Session, Sm, Status};
use stream::outbox::Ticket;

use crate::Now;

/// Far above the 64 characters that SMPP allows an id, and short enough for rows and records.
const MAX_FIELD_BYTES: usize = 256;

/// Bounds a peer's id or code. A response's id and its receipt's are cut alike, and so still match.
pub fn clip(mut field: Bytes) -> Bytes {
    field.truncate(MAX_FIELD_BYTES);
    field
}

pub struct Pdu {
    pub index: u32,
    pub sm: Sm,
}

/// Names a PDU in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tag {
    job: u64,
    index: u32,
    sent_at: u64,
}

struct Job {
    ticket: Ticket,
    in_flight: usize,
    answers: Answers,
}

#[derive(Default)]
pub struct Sender {
    jobs: HashMap<u64, Job>,
    /// The newest job's number. Only that job can have PDUs unsent.
    newest: u64,
    unsent: vec::IntoIter<Pdu>,
    /// PDUs whose time has run out, each with the time until which a late answer still counts.
    overdue: VecDeque<(Instant, Tag)>,
}

impl Sender {
    /// Whether a message has PDUs still to send. No other may start before they have gone.
    pub fn is_busy(&self) -> bool {
        self.unsent.len() > 0
    }

    /// Whether all that is left is to await the answers that are due. An unbind does that.
    pub fn is_settling(&self) -> bool {
        !self.is_busy() && self.overdue.is_empty()
    }

    /// Returns the message at once if it has nothing to send.
    pub fn start(&mut self, ticket: Ticket, pdus: Vec<Pdu>) -> Option<(Ticket, Answers)> {
        assert!(!self.is_busy(), "two messages interleaved");
        self.newest += 1;
        self.unsent = pdus.into_iter();
        self.jobs.insert(self.newest, Job { ticket, in_flight: 0, answers: Answers::default() });
        self.finish(self.newest)
    }

    /// Sends one PDU, if there is one. The session must have room.
    pub fn send_next(&mut self, session: &mut Session<Tag>, now: Now) {
        if let (Some(pdu), Some(job)) = (self.unsent.next(), self.jobs.get_mut(&self.newest)) {
            job.in_flight += 1;
            let tag = Tag { job: self.newest, index: pdu.index, sent_at: now.wall.0 };
            session.send(now.instant, &pdu.sm, tag);
        }
    }

    /// Returns the message if this was the last answer that it waited for.
    pub fn answered(&mut self, tag: Tag, answer: Answer) -> Option<(Ticket, Answers)> {
        let (status, message_id) = match answer {
            Answer::Accepted { message_id } => (Some(Status::OK.0), clip(message_id)),
            Answer::Refused(status) => (Some(status.0), Bytes::new()),
            Answer::Unanswered => (None, Bytes::new()),
        };
        if status != Some(Status::OK.0) {
            self.hold_back_rest(tag);
        }
        let job = self.jobs.get_mut(&tag.job)?;
        job.in_flight -= 1;
        let Tag { index, sent_at, .. } = tag;
        job.answers.answers.push(records::Answer { index, sent_at, status, message_id });
        self.finish(tag.job)
    }

    /// Keeps a message open for the answer to a PDU whose time has run out.
    pub fn await_late(&mut self, tag: Tag, until: Instant) {
        self.hold_back_rest(tag);
        self.overdue.push_back((until, tag));
    }

    /// Whether a late answer is still awaited. If so, it must be given to `answered`.
    pub fn claim_overdue(&mut self, tag: Tag) -> bool {
        let place = self.overdue.iter().position(|(_, overdue)| *overdue == tag);
        place.and_then(|place| self.overdue.remove(place)).is_some()
    }

    /// A PDU that was awaited until `now`, or with `None` any. It must be given to `answered`.
    pub fn next_forlorn(&mut self, now: Option<Instant>) -> Option<Tag> {
        self.overdue.pop_front_if(|(until, _)| now.is_none_or(|now| *until <= now)).map(|it| it.1)
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.overdue.front().map(|(until, _)| *until)
    }

    /// Drops the unsent PDUs. Returns their message unless it still waits for answers.
    pub fn abandon(&mut self) -> Option<(Ticket, Answers)> {
        self.unsent = vec::IntoIter::default();
        self.finish(self.newest)
    }

    /// The rest would overtake this part, or follow one that will never arrive.
    fn hold_back_rest(&mut self, tag: Tag) {
        if tag.job == self.newest {
            self.unsent = vec::IntoIter::default();
        }
    }

    fn finish(&mut self, job: u64) -> Option<(Ticket, Answers)> {
        let is_waiting = self.jobs.get(&job)?.in_flight > 0 || job == self.newest && self.is_busy();
        if is_waiting { None } else { self.jobs.remove(&job).map(|job| (job.ticket, job.answers)) }
    }
}
