//! The console, in headless Chromium. The walks themselves are in console/tests/browser.cjs.

use simulator::text;
use smpp::receipt::{DELIVERY_RECEIPT, State};
use smpp::{Address, BindKind, Sm};
use tempfile::TempDir;

use crate::harness::{
    Client, Engine, Gateway, HANDSET, PASSWORD, Port, Process, single, smsluice, start, until,
};
use crate::interop::peer;

fn browser(walk: &str, link: &str, arguments: &[&str]) -> Process {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/console/tests/browser.cjs");
    peer("node", script, &[&[walk, link.trim()], arguments].concat())
}

fn link(gateway: &Gateway) -> String {
    gateway.command(&["console"]).success()
}

#[test]
#[ignore = "needs Chromium: run scripts/test-all"]
fn a_message_is_found_and_its_timeline_shows_html_and_escapes_as_plain_text() {
    // Or the end of the receipt would be hidden.
    let (carrier, gateway) = start(Engine::Embedded, "events.include_text = true");
    carrier.hold_receipts();
    let customer = gateway.transceiver();
    let source = Address { ton: 5, npi: 0, text: "<i>\x1b[2J</i>".into() };
    let ids = [customer.submit(&Sm { source, ..single("Hello") })];
    let theirs = until("a submit", || carrier.submits().pop()).outcome.unwrap().to_string();
    let words = format!("id:{theirs} stat:UNDELIV err:001 <img src=x onerror=alert(1)> \x1b[31m");
    let receipt = Sm { esm_class: DELIVERY_RECEIPT, short_message: words.into(), ..Sm::default() };
    carrier.deliver(receipt).unwrap();
    customer.expect_receipts(&ids, State::Undeliverable);
    gateway.event("receipt_acknowledged");

    browser("trace", &link(&gateway), &[HANDSET, &theirs]).success();
    customer.expect_receipts(&ids, State::Undeliverable);
}

#[test]
#[ignore = "needs Chromium: run scripts/test-all"]
fn a_move_takes_just_the_messages_that_were_counted() {
    let closed = Port::reserve();
    let extra = format!(
        "suppliers.asleep = {{ address = '{}', system_id = 'sluice', password = 'pw' }}
         routes = [{{ suppliers = ['asleep'] }}]",
        closed.address
    );
    let (carrier, gateway) = start(Engine::Embedded, &extra);
    let customer = gateway.transceiver();
    customer.send_many(3);
    let french = Sm { destination: text::address("33639980001"), ..single("Bonjour") };
    let ids = customer.submit_all(&[french.clone(), french]);

    browser("move", &link(&gateway), &[]).success();
    customer.expect_delivered(&ids);
    assert_eq!(carrier.texts(), ["Bonjour"; 2]);
}

#[test]
#[ignore = "needs Chromium: run scripts/test-all"]
fn the_catalogue_is_checked_edited_and_rolled_back_and_keeps_its_hidden_secrets() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    browser("catalogue", &link(&gateway), &[]).success();
    for (name, password) in [("globex", "typed-in"), ("acme", PASSWORD)] {
        Client::bind(gateway.address(), BindKind::Transceiver, name, password).unwrap();
    }
}

#[test]
#[ignore = "needs Chromium: run scripts/test-all"]
fn a_reader_cannot_act_and_is_told_when_the_node_has_gone() {
    let (_carrier, mut gateway) = start(Engine::Embedded, "");
    let browser =
        browser("read-only", &gateway.command(&["console", "--read-only"]).success(), &[]);
    browser.line_with("stop the node");
    gateway.kill();
    browser.success();
}

#[test]
#[ignore = "needs Chromium: run scripts/test-all"]
fn the_demos_link_opens_every_page_without_an_error() {
    let dir = TempDir::new().unwrap();
    let any = "127.0.0.1:0";
    let demo = smsluice(dir.path(), &["demo", "--listen", any, "--http", any, "--admin", any]);
    browser("demo", &demo.line_with("#token="), &[]).success();
    assert!(!demo.stdout().contains("AcornBank"), "the other customers' traffic is printed");
    assert_eq!(demo.stderr(), "");
}
