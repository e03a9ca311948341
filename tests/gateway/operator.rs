//! The admin API as the console and a remote command line use it.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::{Value, json};
use smpp::BindKind;
use tempfile::TempDir;

use crate::harness::{
    Carrier, Client, Config, Engine, Gateway, PASSWORD, PATIENCE, smsluice, start,
    start_without_supplier, until,
};
use crate::roles::Member;

on_both_engines!(an_edit_keeps_masked_secrets_and_every_change_is_audited);

#[derive(Clone)]
struct Operator {
    address: SocketAddr,
    headers: String,
}

impl Operator {
    fn with(address: SocketAddr, token: &str) -> Self {
        Self { address, headers: format!("Authorization: Bearer {}\r\n", token.trim()) }
    }

    fn of(gateway: &Gateway, token_file: &str) -> Self {
        let token = fs::read_to_string(gateway.data_dir().join(token_file)).unwrap();
        Self::with(gateway.process().listener("admin"), &token)
    }

    fn and(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..*self }
    }

    /// The whole reply.
    fn ask(&self, line: &str, body: &str) -> String {
        let Self { address, headers } = self;
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = match headers.contains("Content-Length") {
            true => String::new(),
            false => format!("Content-Length: {}\r\n", body.len()),
        };
        let request = format!(
            "{line} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\
             Content-Type: application/json\r\n{length}{headers}\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    #[track_caller]
    fn expect(&self, status: u16, line: &str, body: &str) -> Value {
        let reply = self.ask(line, body);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status} ")), "{reply}");
        assert_eq!(reply.contains("content-type: application/problem+json"), status >= 400);
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).expect(&reply)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), "")
    }

    #[track_caller]
    fn post(&self, status: u16, path: &str, body: Value) -> Value {
        self.expect(status, &format!("POST {path}"), &body.to_string())
    }

    /// The first customer or supplier, once it is as expected.
    #[track_caller]
    fn await_first(&self, kind: &str, is_met: impl Fn(&Value) -> bool) -> Value {
        until(kind, || Some(self.get(&format!("/api/{kind}"))[kind][0].take()).filter(&is_met))
    }
}

#[test]
fn every_operation_needs_its_role_and_a_replaced_token_stops_working() {
    let (_port, mut gateway) = start_without_supplier(Engine::Embedded, "");
    let [admin, reader] = ["admin-token", "read-only-token"].map(|it| Operator::of(&gateway, it));
    let stranger = Operator::with(admin.address, "sluice_admin_0");
    assert_eq!(reader.get("/api/whoami")["role"], "read_only");
    for (path, methods) in reader.get("/api/openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let line = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            stranger.expect(401, &line, "");
            let foreign = admin.and("Origin: http://other.test").expect(403, &line, "");
            assert_eq!(foreign["code"], "cross_site");
            if operation["x-role"] == "admin" {
                assert_eq!(reader.expect(403, &line, "")["code"], "read_only");
            }
        }
    }
    assert_eq!(admin.get("/api/audit")["entries"].as_array().unwrap().len(), 1);
    admin.expect(400, "POST /api/queues/pause", "{");
    admin.expect(404, "GET /api/nothing", "");
    admin.and("Content-Length: 999999999").expect(413, "POST /api/catalogue", "");
    for line in ["GET /", "GET /api/status"] {
        let reply = stranger.ask(line, "");
        assert!(reply.contains("content-security-policy: default-src 'none'"), "{reply}");
    }

    let new = gateway.command(&["admin-token", "--read-only", "--replace"]).success();
    reader.expect(401, "GET /api/whoami", "");
    gateway.stop();
    gateway.run();
    let link = gateway.command(&["console", "--read-only"]).success();
    assert_eq!(link, format!("http://{}/#token={new}", gateway.process().listener("admin")));
    assert_eq!(Operator::of(&gateway, "admin-token").headers, admin.headers);
}

