//! Listings for a person to read.

use std::time::Duration;

use admin::queues::{Depth, Listing};

use crate::output::table;

pub fn queues(listing: &Listing) -> String {
    let jobs = listing.jobs.iter().map(|job| {
        [
            job.supplier.clone(),
            job.to.as_ref().map_or("purge".into(), |to| format!("move to {to}")),
            job.done.to_string(),
            job.skipped.to_string(),
            if job.has_ended { "ended".into() } else { format!("{} to look at", job.left) },
        ]
    });
    let sections = [
        or(depths(listing), "Nothing is waiting.\n"),
        pause_table(listing),
        table(["SUPPLIER", "JOB", "DONE", "SKIPPED", "STATE"], jobs),
    ];
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
}

pub fn depths(listing: &Listing) -> String {
    let rows = listing.queues.iter().map(|queue| {
        [
            queue.supplier.clone(),
            queue.lane.clone(),
            queue.customer.clone(),
            queue.depth.waiting.to_string(),
            queue.depth.scheduled.to_string(),
            queue.depth.retrying.to_string(),
            queue.depth.in_flight.to_string(),
            age(&queue.depth),
            if queue.is_paused { "paused" } else { "" }.into(),
        ]
    });
    table(
        [
            "SUPPLIER",
            "LANE",
            "CUSTOMER",
            "WAITING",
            "SCHEDULED",
            "RETRYING",
            "IN FLIGHT",
            "OLDEST",
            "",
        ],
        rows,
    )
}

pub fn mailboxes(listing: &Listing) -> String {
    let rows = listing.mailboxes.iter().map(|mailbox| {
        [
            mailbox.customer.clone().unwrap_or("(nobody)".into()),
            match &mailbox.webhook {
                Some(endpoint) => format!("{} to {endpoint}", mailbox.kind),
                None => mailbox.kind.clone(),
            },
            mailbox.depth.waiting.to_string(),
            mailbox.depth.retrying.to_string(),
            mailbox.depth.in_flight.to_string(),
            age(&mailbox.depth),
        ]
    });
    let titles = ["CUSTOMER", "KIND", "WAITING", "RETRYING", "IN FLIGHT", "OLDEST"];
    or(table(titles, rows), "Nothing is waiting.\n")
}

pub fn pauses(listing: &Listing) -> String {
    or(pause_table(listing), "No pause is left there.\n")
}

fn pause_table(listing: &Listing) -> String {
    let or_all = |name: &Option<String>| name.clone().unwrap_or("(all)".into());
    let pauses = listing.pauses.iter();
    let rows = pauses.map(|it| [it.supplier.clone(), or_all(&it.lane), or_all(&it.customer)]);
    table(["PAUSED SUPPLIER", "LANE", "CUSTOMER"], rows)
}

fn or(table: String, otherwise: &str) -> String {
    if table.is_empty() { otherwise.into() } else { table }
}

fn age(depth: &Depth) -> String {
    let spell = |ms: u64| humantime::format_duration(Duration::from_secs(ms / 1000)).to_string();
    depth.oldest_ms.map(spell).unwrap_or_default()
}
