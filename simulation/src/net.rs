//! Connections between peers and the gateway's sockets.

use std::collections::VecDeque;
use std::io::ErrorKind;

use bytes::BytesMut;
use smpp::{CloseReason, Session};
use stream::Address;

use crate::scene::{Account, Actor, Ms, Scene};

/// Within the jitter for which a link's pace leaves room.
pub const LATENCY_MS: Ms = 8;

#[derive(Clone, Copy)]
pub enum End {
    Peer(usize),
    Gateway(usize),
}

pub struct Pipe {
    pub account: Account,
    pub socket: Address,
    /// Until when the gateway's host may be unable to close it.
    pub frozen_until: Ms,
    to_peer: Way,
    to_gateway: Way,
}

#[derive(Default)]
struct Way {
    chunks: VecDeque<(Ms, Result<BytesMut, CloseReason>)>,
    is_shut: bool,
}

impl Pipe {
    pub fn is_open(&self) -> bool {
        !self.to_peer.is_shut && !self.to_gateway.is_shut
    }
}

impl Scene {
    pub fn connect(&mut self, account: Account, socket: Address) -> usize {
        let (to_peer, to_gateway) = Default::default();
        self.pipes.push(Pipe { account, socket, frozen_until: 0, to_peer, to_gateway });
        self.pipes.len() - 1
    }

    /// Gives the session what has arrived. Returns whether the connection's end was among it.
    pub fn read<T>(&mut self, end: End, session: &mut Session<T>) -> bool {
        let way = match end {
            End::Peer(pipe) => &mut self.pipes[pipe].to_peer,
            End::Gateway(pipe) => &mut self.pipes[pipe].to_gateway,
        };
        while let Some((_, chunk)) = way.chunks.pop_front_if(|(at, _)| *at <= self.now) {
            match chunk {
                Ok(bytes) => session.input().extend_from_slice(&bytes),
                Err(reason) => {
                    session.end_input(reason);
                    return true;
                }
            }
        }
        false
    }

    pub fn write<T>(&mut self, end: End, session: &mut Session<T>) {
        let mut bytes = std::mem::take(session.output());
        if !bytes.is_empty() {
            if self.chance(0.05) {
                let length = self.rng.usize(..bytes.len());
                self.send(end, Ok(bytes.split_to(length)));
            }
            self.send(end, Ok(bytes));
        }
    }

    /// What has been written still arrives.
    pub fn close(&mut self, end: End) {
        self.send(end, Err(CloseReason::PeerClosed));
    }

    /// What is under way is lost, and both ends hear of it.
    pub fn reset(&mut self, pipe: usize) {
        let it = &mut self.pipes[pipe];
        (it.to_peer, it.to_gateway) = Default::default();
        for end in [End::Peer(pipe), End::Gateway(pipe)] {
            self.send(end, Err(CloseReason::Io(ErrorKind::ConnectionReset)));
        }
    }

    fn send(&mut self, from: End, chunk: Result<BytesMut, CloseReason>) {
        let (End::Peer(pipe) | End::Gateway(pipe)) = from;
        let pipe = &mut self.pipes[pipe];
        let (way, reader) = match from {
            End::Peer(_) => (&mut pipe.to_gateway, Actor::Socket(pipe.socket)),
            End::Gateway(_) => (&mut pipe.to_peer, Actor::Peer(pipe.account)),
        };
        if !way.is_shut {
            way.is_shut = chunk.is_err();
            let behind = way.chunks.back().map_or(0, |(at, _)| *at);
            let at = behind.max(self.now + self.rng.u64(1..=LATENCY_MS));
            way.chunks.push_back((at, chunk));
            self.wake(reader, at);
        }
    }
}
