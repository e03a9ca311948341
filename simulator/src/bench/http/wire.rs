//! A connection that carries HTTP messages whose length is stated.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use httparse::{EMPTY_HEADER, Header, Status};
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;

const LARGEST_MESSAGE: usize = 1 << 20;
const READ_SIZE: usize = 4096;
const MOST_HEADERS: usize = 32;

pub struct Wire {
    stream: TcpStream,
    input: Vec<u8>,
    pub output: Vec<u8>,
}

/// `None` until a whole message has come.
type Read<T> = io::Result<Option<T>>;

impl Wire {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, input: Vec::new(), output: Vec::new() })
    }

    /// Hands over the status and the body of a response, once it is whole.
    pub fn response<T>(&mut self, cx: &mut Context, take: impl FnOnce(u16, &[u8]) -> T) -> Read<T> {
        let head = |input: &[u8]| {
            let mut headers = [EMPTY_HEADER; MOST_HEADERS];
            let mut head = httparse::Response::new(&mut headers);
            Ok(frame(head.parse(input)?, head.headers).zip(head.code))
        };
        self.message(cx, head, take)
    }

    /// Hands over the body of a request, once it is whole.
    pub fn request<T>(&mut self, cx: &mut Context, take: impl FnOnce(&[u8]) -> T) -> Read<T> {
        let head = |input: &[u8]| {
            let mut headers = [EMPTY_HEADER; MOST_HEADERS];
            let mut head = httparse::Request::new(&mut headers);
            Ok(frame(head.parse(input)?, head.headers).zip(Some(())))
        };
        self.message(cx, head, |(), body| take(body))
    }

    pub fn write(&mut self, cx: &mut Context) -> io::Result<()> {
        while !self.output.is_empty()
            && let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(cx, &self.output)
        {
            self.output.drain(..written?);
        }
        Ok(())
    }

    fn message<H, T>(
        &mut self,
        cx: &mut Context,
        head: impl Fn(&[u8]) -> Result<Option<(Range<usize>, H)>, httparse::Error>,
        take: impl FnOnce(H, &[u8]) -> T,
    ) -> Read<T> {
        loop {
            if !self.input.is_empty()
                && let Some((body, head)) = head(&self.input).or(Err(ErrorKind::InvalidData))?
                && body.end <= self.input.len()
            {
                let taken = take(head, &self.input[body.clone()]);
                self.input.drain(..body.end);
                return Ok(Some(taken));
            }
            if self.input.len() > LARGEST_MESSAGE {
                return Err(ErrorKind::InvalidData.into());
            }
            self.input.reserve(READ_SIZE);
            match pin!(self.stream.read_buf(&mut self.input)).poll(cx)? {
                Poll::Ready(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Poll::Ready(_) => {}
                Poll::Pending => return Ok(None),
            }
        }
    }
}

/// Where the body lies.
fn frame(head: Status<usize>, headers: &[Header]) -> Option<Range<usize>> {
    let Status::Complete(start) = head else { return None };
    let length = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    Some(start..start.saturating_add(length.unwrap_or(0)))
}
