//! An explanation for people.

use routing::explain::{Candidate, Explanation, Failure};

use crate::output::{counted, printable, table};

const MISSES_SHOWN: usize = 50;

pub fn of(report: &Explanation) -> String {
    let lines = [verdict(report)].into_iter().chain(facts(report));
    let head = String::from_iter(lines.map(|line| printable(&line) + "\n"));
    let mut sections = vec![head, suppliers(report), misses(report)];
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn verdict(report: &Explanation) -> String {
    let named = |name: &Option<String>| name.clone().unwrap_or_default();
    match &report.failure {
        Some(Failure { status: Some(status), reason, .. }) => {
            format!("Refused with {status}: {reason}.")
        }
        Some(Failure { reason, .. }) if report.customer.is_none() => {
            format!("Kept until a customer claims it: {reason}.")
        }
        Some(Failure { cause, reason, .. }) => {
            format!("Accepted, then rejected as {}: {reason}.", named(cause))
        }
        None if report.mo => format!(
            "Goes to {}, by {}, in {}.",
            named(&report.customer),
            report.keyword.as_ref().map_or("its number".into(), |it| format!("keyword {it}")),
            counted(report.parts.unwrap_or(0), "part"),
        ),
        None => {
            let chosen = report.suppliers.iter().filter(|it| it.percent > 0.0);
            let names = chosen.map(|it| match &it.cause {
                Some(cause) => format!("{} (which cannot take it: {cause})", it.supplier),
                None => it.supplier.clone(),
            });
            format!(
                "Goes to {}, by route {}, in lane {}.",
                Vec::from_iter(names).join(" or "),
                named(&report.route),
                named(&report.lane)
            )
        }
    }
}

fn facts(report: &Explanation) -> impl Iterator<Item = String> {
    let listed = |names: Vec<String>| (!names.is_empty()).then(|| names.join(", "));
    let address = |given: &String, rewritten: &Option<String>| match rewritten {
        Some(new) if given.is_empty() => Some(format!("none, rewritten to {new}")),
        Some(new) => Some(format!("{given}, rewritten to {new}")),
        None => (!given.is_empty()).then(|| given.clone()),
    };
    let tags = report.tlvs.iter().map(|tag| format!("0x{tag:04X}"));
    let facts = [
        ("catalogue", report.catalogue_version.map(|version| format!("version {version}"))),
        ("customer", report.customer.clone().filter(|_| !report.mo)),
        ("from", address(&report.from, &report.rewritten_from)),
        ("to", address(&report.to, &report.rewritten_to)),
        ("country", report.country.clone()),
        ("network", report.network.clone()),
        ("class", report.class.clone()),
        ("price", money(&report.price, &report.currency).map(|it| it + " a part")),
        ("adds TLVs", listed(tags.collect())),
        ("stops", listed(report.stops.clone())),
        ("starts", listed(report.starts.clone())),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some(format!("  {name:<11}{}", fact?)))
}

fn suppliers(report: &Explanation) -> String {
    let row = |it: &Candidate| {
        let parts = it.cause.clone().or(it.parts.map(|parts| parts.to_string()));
        [
            it.supplier.clone(),
            it.standing.clone(),
            format!("{}%", it.percent),
            parts.unwrap_or_default(),
            money(&it.cost, &it.currency).unwrap_or("-".into()),
            money(&it.margin, &report.currency).unwrap_or("-".into()),
        ]
    };
    table(
        ["SUPPLIER", "LINK", "SHARE", "PARTS", "COST", "MARGIN"],
        report.suppliers.iter().map(row),
    )
}

fn money(amount: &Option<String>, currency: &Option<String>) -> Option<String> {
    Some(format!("{} {}", amount.as_ref()?, currency.as_ref()?))
}

fn misses(report: &Explanation) -> String {
    let shown = report.passed_over.iter().take(MISSES_SHOWN);
    let rows = shown.map(|miss| [miss.route.clone(), miss.conditions.join(", ")]);
    let text = table(["NOT BY ROUTE", "AS IT FAILS"], rows);
    match report.passed_over.len().saturating_sub(MISSES_SHOWN) {
        0 => text,
        more => format!("{text}and {more} more, which --json lists\n"),
    }
}
