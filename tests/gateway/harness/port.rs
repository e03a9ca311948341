//! A loopback port that no other test can be given.

use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// It refuses connections until something listens on it, which may happen any number of times.
pub struct Port {
    pub address: SocketAddr,
    _held: Option<TcpSocket>,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        // Only Linux lets a listener share an address with an idle socket.
        Self { address, _held: cfg!(target_os = "linux").then_some(socket) }
    }
}
