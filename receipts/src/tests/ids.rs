use State::{Delivered, Expired, Unknown};

use super::*;

const HEX_THEN_DECIMAL: &str = r#"response_id_base = "hex", text_id_base = "decimal""#;

fn in_text(rig: &Rig, id: &str) -> Receipt {
    Receipt { tlv_id: "".into(), ..rig.receipt(id, Delivered) }
}

/// Keeps messages for the usual 72 hours.
fn patient(profile: &str) -> Catalogue {
    let keys = format!("'72h', profile = {{ {profile} }}");
    Catalogue::parse(&CATALOGUE.replace("'30m'", &keys)).unwrap()
}

/// Sends messages whose responses are in hex and whose receipts are in decimal.
fn send_in_two_bases(rig: &mut Rig, count: u64) {
    for number in 0..count {
        let id = 0x1A2B_0000 + number;
        rig.close(&message(&[number]), 1, &[&format!("{id:X}")]);
        rig.offer(in_text(rig, &format!("{id:010}")));
    }
}

fn advice(rig: &mut Rig) -> Vec<String> {
    let unmatched = rig.events().into_iter().filter(|event| event.kind() == Kind::ReceiptUnmatched);
    unmatched.map(|event| event.detail).collect()
}

#[test]
fn each_id_is_read_in_its_own_base_at_any_length() {
    let decimal_then_hex = "response_id_base = 'decimal', text_id_base = 'hex'";
    for (profile, response, tlv_id, text_id) in [
        (HEX_THEN_DECIMAL, "1A2B3C4D", "", "0439041101"),
        (HEX_THEN_DECIMAL, "00001234", "", "4660"),
        (HEX_THEN_DECIMAL, "1A2B3C4D", "1a2b3c4d", "0439041101"),
        (HEX_THEN_DECIMAL, "9F00000000000A1B", "", "11457157452030544411"),
        (HEX_THEN_DECIMAL, "SAR-447700900123-9ac41f-2-1", "", "SAR-447700900123-9ac41f-2-1"),
        (decimal_then_hex, "439041101", "", "1A2B3C4D"),
        (decimal_then_hex, "18889465931478580854784", "", "4000000000000000000"),
        ("response_id_base = 'hex', tlv_id_base = 'decimal'", "1A2B3C4D", "439041101", ""),
    ] {
        let mut rig = Rig::with_profile(profile);
        rig.close(&message(&[1]), 1, &[response]);
        rig.offer(Receipt { tlv_id: tlv_id.into(), ..in_text(&rig, text_id) });
        assert_eq!((rig.told(), rig.driver.rows()), (vec![(1, Delivered)], 0), "{response}");
    }
}

#[test]
fn an_id_is_not_tried_in_another_base_than_its_own() {
    let mut rig = Rig::with_profile(HEX_THEN_DECIMAL);
    rig.close(&message(&[1]), 1, &["1234"]);
    rig.close(&message(&[2]), 1, &["4660"]);
    rig.offer(in_text(&rig, "4660"));
    rig.offer(in_text(&rig, "4660"));
    rig.wait(RECEIPT_TIMEOUT);
    assert_eq!(rig.told(), [(1, Delivered), (2, Unknown)]);
}

#[test]
fn exact_ids_keep_case_and_zeros_apart() {
    let mut rig = Rig::with_profile("exact_ids = true");
    rig.close(&message(&[1]), 1, &["7aB"]);
    rig.report("7AB", Expired);
    rig.report("07aB", Expired);
    rig.report("7aB", Delivered);
    assert_eq!(rig.told(), [(1, Delivered)]);
}

#[test]
fn the_profile_says_whether_the_tlvs_id_or_the_texts_goes_first() {
    for (profile, number) in [("", 1), ("receipt_trusts = 'text'", 2)] {
        let mut rig = Rig::with_profile(profile);
        rig.close(&message(&[1]), 1, &["a"]);
        rig.close(&message(&[2]), 1, &["b"]);
        rig.offer(Receipt { text_id: "b".into(), ..rig.receipt("a", Delivered) });
        assert_eq!(rig.told(), [(number, Delivered)]);
    }
}

