//! How the queues stand, as the API tells it.

use catalogue::Lane;
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use stream::outbox::{self, Report};
use utoipa::ToSchema;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = QueueListing)]
pub struct Listing {
    /// Unix milliseconds.
    pub as_of: u64,
    /// A count by prefix or age is still running. Ask again with this `as_of`.
    pub is_counting: bool,
    pub queues: Vec<Queue>,
    pub mailboxes: Vec<Mailbox>,
    pub pauses: Vec<Pause>,
    /// Those under way, and those that ended in the last ten minutes.
    pub jobs: Vec<Job>,
    /// The suppliers or customers whose queues did not answer, and are missing above.
    pub unanswered: Vec<String>,
}

/// One customer's messages in one lane of one supplier.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Queue {
    pub supplier: String,
    pub lane: String,
    pub customer: String,
    #[serde(flatten)]
    pub depth: Depth,
    pub is_paused: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Mailbox {
    /// None for MOs to numbers that nobody owns.
    pub customer: Option<String>,
    /// `receipts` or `mo`.
    pub kind: String,
    /// The endpoint that these wait for: an origin, `receipt_url`, `mo_url` or `others`. None for a bind.
    pub webhook: Option<String>,
    #[serde(flatten)]
    pub depth: Depth,
}

/// Counts of messages, not of parts.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = QueueDepth)]
pub struct Depth {
    pub waiting: u64,
    pub scheduled: u64,
    /// Between two tries.
    pub retrying: u64,
    /// Given to a bind: about to be sent, or awaiting the answer.
    pub in_flight: u64,
    /// The age of the oldest message at the head of the queue.
    pub oldest_ms: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = QueuePause)]
pub struct Pause {
    pub supplier: String,
    /// None for every lane.
    pub lane: Option<String>,
    /// None for every customer.
    pub customer: Option<String>,
}

/// One supplier's share of a move or a purge.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = QueueJob)]
pub struct Job {
    pub id: String,
    pub supplier: String,
    /// None for a purge.
    pub to: Option<String>,
    /// Messages moved or purged.
    pub done: u64,
    /// Messages that it selects but has left, as they were being sent or partly sent.
    pub skipped: u64,
    /// About how many messages it has yet to look at.
    pub left: u64,
    pub has_ended: bool,
}

impl Depth {
    pub fn total(&self) -> u64 {
        self.waiting + self.scheduled + self.retrying + self.in_flight
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.waiting += other.waiting;
        self.scheduled += other.scheduled;
        self.retrying += other.retrying;
        self.in_flight += other.in_flight;
        self.oldest_ms = self.oldest_ms.max(other.oldest_ms);
    }

    fn new(depth: &outbox::Depth, as_of: u64) -> Self {
        let outbox::Depth { waiting, scheduled, retrying, leased: in_flight, oldest, .. } = *depth;
        let oldest_ms = oldest.map(|since| as_of.saturating_sub(since));
        Self { waiting, scheduled, retrying, in_flight, oldest_ms }
    }
}

/// Each owner's report, if it answered.
pub(super) type Reports = Vec<(String, Option<Report>)>;

impl Listing {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.mailboxes.is_empty() && self.pauses.is_empty()
    }

    pub(super) fn of_suppliers(reports: Reports, as_of: Timestamp) -> Self {
        let lane = |number| Lane::of(Some(number)).to_string();
        Self::new(reports, as_of, |listing, supplier, Report { depths, pauses, job, .. }| {
            listing.queues.extend(depths.into_iter().map(|it| Queue {
                supplier: supplier.clone(),
                lane: lane(it.lane),
                depth: Depth::new(&it, as_of.0),
                is_paused: it.is_paused,
                customer: it.sender,
            }));
            listing.pauses.extend(pauses.into_iter().map(|it| Pause {
                supplier: supplier.clone(),
                lane: it.lane.map(lane),
                customer: it.sender,
            }));
            listing.jobs.extend(job.map(|it| Job {
                id: job_id(it.id),
                supplier,
                to: it.to,
                done: it.done,
                skipped: it.skipped,
                left: it.left,
                has_ended: it.ended_at.is_some(),
            }));
        })
    }

    pub(super) fn of_customers(reports: Reports, as_of: Timestamp) -> Self {
        Self::new(reports, as_of, |listing, customer, report| {
            listing.mailboxes.extend(report.depths.into_iter().map(|it| {
                // What is scheduled here is only the next look for an MO's owner.
                let (depth, waiting) = (Depth::new(&it, as_of.0), it.waiting + it.scheduled);
                Mailbox {
                    customer: Some(outbox::home_of(&customer).to_owned())
                        .filter(|name| !name.is_empty()),
                    webhook: customer
                        .split_once(outbox::ANNEX)
                        .map(|(_, endpoint)| endpoint.into()),
                    kind: it.sender,
                    depth: Depth { waiting, scheduled: 0, ..depth },
                }
            }));
        })
    }

    fn new(reports: Reports, as_of: Timestamp, add: impl Fn(&mut Self, String, Report)) -> Self {
        let mut listing = Self { as_of: as_of.0, ..Self::default() };
        for (owner, report) in reports {
            listing.is_counting |= report.as_ref().is_some_and(|report| report.is_busy);
            match report {
                Some(report) => add(&mut listing, owner, report),
                None => listing.unanswered.push(owner.replace(outbox::ANNEX, " ")),
            }
        }
        listing
    }
}

pub(super) fn job_id(id: u64) -> String {
    format!("{id:016x}")
}
