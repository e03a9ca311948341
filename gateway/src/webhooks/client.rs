//! Makes one endpoint's calls, over connections that it shares with no other.
//!
//! We dial for ourselves, so the address that is judged is the one connected to, and there is no
//! proxy or redirect to turn off.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::{Body, to_bytes};
use axum::http::{self, HeaderMap, Method, header};
use catalogue::Customer;
use catalogue::url::{Host, Origin, Url};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tls::{Authorities, Connector, Stream, Trust};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::breaker::Failure;
use super::endpoint::Call;
use super::guard;
use super::style::{Reply, Request};

/// For all of one request, from the name's lookup to the reply's last byte.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// For each of a name's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// For a reply's head, and again for its body.
const LONGEST_REPLY: usize = 64 << 10;
const AUTHORITIES_AGE: Duration = Duration::from_mins(10);
const USER_AGENT: &str = concat!("SMSluice/", env!("CARGO_PKG_VERSION"));
const NOT_IN_A_TARGET: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\').add(b'^');

#[derive(Default)]
pub struct Client {
    /// The most recently used is last.
    idle: Mutex<Vec<Connection>>,
    /// Ends the calls in flight. Those that have no status yet fail.
    pub cut: CancellationToken,
}

struct Connection {
    sender: SendRequest<Body>,
    /// It serves only calls for which it would have been dialled just so.
    dialled_for: (Arc<Customer>, Origin, bool),
    used_at: Instant,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl Client {
    /// Returns how many of the requests were taken, and why the next was not.
    pub async fn call(&self, call: &Call) -> (usize, Option<Failure>) {
        for (taken, (_, request)) in call.requests.iter().enumerate() {
            if let Err(failure) = self.send(call, request).await {
                return (taken, Some(failure));
            }
        }
        (call.requests.len(), None)
    }

    /// Closes idle connections that are old, or beyond `room`.
    pub fn trim(&self, room: usize) {
        let (mut idle, now) = (self.idle.lock(), Instant::now());
        let old = idle.partition_point(|it| it.used_at + IDLE_TIMEOUT <= now);
        let excess = idle.len().saturating_sub(room);
        idle.drain(..old.max(excess));
    }

    async fn send(&self, call: &Call, request: &Request) -> Result<(), Failure> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let late = || unanswered(format_args!("no answer in {} s", REQUEST_TIMEOUT.as_secs()));
        let asked = self.cut.run_until_cancelled(timeout_at(deadline, self.ask(call, request)));
        let asked = asked.await.ok_or_else(|| unanswered("no answer before we stopped"))?;
        let (connection, response) = asked.map_err(|_| late())??;
        let (head, body) = response.into_parts();
        let body = timeout_at(deadline, to_bytes(Body::new(body), LONGEST_REPLY));
        let body = self.cut.run_until_cancelled(body).await.and_then(|body| body.ok()?.ok());
        if body.is_some() {
            self.idle.lock().push(Connection { used_at: Instant::now(), ..connection });
        }
        let reply = Reply { status: head.status, body: body.unwrap_or_default() };
        let retry_after = retry_after(&head.headers);
        let refused = Failure::Refused { status: head.status, retry_after };
        call.style.is_taken(&reply).then_some(()).ok_or(refused)
    }

    async fn ask(
        &self,
        call: &Call,
        request: &Request,
    ) -> Result<(Connection, http::Response<hyper::body::Incoming>), Failure> {
        if let Some(mut connection) = self.reuse(call)
            && connection.sender.ready().await.is_ok()
            // The peer may have been closing it as idle, which is no failure of the endpoint's.
            && let Ok(response) = connection.sender.send_request(build(&call.url, request)?).await
        {
            return Ok((connection, response));
        }
        let mut connection = connect(call).await?;
        let response = connection.sender.send_request(build(&call.url, request)?).await;
        Ok((connection, response.map_err(unanswered)?))
    }

    fn reuse(&self, call: &Call) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let at =
            idle.iter().rposition(|Connection { dialled_for: (by, to, trusted), .. }| {
                Arc::ptr_eq(by, &call.customer)
                    && (to, *trusted) == (&call.url.origin, call.is_operators)
            })?;
        Some(idle.remove(at))
    }
}

fn build(url: &Url, request: &Request) -> Result<http::Request<Body>, Failure> {
    let target = request.target.split('#').next().unwrap_or_default();
    let slash = if target.starts_with('/') { "" } else { "/" };
    let mut builder = http::Request::builder()
        .method(&request.method)
        .uri(format!("{slash}{}", utf8_percent_encode(target, NOT_IN_A_TARGET)))
        .header(header::HOST, url.origin.authority())
        .header(header::USER_AGENT, USER_AGENT);
    if request.method != Method::GET {
        builder = builder.header(header::CONTENT_LENGTH, request.body.len());
    }
    if let Some(authorization) = &url.authorization {
        builder = builder.header(header::AUTHORIZATION, authorization);
    }
    let builder = request.headers.iter().fold(builder, |it, (name, value)| it.header(*name, value));
    builder.body(request.body.clone().into()).map_err(unanswered)
}

async fn connect(call: &Call) -> Result<Connection, Failure> {
    let origin = &call.url.origin;
    let mut stream: Box<dyn Stream> = Box::new(dial(call).await?);
    if origin.is_https {
        let trust = match &call.customer.webhook.trust {
            Some(trust) => Some(trust.clone()),
            None => system_authorities().await.map(Trust::Authorities),
        };
        let connector = Connector { trust, ..Connector::default() };
        stream = connector.connect(&origin.host.to_string(), stream).await.map_err(unanswered)?;
    }
    let shaken = Builder::new().max_buf_size(LONGEST_REPLY).handshake(TokioIo::new(stream)).await;
    let (sender, driver) = shaken.map_err(unanswered)?;
    Ok(Connection {
        sender,
        dialled_for: (call.customer.clone(), origin.clone(), call.is_operators),
        used_at: Instant::now(),
        _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
    })
}

async fn dial(call: &Call) -> Result<TcpStream, Failure> {
    let Origin { host, port, .. } = &call.url.origin;
    let addresses: Vec<SocketAddr> = match host {
        Host::Ipv4(address) => vec![(*address, *port).into()],
        Host::Ipv6(address) => vec![(*address, *port).into()],
        Host::Domain(name) => {
            lookup_host((name.as_str(), *port)).await.map_err(unanswered)?.collect()
        }
    };
    let mut failure =
        unanswered("its address is not public, and not in the customer's webhook.allowed_networks");
    for address in addresses {
        if call.is_operators || guard::may_dial(address.ip(), &call.customer.webhook) {
            failure = match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
                Ok(Ok(stream)) => {
                    return stream.set_nodelay(true).map(|()| stream).map_err(unanswered);
                }
                Ok(Err(error)) => unanswered(format_args!("cannot connect: {error}")),
                Err(_) => unanswered("cannot connect: timed out"),
            };
        }
    }
    Err(failure)
}

/// Reading them costs far more than a handshake, and some receivers close after each request.
async fn system_authorities() -> Option<Authorities> {
    use tokio::sync::Mutex;
    static KNOWN: Mutex<Option<(Instant, Authorities)>> = Mutex::const_new(None);
    let mut known = KNOWN.lock().await;
    if known.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() > AUTHORITIES_AGE) {
        let read = tokio::task::spawn_blocking(Authorities::of_system).await.ok().flatten();
        *known = read.map(|authorities| (Instant::now(), authorities));
    }
    known.as_ref().map(|(_, authorities)| authorities.clone())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

fn unanswered(why: impl ToString) -> Failure {
    Failure::Unanswered(why.to_string())
}
