//! Wireshark's reading of everything that we send.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, iter, thread};

use smpp::{BindKind, Sm, Status, Tlv};
use tempfile::TempDir;

use super::{SHORT_CODE, texts, uncut};
use crate::harness::wire::{
    BIND_RECEIVER, BIND_TRANSCEIVER, BIND_TRANSMITTER, ENQUIRE_LINK, RESPONSE, SUBMIT_SM, UNBIND,
    Wire,
};
use crate::harness::{
    Carrier, Client, Config, Engine, Gateway, HANDSET, PASSWORD, Process, SENDER, sar_part, single,
    tlv, udh_part, until,
};

const QUERY_SM: u32 = 0x03;
const DELIVER_SM: u32 = 0x05;
const CANCEL_SM: u32 = 0x08;
const OUTBIND: u32 = 0x0B;
const DATA_SM: u32 = 0x103;
/// replace_sm, submit_multi and the three broadcast commands.
const UNSERVED: [u32; 5] = [0x07, 0x21, 0x111, 0x112, 0x113];
const BINDS: [u32; 3] = [BIND_RECEIVER, BIND_TRANSMITTER, BIND_TRANSCEIVER];

/// Each is tried on a customer and a supplier.
const PROFILES: [&str; 9] = [
    "",
    "long_messages = 'udh16'",
    "long_messages = 'sar'",
    "long_messages = 'payload'",
    "packed = true",
    "data_sm = true",
    "error_body = true",
    "version = '3.3'",
    "version = '5.0'",
];

#[test]
#[ignore = "needs tshark: run scripts/test-all"]
fn tshark_finds_nothing_malformed_in_what_we_send() {
    let (to_customers, to_suppliers) = (Recording::default(), Recording::default());
    thread::scope(|scope| {
        let (to_customers, to_suppliers) = (&to_customers, &to_suppliers);
        for profile in PROFILES {
            let named = thread::Builder::new().name(format!("profile {{ {profile} }}"));
            named
                .spawn_scoped(scope, move || carry_messages(profile, to_customers, to_suppliers))
                .unwrap();
        }
        for error_body in [false, true] {
            scope.spawn(move || refuse_a_customer(error_body, to_customers));
            scope.spawn(move || refuse_a_supplier(error_body, to_suppliers));
        }
    });

    let requests = [QUERY_SM, SUBMIT_SM, DELIVER_SM, UNBIND, CANCEL_SM, ENQUIRE_LINK, DATA_SM, 0];
    let responses = [&requests[..], &BINDS, &UNSERVED].concat().into_iter().map(|id| id | RESPONSE);
    let in_messages =
        [&Tlv::SAR[..], &[Tlv::MESSAGE_PAYLOAD, Tlv::USER_MESSAGE_REFERENCE]].concat();
    let customers_tlvs = [Tlv::SC_INTERFACE_VERSION, Tlv::RECEIPTED_MESSAGE_ID, Tlv::MESSAGE_STATE];
    let suppliers_commands = [&BINDS[..], &[SUBMIT_SM, DATA_SM, UNBIND, ENQUIRE_LINK]].concat();
    for (recording, commands, tlvs) in [
        (to_customers, &[DELIVER_SM, DATA_SM, UNBIND, ENQUIRE_LINK][..], &customers_tlvs[..]),
        (to_suppliers, &suppliers_commands, &[Tlv::QOS_TIME_TO_LIVE]),
    ] {
        let pdus = recording.pdus();
        let readings = dissect(&pdus);
        println!("{} PDUs", pdus.len());
        for (pdu, reading) in iter::zip(&pdus, &readings) {
            assert!(reading.is_sound(pdu), "{reading:?} of {pdu:02x?}");
        }
        let seen = |field: fn(&Reading) -> &Vec<u32>| {
            BTreeSet::from_iter(readings.iter().flat_map(field).copied())
        };
        assert_eq!(seen(|it| &it.command), responses.clone().chain(commands.to_vec()).collect());
        assert_eq!(
            seen(|it| &it.tags),
            in_messages.iter().chain(tlvs).map(|&it| it.into()).collect()
        );
        assert_eq!(seen(|it| &it.header_elements), [0, 8].into(), "both widths of reference");
    }
}

