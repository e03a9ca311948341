//! Peers that would exhaust a node, while a normal customer's traffic flows.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, prlimit, setrlimit};
use simulator::bench::{Bench, BenchOptions};
use simulator::{CustomerError, text};
use smpp::{BindKind, Sm, Status};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::harness::wire::{self, Wire};
use crate::harness::{
    Client, Config, Engine, PASSWORD, PATIENCE, Port, Process, single, start, udh_part, wait,
};

const CROWD: usize = 5_000;
/// Peers that wait for their answers together, since a round trip is slow on a busy machine.
const WAVE: usize = 250;
const MIB: u64 = 1 << 20;
const MOST_RESIDENT: u64 = 256 * MIB;
/// Kept by the kernel. It counts thread stacks and all that the allocator has reserved.
const MOST_DATA: u64 = 512 * MIB;
const MAX_OPEN_GROUPS: usize = 5_000;
const FIRST_PARTS: usize = 25_000;
const LONGEST_PDU: u32 = 70 * 1024;

#[test]
#[ignore = "opens thousands of connections: run scripts/test-all"]
fn hostile_peers_neither_exhaust_memory_nor_harm_a_normal_customer() {
    allow_many_files();
    let siege = Siege::start();
    siege.note("at rest");

    let idle = siege.crowd(CROWD, |_| {});
    siege.note("idle and unbound");
    drop(idle);
    // These stay to the end.
    let mut bound = siege.rogues(CROWD);
    siege.note("idle and bound");

    for length in [0, LONGEST_PDU + 1, u32::MAX] {
        for mut wire in siege.crowd(4, |_| {}).into_iter().chain(siege.rogues(4)) {
            wire.0.write_all(&length.to_be_bytes()).unwrap();
            assert_eq!(wire.read().status, Status::INVALID_COMMAND_LENGTH);
            wire.expect_closed();
        }
    }
    let almost = [&LONGEST_PDU.to_be_bytes()[..], &[0; LONGEST_PDU as usize - 5]].concat();
    let large = siege.in_waves(CROWD, &almost[..4], |wire| {
        assert_eq!(wire.read().status, Status::INVALID_COMMAND_LENGTH);
        push(wire, &almost[4..]);
    });
    bound[..200].iter_mut().for_each(|wire| wire.0.write_all(&almost).unwrap());
    siege.note("oversized lengths");
    drop(large);

    let mut slow = siege.crowd(1_000, |_| {});
    for byte in &[&1000_u32.to_be_bytes()[..], &[0; 12]].concat() {
        slow.iter_mut().chain(&mut bound[200..1_200]).for_each(|wire| push(wire, &[*byte]));
    }
    siege.note("trickling");

    let probes = probe().repeat(4096);
    let deaf = siege.crowd(1_000, |wire| push(wire, &probes));
    for wire in &mut bound[1_200..1_204] {
        wire.0.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
        let is_stopped = (0..4096).any(|_| wire.0.write_all(&probes).is_err());
        assert!(is_stopped, "256 MiB were read from a peer that reads nothing");
    }
    siege.note("never reading");

    siege.flood_with_first_parts();
    siege.note("first parts");

    slow.into_iter().chain(deaf).for_each(|mut wire| {
        wire.0.set_nonblocking(false).unwrap();
        let end = wire.0.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    });
    siege.finish();
}

#[test]
#[ignore = "opens thousands of connections: run scripts/test-all"]
fn an_outsider_at_a_customers_address_cannot_push_out_the_bind_that_it_has_delayed() {
    allow_many_files();
    let (_carrier, gateway) = start(Engine::Embedded, "");
    gateway.transceiver().unbind();
    let connect = || Wire::connect(gateway.address());
    // A probe is answered in the turn that reads what was written with it.
    let ask_for_bind = |bind: &[u8]| {
        let mut wire = connect();
        wire.0.write_all(&[&probe()[..], bind].concat()).unwrap();
        wire.read();
        wire
    };
    let right = wire::bind_pdu(wire::BIND_TRANSMITTER);
    let mut wrong = right.clone();
    wrong[16 + "acme\0".len()] ^= 1;
    let _guesses = [(); 20].map(|()| ask_for_bind(&wrong));

    let mut customer = ask_for_bind(&right);
    let _flood = [(); 1100].map(|()| connect());
    assert_eq!(customer.read().status, Status::OK);
}

