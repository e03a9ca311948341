//! Against OpenSSH's own server.

use std::collections::BTreeSet;
use std::fs;

use bytes::Bytes;
use catalogue::Catalogue;
use folder::{Error, Session};
use smpp::BindKind;

use super::sshd::{Held, Moment, Request, Sshd};
use super::{await_bills, bills};
use crate::harness::{Carrier, Config, Engine, Gateway, single, until, wait};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Cut,
    Kill,
}

struct Rig {
    gateway: Gateway,
    config: Config,
    sshd: Sshd,
    ids: Vec<Bytes>,
    _carrier: Carrier,
}

impl Rig {
    fn start(engine: Engine) -> Self {
        let (sshd, carrier) = (Sshd::start(), Carrier::start());
        let config =
            Config::new(engine, carrier.local_addr()).with(&sshd.export("in", &sshd.login()));
        Self {
            gateway: Gateway::start(config.clone()),
            config,
            sshd,
            ids: Vec::new(),
            _carrier: carrier,
        }
    }

    /// Ends one message, whose file goes out on a new connection and meets the trap.
    fn send_into(&mut self, request: Request, moment: Moment) -> Option<Held> {
        self.sshd.cut_connections();
        self.sshd.set_trap(Some((request, moment)));
        self.ids.push(self.gateway.bind(BindKind::Transmitter).submit(&single("billed")));
        self.await_trap()
    }

    /// `None` if the file has been handed over without meeting it.
    fn await_trap(&self) -> Option<Held> {
        let is_done = || {
            self.sshd.receiver().take().len() >= self.ids.len()
                && bills(&self.gateway)["state"] == "idle"
        };
        until("the trap or the file", || {
            self.sshd.held().map(Some).or_else(|| is_done().then_some(None))
        })
    }

    /// `next` is the trap for the recovery.
    fn suffer(&mut self, fault: Fault, held: Held, next: Option<(Request, Moment)>) {
        self.sshd.set_trap(next);
        match fault {
            Fault::Cut => self.sshd.cut_connections(),
            Fault::Kill => {
                self.gateway.kill();
                self.gateway.run();
            }
        }
        drop(held);
    }

    #[track_caller]
    fn assert_whole(&self) {
        self.sshd.set_trap(None);
        assert!(self.await_trap().is_none());
        self.sshd.receiver().assert_has(&self.ids);
        assert_eq!(self.sshd.receiver().names(), [""; 0], "temporary files are left");
    }
}

#[test]
#[ignore = "needs OpenSSH's server: run scripts/test-all"]
fn a_cut_or_a_kill_at_every_step_leaves_no_file_partial_repeated_or_missing() {
    use Moment::{After, Before};
    // A node takes seconds to start again on Kafka, so only the long fault run sweeps there.
    let is_long_run = std::env::var_os("SMSLUICE_FAULT_ROUNDS").is_some();
    let mut rig = Rig::start(if is_long_run { Engine::shared_kafka() } else { Engine::Embedded });
    // A kill before a request leaves the folder as one after the last request does.
    for (fault, moment) in [(Fault::Cut, Before), (Fault::Cut, After), (Fault::Kill, After)] {
        let mut steps = Vec::new();
        while let Some(held) = rig.send_into(Request::Number(steps.len()), moment) {
            steps.push(held.what);
            rig.suffer(fault, held, None);
            rig.assert_whole();
        }
        rig.assert_whole();
        println!("{fault:?} {moment:?} each of {steps:?}");
        let needed = BTreeSet::from(["open", "write", "fsync", "close", "rename"]);
        assert!(needed.is_subset(&BTreeSet::from_iter(steps)));
    }
    // The same at each step of finding out whether a rename was done, when it was and when not.
    for (fault, rename) in
        [(Fault::Cut, Before), (Fault::Cut, After), (Fault::Kill, Before), (Fault::Kill, After)]
    {
        let mut steps = Vec::new();
        loop {
            let held = rig.send_into(Request::Rename, rename).expect("a rename");
            rig.suffer(Fault::Cut, held, Some((Request::Number(steps.len()), After)));
            let Some(held) = rig.await_trap() else { break };
            steps.push(held.what);
            rig.suffer(fault, held, None);
            rig.assert_whole();
        }
        rig.assert_whole();
        println!("{fault:?} after each of {steps:?}, following a cut {rename:?} the rename");
        assert!(steps.contains(&"stat") && !steps.contains(&"open"));
        assert_eq!(steps.contains(&"rename"), rename == Before);
    }
    println!("{} files", rig.ids.len());
}

#[test]
#[ignore = "needs OpenSSH's server and a Kafka broker: run scripts/test-all"]
fn on_kafka_a_cut_or_a_kill_on_either_side_of_the_rename_loses_and_repeats_nothing() {
    let mut rig = Rig::start(Engine::shared_kafka());
    for fault in [Fault::Cut, Fault::Kill] {
        for moment in [Moment::Before, Moment::After] {
            let held = rig.send_into(Request::Rename, moment).expect("a rename");
            rig.suffer(fault, held, None);
            rig.assert_whole();
        }
    }
}

#[test]
#[ignore = "needs OpenSSH's server and a Kafka broker: run scripts/test-all"]
fn another_node_takes_over_and_the_dead_ones_late_rename_repeats_nothing() {
    let mut rig = Rig::start(Engine::shared_kafka());
    let late = rig.send_into(Request::Rename, Moment::Before).unwrap();
    rig.gateway.kill();
    rig.gateway = Gateway::start(rig.config.clone());
    rig.assert_whole();

    late.release();
    assert!(rig.send_into(Request::Number(usize::MAX), Moment::Before).is_none());
    rig.assert_whole();
}

