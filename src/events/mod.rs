//! `smsluice events`

#[cfg(test)]
mod contract;
pub mod json;

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use catalogue::Config;
use prost::Message;
use proto::events::Event;
use stream::Span;

use crate::config_file::ConfigFile;
use crate::engine;
use crate::output::complain;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,

    /// Begin with the oldest event that is kept, rather than the next to happen
    #[arg(long)]
    from_start: bool,

    /// Print the events that are kept, and exit
    #[arg(long)]
    no_follow: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let from_start = options.from_start || options.no_follow;
    let span = Span { from_start, follow: !options.no_follow };
    let mut out = BufWriter::new(io::stdout().lock());
    follow(&options.file.load()?, span, as_json, |event| match event {
        Some(event) => Ok(writeln!(out, "{event}")?),
        None => Ok(out.flush()?),
    })?;
    Ok(out.flush()?)
}

/// Hands each event of a protobuf topic to `each`, until that fails. `None` means that there is no
/// more for now.
pub fn read(
    config: &Config,
    span: Span,
    each: impl FnMut(Option<Event>) -> Result<()>,
) -> Result<()> {
    follow(config, span, decode, each)
}

fn follow<E>(
    config: &Config,
    span: Span,
    parse: fn(&[u8]) -> Result<E>,
    mut each: impl FnMut(Option<E>) -> Result<()>,
) -> Result<()> {
    let mut handled = Ok(());
    engine::follow_events(config, span, |record| {
        match record.as_deref().map(parse).transpose() {
            Ok(event) => handled = each(event),
            // Anyone may write to a public topic on Kafka.
            Err(error) => complain(format_args!("warning: skipped an unreadable record: {error}")),
        }
        if handled.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    handled
}

/// A topic holds both formats for a while after `events.format` has changed.
fn as_json(record: &[u8]) -> Result<String> {
    // In protobuf this byte would start a group, and proto3 has none.
    match record.starts_with(b"{") {
        true => Ok(json::reprint(str::from_utf8(record)?)?),
        false => Ok(json::object(&decode(record)?)),
    }
}

fn decode(record: &[u8]) -> Result<Event> {
    let event = Event::decode(record)?;
    ensure!(event.kind != 0, "it has no kind");
    Ok(event)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_json_is_printed_on_one_harmless_line() {
        let record = "{\"kind\": \"new\",\r\n\t\"more\":\"\u{9b}2J\"}\n";
        assert_eq!(as_json(record.as_bytes()).unwrap(), r#"{"kind": "new","more":"\u009b2J"}"#);
    }

    #[test]
    fn a_record_that_is_no_event_is_refused() {
        let escape = b"{\"kind\":\"\x1b[2J\"}";
        for record in
            [&b""[..], b"{", b"{}", b"{\"kind\":1}x", b"{\xff", b"\x10\x01", b"Hi!", escape]
        {
            assert!(as_json(record).is_err(), "{}", record.escape_ascii());
        }
    }
}
