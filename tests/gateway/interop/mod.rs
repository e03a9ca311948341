//! SMPP implementations that share no code with ours.
//!
//! The scenarios are here. A script in tests/peers puts one library behind lines of tab-separated
//! words, which [`customers`] and [`suppliers`] describe. Both roles print a part of a message as
//! `part INDEX TOTAL TEXT`.

/// Makes a test of each setup, on the embedded engine.
macro_rules! peers {
    ($scenario:ident: $($name:ident = $setup:expr;)+) => {$(
        #[test]
        #[ignore = "needs other SMPP libraries: run scripts/test-all"]
        fn $name() {
            $scenario($setup);
        }
    )+};
}

mod customers;
mod dissector;
mod suppliers;

use std::cell::Cell;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use smpp::{Sm, Tlv};
use sms::gsm::Tables;
use tempfile::NamedTempFile;

use crate::harness::{Process, single, tlv, until};

/// The customer's own number, for MOs.
const SHORT_CODE: &str = "70123";

/// Runs a script from tests/peers on the libraries that scripts/test-all installs.
pub fn peer(program: &str, script: &str, arguments: &[&str]) -> Process {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let script = root.join("tests/peers").join(script);
    let mut command = Command::new(program);
    command.env("PYTHONPATH", root.join(".cache/peers/python")).env("PYTHONUTF8", "1");
    command.env("NODE_PATH", root.join(".cache/peers/node/node_modules"));
    command.env("CLASSPATH", root.join(".cache/peers/java/*"));
    match program {
        "go" => command.current_dir(script).args(["run", "."]),
        "java" => command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]).arg(script),
        _ => command.arg(script),
    };
    Process::spawn(command.args(arguments))
}

#[derive(Clone, Copy, PartialEq)]
enum Library {
    Smpplib,
    Node,
    NetSmpp,
    Jsmpp,
}

/// A library, and how it and the gateway are to speak.
struct Setup {
    library: Library,
    version: u8,
    /// The keys of the peer's profile.
    profile: &'static str,
    tls: Option<NamedTempFile>,
}

impl Setup {
    fn new(library: Library, version: u8, profile: &'static str) -> Self {
        Self { library, version, profile, tls: None }
    }

    /// Both ends show and trust one self-signed certificate.
    fn over_tls(self) -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let mut pem = NamedTempFile::new().unwrap();
        write!(pem, "{}{}", made.cert.pem(), made.signing_key.serialize_pem()).unwrap();
        Self { tls: Some(pem), ..self }
    }

    fn pem(&self) -> Option<&str> {
        self.tls.as_ref().map(|pem| pem.path().to_str().unwrap())
    }

    fn start(&self, role: &[&str]) -> Script {
        let (program, script) = match self.library {
            Library::Smpplib => ("python3", "customer.py"),
            Library::Node => ("node", "peer.js"),
            Library::NetSmpp => ("perl", "peer.pl"),
            Library::Jsmpp => ("java", "Peer.java"),
        };
        let option = self.pem().or(self.profile.contains("packed").then_some("packed"));
        let process = peer(program, script, &[role, option.as_slice()].concat());
        Script { process, lines_read: Cell::new(0) }
    }

    /// How many parts the gateway should make of either of [`texts`].
    fn parts(&self) -> usize {
        if self.profile.contains("payload") { 1 } else { 3 }
    }
}

struct Script {
    process: Process,
    lines_read: Cell<usize>,
}

impl Script {
    #[track_caller]
    fn next(&self) -> Vec<String> {
        let number = self.lines_read.replace(self.lines_read.get() + 1);
        until("a line from the peer", || {
            Some(self.process.stdout().lines().nth(number)?.split('\t').map(String::from).collect())
        })
    }

    #[track_caller]
    fn ask(&self, words: &[&str]) -> Vec<String> {
        self.process.tell(&words.join("\t"));
        self.next()
    }
}

/// Joins this many `part` lines, which may come in any order.
#[track_caller]
fn join(total: usize, next: impl Fn() -> Vec<String>) -> String {
    let mut parts = Vec::from_iter((0..total).map(|_| next()));
    parts.sort();
    for (part, index) in parts.iter().zip(1..) {
        assert_eq!(part[..3], ["part".into(), index.to_string(), total.to_string()]);
    }
    parts.iter().map(|part| &*part[3]).collect()
}

/// Three parts of GSM and three of UCS-2. A careless first cut would halve the euro or the emoji.
fn texts() -> [String; 2] {
    [
        format!("{}€ {}", "x".repeat(152), "@£$¥ èéùìò Ñß ΔΩ_ {[~]} ^|\\ ".repeat(5)),
        format!("{}🙂 {}", "я".repeat(66), "Grüße, 世界! Καλημέρα 🌍 ".repeat(4)),
    ]
}

/// A text in one message_payload, so that any cutting is the gateway's.
fn uncut(from: &str, to: &str, text: &str) -> Sm {
    let (data_coding, body) = match (Tables { locking: 0, single: 0 }).encode(text) {
        Some(septets) => (0, septets),
        None => (8, text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    };
    let [source, destination] = [from, to].map(simulator::text::address);
    let tlvs = vec![tlv(Tlv::MESSAGE_PAYLOAD, &body)];
    Sm { source, destination, data_coding, tlvs, ..single("") }
}
