use State::{Delivered, Expired, Pending, Sent};

use super::*;

#[test]
fn intermediate_receipts_go_to_those_who_ask_once_each_and_end_nothing() {
    let mut rig = Rig::new();
    rig.close(&asking(&[0x01, 0x10, 0x11, 0x12]), 1, &["a", "b"]);
    for (id, state) in [("a", Sent), ("b", Sent), ("a", Pending), ("a", Pending)] {
        rig.offer(rig.intermediate(id, state));
    }
    let each = |state| [0x10, 0x11, 0x12].map(|number| (number, state));
    assert_eq!(rig.told(), [each(Sent), each(Pending)].concat());
    assert_eq!(rig.kinds(), [Kind::Sent, Kind::Progress, Kind::Progress]);

    rig.report("a", Delivered);
    rig.report("b", Delivered);
    assert_eq!(rig.told(), [(0x01, Delivered), (0x11, Delivered)]);
}

#[test]
fn an_early_intermediate_receipt_waits_until_the_message_is_sent() {
    let (mut rig, message) = (Rig::new(), asking(&[0x11]));
    rig.offer(rig.intermediate("a", Sent));
    rig.progress(&message, 1, &["a"]);
    rig.offer(rig.intermediate("a", Pending));
    assert_eq!((rig.told(), rig.events()), (vec![], vec![]));
    rig.close(&message, 2, &["b"]);
    assert_eq!(rig.told(), [(0x11, Sent), (0x11, Pending)]);
}

#[test]
fn an_intermediate_receipt_after_the_final_one_goes_quietly() {
    let mut rig = Rig::new();
    rig.close(&asking(&[0x11]), 1, &["a"]);
    rig.report("a", Delivered);
    rig.offer(rig.intermediate("a", Sent));
    assert_eq!(rig.told(), [(0x11, Delivered)]);
    rig.assert_done();
    assert_eq!(rig.kinds(), [Kind::Sent, Kind::Ended]);
}

#[test]
fn a_flood_of_intermediate_receipts_pushes_out_no_final_one() {
    let mut rig = Rig::new();
    rig.report("a", Delivered);
    (0..300).for_each(|_| rig.offer(rig.intermediate("a", Pending)));
    rig.close(&message(&[1]), 1, &["a"]);
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
}

#[test]
fn a_handle_may_ask_to_hear_once_that_the_supplier_took_the_message() {
    let mut rig = Rig::new();
    rig.close(&asking(&[0x001, 0x111]), 1, &["a"]);
    rig.offer(rig.intermediate("a", Sent));
    let [Delivery { message, ending: Some(ending), .. }] = &rig.deliveries()[..] else { panic!() };
    assert_eq!((message.handles.len(), message.handles[0].id.low), (1, 0x111));
    assert_eq!((ending.state(), ending.is_intermediate()), (Sent, true));
}

#[test]
fn only_a_handle_that_asks_is_told_the_suppliers_id() {
    for (mode, ids) in [(0x101, [None; 2]), (0x301, [Some(&b"a"[..]); 2])] {
        let mut rig = Rig::new();
        rig.close(&asking(&[mode]), 1, &["a"]);
        let mut receipt = rig.receipt("a", Expired);
        receipt.ending.peer_error = "3fa".into();
        rig.offer(receipt);
        let endings: Vec<_> = rig.deliveries().into_iter().flat_map(|it| it.ending).collect();
        assert_eq!(Vec::from_iter(endings.iter().map(|it| it.supplier_id.as_deref())), ids);
        assert_eq!(endings[1].peer_error, "3fa");
    }
}
