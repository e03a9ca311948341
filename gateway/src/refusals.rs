//! What a customer was refused. It is put into words only when someone asks.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;

use parking_lot::Mutex;
use proto::events::Cause;
use smpp::Status;
use stream::Timestamp;

use crate::credit::Shortfall;
use crate::http::Fault;
use crate::json::word;
use crate::{Limit, Refusal};

#[derive(Clone, Debug)]
pub(crate) enum Why {
    Login(Refusal, SocketAddr),
    Limit(Limit),
    Fault(Fault),
    Credit(Shortfall),
    Unstored,
}

impl From<Shortfall> for Why {
    fn from(shortfall: Shortfall) -> Self {
        Self::Credit(shortfall)
    }
}

impl From<Limit> for Why {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<Fault> for Why {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Status> for Why {
    fn from(status: Status) -> Self {
        Self::Fault(status.into())
    }
}

impl From<Cause> for Why {
    fn from(cause: Cause) -> Self {
        Self::Fault(Fault::Barred(cause))
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self {
            Self::Login(refusal, from) => return write!(f, "{refusal} (from {from})"),
            Self::Limit(limit) => return limit.fmt(f),
            Self::Credit(shortfall) => return shortfall.fmt(f),
            Self::Unstored => return f.write_str("it could not be stored"),
            Self::Fault(fault) => fault,
        };
        f.write_str(match fault {
            Fault::Source => "its sender is not valid",
            Fault::Destination | Fault::Barred(Cause::BadNumber) => "its number is not valid",
            Fault::TooLong => "it is too long",
            Fault::Schedule => "its schedule is unreadable, or too far ahead",
            Fault::Validity => "its validity is unreadable, or ends before it may leave",
            Fault::Barred(Cause::Sender) => "its sender is not among the customer's senders",
            Fault::Barred(Cause::NoRoute) => "its number has no route",
            Fault::Barred(Cause::Blocked) => "its number is blocked",
            Fault::Barred(Cause::Rule) => "a route refuses it",
            Fault::Barred(cause) => {
                return write!(f, "it is barred: {}", word(cause.as_str_name()).replace('_', " "));
            }
            Fault::Malformed(status) => return write!(f, "it is malformed: {status}"),
        })
    }
}

impl Why {
    /// One of a few words, for metrics.
    fn reason(&self) -> &'static str {
        match self {
            Self::Login(..) => "login",
            Self::Limit(Limit::Rate) => "rate",
            Self::Limit(Limit::Backlog) => "backlog",
            Self::Limit(Limit::OpenGroups) => "open_groups",
            Self::Fault(Fault::Source | Fault::Barred(Cause::Sender)) => "sender",
            Self::Fault(Fault::Destination | Fault::Barred(Cause::BadNumber)) => "bad_number",
            Self::Fault(Fault::Barred(Cause::NoRoute)) => "no_route",
            Self::Fault(Fault::Barred(_)) => "barred",
            Self::Fault(_) => "malformed",
            Self::Credit(Shortfall::NoCredit) => "no_credit",
            Self::Credit(Shortfall::Unknown) => "credit_unknown",
            Self::Unstored => "not_stored",
        }
    }
}

/// The last, and how many there were for each reason.
#[derive(Default)]
pub(crate) struct Refusals {
    last: Mutex<Option<(Timestamp, Why)>>,
    pub counts: Mutex<BTreeMap<&'static str, u64>>,
}

impl Refusals {
    #[cold]
    pub fn add(&self, why: Why) {
        *self.counts.lock().entry(why.reason()).or_default() += 1;
        *self.last.lock() = Some((Timestamp::now(), why));
    }

    pub fn last(&self) -> Option<view::Refused> {
        let (at, why) = self.last.lock().clone()?;
        let what = if matches!(why, Why::Login(..)) { "login" } else { "submit" };
        Some(view::Refused { at: at.0, what: what.into(), why: why.to_string() })
    }
}
