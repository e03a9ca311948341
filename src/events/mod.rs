//! `smsluice events`

mod json;

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use anyhow::Result;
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
    read(&options.file.load()?, span, |event| match event {
        Some(event) => Ok(out.write_all(json::line(&event).as_bytes())?),
        None => Ok(out.flush()?),
    })?;
    Ok(out.flush()?)
}

/// Hands each event to `each`, until that fails. `None` means that there is no more for now.
pub fn read(
    config: &Config,
    span: Span,
    mut each: impl FnMut(Option<Event>) -> Result<()>,
) -> Result<()> {
    let mut handled = Ok(());
    engine::follow_events(config, span, |record| {
        match record.map(Event::decode).transpose() {
            Ok(event) => handled = each(event),
            // Anyone may write to a public topic on Kafka.
            Err(error) => complain(format_args!("warning: skipped an unreadable record: {error}")),
        }
        if handled.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    handled
}
