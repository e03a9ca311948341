use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use tempfile::TempDir;
use tokio::io::{AsyncWriteExt, duplex, split};

use super::*;

struct Pem {
    certificate: String,
    key: String,
}

impl Pem {
    fn new(params: CertificateParams, issuer: Option<&Authority>) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = match issuer {
            Some(issuer) => params.signed_by(&key, &issuer.0),
            None => params.self_signed(&key),
        };
        Self { certificate: certificate.unwrap().pem(), key: key.serialize_pem() }
    }

    fn identity(&self) -> Identity {
        Identity::from_pem(self.certificate.as_bytes(), self.key.as_bytes()).unwrap()
    }

    fn pin(&self) -> Trust {
        Trust::Pinned(vec![self.identity().fingerprint()])
    }
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        Self(CertifiedIssuer::self_signed(authority(), KeyPair::generate().unwrap()).unwrap())
    }

    fn trust(&self) -> Trust {
        Trust::Authorities(Authorities::from_pem(self.0.pem().as_bytes()).unwrap())
    }
}

fn named(name: &str) -> CertificateParams {
    CertificateParams::new([name.into()]).unwrap()
}

fn authority() -> CertificateParams {
    let mut params = named("ca.test");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn of_2020(name: &str) -> CertificateParams {
    let mut params = named(name);
    (params.not_before, params.not_after) = (date_time_ymd(2020, 1, 1), date_time_ymd(2021, 1, 1));
    params
}

struct Server(Acceptor, TempDir);

impl Server {
    fn new(pem: &Pem) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("both.pem");
        fs::write(&file, pem.certificate.clone() + &pem.key).unwrap();
        Self(Acceptor::open(file.clone(), file).unwrap(), folder)
    }

    fn reload(&self, certificate: &str, key: &str) {
        fs::write(self.1.path().join("both.pem"), [certificate, key].concat()).unwrap();
        self.0.reload();
    }

    /// Returns the chain that the server saw, or the client's complaint.
    async fn meet(&self, client: &Connector, host: &str) -> io::Result<Vec<Certificate<'static>>> {
        let (near, far) = duplex(1 << 16);
        let (reader, writer) = split(far);
        let (connected, accepted) =
            tokio::join!(client.connect(host, near), self.0.accept(reader, writer, true));
        connected.and(accepted).map(|(_, chain)| chain)
    }

    async fn complaint(&self, client: &Connector, host: &str) -> String {
        self.meet(client, host).await.unwrap_err().to_string()
    }
}

fn trusting(trust: Trust) -> Connector {
    Connector { trust: Some(trust), ..Connector::default() }
}

#[tokio::test]
async fn a_server_needs_the_right_issuer_name_and_dates() {
    let ca = Authority::new();
    let (server, client) =
        (Server::new(&Pem::new(named("a.test"), Some(&ca))), trusting(ca.trust()));
    server.meet(&client, "a.test").await.unwrap();
    assert!(server.complaint(&client, "[::1]").await.contains("not valid for name"));
    let renamed = Connector { server_name: "a.test".try_into().ok(), ..client.clone() };
    server.meet(&renamed, "[::1]").await.unwrap();

    let other = trusting(Authority::new().trust());
    assert!(server.complaint(&other, "a.test").await.contains("no trusted authority"));
    assert!(server.complaint(&Connector::default(), "a.test").await.contains("tls.ca"));
    let old = Server::new(&Pem::new(of_2020("a.test"), Some(&ca)));
    assert!(old.complaint(&client, "a.test").await.contains("expired"));
}

#[tokio::test]
async fn a_self_signed_server_is_believed_by_the_fingerprint_that_the_refusal_shows() {
    let pem = Pem::new(authority(), None);
    let (server, shown) = (Server::new(&pem), pem.identity().fingerprint().to_string());
    for trust in [Authority::new().trust(), Pem::new(authority(), None).pin()] {
        assert!(server.complaint(&trusting(trust), "a.test").await.contains(&shown));
    }
    let pasted = format!("sha256 Fingerprint={shown}");
    for text in [pasted, shown.to_lowercase().replace(':', "")] {
        server.meet(&trusting(Trust::Pinned(vec![text.parse().unwrap()])), "b.test").await.unwrap();
    }
}

#[tokio::test]
async fn a_self_signed_peer_may_be_its_own_authority_but_needs_its_name_and_dates() {
    let own =
        |pem: &Pem| Trust::Authorities(Authorities::from_pem(pem.certificate.as_ref()).unwrap());
    let pem = Pem::new(authority(), None);
    let client = Connector { identity: Some(pem.identity()), ..trusting(own(&pem)) };
    let chain = Server::new(&pem).meet(&client, "ca.test").await.unwrap();
    assert_eq!(own(&pem).check_client(&chain, None), Ok(()));
    assert!(Server::new(&pem).complaint(&client, "b.test").await.contains("not valid for name"));

    let mut old = of_2020("ca.test");
    old.is_ca = authority().is_ca;
    let old = Pem::new(old, None);
    assert!(Server::new(&old).complaint(&trusting(own(&old)), "ca.test").await.contains("expired"));
}

