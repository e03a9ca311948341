//! Price lists, their dates and their currencies.

use super::*;
use crate::testing::{CARRIER, refusal, warnings};

fn costs(list: &str) -> String {
    format!("{CARRIER}currency = 'eur'\ncosts = {{ {list} }}\n")
}

fn cost(catalogue: &Catalogue, number: &str, time: &str) -> String {
    let (routing, number, time) = (catalogue.routing(), number.as_bytes(), instant(time).unwrap());
    let list = routing.price_list(Side::Supplier, "carrier").unwrap();
    let cost = list.entry(number, routing.listing(number), time).or(list.elsewhere(time));
    cost.map_or("none".into(), |cost| cost.amount.to_string())
}

#[test]
fn the_most_particular_cost_applies() {
    let folder = Folder::with("n.csv", "prefix,mccmnc,iso\n44,,GB\n4477,23415,GB\n33,,FR");
    let list = costs("'*' = 1, fr = 0.10, '+44' = 0.3, 234-15 = '0.000000001', 44779 = 12.5");
    let config = folder.load(&format!("routing.networks.file = 'n.csv'\n{list}")).unwrap();
    assert_eq!(
        ["49", "336", "442", "44770", "44779"].map(|it| cost(&config.catalogue, it, "2027-01-01")),
        ["1", "0.1", "0.3", "0.000000001", "12.5"]
    );
}

#[test]
fn a_cost_holds_from_its_date() {
    let list = "44 = { 2027-02-01 = 2, before = 1 }, 447 = { '2027-03-01T00:00+01:00' = 3 }";
    let catalogue = Catalogue::parse(&costs(list)).unwrap();
    let times = ["2027-01-31T23:59:59Z", "2027-02-01", "2027-02-28T22:59Z", "2027-02-28T23:00Z"];
    assert_eq!(times.map(|time| cost(&catalogue, "4477", time)), ["1", "2", "2", "3"]);
}

#[test]
fn a_cost_that_is_inexact_or_unclear_is_refused() {
    for (cost, fault) in [
        ("-1", "must be from 0 to 1000000"),
        ("1000001", "must be from 0 to 1000000"),
        ("1e-3", "must be a decimal"),
        ("'0,03'", "must be a decimal"),
        ("nan", "must be a decimal"),
        ("''", "must be a decimal"),
        ("0.0000000001", "more than 9 digits"),
        ("{}", "must be like { before"),
        ("{ 2027-02-30 = 1 }", "must be before, a date"),
        ("{ '2027-02-01T09:00' = 1 }", "must be before, a date"),
        ("{ 2027-02-01 = 1, '2027-02-01T00:00Z' = 2 }", "another spelling"),
    ] {
        let refusal = refusal(&costs(&format!("44 = {cost}")));
        assert!(refusal.contains("costs.44") && refusal.contains(fault), "{refusal}");
    }
    assert!(refusal(&format!("{ACME}prices = {{ 44 = 1 }}")).contains("needs its currency"));
}

#[test]
fn a_route_compares_currencies_only_at_stated_rates() {
    let hub = CARRIER.replace("carrier", "hub");
    let accounts = format!("{ACME}currency = 'GBP'\n{}{hub}currency = 'USD'\n", costs("44 = 1"));
    let with = |rates: &str, rule: &str| {
        format!(
            "routing.exchange_rates = {{ {rates} }}\n{accounts}\
             [[routes]]\nsuppliers = ['carrier', 'hub']\n{rule}"
        )
    };
    assert_eq!(warnings(&with("", "")), "");
    let unrated = refusal(&with("EUR = 1", "least_cost = true"));
    assert!(
        unrated.contains("compare EUR (supplier carrier) with USD (supplier hub)"),
        "{unrated}"
    );
    assert_eq!(warnings(&with("EUR = 1, usd = 0.9", "least_cost = true")), "");
    let unrated = refusal(&with("EUR = 1, USD = 0.9", "refuse_loss = true"));
    assert!(unrated.contains("with GBP (customer acme)"), "{unrated}");
    assert!(refusal(&with("EUR = 0", "")).contains("must be above 0"));
}

#[test]
fn refusing_a_loss_without_prices_earns_warnings() {
    let warnings = warnings(&format!("{ACME}{CARRIER}{ROUTE}refuse_loss = true"));
    assert!(warnings.contains("carrier has no costs") && warnings.contains("acme has no prices"));
}
