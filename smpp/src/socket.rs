//! Moves a session's bytes over a connection.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

use crate::codec::{Command, HEADER_LEN, MAX_FRAME_LEN, encode};
use crate::{CloseReason, Session, Status};

const READ_LEN: usize = 64 * 1024;

/// Unwritten bytes at which reading stops. Each message in flight adds an allowance, or two peers
/// with wide windows could each wait for the other to read.
const OUTPUT_CAP: usize = 64 * 1024;
const OUTPUT_CAP_PER_MESSAGE: usize = 512;

/// All that is read before a bind is accepted. It bounds both of a stranger's buffers.
const UNBOUND_BYTES: usize = 4096;

const LAST_WORD_TIMEOUT: Duration = Duration::from_millis(500);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

trait Stream: AsyncRead + AsyncWrite + Send + Sync {}
impl<S: AsyncRead + AsyncWrite + Send + Sync> Stream for S {}

/// A connection, polled so that one task can drive several beside other sources.
///
/// Each turn, call [`poll_read`](Self::poll_read), take the session's events, then call
/// [`poll_write`](Self::poll_write). Go round again if the read was ready.
pub struct Socket {
    stream: Pin<Box<dyn Stream>>,
    /// A read was skipped because of a cap, so the stream will not wake the task.
    paused: bool,
    /// What may still be read. `None` once the session has been bound.
    allowance: Option<usize>,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        // This fails only on a dead connection, which the first read reports.
        let _ = stream.set_nodelay(true);
        Self::over(stream)
    }

    /// A socket over any byte stream.
    pub fn over(stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static) -> Self {
        Self { stream: Box::pin(stream), paused: false, allowance: Some(UNBOUND_BYTES) }
    }

    /// Ready when bytes arrived, or once when the connection ended. Reads nothing while either of
    /// the session's buffers is full, so that a peer cannot make them grow.
    pub fn poll_read<T>(&mut self, cx: &mut Context<'_>, session: &mut Session<T>) -> Poll<()> {
        if self.refuse_excess(session) {
            return Poll::Ready(());
        }
        self.paused = session.wants_input() && self.is_full(session);
        session.behind = self.paused && session.input().len() >= MAX_FRAME_LEN;
        if self.paused || !session.wants_input() {
            return Poll::Pending;
        }
        if session.input().is_empty() {
            *session.input() = BytesMut::new();
        }
        match ready!(self.read_into(cx, session.input())) {
            Ok(0) => session.end_input(CloseReason::PeerClosed),
            Ok(length) => session.behind = length == READ_LEN,
            // Most TLS peers hang up without saying so first.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                session.end_input(CloseReason::PeerClosed);
            }
            Err(error) => session.end_input(CloseReason::Io(error.kind())),
        }
        Poll::Ready(())
    }

    /// Closes the session if a peer that has asked for no bind announces more than its allowance.
    fn refuse_excess<T>(&self, session: &mut Session<T>) -> bool {
        let is_stranger = session.bind_kind().is_none() && session.wants_input();
        let Some(allowance) = self.allowance.filter(|_| is_stranger) else { return false };
        let input = session.input();
        let length = input.first_chunk().map_or(HEADER_LEN as u32, |it| u32::from_be_bytes(*it));
        let is_excess = length as usize > input.len() + allowance;
        if is_excess {
            encode::bare(
                session.output(),
                Command::GENERIC_NACK,
                Status::INVALID_COMMAND_LENGTH,
                0,
            );
            session.abort(CloseReason::BadFrame { length });
        }
        is_excess
    }

    /// Full input holds a whole frame or waits on a bind, so taking events makes room.
    fn is_full<T>(&mut self, session: &mut Session<T>) -> bool {
        if session.is_bound() || session.owed() > 0 {
            self.allowance = None;
        }
        let output_cap = OUTPUT_CAP + session.in_flight() * OUTPUT_CAP_PER_MESSAGE;
        session.input().len() >= MAX_FRAME_LEN
            || session.output().len() >= output_cap
            || self.allowance == Some(0)
    }

    /// Reads once. If there was something, asks for another turn, as there may be more.
    pub fn read<T>(&mut self, cx: &mut Context<'_>, session: &mut Session<T>) {
        if self.poll_read(cx, session).is_ready() {
            cx.waker().wake_by_ref();
        }
    }

    /// Writes what the connection takes now. The task is woken when it takes more.
    pub fn write<T>(&mut self, cx: &mut Context<'_>, session: &mut Session<T>) {
        let _ = self.poll_write(cx, session);
    }

    /// Reads by way of the stack, so that a waiting connection holds no buffer. TLS gives one
    /// record at a time, which may be one PDU, so it reads on while there is more.
    fn read_into(&mut self, cx: &mut Context<'_>, input: &mut BytesMut) -> Poll<io::Result<usize>> {
        let mut space = [MaybeUninit::uninit(); READ_LEN];
        let mut read = ReadBuf::uninit(&mut space[..self.allowance.unwrap_or(READ_LEN)]);
        let mut last = ready!(self.stream.as_mut().poll_read(cx, &mut read));
        let mut before = 0;
        while last.is_ok() && read.filled().len() > before && read.remaining() > 0 {
            before = read.filled().len();
            let Poll::Ready(next) = self.stream.as_mut().poll_read(cx, &mut read) else { break };
            last = next;
        }
        input.extend_from_slice(read.filled());
        self.allowance = self.allowance.map(|left| left - read.filled().len());
        last?;
        Poll::Ready(Ok(read.filled().len()))
    }

    /// Ready when the output is empty or the connection failed.
    pub fn poll_write<T>(&mut self, cx: &mut Context<'_>, session: &mut Session<T>) -> Poll<()> {
        let written = self.write_from(cx, session.output());
        if let Poll::Ready(Err(error)) = &written {
            session.output().clear();
            // The peer's last answers may have arrived before the failure.
            while session.wants_input()
                && session.input().len() < 16 * READ_LEN
                && matches!(self.read_into(cx, session.input()), Poll::Ready(Ok(1..)))
            {}
            session.end_input(CloseReason::Io(error.kind()));
            cx.waker().wake_by_ref();
        }
        if !self.is_full(session) && self.paused {
            self.paused = false;
            cx.waker().wake_by_ref();
        }
        written.map(drop)
    }

    fn write_from(&mut self, cx: &mut Context<'_>, output: &mut BytesMut) -> Poll<io::Result<()>> {
        while !output.is_empty() {
            match ready!(self.stream.as_mut().poll_write(cx, output))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                length if length == output.len() => *output = BytesMut::new(),
                length => output.advance(length),
            }
        }
        self.stream.as_mut().poll_flush(cx)
    }

    /// As [`close`](Self::close), after a response to which the peer should close. Some clients
    /// lose a response that the end of the stream follows at once.
    pub async fn close_after_peer<T>(mut self, session: &mut Session<T>) {
        let heard = async {
            poll_fn(|cx| self.write_from(cx, session.output())).await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        // Whatever came of it, the connection is closed next.
        let _ = tokio::time::timeout(LAST_WORD_TIMEOUT, heard).await;
        self.close(session).await;
    }

    /// Writes what is left and ends the connection, giving up after two seconds.
    pub async fn close<T>(mut self, session: &mut Session<T>) {
        let patience = if session.has_given_up { Duration::ZERO } else { CLOSE_TIMEOUT };
        let orderly = async {
            poll_fn(|cx| self.write_from(cx, session.output())).await?;
            self.stream.shutdown().await?;
            // Closing with unread input sends a reset, which can destroy what we just wrote.
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        // The session is over, and a peer that has gone or stalled leaves nothing to do.
        let _ = tokio::time::timeout(patience, orderly).await;
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;
    use std::time::Instant;

    use tokio::io::{AsyncReadExt, duplex};
    use tokio::net::TcpListener;

    use super::*;
    use crate::{Answer, Bind, BindKind, Event, SessionConfig, Sm};

    const ENQUIRE_LINK: [u8; 16] = [0, 0, 0, 16, 0, 0, 0, 0x15, 0, 0, 0, 0, 0, 0, 0, 1];

    async fn connected() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (near, listener.accept().await.unwrap().0)
    }

    async fn run(
        mut socket: Socket,
        mut session: Session<u32>,
        mut on_event: impl FnMut(&mut Session<u32>, Event<u32>),
    ) -> CloseReason {
        let reason = poll_fn(|cx| {
            loop {
                let read = socket.poll_read(cx, &mut session);
                while let Some(event) = session.poll_event(Instant::now()) {
                    match event {
                        Event::Closed(reason) => return Poll::Ready(reason),
                        event => on_event(&mut session, event),
                    }
                }
                let _ = socket.poll_write(cx, &mut session);
                ready!(read);
            }
        })
        .await;
        socket.close(&mut session).await;
        reason
    }

    fn server() -> Session<u32> {
        Session::server(SessionConfig::default(), Instant::now())
    }

    #[tokio::test]
    async fn a_wide_window_of_messages_crosses_a_connection_which_then_unbinds() {
        const COUNT: u32 = 10_000;
        let (near, far) = connected().await;
        let serving = tokio::spawn(run(Socket::new(far), server(), |session, event| match event {
            Event::Message { request, .. } => session.respond(request, Ok(b"7")),
            _ => session.accept_bind(),
        }));
        let config = SessionConfig { window: 2_000, ..SessionConfig::default() };
        let bind = Bind::new(BindKind::Transmitter, "acme", "pw");
        let client = Session::client(config, bind, Instant::now());
        let sm = Sm { short_message: vec![b'x'; 160].into(), ..Sm::default() };
        let (mut sent, mut accepted) = (0, 0);
        let reason = run(Socket::new(near), client, |session, event| {
            if let Event::Answered { tag, answer: Answer::Accepted { .. } } = event {
                assert_eq!(tag, accepted);
                accepted += 1;
            }
            while sent < COUNT && session.room() > 0 {
                session.send(Instant::now(), &sm, sent);
                sent += 1;
            }
            if sent == COUNT {
                session.unbind(Instant::now());
            }
        })
        .await;
        assert_eq!((reason, accepted), (CloseReason::Unbound, COUNT));
        assert_eq!(serving.await.unwrap(), CloseReason::Unbound);
    }

    #[tokio::test]
    async fn the_last_response_survives_unread_input() {
        let (mut near, far) = connected().await;
        let serving = tokio::spawn(run(Socket::new(far), server(), |_, _| {}));
        near.write_all(&b"HTTP".repeat(50_000)).await.unwrap();
        let mut nack = Vec::new();
        near.read_to_end(&mut nack).await.unwrap();
        assert_eq!(nack, [0, 0, 0, 16, 0x80, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0]);
        drop(near);
        assert!(matches!(serving.await.unwrap(), CloseReason::BadFrame { .. }));
    }

    #[tokio::test]
    async fn a_peer_that_has_not_bound_may_neither_announce_nor_send_much() {
        let large = (MAX_FRAME_LEN as u32).to_be_bytes().to_vec();
        for (bytes, answered) in [(large, 0), (ENQUIRE_LINK.repeat(1000), UNBOUND_BYTES)] {
            let (mut near, far) = connected().await;
            tokio::spawn(run(Socket::new(far), server(), |_, _| {}));
            near.write_all(&bytes).await.unwrap();
            let mut answers = Vec::new();
            near.read_to_end(&mut answers).await.unwrap();
            assert_eq!(answers[answered..], [0, 0, 0, 16, 0x80, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0]);
        }
    }

    #[tokio::test]
    async fn any_amount_may_follow_a_bind_without_waiting_for_its_response() {
        let (mut near, far) = connected().await;
        tokio::spawn(run(Socket::new(far), server(), |session, _| session.accept_bind()));
        let bind = Bind::new(BindKind::Transmitter, "acme", "pw");
        let mut client = Session::<()>::client(SessionConfig::default(), bind, Instant::now());
        near.write_all(&[client.output(), &ENQUIRE_LINK.repeat(1000)[..]].concat()).await.unwrap();
        near.read_exact(&mut [0; 16 * 1001]).await.unwrap();
    }

    #[test]
    fn all_that_has_come_is_read_in_one_turn_even_if_it_comes_in_records() {
        let records = AsyncReadExt::chain(&ENQUIRE_LINK[..], &ENQUIRE_LINK[..]);
        let (mut socket, mut session) =
            (Socket::over(tokio::io::join(records, tokio::io::sink())), server());
        socket.read(&mut Context::from_waker(Waker::noop()), &mut session);
        assert_eq!(session.input().len(), 2 * ENQUIRE_LINK.len());
    }

    #[test]
    fn buffers_stay_small_when_the_peer_never_reads_or_the_caller_takes_no_events() {
        for take_events in [true, false] {
            let (mut near, far) = duplex(4096);
            let (mut socket, mut session) = (Socket::over(far), server());
            socket.allowance = None;
            let cx = &mut Context::from_waker(Waker::noop());
            for _ in 0..200 {
                let _ = Pin::new(&mut near).poll_write(cx, &ENQUIRE_LINK.repeat(256));
                let _ = socket.poll_read(cx, &mut session);
                if take_events {
                    assert_eq!(session.poll_event(Instant::now()), None);
                }
                let _ = socket.poll_write(cx, &mut session);
            }
            assert!(socket.paused);
            assert!(session.input().len() + session.output().len() < 80 * 1024);
        }
    }
}
