//! A message's story as the API tells it.

use catalogue::Catalogue;
use proto::events::{Cause, Event, Kind, State};
use proto::records::Sum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use web::{time, word};

use super::present::{Hold, Present};
use super::resending;
use super::story::Story;
use super::unmatched::UnmatchedReceipt;
use super::wording::{self, known};
use crate::Backend;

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
    /// An event's kind, or `part_taken`, `supplier_receipt`, `unmatched_receipt` or `receipt_resent`.
    pub kind: String,
    pub text: String,
    pub supplier: Option<String>,
    pub state: Option<String>,
    pub cause: Option<String>,
    pub peer_error: Option<String>,
    /// The part that was taken or that a supplier's receipt is for, and that receipt's words.
    pub part: Option<u32>,
    pub raw: Option<String>,
}

/// One trace for each story.
pub async fn tell(backend: &Backend, stories: Vec<Story>) -> Vec<Trace> {
    let present = Present::of(backend, &stories).await;
    let catalogue = backend.view.catalogue.load();
    stories.iter().map(|story| Trace::of(story, present.hold(story), &catalogue)).collect()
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
            summary: wording::summary(story, hold, receipt, story.way(catalogue)),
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
            supplier_ids: story.supplier_ids().map(Into::into).collect(),
            price: story.extra.price.and_then(Charge::of),
            cost: story.extra.cost.and_then(Charge::of),
            receipt,
            receipt_by: story.way(catalogue).filter(|_| receipt != Some(ReceiptFate::NotAsked)),
            can_resend: resending::delivery(story, catalogue).is_ok(),
            steps: steps(story, hold),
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
fn steps(story: &Story, hold: Hold) -> Vec<Step> {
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
    // A message stays with the supplier that has a part of it.
    let supplier = &story.last_turn().supplier;
    for taken in &story.taken {
        let step = Step {
            time: time(taken.time),
            kind: "part_taken".into(),
            text: wording::taken(taken, supplier),
            supplier: known(supplier),
            part: Some(taken.part),
            ..Step::default()
        };
        steps.push(((taken.time, SENDING), step));
    }
    for unmatched in hold.own_unmatched(story) {
        let receipt = UnmatchedReceipt::from(unmatched.clone());
        let step = Step {
            kind: "unmatched_receipt".into(),
            text: wording::unmatched(&receipt),
            time: receipt.time,
            supplier: known(supplier),
            raw: Some(receipt.raw),
            ..Step::default()
        };
        steps.push(((unmatched.receipt.ending.at.max(story.accepted.time), BETWEEN), step));
    }
    for at in &story.resent_at {
        let text = "An operator had the receipt sent again".into();
        let step = Step { time: time(*at), kind: "receipt_resent".into(), text, ..Step::default() };
        steps.push(((*at, BETWEEN), step));
    }
    steps.sort_by_key(|(order, _)| *order);
    steps.into_iter().map(|(_, step)| step).collect()
}
