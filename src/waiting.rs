//! A node that does not know the cluster's catalogue yet: alive, but of no use to anyone.

use std::convert::Infallible;
use std::future::poll_fn;
use std::os::fd::AsFd;
use std::task::Poll;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use catalogue::Smpp;
use smpp::{Event, Session, SessionConfig, Socket, Status};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const CONNECTIONS: usize = 1024;
const BIND_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// Answers health checks until it is dropped.
pub async fn answer_checks(listener: &TcpListener) -> Result<Infallible> {
    let listener = TcpListener::from_std(listener.as_fd().try_clone_to_owned()?.into())?;
    // A connection that was kept would go on hearing these answers.
    let answer = |status, text| get(async move || (status, [(header::CONNECTION, "close")], text));
    let routes = Router::new()
        .route("/healthz", answer(StatusCode::OK, "ok\n"))
        .route("/readyz", answer(StatusCode::SERVICE_UNAVAILABLE, "waiting for the catalogue\n"));
    axum::serve(listener, routes).await?;
    bail!("the admin listener stopped by itself")
}

/// Answers every bind with "try later" until it is dropped, since no password can be judged yet.
pub async fn turn_customers_away(listener: Option<&TcpListener>, settings: &Smpp) -> Infallible {
    let Some(listener) = listener else { return std::future::pending().await };
    let mut connections = JoinSet::new();
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((stream, peer)) if connections.len() < CONNECTIONS => {
                connections
                    .spawn(timeout(BIND_TIMEOUT, refuse(stream, settings.trusts(peer.ip()))));
            }
            Ok(_) => {}
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn refuse(mut stream: TcpStream, is_from_proxy: bool) {
    let mut session = Session::<()>::server(SessionConfig::default(), Instant::now());
    if is_from_proxy {
        let Ok((_, rest)) = gateway::proxy::read_header(&mut stream).await else { return };
        session.input().extend(rest);
    }
    let mut socket = Socket::new(stream);
    poll_fn(|cx| {
        socket.read(cx, &mut session);
        while let Some(event) = session.poll_event(Instant::now()) {
            if let Event::BindRequested(_) = event {
                session.refuse_bind(Status::QUEUE_FULL);
            }
        }
        socket.write(cx, &mut session);
        if session.is_over() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    socket.close(&mut session).await;
}

#[cfg(test)]
mod tests {
    use catalogue::Config;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_bind_through_a_proxy_is_told_to_try_later() {
        let config = Config::parse("smpp.trusted_proxies = ['127.0.0.1']", "a.toml").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tokio::spawn(async move { turn_customers_away(Some(&listener), &config.smpp).await });

        let header = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 2775\r\n";
        let bind = [25_u32, 9, 0, 1].map(u32::to_be_bytes).concat();
        stream.write_all(&[&header[..], &bind, b"a\0p\0\0\x34\0\0\0"].concat()).await.unwrap();
        let mut answer = [0; 12];
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(answer[8..], Status::QUEUE_FULL.0.to_be_bytes());
    }
}
