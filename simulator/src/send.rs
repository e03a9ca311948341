//! The `send` command: one text, then its receipts.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use bytes::Bytes;
use clap::Args;
use smpp::receipt::{self, Receipt, State};
use smpp::{Bind, BindKind, Status};

use crate::{Customer, CustomerError};

#[derive(Clone, Args)]
pub struct SendOptions {
    /// The gateway's SMPP address
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:2775")]
    pub gateway: String,

    /// The customer to bind as
    #[arg(long, default_value = "acme")]
    pub system_id: String,

    /// That customer's password
    #[arg(long, env = "SMSLUICE_PASSWORD", hide_env_values = true, default_value = "")]
    #[arg(hide_default_value = true)]
    pub password: String,

    /// The sender: a number, or a name of up to 11 characters
    #[arg(long, value_name = "SENDER", default_value = "SMSluice")]
    pub from: String,

    /// The handset's number, with its country code
    #[arg(long, value_name = "NUMBER", default_value = "447700900123")]
    pub to: String,

    /// How long to wait for receipts; 0s asks for none
    #[arg(long, value_name = "TIME", default_value = "30s")]
    #[arg(value_parser = humantime::parse_duration)]
    pub wait: Duration,

    /// The text, of any length and in any alphabet
    #[arg(default_value = "Hello from SMSluice")]
    pub text: String,
}

impl Default for SendOptions {
    fn default() -> Self {
        crate::defaults()
    }
}

/// What became of a text that the gateway accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendOutcome {
    /// No receipt was asked for.
    Accepted,
    Delivered,
    /// The state of the first part to fail.
    Failed(State),
    /// The wait ended with a receipt still to come.
    NoReceipt,
}

impl SendOutcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Accepted | Self::Delivered)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("cannot bind to {gateway} as {system_id}: {error}")]
    Bind { gateway: String, system_id: String, error: CustomerError },
    #[error(transparent)]
    TooLong(#[from] sms::TooLong),
    #[error("part {part}: {error}")]
    Submit { part: usize, error: CustomerError },
    #[error("the text was accepted, but the session ended before its receipts: {0}")]
    Interrupted(CustomerError),
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
}

/// Sends a text and prints each id and receipt. The account's other receipts and MOs are answered
/// with "try later", so they stay at the gateway for the application that they belong to.
pub async fn send(options: &SendOptions, out: &mut impl Write) -> Result<SendOutcome, SendError> {
    let SendOptions { gateway, system_id, password, .. } = options;
    let kind = if options.wait.is_zero() { BindKind::Transmitter } else { BindKind::Transceiver };
    let customer =
        Customer::bind(gateway, Bind::new(kind, system_id, password)).await.map_err(|error| {
            SendError::Bind { gateway: gateway.clone(), system_id: system_id.clone(), error }
        })?;
    let outcome = exchange(&customer, options, out).await;
    // The outcome stands however the session ends.
    let _ = customer.unbind().await;
    outcome
}

async fn exchange(
    customer: &Customer,
    options: &SendOptions,
    out: &mut impl Write,
) -> Result<SendOutcome, SendError> {
    let mut parts = customer.compose(&options.from, &options.to, &options.text)?;
    if options.wait.is_zero() {
        parts.iter_mut().for_each(|sm| sm.registered_delivery = 0);
    }
    let (started, total) = (Instant::now(), parts.len());
    let mut waiting = Vec::new();
    for (id, part) in customer.submit_all(&parts).await.into_iter().zip(1..) {
        let id = id.map_err(|error| SendError::Submit { part, error })?;
        writeln!(out, "part {part}/{total} accepted as {}", id.escape_ascii())?;
        waiting.push((id, part));
    }
    if options.wait.is_zero() {
        return Ok(SendOutcome::Accepted);
    }

    let mut failure = None;
    while !waiting.is_empty() {
        let left = options.wait.saturating_sub(started.elapsed());
        let Ok(next) = tokio::time::timeout(left, own_receipt(customer, &waiting)).await else {
            let wait = humantime::format_duration(options.wait);
            writeln!(out, "no final receipt for {} of {total} within {wait}", waiting.len())?;
            return Ok(failure.map_or(SendOutcome::NoReceipt, SendOutcome::Failed));
        };
        let (index, Receipt { state, error, .. }) = next.map_err(SendError::Interrupted)?;
        write!(out, "part {}/{total} {state} after {:.1?}", waiting[index].1, started.elapsed())?;
        if state.is_final() {
            waiting.remove(index);
        }
        if state.is_final() && state != State::Delivered {
            failure.get_or_insert(state);
            write!(out, " (err:{})", error.escape_ascii())?;
        }
        writeln!(out)?;
    }
    Ok(failure.map_or(SendOutcome::Delivered, SendOutcome::Failed))
}

/// The next receipt for one of these ids, and which.
async fn own_receipt(
    customer: &Customer,
    waiting: &[(Bytes, usize)],
) -> Result<(usize, Receipt), CustomerError> {
    loop {
        let (request, sm) = customer.receive().await?;
        if receipt::is_receipt(&sm)
            && let Some(receipt) = Receipt::parse(&sm)
            && let Some(index) = waiting.iter().position(|(id, _)| *id == receipt.id)
        {
            customer.respond(request, Ok(()));
            return Ok((index, receipt));
        }
        customer.respond(request, Err(Status::TRY_LATER));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supplier::{Behaviour, ReceiptOrder, ReceiptStyle};
    use crate::{Supplier, SupplierOptions};

    async fn send_to(
        behave: fn(&mut Behaviour),
        wait_ms: u64,
    ) -> (Result<SendOutcome, SendError>, String) {
        let supplier = Supplier::start(SupplierOptions::any_port()).await.unwrap();
        supplier.adjust(behave);
        supplier.send_mo("447700900123", "70123", "meant for the application").unwrap();
        let options = SendOptions {
            gateway: supplier.local_addr().to_string(),
            text: "x".repeat(200),
            wait: Duration::from_millis(wait_ms),
            ..SendOptions::default()
        };
        let mut out = Vec::new();
        let outcome = send(&options, &mut out).await;
        assert_eq!(supplier.totals().mos_acknowledged, 0);
        (outcome, String::from_utf8(out).unwrap())
    }

    #[tokio::test]
    async fn prints_ids_and_receipts_even_when_receipts_come_first() {
        let (outcome, out) =
            send_to(|b| b.receipt_order = ReceiptOrder::BeforeResponse, 30_000).await;
        assert_eq!(outcome.unwrap(), SendOutcome::Delivered);
        assert!(out.contains("part 1/2 accepted as ") && out.contains("part 2/2 DELIVRD"), "{out}");
    }

    #[tokio::test]
    async fn each_other_ending_has_its_own_outcome() {
        let failed = SendOutcome::Failed(State::Undeliverable);
        assert_eq!(send_to(|b| b.undelivered = 1.0, 30_000).await.0.unwrap(), failed);
        let silent = send_to(|b| b.receipts = ReceiptStyle::None, 20).await;
        assert_eq!(silent.0.unwrap(), SendOutcome::NoReceipt);
        assert_eq!(send_to(|_| {}, 0).await.0.unwrap(), SendOutcome::Accepted);
        let refused = send_to(|b| b.refused = 1.0, 30_000).await.0.unwrap_err();
        assert_eq!(refused.to_string(), "part 1: refused with ESME_RINVDSTADR (0x0B)");
    }
}
