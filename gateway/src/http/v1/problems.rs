//! Puts refusals into words.

use std::fmt::Display;
use std::time::Duration;

use axum::http::StatusCode;
use proto::events::Cause;
use web::Problem;

use crate::Limit;
use crate::http::once::{KeyedRejection, LARGEST_KEYED};
use crate::http::{Fault, Rejection};
use crate::json::word;

/// How a request holds its messages, and so how their fields are named.
#[derive(Clone, Copy)]
pub enum Form {
    Single,
    Batch,
}

impl Form {
    pub fn mistake(self, index: usize, (field, rule): (&str, impl Display)) -> Problem {
        let field = match self {
            Self::Single => field.into(),
            Self::Batch => format!("messages[{index}].{field}"),
        };
        invalid(format_args!("{field} {rule}")).field(field)
    }

    pub fn rejection(self, rejection: Rejection) -> Problem {
        match rejection {
            Rejection::Invalid { index, fault: fault @ Fault::Barred(cause) } => {
                self.mistake(index, mistake(fault)).code(word(cause.as_str_name()))
            }
            Rejection::Invalid { index, fault } => self.mistake(index, mistake(fault)),
            Rejection::Limited(limit, wait) => {
                let (code, detail) = match limit {
                    Limit::Rate => ("rate", "you are over your rate"),
                    Limit::Backlog | Limit::OpenGroups => {
                        ("backlog", "too many of your messages wait")
                    }
                };
                let detail = format!("{detail}, so nothing was sent; try again later");
                Problem::new(StatusCode::TOO_MANY_REQUESTS, detail).code(code).retry_after(wait)
            }
            Rejection::NoCredit => {
                let detail = "your credit does not cover this, so nothing was sent; /v1/balance \
                              says what you have";
                Problem::new(StatusCode::PAYMENT_REQUIRED, detail).code("no_credit")
            }
            Rejection::Unavailable => {
                unavailable("storing was not confirmed; try again, with the same Idempotency-Key")
            }
        }
    }

    pub fn keyed_rejection(self, rejection: KeyedRejection) -> Problem {
        match rejection {
            KeyedRejection::Mistaken(problem) => problem,
            KeyedRejection::Rejected(rejection) => self.rejection(rejection),
            KeyedRejection::Reused => {
                invalid("this key was used for another request; make a new one")
                    .code("key_reused")
                    .field("Idempotency-Key")
            }
            KeyedRejection::TooLarge => too_large(format_args!(
                "a batch with an Idempotency-Key may take {LARGEST_KEYED} bytes to store"
            )),
        }
    }
}

fn mistake(fault: Fault) -> (&'static str, &'static str) {
    match fault {
        Fault::Source => ("from", "must be a number, or a name of up to 11 ASCII characters"),
        Fault::Destination | Fault::Barred(Cause::BadNumber) => {
            ("to", "must be a number with no spaces, like +447700900123")
        }
        Fault::TooLong => ("text", "must fit 255 parts"),
        Fault::Schedule => ("send_at", "must be within 366 days"),
        Fault::Validity => ("valid_for", "must be 1 or more"),
        Fault::Malformed(_) => ("text", "cannot be sent as it is"),
        Fault::Barred(Cause::Sender) => ("from", "is not a sender that you may use"),
        Fault::Barred(Cause::NoRoute) => ("to", "has no route"),
        Fault::Barred(Cause::NoPrice) => ("to", "is not in your price list"),
        Fault::Barred(Cause::OptedOut) => ("to", "has opted out of your messages"),
        Fault::Barred(_) => ("to", "may not be sent this message"),
    }
}

pub fn invalid(detail: impl Display) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail).code("invalid")
}

pub fn too_large(limit: impl Display) -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("{limit}; split it")).field("messages")
}

pub fn unavailable(detail: &str) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail).retry_after(Duration::ZERO)
}
