use State::Delivered;

use super::*;

fn grouped(group: &str) -> Catalogue {
    let keys = format!("'pw', profile.receipt_group = '{group}'");
    Catalogue::parse(&CATALOGUE.replace("'pw'", &keys)).unwrap()
}

#[test]
fn a_receipt_may_come_from_any_supplier_of_the_group() {
    for group in ["hub", "carrier", "slow"] {
        let mut rig = Rig::with(Current::new(grouped(group)));
        rig.offer(Receipt { supplier: "slow".into(), ..rig.receipt("a", Delivered) });
        rig.close(&message(&[1]), 1, &["a", "b"]);
        rig.offer(Receipt { supplier: "slow".into(), ..rig.receipt("b", Delivered) });
        assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
        assert!(rig.events().iter().all(|event| event.supplier == "carrier"));

        rig.close(&message(&[2]), 1, &["c"]);
        rig.wait(RECEIPT_TIMEOUT);
        assert_eq!((rig.told(), rig.driver.rows()), (vec![(2, State::Unknown)], 0));
    }
}

#[test]
fn a_message_sent_before_its_supplier_joined_a_group_still_gets_its_receipt() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a"]);
    rig.catalogue.replace(grouped("hub"));
    rig.report("a", Delivered);
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
}
