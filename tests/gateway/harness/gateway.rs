//! A node under test, in a folder of its own.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::Value;
use smpp::BindKind;
use tempfile::TempDir;

use super::{Client, Config, PASSWORD, PATIENCE, Port, Process, smsluice, until};

pub struct Gateway {
    /// Oldest first. The ended ones are kept for their logs.
    runs: Vec<Process>,
    config: Config,
    /// The same in every run, so that customers find their way back.
    smpp: Port,
    dir: TempDir,
}

impl Gateway {
    #[track_caller]
    pub fn start(config: Config) -> Self {
        let (smpp, dir) = (Port::reserve(), TempDir::new().unwrap());
        let mut gateway = Self { runs: Vec::new(), config, smpp, dir };
        gateway.configure(&format!("smpp.listen = '{}'", gateway.address()));
        gateway.run();
        gateway
    }

    /// Adds keys to the file, for the next run.
    pub fn configure(&mut self, extra: &str) {
        self.config = self.config.clone().with(extra);
        fs::write(self.dir().join("smsluice.toml"), self.config.to_string()).unwrap();
    }

    /// Starts a run, and waits until it is ready.
    #[track_caller]
    pub fn run(&mut self) {
        self.launch();
        self.await_status("/readyz", 200);
    }

    /// Starts a run, and does not wait for it.
    pub fn launch(&mut self) {
        self.launch_with(&[]);
    }

    pub fn launch_with(&mut self, flags: &[&str]) {
        self.runs.push(self.command(&[&["run", "-c", "smsluice.toml"], flags].concat()));
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.stop_with(Signal::TERM);
    }

    #[track_caller]
    pub fn stop_with(&mut self, signal: Signal) {
        assert_eq!(self.runs.last_mut().unwrap().end_with(signal), Some(0));
    }

    /// For a stop that must fail. Returns the log.
    #[track_caller]
    pub fn stop_badly(&mut self) -> String {
        assert_eq!(self.runs.last_mut().unwrap().end_with(Signal::TERM), Some(1));
        self.process().stderr()
    }

    #[track_caller]
    pub fn kill(&mut self) {
        assert_eq!(self.runs.last_mut().unwrap().end_with(Signal::KILL), None);
    }

    pub fn process(&self) -> &Process {
        self.runs.last().unwrap()
    }

    /// Runs the binary beside the node's configuration file.
    pub fn command(&self, arguments: &[&str]) -> Process {
        smsluice(self.dir(), arguments)
    }

    pub fn address(&self) -> SocketAddr {
        self.smpp.address
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir().join("data")
    }

    /// Binds as the example's customer.
    #[track_caller]
    pub fn bind(&self, kind: BindKind) -> Client {
        Client::bind(self.address(), kind, "acme", PASSWORD).unwrap()
    }

    #[track_caller]
    pub fn transceiver(&self) -> Client {
        self.bind(BindKind::Transceiver)
    }

    /// The HTTP status of an admin page.
    #[track_caller]
    pub fn status(&self, path: &str) -> u16 {
        http_status(self.process().listener("admin"), path)
    }

    #[track_caller]
    pub fn await_status(&self, path: &str, status: u16) {
        self.process().line_with("SMSluice is running");
        until(&format!("{status} from {path}"), || (self.status(path) == status).then_some(()));
    }

    /// Every event so far.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let lines = self.command(&["events", "--from-start", "--no-follow"]).success();
        lines.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    /// Waits for `count` events of a kind, and returns every event so far.
    #[track_caller]
    pub fn await_events(&self, count: usize, kind: &str) -> Vec<Value> {
        until(&format!("{count} events of kind {kind}"), || {
            let events = self.events();
            (events.iter().filter(|event| event["kind"] == kind).count() >= count).then_some(events)
        })
    }

    /// Waits for the first event of a kind.
    #[track_caller]
    pub fn event(&self, kind: &str) -> Value {
        self.await_events(1, kind).into_iter().find(|event| event["kind"] == kind).unwrap()
    }
}

#[track_caller]
pub fn http_status(admin: SocketAddr, path: &str) -> u16 {
    let mut stream = TcpStream::connect(admin).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: {admin}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response.split(' ').nth(1).unwrap().parse().unwrap()
}

pub fn kinds(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["kind"].as_str().unwrap()).collect()
}

/// Checks that one message's events have no gap, and that it was accepted once and ended once.
#[track_caller]
pub fn assert_whole_life(events: &[Value]) {
    for (event, sequence) in events.iter().zip(1..) {
        assert_eq!(event["sequence"], sequence, "{events:#?}");
        assert_eq!(event["message_id"], events[0]["message_id"], "{events:#?}");
        assert_eq!(event["kind"] == "accepted", sequence == 1, "{events:#?}");
    }
    assert_eq!(events.iter().filter(|event| event["kind"] == "ended").count(), 1, "{events:#?}");
}
