//! What becomes of receipts and MOs in a customer's mailbox.

use std::time::Duration;

use catalogue::{Current, Customer};
use edge::Verdict;
use foldhash::HashSet;
use proto::events::{Cause, Kind, State};
use proto::records::{Answers, Delivery, Ending, Message, Tries};
use proto::topics::publish;
use stream::outbox::{Details, Eviction, Filing, Order, Pick, Policy, home_of};
use stream::{Context, Timestamp};
use view::View;

use crate::deliveries::{is_intermediate, pdu_count};
use crate::webhooks::queue::{self, Queues, Tried, Way};

/// How long something waits for a customer that is not in the catalogue.
const UNOWNED_RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
/// The shortest and longest wait between two looks for an MO's owner.
const OWNER_SEARCH: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(600));

pub struct Mailbox {
    catalogue: Current,
    webhooks: Queues,
    /// The customers with an `mo_url` whose binds' queue has been cleared of MOs.
    reviewed: HashSet<String>,
}

impl Mailbox {
    pub fn new(View { catalogue, summons, .. }: View) -> Self {
        Self { catalogue, webhooks: Queues::new(summons), reviewed: HashSet::default() }
    }
}

impl Policy for Mailbox {
    type Item = Delivery;
    type Outcome = Answers;

    fn admit(&mut self, mut delivery: Delivery, cx: &mut Context) -> Option<Delivery> {
        let catalogue = self.catalogue.load();
        let message = &mut delivery.message;
        let is_mo = delivery.ending.is_none();
        // An MO that nobody owns waits for the operator to give its number to a customer.
        if is_mo && message.customer.is_empty() {
            if let Some(owner) = routing::reply(message, &catalogue).customer {
                message.customer = owner.into();
                Delivery { message: delivery.message, ..Delivery::default() }.emit(cx);
                return None;
            }
            let age = cx.now().since(Timestamp(message.accepted_at));
            delivery.tries.not_before =
                Some((cx.now() + age.clamp(OWNER_SEARCH.0, OWNER_SEARCH.1)).0);
        }
        let customer = catalogue.customer(&message.customer).map(AsRef::as_ref);
        let is_new = delivery.keep_until == 0;
        if is_new {
            let retention = customer.map(|it: &Customer| it.retention);
            delivery.keep_until = (cx.now() + retention.unwrap_or(UNOWNED_RETENTION)).0;
        }
        match self.webhooks.way(&delivery, customer, cx.now()) {
            Way::Nowhere if is_new => return None,
            Way::Nowhere => return self.evict(delivery, Eviction::Orphaned, cx),
            Way::Webhook(queue) => {
                return Some(Delivery { webhook_queue: Some(queue), ..delivery });
            }
            Way::Bind if delivery.webhook_queue.take().is_some() => {
                delivery.tries = Tries::default()
            }
            Way::Bind => {}
        }
        if let Some(customer) = customer.filter(|_| is_mo)
            && delivery.tries.taken.is_empty()
            && let Err(cause) = edge::fit(&mut delivery.message, &customer.profile)
        {
            end_mo(delivery.message, State::Rejected, cause, cx);
            return None;
        }
        Some(delivery)
    }

