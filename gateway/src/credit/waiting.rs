//! A bind's submits that wait for credit, which keep their order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use proto::records::Part;
use smpp::Request;

use super::{Credit, Demand, Hold, Shortfall};

pub struct Submit {
    pub request: Request,
    pub part: Part,
    pub key: Vec<u8>,
    pub demand: Option<Demand>,
}

/// The session bounds it, by how many answers it may owe.
#[derive(Default)]
pub struct Unpaid(VecDeque<Submit>);

/// A submit that waits no longer. One that needs no credit has no hold.
pub type Judged = (Submit, Result<Option<Hold>, Shortfall>);

impl Unpaid {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, submit: Submit) {
        self.0.push_back(submit);
    }

    pub fn next(&mut self, credit: &Arc<Credit>, now: Instant, waker: &Waker) -> Option<Judged> {
        let Submit { part, demand, .. } = self.0.front()?;
        let hold = match demand.map(|it| credit.poll_take(&part.account, it, now, waker)) {
            Some(Poll::Pending) => return None,
            Some(Poll::Ready(hold)) => hold.map(Some),
            None => Ok(None),
        };
        self.0.pop_front().map(|submit| (submit, hold))
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.0.front()?.demand.map(|demand| demand.deadline())
    }
}