#[test]
#[ignore = "needs tshark: run scripts/test-all"]
fn the_check_by_tshark_notices_a_damaged_pdu() {
    let frame = |command: u32, body: &[u8]| {
        [[16 + body.len() as u32, command, 0, 1].map(u32::to_be_bytes).as_flattened(), body]
            .concat()
    };
    let sound = body(&single("Hi"));
    let pdus = [
        frame(SUBMIT_SM, &sound),
        frame(SUBMIT_SM, &sound[..sound.len() - 1]),
        frame(SUBMIT_SM, &[&sound[..], b"\x04\x24\x00\x09short"].concat()),
        frame(SUBMIT_SM | RESPONSE, b"no NUL"),
        frame(0x77, b""),
    ];
    let verdicts =
        Vec::from_iter(iter::zip(&pdus, dissect(&pdus)).map(|(pdu, it)| it.is_sound(pdu)));
    assert_eq!(verdicts, [true, false, false, false, false]);
}

fn start(supplier: SocketAddr, profile: &str, keys: &str) -> Gateway {
    let config = Config::new(Engine::Embedded, supplier).with(&format!(
        "customers.acme = {{ numbers = ['{SHORT_CODE}'], profile = {{ {profile} }} }}
         suppliers.carrier = {{ binds = 1, profile = {{ {profile} }} }}"
    ));
    Gateway::start(config.with(keys))
}

/// Long and short messages both ways with their receipts, and then the unbinds of a clean stop.
fn carry_messages(profile: &str, to_customers: &Recording, to_suppliers: &Recording) {
    let carrier = Carrier::start();
    let keys = format!(
        "[suppliers.carrier]
         enquire_link_interval = '20ms'
         receiver_binds = {}
         profile.validity_format = '{}'",
        u8::from(profile.contains("3.3")),
        if profile.is_empty() { "absolute" } else { "relative" },
    );
    let mut gateway = start(to_suppliers.of_callers(carrier.local_addr()), profile, &keys);
    let door = to_customers.of_server(gateway.address());
    let acme = Client::bind(door, BindKind::Transceiver, "acme", PASSWORD).unwrap();
    let tagged = |mut sm: Sm| {
        sm.tlvs.push(tlv(Tlv::USER_MESSAGE_REFERENCE, &[0, 7]));
        sm
    };
    for text in [&texts()[..], &["Hi".into()]].concat() {
        let sm = Sm { validity_period: "000001000000000R".into(), ..uncut(SENDER, HANDSET, &text) };
        acme.expect_delivered(&[acme.submit(&tagged(sm))]);
        if profile.contains("3.3") {
            carrier.send_mo(HANDSET, SHORT_CODE, &text).unwrap();
        } else {
            carrier.deliver(tagged(uncut(HANDSET, SHORT_CODE, &text))).unwrap();
        }
        // Our simulator does not unpack, so the parts are only counted.
        let parts = if text.len() == 2 || profile.contains("payload") { 1 } else { 3 };
        (0..parts).for_each(|_| _ = acme.delivery());
    }
    until("a probe", || {
        to_suppliers.pdus().iter().find(|pdu| word(pdu, 1) == ENQUIRE_LINK).cloned()
    });
    gateway.stop();
}

