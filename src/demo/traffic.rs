//! What goes on by itself, so that the console has something to show.
//!
//! The visitor may change the catalogue under it, so a refusal or a lost bind ends nothing.

use std::convert::Infallible;
use std::f64::consts::TAU;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use simulator::{Customer, CustomerError, Supplier, text};
use smpp::receipt::DELIVERY_RECEIPT;
use smpp::{Bind, BindKind, Sm};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::PASSWORD;
use super::cast::{SENDERS, Sender, handset};

/// Few enough commits to leave a laptop cool.
const TICK: Duration = Duration::from_millis(250);
const REBIND_WAIT: Duration = Duration::from_secs(5);
const FIRST_OUTAGE_AFTER: Duration = Duration::from_secs(60);
const OUTAGE: Duration = Duration::from_secs(50);
const BETWEEN_OUTAGES: Duration = Duration::from_secs(240);
const BETWEEN_STRAYS: Duration = Duration::from_secs(45);
const REPLIES: [&str; 4] = ["YES", "Thanks 🙂", "Tomorrow morning would suit me better.", "HELP"];

/// `suppliers` play the cast's carriers.
pub async fn run(gateway: SocketAddr, suppliers: &[Supplier]) -> Result<Infallible> {
    let mut senders = JoinSet::new();
    for sender in &SENDERS {
        senders.spawn(send(gateway, sender));
    }
    let [steady, .., shaky] = suppliers else { unreachable!("the cast has several carriers") };
    tokio::select! {
        failed = reply(steady) => failed,
        never = send_stray_receipts(shaky) => Ok(never),
        never = go_down_now_and_then(shaky) => Ok(never),
    }
}

async fn send(gateway: SocketAddr, sender: &Sender) {
    loop {
        let Err(error) = bind_and_send(gateway, sender).await;
        tracing::debug!("the demo's customer {} will bind again: {error}", sender.name);
        sleep(REBIND_WAIT).await;
    }
}

async fn bind_and_send(gateway: SocketAddr, sender: &Sender) -> Result<Infallible, CustomerError> {
    let bind = Bind::new(BindKind::Transceiver, sender.name, PASSWORD);
    let customer = Customer::bind(gateway, bind).await?;
    let submit = async {
        let (started_at, mut ticks) = (Instant::now(), interval(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let mut parts = Vec::new();
            for _ in 0..due(sender, ticks.tick().await - started_at) {
                let text = sender.texts[fastrand::usize(..sender.texts.len())];
                let text = text.replace("{}", &fastrand::u32(100_000..1_000_000).to_string());
                parts.extend(customer.compose(sender.from, &handset(), &text)?);
            }
            customer.submit_all(&parts).await;
        }
    };
    let acknowledge = async {
        loop {
            customer.next_delivery().await?;
        }
    };
    tokio::select! {
        failed = submit => failed,
        failed = acknowledge => failed,
    }
}

/// How many messages to send in the tick that begins so long after the start.
fn due(sender: &Sender, after: Duration) -> usize {
    let wave = 1.0 + sender.swing * (TAU * after.as_secs_f64() / sender.period).sin();
    (sender.rate * wave.max(0.0) * TICK.as_secs_f64() + fastrand::f64()) as usize
}

async fn reply(supplier: &Supplier) -> Result<Infallible> {
    loop {
        sleep(Duration::from_millis(fastrand::u64(100..900))).await;
        let to = SENDERS[fastrand::usize(..SENDERS.len())].short_code;
        if supplier.totals().binds > 0 {
            supplier.send_mo(&handset(), to, REPLIES[fastrand::usize(..REPLIES.len())])?;
        }
    }
}

/// Receipts for ids that the supplier never gave.
async fn send_stray_receipts(supplier: &Supplier) -> Infallible {
    loop {
        let id = fastrand::u32(..);
        let words = format!("id:{id:010} sub:001 dlvrd:001 stat:DELIVRD err:000 text:");
        let sent = supplier.deliver(Sm {
            source: text::address(&handset()),
            esm_class: DELIVERY_RECEIPT,
            short_message: words.into(),
            ..Sm::default()
        });
        if let Err(error) = sent {
            tracing::debug!("the demo skips a stray receipt: {error}");
        }
        sleep(BETWEEN_STRAYS).await;
    }
}

async fn go_down_now_and_then(supplier: &Supplier) -> Infallible {
    sleep(FIRST_OUTAGE_AFTER).await;
    loop {
        supplier.adjust(|behaviour| behaviour.max_binds = Some(0));
        supplier.drop_binds();
        sleep(OUTAGE).await;
        supplier.adjust(|behaviour| behaviour.max_binds = None);
        sleep(BETWEEN_OUTAGES).await;
    }
}
