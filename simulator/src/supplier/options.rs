//! How a simulated supplier is set up.

use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, ValueEnum};
use humantime::parse_duration;

#[derive(Clone, Args)]
pub struct SupplierOptions {
    /// Where to listen for binds; port 0 takes any free port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:2776")]
    pub listen: SocketAddr,

    /// Seed for the choice of which submits fail
    #[arg(long, default_value_t = 1)]
    pub seed: u64,

    #[command(flatten)]
    pub behaviour: Behaviour,
}

impl Default for SupplierOptions {
    fn default() -> Self {
        crate::defaults()
    }
}

impl SupplierOptions {
    /// The defaults, on a free loopback port.
    pub fn any_port() -> Self {
        Self { listen: ([127, 0, 0, 1], 0).into(), ..Self::default() }
    }
}

/// What may change while a supplier runs. A new delay also applies to what is already waiting.
#[derive(Clone, Args)]
#[command(about = None, long_about = None)]
pub struct Behaviour {
    /// Accept only this system_id [default: any]
    #[arg(long)]
    pub system_id: Option<String>,

    /// Accept only this password [default: any]
    #[arg(long)]
    pub password: Option<String>,

    /// Refuse an account's binds beyond this many [default: no limit]
    #[arg(long, value_name = "COUNT")]
    pub max_binds: Option<usize>,

    /// Time from a submit to its response, such as 20ms
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_duration)]
    pub response_delay: Duration,

    /// Time from a response to its receipt
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_duration)]
    pub receipt_delay: Duration,

    /// Share of submits that get ESME_RSYSERR, such as 0.05 or 5%
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = parse_share)]
    pub temporary_errors: f64,

    /// Share of submits that get ESME_RTHROTTLED
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = parse_share)]
    pub throttled: f64,

    /// Share of submits refused for good, with ESME_RINVDSTADR
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = parse_share)]
    pub refused: f64,

    /// Share of accepted submits that end as UNDELIV
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = parse_share)]
    pub undelivered: f64,

    /// What a receipt holds
    #[arg(long, value_name = "STYLE", default_value = "full")]
    pub receipts: ReceiptStyle,

    /// When receipts are sent
    #[arg(long, value_name = "ORDER", default_value = "in-order")]
    pub receipt_order: ReceiptOrder,

    /// How a receipt writes the id that the response gave
    #[arg(long, value_name = "FORM", default_value = "same")]
    pub receipt_ids: ReceiptIds,

    /// Most receipts and MOs to hold; beyond it, submits get ESME_RMSGQFUL
    #[arg(long, value_name = "COUNT", default_value_t = 1_000_000)]
    pub backlog: usize,
}

impl Default for Behaviour {
    fn default() -> Self {
        crate::defaults()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ReceiptStyle {
    /// The conventional text and both TLVs
    Full,
    /// The text alone
    Text,
    /// The TLVs alone
    Tlv,
    /// No receipts at all
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ReceiptOrder {
    /// After the response, in the order submitted
    InOrder,
    /// At once, ahead of the response
    BeforeResponse,
    /// After the response, in random order
    Shuffled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ReceiptIds {
    /// Exactly as given
    Same,
    /// With leading zeros
    ZeroPadded,
    /// In upper case, where the response had lower
    UpperCase,
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("give 0 to 1, or 0% to 100%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_a_fraction_or_a_percentage() {
        assert_eq!(["0.25", "25%"].map(parse_share), [Ok(0.25); 2]);
        assert!(["5", "-1%", "NaN", ""].into_iter().all(|text| parse_share(text).is_err()));
    }
}
