//! `smsluice stats`

use std::io::{self, Write};

use admin::traffic::{
    BREAKDOWN, Breakdown, BreakdownQuery, By, Counts, Failure, Latency, SERIES, Series, SeriesQuery,
};
use anyhow::Result;

use crate::output::{print_json, table};
use crate::target::Target;

const ERRORS_SHOWN: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  smsluice stats --by supplier --last 24h\n  \
                        smsluice stats --customer acme --steps")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// How far back to count, up to 30d
    #[arg(long, value_name = "TIME", default_value = "1h")]
    last: String,
    /// Print a row for each of these
    #[arg(long, group = "subject", ignore_case = true)]
    by: Option<Dimension>,
    /// Count only this customer's messages
    #[arg(long, group = "subject", value_name = "NAME")]
    customer: Option<String>,
    /// Count only this supplier's
    #[arg(long, group = "subject", value_name = "NAME")]
    supplier: Option<String>,
    /// Count only those of this calling code, such as 44
    #[arg(long, group = "subject", value_name = "CODE")]
    country: Option<String>,
    /// Print a row for each step in time that had traffic
    #[arg(long, conflicts_with = "by")]
    steps: bool,
    /// Print one JSON object, with every count
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dimension {
    Customer,
    Supplier,
    Country,
}

pub async fn run(options: Options) -> Result<()> {
    let Options { target, last, by, customer, supplier, country, steps, json } = options;
    let (client, window) = (target.client()?, Some(last));
    let text = if let Some(by) = by {
        let (by, title) = match by {
            Dimension::Customer => (By::Customer, "CUSTOMER"),
            Dimension::Supplier => (By::Supplier, "SUPPLIER"),
            Dimension::Country => (By::Country, "COUNTRY"),
        };
        let breakdown: Breakdown = client.get(BREAKDOWN, &BreakdownQuery { window, by }).await?;
        if json {
            return print_json(&breakdown);
        }
        breakdown_text(&breakdown, title)
    } else {
        let query = SeriesQuery { window, customer, supplier, country };
        let series: Series = client.get(SERIES, &query).await?;
        if json {
            return print_json(&series);
        }
        series_text(&series, steps)
    };
    Ok(write!(io::stdout(), "{text}")?)
}

fn breakdown_text(Breakdown { from, rows, .. }: &Breakdown, title: &str) -> String {
    let rows = rows.iter().map(|it| {
        let name = match (&it.label, &*it.name) {
            (Some(country), code) => format!("+{code} {country}"),
            (None, "") => "(none)".into(),
            (None, name) => name.into(),
        };
        (name, &it.counts, &it.errors[..])
    });
    report(from, title, rows)
}

fn series_text(series: &Series, with_steps: bool) -> String {
    let steps = series.points.iter().filter(|_| with_steps);
    let steps = steps.map(|point| (point.time.clone(), &point.counts, &[][..]));
    let total = ("total".into(), &series.total, &series.errors[..]);
    report(&series.from, "TIME", steps.chain([total]))
}

fn report<'a>(
    from: &str,
    title: &str,
    rows: impl Iterator<Item = (String, &'a Counts, &'a [Failure])>,
) -> String {
    #[rustfmt::skip]
    let titles = [
        title, "ACCEPTED", "SENT", "DELIVERED", "FAILED", "RATE", "MOS", "UNMATCHED",
        "P95 SENT", "P95 RECEIPT", "TOP ERRORS",
    ];
    let rows = rows.filter_map(|(name, it, errors)| {
        let delivered = it.ended.get("delivered").copied().unwrap_or(0);
        let counts = [it.accepted, it.sent, delivered, it.failed, it.mos, it.unmatched_receipts];
        let [accepted, sent, delivered, failed, mos, unmatched] = counts.map(|it| it.to_string());
        let rate = it.delivery_rate.map_or("-".into(), |rate| format!("{:.1}%", 100.0 * rate));
        let [to_send, to_end] = [&it.send_latency, &it.receipt_latency].map(p95);
        let errors = Vec::from_iter(errors.iter().take(ERRORS_SHOWN).map(error)).join(", ");
        let row = [
            name, accepted, sent, delivered, failed, rate, mos, unmatched, to_send, to_end, errors,
        ];
        (counts != [0; 6]).then_some(row)
    });
    match table(titles, rows) {
        table if table.is_empty() => format!("No traffic since {from}.\n"),
        table => format!("Messages since {from}\n\n{table}"),
    }
}

fn p95(latency: &Option<Latency>) -> String {
    match latency.as_ref().map(|it| it.p95_ms) {
        None => "-".into(),
        Some(millis @ ..1000) => format!("{millis} ms"),
        Some(millis @ ..120_000) => format!("{:.1} s", millis as f64 / 1000.0),
        Some(millis) => format!("{} min", millis / 60_000),
    }
}

fn error(Failure { cause, code, count }: &Failure) -> String {
    match code.as_deref() {
        Some("") => format!("{cause} ({count})"),
        code => format!("{cause} {} ({count})", code.unwrap_or("other")),
    }
}
