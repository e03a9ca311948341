//! Load for any SMPP gateway or for our HTTP API, with a ledger of what became of each part.
//!
//! The bench is both the gateway's customer and its supplier. It sends the standard load: 70% of
//! messages in one part, 20% in two and 10% in three, in GSM with an 8-bit header, and a receipt
//! asked for every part. Each part starts with a tag by which the supplier knows it again, so the
//! gateway must keep the parts' boundaries.
//!
//! The gateway may be killed and restarted during a run. Binds come back, a submit that got no
//! answer is sent again, and the copies that this explains are kept apart from the gateway's own.

mod hold;
mod http;
mod latency;
mod ledger;
mod line;
mod load;
mod options;
mod receipts;
mod report;
mod rig;
#[cfg(test)]
mod tests;
mod traffic;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::time::{Duration, Instant};

use smpp::CloseReason;
use tokio::task::spawn_blocking;

use self::http::Webhook;
pub use self::latency::Latency;
pub use self::options::BenchOptions;
pub use self::report::{Held, Interval, Progress, Report};
use self::rig::Rig;
use crate::shell::Driven;
use crate::supplier::{Behaviour, ListenError, ReceiptStyle, Server, Smsc, SupplierOptions};

const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

/// How long an interrupted run waits for what is under way.
const INTERRUPT_GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("cannot find the gateway {gateway:?}: {error}")]
    Resolve { gateway: String, error: io::Error },
    #[error("the gateway took {bound} of {wanted} binds: {reason}")]
    Bind { bound: usize, wanted: usize, reason: CloseReason },
    #[error("cannot connect to the gateway's HTTP API: {0}")]
    Connect(io::Error),
    #[error("the gateway never bound to {0}; give it a supplier there, and a route to it")]
    NoSupplierBind(SocketAddr),
    #[error("the gateway made {bound} of {wanted} binds to the supplier")]
    FewSupplierBinds { bound: usize, wanted: usize },
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
}

/// A run on a task of its own. Dropping it cuts its connections.
pub struct Bench(Driven<Rig>);

impl Bench {
    /// Starts the supplier side alone, so that a gateway can be told its address.
    /// `options.gateway` is not used: the load begins with [`connect`](Self::connect).
    pub async fn listen(options: BenchOptions) -> Result<Self, ListenError> {
        let BenchOptions { listen, seed, response_delay, receipt_delay, .. } = options;
        // The cap on pending parts is what bounds the receipts held, so the supplier needs room for it.
        let pending = usize::try_from(options.max_pending).unwrap_or(usize::MAX);
        let usual = Behaviour::default();
        let backlog = usual.backlog.saturating_add(pending);
        let receipts = if options.hold_receipts { ReceiptStyle::None } else { usual.receipts };
        let behaviour = Behaviour { response_delay, receipt_delay, backlog, receipts, ..usual };
        let server = Server::listen(SupplierOptions { listen, seed, behaviour }).await?;
        let mut webhook = None;
        if let Some(address) = options.webhook {
            let listening = Webhook::listen(address).await;
            webhook = Some(listening.map_err(|error| ListenError { address, error })?);
        }
        Ok(Self(Driven::spawn(Rig::new(options, server, webhook, Instant::now()))))
    }

    pub fn supplier_addr(&self) -> SocketAddr {
        self.0.read(|rig| rig.server.address)
    }

    /// Binds to the gateway, and submits once it has also bound to the supplier.
    /// Call it again if the gateway comes back at another address.
    pub fn connect(&self, gateways: impl IntoIterator<Item = SocketAddr>) {
        self.0.update(|rig| rig.connect(gateways.into_iter().collect(), Instant::now()));
    }

    /// Reads or changes the supplier side: its totals, its behaviour, its binds.
    pub fn supplier<R>(&self, with: impl FnOnce(&mut Smsc) -> R) -> R {
        self.0.update(|rig| with(&mut rig.server.smsc))
    }

    pub fn progress(&self) -> Progress {
        self.0.read(|rig| rig.traffic.ledger.progress())
    }

    /// Waits until the progress meets a condition. `None` if the run ends first.
    pub async fn wait_until(
        &self,
        mut condition: impl FnMut(&Progress) -> bool,
    ) -> Option<Progress> {
        let attempt = |rig: &mut Rig| {
            let met = Some(rig.traffic.ledger.progress()).filter(&mut condition);
            (met.is_some() || rig.has_ended()).then_some(met)
        };
        self.0.wait(attempt).await
    }

    /// Lets held receipts return, as soon as the supplier has every part.
    pub fn release_receipts(&self) {
        self.0.update(|rig| rig.hold.iter_mut().for_each(|hold| hold.may_release = true));
    }

    /// Begins no more messages. The run ends when those under way have.
    pub fn stop_submitting(&self) {
        self.0.update(|rig| rig.traffic.stop());
    }

    /// Waits for the run to end and both sides to unbind.
    pub async fn finish(self) -> Result<Report, BenchError> {
        self.0.wait(Rig::take_outcome).await
    }
}

/// The `bench` command. Prints a line to `progress` each second, and the report to `out`.
/// When `stop` completes, the run is wound up early.
pub async fn run(
    options: BenchOptions,
    out: &mut impl Write,
    progress: &mut impl Write,
    stop: impl Future<Output = ()>,
) -> Result<Report, BenchError> {
    let mut addresses = Vec::new();
    let gateways = if options.http.is_empty() { &options.gateway } else { &options.http };
    for gateway in gateways {
        let found = tokio::net::lookup_host(gateway).await;
        addresses.extend(
            found.map_err(|error| BenchError::Resolve { gateway: gateway.clone(), error })?,
        );
    }
    let (json, gateways) = (options.json, gateways.join(", "));
    let mut is_holding = options.hold_receipts;
    let bench = Bench::listen(options).await?;
    writeln!(progress, "Binding to {gateways}; the supplier is on {}", bench.supplier_addr())?;
    bench.connect(addresses);

    let mut wind_up = pin!(async {
        stop.await;
        bench.stop_submitting();
        bench.release_receipts();
        if bench.progress().submitted > 0 {
            tokio::time::sleep(INTERRUPT_GRACE).await;
        }
        bench.0.update(|rig| rig.give_up(Instant::now()));
        std::future::pending::<()>().await;
    });
    // A line, the end of the input and a failure to read it all mean the same.
    let mut release = pin!(async { spawn_blocking(|| io::stdin().lines().next()).await });
    let mut outcome = pin!(bench.0.wait(Rig::take_outcome));
    let mut ticks = tokio::time::interval(PROGRESS_PERIOD);
    ticks.reset();
    let report = loop {
        tokio::select! {
            outcome = &mut outcome => break outcome?,
            () = &mut wind_up => {}
            _ = &mut release, if is_holding => {
                is_holding = false;
                bench.release_receipts();
            }
            _ = ticks.tick() => writeln!(progress, "{}", bench.progress())?,
        }
    };
    writeln!(out, "{}", if json { report.to_json() } else { report.to_string() })?;
    Ok(report)
}
