//! One of the bench's HTTP connections, which connects again whenever it is lost.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::task::{Context, Poll};
use std::time::Instant;

use serde::Deserialize;

use super::wire::Wire;
use crate::bench::BenchOptions;
use crate::bench::line::{Connecting, RECONNECT_PAUSE, dial};
use crate::bench::traffic::{RETRY_PAUSE, Traffic};

/// How every connection writes its requests.
pub struct Requests {
    batch: usize,
    /// All but the length.
    head: String,
    /// What closes each message.
    tail: String,
    body: Vec<u8>,
}

pub struct Poster {
    state: State,
    /// Picks the address, and moves on after each failure.
    choice: usize,
    /// The parts of each message of the request that is under way or must be sent again.
    messages: Vec<Range<u64>>,
    is_awaiting: bool,
    /// Neither connect nor send before this.
    paused_until: Instant,
}

enum State {
    Down,
    Connecting(Connecting),
    Up(Wire),
}

#[derive(Deserialize)]
struct Accepted<'a> {
    id: &'a str,
    parts: u64,
}

#[derive(Deserialize)]
struct AcceptedBatch<'a> {
    #[serde(borrow)]
    messages: Vec<Accepted<'a>>,
}

impl Requests {
    pub fn new(options: &BenchOptions, webhook: Option<SocketAddr>) -> Self {
        let BenchOptions { batch, token, .. } = options;
        let path = if *batch > 1 { "batches" } else { "messages" };
        let host = options.http.first().map_or("", String::as_str);
        let head = format!(
            "POST /v1/{path} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n\
             content-type: application/json\r\ncontent-length: "
        );
        let url = webhook.map(|address| format!(r#","receipt_url":"http://{address}/""#));
        Self { batch: *batch, head, tail: url.unwrap_or_default() + "}", body: Vec::new() }
    }

    fn write(
        &mut self,
        now: Instant,
        messages: &[Range<u64>],
        traffic: &mut Traffic,
        out: &mut Vec<u8>,
    ) {
        let Self { batch, head, tail, body } = self;
        let (open, close) = if *batch > 1 { (r#"{"messages":["#, "]}") } else { ("", "") };
        body.clear();
        body.extend(open.as_bytes());
        for (index, parts) in messages.iter().enumerate() {
            body.extend((index > 0).then_some(b','));
            traffic.ledger.submit_json(now, parts.clone(), body);
            body.extend(tail.as_bytes());
        }
        body.extend(close.as_bytes());
        write!(out, "{head}{}\r\n\r\n", body.len()).expect("a Vec grows");
        out.extend_from_slice(body);
    }

    fn read<'a>(&self, body: &'a [u8]) -> serde_json::Result<Vec<Accepted<'a>>> {
        match self.batch {
            1 => serde_json::from_slice(body).map(|accepted| vec![accepted]),
            _ => serde_json::from_slice(body).map(|batch: AcceptedBatch| batch.messages),
        }
    }
}

impl Poster {
    pub fn new(index: usize, now: Instant) -> Self {
        let (state, messages) = (State::Down, Vec::new());
        Self { state, choice: index, messages, is_awaiting: false, paused_until: now }
    }

    pub fn is_up(&self) -> bool {
        matches!(self.state, State::Up(_))
    }

    /// When it next needs a turn.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        Some(self.paused_until).filter(|until| *until > now)
    }

    /// Does all that can be done now, and says why if the connection was lost.
    pub fn turn(
        &mut self,
        cx: &mut Context,
        now: Instant,
        (addresses, requests): (&[SocketAddr], &mut Requests),
        traffic: &mut Traffic,
        may_send: bool,
    ) -> io::Result<()> {
        let result = self.connect(cx, now, addresses);
        result.and_then(|()| self.exchange(cx, now, requests, traffic, may_send)).inspect_err(
            |_| {
                traffic.ledger.report.disconnects += u64::from(self.is_up() && may_send);
                if std::mem::take(&mut self.is_awaiting) {
                    self.messages
                        .iter()
                        .cloned()
                        .flatten()
                        .for_each(|it| traffic.ledger.unanswered(it));
                }
                (self.state, self.paused_until) = (State::Down, now + RECONNECT_PAUSE);
                self.choice += 1;
            },
        )
    }

    fn connect(&mut self, cx: &mut Context, now: Instant, to: &[SocketAddr]) -> io::Result<()> {
        if matches!(self.state, State::Down) && self.paused_until <= now && !to.is_empty() {
            self.state = State::Connecting(dial(to[self.choice % to.len()]));
        }
        if let State::Connecting(attempt) = &mut self.state
            && let Poll::Ready(stream) = attempt.as_mut().poll(cx)
        {
            self.state = State::Up(Wire::new(stream?)?);
        }
        Ok(())
    }

    fn exchange(
        &mut self,
        cx: &mut Context,
        now: Instant,
        requests: &mut Requests,
        traffic: &mut Traffic,
        may_send: bool,
    ) -> io::Result<()> {
        let Self { state: State::Up(wire), messages, .. } = self else { return Ok(()) };
        while let Some(is_settled) = wire
            .response(cx, |status, body| settle(now, messages, (status, body), requests, traffic))?
        {
            match is_settled? {
                true => messages.clear(),
                false => self.paused_until = now + RETRY_PAUSE,
            }
            self.is_awaiting = false;
        }
        if may_send && !self.is_awaiting && self.paused_until <= now {
            let room = requests.batch - messages.len();
            messages.extend(std::iter::from_fn(|| traffic.begin(now)).take(room));
            self.is_awaiting = !messages.is_empty();
            if self.is_awaiting {
                requests.write(now, messages, traffic, &mut wire.output);
            }
        }
        wire.write(cx)
    }
}

/// Returns false if the request must be sent again.
fn settle(
    now: Instant,
    messages: &[Range<u64>],
    (status, body): (u16, &[u8]),
    requests: &Requests,
    traffic: &mut Traffic,
) -> io::Result<bool> {
    let parts = messages.iter().cloned().flatten();
    match status {
        202 => {
            let accepted = requests.read(body).ok().filter(|it| it.len() == messages.len());
            for (parts, it) in messages.iter().zip(accepted.ok_or(io::ErrorKind::InvalidData)?) {
                traffic.ledger.report.altered += u64::from(it.parts != parts.end - parts.start);
                traffic.ledger.acknowledged(now, parts.clone(), it.id.as_bytes());
            }
        }
        429 | 503 => {
            traffic.ledger.report.try_later += parts.count() as u64;
            return Ok(false);
        }
        _ => {
            let problem = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
            let detail = problem["detail"].as_str().unwrap_or_default().escape_debug();
            parts.for_each(|it| traffic.ledger.refused(it, format_args!("{status}: {detail}")));
            if status == 401 {
                traffic.stop();
            }
        }
    }
    Ok(true)
}
