use sms::number::normalise;

use super::*;

const BRITISH: &str = "country_code = '44'";

fn address(ton: u8, npi: u8, text: &'static str) -> Address {
    Address { ton, npi, text: text.into() }
}

fn between(source: Address, destination: Address) -> Sm {
    Sm { source, destination, ..coded(0, b"Hi") }
}

fn from(source: Address) -> Sm {
    Sm { source, ..coded(0, b"Hi") }
}

#[test]
fn a_name_goes_to_a_supplier_as_a_name_unless_its_profile_says_otherwise() {
    let left =
        |source, to| send(submitted(&[from(source)]), &profile(to)).unwrap().remove(0).source;
    for name in ["Acme-Shop", "Acme@Home"] {
        for ton in [0, 1, 5] {
            assert_eq!(left(address(ton, ton % 5, name), ""), address(5, 0, name));
        }
        let forced = left(address(5, 0, name), "source_ton = 0, source_npi = 1");
        assert_eq!(forced, address(0, 1, name));
    }
    for number in ["70123", "+447700900123", "*123#", ""] {
        assert_eq!(left(address(0, 1, number), ""), address(0, 1, number));
    }
}

#[test]
fn a_name_of_more_than_eleven_characters_is_refused() {
    assert_eq!(take(from(address(5, 0, "AcmeShopAlerts"))), Err(Status::INVALID_SOURCE));
    for source in ["AcmeShopAle", "Café Müller", "+447700900123456"] {
        assert!(take(from(address(5, 0, source))).is_ok(), "{source}");
    }
    assert!(take_mo(from(address(5, 0, "AcmeShopAlerts"))).is_ok());
}

#[test]
fn every_spelling_of_a_number_is_routed_as_one_and_written_for_the_peer() {
    for (ton, spelling) in
        [(1, "+447700900123"), (0, "00447700900123"), (2, "07700900123"), (0, "447700900123")]
    {
        let sent = [between(address(ton, 1, spelling), address(ton, 1, spelling))];
        assert_eq!(relay(&sent, "", ""), sent);
        let header = joined(&sent, Direction::Mt, &profile(BRITISH)).header;
        assert_eq!(
            [normalise(&header.source), normalise(&header.destination)],
            [b"447700900123"; 2]
        );

        for (format, country, expected) in [
            ("international", 44, address(1, 1, "447700900123")),
            ("plus", 44, address(1, 1, "+447700900123")),
            ("00", 44, address(0, 1, "00447700900123")),
            ("national", 44, address(2, 1, "07700900123")),
            ("national", 49, address(1, 1, "447700900123")),
        ] {
            let to = format!("number_format = '{format}', country_code = '{country}'");
            assert_eq!(relay(&sent, BRITISH, &to), [between(expected.clone(), expected)]);
        }
    }
}

#[test]
fn short_codes_and_names_are_never_reformatted() {
    for short_code in [address(1, 1, "70123"), address(2, 1, "70123"), address(0, 0, "44123456")] {
        let sent = [between(address(5, 0, "Shop"), short_code)];
        assert_eq!(relay(&sent, BRITISH, "number_format = 'plus'"), sent);
    }
}

#[test]
fn a_peer_can_fix_the_type_of_its_destinations() {
    let left = relay(&[coded(0, b"Hi")], "", "destination_ton = 0, destination_npi = 9");
    assert_eq!(left[0].destination, address(0, 9, "+447700900123"));
}

#[test]
fn an_mo_with_no_destination_goes_to_the_suppliers_default() {
    let supplier = profile("default_destination = '70123'");
    let destination = |text| {
        let sent = between(address(1, 1, "447700900123"), address(0, 0, text));
        take_from(sent, Direction::Mo, &supplier).unwrap().header.destination
    };
    assert_eq!([destination(""), destination("80456")], ["70123", "80456"]);
}
