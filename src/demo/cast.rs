//! The made-up business that the demo runs: its customers, suppliers and countries.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use catalogue::Config;
use simulator::SupplierOptions;

use super::{CUSTOMER, PASSWORD, TOKEN};

pub const PREPAID: &str = "zigzag-rides";
/// The supplier that goes down now and then, and sends rate sheets.
pub const SHAKY: &str = "nightjar";

/// A customer that sends by itself.
pub struct Sender {
    pub name: &'static str,
    pub from: &'static str,
    /// Where handsets reply.
    pub short_code: &'static str,
    /// Messages a second, on average.
    pub rate: f64,
    /// Seconds from one peak of its traffic to the next.
    pub period: f64,
    /// How far a peak is above the average, as a share of it. Above 1, it rests between peaks.
    pub swing: f64,
    /// `{}` becomes six digits.
    pub texts: &'static [&'static str],
    prices: &'static str,
    settings: &'static str,
}

pub const SENDERS: [Sender; 4] = [
    Sender {
        name: "acorn-bank",
        from: "AcornBank",
        short_code: "70201",
        rate: 14.0,
        period: 170.0,
        swing: 0.25,
        texts: &["{} is your Acorn Bank code. Never share it."],
        prices: r#"{ "+1" = 0.012, "+44" = 0.042, "*" = 0.075 }"#,
        settings: r#"class = "high""#,
    },
    Sender {
        name: "parcelfox",
        from: "Parcelfox",
        short_code: "70202",
        rate: 9.0,
        period: 110.0,
        swing: 0.4,
        texts: &[
            "Parcel {} is on its way.",
            "Parcel {} 📦 arrives today between 14:00 and 16:00. Not at home? Reply, and we will \
             find another time.",
        ],
        prices: r#"{ "+1" = 0.01, "+44" = 0.038, "*" = 0.066 }"#,
        settings: "",
    },
    Sender {
        name: "moonpetal",
        from: "Moonpetal",
        short_code: "70203",
        rate: 6.0,
        period: 75.0,
        swing: 2.0,
        texts: &["Spring is here at Moonpetal! Take 20% off every bouquet until Sunday with code \
                  {}, in our shops or online, and have it delivered free. Reply STOP to hear no \
                  more from us."],
        prices: r#"{ "+1" = 0.008, "+44" = 0.033, "*" = 0.052 }"#,
        settings: r#"class = "bulk""#,
    },
    Sender {
        name: PREPAID,
        from: "Zigzag",
        short_code: "70204",
        rate: 4.0,
        period: 45.0,
        swing: 0.5,
        texts: &["Your driver is two minutes away. Booking {}.", "Ihr Wagen wartet. Buchung {}."],
        prices: r#"{ "*" = 0.05 }"#,
        settings: "credit_limit = 0",
    },
];

/// A supplier that carries the senders' traffic.
pub struct Carrier {
    pub name: &'static str,
    response_ms: u64,
    receipt_ms: u64,
    temporary_errors: f64,
    refused: f64,
    undelivered: f64,
    costs: &'static str,
    settings: &'static str,
}

/// [`SHAKY`] is the last.
pub const CARRIERS: [Carrier; 3] = [
    Carrier {
        name: "kestrel",
        response_ms: 12,
        receipt_ms: 700,
        temporary_errors: 0.0,
        refused: 0.002,
        undelivered: 0.01,
        costs: r#"{ "+1" = 0.007, "+44" = 0.031, "*" = 0.058 }"#,
        settings: "binds = 2",
    },
    Carrier {
        name: "albatross",
        response_ms: 70,
        receipt_ms: 2200,
        temporary_errors: 0.004,
        refused: 0.008,
        undelivered: 0.035,
        costs: r#"{ "+1" = 0.006, "+44" = 0.029, "*" = 0.049 }"#,
        settings: "binds = 2",
    },
    Carrier {
        name: SHAKY,
        response_ms: 180,
        receipt_ms: 4500,
        temporary_errors: 0.02,
        refused: 0.015,
        undelivered: 0.09,
        costs: r#"{ "*" = 0.04 }"#,
        // A short wait for receipts to match, so that its strays show within minutes.
        settings: "rate = 25\nwindow = 255\nresponse_timeout = \"5s\"",
    },
];

