//! The `simulate` command: a supplier that says what it sees.

use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use clap::Args;
use tokio::sync::mpsc;
use tokio::time::{Interval, MissedTickBehavior};

use crate::supplier::{ListenError, MoError, Supplier, SupplierOptions};

/// Lines that may wait for a slow terminal. Further ones are counted and left out.
const LINES_WAITING: usize = 10_000;

#[derive(Clone, Args)]
pub struct SimulateOptions {
    #[command(flatten)]
    pub supplier: SupplierOptions,

    /// Print totals this often, such as 1s, in place of a line per event
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    pub totals: Option<Duration>,

    /// Send a message from a handset this often, while a gateway is bound
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    pub mo_every: Option<Duration>,

    /// The handset's number
    #[arg(long, value_name = "NUMBER", default_value = "447700900123")]
    pub mo_from: String,

    /// The number that the handset writes to
    #[arg(long, value_name = "NUMBER", default_value = "70123")]
    pub mo_to: String,

    /// What the handset writes; a long text goes in parts
    #[arg(long, value_name = "TEXT", default_value = "Hello from a handset")]
    pub mo_text: String,
}

impl Default for SimulateOptions {
    fn default() -> Self {
        crate::defaults()
    }
}

fn parse_period(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("give a time above zero".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SimulateError {
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("cannot send the MO: {0}")]
    TooLong(sms::TooLong),
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
}

/// Runs a supplier until `stop` completes, then unbinds and prints the totals.
pub async fn simulate(
    options: SimulateOptions,
    out: &mut impl Write,
    stop: impl Future<Output = ()>,
) -> Result<(), SimulateError> {
    let (sender, mut lines) = mpsc::channel(LINES_WAITING);
    let left_out = Arc::new(AtomicU64::new(0));
    let (counter, each_event) = (Arc::clone(&left_out), options.totals.is_none());
    let supplier = Supplier::start_observed(options.supplier, move |event| {
        if each_event && sender.try_send(event.to_string()).is_err() {
            counter.fetch_add(1, Ordering::Relaxed);
        }
    })
    .await?;
    writeln!(out, "Simulated supplier listening on {}", supplier.local_addr())?;

    let [mut totals, mut mos] = [options.totals, options.mo_every].map(every);
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(line) = lines.recv() => {
                writeln!(out, "{line}")?;
                if lines.is_empty() && let count @ 1.. = left_out.swap(0, Ordering::Relaxed) {
                    writeln!(out, "({count} events came too fast to print; try --totals 1s)")?;
                }
            }
            () = tick(&mut totals) => writeln!(out, "{}", supplier.totals())?,
            () = tick(&mut mos) => if supplier.totals().binds > 0 {
                match supplier.send_mo(&options.mo_from, &options.mo_to, &options.mo_text) {
                    Ok(_) => {}
                    Err(MoError::BacklogFull(full)) => writeln!(out, "MO not sent: {full}")?,
                    Err(MoError::TooLong(error)) => return Err(SimulateError::TooLong(error)),
                }
            },
        }
    }
    let totals = supplier.stop().await;
    while let Ok(line) = lines.try_recv() {
        writeln!(out, "{line}")?;
    }
    Ok(writeln!(out, "{totals}")?)
}

fn every(period: Option<Duration>) -> Option<Interval> {
    let mut interval = tokio::time::interval(period?);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Some(interval)
}

async fn tick(interval: &mut Option<Interval>) {
    match interval {
        Some(interval) => _ = interval.tick().await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use smpp::{Bind, BindKind};

    use super::*;
    use crate::Customer;

    struct Lines(tokio::sync::watch::Sender<String>);

    impl Write for Lines {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.send_modify(|text| text.push_str(str::from_utf8(bytes).unwrap()));
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[tokio::test]
    async fn prints_each_event_sends_mos_and_ends_with_totals() {
        let (sender, printed) = tokio::sync::watch::channel(String::new());
        let options = SimulateOptions {
            supplier: SupplierOptions::any_port(),
            mo_every: Some(Duration::from_millis(10)),
            ..SimulateOptions::default()
        };
        let mut first_line = printed.clone();
        let visit = async {
            let line = first_line.wait_for(|text| text.ends_with('\n')).await.unwrap().clone();
            let address = line.trim_end().rsplit(' ').next().unwrap();
            let bind = Bind::new(BindKind::Transceiver, "acme", "s3cret");
            let customer = Customer::bind(address, bind).await.unwrap();
            customer.submit_text("Acme", "447700900123", "Hi").await.unwrap();
            assert_eq!(customer.next_text().await.unwrap().text, "Hello from a handset");
            customer.unbind().await.unwrap();
        };
        simulate(options, &mut Lines(sender), visit).await.unwrap();
        let printed = printed.borrow();
        for expected in
            ["\"acme\" bound as transceiver", "Acme -> 447700900123 \"Hi\"", "accepted 1,"]
        {
            assert!(printed.contains(expected), "{expected} is not in {}", *printed);
        }
    }
}
