//! TLS on both sides, and who may connect from where.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use rustix::process::{Signal, kill_process};
use smpp::{BindKind, Status};
use tempfile::TempDir;
use tls::{Acceptor, Connector, Identity, Trust};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::harness::wire::{self, Wire};
use crate::harness::{
    Carrier, Client, Config, Engine, Gateway, Port, single, start, start_without_supplier, until,
    wait,
};

/// A self-signed certificate for `localhost` and its key, in one file.
struct Pem(PathBuf, #[expect(dead_code)] TempDir);

impl Pem {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let pem = Self(folder.path().join("both.pem"), folder);
        pem.renew();
        pem
    }

    fn renew(&self) {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        fs::write(&self.0, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    }

    fn identity(&self) -> Identity {
        let text = fs::read(&self.0).unwrap();
        Identity::from_pem(&text, &text).unwrap()
    }

    fn pin(&self) -> Trust {
        Trust::Pinned(vec![self.identity().fingerprint()])
    }

    fn keys(&self) -> String {
        format!("certificate = {0:?}, key = {0:?}", self.0)
    }
}

/// Binds as acme through a proxy that speaks for `source`.
fn bind(port: &Port, source: &str, client: &Connector) -> std::io::Result<Status> {
    wait("a bind over TLS", async {
        let mut stream = TcpStream::connect(port.address).await?;
        stream.write_all(format!("PROXY TCP4 {source} 127.0.0.1 4000 3550\r\n").as_bytes()).await?;
        let mut stream = client.connect("localhost", stream).await?;
        stream.write_all(&wire::bind_pdu(wire::BIND_TRANSMITTER)).await?;
        stream.flush().await?;
        stream.read_u64().await?;
        stream.read_u32().await.map(Status)
    })
}

fn await_log(gateway: &Gateway, text: &str) {
    until(text, || gateway.process().stderr().contains(text).then_some(()));
}

#[test]
fn a_customer_needs_its_address_and_certificate_and_ours_is_renewed_without_a_restart() {
    let ([ours, acmes, strangers], port) = ([(); 3].map(|()| Pem::new()), Port::reserve());
    let keys = format!(
        "smpp = {{ trusted_proxies = ['127.0.0.1'], tls = {{ listen = '{}', {} }} }}
         customers.acme = {{ allowed_addresses = ['127.0.0.0/29'], tls.fingerprints = ['{}'] }}",
        port.address,
        ours.keys(),
        acmes.identity().fingerprint(),
    );
    let (_carrier, gateway) = start(Engine::Embedded, &keys);
    let client = |shows: Option<&Pem>| Connector {
        trust: Some(ours.pin()),
        identity: shows.map(Pem::identity),
        server_name: None,
    };
    let (acme, refused) = (client(Some(&acmes)), Status::INVALID_PASSWORD);
    assert_eq!(bind(&port, "127.0.0.7", &acme).unwrap(), Status::OK);
    assert_eq!(bind(&port, "127.0.0.8", &acme).unwrap(), refused);
    assert_eq!(bind(&port, "127.0.0.7", &client(Some(&strangers))).unwrap(), refused);
    assert_eq!(bind(&port, "127.0.0.7", &client(None)).unwrap(), refused);
    assert_eq!(Wire::connect(gateway.address()).bind(wire::BIND_TRANSMITTER), refused);
    await_log(&gateway, "it must use TLS");

    let hang_up = || kill_process(gateway.process().pid(), Signal::HUP).unwrap();
    fs::write(&ours.0, "half a file").unwrap();
    assert!(gateway.command(&["check"]).failure().contains("smpp.tls.certificate: holds no PEM"));
    hang_up();
    await_log(&gateway, "keeping the old certificate");
    assert_eq!(bind(&port, "127.0.0.7", &acme).unwrap(), Status::OK);
    ours.renew();
    hang_up();
    await_log(&gateway, "now serving the certificate");
    assert!(bind(&port, "127.0.0.7", &acme).is_err());
    assert_eq!(bind(&port, "127.0.0.7", &client(Some(&acmes))).unwrap(), Status::OK);
}

type Visit = (SocketAddr, Vec<tls::Certificate<'static>>);

/// Puts TLS in front of a plain port, and tells of each client that completes a handshake.
fn terminate(pem: &Pem, behind: SocketAddr) -> (u16, mpsc::Receiver<Visit>) {
    let acceptor = Acceptor::open(pem.0.clone(), pem.0.clone()).unwrap();
    let (tell, visits) = mpsc::channel(16);
    wait("a TLS port", async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, from)) = listener.accept().await {
                let (reader, writer) = stream.into_split();
                let Ok((mut near, chain)) = acceptor.accept(reader, writer, true).await else {
                    continue;
                };
                let mut far = TcpStream::connect(behind).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
                tell.send((from, chain)).await.ok();
            }
        });
        (port, visits)
    })
}