impl Carrier {
    pub fn options(&self) -> SupplierOptions {
        let mut options =
            SupplierOptions { seed: fastrand::u64(..), ..SupplierOptions::any_port() };
        let behaviour = &mut options.behaviour;
        behaviour.response_delay = Duration::from_millis(self.response_ms);
        behaviour.receipt_delay = Duration::from_millis(self.receipt_ms);
        behaviour.temporary_errors = self.temporary_errors;
        behaviour.refused = self.refused;
        behaviour.undelivered = self.undelivered;
        options
    }
}

/// Numbers that regulators keep for fiction, each with its share of 100 messages.
const HANDSETS: [(RangeInclusive<u64>, u32); 6] = [
    (447_700_900_000..=447_700_900_999, 38),
    (12_025_550_100..=12_025_550_199, 20),
    (33_639_980_000..=33_639_989_999, 15),
    (491_713_920_000..=491_713_920_099, 11),
    (46_701_740_605..=46_701_740_699, 7),
    (61_255_500_000..=61_255_509_999, 9),
];

pub fn handset() -> String {
    let mut draw = fastrand::u32(..HANDSETS.iter().map(|(_, share)| share).sum::<u32>());
    let drawn = HANDSETS
        .iter()
        .find(|(_, share)| draw.checked_sub(*share).map(|rest| draw = rest).is_none());
    fastrand::u64(drawn.expect("the draw is below the sum").0.clone()).to_string()
}

/// The visitor's customer has a supplier to itself, which delivers everything at once.
const ROUTES: &str = r#"
    [[routes]]
    name = "visitor"
    customers = ["acme"]
    suppliers = ["carrier"]

    [[routes]]
    name = "uk"
    prefixes = ["+44"]
    suppliers = ["kestrel", "albatross"]

    [[routes]]
    name = "europe"
    prefixes = ["+33", "+46", "+49"]
    suppliers = ["kestrel", "albatross", "nightjar"]
    weights = { kestrel = 2, albatross = 2, nightjar = 1 }

    [[routes]]
    name = "australia"
    prefixes = ["+61"]
    suppliers = ["nightjar"]

    [[routes]]
    name = "elsewhere"
    suppliers = ["albatross", "kestrel"]
"#;

/// `carrier` is the visitor's supplier, and `others` are the [`CARRIERS`].
pub fn configuration(folder: &Path, carrier: SocketAddr, others: &[SocketAddr]) -> Result<Config> {
    let mut text = format!(
        r#"
        node = {{ drain_timeout = "2s", min_free_disk = "16MiB" }}
        events = {{ include_text = true, max_size = "16MiB" }}
        history = {{ max_size = "64MiB" }}
        # The other customers' records would fill the folder.
        exports.billing = {{ folder = ".", interval = "1m", customers = ["{CUSTOMER}"] }}
        [customers.{CUSTOMER}]
        password = "{PASSWORD}"
        tokens = ["{TOKEN}"]
        numbers = ["*"]
        currency = "EUR"
        prices = {{ "*" = 0.05 }}
        "#
    );
    for Sender { name, short_code, prices, settings, .. } in SENDERS {
        text += &format!(
            r#"
            [customers.{name}]
            password = "{PASSWORD}"
            numbers = ["{short_code}"]
            currency = "EUR"
            prices = {prices}
            {settings}
            "#
        );
    }
    let visitors = ("carrier", r#"{ "*" = 0.03 }"#, "");
    let carriers = CARRIERS.iter().map(|it| (it.name, it.costs, it.settings));
    let addresses = [&carrier].into_iter().chain(others);
    for ((name, costs, settings), address) in [visitors].into_iter().chain(carriers).zip(addresses)
    {
        text += &format!(
            r#"
            [suppliers.{name}]
            address = "{address}"
            system_id = "sluice"
            password = "pw"
            currency = "EUR"
            costs = {costs}
            {settings}
            "#
        );
    }
    Ok(Config::parse(&(text + ROUTES), folder.join("smsluice.toml"))?)
}
