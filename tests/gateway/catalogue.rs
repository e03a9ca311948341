//! One versioned catalogue: `apply`, `history`, `rollback`, SIGHUP, and what a start does with its file.

use std::fs;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use smpp::{BindKind, Status};
use stream::board::{self, Board, Keep};
use tempfile::TempDir;
use toml::Table;

use crate::harness::{
    Carrier, Client, Config, Engine, Gateway, Load, PASSWORD, Port, smsluice, start,
    start_without_supplier, until,
};

on_both_engines!(
    an_apply_under_load_drops_no_bind_and_repeats_nothing,
    a_removed_suppliers_queue_goes_to_one_that_was_added,
    a_rollback_is_a_new_version_and_no_change_is_none,
    a_start_publishes_an_edit_but_never_a_stale_file,
    sighup_applies_the_nodes_file_unless_it_is_bad_or_stale,
    a_stopped_node_takes_up_what_was_applied_meanwhile,
    no_password_is_stored_or_shown_and_a_strangers_record_is_ignored,
    a_catalogue_of_many_records_is_taken_up,
);

const GLOBEX: &str = "customers.globex.password = 'other'";

fn own_file(gateway: &Gateway) -> String {
    fs::read_to_string(gateway.dir().join("smsluice.toml")).unwrap()
}

fn write_own_file(gateway: &Gateway, text: &str) {
    fs::write(gateway.dir().join("smsluice.toml"), text).unwrap();
}

/// Writes new.toml: the node's file, with whole entries of its tables added or replaced.
fn draft(gateway: &Gateway, extra: &str) -> Table {
    let mut file: Table = own_file(gateway).parse().unwrap();
    for (key, value) in extra.parse::<Table>().unwrap() {
        match (file.get_mut(&key).and_then(|it| it.as_table_mut()), value) {
            (Some(table), toml::Value::Table(entries)) => table.extend(entries),
            (_, value) => _ = file.insert(key, value),
        }
    }
    fs::write(gateway.dir().join("new.toml"), file.to_string()).unwrap();
    file
}

#[track_caller]
fn apply(gateway: &Gateway, extra: &str) -> String {
    draft(gateway, extra);
    gateway.command(&["apply", "new.toml"]).success()
}

#[track_caller]
fn versions(gateway: &Gateway) -> usize {
    gateway.command(&["history"]).success().lines().count() - 1
}

#[track_caller]
fn await_log(gateway: &Gateway, part: &str) -> String {
    let line = || gateway.process().stderr().lines().find(|it| it.contains(part)).map(String::from);
    until(&format!("{part:?} in the log"), line)
}

#[track_caller]
fn await_version(gateway: &Gateway, version: u32) {
    await_log(gateway, &format!("running version {version} "));
}

fn globex(gateway: &Gateway) -> Result<Client, Status> {
    Client::bind(gateway.address(), BindKind::Transceiver, "globex", "other")
}

#[track_caller]
fn restart(gateway: &mut Gateway) {
    gateway.stop();
    gateway.run();
}

fn an_apply_under_load_drops_no_bind_and_repeats_nothing(engine: Engine) {
    let (load, gateway) = Load::start(engine, "");
    for version in 2..5 {
        load.await_flow();
        apply(&gateway, &format!("{GLOBEX}\ncustomers.globex.window = {version}"));
        await_version(&gateway, version);
    }
    load.await_flow();
    let log = gateway.process().stderr();
    let (_, since) = log.split_once("running version 2 ").unwrap();
    assert!(!since.contains("customer acme") && !since.contains("supplier carrier"), "{since}");
    let report = load.finish(&gateway);
    assert_eq!((report.repeated, report.receipts_repeated), (0, 0));
}

