//! One bind's query_sm and cancel_sm. They are answered beside its submits, in any order.

use std::task::{Context, Poll};

use edge::Tag;
use edge::inquiry::{self, Failure, Phase};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use smpp::receipt::State;
use smpp::{Cancel, Query, QueryReport, Request, Session, Status};
use stream::Node;

use crate::deliveries::state_of;

/// Above the windows that clients use. Any more at once are throttled.
const MOST_AT_ONCE: usize = 256;

enum Inquiry {
    Query(Query),
    Cancel(Cancel),
}

/// Only a query has a report.
type Outcome = Result<Option<QueryReport>, Status>;

#[derive(Default)]
pub struct Inquiries {
    customer: String,
    new: Vec<(Request, Inquiry)>,
    running: FuturesUnordered<BoxFuture<'static, (Request, Outcome)>>,
}

impl Inquiries {
    pub fn of(customer: &str) -> Self {
        Self { customer: customer.into(), ..Self::default() }
    }

    pub fn query(&mut self, request: Request, query: Query) {
        self.new.push((request, Inquiry::Query(query)));
    }

    pub fn cancel(&mut self, request: Request, cancel: Cancel) {
        self.new.push((request, Inquiry::Cancel(cancel)));
    }

    /// Starts the new ones, and responds to those that have their answer.
    pub fn poll(&mut self, cx: &mut Context, node: &Node, session: &mut Session<Tag>) {
        for (request, inquiry) in self.new.drain(..) {
            if self.running.len() >= MOST_AT_ONCE {
                session.respond(request, Err(Status::THROTTLED));
                continue;
            }
            let (node, customer) = (node.clone(), self.customer.clone());
            self.running.push(Box::pin(async move {
                let outcome = match inquiry {
                    Inquiry::Query(it) => query(&node, &customer, it).await.map(Some),
                    Inquiry::Cancel(it) => cancel(&node, &customer, it).await.map(|()| None),
                };
                (request, outcome)
            }));
        }
        while !self.running.is_empty()
            && let Poll::Ready(Some((request, outcome))) = self.running.poll_next_unpin(cx)
        {
            match outcome {
                Ok(Some(report)) => session.respond_to_query(request, Ok(&report)),
                outcome => session.respond(request, outcome.map(|_| &[][..])),
            }
            // The session may have stopped reading, or put off an unbind, for what it owed.
            cx.waker().wake_by_ref();
        }
    }
}

/// The bind says whose message it is, so the source address need not match.
async fn query(node: &Node, customer: &str, query: Query) -> Result<QueryReport, Status> {
    let status = match inquiry::status(node, customer, &query.message_id).await {
        Ok(status) => status,
        Err(Failure::Unknown) => return Err(Status::INVALID_MESSAGE_ID),
        Err(Failure::Unavailable) => return Err(Status::QUERY_FAILED),
    };
    let (state, error) = match status.phase {
        Phase::Ended => (state_of(status.state), status.cause as u8),
        Phase::Arriving | Phase::Queued | Phase::Sent => (State::Enroute, 0),
    };
    let final_date = status.ended_at.map(|at| smpp::time::utc(at.0)).unwrap_or_default();
    Ok(QueryReport { message_id: query.message_id, final_date, state: state.code(), error })
}

async fn cancel(node: &Node, customer: &str, cancel: Cancel) -> Result<(), Status> {
    // That asks for every message between two addresses, and nothing is filed by address.
    if cancel.message_id.is_empty() {
        return Err(Status::CANCEL_FAILED);
    }
    match inquiry::cancel(node, customer, &cancel.message_id).await {
        Ok(inquiry::Cancellation::Cancelled) => Ok(()),
        Ok(inquiry::Cancellation::TooEarly | inquiry::Cancellation::TooLate) => {
            Err(Status::CANCEL_FAILED)
        }
        Err(Failure::Unknown) => Err(Status::INVALID_MESSAGE_ID),
        // It may have been cancelled, which CANCEL_FAILED would deny.
        Err(Failure::Unavailable) => Err(Status::SYSTEM_ERROR),
    }
}
