//! A bare HTTP client, so that a test can also send what a real one would not.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::harness::{Gateway, PATIENCE, until};

pub const ACME: &str = "the-token-that-acme-was-given";
pub const GLOBEX: &str = "the-token-that-globex-was-given";

/// The keys that give acme and globex their tokens.
pub fn tokens() -> String {
    format!(
        "customers.acme.tokens = ['{ACME}']
         customers.globex.password = 'pw'
         customers.globex.tokens = ['{GLOBEX}']\n"
    )
}

#[derive(Clone)]
pub struct Http {
    pub address: SocketAddr,
    headers: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    head: String,
    pub json: Value,
}

impl Http {
    pub fn to(gateway: &Gateway, token: &str) -> Self {
        Self::at(gateway.process().listener("HTTP"), token)
    }

    pub fn at(address: SocketAddr, token: &str) -> Self {
        Self { address, headers: format!("Authorization: Bearer {token}\r\n") }
    }

    pub fn with(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..*self }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.request("GET", path, "")
    }

    pub fn post(&self, path: &str, json: &Value) -> Answer {
        self.with("Content-Type: application/json").request("POST", path, &json.to_string())
    }

    pub fn request(&self, method: &str, path: &str, body: &str) -> Answer {
        let mut stream = self.with(&format!("Content-Length: {}", body.len())).begin(method, path);
        stream.write_all(body.as_bytes()).unwrap();
        Answer::read(stream)
    }

    /// Sends only the head.
    pub fn begin(&self, method: &str, path: &str) -> TcpStream {
        let (Self { address, headers }, close) = (self, "Connection: close");
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head =
            format!("{method} {path} HTTP/1.1\r\nHost: {address}\r\n{close}\r\n{headers}\r\n");
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    /// Returns the message's path.
    #[track_caller]
    pub fn send(&self, message: &Value) -> String {
        let answer = self.post("/v1/messages", message);
        assert_eq!(answer.status, 202, "{answer:?}");
        format!("/v1/messages/{}", answer.json["id"].as_str().unwrap())
    }

    /// The message's final status.
    #[track_caller]
    pub fn ending(&self, path: &str) -> Value {
        until("the message to end", || Some(self.get(path).json).filter(|it| it["final"] == true))
    }
}

impl Answer {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let json = serde_json::from_str(body).unwrap_or_default();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), json }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The status and the field of what must be a problem.
    #[track_caller]
    pub fn problem(&self) -> (u16, &str) {
        assert_eq!(self.header("content-type"), Some("application/problem+json"), "{self:?}");
        assert_eq!(self.json["status"], self.status);
        (self.status, self.json["field"].as_str().unwrap_or_default())
    }
}
