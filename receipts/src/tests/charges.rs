use proto::records::Sum;
use proto::topics::ACCOUNTS;

use super::*;

/// The carrier's cost rises a minute after the start.
fn rig() -> Rig {
    let costs = "'30m', currency = 'EUR', \
                 costs = { '*' = { before = 0.02, '2027-01-15T08:01Z' = 0.03 } }";
    Rig::with(Current::new(Catalogue::parse(&CATALOGUE.replace("'30m'", costs)).unwrap()))
}

fn priced() -> Message {
    let price =
        Sum::of(money::Money { amount: "0.1".parse().unwrap(), currency: "USD".parse().unwrap() });
    Message { price, ..message(&[1, 2]) }
}

/// The ended event's price and cost, and what the customer gets back.
fn outcome(rig: &mut Rig) -> [String; 3] {
    let events = rig.driver.take_published(&EVENTS);
    let ended = events.iter().find(|it| it.kind() == Kind::Ended).unwrap();
    let entries = rig.driver.take(&ACCOUNTS).into_iter().flat_map(|it| it.entries);
    let refund: money::Amount = entries.map(|it| -it.charged.get()).sum();
    let [price, cost] =
        [ended.price(), ended.cost()].map(|it| it.map_or("-".into(), |it| it.to_string()));
    [price, cost, refund.to_string()]
}

#[test]
fn each_part_costs_what_it_did_as_it_left_and_a_failed_delivery_is_paid_for() {
    let mut rig = rig();
    let message = priced();
    rig.progress(&message, 1, &["a"]);
    rig.driver.advance(Duration::from_secs(90));
    rig.close(&message, 2, &["b"]);
    for id in ["a", "b"] {
        rig.offer(rig.receipt(id, State::Undeliverable));
    }
    assert_eq!(outcome(&mut rig), ["0.1 USD", "0.05 EUR", "0"]);
}

#[test]
fn a_message_that_is_not_wholly_taken_is_refunded_and_costs_the_parts_that_were() {
    for (state, cause, taken, cost) in [
        (State::Rejected, Cause::Refused, &["a"][..], "0.02 EUR"),
        (State::Expired, Cause::Validity, &[], "-"),
        (State::Unknown, Cause::Unanswered, &[], "-"),
    ] {
        let mut rig = rig();
        let failure = Some(Ending::new(state, cause, rig.driver.now()));
        let attempt = rig.attempt(&priced(), 1, taken);
        rig.send(result::Kind::Attempt(Attempt { closed: true, failure, ..attempt }));
        assert_eq!(outcome(&mut rig), ["0 USD", cost, "0.1"]);
    }
}

#[test]
fn a_long_text_that_is_taken_whole_costs_every_part_of_it() {
    let mut rig = rig();
    rig.close(&Message { parts_within: Some(3), ..priced() }, 1, &["a"]);
    rig.offer(rig.receipt("a", State::Delivered));
    assert_eq!(outcome(&mut rig), ["0.1 USD", "0.06 EUR", "0"]);
}
