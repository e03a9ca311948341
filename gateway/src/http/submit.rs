//! From a request's messages to stored parts, by the rules that an SMPP submit meets.

use std::time::{Duration, Instant};

use axum::body::Bytes;
use catalogue::Catalogue;
use edge::{Now, Origin};
use prices::Library;
use proto::events::{Cause, Direction};
pub use proto::records::Accepted;
use proto::records::callback::Style;
use proto::records::{Callback, Id, Part};
use smpp::{Address, Sm, Status};
use stream::Timestamp;
use view::View;

use super::{Api, Caller};
use crate::Limit;
use crate::credit::{self, Hold, Shortfall};

/// What SMPP has room for.
const LONGEST_ADDRESS: usize = 20;
/// A backlog does not shrink in a moment.
const BACKLOG_WAIT: Duration = Duration::from_secs(10);

/// One message, however long. It gets one id, and is cut to size for its supplier.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    /// As the common SMPP peer would write it, but with all of its user data in `short_message`.
    pub sm: Sm,
    /// These two come before the times in `sm`.
    pub scheduled_at: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    pub callback: Callback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// The first message that can never be sent, from 0. None of the others is stored.
    Invalid { index: usize, fault: Fault },
    /// None is stored. They may be sent again after this time.
    Limited(Limit, Duration),
    /// The customer cannot pay for all of them, so none is stored.
    NoCredit,
    /// Storing failed, or was not confirmed. On Kafka, some may be stored all the same.
    Unavailable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Source,
    Destination,
    /// It needs more than 255 parts.
    TooLong,
    /// It is unreadable, or too far ahead.
    Schedule,
    /// It is unreadable, or ends before the message may leave.
    Validity,
    /// Its header or TLVs, with the status that a bind would be given.
    Malformed(Status),
    /// The catalogue has no route for it, or forbids it.
    Barred(Cause),
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        match status {
            Status::INVALID_SOURCE => Self::Source,
            Status::INVALID_DESTINATION => Self::Destination,
            Status::INVALID_MESSAGE_LENGTH => Self::TooLong,
            Status::INVALID_SCHEDULE => Self::Schedule,
            Status::INVALID_EXPIRY => Self::Validity,
            _ => Self::Malformed(status),
        }
    }
}

/// An address as a person types it, with the type that suits it.
pub fn address(typed: &str) -> Address {
    let ton_npi = sms::number::guess_ton_npi(typed);
    let bare = typed.strip_prefix('+').filter(|_| ton_npi == sms::number::INTERNATIONAL);
    let text = Bytes::copy_from_slice(bare.unwrap_or(typed).as_bytes());
    Address { ton: ton_npi.0, npi: ton_npi.1, text }
}

/// Messages that have been checked, and the answer to give once they are stored.
pub(super) struct Prepared {
    /// Each with its key.
    pub parts: Vec<(Vec<u8>, Part)>,
    pub accepted: Vec<Accepted>,
}

impl Api {
    /// Returns an id and a count of parts for each message, in order, once all are stored.
    pub async fn submit(
        &self,
        caller: &Caller,
        submissions: Vec<Submission>,
    ) -> Result<Vec<Accepted>, Rejection> {
        let now = Now::read();
        let mut prepared = caller.prepare(submissions, &self.accounts.view, now)?;
        let hold = self.admit(caller, &mut prepared, now.instant).await?;
        let is_stored = self.desk.store(prepared.parts).await;
        hold.into_iter().for_each(|hold| hold.settle(is_stored));
        is_stored.then_some(prepared.accepted).ok_or_else(|| caller.unavailable())
    }

    /// Counts all of the messages against the customer's limits and its credit, or none.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        prepared: &mut Prepared,
        now: Instant,
    ) -> Result<Option<Hold>, Rejection> {
        caller.check_limits(prepared, now)?;
        let (customer, parts) = (&caller.customer, prepared.parts.iter().map(|(_, part)| part));
        let Some(demand) = credit::demand(customer, parts, now) else { return Ok(None) };
        let hold = self.accounts.credit.take(&customer.name, demand).await;
        let hold = hold.inspect_err(|why| caller.account.lock().0.refused(*why));
        let hold = hold.map_err(|shortfall| match shortfall {
            Shortfall::NoCredit => Rejection::NoCredit,
            Shortfall::Unknown => Rejection::Unavailable,
        })?;
        prepared.parts.iter_mut().for_each(|(_, part)| hold.mark(part));
        Ok(Some(hold))
    }
}

