//! What becomes of a message in a supplier's outbox.

use std::time::Duration;

use catalogue::{Catalogue, Lane, OnUnanswered, Reaction, StatusProfile};
use edge::Verdict;
use proto::events::{Cause, Event, Kind, State};
use proto::records::{self, Answer, Answers, Attempt, Ending, Message, Outbound};
use proto::topics::publish;
use smpp::Status;
use stream::outbox::{Details, Eviction, Filing, Order, Pick, Policy};
use stream::{Context, Timestamp};
use view::View;

use crate::failover::{Failover, next_supplier};
use crate::handover::{Why, can_move, code, hand_over};

/// Far longer than a node takes to hear of a new version.
const UNKNOWN_GRACE: Duration = Duration::from_secs(60);

pub struct Attempts {
    view: View,
    failover: Failover,
    /// Whether the log has been told that a removed supplier's queue is being cleared.
    has_warned: bool,
    /// Since when the queue has been waiting for a supplier that the catalogue knows nothing of.
    unknown_since: Option<Timestamp>,
}

impl Policy for Attempts {
    type Item = Outbound;
    type Outcome = Answers;

    fn admit(&mut self, outbound: Outbound, cx: &mut Context) -> Option<Outbound> {
        let (catalogue, common) = (self.view.catalogue.load(), Default::default());
        let mut outbound = self.failover.admit(outbound, &catalogue, cx)?;
        let supplier = catalogue.last_known(&outbound.message.supplier);
        if outbound.tries.taken.is_empty()
            && let Err(cause) =
                edge::fit(&mut outbound.message, supplier.map_or(&common, |it| &it.profile))
        {
            if let Some(to) = next_supplier(&outbound, &catalogue, &self.view.links) {
                return hand_over(outbound, &to, Why::Unfit(cause), cx);
            }
            fail(outbound.message, State::Rejected, cause, cx);
            return None;
        }
        let at = leaves_at(&outbound, cx);
        if can_move(&outbound) && routing::is_loss(&outbound.message, &self.view, at) {
            return self.route_anew(outbound, Why::Unfit(Cause::Loss), cx);
        }
        Some(outbound)
    }

    fn file(Outbound { message, tries }: &Outbound) -> Filing<'_> {
        Filing {
            owner: &message.supplier,
            lane: Lane::of(message.lane) as u8,
            sender: &message.customer,
            id: Some(message.id.key()),
            is_retry: tries.count > 0 || !tries.taken.is_empty(),
            cost: message.contents.len().saturating_sub(tries.taken.len()) as u32,
            not_before: tries.not_before.map(Timestamp),
            expires_at: Timestamp(message.expires_at),
        }
    }

    fn describe(outbound: &Outbound) -> Details<'_> {
        crate::orders::describe(outbound)
    }

    fn obey(&mut self, outbound: Outbound, order: Order, cx: &mut Context) {
        crate::orders::obey(outbound, order, cx);
    }

    fn settle(
        &mut self,
        mut outbound: Outbound,
        answers: Answers,
        cx: &mut Context,
    ) -> Option<Outbound> {
        // Nothing was sent, perhaps because the profile or the cost has changed since it came.
        if answers.answers.is_empty() {
            outbound = self.admit(outbound, cx)?;
        }
        let parts = outbound.message.contents.len();
        let (catalogue, common) = (self.view.catalogue.load(), StatusProfile::default());
        let supplier = catalogue.last_known(&outbound.message.supplier);
        let statuses = supplier.map_or(&common, |it| &it.profile.statuses);
        let sent_at = answers.answers.first().map_or(cx.now(), |it| Timestamp(it.sent_at));
        let (verdict, taken) = Verdict::by(statuses, answers, parts, &mut outbound.tries);
        self.failover.tried(&outbound, (verdict, !taken.is_empty()), statuses, sent_at, cx);
        let again = self.conclude(outbound, (verdict, taken), statuses, cx)?;
        self.failover.step_around(again, &catalogue, cx)
    }

    fn evict(&mut self, outbound: Outbound, why: Eviction, cx: &mut Context) -> Option<Outbound> {
        match why {
            Eviction::InDoubt => {
                let tried = (Verdict::Unanswered, Vec::new());
                return self.conclude(outbound, tried, &StatusProfile::default(), cx);
            }
            Eviction::Expired => fail(outbound.message, State::Expired, Cause::Validity, cx),
            Eviction::Orphaned => return self.rehome(outbound, cx),
            Eviction::Picked => {
                return self.failover.step_around(outbound, &self.view.catalogue.load(), cx);
            }
        }
        None
    }

    /// The queue of a supplier that this node has yet to hear of waits.
    fn limit(&mut self, supplier: &str, now: Timestamp) -> Option<u32> {
        self.failover.look(supplier, now);
        let catalogue = self.view.catalogue.load();
        let limit = catalogue.supplier(supplier).map_or(0, |it| it.max_unconfirmed as u32);
        // A file with no routes at all was more likely cut short than meant to reject every queue.
        (!self.is_gone(supplier, &catalogue, now) || catalogue.routes().is_empty()).then_some(limit)
    }

    fn tick(&mut self, _: &str, cx: &mut Context) {
        self.failover.publish(cx);
    }

    fn wants_review(&mut self, _: &str, now: Timestamp) -> bool {
        self.failover.wants_review(now)
    }

    fn review(&mut self, outbound: &Outbound, _: Timestamp) -> Pick {
        self.failover.review(outbound, &self.view.catalogue.load())
    }
}

