use State::{Delivered, Expired, Undeliverable, Unknown};

use super::*;

#[test]
fn a_receipt_waits_for_its_attempt_even_through_downtime() {
    let mut rig = Rig::new();
    let attempt = Attempt { closed: true, ..rig.attempt(&message(&[1]), 1, &["a"]) };
    rig.report("a", Delivered);
    rig.restart(3600);
    rig.wait(239);
    rig.send(result::Kind::Attempt(attempt));
    assert_eq!((rig.kinds(), rig.told()), (vec![Kind::Sent, Kind::Ended], vec![(1, Delivered)]));
    assert_eq!(rig.driver.rows(), 0);
}

#[test]
fn a_repeated_receipt_ends_nothing_twice_and_is_reported_as_redundant() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a"]);
    rig.report("a", Delivered);
    rig.report("a", Delivered);
    rig.wait(PARKING - 1);
    assert_eq!((rig.kinds(), rig.told()), (vec![Kind::Sent, Kind::Ended], vec![(1, Delivered)]));
    rig.wait(1);
    let [event] = &rig.events()[..] else { panic!() };
    assert_eq!((event.kind(), event.sequence), (Kind::ReceiptRedundant, 0));
    assert_eq!((&event.supplier[..], &event.supplier_ids[0][..]), ("carrier", "a"));
    rig.assert_done();
}

#[test]
fn of_two_final_receipts_for_a_part_the_first_counts_even_if_both_are_early() {
    let mut rig = Rig::new();
    rig.report("a", Expired);
    rig.report("a", Delivered);
    rig.close(&message(&[1]), 1, &["a"]);
    assert_eq!(rig.told(), [(1, Expired)]);
}

#[test]
fn a_receipt_for_an_unknown_id_is_reported_once_and_forgotten() {
    let mut rig = Rig::new();
    rig.offer(Receipt { text_id: "26".into(), ..rig.receipt("1A", Delivered) });
    rig.wait(PARKING);
    let [event] = &rig.events()[..] else { panic!() };
    assert_eq!((event.kind(), &event.detail[..]), (Kind::ReceiptUnmatched, ""));
    assert_eq!(
        (&event.supplier_ids[..], rig.driver.rows()),
        (&["1A", "26"].map(String::from)[..], 0)
    );
}

#[test]
fn a_receipt_waits_longer_where_a_long_message_is_slow_to_leave() {
    let mut rig = Rig::new();
    rig.offer(Receipt { supplier: "slow".into(), ..rig.receipt("a", Delivered) });
    rig.wait(PARKING + 254);
    assert_eq!(rig.kinds(), []);
    rig.wait(1);
    assert_eq!(rig.kinds(), [Kind::ReceiptUnmatched]);
}

#[test]
fn a_receipt_matches_neither_a_later_part_nor_another_suppliers() {
    let mut rig = Rig::new();
    rig.report("a", Delivered);
    rig.wait(6);
    rig.close(&message(&[1]), 1, &["a"]);
    rig.offer(Receipt { supplier: "slow".into(), ..rig.receipt("a", Delivered) });
    rig.wait(RECEIPT_TIMEOUT);
    assert_eq!(rig.told(), [(1, Unknown)]);
    rig.assert_done();
}

#[test]
fn an_exact_id_comes_before_one_that_differs_in_case_or_zeros() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["7aB"]);
    rig.close(&message(&[2]), 1, &["7Ab"]);
    rig.report("7aB", Delivered);
    rig.report("0007AB", Expired);
    assert_eq!(rig.told(), [(1, Delivered), (2, Expired)]);
}

#[test]
fn a_shared_id_goes_by_handset_and_then_to_the_newest() {
    let mut rig = Rig::new();
    for (number, handset) in [(1, "+447700900111"), (2, "447700900222"), (3, "447700900333")] {
        rig.close(&to(handset, message(&[number])), 1, &["a"]);
    }
    rig.offer(Receipt { handset: "07700900111".into(), ..rig.receipt("a", Delivered) });
    rig.offer(Receipt { handset: "Shop".into(), ..rig.receipt("a", Expired) });
    assert_eq!(rig.told(), [(1, Delivered), (3, Expired)]);
}