fn a_removed_suppliers_queue_goes_to_one_that_was_added(engine: Engine) {
    let (_port, gateway) = start_without_supplier(engine, "");
    let acme = gateway.transceiver();
    let queued = acme.send_many(20);
    gateway.await_events(20, "accepted");

    let hub = Carrier::start();
    let address = hub.local_addr();
    let with_hub = format!(
        "suppliers.hub = {{ address = '{address}', system_id = 'sluice', password = 'pw' }}
         routes = [{{ suppliers = ['hub'] }}]"
    );
    apply(&gateway, &with_hub);
    await_version(&gateway, 2);
    acme.expect_nothing_more();
    assert_eq!(hub.texts(), ["marker"]);

    let mut file = draft(&gateway, &with_hub);
    file["suppliers"].as_table_mut().unwrap().remove("carrier");
    fs::write(gateway.dir().join("new.toml"), file.to_string()).unwrap();
    gateway.command(&["apply", "new.toml"]).success();
    acme.expect_delivered(&queued);
    assert_eq!(hub.parts().len(), 21);
}

fn a_rollback_is_a_new_version_and_no_change_is_none(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    assert!(gateway.command(&["rollback"]).failure().contains("no version before"));
    assert!(apply(&gateway, "").starts_with("No change"));
    draft(&gateway, GLOBEX);
    let shown = gateway.command(&["apply", "new.toml", "--dry-run"]).success();
    assert!(shown.starts_with("+ customers.globex.password\nWould publish version 2"), "{shown}");
    assert_eq!(versions(&gateway), 1);

    assert!(apply(&gateway, GLOBEX).contains("Published version 2"));
    await_version(&gateway, 2);
    globex(&gateway).unwrap();

    assert!(gateway.command(&["rollback"]).success().contains("Published version 3"));
    await_version(&gateway, 3);
    assert_eq!(globex(&gateway).err(), Some(Status::INVALID_PASSWORD));
    assert_eq!(gateway.command(&["history", "3"]).success(), "- customers.globex.password\n");
    assert!(gateway.command(&["history"]).success().contains("rollback to 1"));
    assert!(gateway.command(&["rollback", "1"]).success().starts_with("No change"));
    assert!(gateway.command(&["rollback", "9"]).failure().contains("no version 9"));
}

fn a_start_publishes_an_edit_but_never_a_stale_file(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    let first = own_file(&gateway);
    for (file, version) in [(draft(&gateway, GLOBEX).to_string(), 2), (first.clone(), 3)] {
        write_own_file(&gateway, &file);
        restart(&mut gateway);
        await_version(&gateway, version);
    }

    apply(&gateway, GLOBEX);
    restart(&mut gateway);
    await_log(&gateway, "is stale: it equals version 3");
    globex(&gateway).unwrap();

    write_own_file(&gateway, &draft(&gateway, "assembly.timeout = '1m'").to_string());
    restart(&mut gateway);
    let warning = await_log(&gateway, "NOT APPLIED");
    for part in ["+ assembly.timeout = \"1m\"", "- customers.globex.password", "smsluice apply"] {
        assert!(warning.contains(part), "{warning}");
    }
    globex(&gateway).unwrap();
    assert_eq!(versions(&gateway), 4);
}

fn sighup_applies_the_nodes_file_unless_it_is_bad_or_stale(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let (acme, first) = (gateway.transceiver(), own_file(&gateway));
    let hang_up_with = |file: &str| {
        write_own_file(&gateway, file);
        kill_process(gateway.process().pid(), Signal::HUP).unwrap();
    };
    let second = draft(&gateway, &format!("{GLOBEX}\nsmpp.max_connections = 77")).to_string();
    hang_up_with("[customers.acme]\npasword = 'x'");
    await_log(&gateway, "SIGHUP changes nothing");
    hang_up_with(&second);
    await_version(&gateway, 2);
    assert!(await_log(&gateway, "node settings").ends_with("smpp.max_connections"));

    gateway.command(&["rollback"]).success();
    await_version(&gateway, 3);
    hang_up_with(&second);
    await_log(&gateway, "is stale: it equals version 2");
    write_own_file(&gateway, &first);
    assert_eq!(versions(&gateway), 3);
    acme.expect_nothing_more();
}