#[test]
#[ignore = "opens thousands of connections: run scripts/test-all"]
fn an_outsider_at_a_customers_address_cannot_push_out_the_http_login_that_it_has_delayed() {
    allow_many_files();
    let (_carrier, gateway) = start(Engine::Embedded, "");
    let api = gateway.process().listener("HTTP");
    let read_past = |stream: &mut TcpStream, end: &str| {
        let (mut heard, mut byte) = (Vec::new(), [0]);
        while !heard.ends_with(end.as_bytes()) {
            stream.read_exact(&mut byte).unwrap();
            heard.extend(byte);
        }
    };
    // The request behind a ping is taken up as soon as the ping is answered.
    let send = |password: &str| {
        let query = format!("username=acme&password={password}&from=A&to=447700900123&text=Hi");
        let paths = ["/ping".into(), format!("/cgi-bin/sendsms?{query}")];
        let requests = paths.map(|path| format!("GET {path} HTTP/1.1\r\nHost: {api}\r\n\r\n"));
        let mut stream = TcpStream::connect(api).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(requests.concat().as_bytes()).unwrap();
        read_past(&mut stream, "PONG");
        stream
    };
    read_past(&mut send(PASSWORD), "202 Accepted");
    let _guesses = [(); 20].map(|()| send("guess"));

    let mut customer = send(PASSWORD);
    let _flood = [(); 1100].map(|()| TcpStream::connect(api).unwrap());
    read_past(&mut customer, "202 Accepted");
}

fn allow_many_files() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    assert!(files.maximum.is_none_or(|most| most >= 16_384), "raise `ulimit -Hn` to 16384");
}

fn probe() -> Vec<u8> {
    [16, wire::ENQUIRE_LINK, 0, 1].map(u32::to_be_bytes).concat()
}

struct Siege {
    node: Process,
    port: Port,
    _folder: TempDir,
    /// The normal customer and its supplier.
    bench: Bench,
    began: Instant,
}

