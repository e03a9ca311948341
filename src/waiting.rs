//! A node that does not know the cluster's catalogue yet: alive, but of no use to anyone.

use std::convert::Infallible;
use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use gateway::Door;
use tokio::net::TcpListener;

/// Answers health checks until it is dropped.
pub async fn answer_checks(listener: &TcpListener) -> Result<Infallible> {
    let listener = TcpListener::from_std(listener.as_fd().try_clone_to_owned()?.into())?;
    // A connection that was kept would go on hearing these answers.
    let answer = |status, text| get(async move || (status, [(header::CONNECTION, "close")], text));
    let routes = Router::new()
        .route("/healthz", answer(StatusCode::OK, "ok\n"))
        .route("/readyz", answer(StatusCode::SERVICE_UNAVAILABLE, "waiting for the catalogue\n"))
        .fallback(async || {
            let detail = "the node is waiting for the catalogue, and can judge no token yet";
            let problem = web::Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail);
            ([(header::CONNECTION, "close")], problem)
        });
    axum::serve(listener, routes).await?;
    bail!("the admin listener stopped by itself")
}

/// Answers every bind with "try later" until it is dropped, since no password can be judged yet.
pub async fn turn_customers_away(door: Option<Arc<Door>>) -> Infallible {
    if let Some(door) = door {
        gateway::turn_away(door).await;
    }
    std::future::pending().await
}

/// The same, for HTTP.
pub async fn turn_requests_away(door: Option<Arc<Door>>) -> Infallible {
    if let Some(door) = door {
        gateway::http::turn_away(door).await;
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use catalogue::Config;
    use smpp::Status;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    async fn bind(mut stream: impl tls::Stream) -> Status {
        let header = [25_u32, 9, 0, 1].map(u32::to_be_bytes).concat();
        stream.write_all(&[&header[..], b"a\0p\0\0\x34\0\0\0"].concat()).await.unwrap();
        stream.flush().await.unwrap();
        stream.read_u64().await.unwrap();
        Status(stream.read_u32().await.unwrap())
    }

    #[tokio::test]
    async fn a_bind_through_a_proxy_is_told_to_try_later() {
        let config = Config::parse("smpp.trusted_proxies = ['127.0.0.1']", "a.toml").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tokio::spawn(turn_customers_away(Some(Door::new(config.smpp, listener, None, usize::MAX))));

        let header = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 2775\r\n";
        stream.write_all(header).await.unwrap();
        assert_eq!(bind(stream).await, Status::QUEUE_FULL);
    }

    #[tokio::test]
    async fn a_bind_over_tls_is_told_to_try_later() {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
        let keys = format!("smpp.tls = {{ certificate = {0:?}, key = {0:?} }}", file.path());
        let config = Config::parse(&keys, "a.toml").unwrap();
        let plain = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let secure = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(secure.local_addr().unwrap()).await.unwrap();
        let door = Door::new(config.smpp, plain, Some(secure), usize::MAX);
        tokio::spawn(turn_customers_away(Some(door)));

        let pin = tls::Trust::Pinned(vec![tls::Fingerprint::of(made.cert.der())]);
        let client = tls::Connector { trust: Some(pin), ..Default::default() };
        let stream = client.connect("localhost", stream).await.unwrap();
        assert_eq!(bind(stream).await, Status::QUEUE_FULL);
    }
}
