use std::sync::Arc;

use prices::{Account, Book, Destination, Row};

use super::tests::{NOW, to, view};
use super::*;

const UK: &str = "447700900123";

/// Supplier a has books alone. Supplier c takes 70 characters in a part.
fn with(rates: &str, rule: &str) -> View {
    let link = "address = 'x:1', system_id = 'us', password = 'pw'";
    view(&format!(
        "routing.exchange_rates = {{ {rates} }}
         customers.acme = {{ password = 'pw', currency = 'EUR', prices = {{ 44 = 4, 49 = 1, 7 = 1 }} }}
         suppliers.a = {{ {link} }}
         suppliers.b = {{ {link}, currency = 'EUR', costs = {{ 44 = 4, 49 = 2, 33 = 1 }} }}
         suppliers.c = {{ {link}, currency = 'EUR', costs.44 = 3, profile.alphabets = ['ucs2'] }}
         routes = [{{ suppliers = ['b', 'a', 'c'], {rule} }}]"
    ))
}

fn give_a(view: &View, amount: &str, currency: &str) {
    let price =
        money::Money { amount: amount.parse().unwrap(), currency: currency.parse().unwrap() };
    let row = Row { destination: Destination::prefix("44").unwrap(), price, from: None };
    view.books.put(&Account::supplier("a"), Book::build(&[row], None, NOW).ok().map(Arc::new));
}

/// The suppliers that a real message may try, which the explanation must agree with.
fn tried(view: &View, question: &Question) -> Result<String, Cause> {
    let (catalogue, common) = (view.catalogue.load(), Profile::default());
    let mut message = take_in(question, origin(question, &catalogue, &common).unwrap()).unwrap();
    let routed = crate::route(&mut message, &catalogue, view, NOW).map(drop);
    let report = explain(question, view, NOW).unwrap();
    assert_eq!(report.failure.and_then(|it| it.cause), routed.err().map(word));
    routed?;
    let names = message.supplier + &message.fallbacks.concat();
    let open = report.suppliers.into_iter().filter(|it| it.cause.is_none());
    assert_eq!(String::from_iter(open.map(|it| it.supplier)), names);
    Ok(names)
}

#[test]
fn a_number_without_a_price_or_a_cost_is_not_sent() {
    let view = with("", "name = 'all'");
    assert_eq!(tried(&view, &to("49151")).unwrap(), "ba");
    assert_eq!(tried(&view, &to("336")), Err(Cause::NoPrice));
    give_a(&view, "1", "EUR");
    assert_eq!(tried(&view, &to("49151")).unwrap(), "b");
    assert_eq!(tried(&view, &to("7900")), Err(Cause::NoPrice));
}

#[test]
fn least_cost_crosses_currencies_only_at_stated_rates() {
    for (rates, order) in
        [("EUR = 1, USD = 0.5", "acb"), ("EUR = 1, USD = 1.5", "cab"), ("", "cba")]
    {
        let view = with(rates, "least_cost = true");
        give_a(&view, "2.5", "USD");
        assert_eq!(tried(&view, &to(UK)).unwrap(), order);
        let faults = Prices::new(&view.catalogue.load(), &view.books.load()).faults();
        assert_eq!(faults.len(), usize::from(rates.is_empty()));
    }
}

#[test]
fn no_supplier_that_would_make_a_loss_is_tried_even_as_a_fallback() {
    let view = with("", "refuse_loss = true");
    assert_eq!(tried(&view, &to(UK)).unwrap(), "bc");
    assert_eq!(tried(&view, &to("49151")), Err(Cause::Loss));
    for (cost, currency, order) in
        [("4", "EUR", "bac"), ("4.000000001", "EUR", "bc"), ("1", "USD", "bc")]
    {
        give_a(&view, cost, currency);
        assert_eq!(tried(&view, &to(UK)).unwrap(), order);
    }
}

#[test]
fn a_margin_counts_the_parts_on_each_side() {
    let view = with("", "refuse_loss = true");
    let question = Question { text: "x".repeat(100), ..to(UK) };
    assert_eq!(tried(&view, &question).unwrap(), "b");
    let margins = |question| {
        let report = explain(&question, &view, NOW).unwrap();
        Vec::from_iter(report.suppliers.into_iter().filter_map(|it| it.margin))
    };
    assert_eq!(margins(question), ["0", "-2"]);
    assert_eq!(margins(Question { text: "x".repeat(170), ..to(UK) }), ["0", "-1"]);
}
