//! `smsluice trace`

mod text;

use admin::traces::{
    ERASE, Erased, Erasure, Listing, MESSAGES, MOST_LISTED, MessageQuery, Resent, UNMATCHED,
    UnmatchedListing, UnmatchedQuery,
};
use anyhow::{Result, bail};
use proto::records::Id;

use crate::output::printable;
use crate::target::Common;

pub const AFTER_HELP: &str = "\
Examples:
  smsluice trace 01a2b3c4d5e6f7a8b9c0d1e2f3a4b5c6     our id, or the supplier's
  smsluice trace '+44 7700 900123' --since 2h
  smsluice trace --customer acme --state rejected     the latest such messages
  smsluice trace resend 01a2b3c4d5e6f7a8b9c0d1e2f3a4b5c6";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,

    /// Our id, the supplier's id or a phone number. Without it, the latest messages are listed
    #[arg(value_name = "ID_OR_NUMBER")]
    sought: Vec<String>,

    #[command(flatten)]
    common: Common,

    /// List at most this many
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,

    /// Go on from where a listing ended
    #[arg(long, value_name = "MARK")]
    before: Option<String>,

    /// Only this customer's messages
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    customer: Option<String>,

    /// Only messages that this supplier has had
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    supplier: Option<String>,

    /// pending, sent, delivered, undeliverable, expired, rejected, deleted or unknown
    #[arg(long, help_heading = "Filters")]
    state: Option<String>,

    /// Accepted at or after this: 2027-01-04, 2027-01-04T17:30:00Z, or an age such as 2h
    #[arg(long, value_name = "TIME", help_heading = "Filters")]
    since: Option<String>,

    /// Accepted before this
    #[arg(long, value_name = "TIME", help_heading = "Filters")]
    until: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Send a message's final receipts to its customer again
    #[command(after_help = "Example:\n  smsluice trace resend 01a2b3c4d5e6f7a8b9c0d1e2f3a4b5c6")]
    Resend {
        /// Our id of any of its parts
        id: String,
        #[command(flatten)]
        common: Common,
    },
    /// Remove from history every message to or from a phone number
    #[command(after_help = "Example:\n  smsluice trace erase +447700900123")]
    Erase {
        /// With its country code
        number: String,
        #[command(flatten)]
        common: Common,
    },
    /// List the latest receipts that matched no message
    #[command(after_help = "Example:\n  smsluice trace unmatched --supplier carrier")]
    Unmatched {
        /// Only this supplier's
        #[arg(long, value_name = "NAME")]
        supplier: Option<String>,
        /// List at most this many, up to 200
        #[arg(long, value_name = "COUNT", default_value_t = 20)]
        limit: u32,
        #[command(flatten)]
        common: Common,
    },
}

pub async fn run(options: Options) -> Result<()> {
    match options.action {
        None => find(options).await,
        Some(Action::Resend { id, common }) => {
            if !is_own_id(&id) && Id::parse_short(id.as_bytes()).is_none() {
                bail!("\"{}\" is not one of our ids; `smsluice trace` finds it", printable(&id));
            }
            let resent: Resent =
                common.target.client()?.post(&format!("{MESSAGES}/{id}/receipt"), &()).await?;
            common.print(&resent, text::resent(&resent))
        }
        Some(Action::Erase { number, common }) => {
            let erased: Erased = common.target.client()?.post(ERASE, &Erasure { number }).await?;
            common.print(&erased, text::erased(&erased))
        }
        Some(Action::Unmatched { supplier, limit, common }) => {
            let query = UnmatchedQuery { supplier, limit: Some(limit) };
            let listing: UnmatchedListing = common.target.client()?.get(UNMATCHED, &query).await?;
            common.print(&listing, text::unmatched(&listing))
        }
    }
}

async fn find(options: Options) -> Result<()> {
    let Options { sought, common, limit, before, customer, supplier, state, since, until, .. } =
        options;
    // A number may be typed in groups, without quotes.
    let (client, sought) = (common.target.client()?, sought.join(" "));
    let q = Some(sought.clone());
    let mut query =
        MessageQuery { q, customer, supplier, state, since, until, limit: None, before };
    let mut listing = Listing::default();
    loop {
        query.limit = Some(MOST_LISTED.min(limit - listing.messages.len() as u32));
        let page: Listing = client.get(MESSAGES, &query).await?;
        listing.messages.extend(page.messages);
        listing.note = listing.note.or(page.note);
        (listing.next, query.before) = (page.next.clone(), page.next);
        if listing.next.is_none() || listing.messages.len() >= limit as usize {
            break;
        }
    }
    let text = match &listing.messages[..] {
        [] if common.json => String::new(),
        [] if sought.is_empty() => "History has no such message.\n".into(),
        [] => {
            if is_own_id(&sought) {
                // Its refusal says whether the message is too old, or was erased.
                client.get::<serde_json::Value>(&format!("{MESSAGES}/{sought}"), &()).await?;
            }
            let usual = "A submit that was refused in its response is not recorded.";
            let note = listing.note.as_deref().unwrap_or(usual);
            bail!(
                "history has no message with the id or number \"{}\". {}",
                printable(&sought),
                printable(note)
            )
        }
        [only] if !sought.is_empty() => text::timeline(only) + &text::more(&listing),
        several => text::listing(several) + &text::more(&listing),
    };
    common.print(&listing, text)
}

fn is_own_id(text: &str) -> bool {
    Id::parse(text.as_bytes()).is_some()
}
