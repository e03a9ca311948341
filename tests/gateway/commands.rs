//! The command line.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::Value;
use smpp::BindKind;
use smpp::receipt::State;
use tempfile::TempDir;

use crate::harness::{
    Client, Config, Engine, Gateway, PASSWORD, Port, example, long_text, smsluice, start,
    start_without_supplier,
};

on_both_engines!(
    send_takes_its_account_from_the_file_and_prints_the_receipts,
    simulate_plays_the_supplier,
    bench_accounts_for_every_part,
);

fn folder_with(config: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("smsluice.toml"), config).unwrap();
    dir
}

#[test]
fn check_passes_the_documented_example_and_touches_nothing() {
    let dir = folder_with(example());
    smsluice(dir.path(), &["check"]).success();
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_misspelt_key_gets_the_file_the_line_the_key_and_the_mend() {
    let dir = folder_with(&example().replace("window =", "windw ="));
    let line = example().lines().position(|line| line.starts_with("window")).unwrap() + 1;
    let expected = format!(
        r#"smsluice.toml:{line}: suppliers.carrier.windw: unknown key; did you mean "window"?"#
    );
    for command in ["check", "run"] {
        let reason = smsluice(dir.path(), &[command, "-c", "smsluice.toml"]).failure();
        assert!(reason.contains(&expected), "{reason}");
    }
}

#[test]
fn a_missing_file_is_named_and_init_is_suggested() {
    let dir = TempDir::new().unwrap();
    let reason = smsluice(dir.path(), &["run"]).failure();
    assert!(reason.contains("smsluice.toml") && reason.contains("init"), "{reason}");
}

#[test]
fn an_address_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, supplier) = (taken.local_addr().unwrap(), Port::reserve());
    let config = Config::new(Engine::Embedded, supplier.address);
    let dir = folder_with(&config.with(&format!("smpp.listen = '{address}'")).to_string());
    let reason = smsluice(dir.path(), &["run"]).failure();
    assert!(reason.contains(&address.to_string()), "{reason}");
}

#[test]
fn init_writes_a_private_valid_file_with_fresh_secrets_and_never_overwrites() {
    let dir = TempDir::new().unwrap();
    let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    let password = |name| read(name).parse::<toml::Table>().unwrap()["customers"]["acme"].clone();
    smsluice(dir.path(), &["init"]).success();
    smsluice(dir.path(), &["init", "-c", "other.toml"]).success();
    smsluice(dir.path(), &["check"]).success();
    assert_ne!(password("smsluice.toml"), password("other.toml"));
    let mode = fs::metadata(dir.path().join("smsluice.toml")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let before = read("smsluice.toml");
    assert!(smsluice(dir.path(), &["init"]).failure().contains("smsluice.toml"));
    assert_eq!(read("smsluice.toml"), before);
}

fn send_takes_its_account_from_the_file_and_prints_the_receipts(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let printed = gateway.command(&["send", &long_text(2)]).success();
    assert!(
        printed.contains("part 1/2 DELIVRD") && printed.contains("part 2/2 DELIVRD"),
        "{printed}"
    );
    assert_eq!(carrier.text(), long_text(2));
}

#[test]
fn send_fails_on_a_wrong_password_and_on_a_failed_delivery() {
    let (carrier, gateway) = start(Engine::Embedded, "");
    let address = gateway.address().to_string();
    let send = |password| gateway.command(&["send", "--gateway", &address, "--password", password]);
    assert!(send("wrong").failure().contains("ESME_RINVPASWD"));

    carrier.adjust(|behaviour| behaviour.undelivered = 1.0);
    let mut undelivered = send(PASSWORD);
    assert_eq!(undelivered.exit_code(), Some(1));
    assert!(undelivered.stdout().contains("UNDELIV"));
}

fn simulate_plays_the_supplier(engine: Engine) {
    let dir = TempDir::new().unwrap();
    let arguments = ["simulate", "--listen", "127.0.0.1:0", "--undelivered", "100%"];
    let mut supplier = smsluice(dir.path(), &arguments);
    let address = supplier.line_with("listening on").rsplit(' ').next().unwrap().parse().unwrap();
    let gateway = Gateway::start(Config::new(engine, address));

    let acme = gateway.transceiver();
    acme.expect_failed(&acme.send("Hello"), State::Undeliverable, "001");
    supplier.line_with(r#"Acme -> 447700900123 "Hello""#);
    assert_eq!(supplier.end_with(Signal::INT), Some(0));
    supplier.line_with("accepted 1, refused 0");
}

fn bench_accounts_for_every_part(engine: Engine) {
    let (port, gateway) = start_without_supplier(engine, "");
    let arguments = format!(
        "bench --gateway {} --listen {} --password {PASSWORD} --parts 3000 --wait 80s --json",
        gateway.address(),
        port.address
    );
    let printed = gateway.command(&Vec::from_iter(arguments.split(' '))).success();
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["clean"], true, "{report:#}");
    assert_eq!([&report["at_supplier"], &report["receipts"]], [3000, 3000]);
}

#[test]
fn demo_shows_a_long_message_and_stays_up_for_a_visitor() {
    let (dir, port) = (TempDir::new().unwrap(), Port::reserve());
    let mut demo = smsluice(dir.path(), &["demo", "--listen", &port.address.to_string()]);
    demo.line_with("DELIVERED");
    let invitation = demo.line_with(&port.address.to_string());
    assert!(invitation.contains("acme") && invitation.contains(PASSWORD), "{invitation}");

    let visitor = Client::bind(port.address, BindKind::Transceiver, "acme", PASSWORD).unwrap();
    visitor.expect_delivered(&visitor.send(&long_text(2)));
    assert_eq!(demo.end_with(Signal::INT), Some(0));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0, "it left files behind");
}
