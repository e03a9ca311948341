//! One node's life: the engine, then the sockets, and on the way down the reverse.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use catalogue::{Config, Current};
use stream::{Engine, Node};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::roles::{Role, Roles};
use crate::signals::Signals;
use crate::{admin, engine};

/// After this, customers may bind though the engine is not ready, and are told to try later.
const READY_WAIT: Duration = Duration::from_secs(10);
const READY_POLL: Duration = Duration::from_millis(5);
/// The sockets keep the drain deadline themselves, and then need a moment to close.
const DRAIN_GRACE: Duration = Duration::from_secs(2);
/// Every customer binds again at once after a restart.
const BACKLOG: u32 = 4096;

pub struct Listeners {
    /// For the gateway role only.
    pub smpp: Option<TcpListener>,
    pub admin: TcpListener,
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Runs a node until a signal comes, its engine fails or `meanwhile` fails. `meanwhile` starts
/// once customers are served.
pub async fn run(
    config: &Config,
    roles: &Roles,
    listeners: Listeners,
    signals: &mut Signals,
    meanwhile: impl Future<Output = Result<()>>,
) -> Result<()> {
    let catalogue = Current::new(config.catalogue.clone());
    let mut engine = engine::start(config, roles, &catalogue)?;
    let (node, stop, drain_timeout) =
        (engine.node(), CancellationToken::new(), config.node.drain_timeout);
    tokio::spawn(admin::serve(listeners.admin, node.clone(), stop.clone()));
    tokio::spawn(engine::ask_for_topics(node.clone(), roles.clone()));

    let mut sockets = JoinSet::new();
    let serve = async {
        wait_until_ready(&node).await;
        if let Some(listener) = listeners.smpp {
            sockets.spawn(gateway::serve(
                listener,
                config.smpp.clone(),
                node.clone(),
                gateway::Accounts::new(catalogue.clone()),
                stop.clone(),
                drain_timeout,
            ));
        }
        if roles.has(Role::Connector) {
            let links = std::sync::Arc::new(smpp_connector::Links::default());
            sockets.spawn(links.run(node, catalogue, stop.clone(), drain_timeout));
        }
        tokio::select! {
            Err(error) = meanwhile => Err(error),
            Some(_) = sockets.join_next() => bail!("the gateway or the connector stopped by itself"),
            else => std::future::pending().await,
        }
    };
    let served = tokio::select! {
        served = serve => served,
        () = signals.next() => Ok(()),
        () = engine.failed() => {
            // No answer can be recorded any more, so there is nothing to wait for.
            sockets.shutdown().await;
            signals.unless_repeated(stop_engine(engine)).await?;
            bail!("the engine stopped by itself");
        }
    };

    tracing::info!("stopping; a second signal stops at once");
    stop.cancel();
    let stopping = async {
        if timeout(drain_timeout + DRAIN_GRACE, sockets.join_all()).await.is_err() {
            tracing::warn!("cutting the connections that outlasted node.drain_timeout");
        }
        stop_engine(engine).await
    };
    signals.unless_repeated(stopping).await.and(served)
}

async fn wait_until_ready(node: &Node) {
    let ready = async {
        while !node.is_ready() {
            sleep(READY_POLL).await;
        }
    };
    if timeout(READY_WAIT, ready).await.is_err() {
        tracing::warn!("not ready to store messages yet; customers will be told to try later");
    }
}

async fn stop_engine(engine: Engine) -> Result<()> {
    Ok(tokio::task::spawn_blocking(|| engine.stop()).await??)
}
