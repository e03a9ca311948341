//! A message's story as the API tells it.

use std::collections::BTreeSet;
use std::time::Duration;

use catalogue::{Catalogue, Lane};
use futures_util::future::join_all;
use proto::events::{Cause, Event, Kind, State};
use proto::records::Sum;
use proto::topics::OUTBOUND;
use serde::{Deserialize, Serialize};
use stream::Timestamp;
use stream::outbox::{Pause, Report, Request, Selection};
use utoipa::ToSchema;
use web::{time, word};

use super::resending;
use super::story::Story;
use super::wording::{self, Hold, known};
use crate::Backend;

/// A trace does not wait long for a queue to say whether it is paused.
const QUEUE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    pub id: String,
    /// Where the message is, and why.
    pub summary: String,
    /// `mt` to a handset, or `mo` from one.
    pub direction: String,
    pub customer: Option<String>,
    /// The one that has it, or had it last.
    pub supplier: Option<String>,
    pub source: String,
    pub destination: String,
    /// As they arrived.
    pub parts: u32,
    pub state: String,
    pub is_final: bool,
    /// Why it failed, or was last delayed or rerouted.
    pub cause: Option<String>,
    pub accepted_at: String,
    pub expires_at: Option<String>,
    pub ended_at: Option<String>,
    pub route: Option<String>,
    pub catalogue_version: Option<u64>,
    /// As the customer was given them: each part's, and then those of repeated parts.
    pub part_ids: Vec<String>,
    /// For each part that left.
    pub supplier_ids: Vec<String>,
    pub price: Option<Charge>,
    pub cost: Option<Charge>,
    /// What has become of our receipt to the customer. Null for an MO.
    pub receipt: Option<ReceiptFate>,
    pub receipt_by: Option<Way>,
    pub can_resend: bool,
    pub steps: Vec<Step>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TraceCharge)]
pub struct Charge {
    pub amount: String,
    pub currency: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReceiptFate {
    NotAsked,
    /// The message has not ended.
    NotYet,
    Waiting,
    Acknowledged,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReceiptWay)]
pub enum Way {
    Bind,
    Webhook,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = TraceStep)]
pub struct Step {
    pub time: String,
    /// An event's kind, or `supplier_receipt` or `receipt_resent`.
    pub kind: String,
    pub text: String,
    pub supplier: Option<String>,
    pub state: Option<String>,
    pub cause: Option<String>,
    pub peer_error: Option<String>,
    /// The part that a supplier's receipt is for, and its words.
    pub part: Option<u32>,
    pub raw: Option<String>,
}

/// One trace for each story.
pub async fn tell(backend: &Backend, stories: Vec<Story>) -> Vec<Trace> {
    let queued = stories.iter().map(Story::last_turn).filter(|it| it.state() == State::Pending);
    let mut suppliers = BTreeSet::from_iter(queued.map(|it| it.supplier.as_str()));
    suppliers.retain(|name| backend.view.catalogue.load().supplier(name).is_some());
    let list = Request::List(Selection::default());
    let ask = |name| list.clone().ask::<_, Report>(&backend.node, &OUTBOUND, name, QUEUE_PATIENCE);
    let reports = join_all(suppliers.iter().copied().map(ask)).await;

    let (catalogue, now) = (backend.view.catalogue.load(), Timestamp::now());
    let tell = |story: &Story| {
        let supplier = story.last_turn().supplier.as_str();
        let lane = Some(Lane::of(story.extra.lane) as u32);
        let queue = Pause { sender: Some(story.customer().into()), lane };
        let report = suppliers.iter().zip(&reports).find(|(name, _)| **name == supplier);
        let mut pauses = report.into_iter().flat_map(|(_, it)| it).flat_map(|it| &it.pauses);
        let is_paused = pauses.any(|pause| pause.includes(&queue));
        let hold = Hold { standing: backend.view.links.standing(supplier), is_paused, now };
        Trace::of(story, hold, &catalogue)
    };
    stories.iter().map(tell).collect()
}

