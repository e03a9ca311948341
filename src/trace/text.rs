//! Traces for a person to read.

use admin::traces::{Charge, Erased, Listing, Resent, Trace, UnmatchedListing, Way};

use crate::output::{counted, printable, table};

pub fn timeline(trace: &Trace) -> String {
    let money =
        |it: &Option<Charge>| it.as_ref().map(|it| format!("{} {}", it.amount, it.currency));
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let mut facts = vec![
        ("Message".to_owned(), Some(trace.id.clone())),
        ("From".into(), given(&trace.source)),
        ("To".into(), given(&trace.destination)),
        ("Customer".into(), trace.customer.clone()),
        ("Supplier".into(), trace.supplier.clone()),
        ("Valid until".into(), trace.expires_at.clone().filter(|_| !trace.is_final)),
        ("Price".into(), money(&trace.price)),
        ("Cost".into(), money(&trace.cost)),
    ];
    if trace.part_ids != [trace.id.as_str()] {
        facts.extend(trace.part_ids.iter().zip(1..).map(|(id, part)| {
            (if part > trace.parts { "Repeat".into() } else { format!("Part {part}") }, given(id))
        }));
    }
    let mut lines = vec![trace.summary.clone(), String::new()];
    lines.extend(facts.into_iter().filter_map(|(name, fact)| Some(format!("{name:13}{}", fact?))));
    lines.extend((!trace.steps.is_empty()).then(String::new));
    for step in &trace.steps {
        lines.push(format!("{}  {}", step.time, step.text));
        lines.extend(step.raw.iter().map(|raw| format!("{:1$}{raw}", "", step.time.len() + 4)));
    }
    as_text(lines)
}

pub fn listing(traces: &[Trace]) -> String {
    let rows = traces.iter().map(|trace| {
        [
            trace.accepted_at.clone(),
            trace.id.clone(),
            trace.customer.clone().unwrap_or_default(),
            trace.source.clone(),
            trace.destination.clone(),
            trace.supplier.clone().unwrap_or_default(),
            trace.state.clone(),
            trace.cause.clone().unwrap_or_default(),
        ]
    });
    table(["ACCEPTED", "ID", "CUSTOMER", "FROM", "TO", "SUPPLIER", "STATE", "CAUSE"], rows)
}

pub fn more(listing: &Listing) -> String {
    let hint =
        listing.next.iter().map(|next| format!("There may be older ones: add --before {next}"));
    as_text(listing.note.iter().cloned().chain(hint).flat_map(|line| [String::new(), line]))
}

pub fn resent(Resent { customer, receipts, by, .. }: &Resent) -> String {
    let way = if *by == Way::Bind { "one of its binds" } else { "its webhook" };
    as_text([format!("Queued {} for {customer}, to go to {way}.", counted(*receipts, "receipt"))])
}

pub fn erased(Erased { number, messages, in_progress, unmatched_receipts }: &Erased) -> String {
    let messages = counted(*messages as usize, "message");
    let receipts = counted(*unmatched_receipts as usize, "unmatched receipt");
    let mut lines = vec![format!("Erased {messages} and {receipts} of {number} from history.")];
    if *in_progress > 0 {
        lines.push(format!(
            "{in_progress} of the messages had not ended. They go on to their end, but their \
             customers can no longer query or cancel them."
        ));
    }
    as_text(lines)
}

pub fn unmatched(UnmatchedListing { receipts }: &UnmatchedListing) -> String {
    if receipts.is_empty() {
        return "No receipt is unmatched.\n".into();
    }
    let rows = receipts.iter().map(|it| {
        [
            it.time.clone(),
            it.supplier.clone(),
            it.number.clone().unwrap_or_default(),
            it.raw.clone(),
        ]
    });
    let advice = receipts.iter().filter_map(|it| Some((&it.supplier, it.advice.as_ref()?)));
    let advice = std::collections::BTreeSet::from_iter(advice).into_iter();
    let advice = advice.flat_map(|(supplier, it)| [String::new(), format!("{supplier}: {it}")]);
    table(["RECEIVED", "SUPPLIER", "NUMBER", "RECEIPT"], rows) + &as_text(advice)
}

/// Any line may hold a peer's text.
fn as_text(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line) + "\n").collect()
}
