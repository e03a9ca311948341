use proto::records::{Charge, Part, Sum};
use proto::topics::ACCOUNTS;

use super::{Rig, part};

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
