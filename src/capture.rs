//! `smsluice capture`

use std::io::{self, Write};

use admin::CaptureRequest;
use anyhow::{Result, bail};
use capture::{Direction, Line, Pdu, Side};
use smpp::Status;

use crate::output::{complain, counted, defuse, printable};
use crate::target::Target;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice capture acme --for 10m")]
pub struct Options {
    /// A customer or a supplier
    account: String,

    #[command(flatten)]
    target: Target,

    /// How long to capture, up to 1h
    #[arg(long = "for", value_name = "DURATION", default_value = "1m")]
    span: humantime::Duration,

    /// Show message text, which may hold one-time codes, and vendors' TLVs
    #[arg(long)]
    text: bool,

    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let Options { account, target, span, text, json } = options;
    let client = target.client()?;
    let request = CaptureRequest { account, seconds: span.as_secs_f64().ceil() as u64, text };
    let mut lines = client.follow("/api/captures", &request).await?;
    while let Some(line) = lines.next::<Line>().await? {
        match &line {
            line if json => writeln!(io::stdout(), "{}", defuse(&serde_json::to_string(line)?))?,
            Line::Pdu(pdu) => writeln!(io::stdout(), "{}", in_words(pdu))?,
            Line::Listening { node } => complain(format_args!("listening on node {node}")),
            Line::Dropped { node, count } => {
                complain(format_args!("dropped {} on node {node}", pdus(*count)));
            }
            Line::Ended { shown, dropped } => {
                complain(format_args!("showed {}, dropped {dropped}", pdus(*shown)));
            }
        }
        if let Line::Ended { .. } = line {
            return Ok(());
        }
    }
    bail!("the capture was cut off, as happens when its node stops")
}

fn pdus(count: u64) -> String {
    counted(count as usize, "PDU")
}

fn in_words(pdu: &Pdu) -> String {
    let Pdu { time, connection, command, sequence, .. } = pdu;
    let side = if pdu.side == Side::Customer { "customer" } else { "supplier" };
    let way = if pdu.direction == Direction::In { "from" } else { "to  " };
    let mut words = format!("{time} {way} {side} {connection}  {command} #{sequence}");
    if let Some(status) = pdu.status {
        words += &format!(" {}", Status(status));
    }
    for (name, value) in &pdu.fields.0 {
        // Only a text has come with its quotes unescaped.
        let value = match name.as_str() {
            "text" => &value.replace('\\', r"\\").replace('"', r#"\""#),
            _ => value,
        };
        let is_bare = |c: char| c.is_ascii_graphic() && c != '=';
        let quote = if !value.is_empty() && value.chars().all(is_bare) { "" } else { "\"" };
        words += &format!(" {name}={quote}{value}{quote}");
    }
    printable(&words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_text_can_neither_act_on_the_terminal_nor_pose_as_a_field() {
        let line = serde_json::json!({
            "time": "12:00", "node": "1", "side": "customer", "connection": "peer",
            "direction": "in", "command": "submit_sm", "sequence": 2,
            "fields": { "text": "é\u{1b}[2J\u{202e}\n\" a=1" },
        });
        assert_eq!(
            in_words(&serde_json::from_value(line).unwrap()),
            r#"12:00 from customer peer  submit_sm #2 text="é\u{1b}[2J\u{202e}\n\" a=1""#
        );
    }
}
