//! One node's life: the catalogue, the engine, then the sockets, and on the way down the reverse.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use catalogue::Config;
use cluster::books::Follower;
use cluster::presence::Presence;
use cluster::{Keeper, Site};
use stream::{DataDir, Engine, Node};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use view::View;

use crate::member::Member;
use crate::roles::{Role, Roles};
use crate::signals::{Hangups, Signals};
use crate::{engine, waiting};

/// After this, customers are answered though the node is not ready, and are told to try later.
const READY_WAIT: Duration = Duration::from_secs(10);
/// Waiting does not mend a full disk, and submits can wait for a replay.
const EMBEDDED_READY_WAIT: Duration = Duration::from_secs(3);
const READY_POLL: Duration = Duration::from_millis(5);
/// The sockets keep the drain deadline themselves, and then need a moment to close.
const DRAIN_GRACE: Duration = Duration::from_secs(2);
/// Without a goodbye, the other nodes count our binds for a few seconds more.
const GOODBYE_WAIT: Duration = Duration::from_secs(1);
/// Every customer binds again at once after a restart.
const BACKLOG: u32 = 4096;

pub struct Listeners {
    /// For the gateway role only.
    pub smpp: Option<Arc<gateway::Door>>,
    pub http: Option<Arc<gateway::Door>>,
    pub admin: TcpListener,
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Runs a node until a signal comes, its engine fails or `meanwhile` fails. `meanwhile` starts
/// once customers are answered.
pub async fn run(
    config: &Config,
    roles: &Roles,
    listeners: Listeners,
    signals: &mut Signals,
    hangups: Hangups,
    meanwhile: impl Future<Output = Result<()>>,
) -> Result<()> {
    let ready_by = Instant::now() + READY_WAIT;
    let mut meanwhile = pin!(async {
        meanwhile.await?;
        std::future::pending::<Result<Infallible>>().await
    });
    // A second process on this folder must fail before it publishes anything.
    let data_dir = DataDir::open(&config.node.data_dir)?;
    let admin_tls = crate::run::admin_tls(&config.admin)?;
    let site = Site::to_write(config)?;
    let (keeper, known) = Keeper::start(&site, config)?;
    let (certificates, tokens) = (config.certificates(), keeper.tokens.clone());
    // It holds the keeper, whose thread ends with it.
    let keeping = AbortOnDropHandle::new(tokio::spawn(async move {
        let reload = || {
            certificates.iter().for_each(tls::Acceptor::reload);
            keeper.reload();
        };
        hangups.for_each(reload).await;
        std::future::pending::<()>().await;
    }));
    let informed = async {
        let view = View::from(known.await??);
        anyhow::Ok((Follower::start(&site, &view).await?, view))
    };
    let (_follower, view) = tokio::select! {
        informed = informed => informed?,
        Err(error) = wait_for_catalogue(&listeners, ready_by, &mut meanwhile) => return Err(error),
        () = signals.next() => return Ok(()),
    };
    let id = data_dir.node;
    drop(data_dir);

    let monitor = monitor::Monitor::new(config.node.data_dir.clone());
    let mut engine = engine::start(config, roles, &view, &monitor)?;
    let (node, stop, drain_timeout) =
        (engine.node(), CancellationToken::new(), config.node.drain_timeout);
    let accounts = gateway::Accounts::new(view.clone());
    let seat =
        admin::Seat::new(id, &site, tokens, accounts.clone(), crate::roles::warn_of_missing)?;
    let desk = rates::Desk::new(node.clone(), view.clone(), site.clone());
    let backend = admin::Backend {
        rates: desk.clone(),
        node: node.clone(),
        view: view.clone(),
        monitor: monitor.clone(),
        stop: stop.clone(),
        seat: seat.clone(),
    };
    let serving = admin::serve(listeners.admin, admin_tls, &config.node.data_dir, backend);
    tokio::spawn(
        serving.map_err(|error| anyhow!("cannot store the admin API's address: {error}"))?,
    );
    tokio::spawn(view.captures.clone().relay(node.clone()));
    tokio::spawn(gateway::credit::serve(accounts.credit.clone(), node.clone(), stop.clone()));
    let links = Arc::new(smpp_connector::Links::default());
    let member = Member {
        id,
        started_at: stream::Timestamp::now(),
        host: cluster::host_name(),
        roles: roles.clone(),
        node: node.clone(),
        view: view.clone(),
        accounts: accounts.clone(),
        links: links.clone(),
    };
    let watching = crate::watch::start(monitor, &member, config);
    tokio::spawn(stop.clone().run_until_cancelled_owned(watching));
    let presence = Presence::start(&site, member, seat.attendance.clone())?;

    let mut sockets = JoinSet::new();
    let serve = async {
        let soon = config.kafka.is_none().then(|| Instant::now() + EMBEDDED_READY_WAIT);
        wait_until_ready(&node, soon.unwrap_or(ready_by)).await;
        if let Some(door) = listeners.http {
            let (node, accounts, stop) = (node.clone(), accounts.clone(), stop.clone());
            sockets.spawn(gateway::http::serve(door, node, accounts, stop, drain_timeout));
        }
        if let Some(door) = listeners.smpp {
            sockets.spawn(gateway::serve(
                door,
                node.clone(),
                accounts,
                stop.clone(),
                drain_timeout,
            ));
        }
        if roles.has(Role::Gateway) {
            let (node, view, stop) = (node.clone(), view.clone(), stop.clone());
            sockets.spawn(gateway::webhooks::serve(node, view, stop, drain_timeout));
        }
        if roles.has(Role::Billing) {
            sockets.spawn(rates::poll_folders(desk, stop.clone()));
            sockets.spawn(exports::serve(node.clone(), view.catalogue.clone(), stop.clone()));
        }
        if roles.has(Role::Connector) {
            sockets.spawn(links.run(node, view, stop.clone(), drain_timeout));
        }
        tokio::select! {
            Err(error) = meanwhile => Err(error),
            Some(_) = sockets.join_next() => bail!("the gateway or the connector stopped by itself"),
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
    drop(keeping);
    let stopping = async {
        if timeout(drain_timeout + DRAIN_GRACE, sockets.join_all()).await.is_err() {
            tracing::warn!("cutting the connections that outlasted node.drain_timeout");
        }
        let stopped = stop_engine(engine).await;
        if timeout(GOODBYE_WAIT, presence.leave()).await.is_err() {
            tracing::debug!("not waiting for the goodbye to the other nodes");
        }
        stopped
    };
    signals.unless_repeated(stopping).await.and(served)
}

/// Keeps the ports answered. No stage, link or bind may run yet: the file may be stale.
async fn wait_for_catalogue(
    listeners: &Listeners,
    ready_by: Instant,
    meanwhile: impl Future<Output = Result<Infallible>>,
) -> Result<Infallible> {
    let late = async {
        sleep_until(ready_by).await;
        tracing::warn!("the catalogue is not known yet; customers will be told to try later");
        tokio::select! {
            failed = meanwhile => failed,
            never = waiting::turn_customers_away(listeners.smpp.clone()) => Ok(never),
            never = waiting::turn_requests_away(listeners.http.clone()) => Ok(never),
        }
    };
    tokio::select! {
        failed = late => failed,
        failed = waiting::answer_checks(&listeners.admin) => failed,
    }
}

async fn wait_until_ready(node: &Node, ready_by: Instant) {
    let ready = async {
        while !node.is_ready() {
            sleep(READY_POLL).await;
        }
    };
    if timeout_at(ready_by, ready).await.is_err() {
        tracing::warn!("not ready to store messages yet; customers will be told to try later");
    }
}

async fn stop_engine(engine: Engine) -> Result<()> {
    Ok(tokio::task::spawn_blocking(|| engine.stop()).await??)
}
