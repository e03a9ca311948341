//! Who gets an MO, and what it asks for.

use super::*;
use crate::testing::{load, refusal};

const SHARED: &str = "[customers]
pizza = { password = 'pw', keywords = { 70123 = ['pizza', 'Menü'] }, opt_out = true }
taxi = { password = 'pw', keywords = { '70*' = ['TAXI'] }, opt_out = { stop = ['стоп'] } }
desk = { password = 'pw', numbers = ['7*', 70999] }
";

#[test]
fn the_closest_number_and_then_the_first_word_choose_the_customer() {
    let config = load(SHARED);
    for (number, text, customer) in [
        ("70123", "  Pizza, please", Some("pizza")),
        ("70123", "MENÜ", Some("pizza")),
        ("70123", "taxi pizza", Some("taxi")),
        ("70123", "pizzas", Some("desk")),
        ("70123", "my pizza", Some("desk")),
        ("70123", "stop pizza", Some("pizza")),
        ("70123", "", Some("desk")),
        ("70999", "taxi", Some("desk")),
        ("80000", "pizza", None),
    ] {
        let reply = config.catalogue.routing().reply(number.as_bytes(), || Words::of(text));
        assert_eq!(reply.customer, customer, "{text}");
    }
}

#[test]
fn a_bare_stop_is_for_all_who_share_the_number() {
    use Wish::{Start, Stop};
    let config = load(SHARED);
    let both = |wish| vec![("pizza", wish), ("taxi", wish)];
    for (text, wishes) in [
        ("STOP", both(Stop)),
        ("\u{FEFF}“Stop!” 😡", both(Stop)),
        ("ｓｔｏｐ", both(Stop)),
        ("stop texting me", both(Stop)),
        ("Стоп", vec![("taxi", Stop)]),
        ("stop pizza", vec![("pizza", Stop)]),
        ("taxi STOP", vec![("taxi", Stop)]),
        ("start.", both(Start)),
        ("start taxi", vec![("taxi", Start)]),
        ("Start at nine?", vec![]),
        ("don't stop", vec![]),
        ("stopped", vec![]),
    ] {
        let reply = config.catalogue.routing().reply(b"70123", || Words::of(text));
        assert_eq!(reply.wishes, wishes, "{text}");
    }
}

#[test]
fn a_text_is_not_read_where_no_word_matters() {
    let config = load(SHARED);
    assert_eq!(config.catalogue.routing().reply(b"70999", || panic!()).customer, Some("desk"));
}

#[test]
fn two_customers_cannot_claim_the_same_keyword() {
    let rival = format!("{SHARED}b = {{ password = 'pw', keywords = {{ '+70123' = ['PIZZA'] }} }}");
    assert!(refusal(&rival).contains("PIZZA on +70123 already belongs to customer pizza"));
    assert!(refusal(&format!("{ACME}keywords.1 = ['two words']")).contains("must be one word"));
}
