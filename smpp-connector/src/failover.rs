//! Steps around a supplier that is down or failing: says so, and picks the messages that leave it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use catalogue::{Catalogue, Reaction, StatusProfile};
use edge::Verdict;
use proto::events::{Event, Kind};
use proto::records::Outbound;
use proto::topics::publish;
use stream::outbox::Pick;
use stream::{Context, Timestamp};
use view::{Health, Links, Standing};

use crate::handover::{Why, can_move, hand_over};
use crate::health::{Fault, Monitor};

/// A message that has changed supplier this often no longer leaves one for being down or failing.
const MOST_MOVES: u32 = 20;
/// After this many, it moves only in a review. Two nodes that have each yet to hear that the
/// other's link is down would otherwise pass it to and fro.
const QUICK_MOVES: u32 = 3;
/// Between reviews that no change of standing calls for. News crosses the cluster in less.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

/// For one task, and so for one supplier.
pub struct Failover {
    /// Empty until the outbox first asks about it.
    supplier: String,
    links: Arc<Links>,
    monitor: Monitor,
    /// As the cluster has been told.
    health: Health,
    standing: Standing,
    /// The standing that events and the log gave last.
    announced: Standing,
    unpublished: Vec<(Kind, Timestamp)>,
    /// The fallbacks of messages that stayed because those were no better.
    awaited: BTreeSet<String>,
    /// Whether a message that could leave may be waiting here.
    needs_review: bool,
    next_review: Timestamp,
}

impl Failover {
    pub fn new(links: Arc<Links>) -> Self {
        Self {
            supplier: String::new(),
            links,
            monitor: Monitor::default(),
            health: Health::Well,
            standing: Standing::Unknown,
            announced: Standing::Up,
            unpublished: Vec::new(),
            awaited: BTreeSet::new(),
            needs_review: false,
            next_review: Timestamp(0),
        }
    }

    /// Takes up what the link and the answers now say. Once a commit, so no message waits for a lock.
    pub fn look(&mut self, supplier: &str, now: Timestamp) {
        if self.supplier.is_empty() {
            self.supplier = supplier.into();
        }
        let has_lapsed = self.monitor.lapses(now);
        let health = self.monitor.health(now);
        if std::mem::replace(&mut self.health, health) != health {
            self.links.set_health(supplier, health);
        }
        let standing = match self.links.of_own_link(supplier) {
            Standing::Down => Standing::Down,
            _ if self.monitor.is_failing() => Standing::Failing,
            link => link,
        };
        if std::mem::replace(&mut self.standing, standing) != standing {
            self.awaited.clear();
            (self.needs_review, self.next_review) = (!standing.is_usable(), now);
            self.announce(has_lapsed, now);
        }
    }

    pub fn publish(&mut self, cx: &mut Context) {
        for (kind, at) in self.unpublished.drain(..) {
            let supplier = self.supplier.clone();
            publish(cx, &Event { kind: kind.into(), time: at.0, supplier, ..Event::default() });
        }
    }

    /// Hears how a try went. `outbound` does not count that try yet.
    pub fn tried(
        &mut self,
        outbound: &Outbound,
        (verdict, took_a_part): (Verdict, bool),
        statuses: &StatusProfile,
        sent_at: Timestamp,
        cx: &mut Context,
    ) {
        let fault = match verdict {
            _ if took_a_part => return self.monitor.took_a_part(),
            Verdict::Taken | Verdict::Interrupted => return,
            Verdict::Unanswered => Fault::Silence,
            Verdict::Refused(status) if statuses.blames_message(status) => return,
            Verdict::Refused(status) => match statuses.reaction(status) {
                Reaction::SlowDown | Reaction::Retry => Fault::TryLater,
                Reaction::Reroute | Reaction::Fail => Fault::Refusal,
            },
        };
        let whose = (outbound.message.customer.as_str(), outbound.tries.count == 0);
        self.monitor.faulted(fault, whose, sent_at, cx.now());
        // So that the event comes before the moves that it explains.
        self.look(&outbound.message.supplier, cx.now());
        self.publish(cx);
    }

    pub fn is_failing(&self) -> bool {
        self.monitor.is_failing()
    }

