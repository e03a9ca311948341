//! SMPP by hand, for what a well-behaved peer would not do or would not show.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use smpp::Status;

use super::{PASSWORD, PATIENCE};

pub const BIND_RECEIVER: u32 = 0x01;
pub const BIND_TRANSMITTER: u32 = 0x02;
pub const SUBMIT_SM: u32 = 0x04;
pub const UNBIND: u32 = 0x06;
pub const BIND_TRANSCEIVER: u32 = 0x09;
pub const ENQUIRE_LINK: u32 = 0x15;
pub const RESPONSE: u32 = 0x8000_0000;

pub struct Wire(pub TcpStream);

#[derive(Debug)]
pub struct Header {
    pub command: u32,
    pub status: Status,
    pub sequence: u32,
}

impl Wire {
    pub fn connect(address: SocketAddr) -> Self {
        Self::over(TcpStream::connect(address).unwrap())
    }

    pub fn over(stream: TcpStream) -> Self {
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    pub fn write(&mut self, command: u32, sequence: u32, body: &[u8]) {
        self.0.write_all(&pdu(command, sequence, body)).unwrap();
    }

    #[track_caller]
    pub fn read(&mut self) -> Header {
        let mut words = [[0; 4]; 4];
        self.0.read_exact(words.as_flattened_mut()).unwrap();
        let [length, command, status, sequence] = words.map(u32::from_be_bytes);
        self.0.read_exact(&mut vec![0; length as usize - 16]).unwrap();
        Header { command, status: Status(status), sequence }
    }

    /// Sends a request, and returns the status of its response.
    #[track_caller]
    pub fn ask(&mut self, command: u32, body: &[u8]) -> Status {
        let sequence = fastrand::u32(1..1 << 31);
        self.write(command, sequence, body);
        let response = self.read();
        assert_eq!((response.command, response.sequence), (command | RESPONSE, sequence));
        response.status
    }

    #[track_caller]
    pub fn bind(&mut self, command: u32) -> Status {
        self.ask(command, &bind_body())
    }

    /// Reads whatever is left until the other side closes.
    #[track_caller]
    pub fn expect_closed(mut self) {
        if let Err(error) = self.0.read_to_end(&mut Vec::new()) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
    }
}

pub fn bind_pdu(command: u32) -> Vec<u8> {
    pdu(command, 1, &bind_body())
}

fn bind_body() -> Vec<u8> {
    format!("acme\0{PASSWORD}\0\0\x34\0\0\0").into()
}

fn pdu(command: u32, sequence: u32, body: &[u8]) -> Vec<u8> {
    let header = [16 + body.len() as u32, command, 0, sequence].map(u32::to_be_bytes);
    [header.as_flattened(), body].concat()
}
