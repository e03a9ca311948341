//! What a customer may ask about a message that it has submitted, over SMPP or HTTP.
//!
//! An id's checksum stands in for history wherever history cannot know: an id that fails it is
//! unknown without a question, and a recent one that passes is on its way, however far the stages
//! are behind. So ids for customers must come from [`Ids::next_for`](proto::Ids::next_for).

mod status;

use std::time::Duration;

use proto::events::Cause;
use proto::history::{Question, ShortId, Timeline, question::About};
use proto::records::Id;
use proto::topics::JOURNAL;
pub use status::{Phase, Status};
use stream::outbox::Withdrawal;
use stream::{Address, Node, Timestamp, Unanswered};
use tokio::time::{Instant, sleep};

use crate::{backoff, withdraw};

/// Less than clients wait for a response, and than a stop waits for binds.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a cancel follows a message that is between two stages.
const CHASE: Duration = Duration::from_secs(3);
/// A short id has no checksum, so it is unknown only if it stays so for this long.
const SHORT_ID_WAIT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How far another node's clock may be ahead.
const CLOCK_SKEW: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// No such id was given to this customer, or its message is past the retention.
    Unknown,
    /// A stage did not answer. Asking again does no harm.
    Unavailable,
}

impl From<Unanswered> for Failure {
    fn from(_: Unanswered) -> Self {
        Self::Unavailable
    }
}

/// `id` is any that the customer was given for the message, spelt as it was given.
pub async fn status(node: &Node, customer: &str, id: &[u8]) -> Result<Status, Failure> {
    let inquiry = Inquiry { node, customer, deadline: Instant::now() + PATIENCE };
    inquiry.status(inquiry.read(id).await?).await
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    /// Now, or by an earlier request. The whole message ends as deleted, with its receipts.
    Cancelled,
    /// It is being sent, has been sent, or has ended otherwise.
    TooLate,
    /// It is in no queue at present: it lacks parts, or a stage is behind. A later try may work.
    TooEarly,
}

/// Takes a message back while it waits, wherever it has been routed or rerouted to.
pub async fn cancel(node: &Node, customer: &str, id: &[u8]) -> Result<Cancellation, Failure> {
    let inquiry = Inquiry { node, customer, deadline: Instant::now() + PATIENCE };
    let mut tries = Tries::until(Instant::now() + CHASE);
    let mut id = inquiry.read(id).await?;
    loop {
        let status = inquiry.status(id).await?;
        id = status.id;
        match status.phase {
            Phase::Ended if status.cause == Cause::Cancelled => return Ok(Cancellation::Cancelled),
            Phase::Sent | Phase::Ended => return Ok(Cancellation::TooLate),
            Phase::Queued if !status.supplier.is_empty() => {
                match withdraw(node, &status.supplier, customer, id, inquiry.patience()).await? {
                    Withdrawal::Withdrawn => return Ok(Cancellation::Cancelled),
                    Withdrawal::Sending => return Ok(Cancellation::TooLate),
                    // It is on its way there, or history will soon say where it went.
                    Withdrawal::NotHere => {}
                }
            }
            Phase::Arriving | Phase::Queued => {}
        }
        if !tries.another().await {
            return Ok(Cancellation::TooEarly);
        }
    }
}

struct Inquiry<'a> {
    node: &'a Node,
    customer: &'a str,
    deadline: Instant,
}

impl Inquiry<'_> {
    /// The whole id, from either form.
    async fn read(&self, id: &[u8]) -> Result<Id, Failure> {
        let Some(digits) = Id::parse_short(id) else {
            return Id::parse(id).ok_or(Failure::Unknown);
        };
        let short = ShortId { customer: self.customer.into(), digits };
        let (key, mut tries) = (short.key(), Tries::until(Instant::now() + SHORT_ID_WAIT));
        loop {
            match self.ask(&key, About::Short(short.clone())).await?.see {
                Some(id) => return Ok(id),
                None if tries.another().await => {}
                None => return Err(Failure::Unknown),
            }
        }
    }

    async fn status(&self, mut id: Id) -> Result<Status, Failure> {
        let mut timeline = self.timeline(id).await?;
        if let Some(message) = timeline.see {
            (id, timeline) = (message, self.timeline(message).await?);
        }
        match Status::of(id, &timeline.events) {
            Some(status) if status.customer == self.customer => Ok(status),
            None if !timeline.is_past_retention => Ok(Status::arriving(id, self.customer)),
            _ => Err(Failure::Unknown),
        }
    }

    async fn timeline(&self, id: Id) -> Result<Timeline, Failure> {
        if !id.may_be_of(self.customer) || id.time() > Timestamp::now() + CLOCK_SKEW {
            return Err(Failure::Unknown);
        }
        Ok(self.ask(&id.span().to_be_bytes(), About::Id(id)).await?)
    }

    async fn ask(&self, key: &[u8], about: About) -> Result<Timeline, Unanswered> {
        let question = |Address { node, port }| Question { node, port, about: Some(about) };
        self.node.ask(&JOURNAL, key, question, self.patience()).await
    }

    fn patience(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

/// Paces looks at something that is expected to change.
struct Tries {
    count: u32,
    until: Instant,
}

impl Tries {
    fn until(until: Instant) -> Self {
        Self { count: 0, until }
    }

    /// Waits for the next look, if there is time for one.
    async fn another(&mut self) -> bool {
        self.count += 1;
        let pause = backoff(self.count, FIRST_PAUSE, LONGEST_PAUSE);
        let has_time = Instant::now() + pause <= self.until;
        if has_time {
            sleep(pause).await;
        }
        has_time
    }
}
