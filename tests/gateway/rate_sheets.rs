//! Rate sheets, from a partner's folder and from an operator.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Config, Engine, Gateway, Port, Process, smsluice, until};

on_both_engines!(an_upload_that_pauses_changes_no_price_until_it_is_complete);

const ROWS: usize = 1000;
/// The numbers that the first row and the last one price.
const NUMBERS: [&str; 2] = ["447700000001", "447700999001"];
/// A last line with no end, for which an account's first sheet is held.
const OPEN_END: &str = "Total,,,1000";
const HELD: &str = "rate_sheet_held";

fn sheet(rows: usize, price: &str) -> String {
    let rows = (0..rows).map(|row| format!("447700{row:03},United Kingdom,{price},EUR\n"));
    format!("Prefix,Country,Price,Currency\n{}", String::from_iter(rows))
}

fn config(engine: Engine, supplier: &Port, folder: &Path) -> Config {
    let rates = format!("suppliers.carrier.rates = {{ folder = {folder:?}, poll = '50ms' }}");
    Config::new(engine, supplier.address).with(&rates)
}

fn rates(node: &Gateway, arguments: &[&str]) -> Process {
    node.command(&[&["rates"], arguments, &["--supplier", "carrier"]].concat())
}

#[track_caller]
fn json(command: Process) -> Value {
    serde_json::from_str(&command.success()).unwrap()
}

#[track_caller]
fn costs(node: &Gateway) -> [String; 2] {
    NUMBERS.map(|number| {
        let route = json(node.command(&["route", "explain", "--to", number, "--json"]));
        route["suppliers"][0]["cost"].as_str().unwrap_or("none").into()
    })
}

/// Oldest first.
#[track_caller]
fn await_states(node: &Gateway, expected: &[&str]) {
    until(&format!("sheets that are {expected:?}"), || {
        let accounts = json(rates(node, &["list", "--json"]));
        let sheets = accounts[0]["sheets"].as_array()?.iter().rev();
        sheets.map(|it| it["state"].as_str().unwrap()).eq(expected.iter().copied()).then_some(())
    });
}

/// Returns its summary, which is empty unless it is raised.
#[track_caller]
fn await_alert(node: &Gateway, kind: &str, is_raised: bool) -> String {
    until(&format!("{kind} to be raised: {is_raised}"), || {
        let alerts = json(node.command(&["alerts", "--json"]));
        let alert = alerts["active"].as_array()?.iter().find(|it| it["kind"] == kind);
        let summary = alert.and_then(|it| it["summary"].as_str()).unwrap_or_default();
        (alert.is_some() == is_raised).then(|| summary.into())
    })
}

/// Whole at once, and dated so many seconds ago.
fn deliver(folder: &Path, name: &str, text: &str, age: u64) {
    let draft = folder.join(format!("{name}.part"));
    let mut file = File::create(&draft).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    fs::rename(draft, folder.join(name)).unwrap();
}

fn an_upload_that_pauses_changes_no_price_until_it_is_complete(engine: Engine) {
    let (supplier, folder) = (Port::reserve(), TempDir::new().unwrap());
    let node = Gateway::start(config(engine, &supplier, folder.path()));
    let (old, new, part) = (sheet(ROWS, "0.03"), sheet(ROWS, "0.04"), sheet(610, "0.04"));
    deliver(folder.path(), "old.csv", &old, 60);
    await_states(&node, &["applied"]);
    assert_eq!(costs(&node), ["0.03", "0.03"]);

    let mut upload = File::create(node.dir().join("upload")).unwrap();
    upload.write_all(part.as_bytes()).unwrap();
    fs::rename(node.dir().join("upload"), folder.path().join("new.csv")).unwrap();
    let summary = await_alert(&node, HELD, true);
    assert!(summary.contains("610 destinations where the last had 1000"), "{summary}");
    assert_eq!(costs(&node), ["0.03", "0.03"]);
    let print = |which| rates(&node, &["show", "2", "--print", which]).success();
    assert_eq!((print("old"), print("new")), (old, part.clone()));
    assert_eq!(print("difference").matches(",withdrawn,0.03,").count(), 390);

    upload.write_all(&new.as_bytes()[part.len()..]).unwrap();
    await_states(&node, &["applied", "superseded", "applied"]);
    assert_eq!(costs(&node), ["0.04", "0.04"]);
    await_alert(&node, HELD, false);
}