    /// For a message that has arrived or fallen due. Returns it if it stays.
    pub fn admit(
        &mut self,
        outbound: Outbound,
        catalogue: &Catalogue,
        cx: &mut Context,
    ) -> Option<Outbound> {
        let Outbound { message, tries } = &outbound;
        if self.standing.is_usable() || tries.not_before.is_some_and(|at| at > cx.now().0) {
            return Some(outbound);
        }
        if self.standing == Standing::Failing && self.monitor.probes_with(message.id, cx.now()) {
            let (supplier, id) = (&self.supplier, message.id);
            tracing::info!(supplier, message_id = %id, "supplier {supplier}: probing it with a message");
            self.unpublished.push((Kind::SupplierProbed, cx.now()));
            self.publish(cx);
            return Some(outbound);
        }
        if message.moves() >= QUICK_MOVES {
            self.needs_review |= self.has_way_out(&outbound, catalogue);
            return Some(outbound);
        }
        self.step_around(outbound, catalogue, cx)
    }

    /// Moves the message if its supplier is unusable and a fallback is not. Returns it if it stays.
    pub fn step_around(
        &mut self,
        outbound: Outbound,
        catalogue: &Catalogue,
        cx: &mut Context,
    ) -> Option<Outbound> {
        if self.standing.is_usable() {
            return Some(outbound);
        }
        let to = ways_out(&outbound, catalogue).find(|name| self.links.admits(name)).cloned();
        let Some(to) = to else {
            self.keep_watch(&outbound, catalogue);
            return Some(outbound);
        };
        self.publish(cx);
        hand_over(outbound, &to, Why::Unusable, cx)
    }

    pub fn wants_review(&mut self, now: Timestamp) -> bool {
        let has_recovered = |name: &String| self.links.standing(name).is_usable();
        let is_wanted = (self.needs_review || self.awaited.iter().any(has_recovered))
            && now >= self.next_review;
        if is_wanted {
            self.awaited.clear();
            (self.needs_review, self.next_review) = (false, now + REVIEW_INTERVAL);
        }
        is_wanted
    }

    pub fn review(&mut self, outbound: &Outbound, catalogue: &Catalogue) -> Pick {
        if self.standing.is_usable() {
            return Pick::Stop;
        }
        let is_probe =
            self.standing == Standing::Failing && self.monitor.is_probing_with(outbound.message.id);
        if !is_probe && self.has_way_out(outbound, catalogue) { Pick::Evict } else { Pick::Keep }
    }

    /// If it has none, its fallbacks are watched.
    fn has_way_out(&mut self, outbound: &Outbound, catalogue: &Catalogue) -> bool {
        let has = ways_out(outbound, catalogue).any(|name| self.links.standing(name).is_usable());
        if !has {
            self.keep_watch(outbound, catalogue);
        }
        has
    }

    fn keep_watch(&mut self, outbound: &Outbound, catalogue: &Catalogue) {
        for name in ways_out(outbound, catalogue) {
            if !self.awaited.contains(name) {
                self.awaited.insert(name.clone());
            }
        }
    }

    fn announce(&mut self, has_lapsed: bool, now: Timestamp) {
        const STEPPING: &str = "messages that have a choice go elsewhere";
        let name = &self.supplier;
        let kind = match self.standing {
            Standing::Unknown => return,
            standing if standing == self.announced => return,
            Standing::Down => {
                tracing::warn!(supplier = name, "supplier {name} is down: {STEPPING}");
                Kind::SupplierDown
            }
            Standing::Failing => {
                tracing::warn!(
                    supplier = name,
                    "supplier {name} is bound but takes nothing: {STEPPING}"
                );
                Kind::SupplierFailing
            }
            Standing::Up => {
                let how = if has_lapsed { ", for want of a message to probe it with" } else { "" };
                tracing::info!(supplier = name, "supplier {name} is restored{how}");
                Kind::SupplierRestored
            }
        };
        self.announced = self.standing;
        self.unpublished.push((kind, now));
    }
}

impl Drop for Failover {
    fn drop(&mut self) {
        if self.health != Health::Well {
            self.links.set_health(&self.supplier, Health::Well);
        }
    }
}

/// The supplier for a message that cannot stay. If all its fallbacks are down, it waits with the first.
pub fn next_supplier(outbound: &Outbound, catalogue: &Catalogue, links: &Links) -> Option<String> {
    let usable = fallbacks(outbound, catalogue).find(|name| links.admits(name));
    usable.or_else(|| fallbacks(outbound, catalogue).next()).cloned()
}

/// Where a message that could also stay may go.
fn ways_out<'a>(outbound: &'a Outbound, catalogue: &Catalogue) -> impl Iterator<Item = &'a String> {
    fallbacks(outbound, catalogue).filter(|_| outbound.message.moves() < MOST_MOVES)
}

fn fallbacks<'a>(
    outbound: &'a Outbound,
    catalogue: &Catalogue,
) -> impl Iterator<Item = &'a String> {
    let names = outbound.message.fallbacks.iter();
    names.filter(|name| can_move(outbound) && !catalogue.has_removed(name))
}
