//! Counters of the traffic that this node's task has counted.

use std::collections::BTreeMap;

use catalogue::Catalogue;

use super::Page;
use crate::traffic::{Counts, FINAL_STATES, Totals};

type ByName = BTreeMap<String, Counts>;
type Counter = (&'static str, &'static str, fn(&Counts) -> u64);

const OF_CUSTOMERS: [Counter; 3] = [
    ("accepted", "Messages accepted for handsets.", |it| it.accepted),
    ("accepted_parts", "The parts that they came in.", |it| it.accepted_parts),
    ("mos", "Messages from handsets.", |it| it.mos),
];
const OF_SUPPLIERS: [Counter; 5] = [
    ("sent", "Messages that the supplier took.", |it| it.sent),
    ("sent_parts", "The parts that they left in.", |it| it.sent_parts),
    ("delayed", "Tries that failed, and were to be repeated.", |it| it.delayed),
    ("rerouted", "Messages that came to it from another supplier.", |it| it.rerouted),
    ("unmatched_receipts", "Receipts that matched no message.", |it| it.unmatched_receipts),
];

pub(super) fn write(totals: &Totals, catalogue: &Catalogue, page: &mut Page) {
    // A copy, since the stage waits for this lock.
    let copy = totals.lock().as_mut().map(|totals| {
        let [_, customers, suppliers, _] = totals;
        customers.retain(|name, _| name.is_empty() || catalogue.customer(name).is_some());
        suppliers.retain(|name, _| name.is_empty() || catalogue.supplier(name).is_some());
        totals.clone()
    });
    let Some([_, mut customers, mut suppliers, countries]) = copy else { return };
    // Prometheus sees an increase only in a series that was there before.
    catalogue.customers().for_each(|it| _ = customers.entry(it.name.clone()).or_default());
    catalogue.suppliers().for_each(|it| _ = suppliers.entry(it.name.clone()).or_default());

    counters("customer", &customers, &OF_CUSTOMERS, page);
    counters("supplier", &suppliers, &OF_SUPPLIERS, page);
    counters("country", &countries, &[], page);
    failures(&suppliers, page);
    let name = "smsluice_supplier_send_latency_seconds";
    let family = page.histogram(name, "From accepted until the supplier took every part.");
    for (name, counts) in &suppliers {
        family.set_times(&[("supplier", name)], &counts.send_latency);
    }
    let name = "smsluice_supplier_receipt_latency_seconds";
    let family = page.histogram(name, "From accepted until the supplier's final receipt.");
    for (name, counts) in &suppliers {
        family.set_times(&[("supplier", name)], &counts.receipt_latency);
    }
}

fn counters(label: &'static str, all: &ByName, counters: &[Counter], page: &mut Page) {
    for (what, help, read) in counters {
        let family = page.counter(format!("smsluice_{label}_{what}"), help);
        all.iter().for_each(|(name, counts)| family.set(&[(label, name)], read(counts) as f64));
    }
    let family = page.counter(format!("smsluice_{label}_ended"), "Messages in their final state.");
    for state in FINAL_STATES {
        let word = web::word(state.as_str_name());
        for (name, counts) in all {
            family.set(&[(label, name), ("state", &word)], counts.ended(state) as f64);
        }
    }
}

/// Without the peers' codes, which have no bound.
fn failures(suppliers: &ByName, page: &mut Page) {
    let family = page.counter("smsluice_supplier_failures", "Messages that failed, by cause.");
    for (name, counts) in suppliers {
        let mut by_cause = BTreeMap::<_, u64>::new();
        counts.failures.iter().for_each(|it| *by_cause.entry(it.cause()).or_default() += it.count);
        for (cause, count) in by_cause {
            let cause = web::word(cause.as_str_name());
            family.set(&[("supplier", name), ("cause", &cause)], count as f64);
        }
    }
}
