//! `smsluice balance`

mod text;

use admin::accounts::{
    BALANCES, Balances, Kind, MARGINS, NewPayment, Page, Paid, Scope, Statement, Whose, payments_of,
};
use anyhow::Result;

use crate::target::Common;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show customers' balances and credit limits
    #[command(after_help = "Example: smsluice balance list acme")]
    List {
        #[command(flatten)]
        common: Common,
        /// Only this customer
        customer: Option<String>,
    },
    /// Add what a customer has paid. Repeating it changes nothing
    #[command(after_help = "Example: smsluice balance top-up acme 250 --reference INV-1001")]
    TopUp(Payment),
    /// Change a balance up or down. Repeating it changes nothing
    #[command(after_help = "Example: smsluice balance correct acme -12.50 --reference CN-7")]
    Correct(Payment),
    /// List a customer's top-ups and corrections, newest first
    #[command(after_help = "Example: smsluice balance statement acme --limit 20")]
    Statement {
        #[command(flatten)]
        common: Common,
        /// The customer's name
        customer: String,
        /// Only those with a lower number
        #[arg(long, value_name = "NUMBER")]
        before: Option<u64>,
        /// How many, up to 1000 [default: 100]
        #[arg(long)]
        limit: Option<u32>,
    },
    /// Add up the revenue, cost and margin of messages that have ended
    #[command(after_help = "Example: smsluice balance margins --from 2027-01-01 --by day,supplier")]
    Margins {
        #[command(flatten)]
        common: Common,
        /// The first day, in UTC [default: 30 days in all]
        #[arg(long, value_name = "DAY")]
        from: Option<String>,
        /// The last day [default: today]
        #[arg(long, value_name = "DAY")]
        to: Option<String>,
        /// Only this customer's messages
        #[arg(long)]
        customer: Option<String>,
        /// Only this supplier's messages
        #[arg(long)]
        supplier: Option<String>,
        /// Any of day, customer and supplier, with commas [default: customer]
        #[arg(long)]
        by: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Payment {
    #[command(flatten)]
    common: Common,
    /// The customer's name
    customer: String,
    /// An exact decimal, like 100.50
    #[arg(allow_negative_numbers = true)]
    amount: String,
    /// [default: the customer's own]
    currency: Option<String>,
    /// Your own name for it, such as an invoice number. Each counts once
    #[arg(long)]
    reference: String,
    /// Words for the statement
    #[arg(long)]
    note: Option<String>,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::List { common, customer } => {
            let balances = common.target.client()?.get(BALANCES, &Whose { customer }).await?;
            common.print(&balances, text::balances(&balances))
        }
        Command::TopUp(payment) => pay(payment, Kind::TopUp).await,
        Command::Correct(payment) => pay(payment, Kind::Correction).await,
        Command::Statement { common, customer, before, limit } => {
            let (path, page) = (payments_of(&customer), Page { before, limit });
            let statement: Statement = common.target.client()?.get(&path, &page).await?;
            common.print(&statement, text::statement(&statement))
        }
        Command::Margins { common, from, to, customer, supplier, by } => {
            let scope = Scope { from, to, customer, supplier, by };
            let margins = common.target.client()?.get(MARGINS, &scope).await?;
            common.print(&margins, text::margins(&margins))
        }
    }
}

async fn pay(payment: Payment, kind: Kind) -> Result<()> {
    let Payment { common, customer, amount, currency, reference, note } = payment;
    let payment = NewPayment { reference, amount, currency, kind, note: note.unwrap_or_default() };
    let client = common.target.client()?;
    let paid: Paid = client.post(&payments_of(&customer), &payment).await?;
    // The payment is made, so a failure here must not look like its own.
    let now = client.get(BALANCES, &Whose { customer: Some(customer.clone()) }).await;
    let now = now.map_or_else(|_| Vec::new(), |it: Balances| it.balances);
    common.print(&paid, text::paid(&customer, &paid, &now))
}