/// Every refusal that a customer can bring about alone, and the answers to its inquiries.
fn refuse_a_customer(error_body: bool, recording: &Recording) {
    let carrier = Carrier::start();
    let keys = "customers.acme.max_open_groups = 1
                customers.slow = { password = 'pw', rate = 1, max_binds = 1 }";
    let gateway = start(carrier.local_addr(), &format!("error_body = {error_body}"), keys);
    let door = recording.of_server(gateway.address());
    let long = "x".repeat(200);
    let login = |name: &str, password: &str, kind: &str| {
        format!("{name}\0{password}\0{kind}\0\x34\0\0\0").into_bytes()
    };

    let mut slow = Wire::connect(door);
    assert_eq!(slow.ask(BIND_TRANSMITTER, &login("slow", "pw", "")), Status::OK);
    let hi = body(&single("Hi"));
    until("throttling", || (slow.ask(SUBMIT_SM, &hi) == Status::THROTTLED).then_some(()));
    assert_eq!(Wire::connect(door).bind(BIND_RECEIVER), Status::OK);

    let mut acme = Wire::connect(door);
    assert_eq!(acme.ask(SUBMIT_SM, &hi), Status::INVALID_BIND_STATE);
    assert_eq!(acme.bind(BIND_TRANSMITTER), Status::OK);
    assert_eq!(acme.bind(BIND_TRANSCEIVER), Status::ALREADY_BOUND);
    let address = simulator::text::address;
    let with_tlv = |tag, value| Sm { tlvs: vec![tlv(tag, value)], ..single("Hi") };
    for (sm, status) in [
        (Sm { source: address("A name that is too long"), ..single("Hi") }, Status::INVALID_SOURCE),
        (Sm { destination: address(""), ..single("Hi") }, Status::INVALID_DESTINATION),
        (Sm { service_type: long.clone().into(), ..single("Hi") }, Status::INVALID_SERVICE_TYPE),
        (Sm { esm_class: Sm::UDHI, ..single("Hi") }, Status::INVALID_ESM_CLASS),
        (Sm { schedule_delivery_time: "soon".into(), ..single("Hi") }, Status::INVALID_SCHEDULE),
        (Sm { validity_period: "long".into(), ..single("Hi") }, Status::INVALID_EXPIRY),
        (uncut(SENDER, HANDSET, &long.repeat(200)), Status::INVALID_MESSAGE_LENGTH),
        (with_tlv(Tlv::MESSAGE_PAYLOAD, b"Bye"), Status::TLV_NOT_ALLOWED),
        (with_tlv(0x1400, &[0; 2000]), Status::INVALID_TLV_LENGTH),
        (
            Sm { tlvs: sar_part(1, 1, 3, "").tlvs, ..udh_part(1, 1, 2, "Hi") },
            Status::INVALID_TLV_VALUE,
        ),
    ] {
        assert_eq!(acme.ask(SUBMIT_SM, &body(&sm)), status);
    }
    assert_eq!(acme.ask(DATA_SM, &data_body(HANDSET)), Status::OK);
    assert_eq!(acme.ask(DATA_SM, &data_body("")), Status::INVALID_DESTINATION);

    let later = Sm { schedule_delivery_time: "000000010000000R".into(), ..single("Hi") };
    let id = gateway.bind(BindKind::Transmitter).submit(&later);
    let query = |id: &[u8]| [id, &[0; 4]].concat();
    let cancel = |id: &[u8]| [&[0], id, &[0; 7]].concat();
    assert_eq!(acme.ask(QUERY_SM, &query(&id)), Status::OK);
    assert_eq!(acme.ask(CANCEL_SM, &cancel(&id)), Status::OK);
    assert_eq!(acme.ask(QUERY_SM, &query(&id)), Status::OK);
    assert_eq!(acme.ask(QUERY_SM, &query(b"unknown")), Status::INVALID_MESSAGE_ID);
    assert_eq!(acme.ask(CANCEL_SM, &cancel(b"")), Status::CANCEL_FAILED);

    let mut reference = 0;
    until("too many open groups", || {
        reference += 1;
        let part = body(&sar_part(reference, 1, 2, "Hi"));
        (acme.ask(SUBMIT_SM, &part) == Status::QUEUE_FULL).then_some(())
    });
    refuse_commands(&mut acme, &[DELIVER_SM]);
    assert_eq!(acme.ask(SUBMIT_SM, b"\0"), Status::INVALID_COMMAND_LENGTH);
    assert_eq!(acme.ask(UNBIND, b""), Status::OK);

    for (command, login, status) in [
        (BIND_TRANSMITTER, login("slow", "pw", ""), Status::BIND_FAILED),
        (BIND_RECEIVER, login("acme", "wrong", ""), Status::INVALID_PASSWORD),
        (BIND_TRANSCEIVER, login(&long, "", ""), Status::INVALID_SYSTEM_ID),
        (BIND_TRANSCEIVER, login("acme", "", &long), Status::INVALID_SYSTEM_TYPE),
    ] {
        assert_eq!(Wire::connect(door).ask(command, &login), status);
    }
    assert_eq!(slow.read().command, ENQUIRE_LINK, "a bind that holds another's place is probed");
    let mut stranger = Wire::connect(door);
    stranger.0.write_all(&[0, 0, 0, 1].repeat(4)).unwrap();
    assert_eq!(stranger.read().status, Status::INVALID_COMMAND_LENGTH);
}