impl Attempts {
    pub fn new(view: View) -> Self {
        let failover = Failover::new(view.links.clone());
        Self { view, failover, has_warned: false, unknown_since: None }
    }

    /// A history that was begun anew does not remember the suppliers of the old one.
    fn is_gone(&mut self, supplier: &str, catalogue: &Catalogue, now: Timestamp) -> bool {
        let (since, is_removed) = (self.unknown_since.take(), catalogue.has_removed(supplier));
        if is_removed || catalogue.supplier(supplier).is_some() || catalogue.is_superseded() {
            return is_removed;
        }
        let since = since.unwrap_or_else(|| {
            tracing::warn!(
                supplier,
                "supplier {supplier} has a queue but is not in the catalogue; unless it is added \
                 within {UNKNOWN_GRACE:?}, it counts as removed"
            );
            now
        });
        self.unknown_since = Some(since);
        now.since(since) >= UNKNOWN_GRACE
    }

    fn never_repeats(&self, supplier: &str) -> bool {
        let setting = self.view.catalogue.load().last_known(supplier).map(|it| it.on_unanswered);
        setting == Some(OnUnanswered::NeverRepeat)
    }

    /// Closes the attempt, or returns the message for another try.
    fn conclude(
        &self,
        outbound: Outbound,
        (verdict, taken): (Verdict, Vec<Answer>),
        statuses: &StatusProfile,
        cx: &mut Context,
    ) -> Option<Outbound> {
        if verdict != Verdict::Taken {
            proto::journal::note_taken(cx, outbound.message.id, &taken);
        }
        let failure = match verdict {
            Verdict::Taken => None,
            Verdict::Refused(status) => match statuses.reaction(status) {
                Reaction::SlowDown | Reaction::Retry => {
                    return Some(retry(outbound, verdict, taken, statuses, cx));
                }
                _ if let Some(to) = self.next_after(&outbound, status, statuses) => {
                    return hand_over(outbound, &to, Why::Refused(status), cx);
                }
                Reaction::Reroute | Reaction::Fail => {
                    let ending = Ending::new(State::Rejected, Cause::Refused, cx.now());
                    Some(Ending { peer_error: code(status).into(), ..ending })
                }
            },
            Verdict::Unanswered if self.never_repeats(&outbound.message.supplier) => {
                Some(Ending::new(State::Unknown, Cause::Unanswered, cx.now()))
            }
            Verdict::Unanswered | Verdict::Interrupted => {
                return Some(retry(outbound, verdict, taken, statuses, cx));
            }
        };
        close(outbound.message, taken, failure, cx);
        None
    }

    /// A supplier that is failing gets no last word on a message, so a probe costs only the try.
    fn next_after(
        &self,
        outbound: &Outbound,
        status: Status,
        statuses: &StatusProfile,
    ) -> Option<String> {
        let may_move = statuses.reaction(status) == Reaction::Reroute
            || self.failover.is_failing() && !statuses.blames_message(status);
        may_move
            .then(|| next_supplier(outbound, &self.view.catalogue.load(), &self.view.links))
            .flatten()
    }

    /// Finds a message a new supplier, since its own is removed.
    fn rehome(&mut self, outbound: Outbound, cx: &mut Context) -> Option<Outbound> {
        if !std::mem::replace(&mut self.has_warned, true) {
            let name = &outbound.message.supplier;
            tracing::warn!(
                supplier = name,
                "supplier {name} is removed: rerouting its queue, and rejecting what has no route"
            );
        }
        match next_supplier(&outbound, &self.view.catalogue.load(), &self.view.links) {
            Some(to) => hand_over(outbound, &to, Why::Ordered, cx),
            None if can_move(&outbound) => self.route_anew(outbound, Why::Ordered, cx),
            None => {
                fail(outbound.message, State::Rejected, Cause::NoRoute, cx);
                None
            }
        }
    }

