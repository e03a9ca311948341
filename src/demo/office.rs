//! The demo's paperwork: a prepaid customer's payments, and a supplier's rate sheets.

use std::convert::Infallible;
use std::time::Duration;

use admin::Client;
use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cast::{PREPAID, SHAKY};

pub const FIRST_INVOICE: u32 = 1001;
const BETWEEN_PAYMENTS: Duration = Duration::from_secs(90);
const SOUND_SHEET: &str = "prefix,price\n1,0.0062\n31,0.061\n32,0.058\n33,0.036\n34,0.031\n\
                           39,0.034\n44,0.027\n46,0.033\n47,0.041\n49,0.058\n61,0.021\n64,0.052\n";
/// Three destinations are missing, and Australia's price has lost a zero.
const SUSPECT_SHEET: &str = "prefix,price\n1,0.0062\n31,0.061\n33,0.038\n44,0.026\n46,0.033\n\
                             47,0.041\n48,0.024\n49,0.058\n61,0.21\n64,0.052\n";

/// Sends a sheet that is applied, and then one that is held.
pub async fn send_sheets(client: &Client) -> Result<()> {
    for (file, text) in [("rates-1.csv", SOUND_SHEET), ("rates-2.csv", SUSPECT_SHEET)] {
        let query = [("side", "supplier"), ("name", SHAKY), ("file", file)];
        client.upload::<Value>("/api/rates/import", &query, text.into()).await?;
    }
    Ok(())
}

/// Pays whenever the balance has run low, after the first invoice.
pub async fn keep_paying(client: &Client) -> Infallible {
    let mut invoice = FIRST_INVOICE + 1;
    loop {
        match pay_if_due(client, invoice).await {
            Ok(has_paid) => invoice += u32::from(has_paid),
            // The visitor may have removed the customer, or replaced the token.
            Err(error) => tracing::debug!("the demo skips a payment: {error}"),
        }
        sleep(BETWEEN_PAYMENTS).await;
    }
}

pub async fn pay_if_due(client: &Client, invoice: u32) -> Result<bool> {
    let listing: Value = client.get("/api/balances", &[("customer", PREPAID)]).await?;
    let balance = &listing["balances"][0];
    let is_due = balance["paid"] == "0" || balance["is_low"] == true;
    if is_due {
        let payment = json!({ "reference": format!("INV-{invoice}"), "amount": "500" });
        client.post::<Value>(&format!("/api/balances/{PREPAID}/payments"), &payment).await?;
    }
    Ok(is_due)
}
