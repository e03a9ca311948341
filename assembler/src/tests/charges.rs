use proto::records::{Charge, Sum};
use proto::topics::ACCOUNTS;

use super::*;

const EUR: u32 = 1;
const USD: u32 = 2;

fn priced(index: u32, nanos: u64, currency: u32) -> Part {
    let charge = Some(Charge { price: Sum { nanos, currency }, parts: 1, lease: 7 });
    Part { charge, ..part(index, 2, &format!("A{index}")) }
}

/// What was drawn from the lease, and what is charged, in euros and in dollars.
fn movements(rig: &mut Rig) -> [(i128, i128); 2] {
    let entries = Vec::from_iter(rig.driver.take(&ACCOUNTS).into_iter().flat_map(|it| it.entries));
    [EUR, USD].map(|currency| {
        let own = entries.iter().filter(|it| it.currency == currency);
        own.fold((0, 0), |sum, it| {
            (sum.0 + it.drawn.get().nanos(), sum.1 + it.charged.get().nanos())
        })
    })
}

#[test]
fn each_part_costs_what_it_did_on_arrival_and_a_repeat_costs_nothing() {
    let mut rig = Rig::new();
    for (index, nanos) in [(1, 1), (1, 10), (2, 100), (2, 1000)] {
        rig.send(priced(index, nanos, EUR));
    }
    rig.wait(3600);
    let sent = Vec::from_iter(rig.sent().iter().map(|it| (it.price, it.priced_parts)));
    assert_eq!(sent, [(Some(Sum { nanos: 101, currency: EUR }), Some(2))]);
    assert_eq!(movements(&mut rig), [(1111, 101), (0, 0)]);
}

#[test]
fn a_part_that_comes_after_a_change_of_currency_is_free() {
    let mut rig = Rig::new();
    rig.send(priced(1, 3, EUR));
    rig.send(priced(2, 5, USD));
    assert_eq!(rig.sent()[0].price, Some(Sum { nanos: 3, currency: EUR }));
    assert_eq!(movements(&mut rig), [(3, 3), (5, 0)]);
}

#[test]
fn a_scheduled_message_goes_by_the_costs_of_its_time() {
    let supplier = |name, cost| {
        format!(
            "suppliers.{name} = {{ address = '{name}:1', system_id = 'us', password = 'pw', \
             currency = 'EUR', costs = {{ '*' = {cost} }} }}\n"
        )
    };
    let text = supplier("rising", "{ before = 1, 2027-02-01 = 3 }")
        + &supplier("steady", "2")
        + "routes = [{ suppliers = ['rising', 'steady'], least_cost = true }]";
    let catalogue = Current::new(Catalogue::parse(&text).unwrap());
    let build = move || Assembler::new(catalogue.clone(), false);
    let mut rig = Rig { driver: Driver::new(Topology::default().stage(&PARTS, build)), ids: 0 };
    for scheduled_at in [None, catalogue::instant("2027-02-02")] {
        rig.send(Part { scheduled_at, ..part(1, 1, "hi") });
    }
    assert_eq!(Vec::from_iter(rig.sent().into_iter().map(|it| it.supplier)), ["rising", "steady"]);
}