#[test]
fn unmatched_receipts_name_the_settings_that_then_match_them() {
    for (profile, ids, settings) in [
        ("", ["1A2B3C4", "", "27440068"], HEX_THEN_DECIMAL),
        (
            "",
            ["27440068", "1A2B3C4", "1A2B3C4"],
            r#"response_id_base = "decimal", text_id_base = "hex", tlv_id_base = "hex""#,
        ),
        (
            HEX_THEN_DECIMAL,
            ["27440068", "", "27440068"],
            r#"response_id_base = "hex", text_id_base = "hex""#,
        ),
        ("exact_ids = true", ["abc", "ABC", ""], "exact_ids = false"),
    ] {
        let (mut rig, [response, tlv_id, text_id]) = (Rig::with_profile(profile), ids);
        for number in 1..=3 {
            rig.close(&message(&[number]), 1, &[response]);
            rig.offer(Receipt { tlv_id: tlv_id.into(), ..in_text(&rig, text_id) });
        }
        rig.wait(PARKING);
        assert_eq!((advice(&mut rig), rig.told()), (vec![settings.to_owned(); 3], vec![]));
        rig.catalogue.replace(catalogue(settings));
        rig.wait(6);
        assert_eq!(rig.told(), [3, 2, 1].map(|number| (number, Delivered)), "{settings}");
        assert_eq!(rig.driver.rows(), 0);
    }
}

#[test]
fn no_setting_is_named_on_little_evidence_or_against_the_handset_or_the_majority() {
    let mut rig = Rig::new();
    send_in_two_bases(&mut rig, 2);
    rig.wait(PARKING);
    assert_eq!(advice(&mut rig), [""; 2]);

    let mut rig = Rig::new();
    for number in 0..9 {
        rig.close(&to("447700900999", message(&[number])), 1, &[&format!("{:x}", 0xA0 + number)]);
        rig.offer(in_text(&rig, &(0xA0 + number).to_string()));
    }
    rig.wait(PARKING);
    assert_eq!(advice(&mut rig), [""; 9]);

    let mut rig = Rig::new();
    for number in 0..4 {
        rig.close(&message(&[number]), 1, &[&format!("{:x}", 0xA0 + number)]);
        for id in [0xA0 + number, 9000 + number] {
            rig.offer(in_text(&rig, &id.to_string()));
            rig.wait(1);
        }
    }
    rig.wait(PARKING);
    assert_eq!(advice(&mut rig), [""; 8]);
}

#[test]
fn receipts_join_when_the_setting_is_changed_seconds_or_hours_later() {
    for seconds in [1, 60, 12 * 3600] {
        let mut rig = Rig::with(Current::new(patient("")));
        send_in_two_bases(&mut rig, 3);
        rig.wait(seconds);
        rig.restart(1);
        rig.catalogue.replace(patient("response_id_base = 'decimal', text_id_base = 'hex'"));
        rig.wait(11);
        assert_eq!(rig.told(), []);
        rig.catalogue.replace(patient(HEX_THEN_DECIMAL));
        rig.wait(6);
        let mut told = rig.told();
        told.sort();
        assert_eq!((told, rig.driver.rows()), ([0, 1, 2].map(|n| (n, Delivered)).into(), 0));
    }
}

#[test]
fn kept_receipts_are_bounded_in_number_and_join_a_batch_at_a_time() {
    let mut rig = Rig::with(Current::new(patient("")));
    send_in_two_bases(&mut rig, 1600);
    rig.wait(PARKING);
    assert_eq!(advice(&mut rig).len(), 1600);
    rig.catalogue.replace(patient(HEX_THEN_DECIMAL));
    let mut batches = Vec::new();
    for _ in 0..200 {
        rig.driver.advance(Duration::from_millis(50));
        batches.extend(Some(rig.told().len()).filter(|count| *count > 0));
    }
    assert_eq!(batches, [500; 3]);
}

#[test]
fn kept_receipts_go_when_their_messages_have() {
    let mut rig = Rig::new();
    send_in_two_bases(&mut rig, 3);
    rig.wait(RECEIPT_TIMEOUT + 5);
    assert_eq!((rig.told().len(), advice(&mut rig).len(), rig.driver.rows()), (3, 3, 0));
}

#[test]
fn receipts_that_give_no_addresses_name_the_setting_too() {
    let mut rig = Rig::new();
    for number in 0..3 {
        rig.close(&message(&[number]), 1, &[&format!("{:x}", 0xA0 + number)]);
        rig.offer(Receipt { handset: "".into(), ..in_text(&rig, &(0xA0 + number).to_string()) });
    }
    rig.wait(PARKING);
    assert_eq!(advice(&mut rig), [HEX_THEN_DECIMAL; 3]);
}
