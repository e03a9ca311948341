//! One of the bench's customer binds, which connects again whenever it is lost.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use smpp::{Bind, CloseReason, Event, Session, SessionConfig};
use tokio::net::TcpStream;

use super::traffic::{Backlog, Traffic};
use crate::shell::Closing;
use crate::wire::Wire;

pub const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Where and how to bind. With no addresses, lines stay down.
pub struct Target {
    pub addresses: Vec<SocketAddr>,
    pub config: SessionConfig,
}

pub type Connecting = Pin<Box<dyn Future<Output = io::Result<TcpStream>> + Send>>;

pub fn dial(address: SocketAddr) -> Connecting {
    Box::pin(
        async move { tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await? },
    )
}

enum State {
    Down { until: Instant },
    Connecting(Connecting),
    Up(Box<(Wire, Session<u64>)>),
}

pub struct Line {
    state: State,
    bind: Bind,
    /// Picks the address, and moves on after each failure.
    choice: usize,
    was_bound: bool,
    backlog: Backlog,
}

impl Line {
    pub fn new(index: usize, bind: Bind, now: Instant) -> Self {
        Self {
            state: State::Down { until: now },
            bind,
            choice: index,
            was_bound: false,
            backlog: Backlog::default(),
        }
    }

    pub fn is_bound(&self) -> bool {
        matches!(&self.state, State::Up(link) if link.1.is_bound())
    }

    pub fn is_up(&self) -> bool {
        matches!(self.state, State::Up(_))
    }

    /// Connects if it is time to, and handles what has arrived. Says why, if the line went down.
    pub fn receive(
        &mut self,
        cx: &mut Context<'_>,
        now: Instant,
        target: &Target,
        traffic: &mut Traffic,
        closing: &mut Closing,
    ) -> Option<CloseReason> {
        let reason = match self.connect(cx, now, target) {
            Ok(()) => self.take_events(now, traffic)?,
            Err(error) => CloseReason::Io(error.kind()),
        };
        let down = State::Down { until: now + RECONNECT_PAUSE };
        if let State::Up(link) = std::mem::replace(&mut self.state, down) {
            closing.add(link.0.into_socket(), link.1);
        }
        self.choice += 1;
        traffic.ledger.report.disconnects += u64::from(std::mem::take(&mut self.was_bound));
        Some(reason)
    }

    fn connect(&mut self, cx: &mut Context<'_>, now: Instant, target: &Target) -> io::Result<()> {
        if matches!(self.state, State::Down { until } if until <= now)
            && !target.addresses.is_empty()
        {
            let address = target.addresses[self.choice % target.addresses.len()];
            self.state = State::Connecting(dial(address));
        }
        if let State::Connecting(attempt) = &mut self.state
            && let Poll::Ready(stream) = attempt.as_mut().poll(cx)
        {
            let session = Session::client(target.config, self.bind.clone(), now);
            self.state = State::Up(Box::new((Wire::new(stream?, cx), session)));
        }
        Ok(())
    }

    fn take_events(&mut self, now: Instant, traffic: &mut Traffic) -> Option<CloseReason> {
        let State::Up(link) = &mut self.state else { return None };
        let (wire, session) = &mut **link;
        wire.read(session);
        loop {
            match session.poll_event(now)? {
                Event::Bound => self.was_bound = true,
                Event::Answered { tag, answer } => {
                    traffic.on_answer(now, tag, answer, &mut self.backlog)
                }
                Event::Message { request, sm } => traffic.on_delivery(now, session, request, &sm),
                Event::Closed(reason) => return Some(reason),
                _ => unreachable!("a client that only sends messages has no other events"),
            }
        }
    }

    pub fn send_one(&mut self, now: Instant, traffic: &mut Traffic) -> bool {
        let State::Up(link) = &mut self.state else { return false };
        traffic.send_one(now, &mut link.1, &mut self.backlog)
    }

    /// Writes the output, and returns when the line next needs a turn.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        match &mut self.state {
            State::Down { until } => Some(*until).filter(|&until| until > now),
            State::Connecting(_) => None,
            State::Up(link) => {
                link.0.write(&mut link.1);
                let retry = self.backlog.deadline().filter(|&due| due > now);
                retry.into_iter().chain(link.1.poll_timeout()).min()
            }
        }
    }

    pub fn unbind(&mut self, now: Instant) {
        match &mut self.state {
            State::Up(link) => link.1.unbind(now),
            state => *state = State::Down { until: now },
        }
    }
}