fn a_stopped_node_takes_up_what_was_applied_meanwhile(engine: Engine) {
    let (_carrier, mut gateway) = start(engine, "");
    gateway.stop();
    gateway.configure(&format!("{GLOBEX}\nnode.drain_timeout = '3s'"));
    let mut apply = gateway.command(&["apply", "smsluice.toml"]);
    assert_eq!(apply.exit_code(), Some(0));
    assert!(apply.stderr().trim_end().ends_with("node.drain_timeout"), "{}", apply.stderr());

    // The file was in step with version 2, though the node never ran that.
    gateway.configure("assembly.timeout = '1m'");
    gateway.run();
    await_version(&gateway, 3);
    globex(&gateway).unwrap();
}

#[test]
fn an_edit_that_cannot_be_written_waits_and_holds_up_no_version() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    let (pid, usual) = (gateway.process().pid(), getrlimit(Resource::Fsize));
    let limit = |current| prlimit(Some(pid), Resource::Fsize, Rlimit { current, ..usual }).unwrap();
    // Too large for the limit, which the log stays under.
    let numbers = Vec::from_iter(100_000..120_000);
    let large = draft(&gateway, &format!("{GLOBEX}\ncustomers.globex.numbers = {numbers:?}"));
    let first = own_file(&gateway);
    let hang_up_with = |file: &str| {
        limit(Some(100_000));
        write_own_file(&gateway, file);
        kill_process(pid, Signal::HUP).unwrap();
    };
    hang_up_with(&large.to_string());
    await_log(&gateway, "NOT APPLIED yet");
    limit(usual.current);
    await_version(&gateway, 2);

    hang_up_with(&large.to_string().replace("globex", "initech"));
    let failures = || gateway.process().stderr().matches("NOT APPLIED yet").count();
    until("a second failure", || (failures() == 2).then_some(()));
    fs::write(gateway.dir().join("new.toml"), first).unwrap();
    gateway.command(&["apply", "new.toml"]).success();
    await_version(&gateway, 3);
}

#[test]
fn a_running_node_follows_a_history_that_is_begun_anew() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    fs::rename(board::folder(&gateway.data_dir()), gateway.dir().join("old")).unwrap();
    assert!(apply(&gateway, GLOBEX).contains("Published version 1"));
    await_log(&gateway, "history is gone");
    until("the new customer", || globex(&gateway).ok());
}

#[test]
fn apply_warns_where_no_node_has_run_and_refuses_an_empty_file() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("new.toml"), GLOBEX).unwrap();
    let mut apply = smsluice(dir.path(), &["apply", "new.toml"]);
    assert_eq!(apply.exit_code(), Some(0));
    assert!(apply.stderr().contains("NO NODE HAS RUN in the data folder /"), "{}", apply.stderr());

    fs::write(dir.path().join("new.toml"), "# cut short").unwrap();
    let mut apply = smsluice(dir.path(), &["apply", "new.toml"]);
    assert_eq!(apply.exit_code(), Some(1));
    assert!(apply.stderr().contains("no customer and no supplier"), "{}", apply.stderr());
    assert!(smsluice(dir.path(), &["check", "-c", "new.toml"]).failure().contains("nothing in it"));
}

/// As anyone with access to the brokers or the folder could.
fn open_board(gateway: &Gateway) -> Box<dyn Board> {
    let config = ::catalogue::Config::load(gateway.dir().join("smsluice.toml")).unwrap();
    let board = match &config.kafka {
        Some(table) => stream::kafka::board(&cluster::brokers(table), None, "catalogue", Keep::All),
        None => board::in_files(&gateway.data_dir(), "catalogue", Keep::All),
    };
    board.unwrap()
}