#[test]
fn waiting_files_apply_in_order_and_none_twice_or_over_a_newer() {
    let (supplier, home) = (Port::reserve(), TempDir::new().unwrap());
    let (folder, draft) = (home.path().join("in"), home.path().join("draft"));
    let mut node = Gateway::start(config(Engine::Embedded, &supplier, &folder));
    await_alert(&node, "rate_folder_unreachable", true);

    fs::create_dir(&draft).unwrap();
    deliver(&draft, "ancient.csv", &sheet(ROWS, "0.01"), 900);
    deliver(&draft, "first.csv", &(sheet(ROWS, "0.02") + OPEN_END), 800);
    fs::rename(draft, &folder).unwrap();
    await_states(&node, &["held"]);
    await_alert(&node, "rate_folder_unreachable", false);

    node.kill();
    node.run();
    assert!(rates(&node, &["show", "1"]).success().contains("it stops in a number"));
    rates(&node, &["approve", "1"]).success();
    assert_eq!(costs(&node), ["0.02", "0.02"]);

    node.stop();
    deliver(&folder, "z.csv", &sheet(ROWS, "0.05"), 850);
    deliver(&folder, "y.csv", &sheet(ROWS, "0.03"), 700);
    deliver(&folder, "x.csv", &sheet(ROWS, "0.04"), 600);
    deliver(&folder, "copy.csv", &sheet(ROWS, "0.04"), 500);
    deliver(&folder, "slip.csv", &sheet(ROWS, "0.4"), 400);
    node.run();
    await_states(&node, &["applied", "outdated", "applied", "applied", "held"]);
    assert_eq!(costs(&node), ["0.04", "0.04"]);

    rates(&node, &["reject", "5"]).success();
    assert!(rates(&node, &["approve", "5"]).failure().contains("it is rejected"));
    rates(&node, &["rollback"]).success();
    deliver(&folder, "slip-again.csv", &sheet(ROWS, "0.4"), 300);
    deliver(&folder, "broken.csv", "Prefix,Price\n44,n/a\n", 200);
    await_states(&node, &["applied", "outdated", "applied", "applied", "rejected", "unreadable"]);
    assert_eq!(costs(&node), ["0.03", "0.03"]);

    let import = |name| rates(&node, &["import", folder.join(name).to_str().unwrap()]).failure();
    assert!(import("x.csv").contains("was applied before, as version 3"));
    assert!(import("z.csv").contains("is older than one that has been applied"));
    assert!(import("broken.csv").contains(r#"broken.csv row 2: "n/a" must be a price"#));
}

/// Runs a command, and leaves the node as if it had died once the prices were published.
fn cut_off_after_publishing(node: &mut Gateway, arguments: &[&str]) {
    const BOOKS: &str = "embedded/boards";
    let (data, before) = (node.data_dir(), node.dir().join("before"));
    node.stop();
    Process::spawn(Command::new("cp").arg("-a").args([&data, &before])).success();
    node.run();
    rates(node, arguments).success();
    node.stop();
    fs::remove_dir_all(before.join(BOOKS)).unwrap();
    fs::rename(data.join(BOOKS), before.join(BOOKS)).unwrap();
    fs::remove_dir_all(&data).unwrap();
    fs::rename(before, data).unwrap();
    node.run();
}

#[test]
fn a_sheet_that_was_published_just_before_a_crash_is_listed_as_applied() {
    let (supplier, folder) = (Port::reserve(), TempDir::new().unwrap());
    let mut node = Gateway::start(config(Engine::Embedded, &supplier, folder.path()));
    deliver(node.dir(), "a.csv", &sheet(ROWS, "0.01"), 30);
    cut_off_after_publishing(&mut node, &["import", "a.csv"]);
    await_states(&node, &[]);
    for _ in 0..2 {
        assert!(rates(&node, &["import", "a.csv"]).success().contains("applied, as version 1"));
    }

    deliver(node.dir(), "b.csv", &sheet(ROWS, "0.02"), 20);
    cut_off_after_publishing(&mut node, &["import", "b.csv"]);
    deliver(folder.path(), "b.csv", &sheet(ROWS, "0.02"), 20);
    deliver(folder.path(), "c.csv", &sheet(ROWS, "0.9"), 10);
    await_states(&node, &["applied", "applied", "held"]);

    cut_off_after_publishing(&mut node, &["approve", "3"]);
    assert!(rates(&node, &["reject", "3"]).failure().contains("in force already, as version 3"));
    await_states(&node, &["applied"; 3]);
    assert_eq!(costs(&node), ["0.9", "0.9"]);
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn another_node_decides_on_a_held_sheet_and_takes_the_folder_over() {
    let (supplier, folder) = (Port::reserve(), TempDir::new().unwrap());
    let config = config(Engine::shared_kafka(), &supplier, folder.path());
    let mut first = Gateway::start(config.clone());
    // Several chunks' worth.
    let padding = format!("{},", " ".repeat(1500));
    let large = sheet(ROWS, "0.03").replace("Kingdom,", &padding) + OPEN_END;
    deliver(folder.path(), "a.csv", &large, 60);
    await_states(&first, &["held"]);

    let second = Gateway::start(config);
    assert!(rates(&second, &["show", "1", "--print", "new"]).success().trim_end() == large);
    rates(&second, &["approve", "1"]).success();
    until("the price on the other node", || (costs(&first) == ["0.03", "0.03"]).then_some(()));
    deliver(folder.path(), "b.csv", &sheet(ROWS, "0.04"), 30);
    await_states(&second, &["applied", "applied"]);

    first.stop();
    deliver(folder.path(), "c.csv", &sheet(ROWS, "0.05"), 0);
    await_states(&second, &["applied", "applied", "applied"]);
    assert_eq!(costs(&second), ["0.05", "0.05"]);
}

#[test]
fn a_sheet_is_checked_with_no_node_and_no_configuration() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("a.csv"), "Acme\nCODE;Land;Betrag (€)\n+44;UK;0,0315\n").unwrap();
    let check =
        |more: &[&str]| smsluice(dir.path(), &[&["rates", "check", "a.csv"], more].concat());
    assert!(check(&[]).failure().contains("a.csv has no price among its titles"));
    assert_eq!(
        check(&["--column", "price=Betrag (€)"]).success(),
        "Prefix,Country,Price,Currency\n44,UK,0.0315,EUR\n"
    );
}
