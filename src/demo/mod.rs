//! `smsluice demo`

mod cast;
mod office;
mod story;
mod tour;
mod traffic;

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use catalogue::Config;
use gateway::Door;
use proto::events::Event;
use simulator::{Supplier, SupplierOptions};
use stream::Span;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::events;
use crate::roles::Roles;
use crate::send::reachable;
use crate::service::{self, Listeners};
use crate::signals::{Hangups, Signals};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const USUAL_PORT: SocketAddr = SocketAddr::new(LOOPBACK, 2775);
const USUAL_HTTP_PORT: SocketAddr = SocketAddr::new(LOOPBACK, 8080);
const USUAL_ADMIN_PORT: SocketAddr = SocketAddr::new(LOOPBACK, 9775);
const FREE_PORT: SocketAddr = SocketAddr::new(LOOPBACK, 0);
const CUSTOMER: &str = "acme";
const PASSWORD: &str = "s3cret";
const TOKEN: &str = "a-token-for-the-demo-only";
const TOUR_TIMEOUT: Duration = Duration::from_secs(30);
const EVENTS_WAITING: usize = 256;

#[derive(clap::Args)]
pub struct Options {
    /// Where customers bind [default: 127.0.0.1:2775, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,

    /// Where the HTTP API is [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    http: Option<SocketAddr>,

    /// Where the console is [default: 127.0.0.1:9775, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    admin: Option<SocketAddr>,
}

pub async fn run(options: Options) -> Result<()> {
    let mut signals = Signals::catch()?;
    let smpp = listen(options.listen, USUAL_PORT, "--listen")?;
    let http = listen(options.http, USUAL_HTTP_PORT, "--http")?;
    let admin = listen(options.admin, USUAL_ADMIN_PORT, "--admin")?;
    let (gateway, api) = (reachable(smpp.local_addr()?), reachable(http.local_addr()?));
    let folder = tempfile::Builder::new().prefix("smsluice-demo-").tempdir();
    let folder = folder.map_err(|error| anyhow!("cannot make a temporary folder: {error}"))?;
    let supplier = Supplier::start(SupplierOptions::any_port()).await?;
    let mut others = Vec::new();
    for carrier in &cast::CARRIERS {
        others.push(Supplier::start_observed(carrier.options(), |_| {}).await?);
    }
    let addresses = Vec::from_iter(others.iter().map(Supplier::local_addr));
    let config = cast::configuration(folder.path(), supplier.local_addr(), &addresses)?;
    let smpp = Some(Door::new(config.smpp.clone(), smpp, None, usize::MAX));
    let http = Some(Door::new(config.http.clone(), http, None, usize::MAX));
    let listeners = Listeners { smpp, http, admin };

    let mut reader = JoinSet::new();
    let show = async {
        let (sender, events) = mpsc::channel(EVENTS_WAITING);
        let client = admin::Client::local(&config.node.data_dir)?;
        let console = client.console_link();
        office::send_sheets(&client).await?;
        office::pay_if_due(&client, office::FIRST_INVOICE).await?;
        let config = config.clone();
        reader.spawn_blocking(move || forward_events(&config, &sender));
        tokio::select! {
            Some(read) = reader.join_next() => read?,
            shown = show(gateway, api, &console, &supplier, events) => shown,
            never = office::keep_paying(&client) => match never {},
            Err(error) = traffic::run(gateway, &others) => Err(error),
        }
    };
    service::run(&config, &Roles::all(), listeners, &mut signals, Hangups::NONE, show).await?;
    // Or it would see its files vanish, and say so.
    reader.shutdown().await;
    folder.close().map_err(|error| anyhow!("cannot remove the temporary folder: {error}"))
}

fn listen(address: Option<SocketAddr>, usual: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = match address {
        Some(address) => service::listen(address),
        None => service::listen(usual).or_else(|_| service::listen(FREE_PORT)),
    };
    let address = address.unwrap_or(FREE_PORT);
    listener.map_err(|error| anyhow!("cannot listen on {address}: {error}; try another {flag}"))
}

/// Only the visitor's, or the other customers' would flood the terminal.
fn forward_events(config: &Config, sender: &mpsc::Sender<Event>) -> Result<()> {
    events::read(config, Span { from_start: true, follow: true }, |event| {
        ensure!(!sender.is_closed(), "the demo is over");
        if let Some(event) = event.filter(|event| event.customer == CUSTOMER) {
            sender.blocking_send(event)?;
        }
        Ok(())
    })
}

async fn show(
    gateway: SocketAddr,
    api: SocketAddr,
    console: &str,
    supplier: &Supplier,
    mut events: mpsc::Receiver<Event>,
) -> Result<()> {
    let mut out = io::stdout();
    writeln!(out, "SMSluice demo: the real gateway, between a simulated customer and supplier.")?;
    let tour = tokio::time::timeout(TOUR_TIMEOUT, tour::run(gateway, supplier, &mut events));
    tour.await.map_err(|_| anyhow!("the demo's messages did not get through in time"))??;

    // Under `cargo run`, the program is not on the PATH.
    let program = std::env::args_os().next().unwrap_or_else(|| "smsluice".into());
    let program = program.display();
    writeln!(
        out,
        "\nYour turn. Bind an SMPP client to {gateway} with system_id {CUSTOMER} and \
         password {PASSWORD}, or try:\
         \n  {program} send --gateway {gateway} --password {PASSWORD} \"Hello\"\
         \n  curl http://{api}/v1/messages --oauth2-bearer {TOKEN} \
         --json '{{\"to\": \"+447700900123\", \"text\": \"Hello\"}}'\
         \nWhat you send shows up here, and reaches no real handset. Ctrl-C ends the demo.\
         \n\nOther customers are sending meanwhile. Watch them in the console:\n  {console}"
    )?;
    while let Some(event) = events.recv().await {
        story::tell(&event)?;
    }
    // The reader has failed, and is about to say why.
    std::future::pending().await
}
