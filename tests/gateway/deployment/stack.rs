//! The services of docker-compose.yml as plain processes, with loopback addresses and own folders.

use std::collections::BTreeMap;
use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{compose, substitute};
use crate::harness::{Brokers, Port, Process, http_status, until};

pub const GATEWAYS: [&str; 2] = ["gateway-1", "gateway-2"];

pub struct Node {
    pub process: Process,
    pub smpp: Port,
    http: Port,
    admin: Port,
    _dir: TempDir,
}

impl Node {
    #[track_caller]
    pub fn await_ready(&self) {
        self.process.line_with("SMSluice is running");
        until("200 from /readyz", || {
            (http_status(self.admin.address, "/readyz") == 200).then_some(())
        });
    }
}

pub struct Balancer {
    pub process: Process,
    pub port: Port,
    pub http: Port,
    _dir: TempDir,
}

pub struct Stack {
    pub nodes: BTreeMap<String, Node>,
    compose: Value,
    _supplier: (Process, Port),
    _brokers: Brokers,
}

impl Stack {
    pub fn start() -> Self {
        let (compose, brokers, port) = (compose(), Brokers::start(1), Port::reserve());
        let listen = [("0.0.0.0:2776", port.address.to_string())];
        let supplier = Process::spawn(&mut command(&compose["services"]["supplier"], &listen));

        let services = compose["services"].as_object().unwrap().iter();
        let nodes = services.filter(|(_, service)| service["command"][0] == "run");
        let start = |service| start_node(&compose, service, brokers.addresses()[0], port.address);
        let nodes = nodes.map(|(name, service)| (name.clone(), start(service))).collect();
        Self { nodes, compose, _supplier: (supplier, port), _brokers: brokers }
    }

    /// HAProxy, with this keyword in place of the file's `send-proxy-v2`.
    pub fn balancer(&self, send_proxy: &str) -> Balancer {
        let (port, http, dir) = (Port::reserve(), Port::reserve(), TempDir::new().unwrap());
        let servers = GATEWAYS.map(|name| format!("{}:2775 port 9775", ip(&self.compose, name)));
        let apis = GATEWAYS.map(|name| format!("{}:8080", ip(&self.compose, name)));
        let mut changes = vec![
            ("0.0.0.0:2775", port.address.to_string()),
            ("0.0.0.0:8080", http.address.to_string()),
            ("send-proxy-v2", send_proxy.into()),
        ];
        for (api, name) in apis.iter().zip(GATEWAYS) {
            changes.push((api, self.nodes[name].http.address.to_string()));
        }
        for (server, name) in servers.iter().zip(GATEWAYS) {
            let Node { smpp, admin, .. } = &self.nodes[name];
            changes.push((server, format!("{} port {}", smpp.address, admin.address.port())));
        }
        let path = dir.path().join("haproxy.cfg");
        fs::write(&path, substitute(&mounted(&self.compose, "haproxy"), &changes)).unwrap();
        let process = Process::spawn(Command::new("haproxy").arg("-db").arg("-f").arg(path));
        until("HAProxy to listen", || TcpStream::connect(port.address).ok());
        Balancer { process, port, http, _dir: dir }
    }
}

fn start_node(compose: &Value, service: &Value, broker: SocketAddr, supplier: SocketAddr) -> Node {
    let ([smpp, http, admin], dir) = ([(); 3].map(|()| Port::reserve()), TempDir::new().unwrap());
    let kafka = &compose["services"]["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"];
    let changes = [
        (service["volumes"][0]["target"].as_str().unwrap(), "data".into()),
        ("0.0.0.0:2775", smpp.address.to_string()),
        ("0.0.0.0:8080", http.address.to_string()),
        ("0.0.0.0:9775", admin.address.to_string()),
        (ip(compose, "haproxy"), "127.0.0.1".into()),
        (kafka.as_str().unwrap().trim_start_matches("PLAINTEXT://"), broker.to_string()),
        ("supplier:2776", supplier.to_string()),
    ];
    let file = substitute(&mounted(compose, "smsluice"), &changes);
    fs::write(dir.path().join("smsluice.toml"), file).unwrap();
    let process = Process::spawn(command(service, &[]).current_dir(dir.path()));
    Node { process, smpp, http, admin, _dir: dir }
}

/// The built binary, with a service's arguments and environment.
fn command(service: &Value, changes: &[(&str, String)]) -> Command {
    let words = service["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_smsluice"));
    command.args(substitute(&Vec::from_iter(words).join(" "), changes).split(' '));
    for (name, value) in service["environment"].as_object().into_iter().flatten() {
        command.env(name, value.as_str().unwrap());
    }
    command
}

fn mounted(compose: &Value, config: &str) -> String {
    fs::read_to_string(compose["configs"][config]["file"].as_str().unwrap()).unwrap()
}

fn ip<'a>(compose: &'a Value, service: &str) -> &'a str {
    compose["services"][service]["networks"]["default"]["ipv4_address"].as_str().unwrap()
}