#[test]
fn the_id_in_the_text_matches_in_either_order() {
    for receipt_first in [false, true] {
        let mut rig = Rig::new();
        let receipt = Receipt { text_id: "0026".into(), ..rig.receipt("1A", Delivered) };
        let attempt = Attempt { closed: true, ..rig.attempt(&message(&[1]), 1, &["26"]) };
        let mut inputs = [result::Kind::Attempt(attempt), result::Kind::Receipt(receipt)];
        inputs.rotate_left(receipt_first.into());
        inputs.into_iter().for_each(|input| rig.send(input));
        assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
    }
}

#[test]
fn the_id_in_the_text_takes_another_handsets_part_only_as_a_last_resort() {
    let mut rig = Rig::new();
    let receipt = Receipt { text_id: "26".into(), ..rig.receipt("1A", Undeliverable) };
    rig.close(&to("447700900999", message(&[1])), 1, &["26"]);
    rig.offer(receipt.clone());
    rig.close(&message(&[2]), 1, &["1A"]);
    assert_eq!(rig.told(), [(2, Undeliverable)]);

    let repeat = Receipt { ending: rig.receipt("1A", Expired).ending, ..receipt.clone() };
    rig.offer(repeat);
    rig.offer(Receipt { tlv_id: "2B".into(), ..receipt });
    rig.wait(PARKING);
    assert_eq!(rig.told(), [(1, Undeliverable)]);
    rig.assert_done();
    assert!(!rig.kinds().contains(&Kind::ReceiptUnmatched));
}

#[test]
fn all_parts_of_the_longest_message_may_share_an_id() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["a"; 255]);
    (0..255).for_each(|_| rig.report("a", Delivered));
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
}

#[test]
fn one_id_for_every_message_keeps_only_the_newest_parts_and_receipts() {
    let mut rig = Rig::new();
    (1..=257).for_each(|number| rig.close(&message(&[number]), 1, &["0"]));
    (0..256 + 257).for_each(|_| rig.report("0", Delivered));
    assert_eq!(rig.told().len(), 256);
    assert_eq!(rig.kinds().iter().filter(|kind| **kind == Kind::ReceiptUnmatched).count(), 1);
    rig.wait(RECEIPT_TIMEOUT);
    assert_eq!(rig.told(), [(1, Unknown)]);
    // So many messages have taught the supplier's usual rate, which is kept for a month.
    rig.restart(30 * 24 * 3600);
    rig.assert_done();
}

#[test]
fn the_id_in_the_text_of_a_receipt_with_no_addresses_matches_within_seconds() {
    let mut rig = Rig::new();
    rig.close(&message(&[1]), 1, &["26"]);
    rig.offer(Receipt { text_id: "26".into(), handset: "".into(), ..rig.receipt("1A", Delivered) });
    rig.wait(10);
    assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0));
}

#[test]
fn a_receipt_is_awaited_past_a_long_validity_unless_the_timeout_was_shortened() {
    const WEEK: u64 = 7 * 24 * 3600;
    for (keys, has_validity, seconds) in [
        ("'72h'", true, WEEK + 3600),
        ("'72h'", false, 72 * 3600),
        ("'72h', profile.validity_format = 'omit'", true, 72 * 3600),
        ("'30m'", true, RECEIPT_TIMEOUT),
    ] {
        let catalogue = Catalogue::parse(&CATALOGUE.replace("'30m'", keys)).unwrap();
        let mut rig = Rig::with(Current::new(catalogue));
        let expires_at = Driver::START.0 + WEEK * 1000;
        rig.close(&Message { has_validity, expires_at, ..message(&[1]) }, 1, &["a"]);
        rig.wait(seconds - 1);
        assert_eq!(rig.told(), [], "{keys}");
        rig.wait(1);
        assert_eq!(rig.told(), [(1, Unknown)], "{keys}");
    }
}
