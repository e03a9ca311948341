//! A marked text and marked secrets go down every path, and are looked for in every output.

mod marks;
mod outputs;
mod paths;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};

use tempfile::TempDir;

use self::marks::*;
use crate::api::client::Http;
use crate::harness::{Carrier, Config, Engine, Gateway, Port};
use crate::webhooks::receiver::Receiver;

#[test]
fn no_output_holds_a_text_or_a_secret() {
    assert_eq!(Run::start(Engine::Embedded, "").leaks(), Leaks::new());
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn on_kafka_no_output_holds_a_text_and_no_topic_a_secret() {
    let keys = format!("kafka.properties.sasl.password = '{SASL}'");
    let mut run = Run::start(Engine::shared_kafka(), &keys);
    // At once, since input is deleted soon after it is read.
    run.read_topics();
    run.await_unmatched_receipt();
    assert_eq!(run.leaks(), Leaks::new());
}

#[test]
fn the_text_is_found_in_events_and_traces_once_it_is_turned_on() {
    let keys = "events = { include_text = true, format = 'json' }";
    let leaks = Run::start(Engine::Embedded, keys).leaks();
    let expected = [
        "GET /api/messages",
        "GET /api/messages/{id}",
        "smsluice events",
        "smsluice trace",
        "topic events",
    ];
    let found = Vec::from_iter(leaks.keys().map(|(place, mark)| (&**place, &**mark)));
    assert_eq!(found, expected.map(|place| (place, TEXT)), "{leaks:#?}");
}

/// What stands around each mark that was found, by place and mark.
type Leaks = BTreeMap<(String, String), String>;

struct Run {
    gateway: Gateway,
    carrier: Carrier,
    /// It fails every request.
    webhook: Receiver,
    /// Nothing listens at it.
    closed: Port,
    bills: TempDir,
    seen: Vec<Output>,
}

struct Output {
    place: String,
    /// It is a private topic, or goes only to whoever sent the text.
    may_hold_text: bool,
    text: String,
}

impl Run {
    /// Starts a node that logs all that it can, and takes every path.
    fn start(engine: Engine, extra: &str) -> Self {
        let (carrier, webhook) = (Carrier::start(), Receiver::start());
        let (closed, bills) = (Port::reserve(), TempDir::new().unwrap());
        carrier.adjust(|behaviour| behaviour.password = Some(SUPPLIER.into()));
        webhook.answer(500);
        let (smsc, nowhere) = (carrier.local_addr(), closed.address);
        let (hook, signing, folder) = (webhook.address, base64(SIGNING), bills.path());
        let keys = format!(
            "[alerts]
             webhook_url = 'http://{nowhere}/{URL}'
             webhook_secrets = ['whsec_{signing}']
             [customers.acme]
             password = '{CUSTOMER}'
             tokens = ['{TOKEN}']
             numbers = ['70123']
             opt_out = true
             currency = 'EUR'
             prices = {{ '+44' = 0.03 }}
             [customers.acme.webhook]
             receipt_url = 'http://ann:{URL}@{nowhere}/{URL}?key={URL}'
             secrets = ['whsec_{signing}']
             allowed_networks = ['127.0.0.1']
             [customers.globex]
             password = '{CUSTOMER}'
             numbers = ['70124']
             webhook.style = 'kannel'
             webhook.mo_url = 'http://{hook}/{URL}?text=%a'
             [suppliers.carrier]
             password = '{SUPPLIER}'
             [suppliers.former]
             address = '{smsc}'
             system_id = 'sluice'
             password = '{OUTDATED}'
             [exports.bills]
             folder = {folder:?}
             interval = '50ms'
             [exports.remote]
             folder = 'sftp://ann@{nowhere}/in'
             interval = '50ms'
             sftp.password = '{SFTP}'"
        );
        let mut gateway = Gateway::start(Config::new(engine, smsc).with(&keys).with(extra));
        gateway.stop();
        let first_log = gateway.process().stderr();
        gateway.launch_with(&["--log-level", "trace"]);
        gateway.await_status("/readyz", 200);

        let mut run = Self { gateway, carrier, webhook, closed, bills, seen: Vec::new() };
        run.saw("the log", first_log);
        run.take_every_path();
        run
    }

    fn leaks(mut self) -> Leaks {
        let mut secrets = Vec::from(SECRETS.map(String::from));
        secrets.extend(["admin-token", "read-only-token"].map(|file| self.token(file)));
        // The cluster's key, which is 5a repeated.
        secrets.push("Z".repeat(32));
        self.read_every_output();

        let mut leaks = Leaks::new();
        let texts = [TEXT, OWN_URL].map(|mark| (mark, true));
        for (mark, is_text) in secrets.iter().map(|mark| (&**mark, false)).chain(texts) {
            let spellings = Spellings::of(mark);
            for output in self.seen.iter().filter(|output| !(is_text && output.may_hold_text)) {
                let found = spellings.find(&output.text);
                leaks.extend(found.map(|around| ((output.place.clone(), mark.into()), around)));
            }
        }
        leaks
    }

    fn saw(&mut self, place: &str, bytes: impl AsRef<[u8]>) {
        self.note(place, false, bytes.as_ref());
    }

    fn note(&mut self, place: &str, may_hold_text: bool, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes).to_ascii_lowercase();
        match self.seen.iter_mut().find(|output| output.place == place) {
            Some(output) => output.text += &text,
            None => self.seen.push(Output { place: place.into(), may_hold_text, text }),
        }
    }

    /// Runs a command, however it ends.
    fn command(&mut self, arguments: &[&str]) {
        let mut command = self.gateway.command(arguments);
        assert_ne!(command.exit_code(), Some(2), "{}", command.stderr());
        self.saw(&format!("smsluice {}", arguments[0]), command.stdout() + &command.stderr());
    }

    fn token(&self, file: &str) -> String {
        fs::read_to_string(self.gateway.data_dir().join(file)).unwrap().trim().into()
    }

    fn admin(&self) -> Http {
        Http::at(self.gateway.process().listener("admin"), &self.token("admin-token"))
    }
}

/// The status, and the whole reply. `line` is a method and a target.
fn fetch(http: &Http, line: &str, body: &str) -> (u16, String) {
    let (method, target) = line.split_once(' ').unwrap();
    let kind = if body.starts_with('{') { "json" } else { "x-www-form-urlencoded" };
    let head = format!("Content-Type: application/{kind}\r\nContent-Length: {}", body.len());
    let (mut stream, mut reply) = (http.with(&head).begin(method, target), Vec::new());
    stream.write_all(body.as_bytes()).unwrap();
    stream.read_to_end(&mut reply).unwrap();
    let reply = String::from_utf8_lossy(&reply).into_owned();
    (reply[9..12].parse().unwrap(), reply)
}