#[test]
#[ignore = "needs OpenSSH's server: run scripts/test-all"]
fn an_unknown_host_key_only_delays_and_the_error_shows_the_line_that_mends_it() {
    let (sshd, carrier) = (Sshd::start(), Carrier::start());
    let untrusting = sshd.export("in", &format!("key = {:?}", sshd.path("user")));
    let mut gateway =
        Gateway::start(Config::new(Engine::Embedded, carrier.local_addr()).with(&untrusting));
    let ids = gateway.bind(BindKind::Transmitter).send_many(500);
    await_bills(&gateway, "state", "delayed");

    let error = gateway.command(&["exports", "test", "bills"]).failure();
    let line = &error[error.find("host_keys = ").expect(&error)..];
    gateway.configure(&format!("[exports.bills.sftp]\n{line}"));
    gateway.command(&["apply", "smsluice.toml"]).success();
    until("every record", || (sshd.receiver().take().len() >= ids.len()).then_some(()));
    sshd.receiver().assert_has(&ids);
}

#[test]
#[ignore = "needs OpenSSH's server: run scripts/test-all"]
fn a_file_whose_rename_the_server_undoes_is_not_cleared_away() {
    let mut rig = Rig::start(Engine::Embedded);
    let held = rig.send_into(Request::Rename, Moment::Before).unwrap();
    let name = rig.sshd.receiver().names().remove(0);
    held.release();
    rig.assert_whole();

    fs::write(rig.sshd.path("in").join(&name), "back").unwrap();
    assert!(rig.send_into(Request::Number(usize::MAX), Moment::Before).is_none());
    assert_eq!(rig.sshd.receiver().names(), [name + ".undone"]);
}

fn open(sshd: &Sshd, folder: &str, login: &str) -> Result<Session, Error> {
    let catalogue = Catalogue::parse(&sshd.export(folder, login)).unwrap();
    wait("a login", Session::open(&catalogue.exports()[0].folder))
}

#[test]
#[ignore = "needs OpenSSH's server: run scripts/test-all"]
fn any_of_a_servers_keys_will_do_and_each_failure_to_log_in_is_named() {
    let sshd = Sshd::start();
    sshd.admit("locked", &["-t", "ecdsa", "-a", "1", "-N", "open sesame"]);
    sshd.admit("rsa", &["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", ""]);
    sshd.make_key("stranger", &["-t", "ed25519", "-N", ""]);
    let try_with = |key: &str, host_key: &str, more: &str| {
        let login =
            format!("key = {:?}\nhost_keys = [{:?}]\n{more}", sshd.path(key), host_key.trim());
        open(&sshd, "in", &login).err().map(|error| error.to_string()).unwrap_or_default()
    };
    let known = sshd.fingerprint("ed25519");

    assert_eq!(try_with("user", &sshd.fingerprint("ecdsa"), ""), "");
    assert_eq!(try_with("rsa", &sshd.public_key("ecdsa"), ""), "");
    assert_eq!(try_with("locked", &known, "passphrase = 'open sesame'"), "");
    for (error, expected) in [
        (try_with("user", &sshd.fingerprint("stranger"), ""), "has changed"),
        (try_with("user", &sshd.public_key("stranger"), ""), "has changed"),
        (try_with("stranger", &known, ""), "refused the key of"),
        (try_with("stranger", &known, "password = 'pw'"), "refused the key and the password"),
        (try_with("locked", &known, ""), "is locked"),
        (try_with("locked", &known, "passphrase = 'no'"), "check its passphrase"),
    ] {
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
    assert!(matches!(open(&sshd, "nowhere", &sshd.login()), Err(Error::NoFolder(_))));
}

#[test]
#[ignore = "needs OpenSSH's server: run scripts/test-all"]
fn a_folder_on_a_server_behaves_as_a_local_one() {
    let sshd = Sshd::start();
    fs::create_dir_all(sshd.path("rates/old")).unwrap();
    std::os::unix::fs::symlink("big", sshd.path("rates/link")).unwrap();
    let session = open(&sshd, "rates", &sshd.login()).unwrap();
    let mut big = vec![0; 2_500_000];
    fastrand::Rng::with_seed(1).fill(&mut big);

    wait("the calls", async {
        for (name, bytes) in [("big", &big[..]), ("empty", &[])] {
            let mut upload = session.create(name).await.unwrap();
            upload.write(bytes).await.unwrap();
            upload.finish().await.unwrap();
            assert!(session.read(name, big.len() as u64).await.unwrap() == bytes);
        }
        let listed = session.list().await.unwrap();
        let sizes = Vec::from_iter(listed.iter().map(|it| (it.name.as_str(), it.size)));
        assert_eq!(sizes, [("big", 2_500_000), ("empty", 0), ("link", 2_500_000)]);
        assert!(listed.iter().all(|it| it.modified.is_some()));
        assert!(matches!(session.read("big", 2_499_999).await, Err(Error::TooLarge { .. })));
        assert_eq!(session.create("big").await.err(), Some(Error::Exists("big".into())));
        assert_eq!(session.rename("empty", "big").await, Err(Error::Exists("big".into())));
        assert_eq!(session.rename("none", "new").await, Err(Error::NoSuchFile("none".into())));
        assert_eq!(session.stat("none").await, Ok(None));

        fs::remove_dir_all(sshd.path("rates")).unwrap();
        assert!(matches!(session.stat("none").await, Err(Error::NoFolder(_))));
    });
}
