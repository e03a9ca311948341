//! What history cannot say of a message: how its queue, its link and its customer stand at present.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use catalogue::Lane;
use cluster::presence::Report;
use futures_util::future::join_all;
use proto::events::State;
use proto::history::question::About;
use proto::history::{Newest, Unmatched};
use proto::journal::UNMATCHED_KEY;
use proto::topics::OUTBOUND;
use stream::Timestamp;
use stream::outbox::{self, Pause, Request, Selection};
use tokio::time::timeout;
use view::Standing;

use super::asking::History;
use super::query::{MOST_LISTED, spellings};
use super::story::Story;
use crate::Backend;

/// A trace does without what a task does not say within this.
const PATIENCE: Duration = Duration::from_secs(1);
/// No receipt is listed as unmatched sooner.
const UNMATCHED_AFTER: Duration = Duration::from_secs(10);
/// A number's national and international forms end in at least this many of the same digits.
const SHARED_DIGITS: usize = 7;

/// What may be keeping one message, or its receipt.
#[derive(Clone, Copy)]
pub struct Hold<'a> {
    pub standing: Standing,
    /// Why its supplier's link last failed to connect or to bind.
    pub link_fault: Option<&'a str>,
    pub is_paused: bool,
    /// Its receipt, or the MO, needs a bind that receives, and its customer has none.
    pub lacks_bind: bool,
    /// Its supplier's latest.
    pub unmatched: &'a [Unmatched],
    pub now: Timestamp,
}

impl<'a> Hold<'a> {
    /// Those that came while the message lacked its receipt.
    pub fn unmatched_since(self, story: &Story) -> impl Iterator<Item = &'a Unmatched> {
        let lacks_receipt = story.lacks_receipt_since().is_some();
        let since = story.accepted.accepted_at;
        self.unmatched.iter().filter(move |it| lacks_receipt && it.receipt.ending.at >= since)
    }

    /// Of those, the ones that have its handset's number, or an id of its in any spelling.
    pub fn own_unmatched(self, story: &Story) -> impl Iterator<Item = &'a Unmatched> {
        let plain = |id: &str| id.trim_start_matches('0').to_ascii_lowercase();
        let ids = story.supplier_ids().filter(|_| !self.unmatched.is_empty()).flat_map(spellings);
        let ids = BTreeSet::from_iter(ids.map(|id| plain(&id)).filter(|id| !id.is_empty()));
        let number = story.accepted.destination.as_bytes().last_chunk::<SHARED_DIGITS>();
        self.unmatched_since(story).filter(move |Unmatched { receipt, .. }| {
            let is_own = |id: &[u8]| ids.contains(&plain(&String::from_utf8_lossy(id)));
            is_own(&receipt.tlv_id)
                || is_own(&receipt.text_id)
                || number.is_some_and(|number| receipt.handset.ends_with(number))
        })
    }
}

pub struct Present<'a> {
    backend: &'a Backend,
    reports: Vec<Arc<Report>>,
    /// Both by supplier.
    pauses: BTreeMap<&'a str, Vec<Pause>>,
    unmatched: BTreeMap<&'a str, Vec<Unmatched>>,
    now: Timestamp,
}

impl<'a> Present<'a> {
    /// Asks only what bears on these stories.
    pub async fn of(backend: &'a Backend, stories: &'a [Story]) -> Self {
        let now = Timestamp::now();
        let suppliers = |is_concerned: &dyn Fn(&Story) -> bool| {
            let catalogue = backend.view.catalogue.load();
            let stories = stories.iter().filter(|story| !story.is_mo() && is_concerned(story));
            let names = stories.map(|story| story.last_turn().supplier.as_str());
            BTreeSet::from_iter(names.filter(|name| catalogue.supplier(name).is_some()))
        };
        let queued = suppliers(&|story| story.last_turn().state() == State::Pending);
        let silent = suppliers(&|story| {
            story.lacks_receipt_since().is_some_and(|at| Timestamp(at) + UNMATCHED_AFTER <= now)
        });
        let (pauses, unmatched) = tokio::join!(
            join_all(queued.iter().map(|name| pauses(backend, name))),
            join_all(silent.iter().map(|name| unmatched(backend, name))),
        );
        Self {
            backend,
            reports: backend.seat.attendance.reports(),
            pauses: queued.into_iter().zip(pauses).collect(),
            unmatched: silent.into_iter().zip(unmatched).collect(),
            now,
        }
    }

    pub fn hold(&self, story: &Story) -> Hold<'_> {
        let (supplier, customer) = (story.last_turn().supplier.as_str(), story.customer());
        let lane = Some(Lane::of(story.extra.lane) as u32);
        let queue = Pause { sender: Some(customer.into()), lane };
        let links = self.reports.iter().flat_map(|it| &it.links).filter(|it| it.name == supplier);
        let refusal = links.flat_map(|link| &link.last_refusal).max_by_key(|it| it.at);
        let catalogue = self.backend.view.catalogue.load();
        let needs_bind = match story.is_mo() {
            true => catalogue.customer(customer).is_some_and(|it| it.webhook.mo_url.is_none()),
            false => story.extra.callback.is_none(),
        };
        Hold {
            standing: self.backend.view.links.standing(supplier),
            link_fault: refusal.filter(|it| it.what != "submit").map(|it| it.why.as_str()),
            is_paused: self
                .pauses
                .get(supplier)
                .into_iter()
                .flatten()
                .any(|it| it.includes(&queue)),
            lacks_bind: needs_bind && !self.reports.iter().any(|it| may_receive(it, customer)),
            unmatched: self.unmatched.get(supplier).map_or(&[], Vec::as_slice),
            now: self.now,
        }
    }
}

/// A report counts all of a customer's binds, but may not list them all.
fn may_receive(report: &Report, customer: &str) -> bool {
    let listed = report.contacts.iter().filter(|it| it.name == customer).flat_map(|it| &it.binds);
    let transmitters = listed.filter(|bind| bind.mode == "transmitter").count();
    report.customers.iter().any(|it| it.customer == customer && it.binds as usize > transmitters)
}

async fn pauses(backend: &Backend, supplier: &str) -> Vec<Pause> {
    let list = Request::List(Selection::default());
    let report = list.ask::<_, outbox::Report>(&backend.node, &OUTBOUND, supplier, PATIENCE).await;
    report.map(|report| report.pauses).unwrap_or_default()
}

async fn unmatched(backend: &Backend, supplier: &str) -> Vec<Unmatched> {
    let about = About::Unmatched(Newest { supplier: supplier.into(), limit: MOST_LISTED });
    let findings = timeout(PATIENCE, History(backend).ask(UNMATCHED_KEY, Some(about))).await;
    findings.ok().and_then(Result::ok).map(|findings| findings.unmatched).unwrap_or_default()
}
