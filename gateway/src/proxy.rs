//! The PROXY protocol, by which a load balancer says whose connection it brings.

use std::io;
use std::net::SocketAddr;

use proxy_header::{Error, ParseConfig, ProxyHeader};
use smpp::CloseReason;
use tokio::io::{AsyncRead, AsyncReadExt};

const SIGNATURES: [&[u8]; 2] = [b"PROXY", b"\r\n\r\n\0\r\nQUIT\n"];

/// Reads the header, if the connection begins with one. Returns the address that it names, and
/// the bytes that came after it.
pub async fn read_header(
    stream: &mut (impl AsyncRead + Unpin),
) -> io::Result<(Option<SocketAddr>, Vec<u8>)> {
    let mut bytes = Vec::new();
    // The format limits a header to a little over 64 KiB.
    while stream.read_buf(&mut bytes).await? > 0 {
        if !SIGNATURES.iter().any(|it| bytes.starts_with(it) || it.starts_with(&bytes)) {
            return Ok((None, bytes));
        }
        match ProxyHeader::parse(&bytes, ParseConfig { include_tlvs: false, ..Default::default() })
        {
            Ok((header, length)) => {
                return Ok((header.proxied_address().map(|it| it.source), bytes[length..].into()));
            }
            Err(Error::BufferTooShort) => {}
            Err(error) => {
                let why = format!("its PROXY header is malformed: {error}");
                return Err(io::Error::new(io::ErrorKind::InvalidData, why));
            }
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Whether a session closed because it took the start of a header for an SMPP length.
pub fn met_header(why: CloseReason) -> bool {
    let CloseReason::BadFrame { length } = why else { return false };
    SIGNATURES.iter().any(|signature| signature.starts_with(&length.to_be_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &[u8] = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 2775\r\n";
    const V2: &[u8] =
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0C\xC0\0\x02\x07\xC0\0\x02\x01\x0F\xA0\x0A\xD7";

    #[tokio::test]
    async fn either_version_is_read_wherever_it_is_cut() {
        for header in [V1, V2] {
            let bytes = [header, b"\0rest"].concat();
            for cut in 0..bytes.len() {
                let mut stream = bytes[..cut].chain(&bytes[cut..]);
                let (source, mut rest) = read_header(&mut stream).await.unwrap();
                stream.read_to_end(&mut rest).await.unwrap();
                assert_eq!((source, &rest[..]), ("192.0.2.7:4000".parse().ok(), &b"\0rest"[..]));
            }
        }
    }

    #[test]
    fn a_header_that_reaches_a_session_is_known_for_one() {
        let now = std::time::Instant::now();
        for (bytes, expected) in [(V1, true), (V2, true), (b"GET / HTTP/1.1\r\nHost: x\r\n", false)]
        {
            let mut session = smpp::Session::<()>::server(Default::default(), now);
            session.input().extend(bytes);
            let Some(smpp::Event::Closed(why)) = session.poll_event(now) else { panic!() };
            assert_eq!(met_header(why), expected);
        }
    }

    #[tokio::test]
    async fn other_protocols_pass_untouched_and_a_broken_header_is_refused() {
        for bytes in [&b"\0\0\0\x10"[..], b"\x16\x03\x01", b"POST / HTTP/1.1\r\n"] {
            let mut stream = bytes[..1].chain(&bytes[1..]);
            let (source, mut rest) = read_header(&mut stream).await.unwrap();
            stream.read_to_end(&mut rest).await.unwrap();
            assert_eq!((source, &rest[..]), (None, bytes));
        }
        for mut bytes in [&b"PROXY TCP4 x y 1 2\r\n"[..], &V2[..20]] {
            assert!(read_header(&mut bytes).await.is_err());
        }
    }
}