fn an_edit_keeps_masked_secrets_and_every_change_is_audited(engine: Engine) {
    let (carrier, mut gateway) = start(engine, "");
    let admin = Operator::of(&gateway, "admin-token");
    let text = admin.get("/api/catalogue")["text"].as_str().unwrap().to_owned();
    assert!(!text.contains(PASSWORD), "{text}");
    let edit = |extra: &str| json!({ "text": format!("{extra}\n{text}"), "parent": 1 });

    let misspelt = edit("[customers.globex]\npasword = 'hush-one'");
    let checked = admin.post(200, "/api/catalogue/check", misspelt.clone());
    assert_eq!((&checked["is_valid"], &checked["errors"][0]["line"]), (&json!(false), &json!(2)));
    admin.post(422, "/api/catalogue", misspelt);
    let good = edit("[customers.globex]\npassword = 'hush-one'");
    let applied = admin.post(200, "/api/catalogue", good.clone());
    assert_eq!(applied["changes"], json!(["+ customers.globex.password"]));
    Client::bind(gateway.address(), BindKind::Receiver, "globex", "hush-one").unwrap();
    assert_eq!(admin.post(409, "/api/catalogue", good)["code"], "stale");

    let message = json!({ "customer": "acme", "to": "+447700900123", "text": "hush-two" });
    let id = admin.post(200, "/api/test-messages", message)["id"].take();
    assert_eq!(gateway.event("ended")["message_id"], id);
    assert_eq!(carrier.texts(), ["hush-two"]);
    gateway.transceiver().expect_nothing_more();
    gateway.command(&["queue", "pause", "--supplier", "carrier"]).success();

    gateway.kill();
    let trail = gateway.command(&["audit", "--json"]).success();
    assert!(!(gateway.process().stderr() + &trail).contains("hush-"), "{trail}");
    let trail: Value = serde_json::from_str(&trail).unwrap();
    let line = |it: &Value| {
        ["role", "outcome", "action", "detail"].map(|key| it[key].as_str().unwrap()).join(" ")
    };
    assert_eq!(
        Vec::from_iter(trail["entries"].as_array().unwrap().iter().map(line)),
        [
            "admin done POST /api/queues/pause supplier=carrier",
            &format!(
                "admin done POST /api/test-messages customer=acme id={}",
                id.as_str().unwrap()
            ),
            "admin refused POST /api/catalogue parent=1",
            "admin done POST /api/catalogue version=2 changes=1",
            "admin refused POST /api/catalogue parent=1",
            &format!(
                "host done catalogue: start {}",
                trail["entries"][5]["detail"].as_str().unwrap()
            ),
        ]
    );
    assert_eq!(trail["entries"][0]["from"], "127.0.0.1");
}

#[test]
fn each_account_shows_its_binds_its_last_refusal_and_what_waits() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    let admin = Operator::of(&gateway, "admin-token");
    admin.post(200, "/api/queues/pause", json!({}));
    let acme = gateway.transceiver();
    acme.send_many(3);
    Client::bind(gateway.address(), BindKind::Receiver, "acme", "guess").err().unwrap();

    let customer = admin.await_first("customers", |it| {
        it["last_refusal"].is_object() && it["queue"]["waiting"] == 3
    });
    assert!(customer["last_refusal"]["why"].as_str().unwrap().starts_with("the password is wrong"));
    assert_eq!([&customer["standing"], &customer["binds"][0]["mode"]], ["bound", "transceiver"]);
    assert!(customer["queue"]["oldest_ms"].is_u64() && customer["mailbox"]["waiting"] == 0);
    let supplier = admin.await_first("suppliers", |it| it["binds"][1].is_object());
    assert_eq!([&supplier["queue"]["waiting"], &supplier["is_paused"]], [&json!(3), &json!(true)]);
    assert_eq!(supplier["node"], admin.get("/api/whoami")["node"]);

    let message = json!({ "customer": "acme", "to": "nobody", "text": "Hello" });
    assert_eq!(admin.post(422, "/api/test-messages", message)["field"], "to");
    acme.unbind();
    let customer = admin.await_first("customers", |it| it["binds"] == json!([]));
    assert_eq!(customer["last_refusal"]["why"], "its number is not valid");
}