impl Trace {
    pub(super) fn of(story: &Story, hold: Hold, catalogue: &Catalogue) -> Self {
        let (accepted, last, ended) = (&story.accepted, story.last_turn(), story.find(Kind::Ended));
        let receipt = story.receipt_fate(catalogue);
        let spell = |handle: proto::records::Handle| {
            String::from_utf8_lossy(handle.spell(&handle.id.hex())).into_owned()
        };
        Self {
            id: story.id.into(),
            summary: wording::summary(story, hold, receipt),
            direction: word(accepted.direction().as_str_name()),
            customer: known(story.customer()),
            supplier: known(&last.supplier),
            source: accepted.source.clone(),
            destination: accepted.destination.clone(),
            parts: accepted.parts,
            state: word(last.state().as_str_name()),
            is_final: ended.is_some(),
            cause: cause(last),
            accepted_at: time(accepted.accepted_at),
            expires_at: (accepted.expires_at > 0).then(|| time(accepted.expires_at)),
            ended_at: ended.map(|event| time(event.time)),
            route: known(&accepted.route),
            catalogue_version: (!story.events.is_empty()).then_some(accepted.catalogue_version),
            part_ids: story.handles().map(spell).collect(),
            supplier_ids: story.supplier_ids().into(),
            price: story.extra.price.and_then(Charge::of),
            cost: story.extra.cost.and_then(Charge::of),
            receipt,
            receipt_by: story.way(catalogue).filter(|_| receipt != Some(ReceiptFate::NotAsked)),
            can_resend: resending::delivery(story, catalogue).is_ok(),
            steps: steps(story),
        }
    }
}

impl Charge {
    fn of(sum: Sum) -> Option<Self> {
        let money = sum.money()?;
        Some(Self { amount: money.amount.to_string(), currency: money.currency.to_string() })
    }
}

fn cause(event: &Event) -> Option<String> {
    (event.cause() != Cause::None).then(|| word(event.cause().as_str_name()))
}

/// Nodes' clocks differ, so the events keep their own order and the rest is fitted in by time.
fn steps(story: &Story) -> Vec<Step> {
    // Of things in one millisecond: the sending, then what the supplier said, then what followed.
    const SENDING: u8 = 0;
    const BETWEEN: u8 = 1;
    const AFTERMATH: u8 = 2;
    let (mut steps, mut latest, mut earlier) = (Vec::new(), (0, SENDING), &story.accepted);
    for event in &story.events {
        let is_sending = event.state() == State::Pending || event.kind() == Kind::Sent;
        latest = latest.max((event.time, if is_sending { SENDING } else { AFTERMATH }));
        let step = Step {
            time: time(event.time),
            kind: word(event.kind().as_str_name()),
            text: wording::event(story, event, earlier),
            supplier: known(&event.supplier),
            state: Some(word(event.state().as_str_name())),
            cause: cause(event),
            peer_error: known(&event.peer_error),
            ..Step::default()
        };
        steps.push((latest, step));
        earlier = event;
    }
    for receipt in &story.receipts {
        let holder = story.events.iter().rfind(|event| event.time <= receipt.time);
        let supplier = &holder.unwrap_or(&story.accepted).supplier;
        let step = Step {
            time: time(receipt.time),
            kind: "supplier_receipt".into(),
            text: wording::receipt(story, receipt, supplier),
            supplier: known(supplier),
            state: Some(word(receipt.state.as_str_name())),
            part: Some(receipt.part),
            raw: Some(receipt.raw.clone()),
            ..Step::default()
        };
        steps.push(((receipt.time, BETWEEN), step));
    }
    for at in &story.resent_at {
        let text = "An operator had the receipt sent again".into();
        let step = Step { time: time(*at), kind: "receipt_resent".into(), text, ..Step::default() };
        steps.push(((*at, BETWEEN), step));
    }
    steps.sort_by_key(|(order, _)| *order);
    steps.into_iter().map(|(_, step)| step).collect()
}
