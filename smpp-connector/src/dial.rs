//! Connects to one of a supplier's hosts.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use catalogue::Dial;
use smpp::Socket;
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::time::timeout;

/// For the look-up, the connection and the TLS handshake together.
const DEADLINE: Duration = Duration::from_secs(10);
/// A silent address must leave time for the host's others.
const TURN: Duration = Duration::from_secs(3);

pub async fn dial(address: &str, settings: &Dial) -> io::Result<Socket> {
    let dialling = async {
        let stream = connect(address, settings.source_address).await?;
        let Some(tls) = &settings.tls else { return Ok(Socket::new(stream)) };
        stream.set_nodelay(true)?;
        let host = address.rsplit_once(':').map_or(address, |(host, _port)| host);
        tls.connect(host, stream).await.map(Socket::over)
    };
    timeout(DEADLINE, dialling).await?
}

async fn connect(address: &str, source: Option<IpAddr>) -> io::Result<TcpStream> {
    let suits = |to: &SocketAddr| source.is_none_or(|source| source.is_ipv4() == to.is_ipv4());
    let candidates = Vec::from_iter(lookup_host(address).await?.filter(suits));
    let Some((last, others)) = candidates.split_last() else {
        return Err(io::Error::other("it has no address of the same IP version as source_address"));
    };
    for to in others {
        if let Ok(Ok(stream)) = timeout(TURN, connect_from(source, *to)).await {
            return Ok(stream);
        }
    }
    connect_from(source, *last).await
}

async fn connect_from(source: Option<IpAddr>, to: SocketAddr) -> io::Result<TcpStream> {
    let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(source) = source {
        socket.bind((source, 0).into()).map_err(|error| {
            io::Error::other(format!("this node cannot use source_address {source}: {error}"))
        })?;
    }
    socket.connect(to).await
}
