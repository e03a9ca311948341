//! Events in plain words.

use std::io::{self, Write};

use proto::events::{Cause, Direction, Event, Kind};

use crate::output::counted;

pub const INSIDE: &str = "gateway";
pub const FROM_CUSTOMER: &str = "customer -> gateway";
pub const TO_CUSTOMER: &str = "gateway -> customer";
pub const FROM_SUPPLIER: &str = "supplier -> gateway";
pub const TO_SUPPLIER: &str = "gateway -> supplier";

pub fn step(hop: &str, what: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "  {hop:19}  {what}")
}

/// An event of a message that the user sent, among others perhaps.
pub fn tell(event: &Event) -> io::Result<()> {
    if event.kind() == Kind::Accepted {
        let Event { source, destination, text, .. } = event;
        let [source, destination] = [source, destination].map(|number| number.escape_debug());
        writeln!(io::stdout(), "\n{source} writes to {destination}: {text:?}")?;
    }
    show(event)
}

pub fn show(event: &Event) -> io::Result<()> {
    // Ids begin with the time, so their ends tell them apart.
    let id = &event.message_id;
    let message = format!("message ..{}", id.get(id.len().saturating_sub(6)..).unwrap_or(id));
    let parts = counted(event.parts as usize, "part");
    let state = event.state().as_str_name().trim_start_matches("STATE_");
    let cause = match event.cause() {
        Cause::None => String::new(),
        cause => format!(" ({})", cause.as_str_name().trim_start_matches("CAUSE_").to_lowercase()),
    };
    match event.kind() {
        Kind::Accepted => {
            let owner = match event.direction() {
                Direction::Mo => &event.customer,
                _ => &event.supplier,
            };
            let route =
                if owner.is_empty() { String::new() } else { format!(", routed to {owner}") };
            let verb = if event.parts > 1 { "joined from" } else { "stored with" };
            step(INSIDE, format_args!("{message} {verb} {parts}{route}"))
        }
        Kind::Sent => step(FROM_SUPPLIER, format_args!("took {parts}: {message} is {state}")),
        Kind::Ended if event.direction() == Direction::Mt && event.cause() == Cause::None => {
            step(FROM_SUPPLIER, format_args!("a receipt for each part: {message} is {state}"))
        }
        Kind::Ended => step(INSIDE, format_args!("{message} is {state}{cause}")),
        Kind::ReceiptAcknowledged => {
            step(FROM_CUSTOMER, format_args!("took the receipts of {message}"))
        }
        other => {
            let words = other.as_str_name().trim_start_matches("KIND_").replace('_', " ");
            step(INSIDE, format_args!("{message}: {}{cause}", words.to_lowercase()))
        }
    }
}
