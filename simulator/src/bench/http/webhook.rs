//! Takes the receipts that the gateway posts.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Instant;

use serde::Deserialize;
use tokio::net::TcpListener;

use super::wire::Wire;
use crate::bench::ledger::Ledger;

pub struct Webhook {
    pub address: SocketAddr,
    listener: TcpListener,
    wires: Vec<Wire>,
}

#[derive(Deserialize)]
struct Posted<'a> {
    #[serde(borrow)]
    data: Receipt<'a>,
}

#[derive(Deserialize)]
struct Receipt<'a> {
    id: &'a str,
    state: &'a str,
}

impl Webhook {
    pub async fn listen(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener, wires: Vec::new() })
    }

    /// The gateway posts again whatever a lost connection leaves unanswered.
    pub fn turn(&mut self, cx: &mut Context, now: Instant, ledger: &mut Ledger) {
        while let Poll::Ready(Ok((stream, _))) = self.listener.poll_accept(cx) {
            self.wires.extend(Wire::new(stream));
        }
        self.wires.retain_mut(|wire| serve(wire, cx, now, ledger).is_ok());
    }
}

fn serve(wire: &mut Wire, cx: &mut Context, now: Instant, ledger: &mut Ledger) -> io::Result<()> {
    let mut take = |body: &[u8]| match serde_json::from_slice(body) {
        Ok(Posted { data }) => {
            ledger.final_receipt(now, data.id.as_bytes(), data.state == "delivered")
        }
        Err(_) => ledger.report.receipts_unknown += 1,
    };
    while wire.request(cx, &mut take)?.is_some() {
        wire.output.extend(b"HTTP/1.1 204 No Content\r\n\r\n");
    }
    wire.write(cx)
}
