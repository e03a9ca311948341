//! `smsluice exports`

use admin::exports::{EXPORTS, Export, ExportList, ExportState, TestedFolder, Verdict};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::output::{counted, printable, table};
use crate::target::Common;

const EXAMPLES: &str = "\
Examples:
  smsluice exports
  smsluice exports test billing
  smsluice exports cut billing";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct One {
    /// The export's name
    name: String,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Cut a file now, and try the folder at once
    Cut(One),
    /// Log in to the folder, and write, rename and remove a temporary file
    Test(One),
    /// Say whether the receiver has a file that is in doubt
    Settle {
        #[command(flatten)]
        export: One,
        /// The file's number
        number: u64,
        /// It has the file: go on with the next
        #[arg(long, required_unless_present = "not_received", conflicts_with = "not_received")]
        received: bool,
        /// It has not, and never will: upload it again
        #[arg(long)]
        not_received: bool,
    },
    /// Drop for good the waiting records of an export that has left the catalogue
    Discard(One),
}

pub async fn run(Options { command, common }: Options) -> Result<()> {
    let (One { name, common }, verb, body) = match command {
        None => {
            let list: ExportList = common.target.client()?.get(EXPORTS, &[("", ""); 0]).await?;
            return common.print(&serde_json::to_value(&list)?, listing(&list.exports));
        }
        Some(Command::Cut(export)) => (export, "cut", json!({})),
        Some(Command::Test(export)) => (export, "test", json!({})),
        Some(Command::Discard(export)) => (export, "discard", json!({})),
        Some(Command::Settle { export, number: file, received, .. }) => {
            (export, "settle", serde_json::to_value(Verdict { file, received })?)
        }
    };
    ensure!(catalogue::Export::is_name(&name), "there is no export {name:?}");
    let answer: Value =
        common.target.client()?.post(&format!("{EXPORTS}/{name}/{verb}"), &body).await?;
    let text = match verb {
        "test" => {
            let TestedFolder { folder } = serde_json::from_value(answer.clone())?;
            format!("{} takes files.\n", printable(&folder))
        }
        _ => listing(&[serde_json::from_value(answer.clone())?]),
    };
    common.print(&answer, text)
}

fn listing(exports: &[Export]) -> String {
    if exports.is_empty() {
        return "There are no exports; add an [exports.NAME] table.\n".into();
    }
    let or_dash = |text: Option<&String>| text.map_or("-", String::as_str).to_owned();
    let row = |export: &Export| {
        let (records, files) = (export.waiting_records, export.waiting_files as usize);
        [
            export.name.clone(),
            format!("{:?}", export.state).to_lowercase(),
            format!("{}, {}", counted(records as usize, "record"), counted(files, "file")),
            or_dash(export.oldest_waiting_at.as_ref()),
            or_dash(export.last_file.as_ref().map(|file| &file.name)),
            or_dash(export.folder.as_ref()),
        ]
    };
    let titles = ["EXPORT", "STATE", "WAITING", "SINCE", "LAST FILE", "FOLDER"];
    let mut text = table(titles, exports.iter().map(row));
    for Export { name, last_error, .. } in exports {
        if let Some(error) = last_error {
            let line = format!("The last error of {name}, at {}: {}", error.at, error.text);
            text += &format!("\n{}\n", printable(&line));
        }
    }
    if exports.iter().any(|export| export.state == ExportState::Unknown) {
        text += "\nNo node with the billing role answered, so the numbers are not known.\n";
    }
    text
}
