//! The client, against a listener of the test's own on loopback.

use std::sync::Arc;
use std::time::Duration;

use catalogue::url::Url;
use catalogue::{Customer, WebhookStyle};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::yield_now;

use super::acme;
use crate::webhooks::breaker::Failure;
use crate::webhooks::client::Client;
use crate::webhooks::endpoint::Call;
use crate::webhooks::style::{self, Request};

const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

struct Server {
    port: u16,
    /// All that each connection has said.
    heard: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// On each connection it gives these replies to as many requests, and hangs up at the next.
    async fn start(replies: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), heard: Arc::default() };
        let replies = Vec::from_iter(replies.iter().map(ToString::to_string));
        let heard = server.heard.clone();
        tokio::spawn(async move {
            for number in 0.. {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let (heard, mut replies) = (heard.clone(), replies.clone().into_iter());
                heard.lock().push(String::new());
                tokio::spawn(async move {
                    let mut line = String::new();
                    while let Ok(1..) = stream.read_line(&mut line).await {
                        heard.lock()[number] += &line;
                        if std::mem::take(&mut line) == "\r\n" {
                            stream.write_all(replies.next()?.as_bytes()).await.ok()?;
                        }
                    }
                    Some(())
                });
            }
        });
        server
    }

    fn call(&self, customer: &Arc<Customer>, host: &str, is_operators: bool) -> Call {
        Call {
            customer: customer.clone(),
            url: Url::parse(&format!("http://{host}:{}", self.port)).unwrap(),
            is_operators,
            is_retry: false,
            style: style::of(WebhookStyle::Standard),
            requests: vec![(1, Request::default())],
        }
    }

    fn connections(&self) -> usize {
        self.heard.lock().len()
    }
}

#[tokio::test]
async fn a_customers_url_reaches_loopback_only_if_the_operator_allows_it() {
    let (server, client, customer) = (Server::start(&[OK; 9]).await, Client::default(), acme(""));
    let allowed = acme("allowed_networks = ['127.0.0.1']");
    for (host, before) in [("127.0.0.1", 0), ("localhost", 2)] {
        // Neither of these leaves a connection that the others could borrow.
        assert_eq!(client.call(&server.call(&customer, host, true)).await, (1, None));
        assert_eq!(client.call(&server.call(&allowed, host, false)).await, (1, None));
        for host in [host, "0x7f.1", "[::ffff:127.0.0.1]"] {
            let (_, failure) = client.call(&server.call(&customer, host, false)).await;
            assert!(failure.unwrap().to_string().contains("allowed_networks"), "{host}");
        }
        assert_eq!(server.connections(), before + 2);
    }
}

#[tokio::test]
async fn a_connection_is_reused_and_one_that_the_peer_drops_is_replaced() {
    let (server, client) = (Server::start(&[OK; 3]).await, Client::default());
    let call = server.call(&acme(""), "127.0.0.1", true);
    for connections in [1, 1, 1, 2] {
        assert_eq!((client.call(&call).await, server.connections()), ((1, None), connections));
    }
    client.trim(0);
    assert_eq!((client.call(&call).await, server.connections()), ((1, None), 3));
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() {
    let head =
        "HTTP/1.1 307 Moved\r\nLocation: /new\r\nRetry-After: 7\r\nContent-Length: 0\r\n\r\n";
    let server = Server::start(&[head, OK]).await;
    let outcome = Client::default().call(&server.call(&acme(""), "127.0.0.1", true)).await;
    let (status, retry_after) = (307.try_into().unwrap(), Some(Duration::from_secs(7)));
    assert_eq!(outcome, (0, Some(Failure::Refused { status, retry_after })));
    assert!(!server.heard.lock().concat().contains("/new"));
}

#[tokio::test]
async fn no_more_of_a_reply_is_read_than_its_limit() {
    let flood = "x".repeat(200_000);
    let endless_body = format!("HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n{flood}");
    let endless_head = format!("HTTP/1.1 200 OK\r\nFlood: {flood}");
    for (reply, taken) in [(endless_body, 1), (endless_head, 0)] {
        let (server, client) = (Server::start(&[&reply]).await, Client::default());
        let call = server.call(&acme(""), "127.0.0.1", true);
        let outcome = tokio::time::timeout(Duration::from_secs(15), client.call(&call)).await;
        assert_eq!(outcome.expect("it waited for the rest").0, taken);
    }
}

#[tokio::test]
async fn no_target_can_change_the_host_or_add_a_header() {
    let server = Server::start(&[OK]).await;
    let mut call = server.call(&acme(""), "ann:pw@127.0.0.1", true);
    call.requests[0].1.target = "?a=%2F é\r\nHost: localhost\"<>`\\^{|}[]#rest".into();
    assert_eq!(Client::default().call(&call).await, (1, None));
    let start = format!(
        "GET /?a=%2F%20%C3%A9%0D%0AHost:%20localhost%22%3C%3E%60%5C%5E{{|}}[] HTTP/1.1\r\n\
         host: 127.0.0.1:{}\r\n",
        server.port
    );
    let heard = server.heard.lock().concat();
    assert!(heard.starts_with(&start) && heard.contains("Basic YW5uOnB3\r\n"), "{heard}");
}

#[tokio::test]
async fn a_cut_ends_a_hung_call_and_a_status_that_came_counts() {
    let half = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\no";
    let unanswered = Failure::Unanswered("no answer before we stopped".into());
    for (reply, expected) in [("", (0, Some(unanswered))), (half, (1, None))] {
        let (server, client) = (Server::start(&[reply]).await, Client::default());
        let call = server.call(&acme(""), "127.0.0.1", true);
        let cut = async {
            while !server.heard.lock().concat().ends_with("\r\n\r\n") {
                yield_now().await;
            }
            // The reply is in the socket, and each turn lets this one thread read it.
            for _ in 0..1000 {
                yield_now().await;
            }
            client.cut.cancel();
        };
        let called = tokio::time::timeout(Duration::from_secs(15), client.call(&call));
        assert_eq!(tokio::join!(called, cut).0, Ok(expected));
    }
}
