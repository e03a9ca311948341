//! Clients that were written for Kannel or Jasmin.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use smpp::Status;

use crate::api::client::{ACME, Http, tokens};
use crate::harness::{
    Carrier, Engine, Gateway, HANDSET, PASSWORD, PATIENCE, Process, start, until,
};

const SENDSMS: &str = "/cgi-bin/sendsms?username=acme&password=s3cret&from=Acme";
const SEND: &str = "/send?username=acme&password=s3cret&from=Acme";
const ACCEPTED: &str = "202 0: Accepted for delivery";

/// `webhook` has more keys for the customer's table of that name.
fn start_with(webhook: &str) -> (Carrier, Gateway) {
    let keys = format!(
        "[customers.acme]
         numbers = ['70123']
         [customers.acme.webhook]
         allowed_networks = ['127.0.0.1/32']
         {webhook}"
    );
    start(Engine::Embedded, &keys)
}

/// Returns the status and the body. `more` ends the head, and may go on with a body.
fn request(gateway: &Gateway, method: &str, target: &str, more: &str) -> String {
    let mut stream = TcpStream::connect(gateway.process().listener("HTTP")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "{method} {target} HTTP/1.0\r\n{more}").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    format!("{} {}", &response[9..12], response.split_once("\r\n\r\n").unwrap().1)
}

fn get(gateway: &Gateway, target: &str) -> String {
    request(gateway, "GET", target, "\r\n")
}

