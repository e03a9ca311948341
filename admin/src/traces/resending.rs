//! Makes a message's final receipts again, from history.

use std::future::poll_fn;

use axum::http::StatusCode;
use catalogue::Catalogue;
use proto::events::Direction;
use proto::journal::note_resending;
use proto::records::{Delivery, Header, Message};
use proto::topics::DELIVERIES;
use serde::{Deserialize, Serialize};
use stream::{Outgoing, Signal, Timestamp};
use utoipa::ToSchema;
use web::Problem;

use super::story::Story;
use super::trace::Way;
use crate::Backend;

const DELIVERY: u64 = 0;
const NOTE: u64 = 1;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Resent {
    pub id: String,
    pub customer: String,
    /// One for each id that asked for it.
    pub receipts: usize,
    pub by: Way,
}

/// Returns once the customer's mailbox is sure to get them.
pub async fn resend(backend: &Backend, story: &Story) -> Result<Resent, Problem> {
    let delivery = delivery(story, &backend.view.catalogue.load());
    let (delivery, by) = delivery.map_err(|why| Problem::new(StatusCode::CONFLICT, why))?;
    let (mut port, mut out) = (backend.node.port(), Outgoing::default());
    let Message { id, customer, handles, .. } = &delivery.message;
    out.store(&DELIVERIES, customer.as_bytes(), &delivery, DELIVERY);
    note_resending(&mut out, *id, Timestamp::now(), NOTE);
    port.send(&mut out);
    loop {
        match poll_fn(|cx| port.poll_signal(cx)).await {
            Signal::Stored(tickets) if tickets.contains(&DELIVERY) => break,
            Signal::Refused(tickets) if tickets.contains(&DELIVERY) => {
                let detail = "the receipts could not be stored; try again";
                return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
            }
            _ => {}
        }
    }
    Ok(Resent { id: (*id).into(), customer: customer.clone(), receipts: handles.len(), by })
}

/// Its count of events is 0, so what becomes of it is outside the message's own count.
pub fn delivery(story: &Story, catalogue: &Catalogue) -> Result<(Delivery, Way), String> {
    let customer = story.customer();
    if story.is_mo() {
        return Err("this message came from a handset, so it has no receipt".into());
    }
    let ending =
        story.ending().ok_or("this message has not ended, so it has no final receipt yet")?;
    if catalogue.customer(customer).is_none() {
        return Err(format!("{customer} is no longer a customer"));
    }
    let handles = Vec::from_iter(story.handles().filter(|handle| handle.wants(&ending)));
    if handles.is_empty() {
        return Err(format!("{customer} asked for no receipt of this message"));
    }
    let way = story.way(catalogue).ok_or_else(|| {
        format!("this message came by HTTP, and {customer} has no receipt_url for its receipt")
    })?;
    let [source_ton, source_npi, destination_ton, destination_npi] =
        story.extra.address_types().to_be_bytes().map(u32::from);
    let header = Header {
        source: story.accepted.source.clone().into(),
        source_ton,
        source_npi,
        destination: story.accepted.destination.clone().into(),
        destination_ton,
        destination_npi,
        ..Header::default()
    };
    let message = Message {
        id: story.id,
        direction: Direction::Mt.into(),
        customer: customer.into(),
        supplier: story.last_turn().supplier.clone(),
        accepted_at: story.accepted.accepted_at,
        expires_at: story.accepted.expires_at,
        header,
        handles,
        callback: story.extra.callback.clone().map(Box::new),
        ..Message::default()
    };
    Ok((Delivery { message, ending: Some(ending), ..Delivery::default() }, way))
}