    fn file(delivery: &Delivery) -> Filing<'_> {
        let Delivery { message, ending, tries, keep_until, webhook_queue } = delivery;
        let is_joined = webhook_queue.is_some() && ending.is_none();
        let requests = if is_joined { 1 } else { pdu_count(delivery) };
        Filing {
            owner: webhook_queue.as_ref().unwrap_or(&message.customer),
            lane: 0,
            id: None,
            // A reply does not wait behind a campaign's receipts.
            sender: if ending.is_some() { "receipts" } else { "mo" },
            is_retry: tries.count > 0 || !tries.taken.is_empty(),
            cost: requests.saturating_sub(tries.taken.len()) as u32,
            not_before: tries.not_before.map(Timestamp),
            expires_at: Timestamp(*keep_until),
        }
    }

    fn describe(Delivery { message, ending, tries, .. }: &Delivery) -> Details<'_> {
        let since = Timestamp(ending.as_ref().map_or(message.accepted_at, |ending| ending.at));
        Details {
            since,
            due_since: since,
            address: sms::number::normalise(&message.header.destination),
            is_begun: !tries.taken.is_empty(),
            is_in_doubt: tries.count > 0,
        }
    }

    /// Mail is its customer's alone, so it can be dropped but not given to another.
    fn obey(&mut self, delivery: Delivery, order: Order, cx: &mut Context) {
        match (order, &delivery.ending) {
            (Order::MoveTo(_), _) => delivery.emit(cx),
            (_, Some(ending)) => end_receipts(delivery.message, Kind::ReceiptDropped, ending, cx),
            (_, None) => end_mo(delivery.message, State::Deleted, Cause::Purged, cx),
        }
    }

    fn settle(
        &mut self,
        mut delivery: Delivery,
        answers: Answers,
        cx: &mut Context,
    ) -> Option<Delivery> {
        let verdict = match delivery.webhook_queue {
            Some(_) => match queue::settle(&mut delivery, answers, cx.now()) {
                Tried::Taken => Verdict::Taken,
                Tried::Misfiled => return self.admit(delivery, cx),
                Tried::Delayed => return Some(delivery),
                Tried::GivenUp => return None,
            },
            None => Verdict::of(answers, pdu_count(&delivery), &mut delivery.tries).0,
        };
        if is_intermediate(&delivery) {
            return None;
        }
        match (verdict, &delivery.ending) {
            (Verdict::Taken, None) => end_mo(delivery.message, State::Delivered, Cause::None, cx),
            (Verdict::Taken, Some(ending)) => {
                end_receipts(delivery.message, Kind::ReceiptAcknowledged, ending, cx);
            }
            // The bind may simply have gone, or found that the profile has changed.
            (Verdict::Interrupted, _) => return self.admit(delivery, cx),
            // Even a lasting status is tried again: it is more often a fault than a wish to lose it.
            (Verdict::Unanswered | Verdict::Refused(_), _) => {
                let tries = &mut delivery.tries;
                tries.count = tries.count.saturating_add(1);
                tries.not_before = Some((cx.now() + verdict.delay(tries.count)).0);
                return Some(delivery);
            }
        }
        None
    }

    fn evict(
        &mut self,
        mut delivery: Delivery,
        why: Eviction,
        cx: &mut Context,
    ) -> Option<Delivery> {
        let is_intermediate = is_intermediate(&delivery);
        match why {
            Eviction::Picked => return self.admit(delivery, cx),
            Eviction::InDoubt if !is_intermediate || delivery.webhook_queue.is_some() => {
                delivery.tries.count = delivery.tries.count.max(1);
                return self.admit(delivery, cx);
            }
            _ if is_intermediate => return None,
            _ => {}
        }
        let Delivery { message, ending, .. } = delivery;
        match ending {
            Some(ending) => end_receipts(message, Kind::ReceiptDropped, &ending, cx),
            None if message.customer.is_empty() => {
                end_mo(message, State::Rejected, Cause::NoRoute, cx)
            }
            None => end_mo(message, State::Expired, Cause::Retention, cx),
        }
        None
    }

    /// A customer that has left the catalogue keeps its mail, in case that was a mistake.
    fn limit(&mut self, owner: &str, now: Timestamp) -> Option<u32> {
        self.webhooks.attend(owner, now);
        let catalogue = self.catalogue.load();
        Some(catalogue.customer(home_of(owner)).map_or(0, |it| it.max_unconfirmed as u32))
    }

    /// MOs that were waiting for a bind follow a new `mo_url`.
    fn wants_review(&mut self, owner: &str, _: Timestamp) -> bool {
        if self.catalogue.load().customer(owner).is_some_and(|it| it.webhook.mo_url.is_some()) {
            return !self.reviewed.contains(owner) && self.reviewed.insert(owner.into());
        }
        self.reviewed.remove(owner);
        false
    }

    fn review(&mut self, delivery: &Delivery, _: Timestamp) -> Pick {
        match delivery.ending {
            // The queues of receipts come after those of MOs.
            Some(_) => Pick::Stop,
            None if delivery.tries.taken.is_empty() => Pick::Evict,
            None => Pick::Keep,
        }
    }
}

fn end_mo(mut message: Message, state: State, cause: Cause, cx: &mut Context) {
    let event = message.ending_event(Kind::Ended, &Ending::new(state, cause, cx.now()), cx.now());
    publish(cx, &event);
}

fn end_receipts(mut message: Message, kind: Kind, ending: &Ending, cx: &mut Context) {
    // The receipts of parts repeated after the message ended are outside its count.
    let is_counted = message.events > 0;
    let mut event = message.ending_event(kind, ending, cx.now());
    event.sequence *= u32::from(is_counted);
    publish(cx, &event);
}