impl Siege {
    fn start() -> Self {
        let options = BenchOptions {
            password: PASSWORD.into(),
            duration: Some(Duration::from_mins(10)),
            rate: Some(500),
            wait: PATIENCE,
            ..BenchOptions::any_port()
        };
        let bench = wait("the bench to listen", Bench::listen(options)).unwrap();
        let rogue = format!(
            "[customers.rogue]\npassword = 'pw'\nmax_binds = 6000\n\
             max_open_groups = {MAX_OPEN_GROUPS}"
        );
        let config = Config::new(Engine::Embedded, bench.supplier_addr()).with(&rogue);
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let config = config.with(&format!("smpp.listen = '{}'", port.address));
        fs::write(folder.path().join("smsluice.toml"), config.to_string()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_smsluice"));
        // The allocator would otherwise reserve 1 GiB at a time, and the cap could be no lower.
        command.arg("run").current_dir(&folder).env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let node = Process::spawn(&mut command);
        let cap = Rlimit { current: Some(MOST_DATA), maximum: Some(MOST_DATA) };
        prlimit(Some(node.pid()), Resource::Data, cap).unwrap();
        node.line_with("SMSluice is running");
        bench.connect([port.address]);
        Self { node, port, _folder: folder, bench, began: Instant::now() }
    }

    /// Connects from eight loopback addresses, the normal customer's among them.
    fn crowd(&self, count: usize, act: impl Fn(&mut Wire)) -> Vec<Wire> {
        let connect = |n: usize| {
            let mut wire = Wire::over(connect_from(1 + n as u8 % 8, self.port.address));
            act(&mut wire);
            wire
        };
        (0..count).map(connect).collect()
    }

    /// Each peer writes `request`, and then does `hear`.
    fn in_waves(&self, count: usize, request: &[u8], hear: impl Fn(&mut Wire)) -> Vec<Wire> {
        let wave = |done: usize| {
            let ask = |wire: &mut Wire| wire.0.write_all(request).unwrap();
            let mut wires = self.crowd(WAVE.min(count - done), ask);
            wires.iter_mut().for_each(&hear);
            wires
        };
        (0..count).step_by(WAVE).flat_map(wave).collect()
    }

    fn rogues(&self, count: usize) -> Vec<Wire> {
        let header = [30, wire::BIND_TRANSMITTER, 0, 1].map(u32::to_be_bytes);
        let bind = [header.as_flattened(), b"rogue\0pw\0\0\x34\0\0\0"].concat();
        self.in_waves(count, &bind, |wire| assert_eq!(wire.read().status, Status::OK))
    }

    /// Checks that the normal customer's traffic flows and that it can bind anew.
    fn note(&self, phase: &str) {
        Client::bind(self.port.address, BindKind::Transmitter, "acme", PASSWORD).unwrap().unbind();
        let before = self.bench.progress().receipts;
        wait("receipts", self.bench.wait_until(|now| now.receipts > before + 100)).unwrap();
        let [resident, data] = ["VmRSS", "VmData"].map(|field| self.memory(field) / MIB);
        let after = self.began.elapsed();
        println!("{phase}: {resident} MiB resident, {data} MiB of data segments, at {after:.1?}");
    }

    fn memory(&self, field: &str) -> u64 {
        let pid = self.node.pid().as_raw_nonzero();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024
    }

    fn flood_with_first_parts(&self) {
        let rogue = Client::bind(self.port.address, BindKind::Transmitter, "rogue", "pw");
        let (rogue, body) = (rogue.unwrap(), "x".repeat(153));
        let first = |n| Sm {
            destination: text::address(&format!("4477{n:08}")),
            ..udh_part(1, 1, 2, &body)
        };
        let answers =
            wait("answers", (*rogue).submit_all(&Vec::from_iter((0..FIRST_PARTS).map(first))));
        let is_refusal = |it: &&_| matches!(it, Err(CustomerError::Refused(Status::QUEUE_FULL)));
        let accepted = answers.iter().filter(|it| it.is_ok()).count();
        println!("{accepted} of {FIRST_PARTS} first parts were accepted");
        assert_eq!(accepted + answers.iter().filter(is_refusal).count(), FIRST_PARTS);
        assert!((MAX_OPEN_GROUPS..MAX_OPEN_GROUPS + 4096).contains(&accepted));
        // Scheduled, so that the normal customer's supplier does not see it.
        rogue.submit(&Sm { schedule_delivery_time: "000001000000000R".into(), ..single("later") });
    }

    fn finish(self) {
        let (peak, log) = (self.memory("VmHWM"), self.node.stderr().lines().count());
        self.bench.stop_submitting();
        let report = wait("the load to drain", self.bench.finish()).unwrap();
        println!("{report}\npeak: {} MiB resident; {log} lines of log", peak / MIB);
        assert!(report.is_clean(), "{report:#?}");
        assert_eq!((report.try_later, report.disconnects), (0, 0));
        assert!(peak < MOST_RESIDENT && log < 1_000);
    }
}

fn connect_from(host: u8, gateway: SocketAddr) -> TcpStream {
    wait("a connection", async {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, host], 0).into()).unwrap();
        socket.connect(gateway).await.unwrap().into_std().unwrap()
    })
}

/// Writes what the connection takes at once. The node may have closed it.
fn push(wire: &mut Wire, bytes: &[u8]) {
    wire.0.set_nonblocking(true).unwrap();
    wire.0.write_all(bytes).ok();
}
