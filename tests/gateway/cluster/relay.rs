//! One node's way to the brokers, which a test can cut.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::harness::wait;

const HOST: &[u8] = b"127.0.0.1";

/// Each broker's port, and the relay's port for it.
type Ports = Arc<[(u16, u16)]>;

pub struct Relay {
    ports: Ports,
    is_open: watch::Sender<bool>,
    _listeners: JoinSet<()>,
}

impl Relay {
    pub fn start(brokers: &[SocketAddr]) -> Self {
        wait("the relay to listen", async {
            let (mut sockets, mut ports) = (Vec::new(), Vec::new());
            for broker in brokers {
                let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
                ports.push((broker.port(), socket.local_addr().unwrap().port()));
                sockets.push((socket, *broker));
            }
            let (ports, is_open) = (Ports::from(ports), watch::Sender::new(true));
            let serve =
                |(socket, broker)| serve(socket, broker, ports.clone(), is_open.subscribe());
            let _listeners = sockets.into_iter().map(serve).collect();
            Self { ports, is_open, _listeners }
        })
    }

    pub fn addresses(&self) -> Vec<String> {
        self.ports.iter().map(|(_, port)| format!("127.0.0.1:{port}")).collect()
    }

    /// As in a real partition, neither end is told, and what was sent meanwhile arrives late.
    pub fn cut(&self) {
        self.is_open.send_replace(false);
    }

    pub fn mend(&self) {
        self.is_open.send_replace(true);
    }
}

async fn serve(
    listener: TcpListener,
    broker: SocketAddr,
    ports: Ports,
    is_open: watch::Receiver<bool>,
) {
    let mut connections = JoinSet::<io::Result<()>>::new();
    while let Ok((node, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (ports, is_open) = (ports.clone(), is_open.clone());
        connections.spawn(async move {
            let broker = TcpStream::connect(broker).await?;
            node.set_nodelay(true)?;
            broker.set_nodelay(true)?;
            let ((from_node, to_node), (from_broker, to_broker)) =
                (node.into_split(), broker.into_split());
            tokio::select! {
                ended = forward(from_node, to_broker, &[], is_open.clone()) => ended,
                ended = forward(from_broker, to_node, &ports, is_open) => ended,
            }
        });
    }
}

async fn forward(
    from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    ports: &[(u16, u16)],
    mut is_open: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut from = BufReader::new(from);
    loop {
        let frame = read_frame(&mut from).await;
        is_open.wait_for(|is_open| *is_open).await.map_err(io::Error::other)?;
        let mut frame = frame?;
        readdress(&mut frame, ports);
        to.write_all(&frame).await?;
    }
}

async fn read_frame(from: &mut BufReader<OwnedReadHalf>) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    let mut frame = vec![0; 4 + length as usize];
    frame[..4].copy_from_slice(&length.to_be_bytes());
    from.read_exact(&mut frame[4..]).await?;
    Ok(frame)
}

/// Brokers advertise their own addresses, which would lead the node round the relay. Every
/// response spells one as the host and then a 32-bit port.
fn readdress(frame: &mut [u8], ports: &[(u16, u16)]) {
    if ports.is_empty() {
        return;
    }
    for at in 0..frame.len() {
        if frame[at] == HOST[0]
            && let Some(&[0, 0, high, low, ..]) = frame[at..].strip_prefix(HOST)
            && let Some((_, ours)) = ports.iter().find(|it| it.0 == u16::from_be_bytes([high, low]))
        {
            frame[at + HOST.len() + 2..][..2].copy_from_slice(&ours.to_be_bytes());
        }
    }
}