#[test]
#[cfg(target_os = "linux")]
fn a_link_passes_over_a_dead_host_and_an_impostor_and_shows_its_certificate_and_source_address() {
    let [ours, theirs, impostors] = [(); 3].map(|()| Pem::new());
    let (carrier, dead) = (Carrier::start(), Port::reserve());
    let (impostor, mut fooled) = terminate(&impostors, carrier.local_addr());
    let (real, mut visits) = terminate(&theirs, carrier.local_addr());
    let gateway = Gateway::start(Config::new(Engine::Embedded, dead.address).with(&format!(
        "[suppliers.carrier]
         fallback_addresses = ['127.0.0.1:{impostor}', 'localhost:{real}']
         source_address = '127.0.0.9'
         tls = {{ ca = {:?}, {} }}",
        theirs.0,
        ours.keys()
    )));
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send_many(500));

    let (from, chain) = wait("a visit", visits.recv()).unwrap();
    assert_eq!(from.ip().to_string(), "127.0.0.9");
    assert_eq!(ours.pin().check_client(&chain, None), Ok(()));
    assert!(fooled.try_recv().is_err());
    await_log(&gateway, &impostors.identity().fingerprint().to_string());
}

#[test]
fn connections_that_have_not_bound_take_no_customers_place() {
    let (_carrier, gateway) = start(Engine::Embedded, "smpp.max_connections = 1");
    let [mut first, mut second, mut third] = [(); 3].map(|()| Wire::connect(gateway.address()));
    assert_eq!(third.bind(wire::BIND_TRANSMITTER), Status::OK);
    assert_eq!(second.bind(wire::BIND_TRANSMITTER), Status::BIND_FAILED);
    assert_eq!(first.ask(wire::ENQUIRE_LINK, b""), Status::OK);
    await_log(&gateway, "this node already has max_connections");
}

#[test]
fn a_password_in_place_of_the_name_is_not_logged() {
    let (_carrier, gateway) = start(Engine::Embedded, "customers.globex.password = 'mix3d-up'");
    for name in ["mix3d-up", "glboex"] {
        assert!(Client::bind(gateway.address(), BindKind::Transmitter, name, "globex").is_err());
    }
    await_log(&gateway, "glboex");
    assert!(!gateway.process().stderr().contains("mix3d-up"));
}

#[test]
fn a_full_backlog_refuses_new_messages_until_it_has_room() {
    let (port, gateway) =
        start_without_supplier(Engine::Embedded, "customers.acme.max_backlog = 3");
    let acme = gateway.transceiver();
    acme.send_many(3);
    let refusal = until("a refusal", || acme.try_submit(&single("more")).err());
    assert_eq!(refusal, Status::QUEUE_FULL);
    let _carrier = Carrier::on(&port);
    until("room", || acme.try_submit(&single("more")).ok());
}

#[test]
#[ignore = "waits out a deadline of 10 s: run scripts/test-all"]
fn a_handshake_that_stalls_is_given_up_on_either_side() {
    let (pem, port) = (Pem::new(), Port::reserve());
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Config::new(Engine::Embedded, silent.local_addr().unwrap());
    let gateway = Gateway::start(config.with(&format!(
        "smpp.tls = {{ listen = '{}', {} }}\nsuppliers.carrier.tls.ca = {:?}",
        port.address,
        pem.keys(),
        pem.0
    )));
    Wire::connect(port.address).expect_closed();
    await_log(&gateway, &format!("cannot connect to {}: timed out", silent.local_addr().unwrap()));
}
