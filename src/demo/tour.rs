//! A long text to a handset and a long reply, shown from their real PDUs and events.

use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use proto::events::{Event, Kind};
use simulator::{Customer, Supplier, text};
use smpp::{Bind, BindKind, Sm};
use tokio::sync::mpsc::Receiver;

use super::story::{self, FROM_CUSTOMER, FROM_SUPPLIER, TO_CUSTOMER, TO_SUPPLIER, step};
use super::{CUSTOMER, PASSWORD};

const SHORT_CODE: &str = "70123";
const HANDSET: &str = "447700900123";
const TEXT: &str = "Your parcel 📦 arrives today between 14:00 and 16:00. Not at home? Reply, and \
                    we will find another time.";
const REPLY: &str =
    "Thanks 🙂 I am out until five, so please leave it with my neighbour at number 12.";

pub async fn run(
    gateway: SocketAddr,
    supplier: &Supplier,
    events: &mut Receiver<Event>,
) -> Result<()> {
    let customer = Customer::bind(gateway, Bind::new(BindKind::Transceiver, CUSTOMER, PASSWORD));
    let customer = customer.await?;
    to_the_handset(&customer, supplier, events).await?;
    from_the_handset(&customer, supplier, events).await?;
    // Or it would take the receipts that are meant for the user's own bind.
    Ok(customer.unbind().await?)
}

async fn to_the_handset(
    customer: &Customer,
    supplier: &Supplier,
    events: &mut Receiver<Event>,
) -> Result<()> {
    writeln!(io::stdout(), "\nThe customer sends a text that is too long for one SMS.")?;
    let ids = customer.submit_text(SHORT_CODE, HANDSET, TEXT).await?;
    for (id, part) in ids.iter().zip(1..) {
        let (total, id) = (ids.len(), id.escape_ascii());
        step(FROM_CUSTOMER, format_args!("part {part}/{total} is on disk, with id {id}"))?;
    }
    story::show(&next(events, Kind::Accepted).await?)?;
    let sent = next(events, Kind::Sent).await?;
    supplier.submits().iter().try_for_each(|submit| show_part(TO_SUPPLIER, &submit.sm))?;
    story::show(&sent)?;
    story::show(&next(events, Kind::Ended).await?)?;
    for _ in &ids {
        let receipt = customer.next_receipt().await?;
        let id = receipt.id.escape_ascii();
        step(TO_CUSTOMER, format_args!("receipt {} for id {id}", receipt.state))?;
    }
    next(events, Kind::ReceiptAcknowledged).await.map(drop)
}

async fn from_the_handset(
    customer: &Customer,
    supplier: &Supplier,
    events: &mut Receiver<Event>,
) -> Result<()> {
    writeln!(io::stdout(), "\nThe handset replies.")?;
    let parts = supplier.send_mo(HANDSET, SHORT_CODE, REPLY)?;
    step(FROM_SUPPLIER, format_args!("{parts} parts from {HANDSET} to {SHORT_CODE}"))?;
    story::show(&next(events, Kind::Accepted).await?)?;
    customer.next_text().await?.parts.iter().try_for_each(|sm| show_part(TO_CUSTOMER, sm))?;
    Ok(story::show(&next(events, Kind::Ended).await?)?)
}

fn show_part(hop: &str, sm: &Sm) -> Result<()> {
    let (index, total) = text::open(sm)?.0.map_or((1, 1), |concat| (concat.index, concat.total));
    let text = text::read([sm]).unwrap_or_default();
    Ok(step(hop, format_args!("part {index}/{total} {text:?}"))?)
}

/// The next event of this kind. Any other that comes first is shown.
async fn next(events: &mut Receiver<Event>, kind: Kind) -> Result<Event> {
    loop {
        let event = events.recv().await.ok_or_else(|| anyhow!("the events ended early"))?;
        if event.kind() == kind {
            return Ok(event);
        }
        story::show(&event)?;
    }
}
