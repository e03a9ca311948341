//! Billing records, as their receiver meets them.

mod openssh;
mod sshd;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use serde_json::Value;
use smpp::BindKind;

use crate::harness::{Engine, Gateway, HANDSET, SENDER, start, until};

/// Takes and removes each file as soon as it sees it, and would not notice a repeat.
struct Receiver {
    folder: PathBuf,
    files: Mutex<Vec<(String, String)>>,
}

impl Receiver {
    fn of(folder: &Path) -> Self {
        Self { folder: folder.into(), files: Mutex::default() }
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// Returns the lines that it has so far, without the headers.
    fn take(&self) -> Vec<String> {
        let mut files = self.files.lock().unwrap();
        for name in self.names().into_iter().filter(|name| !name.starts_with('.')) {
            let path = self.folder.join(&name);
            files.push((name, fs::read_to_string(&path).unwrap()));
            fs::remove_file(path).unwrap();
        }
        files.iter().flat_map(|(_, text)| text.lines().skip(1).map(String::from)).collect()
    }

    /// No file is partial, repeated or missing, and they hold just these messages.
    #[track_caller]
    fn assert_has(&self, ids: &[Bytes]) {
        let lines = self.take();
        for ((name, text), number) in self.files.lock().unwrap().iter().zip(1..) {
            assert!(name.starts_with(&format!("bills-{number:08}-")), "{name} is file {number}");
            assert!(text.starts_with("message_id,") && text.ends_with("\r\n"), "{text}");
            assert!(text.lines().count() > 1 && text.lines().all(|it| it.split(',').count() == 18));
        }
        let mut found = Vec::from_iter(lines.iter().map(|line| Bytes::from(line[..32].to_owned())));
        let mut ids = ids.to_vec();
        found.sort();
        ids.sort();
        assert_eq!(found, ids);
    }
}

#[track_caller]
fn bills(gateway: &Gateway) -> Value {
    let list: Value =
        serde_json::from_str(&gateway.command(&["exports", "--json"]).success()).unwrap();
    list["exports"][0].clone()
}

#[track_caller]
fn await_bills(gateway: &Gateway, field: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    until(&format!("{field} = {value}"), || Some(bills(gateway)).filter(|it| it[field] == value))
}

#[test]
fn kills_while_files_go_to_a_local_folder_lose_and_repeat_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let table = format!(
        "[exports.bills]\nfolder = {:?}\nmax_size = '1KiB'\ninterval = '50ms'",
        folder.path()
    );
    let (_carrier, mut gateway) = start(Engine::Embedded, &table);
    let (receiver, mut ids) = (Receiver::of(folder.path()), Vec::new());
    for _ in 0..5 {
        let before = receiver.take().len();
        ids.extend(gateway.bind(BindKind::Transmitter).send_many(60));
        until("a file of many", || (receiver.take().len() > before).then_some(()));
        gateway.kill();
        receiver.take();
        gateway.run();
    }
    until("every record", || (receiver.take().len() >= ids.len()).then_some(()));
    await_bills(&gateway, "waiting_records", 0);
    receiver.assert_has(&ids);
    assert_eq!(receiver.names(), [""; 0]);
}

#[test]
fn a_missing_folder_and_a_name_in_use_only_delay_and_the_command_says_why() {
    let tables = "exports.bills = { folder = 'out', interval = '24h' }
                  exports.others = { folder = '.', customers = ['other'] }
                  customers.acme = { currency = 'EUR', prices = { '+44' = 0.031 } }
                  suppliers.carrier = { currency = 'USD', costs = { '*' = 0.020000001 } }";
    let (_carrier, gateway) = start(Engine::Embedded, tables);
    let ids = gateway.transceiver().send(&"a secret code ".repeat(15));
    await_bills(&gateway, "waiting_records", 1);
    assert!(gateway.command(&["exports", "test", "bills"]).failure().contains("out is missing"));
    assert!(gateway.command(&["exports", "cut", "bils"]).failure().contains("did you mean"));

    let now = jiff::Timestamp::now();
    gateway.command(&["exports", "cut", "bills"]).success();
    await_bills(&gateway, "state", "delayed");
    let listing = gateway.command(&["exports"]).success();
    assert!(
        listing.contains("out is missing") && listing.contains("0 records, 0 files"),
        "{listing}"
    );

    let (ready, out) = (gateway.dir().join("ready"), gateway.dir().join("out"));
    fs::create_dir(&ready).unwrap();
    let seconds = now.as_second()..=jiff::Timestamp::now().as_second();
    let times = seconds.map(|it| jiff::Timestamp::from_second(it).unwrap());
    let names = Vec::from_iter(
        times.map(|it| it.strftime("bills-00000001-%Y%m%dT%H%M%SZ.csv").to_string()),
    );
    names.iter().for_each(|name| fs::write(ready.join(name), "theirs").unwrap());
    fs::rename(ready, &out).unwrap();
    until("the name to be found in use", || {
        gateway.command(&["exports", "cut", "bills"]).success();
        bills(&gateway)["last_error"]["text"].as_str()?.contains("already a file").then_some(())
    });
    for name in names {
        assert_eq!(fs::read_to_string(out.join(&name)).unwrap(), "theirs");
        fs::remove_file(out.join(name)).unwrap();
    }

    gateway.command(&["exports", "cut", "bills"]).success();
    assert_eq!(await_bills(&gateway, "state", "idle")["last_file"]["records"], 1);
    gateway.command(&["exports", "test", "bills"]).success();
    let receiver = Receiver::of(&out);
    receiver.assert_has(&ids[..1]);
    assert_eq!(receiver.names(), [""; 0]);
    let line = receiver.take().remove(0);
    let cells = Vec::from_iter(line.split(','));
    assert_eq!(cells[3..7], ["acme", "carrier", SENDER, HANDSET]);
    assert_eq!(cells[9..], ["delivered", "", "", "2", "2", "0.062", "EUR", "0.040000002", "USD"]);
    assert!(!line.contains("secret"));
}