    /// Sends a message where the routes now say, or rejects it. Returns it if it stays.
    fn route_anew(&self, mut outbound: Outbound, why: Why, cx: &mut Context) -> Option<Outbound> {
        let (from, at) = (outbound.message.supplier.clone(), leaves_at(&outbound, cx));
        let catalogue = self.view.catalogue.load();
        if let Err(cause) = routing::route(&mut outbound.message, &catalogue, &self.view, at) {
            fail(outbound.message, State::Rejected, cause, cx);
            return None;
        }
        let to = std::mem::replace(&mut outbound.message.supplier, from);
        if to == outbound.message.supplier {
            return Some(outbound);
        }
        hand_over(outbound, &to, why, cx)
    }
}

fn leaves_at(outbound: &Outbound, cx: &Context) -> Timestamp {
    cx.now().max(Timestamp(outbound.tries.not_before.unwrap_or(0)))
}

fn retry(
    Outbound { mut message, mut tries }: Outbound,
    verdict: Verdict,
    taken: Vec<Answer>,
    statuses: &StatusProfile,
    cx: &mut Context,
) -> Outbound {
    if verdict == Verdict::Unanswered {
        tries.was_unanswered = Some(true);
    }
    let setback = match verdict {
        Verdict::Refused(status) => Some((Cause::Refused, code(status))),
        Verdict::Unanswered => Some((Cause::Unanswered, String::new())),
        Verdict::Taken | Verdict::Interrupted => None,
    };
    if let Some((cause, peer_error)) = setback {
        tries.count = tries.count.saturating_add(1);
        let retry_at = (cx.now() + verdict.delay_by(statuses, tries.count)).0;
        tries.not_before = Some(retry_at);
        let event = message.event(Kind::Delayed, State::Pending, cx.now());
        publish(cx, &Event { cause: cause.into(), peer_error, retry_at, ..event });
    }
    // The receipts of the parts that were taken may come long before the rest is sent.
    if !taken.is_empty() {
        let message = Message { contents: Vec::new(), ..message.clone() };
        records::result::Kind::Attempt(Attempt { message, taken, closed: false, failure: None })
            .emit(cx);
    }
    Outbound { message, tries }
}

pub fn fail(message: Message, state: State, cause: Cause, cx: &mut Context) {
    close(message, Vec::new(), Some(Ending::new(state, cause, cx.now())), cx);
}

fn close(message: Message, taken: Vec<Answer>, failure: Option<Ending>, cx: &mut Context) {
    let parts_within = Some(message.parts_on_air() as u32)
        .filter(|parts| *parts as usize > message.contents.len());
    let message = Message { contents: Vec::new(), parts_within, ..message };
    records::result::Kind::Attempt(Attempt { message, taken, closed: true, failure }).emit(cx);
}

#[cfg(test)]
mod tests {
    use catalogue::{Config, Document, Key};

    use catalogue::Current;

    use super::*;

    fn with_supplier(name: &str, keys: &str) -> String {
        format!(
            "routes = [{{ suppliers = ['{name}'] }}]\n\
             [suppliers.{name}]\naddress = 'a:1'\nsystem_id = 'us'\npassword = 'pw'\n{keys}"
        )
    }

    #[test]
    fn a_removed_supplier_still_never_repeats() {
        let old = Catalogue::parse(&with_supplier("old", "on_unanswered = 'never_repeat'"));
        let new = Catalogue::parse(&with_supplier("new", "")).unwrap().after(&old.unwrap());
        let attempts = Attempts::new(Current::new(new).into());
        assert!(attempts.never_repeats("old") && !attempts.never_repeats("new"));
    }

    #[test]
    fn a_supplier_that_stays_unknown_counts_as_removed_unless_the_node_is_behind() {
        let key = Key::parse(&"0".repeat(64)).unwrap();
        let draft = Config::parse(&with_supplier("new", ""), "a.toml").unwrap().draft;
        let first = draft.document(&key).catalogue(&key, 1, &Document::default()).unwrap();
        let mut attempts = Attempts::new(Current::new(first.clone()).into());
        assert_eq!(attempts.limit("old", Timestamp(0)), Some(0));
        assert_eq!(attempts.limit("old", Timestamp(0) + UNKNOWN_GRACE), None);
        attempts.view.catalogue.replace(first.superseded());
        assert_eq!(attempts.limit("old", Timestamp(0) + UNKNOWN_GRACE), Some(0));
    }
}
