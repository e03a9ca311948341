//! A message's story in plain sentences.

use std::time::Duration;

use proto::events::{Cause, Event, Kind, State};
use view::Standing;
use web::{time, word};

use super::present::Hold;
use super::story::{Receipt, Story, Taken};
use super::trace::{ReceiptFate, Way};
use super::unmatched::UnmatchedReceipt;

pub fn known(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

pub fn summary(
    story: &Story,
    hold: Hold,
    receipt: Option<ReceiptFate>,
    way: Option<Way>,
) -> String {
    let (last, customer) = (story.last_turn(), story.customer());
    let (supplier, age) = (&last.supplier, span(last.time, hold.now.0));
    let stand = match last.state() {
        _ if story.events.is_empty() => {
            "Stored, but not yet routed: its other parts have not all come, or a stage is behind"
                .into()
        }
        _ if last.kind() == Kind::Ended => ending(story, last),
        _ if story.is_mo() && customer.is_empty() => {
            "Waiting for a customer to own its number".into()
        }
        _ if story.is_mo() && hold.lacks_bind => {
            format!("Waiting for {customer}, which has no bind that receives, for {age} so far")
        }
        _ if story.is_mo() => format!("Waiting for {customer} to take it, for {age} so far"),
        State::Pending => format!("Waiting in {supplier}'s queue{}", reason_to_wait(story, hold)),
        _ => {
            let age = span(story.find(Kind::Sent).unwrap_or(last).time, hold.now.0);
            format!("Taken by {supplier} {age} ago, and its final receipt has not come yet")
        }
    };
    let stand = stand + &aside(story, hold);
    match receipt.filter(|_| last.kind() == Kind::Ended) {
        Some(ReceiptFate::Acknowledged) => {
            format!("{stand}; {customer} has acknowledged our receipt.")
        }
        Some(ReceiptFate::Waiting) if hold.lacks_bind => {
            format!("{stand}; our receipt waits, because {customer} has no bind that receives.")
        }
        Some(ReceiptFate::Waiting) if way == Some(Way::Webhook) => {
            format!("{stand}; {customer}'s webhook has not yet taken our receipt.")
        }
        Some(ReceiptFate::Waiting) => format!("{stand}; {customer} has not yet taken our receipt."),
        Some(ReceiptFate::Dropped) => format!("{stand}; {customer} never took our receipt."),
        Some(ReceiptFate::NotAsked) => format!("{stand}; {customer} asked for no receipt of that."),
        Some(ReceiptFate::NotYet) | None => format!("{stand}."),
    }
}

/// What the supplier has done that the message's state does not show.
fn aside(story: &Story, hold: Hold) -> String {
    let supplier = &story.last_turn().supplier;
    if let taken @ 1.. = story.taken_in_part().len() {
        format!("; {supplier} did take {taken} of its parts")
    } else if let Some(own) = hold.own_unmatched(story).next() {
        let state = word(own.receipt.ending.state().as_str_name());
        format!("; an unmatched receipt that may be its own says {state}")
    } else if hold.unmatched_since(story).next().is_some() {
        format!("; some of {supplier}'s receipts have since matched no message")
    } else {
        String::new()
    }
}

fn reason_to_wait(story: &Story, hold: Hold) -> String {
    let (last, Hold { standing, link_fault, is_paused, now, .. }) = (story.last_turn(), hold);
    match standing {
        _ if story.extra.scheduled_at() > now.0 => {
            format!(" for its scheduled time, {}", time(story.extra.scheduled_at()))
        }
        _ if is_paused => ", which an operator has paused".into(),
        Standing::Down => {
            let fault = link_fault.map(|fault| format!(" ({fault})")).unwrap_or_default();
            format!(", because that link is down{fault}")
        }
        Standing::Unknown => ", because no node has that link at present".into(),
        _ if last.kind() == Kind::Delayed && last.retry_at > now.0 => {
            format!(" for another try in {}, because {}", span(now.0, last.retry_at), why(last))
        }
        _ if last.kind() == Kind::Delayed => format!(" for another try, because {}", why(last)),
        Standing::Failing => ", because that supplier takes little or nothing at present".into(),
        Standing::Up => {
            format!(" or for its answer, for {} so far", span(last.time, now.0))
        }
    }
}

fn ending(story: &Story, ended: &Event) -> String {
    let (supplier, took) = (&ended.supplier, span(story.accepted.accepted_at, ended.time));
    match ended.state() {
        State::Delivered if story.is_mo() => format!("Taken by {} after {took}", story.customer()),
        State::Delivered => format!("Delivered by {supplier} after {took}"),
        State::Sent => format!("Taken by {supplier}, which reports nothing beyond that"),
        State::Unknown => format!("Its fate is unknown, because {}", why(ended)),
        state => {
            let state = word(state.as_str_name());
            format!("Not delivered ({state}) after {took}, because {}", why(ended))
        }
    }
}

/// `earlier` is the event before it.
pub fn event(story: &Story, event: &Event, earlier: &Event) -> String {
    let (customer, supplier) = (story.customer(), &event.supplier);
    let text = match event.kind() {
        Kind::Accepted => acceptance(story),
        Kind::Delayed => {
            let wait = span(event.time, event.retry_at);
            format!("A try failed, because {}; the next is due in {wait}", why(event))
        }
        Kind::Rerouted => {
            let left = Event { supplier: earlier.supplier.clone(), ..event.clone() };
            format!("Moved from {} to {supplier}, because {}", earlier.supplier, why(&left))
        }
        Kind::Sent => match &event.supplier_ids[..] {
            [id] if id.is_empty() => format!("{supplier} took it, and gave no id"),
            [id] => format!("{supplier} took it, as {id}"),
            ids => format!("{supplier} took {} parts, as {}", ids.len(), ids.join(", ")),
        },
        Kind::Progress => format!("{supplier} says that it is on its way"),
        Kind::Ended => ending(story, event),
        Kind::ReceiptAcknowledged => format!("{customer} acknowledged our receipt"),
        Kind::ReceiptDropped => format!("Our receipt was dropped before {customer} took it"),
        other => word(other.as_str_name()).replace('_', " "),
    };
    match event.sequence.saturating_sub(earlier.sequence.saturating_add(1)) {
        0 => text,
        missing => format!("{text} ({missing} events before this are not shown)"),
    }
}

fn acceptance(story: &Story) -> String {
    let Event { parts, supplier, route, catalogue_version: version, .. } = &story.accepted;
    let parts = if *parts == 1 { "1 part".into() } else { format!("{parts} parts") };
    let customer = &story.accepted.customer;
    let mut text = match () {
        _ if story.is_mo() && customer.is_empty() => {
            format!(
                "Received from {supplier} in {parts}; catalogue version {version} gives it no owner"
            )
        }
        _ if story.is_mo() => {
            format!(
                "Received from {supplier} in {parts}; catalogue version {version} gives it to {customer}"
            )
        }
        _ if supplier.is_empty() => {
            format!("Accepted from {customer} in {parts}, under catalogue version {version}")
        }
        _ => format!(
            "Accepted from {customer} in {parts}; route {route} of catalogue version {version} chose {supplier}"
        ),
    };
    if let Some(at) = story.extra.scheduled_at {
        text += &format!("; scheduled for {}", time(at));
    }
    text
}

pub fn receipt(story: &Story, receipt: &Receipt, supplier: &str) -> String {
    let says = match receipt.state {
        State::Pending => "on its way".into(),
        State::Sent => "accepted".into(),
        state => word(state.as_str_name()),
    };
    match story.find(Kind::Sent).map(|sent| sent.supplier_ids.len()) {
        Some(1) => format!("{supplier}'s receipt says {says}"),
        _ => format!("{supplier}'s receipt for part {} says {says}", receipt.part),
    }
}

pub fn taken(Taken { part, supplier_id, .. }: &Taken, supplier: &str) -> String {
    match supplier_id.as_str() {
        "" => format!("{supplier} took part {part}, and gave no id"),
        id => format!("{supplier} took part {part}, as {id}"),
    }
}

pub fn unmatched(UnmatchedReceipt { supplier, state, advice, .. }: &UnmatchedReceipt) -> String {
    let advice = advice.as_ref().map(|advice| format!(". {advice}")).unwrap_or_default();
    format!(
        "A receipt from {supplier} with this number or id says {state}, but matched nothing{advice}"
    )
}

/// What follows "because".
fn why(event: &Event) -> String {
    let peer = if event.supplier.is_empty() { "the supplier" } else { &event.supplier };
    let reason = match event.cause() {
        Cause::Network => format!("{peer}'s receipt says so"),
        Cause::Refused => format!("{peer} refused it"),
        Cause::Validity => format!("its validity ran out before {peer} took it"),
        Cause::Incomplete => "some of its parts never arrived".into(),
        Cause::NoRoute => "no route or customer has its destination".into(),
        Cause::NoReceipt => format!("{peer} sent no receipt in time"),
        Cause::TooLong => "it would take more than 255 parts".into(),
        Cause::Unanswered => format!("{peer} did not answer, and may have it"),
        Cause::Retention => "its customer did not take it in time".into(),
        Cause::Alphabet => "its text fits no alphabet that the receiver takes".into(),
        Cause::Cancelled => "its customer cancelled it".into(),
        Cause::Purged => "an operator purged it".into(),
        Cause::Blocked => "its destination is on a block list".into(),
        Cause::OptedOut => "the handset has opted out".into(),
        Cause::Sender => "its customer may not use that sender".into(),
        Cause::Rule => "a route refuses such messages".into(),
        Cause::BadNumber => "its destination is not a number".into(),
        Cause::SupplierDown => format!("{peer} was down or failing"),
        Cause::NoPrice => "its destination has no price, or no supplier has a cost for it".into(),
        Cause::Loss => "it would have been sent at a loss".into(),
        Cause::Moved => "an operator moved it, or removed its supplier".into(),
        other => format!("of the cause \"{}\"", word(other.as_str_name())),
    };
    match event.peer_error.as_str() {
        "" => reason,
        code => format!("{reason} (code {code})"),
    }
}

/// From one time to another, as exactly as a reader cares for.
fn span(from: u64, to: u64) -> String {
    match to.saturating_sub(from) {
        millis @ ..1000 => format!("{millis} ms"),
        millis @ ..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        millis => {
            let step = if millis < 3_600_000 { 1000 } else { 60_000 };
            humantime::format_duration(Duration::from_millis(millis / step * step)).to_string()
        }
    }
}
