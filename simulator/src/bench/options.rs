//! How a bench run is set up.

use std::net::SocketAddr;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use humantime::parse_duration;

#[derive(Clone, Args)]
pub struct BenchOptions {
    /// The gateway's SMPP address; with several, the binds are spread over them
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:2775", value_delimiter = ',')]
    pub gateway: Vec<String>,

    /// The customer to bind as
    #[arg(long, default_value = "acme")]
    pub system_id: String,

    /// Spread the binds over this many customers, named by --system-id and a number from 0
    #[arg(long, value_name = "COUNT", value_parser = positive::<usize>())]
    pub customers: Option<usize>,

    /// That customer's password
    #[arg(long, env = "SMSLUICE_PASSWORD", hide_env_values = true, default_value = "")]
    #[arg(hide_default_value = true)]
    pub password: String,

    /// Send to this HTTP API instead; with several, the connections are spread over them
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["gateway", "system_id", "customers", "binds", "window"])]
    pub http: Vec<String>,

    /// The customer's token for --http
    #[arg(long, env = "SMSLUICE_TOKEN", hide_env_values = true, default_value = "")]
    #[arg(hide_default_value = true)]
    pub token: String,

    /// Messages in each HTTP request
    #[arg(long, value_name = "COUNT", default_value_t = 1, requires = "http")]
    #[arg(value_parser = positive::<usize>().range(1..=1000))]
    pub batch: usize,

    /// HTTP connections to open [default: 256, or 8 with --batch]
    #[arg(long, value_name = "COUNT", value_parser = positive::<usize>(), requires = "http")]
    pub connections: Option<usize>,

    /// Ask for each HTTP message's receipt at this address, which the gateway must be allowed to
    /// reach. Without it, a part ends at the supplier
    #[arg(long, value_name = "ADDRESS", requires = "http")]
    pub webhook: Option<SocketAddr>,

    /// Where to play the supplier. The gateway must route all of the load here
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:2776")]
    pub listen: SocketAddr,

    /// Start once the gateway has this many binds there, under any names
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = positive::<usize>())]
    pub supplier_binds: usize,

    /// Stop after this many parts [default: 500000, or no limit with --duration]
    #[arg(long, value_name = "COUNT", value_parser = positive::<u64>())]
    pub parts: Option<u64>,

    /// Stop submitting after this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,

    /// Most parts to submit per second [default: no limit]
    #[arg(long, value_name = "COUNT", value_parser = positive::<u32>())]
    pub rate: Option<u32>,

    /// Transceiver binds to open, and at least one for each customer
    #[arg(long, value_name = "COUNT", default_value_t = 4, value_parser = positive::<usize>())]
    pub binds: usize,

    /// Most unanswered submits on each bind
    #[arg(long, value_name = "COUNT", default_value_t = 256, value_parser = positive::<usize>())]
    pub window: usize,

    /// Begin no message while this many parts await their receipts
    #[arg(long, value_name = "COUNT", default_value_t = 100_000)]
    #[arg(value_parser = positive::<u64>())]
    pub max_pending: u64,

    /// Start every destination with these digits [default: a mix of countries]
    #[arg(long, value_name = "DIGITS", value_parser = parse_prefix)]
    pub prefix: Option<String>,

    /// Time that the supplier takes to respond
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_duration)]
    pub response_delay: Duration,

    /// Time from the supplier's response to its receipt
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_duration)]
    pub receipt_delay: Duration,

    /// Hold every receipt until all parts are at the supplier and stdin has given a line or ended.
    /// Then return them in random order. The gateway must have one account at the supplier
    #[arg(long, requires = "parts", conflicts_with_all = ["http", "receipt_delay"])]
    pub hold_receipts: bool,

    /// Also report the rate and the latencies of each stretch of this length, such as 1m
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub interval: Option<Duration>,

    /// Give up when nothing has moved for this long: at the start, midway or at the end
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    pub wait: Duration,

    /// Seed for the texts, the numbers and the mix of lengths
    #[arg(long, default_value_t = 1)]
    pub seed: u64,

    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

impl Default for BenchOptions {
    fn default() -> Self {
        crate::defaults()
    }
}

impl BenchOptions {
    /// The defaults, with the supplier on a free loopback port.
    pub fn any_port() -> Self {
        Self { listen: ([127, 0, 0, 1], 0).into(), ..Self::default() }
    }

    /// How many binds to open, and how many HTTP connections.
    pub(super) fn lines(&self) -> (usize, usize) {
        match self.http.is_empty() {
            true => (self.binds.max(self.customers.unwrap_or(1)), 0),
            false => (0, self.connections.unwrap_or(if self.batch > 1 { 8 } else { 256 })),
        }
    }

    /// The customer of one bind.
    pub(super) fn customer(&self, bind: usize) -> String {
        match self.customers {
            Some(customers) => format!("{}{}", self.system_id, bind % customers),
            None => self.system_id.clone(),
        }
    }

    pub(super) fn part_limit(&self) -> u64 {
        self.parts.unwrap_or(if self.duration.is_some() { u64::MAX } else { 500_000 })
    }
}

fn positive<T: TryFrom<u64> + Clone + Send + Sync>() -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(1..)
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let interval = parse_duration(text).ok().filter(|&it| it >= Duration::from_secs(1));
    interval.ok_or("give a time of at least 1s, such as 1m")
}

fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let digits = text.trim_start_matches('+');
    let valid = digits.starts_with(|first| first != '0')
        && digits.len() <= 9
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    valid.then(|| digits.into()).ok_or("give one to nine digits, starting with a country code")
}
