//! The log, as text or as JSON.

use std::fmt;
use std::io::{self, IsTerminal, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::output::{defuse, printable};

/// Libraries whose chatter means nothing to an operator, and may quote what they store or send.
const QUIET_TARGETS: [&str; 9] =
    ["fjall", "lsm_tree", "sfa", "hyper", "hyper_util", "reqwest", "rustls", "russh", "russh_sftp"];

#[derive(Clone, Copy, clap::Args)]
#[group(id = "log")]
pub struct Options {
    /// How much to log, on stderr
    #[arg(long, value_name = "LEVEL", env = "SMSLUICE_LOG", default_value = "info")]
    #[arg(ignore_case = true, value_parser = levels())]
    log_level: LevelFilter,

    /// Lines for people, or one JSON object on each line
    #[arg(long, value_name = "FORMAT", env = "SMSLUICE_LOG_FORMAT", default_value = "text")]
    #[arg(ignore_case = true)]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn levels() -> impl TypedValueParser<Value = LevelFilter> {
    let names = PossibleValuesParser::new(["error", "warn", "info", "debug", "trace"]);
    names.try_map(|name| name.parse::<LevelFilter>())
}

impl Options {
    /// For a command other than `run`.
    pub const WARNINGS: Self = Self { log_level: LevelFilter::WARN, log_format: Format::Text };
    /// For the demo, whose suppliers fail on purpose.
    pub const ERRORS: Self = Self { log_level: LevelFilter::ERROR, ..Self::WARNINGS };

    pub fn start(self) {
        let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        self.subscriber(io::stderr, colour).init();
    }

    fn subscriber<W: Write + 'static>(
        self,
        out: impl Fn() -> W + Send + Sync + 'static,
        colour: bool,
    ) -> impl tracing::Subscriber + Send + Sync {
        // Reporting a failed write to stderr would panic, and a full disk must not stop us.
        let lines = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.fmt_fields(Plain).with_ansi(colour).with_writer(out).boxed(),
            Format::Json => {
                let json = lines.json().flatten_event(true).with_span_list(false);
                json.with_writer(move || Defused(out())).boxed()
            }
        };
        let quiet = QUIET_TARGETS.map(|target| (target, self.log_level.min(LevelFilter::WARN)));
        let filter = Targets::new().with_default(self.log_level).with_targets(quiet);
        tracing_subscriber::registry().with(lines).with(filter)
    }
}

/// The message, then the fields that it does not name already, all safe for a terminal.
struct Plain;

#[derive(Default)]
struct Line {
    message: String,
    fields: Vec<(&'static str, String)>,
}

impl FormatFields<'_> for Plain {
    fn format_fields<R: RecordFields>(&self, mut out: Writer<'_>, fields: R) -> fmt::Result {
        let mut line = Line::default();
        fields.record(&mut line);
        out.write_str(&printable(&line.message))?;
        let mut unsaid = line.fields.iter().filter(|(_, value)| !line.message.contains(value));
        unsaid.try_for_each(|(name, value)| write!(out, " {name}={}", printable(value)))
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            // Where a library's line came from.
            name if name.starts_with("log.") => {}
            name => self.fields.push((name, format!("{value:?}"))),
        }
    }
}

/// It is given one whole line at a time.
struct Defused<W>(W);

impl<W: Write> Write for Defused<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write_all(defuse(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(log_format: Format) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let out = file.reopen().unwrap();
        let options = Options { log_format, ..Options::WARNINGS };
        let subscriber = options.subscriber(move || out.try_clone().unwrap(), false);
        tracing::subscriber::with_default(subscriber, || {
            tracing::info!("too quiet");
            tracing::warn!(customer = "acme", supplier = "hub", "customer acme: \x1b[2J\n\u{9b}");
        });
        std::fs::read_to_string(file).unwrap()
    }

    #[test]
    fn a_line_of_text_names_each_field_once_and_a_peers_words_stay_on_it() {
        let line = logged(Format::Text);
        let expected = r" WARN customer acme: \u{1b}[2J\n\u{9b} supplier=hub";
        assert!(line.lines().count() == 1 && line.trim_end().ends_with(expected), "{line}");
    }

    #[test]
    fn a_line_of_json_has_its_fields_at_the_top() {
        let line = logged(Format::Json);
        assert!(!line.trim_end().contains(char::is_control), "{line}");
        let line: serde_json::Value = serde_json::from_str(&line).unwrap();
        let fields = ["level", "customer", "supplier", "message"].map(|name| line[name].clone());
        assert_eq!(fields, ["WARN", "acme", "hub", "customer acme: \x1b[2J\n\u{9b}"]);
    }
}