fn refuse_a_supplier(error_body: bool, recording: &Recording) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = recording.of_callers(listener.local_addr().unwrap());
    let _gateway = start(address, &format!("error_body = {error_body}"), "");
    let mut supplier = Wire::over(until("a connection", || listener.accept().ok()).0);
    let bind = supplier.read();
    supplier.write(bind.command | RESPONSE, bind.sequence, b"\0");
    assert_eq!(supplier.ask(DATA_SM, &data_body(SHORT_CODE)), Status::OK);
    for command in [DELIVER_SM, DATA_SM] {
        assert_eq!(supplier.ask(command, b"\0"), Status::INVALID_COMMAND_LENGTH);
    }
    refuse_commands(&mut supplier, &[&BINDS[..], &[SUBMIT_SM, QUERY_SM, CANCEL_SM]].concat());
    assert_eq!(supplier.ask(UNBIND, b""), Status::OK);
}

/// The commands that no peer may send, and `also` those that this one may not.
fn refuse_commands(peer: &mut Wire, also: &[u32]) {
    for &command in UNSERVED.iter().chain(also) {
        assert_eq!(peer.ask(command, b""), Status::INVALID_COMMAND_ID);
    }
    peer.write(OUTBIND, 1, b"\0\0");
    assert_eq!(peer.read().command, RESPONSE);
    assert_eq!(peer.ask(ENQUIRE_LINK, b""), Status::OK);
}

/// The body of a submit_sm, however wrong its fields are.
fn body(sm: &Sm) -> Vec<u8> {
    let mut body = [
        &sm.service_type[..],
        b"\0\0\0",
        &sm.source.text,
        b"\0\0\0",
        &sm.destination.text,
        &[0, sm.esm_class, 0, 0],
        &sm.schedule_delivery_time,
        b"\0",
        &sm.validity_period,
        &[0, 0, 0, 0, 0, sm.short_message.len() as u8],
        &sm.short_message,
    ]
    .concat();
    for Tlv { tag, value } in &sm.tlvs {
        body.extend([&tag.to_be_bytes(), &(value.len() as u16).to_be_bytes(), &value[..]].concat());
    }
    body
}

fn data_body(to: &str) -> Vec<u8> {
    format!("\0\0\0{HANDSET}\0\0\0{to}\0\0\0\0\x04\x24\0\x02Hi").into()
}

fn word(pdu: &[u8], index: usize) -> u32 {
    u32::from_be_bytes(pdu.as_chunks().0[index])
}

/// The PDUs that the gateway has sent through some relays. No capture rights are needed.
#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<Vec<u8>>>>);