fn no_password_is_stored_or_shown_and_a_strangers_record_is_ignored(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let mut board = open_board(&gateway);
    board.append(b"SMSL\x01\x02 and not sealed at all").unwrap();
    let mut seen = apply(
        &gateway,
        "customers.acme.password = 'hush-one'
         suppliers.hub = { address = '127.0.0.1:1', system_id = 'us', password = 'hush-two' }",
    );
    assert!(seen.contains("~ customers.acme.password: changed"), "{seen}");
    await_version(&gateway, 2);
    Client::bind(gateway.address(), BindKind::Receiver, "acme", "hush-one").unwrap();

    seen += &gateway.command(&["history", "1"]).success();
    seen += &gateway.command(&["history", "2"]).success();
    seen += &gateway.process().stderr();
    let mut records = Vec::new();
    board.catch_up(&mut |record| records.push(record)).unwrap();
    assert_eq!(records.len(), 5);
    seen += &String::from_utf8_lossy(&records.concat());
    assert!(!seen.contains("hush-") && !seen.contains(PASSWORD), "{seen}");
}

fn a_catalogue_of_many_records_is_taken_up(engine: Engine) {
    let (_carrier, gateway) = start(engine, "");
    let prefixes = Vec::from_iter((0..80_000_u64).map(|n| 4_400_000_000_000_000 + n));
    let routes = format!(
        "routes = [{{ prefixes = {prefixes:?}, suppliers = ['carrier'] }}, {{ suppliers = ['carrier'] }}]"
    );
    assert!(apply(&gateway, &routes).contains("and 79990 more"));
    await_version(&gateway, 2);
    gateway.transceiver().expect_nothing_more();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_wiped_node_with_a_stale_file_publishes_nothing() {
    let (_carrier, mut gateway) = start(Engine::shared_kafka(), "");
    apply(&gateway, GLOBEX);
    gateway.stop();
    fs::remove_dir_all(gateway.data_dir()).unwrap();
    gateway.run();
    await_log(&gateway, "is stale");
    globex(&gateway).unwrap();
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn a_wrong_cluster_key_stops_a_node_and_a_command() {
    let (_carrier, gateway) = start(Engine::shared_kafka(), "");
    let keys = format!("kafka.cluster_key = '{}'\nsmpp.listen = '127.0.0.1:0'", "0f".repeat(32));
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("other.toml"), draft(&gateway, &keys).to_string()).unwrap();
    for command in [&["run", "-c", "other.toml"][..], &["apply", "other.toml"]] {
        let reason = smsluice(dir.path(), command).failure();
        assert!(reason.contains("kafka.cluster_key is not the key"), "{reason}");
    }
    assert_eq!(versions(&gateway), 1);
}

/// Passes connections on to a broker, for as long as the tests run.
fn relay(from: SocketAddr, to: String) {
    let listener = TcpListener::bind(from).unwrap();
    thread::spawn(move || {
        for near in listener.incoming().map_while(Result::ok) {
            let far = TcpStream::connect(&to).unwrap();
            let back = (far.try_clone().unwrap(), near.try_clone().unwrap());
            for (mut from, mut to) in [(near, far), back] {
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
        }
    });
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn without_a_broker_binds_are_told_to_try_later_and_the_file_is_not_used() {
    let Engine::Kafka(brokers) = Engine::shared_kafka() else { unreachable!() };
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr());
    let mut gateway = Gateway::start(config);
    apply(&gateway, GLOBEX);
    gateway.stop();

    let door = Port::reserve();
    gateway.configure(&format!("kafka.brokers = ['{}']", door.address));
    gateway.launch();
    assert_eq!((gateway.status("/healthz"), gateway.status("/readyz")), (200, 503));
    assert_eq!(globex(&gateway).err(), Some(Status::QUEUE_FULL));

    relay(door.address, brokers.split(',').next().unwrap().into());
    gateway.await_status("/readyz", 200);
    globex(&gateway).unwrap().expect_nothing_more();
}
