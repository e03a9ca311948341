//! `smsluice route`

mod text;

use std::io::{self, Write};

use admin::routes::EXPLAIN;
use admin::{Client, ClientError};
use anyhow::Result;
use catalogue::{Config, Current};
use routing::explain::{self, Explanation, Question};
use stream::Timestamp;
use view::View;

use crate::output::{complain, defuse};
use crate::target::Target;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say where a message would go, by which route, in how many parts, and why not elsewhere
    #[command(after_help = "Example:\n  smsluice route explain --customer acme --to +447700900123")]
    Explain(Explain),
}

#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    target: Target,
    /// The destination
    #[arg(long, value_name = "NUMBER")]
    to: String,
    /// The sender
    #[arg(long, value_name = "SENDER")]
    from: Option<String>,
    /// The message's text
    #[arg(long, default_value = "Hello", allow_hyphen_values = true)]
    text: String,
    /// Who submits it [default: the only customer]
    #[arg(long, value_name = "NAME", conflicts_with = "mo")]
    customer: Option<String>,
    /// The submit's service_type
    #[arg(long, value_name = "TYPE", conflicts_with = "mo")]
    service_type: Option<String>,
    /// The submit's priority_flag
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "mo")]
    priority_flag: u8,
    /// The message comes from a handset
    #[arg(long)]
    mo: bool,
    /// Who delivers the MO, if its profile changes how numbers are read
    #[arg(long, value_name = "NAME", requires = "mo")]
    supplier: Option<String>,
    /// Answer from the file, as before applying it, and ask no node
    #[arg(long)]
    offline: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Command::Explain(options): Command) -> Result<()> {
    let question = Question {
        mo: options.mo,
        customer: options.customer,
        supplier: options.supplier,
        from: options.from.unwrap_or_default(),
        to: options.to,
        text: options.text,
        service_type: options.service_type.unwrap_or_default(),
        priority_flag: options.priority_flag,
    };
    let report = match options.target.remote.client()?.filter(|_| !options.offline) {
        Some(client) => client.post(EXPLAIN, &question).await?,
        None => explain_here(&options.target.file.load()?, &question, options.offline).await?,
    };
    let text = match options.json {
        true => defuse(&serde_json::to_string(&report)?) + "\n",
        false => text::of(&report),
    };
    Ok(write!(io::stdout(), "{text}")?)
}

async fn explain_here(config: &Config, question: &Question, offline: bool) -> Result<Explanation> {
    let view = View::from(Current::new(config.catalogue.clone()));
    let from_file = || explain::explain(question, &view, Timestamp::now());
    let from_node = async { Client::local(&config.node.data_dir)?.post(EXPLAIN, question).await };
    Ok(match if offline { None } else { Some(from_node.await) } {
        None => from_file()?,
        Some(Err(error)) if is_absent(&error) => {
            complain(format_args!(
                "no node runs here, so this goes by {} alone, without links, books and opt-outs",
                config.path.display()
            ));
            from_file()?
        }
        Some(report) => report?,
    })
}

/// A token that we may not read belongs to a node that may well be running.
fn is_absent(error: &ClientError) -> bool {
    match error {
        ClientError::NoNode { reason, .. } => reason.kind() == io::ErrorKind::NotFound,
        other => matches!(other, ClientError::Unreachable(_)),
    }
}