impl Recording {
    fn pdus(&self) -> Vec<Vec<u8>> {
        self.0.lock().unwrap().clone()
    }

    /// An address that leads to `server`, and records what the callers send.
    fn of_callers(&self, server: SocketAddr) -> SocketAddr {
        self.relay(server, |caller, server| (caller, server))
    }

    /// An address that leads to `server`, and records what it sends.
    fn of_server(&self, server: SocketAddr) -> SocketAddr {
        self.relay(server, |caller, server| (server, caller))
    }

    fn relay(
        &self,
        server: SocketAddr,
        gateway_first: fn(TcpStream, TcpStream) -> (TcpStream, TcpStream),
    ) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, recording) = (listener.local_addr().unwrap(), self.clone());
        thread::spawn(move || {
            for caller in listener.incoming().map_while(Result::ok) {
                let Ok(server) = TcpStream::connect(server) else { return };
                let (gateway, peer) = gateway_first(caller, server);
                let (mut from, mut to) = (peer.try_clone().unwrap(), gateway.try_clone().unwrap());
                thread::spawn(move || {
                    (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write))
                });
                let recording = recording.clone();
                thread::spawn(move || recording.copy(gateway, peer));
            }
        });
        address
    }

    /// A PDU that is cut short is recorded as it is, for the check to find.
    fn copy(&self, gateway: TcpStream, mut peer: TcpStream) -> std::io::Result<()> {
        let mut length = [0; 4];
        peer.set_nodelay(true)?;
        while (&gateway).read_exact(&mut length).is_ok() {
            let mut pdu = length.to_vec();
            let rest = u32::from_be_bytes(length).saturating_sub(4);
            let read = (&gateway).take(rest.into()).read_to_end(&mut pdu);
            self.0.lock().unwrap().push(pdu.clone());
            read.and_then(|_| peer.write_all(&pdu))?;
        }
        peer.shutdown(Shutdown::Write)
    }
}

/// What tshark made of one packet.
#[derive(Debug)]
struct Reading {
    command: Vec<u32>,
    status: Vec<u32>,
    tags: Vec<u32>,
    header_elements: Vec<u32>,
    complaints: String,
}

impl Reading {
    /// tshark passes over what it does not take for SMPP, so silence alone proves nothing.
    fn is_sound(&self, pdu: &[u8]) -> bool {
        self.complaints.is_empty()
            && self.command == [word(pdu, 1)]
            && self.status.iter().sum::<u32>() == word(pdu, 2)
    }
}

/// One reading for each PDU.
fn dissect(pdus: &[Vec<u8>]) -> Vec<Reading> {
    let folder = TempDir::new().unwrap();
    let run = |line: &str| {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        Process::spawn(command.args(words).current_dir(&folder)).success()
    };
    let mut dump = String::new();
    for pdu in pdus {
        dump.push_str("\n000000");
        pdu.iter().for_each(|byte| write!(dump, " {byte:02x}").unwrap());
    }
    fs::write(folder.path().join("dump"), dump + "\n").unwrap();
    run("text2pcap -q -T 2775,40000 dump capture");
    let table = run("tshark -n -r capture -d tcp.port==2775,smpp -T fields
        -e smpp.command_id -e smpp.command_status -e smpp.opt_param_tag -e gsm_sms.ie_identifier
        -e _ws.malformed -e _ws.expert.message");
    let numbers = |field: &str| {
        let hex = |it: &str| u32::from_str_radix(it.strip_prefix("0x").expect(it), 16).unwrap();
        field.split_terminator(',').map(hex).collect()
    };
    let readings = Vec::from_iter(table.lines().map(|line| {
        let fields = Vec::from_iter(line.split('\t'));
        let [command, status, tags, header_elements] = [0, 1, 2, 3].map(|at| numbers(fields[at]));
        Reading { command, status, tags, header_elements, complaints: fields[4..].concat() }
    }));
    assert_eq!(readings.len(), pdus.len());
    readings
}
