//! The mailbox's side: which queue a delivery waits in, and what comes of a try.

use std::sync::Arc;
use std::time::Duration;

use catalogue::Customer;
use catalogue::url::Url;
use foldhash::HashMap;
use proto::records::{Answers, Delivery};
use stream::Timestamp;
use stream::outbox::ANNEX;
use view::Summons;

/// The endpoints that are not origins: the two URLs in the catalogue, and the overflow.
pub(super) const RECEIPT_URL: &str = "receipt_url";
pub(super) const MO_URL: &str = "mo_url";
const OTHERS: &str = "others";

/// A customer chooses its origins freely, and each queue costs memory and a connection.
pub(super) const MOST_ENDPOINTS: usize = 64;
/// Below the outbox's tick, so that each tick calls.
const CALL_INTERVAL: Duration = Duration::from_millis(500);
/// The outbox has dropped a queue that it has not asked about for this long.
const FORGOTTEN: Duration = Duration::from_secs(5);
const RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_mins(5));
/// An intermediate receipt soon stops being news.
const INTERMEDIATE_TRIES: u32 = 5;
/// The status of an [`Answer`](proto::records::Answer) whose request was taken.
pub(super) const TAKEN: Option<u32> = Some(0);

pub enum Way {
    Bind,
    /// With its queue's name.
    Webhook(String),
    Nowhere,
}

pub enum Tried {
    Taken,
    /// The catalogue no longer has the URL that it was filed under.
    Misfiled,
    Delayed,
    GivenUp,
}

/// The webhook queues of one mailbox task.
pub struct Queues {
    summons: Arc<Summons>,
    /// By customer and endpoint, when a taker was last called.
    known: HashMap<String, HashMap<String, Timestamp>>,
    swept_at: Timestamp,
}

impl Queues {
    pub fn new(summons: Arc<Summons>) -> Self {
        Self { summons, known: HashMap::default(), swept_at: Timestamp(0) }
    }

    /// A receipt goes back the way that its message came. An MO goes to `mo_url`, if there is one.
    pub fn way(&mut self, delivery: &Delivery, customer: Option<&Customer>, now: Timestamp) -> Way {
        let Delivery { message, ending, tries, webhook_queue, .. } = delivery;
        let webhook = customer.map(|customer| &customer.webhook);
        let endpoint = match (ending, &message.callback) {
            (None, _) if webhook_queue.is_none() && !tries.taken.is_empty() => return Way::Bind,
            (None, _) if webhook.is_some_and(|it| it.mo_url.is_some()) => MO_URL.into(),
            (None, _) | (_, None) => return Way::Bind,
            (_, Some(callback)) if callback.url.is_empty() => match webhook {
                Some(webhook) if webhook.receipt_url.is_none() => return Way::Nowhere,
                _ => RECEIPT_URL.into(),
            },
            (_, Some(callback)) => match Url::parse(&callback.url) {
                Ok(url) => self.endpoint(&message.customer, url.origin.to_string(), now),
                Err(_) => return Way::Nowhere,
            },
        };
        Way::Webhook(format!("{}{ANNEX}{endpoint}", message.customer))
    }

    fn endpoint(&mut self, customer: &str, origin: String, now: Timestamp) -> String {
        self.sweep(now);
        let known = self.known.entry(customer.into()).or_default();
        if !known.contains_key(&origin) {
            if known.len() >= MOST_ENDPOINTS {
                return OTHERS.into();
            }
            known.insert(origin.clone(), Timestamp(now.0 - CALL_INTERVAL.as_millis() as u64));
        }
        origin
    }

    /// The outbox has this queue, so this node should have a taker for it.
    pub fn attend(&mut self, queue: &str, now: Timestamp) {
        let Some((customer, endpoint)) = queue.split_once(ANNEX) else { return };
        let called_at = self.known.get(customer).and_then(|known| known.get(endpoint));
        if called_at.is_none_or(|at| !is_within(*at, now, CALL_INTERVAL)) {
            self.known.entry(customer.into()).or_default().insert(endpoint.into(), now);
            self.summons.call(queue);
        }
    }

    fn sweep(&mut self, now: Timestamp) {
        if !is_within(self.swept_at, now, FORGOTTEN) {
            self.swept_at = now;
            self.known.retain(|_, known| {
                known.retain(|_, called_at| is_within(*called_at, now, FORGOTTEN));
                !known.is_empty()
            });
        }
    }
}

/// Either way round, since the clock may be set back.
fn is_within(one: Timestamp, other: Timestamp, span: Duration) -> bool {
    Duration::from_millis(one.0.abs_diff(other.0)) < span
}

pub fn settle(delivery: &mut Delivery, Answers { answers }: Answers, now: Timestamp) -> Tried {
    let Some(last) = answers.last() else { return Tried::Misfiled };
    if last.status == TAKEN {
        return Tried::Taken;
    }
    let is_intermediate = crate::deliveries::is_intermediate(delivery);
    let tries = &mut delivery.tries;
    tries.taken.extend(answers.iter().filter(|it| it.status == TAKEN).map(|it| it.index));
    tries.count = tries.count.saturating_add(1);
    if is_intermediate && tries.count >= INTERMEDIATE_TRIES {
        return Tried::GivenUp;
    }
    // Up to a quarter less, so that what failed together does not return together.
    let jitter = (delivery.message.id.low.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u32;
    let delay = edge::backoff(tries.count, RETRY.0, RETRY.1) * (1024 - jitter) / 1024;
    tries.not_before = Some((now + delay).0);
    Tried::Delayed
}