#[test]
fn a_log_in_json_names_accounts_in_fields_and_grows_with_no_message() {
    let (_carrier, mut gateway) = start(Engine::Embedded, "");
    gateway.stop();
    gateway.launch_with(&["--log-format", "json", "--log-level", "trace"]);
    gateway.await_status("/readyz", 200);
    let acme = gateway.transceiver();
    acme.expect_delivered(&acme.send_many(100));
    gateway.stop();

    let log = gateway.process().stderr();
    let lines = Vec::from_iter(log.lines().map(|it| serde_json::from_str::<Value>(it).expect(it)));
    assert!(lines.len() < 50, "{log}");
    for (field, name) in [("customer", "acme"), ("supplier", "carrier")] {
        assert!(lines.iter().any(|line| line[field] == name), "{log}");
    }
}

#[test]
fn a_supplier_that_cannot_be_reached_says_why() {
    let (_port, gateway) = start_without_supplier(Engine::Embedded, "");
    let reader = Operator::of(&gateway, "read-only-token");
    let supplier = reader.await_first("suppliers", |it| it["last_refusal"].is_object());
    assert!(supplier["last_refusal"]["why"].as_str().unwrap().starts_with("cannot connect to"));
}

#[test]
fn a_command_reaches_a_node_over_tls_but_only_its_own_machine_can_name_a_folder() {
    let (dir, made) = (
        TempDir::new().unwrap(),
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(),
    );
    let pem = dir.path().join("node.pem");
    fs::write(&pem, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let tls =
        format!("admin.tls = {{ listen = '127.0.0.1:0', certificate = {pem:?}, key = {pem:?} }}");
    let (_port, gateway) = start_without_supplier(Engine::Embedded, &tls);
    let log = gateway.process().stderr();
    let (_, port) = log.split_once("admin.tls: listening on ").unwrap();
    let url = format!("https://{}", port.lines().next().unwrap());
    let token = gateway.command(&["admin-token"]).success();
    let remote = ["--admin-url", &url, "--admin-token", token.trim(), "--admin-ca", "node.pem"];
    let run = |command: &[&str]| smsluice(dir.path(), &[command, &remote].concat());

    assert!(run(&["status"]).success().contains("1 node running"));
    let distrusted = smsluice(dir.path(), &[&["status"], &remote[..4]].concat()).failure();
    assert!(distrusted.contains("cannot reach https://"), "{distrusted}");
    let file = dir.path().join("new.toml");
    fs::write(dir.path().join("password"), "other").unwrap();
    fs::write(&file, "customers.globex.password = { file = 'password' }").unwrap();
    assert!(run(&["apply", "new.toml"]).success().contains("Published version 2"));
    Client::bind(gateway.address(), BindKind::Receiver, "globex", "other").unwrap();

    fs::write(&file, "customers.globex.password = 'other'\nexports.bills.folder = '.'").unwrap();
    assert!(run(&["apply", "new.toml"]).failure().contains("a new local folder"));
    let local = gateway.command(&["apply", file.to_str().unwrap()]).success();
    assert!(local.contains("Published version 3"), "{local}");
}

#[test]
#[ignore = "needs a Kafka broker: run scripts/test-all"]
fn one_token_opens_every_node_until_any_of_them_replaces_it() {
    let carrier = Carrier::start();
    let config = Config::new(Engine::shared_kafka(), carrier.local_addr());
    let [first, second] = ["gateway", "connector"].map(|role| Member::start(&config, role));
    let on_second = |token: &str| Operator::with(second.process.listener("admin"), token);
    let old = on_second(&first.command(&["admin-token"]).success());
    old.get("/api/whoami");
    let _bind = first.bind(BindKind::Receiver);
    old.await_first("customers", |it| it["binds"][0]["mode"] == "receiver");

    let new = on_second(&first.command(&["admin-token", "--replace"]).success());
    until("the old token to fail", || {
        old.ask("GET /api/whoami", "").contains(" 401 ").then_some(())
    });
    assert_eq!(new.get("/api/audit")["entries"][0]["action"], "POST /api/tokens/replace");
}
