//! Peers that write text differently, and our GSM tables against other people's.

use std::collections::BTreeMap;

use simulator::text;
use smpp::receipt::State;
use smpp::{Sm, Status};
use sms::gsm::Tables;

use crate::harness::{
    Carrier, Engine, HANDSET, long_text, single, start, start_without_supplier, udh_part,
};
use crate::interop::peer;

#[test]
fn each_of_the_customers_parts_gets_a_receipt_when_the_supplier_gets_more() {
    let (carrier, gateway) =
        start(Engine::Embedded, "suppliers.carrier.profile.alphabets = ['ucs2']");
    let acme = gateway.transceiver();
    let ids = acme.send(&long_text(2));
    acme.expect_delivered(&ids);
    assert_eq!((ids.len(), carrier.parts().len(), carrier.text()), (2, 5, long_text(2)));
}

#[test]
fn each_of_the_customers_parts_gets_a_receipt_when_the_supplier_gets_fewer_or_none() {
    let (carrier, gateway) =
        start(Engine::Embedded, "suppliers.carrier.profile.alphabets = ['gsm']");
    let acme = gateway.transceiver();
    let ucs2 = |reference, bodies: [&str; 2]| {
        [1, 2].map(|index| Sm {
            data_coding: 8,
            ..udh_part(reference, index, 2, bodies[usize::from(index) - 1])
        })
    };
    acme.expect_delivered(&acme.submit_all(&ucs2(1, ["\0H", "\0i"])));
    acme.expect_failed(&acme.submit_all(&ucs2(2, ["\0H", "\x04\x36"])), State::Rejected, "010");
    assert_eq!(carrier.texts(), ["Hi"]);
}

#[test]
fn a_queued_message_is_cut_for_the_profile_that_holds_when_it_is_sent() {
    let (port, mut gateway) = start_without_supplier(Engine::Embedded, "");
    let ids = gateway.transceiver().send(&long_text(2));
    gateway.stop();
    gateway.configure("suppliers.carrier.profile.alphabets = ['ucs2']");
    let carrier = Carrier::on(&port);
    gateway.run();
    gateway.transceiver().expect_delivered(&ids);
    assert_eq!((carrier.parts().len(), carrier.text()), (5, long_text(2)));
}

#[test]
fn a_message_that_is_partly_taken_is_not_cut_anew_for_a_new_profile() {
    let (carrier, mut gateway) = start(Engine::Embedded, "");
    carrier.script([Status::OK, Status::SYSTEM_ERROR]);
    let ids = gateway.transceiver().send(&long_text(2));
    carrier.until("the second part to be refused", |totals| totals.refused == 1);
    gateway.stop();
    gateway.configure("suppliers.carrier.profile.max_bytes = 100");
    gateway.run();
    gateway.transceiver().expect_delivered(&ids);
    assert_eq!((carrier.parts().len(), carrier.text()), (2, long_text(2)));
}

#[test]
fn an_mo_is_read_by_the_suppliers_profile_and_written_by_the_customers() {
    let (carrier, gateway) = start(
        Engine::Embedded,
        "suppliers.carrier.profile = { packed = true, country_code = '44', default_destination = '70123' }
         customers.acme = { numbers = ['70123'], profile.data_codings = { 0 = 'latin1' } }",
    );
    let acme = gateway.transceiver();
    let (source, destination) = (text::address("07700900123"), text::address(""));
    let short_message = b"\x80\x00".as_slice().into();
    carrier.deliver(Sm { source, destination, short_message, ..single("") }).unwrap();
    let mo = acme.delivery();
    assert_eq!((mo.source, mo.data_coding), (text::address(HANDSET), 0));
    assert_eq!(mo.short_message, b"@\xA3"[..]);
}

