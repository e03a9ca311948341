//! `smsluice price`

use std::io::{self, Write};

use admin::prices::{Enquiry, PRICES, Quote, Quotes};
use anyhow::Result;

use crate::output::{defuse, printable, table};
use crate::target::Target;

#[derive(clap::Args)]
#[command(after_help = "Example: smsluice price +447700900123 --at 2027-02-01")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The destination, with its country code
    number: String,
    /// Leave out the other customers
    #[arg(long, value_name = "NAME")]
    customer: Option<String>,
    /// Leave out the other suppliers
    #[arg(long, value_name = "NAME")]
    supplier: Option<String>,
    /// A later date in UTC, or a time with its offset [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Options { target, number, customer, supplier, at, json }: Options) -> Result<()> {
    let client = target.client()?;
    let quotes: Quotes = client.get(PRICES, &Enquiry { number, customer, supplier, at }).await?;
    let text = if json { defuse(&serde_json::to_string(&quotes)?) + "\n" } else { text(quotes) };
    Ok(write!(io::stdout(), "{text}")?)
}

fn text(Quotes { number, at, country, network, customers, suppliers }: Quotes) -> String {
    if customers.is_empty() && suppliers.is_empty() {
        return "No prices or costs are set.\n".into();
    }
    let row = |Quote { name, amount, currency, source }| {
        let money = amount.zip(currency).map(|(amount, currency)| format!("{amount} {currency}"));
        [name, money.unwrap_or("none".into()), source.unwrap_or("-".into())]
    };
    let place = Vec::from_iter([Some(number), country, network].into_iter().flatten()).join(", ");
    let mut sections = vec![
        printable(&format!("One part to {place}, at {at}")) + "\n",
        table(["CUSTOMER", "PRICE", "FROM"], customers.into_iter().map(row)),
        table(["SUPPLIER", "COST", "FROM"], suppliers.into_iter().map(row)),
    ];
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}
