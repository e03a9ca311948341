//! Classes, senders and block lists.

use super::*;
use crate::testing::{CARRIER, load, warnings};

fn acme(keys: &str, route: &str) -> Config {
    load(&format!("routing.blocked = ['+882*']\n{ACME}{keys}\n{CARRIER}{ROUTE}{route}"))
}

#[test]
fn a_priority_flag_counts_only_up_to_the_allowance() {
    let bulk = "class = 'Bulk'\nservice_types = { otp = 'HIGH' }\npriority_class = 'normal'";
    for (keys, route, service_type, priority_flag, lane) in [
        ("", "", "", 3, Lane::Normal),
        (bulk, "", "", 0, Lane::Bulk),
        (bulk, "", "", 3, Lane::Normal),
        (bulk, "", "OTP", 1, Lane::High),
        (bulk, "lane = 'bulk'", "OTP", 1, Lane::Bulk),
    ] {
        let query = Query { service_type: service_type.as_bytes(), priority_flag, ..to("44") };
        assert_eq!(acme(keys, route).catalogue.routing().decide(&query).unwrap().lane, lane);
    }
}

#[test]
fn senders_are_compared_in_any_letter_case_and_spelling() {
    let config = acme("senders = ['Acme', 'Shop-*', '+4477009*', 70123]", "");
    let allows = |sender: &str| {
        let query = Query { sender: sender.as_bytes(), ..to("44") };
        config.catalogue.routing().decide(&query).is_ok()
    };
    assert_eq!(["ACME", "shop-UK", "00447700900123", "+70123"].map(allows), [true; 4]);
    assert_eq!(["Acme2", "Shop", "701234", "", &"x".repeat(99)].map(allows), [false; 5]);
}

#[test]
fn no_spelling_or_rewriting_gets_a_number_past_a_block_list() {
    let config = acme("blocked = ['447700900123']", "rewrite_number = { 0 = '44', 9 = '' }");
    let barred = |number| config.catalogue.routing().decide(&to(number)).err();
    for number in ["+447700900123", "00447700900123", "07700900123"] {
        assert_eq!(barred(number), Some(Barred::BlockedForCustomer));
    }
    for number in ["44 7700900123", "447700900123\0", "Shop", "9", "123456789012345678901"] {
        assert_eq!(barred(number), Some(Barred::BadNumber));
    }
    assert_eq!(barred("+88216000000"), Some(Barred::BlockedForAll));
    assert_eq!(barred("4477009001234"), None);
}

#[test]
fn a_number_that_leaves_in_national_form_is_blocked_by_its_international_entry() {
    let barred = |route, number| {
        let config = acme("blocked = ['+447700900123', '+353850000001']", route);
        config.catalogue.routing().decide(&to(number)).is_err()
    };
    assert!(barred("", "07700900123") && barred("", "0850000001"));
    assert!(!barred("", "07700900124"));
    assert!(!barred("rewrite_number = { 0 = '33' }", "07700900123"));
}

#[test]
fn a_national_number_in_a_block_list_earns_a_warning() {
    assert!(warnings("routing.blocked = ['07700900123']").contains("has no country code"));
}