#[tokio::test]
async fn a_clients_certificate_is_judged_after_the_handshake() {
    let (ca, ours) = (Authority::new(), Pem::new(named("a.test"), None));
    let (server, theirs) = (Server::new(&ours), Pem::new(named("acme.test"), Some(&ca)));
    let client = Connector { identity: Some(theirs.identity()), ..trusting(ours.pin()) };
    let chain = server.meet(&client, "a.test").await.unwrap();
    let [acme, globex] = ["acme.test", "globex.test"].map(|name| name.try_into().unwrap());

    assert_eq!(theirs.pin().check_client(&chain, None), Ok(()));
    assert_eq!(ca.trust().check_client(&chain, Some(&acme)), Ok(()));
    assert!(ca.trust().check_client(&chain, Some(&globex)).is_err());
    assert!(ours.pin().check_client(&chain, None).is_err());
    assert!(Authority::new().trust().check_client(&chain, None).is_err());
    let none = server.meet(&trusting(ours.pin()), "a.test").await.unwrap();
    assert_eq!(ca.trust().check_client(&none, None), Err(Distrust::Absent));
}

#[tokio::test]
async fn a_copy_of_a_certificate_is_no_use_without_its_key() {
    let [ours, theirs, thief] = [(); 3].map(|()| Pem::new(named("a.test"), None));
    let identity = Some(theirs.identity().with_key_of(&thief.identity()));
    let client = Connector { identity, ..trusting(ours.pin()) };
    assert!(Server::new(&ours).complaint(&client, "a.test").await.contains("BadSignature"));
}

#[tokio::test]
async fn a_reload_serves_a_good_new_certificate_and_keeps_the_old_for_a_bad_one() {
    let [old, new] = [(); 2].map(|()| Pem::new(named("a.test"), None));
    let server = Server::new(&old);
    server.reload(&new.certificate, &old.key);
    server.meet(&trusting(old.pin()), "a.test").await.unwrap();
    server.reload(&new.certificate, &new.key);
    server.meet(&trusting(new.pin()), "a.test").await.unwrap();
}

#[tokio::test]
async fn a_handshake_that_only_grows_is_cut_off() {
    let server = Server::new(&Pem::new(named("a.test"), None));
    let (mut near, far) = duplex(1 << 17);
    let record = [&[22, 3, 1, 0x3F, 0, 1, 0, 0xFF, 0][..], &[0; 0x3F00 - 4]].concat();
    near.write_all(&record.repeat(4)).await.unwrap();
    let (reader, writer) = split(far);
    let error = server.0.accept(reader, writer, false).await.err().unwrap();
    assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
}

#[test]
fn each_fault_is_blamed_on_its_file() {
    let [Pem { certificate, key }, other] = [(); 2].map(|()| Pem::new(named("a.test"), None));
    let junk = |label| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    for (certificate, key, expected) in [
        (&key[..], &key[..], "Certificate(\"holds no PEM certificate"),
        (&certificate[..200], &key, "Certificate(\"is damaged"),
        (&junk("CERTIFICATE"), &key, "Certificate(\"is no well-formed"),
        (&certificate, &certificate, "Key(\"holds no whole PEM private key"),
        (&certificate, &junk("ENCRYPTED PRIVATE KEY"), "Key(\"has a passphrase"),
        (&certificate, &junk("PRIVATE KEY"), "Key(\"must be RSA"),
        (&certificate, &other.key, "Key(\"is not the key of the certificate"),
    ] {
        let fault = Identity::from_pem(certificate.as_bytes(), key.as_bytes()).unwrap_err();
        assert!(format!("{fault:?}").starts_with(expected), "{fault:?}");
    }
}

#[test]
fn dates_that_are_wrong_or_nearly_so_earn_a_warning() {
    let identity = Pem::new(of_2020("a.test"), None).identity();
    let on_day =
        |day: u64| identity.warning(UNIX_EPOCH + Duration::from_hours(24 * (18_261 + day)));
    assert_eq!(on_day(0).unwrap(), "is not valid until 2020-01-01T00:00:00Z; check the clock");
    assert_eq!(on_day(100), None);
    assert_eq!(on_day(365).unwrap(), "expires at 2021-01-01T00:00:00Z; renew it");
    assert_eq!(on_day(400).unwrap(), "expired at 2021-01-01T00:00:00Z; renew it");
}