#[test]
fn a_waiting_mo_is_cut_for_the_profile_that_holds_when_its_customer_binds() {
    let (carrier, mut gateway) = start(Engine::Embedded, "customers.acme.numbers = ['70123']");
    let (source, destination) = (text::address(HANDSET), text::address("70123"));
    carrier.deliver(Sm { source, destination, ..single(&long_text(1)) }).unwrap();
    gateway.await_events(1, "accepted");
    gateway.configure("customers.acme.profile.alphabets = ['ucs2']");
    gateway.stop();
    gateway.run();
    let acme = gateway.transceiver();
    let parts = [(); 3].map(|()| acme.delivery());
    assert_eq!((parts[0].data_coding, text::read(&parts).unwrap()), (8, long_text(1)));
}

/// Characters by the kind of table, its language and the septet.
type Characters = BTreeMap<(String, u8, u8), char>;

/// It has no locking shift table.
const SPANISH: u8 = 2;
const URDU: u8 = 13;

/// Each is read through the decoder, and must also be what the encoder writes.
fn our_characters(languages: std::ops::RangeInclusive<u8>) -> Characters {
    let mut characters = Characters::new();
    for language in languages {
        for septet in (0..128).filter(|septet| *septet != 0x1B) {
            let read = |tables: Tables, septets: &[u8]| {
                let text = tables.decode(septets);
                let encoded = tables.encode(&text)?;
                assert_eq!(tables.decode(&encoded), text);
                text.chars().next()
            };
            let locking = read(Tables { locking: language, single: 0 }, &[septet]);
            // A gap in an extension shows the main table's character. Urdu's shares none with an
            // extension, and so shows the gaps up.
            let tables = Tables { locking: URDU, single: language };
            let single =
                read(tables, &[0x1B, septet]).filter(|it| Some(*it) != read(tables, &[septet]));
            for (kind, character) in
                [("locking", locking.filter(|_| language != SPANISH)), ("single", single)]
            {
                characters.extend(character.map(|it| ((kind.into(), language, septet), it)));
            }
        }
    }
    characters
}

fn their_characters(program: &str, script: &str) -> Characters {
    let entry = |line: &str| {
        let [kind, language, septet, code_point] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let character = char::from_u32(code_point.parse().unwrap()).unwrap();
        ((kind.to_owned(), language.parse().unwrap(), septet.parse().unwrap()), character)
    };
    peer(program, script, &[]).success().lines().map(entry).collect()
}

#[test]
#[ignore = "needs Perl's Encode: run scripts/test-all"]
fn the_default_gsm_tables_agree_with_perls() {
    assert_eq!(our_characters(0..=0), their_characters("perl", "gsm_tables.pl"));
}

#[test]
#[ignore = "needs Go: run scripts/test-all"]
fn all_gsm_tables_agree_with_gos_warthog618_sms() {
    let mut theirs = their_characters("go", "gsm_tables");
    let mut except = |kind: &str, language, septet, their_character, ours: Option<char>| {
        let key = (kind.into(), language, septet);
        assert_eq!(theirs.remove(&key), their_character);
        theirs.extend(ours.map(|it| (key, it)));
    };
    // The specification keeps this code for a control character, and gives it no symbol.
    for language in 0..=13 {
        except("single", language, 0x0D, Some(if language < 4 { '\n' } else { '\r' }), None);
    }
    // Hindi is written in Devanagari. The module has the same three signs from the Bengali block.
    except("locking", 6, 0x00, Some('\u{981}'), Some('\u{901}'));
    except("locking", 6, 0x01, Some('\u{982}'), Some('\u{902}'));
    except("locking", 6, 0x02, Some('\u{983}'), Some('\u{903}'));
    // The module leaves out this letter of Portuguese.
    except("single", 3, 0x1F, None, Some('Ê'));

    let ours = our_characters(0..=13);
    let differs = |key: &&(String, u8, u8)| ours.get(*key) != theirs.get(*key);
    assert_eq!(Vec::from_iter(ours.keys().chain(theirs.keys()).filter(differs)), [] as [&_; 0]);
}
