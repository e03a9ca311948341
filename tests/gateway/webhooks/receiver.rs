//! A customer's web server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc;

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::harness::{PATIENCE, wait};

pub struct Receiver {
    pub address: SocketAddr,
    /// With none, requests are held until there is one.
    status: watch::Sender<Option<StatusCode>>,
    posts: mpsc::Receiver<Post>,
}

pub struct Post {
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Receiver {
    pub fn start() -> Self {
        let (status, (tell, posts)) =
            (watch::Sender::new(Some(StatusCode::NO_CONTENT)), mpsc::sync_channel(1024));
        let (statuses, tell) = (status.subscribe(), Arc::new(tell));
        let take = async move |uri: Uri, headers: HeaderMap, body: String| {
            let (mut statuses, early) = (statuses.clone(), *statuses.borrow());
            tell.try_send(Post { target: uri.to_string(), headers, body }).ok();
            let late = statuses.wait_for(|status| early.or(*status).is_some()).await;
            early.or(late.ok().and_then(|status| *status)).unwrap_or(StatusCode::GONE)
        };
        let address = wait("a port", async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
            address
        });
        Self { address, status, posts }
    }

    /// A port that speaks TLS, and passes what it hears to this receiver.
    pub fn behind(&self, acceptor: tls::Acceptor) -> u16 {
        let address = self.address;
        wait("a TLS port", async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let port = listener.local_addr().unwrap().port();
            tokio::spawn(async move {
                loop {
                    let (reader, writer) = listener.accept().await.unwrap().0.into_split();
                    let Ok((mut outer, _)) = acceptor.accept(reader, writer, false).await else {
                        continue;
                    };
                    let mut inner = TcpStream::connect(address).await.unwrap();
                    tokio::spawn(async move {
                        tokio::io::copy_bidirectional(&mut outer, &mut inner).await
                    });
                }
            });
            port
        })
    }

    pub fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.address)
    }

    pub fn answer(&self, status: u16) {
        self.status.send_replace(Some(status.try_into().unwrap()));
    }

    pub fn hold(&self) {
        self.status.send_replace(None);
    }

    #[track_caller]
    pub fn next(&self) -> Post {
        self.posts.recv_timeout(PATIENCE).expect("no webhook came")
    }

    /// Those that have come and have not been looked at.
    pub fn rest(&self) -> Vec<Post> {
        self.posts.try_iter().collect()
    }
}

impl Post {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}