fn post(gateway: &Gateway, target: &str, headers: &str, body: &str) -> String {
    let more = format!("{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    request(gateway, "POST", target, &more)
}

fn escaped(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

/// The customer's own server.
struct Application(TcpListener);

impl Application {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.0.local_addr().unwrap())
    }

    /// Answers the next call, and returns its method, target and body.
    #[track_caller]
    fn answer(&self, words: &str) -> String {
        let (mut stream, _) = until("a callback", || self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let length =
            |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
        let mut body = String::new();
        reader.take(head.iter().find_map(length).unwrap_or(0)).read_to_string(&mut body).unwrap();
        let answer = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{words}", words.len());
        stream.write_all(answer.as_bytes()).unwrap();
        head[0].replace(" HTTP/1.1", if body.is_empty() { "" } else { " " }) + &body
    }
}

#[test]
fn kannels_client_sends_and_hears_of_each_event_and_of_mos() {
    let app = Application::start();
    let get_url = app.url("/mo?from=%p&to=%P&word=%k&rest=%r");
    let (carrier, gateway) = start_with(&format!("style = 'kannel'\nmo_url = '{get_url}'"));
    let dlr = format!("dlr-mask=31&dlr-url={}", escaped(&app.url("/dlr?id=7&event=%d&to=%p&k=%k")));
    let text = "Спасибо, всё получил 🙂 ".repeat(7);
    let send = format!("{SENDSMS}&to=+{HANDSET}&{dlr}&text={}", escaped(&text));

    carrier.hold_receipts();
    assert_eq!(get(&gateway, &send), ACCEPTED);
    assert_eq!(app.answer(""), format!("GET /dlr?id=7&event=8&to={HANDSET}&k=ACK%2F"));
    assert_eq!(carrier.text(), text);
    carrier.release();
    let id = carrier.submits()[0].outcome.unwrap();
    assert_eq!(app.answer(""), format!("GET /dlr?id=7&event=1&to={HANDSET}&k=id%3A{id}"));

    carrier.script([Status::INVALID_DESTINATION]);
    let headers = format!("X-Kannel-To: {HANDSET}\r\nContent-Type: text/plain");
    assert_eq!(post(&gateway, &format!("{SENDSMS}&{dlr}"), &headers, "Hi"), ACCEPTED);
    let refusal = format!("event=16&to={HANDSET}&k=NACK%2F0x0000000b%2FESME_RINVDSTADR");
    assert_eq!(app.answer(""), format!("GET /dlr?id=7&{refusal}"));

    carrier.send_mo(HANDSET, "70123", "Vote я & you").unwrap();
    let mo = format!("GET /mo?from={HANDSET}&to=70123&word=Vote&rest=%D1%8F+%26+you");
    assert_eq!(app.answer("Thanks"), mo);
    gateway.await_events(3, "ended");
    assert_eq!(carrier.submits().len(), 4);
}

#[test]
fn parts_that_a_kannel_client_cut_are_joined_and_each_is_reported() {
    let (app, (carrier, gateway)) = (Application::start(), start_with(""));
    for (index, text) in [(3, "three"), (1, "one+"), (2, "two+")] {
        // The first asks for nothing.
        let dlr =
            format!("dlr-mask={}&dlr-url={}", u8::from(index > 1), app.url(&format!("/{index}")));
        let part = format!("to={HANDSET}&coding=0&udh=%05%00%03%2A%03%0{index}&text={text}");
        assert_eq!(get(&gateway, &format!("{SENDSMS}&{part}&{dlr}")), ACCEPTED);
    }
    assert_eq!([app.answer(""), app.answer("")], ["GET /2", "GET /3"]);
    assert_eq!(carrier.text(), "one two three");
    assert_eq!(gateway.event("accepted")["parts"], 3);
}

#[test]
fn jasmins_client_sends_and_is_called_until_it_acknowledges() {
    let app = Application::start();
    let (carrier, gateway) =
        start_with(&format!("style = 'jasmin_get'\nmo_url = '{}'", app.url("/mo")));
    assert_eq!(get(&gateway, "/ping"), "200 Jasmin/PONG");
    carrier.hold_receipts();
    let message = json!({
        "username": "acme", "password": PASSWORD, "to": HANDSET, "content": "Hi 🙂",
        "dlr-url": app.url("/dlr"), "dlr-level": 3,
    });
    let reply = post(&gateway, "/send", "Content-Type: application/json", &message.to_string());
    let id = reply.strip_prefix("200 Success \"").unwrap().strip_suffix('"').unwrap();
    assert_eq!((id.len(), &id[13..15]), (36, "-4"));

    let taken = format!("POST /dlr id={id}&level=1&message_status=ESME_ROK&connector=carrier");
    assert_eq!([app.answer("OK"), app.answer("ACK/Jasmin")], [&*taken; 2]);
    assert_eq!(carrier.text(), "Hi 🙂");
    carrier.release();
    let receipt = app.answer("ACK/Jasmin");
    assert!(receipt.starts_with(&format!("POST /dlr id={id}&level=2&message_status=DELIVRD&")));
    assert_eq!(gateway.event("ended")["message_id"], id.replace('-', ""));

    carrier.send_mo(HANDSET, "70123", "Yes").unwrap();
    let mo = app.answer("ACK/Jasmin");
    let fields =
        format!("&from={HANDSET}&to=70123&origin-connector=carrier&content=Yes&binary=596573");
    assert!(mo.starts_with("GET /mo?id=") && mo.contains(&fields), "{mo}");
}

#[test]
fn a_jasmin_id_is_read_and_cancelled_with_its_dashes() {
    let (_carrier, gateway) = start(Engine::Embedded, &tokens());
    let reply = get(&gateway, &format!("{SEND}&to={HANDSET}&content=a&sdt=000001000000000R"));
    let id = reply.split('"').nth(1).unwrap();
    let (api, path) = (Http::to(&gateway, ACME), format!("/v1/messages/{id}"));
    until("the cancel", || {
        (api.request("POST", &format!("{path}/cancel"), "").status == 204).then_some(())
    });
    assert_eq!(api.ending(&path)["id"], id.replace('-', ""));
    assert_eq!(gateway.event("ended")["cause"], "cancelled");
}

#[test]
fn refusals_send_nothing_and_no_password_is_logged_or_echoed() {
    let (carrier, mut gateway) = start(
        Engine::Embedded,
        "routes = [{ prefixes = ['44'], suppliers = ['carrier'] }]
         customers.far = { password = 's3cret', allowed_addresses = ['127.0.0.2'] }",
    );
    gateway.stop();
    gateway.launch_with(&["--log-level", "trace"]);
    gateway.await_status("/readyz", 200);
    let kannel = |query| format!("/cgi-bin/sendsms?{query}");
    let jasmin = |query| format!("{SEND}&content=a&{query}");
    let stranger = "403 Authorization failed for sendsms";
    for (target, expected) in [
        (kannel("user=acme&pass=s3cret2&to=447700900123"), stranger),
        (kannel("user=far&pass=s3cret&to=447700900123"), stranger),
        (kannel("user=acme&pass=s3cret"), "400 Missing receiver number, rejected"),
        (format!("{SENDSMS}&to={HANDSET}+33612345678"), "403 Not routable. Do not try again."),
        (
            format!("{SENDSMS}&to={HANDSET}&deferred=2&validity=1"),
            "400 Validity field misformed, rejected",
        ),
        (
            SEND.replace("s3cret", "s3&cret"),
            r#"403 Error "Authentication failure for username:acme""#,
        ),
        (jasmin(""), r#"400 Error "Mandatory argument [to] is not found.""#),
        (jasmin("to=33612345678"), r#"412 Error "No route found""#),
        (
            jasmin("to=447700900123&sdt=s3cret"),
            r#"400 Error "Argument [sdt] has an invalid value: [*].""#,
        ),
    ] {
        assert_eq!(get(&gateway, &target), expected);
    }
    let sound = format!("{SENDSMS}&to={HANDSET}&text=a");
    assert_eq!(request(&gateway, "HEAD", &sound, "\r\n"), "405 ");
    assert!(!request(&gateway, "GET", &sound, "a broken header\r\n\r\n").contains(PASSWORD));
    assert_eq!(get(&gateway, &sound), ACCEPTED);
    gateway.event("ended");
    gateway.stop();
    assert_eq!(carrier.texts(), ["a"]);
    let log = gateway.process().stdout() + &gateway.process().stderr();
    assert!(log.contains("the password is wrong") && !log.contains("cret"), "{log}");
}

/// Runs a script from tests/peers on the libraries of tests/peers/migrating.txt.
fn client(script: &str, gateway: &Gateway, arguments: &[&str]) -> Value {
    let (root, mut command) = (Path::new(env!("CARGO_MANIFEST_DIR")), Command::new("python3"));
    command.env("PYTHONPATH", root.join(".cache/peers/migrating")).env("PYTHONUTF8", "1");
    command.env("no_proxy", "127.0.0.1").arg(root.join("tests/peers").join(script));
    command.args([&gateway.process().listener("HTTP").to_string(), "acme", PASSWORD]);
    serde_json::from_str(&Process::spawn(command.args(arguments)).success()).unwrap()
}

#[test]
#[ignore = "needs RapidSMS: run scripts/test-all"]
fn rapidsms_sends_to_two_handsets_and_stores_their_reports() {
    let (carrier, gateway) = start_with("");
    let (text, other) = ("Grüße, 世界 🙂", "447700900999");
    let reports = client("kannel_client.py", &gateway, &[text, HANDSET, other]);
    let expected = [(HANDSET, 1), (HANDSET, 8), (other, 1), (other, 8)];
    assert_eq!(reports, json!(expected.map(|(to, status)| ("order-7", to, status))));
    assert_eq!(carrier.texts(), [text; 2]);
}

#[test]
#[ignore = "needs Jasmin's REST service: run scripts/test-all"]
fn jasmins_rest_service_sends_through_us() {
    let (app, (carrier, gateway)) = (Application::start(), start_with(""));
    let text = "Grüße, 世界 🙂 ".repeat(30);
    let message = json!({
        "to": HANDSET, "content": text, "validity_period": 10,
        "dlr_url": app.url("/"), "dlr_level": 2, "dlr_method": "GET",
    });
    let answers = client("jasmin_client.py", &gateway, &[&message.to_string()]);
    assert_eq!(answers[0]["data"], "Jasmin/PONG");
    // It strips the closing quote from every answer.
    let id = answers[1]["data"].as_str().unwrap().strip_prefix("Success \"").unwrap();
    let receipt = app.answer("ACK/Jasmin");
    assert!(receipt.starts_with(&format!("GET /?id={id}&level=2&message_status=DELIVRD&")));
    assert_eq!(carrier.text(), text);
}