impl Caller {
    pub(super) fn prepare(
        &self,
        submissions: Vec<Submission>,
        view: &View,
        now: Now,
    ) -> Result<Prepared, Rejection> {
        let (catalogue, books) = (view.catalogue.load(), view.books.load());
        let (count, (login, ids)) = (submissions.len(), &mut *self.account.lock());
        let (mut parts, mut accepted) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (index, submission) in submissions.into_iter().enumerate() {
            let id = match submission.callback.style() {
                Style::Jasmin => ids.next_uuid_for(&self.customer.name, now.wall),
                _ => ids.next_for(&self.customer.name, now.wall),
            };
            let made = self.part(submission, id, &catalogue, &books, now.wall);
            let made = made.inspect_err(|fault| login.refused(*fault));
            let (part, count) = made.map_err(|fault| Rejection::Invalid { index, fault })?;
            accepted.push(Accepted { id, parts: count as u32 });
            parts.push((part.key(), part));
        }
        Ok(Prepared { parts, accepted })
    }

    pub(super) fn unavailable(&self) -> Rejection {
        self.account.lock().0.refused(crate::refusals::Why::Unstored);
        Rejection::Unavailable
    }

    fn check_limits(&self, prepared: &Prepared, now: Instant) -> Result<(), Rejection> {
        let (login, _) = &mut *self.account.lock();
        let room = prepared.parts.iter().try_for_each(|(key, it)| login.check_part(it, key, now));
        room.map_err(|limit| Rejection::Limited(limit, BACKLOG_WAIT))?;
        let parts = prepared.accepted.iter().map(|accepted| accepted.parts).sum();
        login.take_rate(parts, now).map_err(|limit| Rejection::Limited(limit, login.rest(now)))
    }

    /// Also says how many SMS it makes.
    fn part(
        &self,
        Submission { sm, scheduled_at, valid_until, callback }: Submission,
        id: Id,
        catalogue: &Catalogue,
        books: &Library,
        now: Timestamp,
    ) -> Result<(Part, usize), Fault> {
        check_addresses(&sm)?;
        let (account, profile) = (&self.customer.name, &self.profile);
        // Parts that a client has cut itself may each come on another connection.
        let origin = Origin { direction: Direction::Mt, account, bind: 0, profile };
        let mut part = edge::intake(sm, origin, id, now)?;
        part.scheduled_at = scheduled_at.map(|at| at.0).or(part.scheduled_at);
        part.valid_until = valid_until.map(|at| at.0).or(part.valid_until);
        part.handle.registered_delivery |= super::legacy::receipts(&callback);
        part.callback = Some(callback.into());

        let leaves_at = part.scheduled_at.unwrap_or(0).max(now.0);
        if leaves_at > (now + edge::LONGEST_SCHEDULE).0 {
            return Err(Fault::Schedule);
        }
        if part.valid_until.is_some_and(|until| until <= leaves_at) {
            return Err(Fault::Validity);
        }
        edge::screen(&part, &self.customer, catalogue).map_err(|it| Fault::Barred(it.cause))?;
        let count = sms::count(part.header.alphabet(), &part.content.segment());
        let count = count.or(Err(Fault::TooLong))?;
        credit::price(&mut part, catalogue, books).map_err(Fault::Barred)?;
        Ok((part, count))
    }
}

/// A PDU could not have brought these, so intake does not look for them.
fn check_addresses(Sm { source, destination, .. }: &Sm) -> Result<(), Fault> {
    let is_writable = |Address { text, .. }: &Address| {
        text.len() <= LONGEST_ADDRESS && text.iter().all(|byte| matches!(byte, b' '..=b'~'))
    };
    if !is_writable(destination) || sms::number::is_name(&destination.text) {
        return Err(Fault::Destination);
    }
    is_writable(source).then_some(()).ok_or(Fault::Source)
}
