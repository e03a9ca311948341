//! One export: when its files are cut, and when the operator is told.

use std::time::Duration;

use catalogue::{Export, Folder};
use proto::alerts::Alert;
use proto::exports::{File, Job as Row, Standing, Trouble};
use stream::{Context, Result, Table, Timestamp};

use crate::backlog::{Backlog, cut_time, has_rows_to_sweep};
use crate::handover::Handover;

/// A job's row stays for ever, so that an export that comes back goes on with its numbers.
const JOBS: Table<Row> = Table::new(0);

/// A shorter outage raises no alert.
const FAILING_LIMIT: Duration = Duration::from_mins(1);
/// For a hand-over that does not fail, but does not keep up either.
const WAITING_LIMIT: Duration = Duration::from_mins(30);
const TAKEN_ALERT_TIME: Duration = Duration::from_hours(24);
/// How often a job with something to watch looks at the clock and the catalogue.
const REVIEW_INTERVAL: Duration = Duration::from_secs(5);
/// For records that come before this node knows their export, or after it has gone.
const FALLBACK_MAX_SIZE: u64 = 1 << 20;

pub struct Job {
    pub export: String,
    pub row: Row,
    pub backlog: Backlog,
    pub handover: Handover,
    stored: Option<Row>,
    /// As last seen in the catalogue.
    folder: Option<Folder>,
    unknown_since: Option<Timestamp>,
    pub wake_at: Option<Timestamp>,
}

impl Job {
    pub fn new(export: &str, cx: &Context) -> Result<Self> {
        Self::with(export, Row { born_at: cx.now().0, ..Row::default() }, cx)
    }

    pub fn load_all(cx: &Context) -> Result<Vec<Self>> {
        let load = |(name, row): (Vec<u8>, Row)| {
            let stored = Some(row.clone());
            Ok(Self { stored, ..Self::with(&String::from_utf8_lossy(&name), row, cx)? })
        };
        JOBS.all(cx)?.into_iter().map(load).collect()
    }

    fn with(export: &str, row: Row, cx: &Context) -> Result<Self> {
        Ok(Self {
            export: export.into(),
            backlog: Backlog::load(export, &row, cx)?,
            row,
            handover: Handover::default(),
            stored: None,
            folder: None,
            unknown_since: None,
            wake_at: None,
        })
    }

    pub fn add(
        &mut self,
        entries: &[u8],
        settings: Option<&Export>,
        cx: &mut Context,
    ) -> Result<()> {
        self.cut_if_due(settings, cx);
        let max_size = settings.map_or(FALLBACK_MAX_SIZE, |it| it.max_size);
        self.backlog.add(entries, max_size, &mut self.row, cx)
    }

    pub fn cut_now(&mut self, cx: &mut Context) {
        self.backlog.cut(cx.now(), &mut self.row, cx);
        self.handover.hurry();
    }

    pub fn discard(&mut self, cx: &mut Context) {
        // The receiver may have a file that was complete, so its number is spent.
        self.row.handed += u64::from(self.row.completion.is_some());
        self.row.failing_since = None;
        self.backlog.drop_all(&mut self.row, cx);
        self.give_up_attempt();
    }

    pub fn standing(&self, cx: &Context) -> Result<Standing> {
        let oldest = self.backlog.head(&self.row, cx)?.or(self.row.open);
        let (export, job) = (self.export.clone(), self.row.clone());
        Ok(Standing { export, job, oldest_waiting_at: oldest.map(|file| file.opened_at) })
    }

    pub fn flush(&mut self, settings: Option<&Export>, cx: &mut Context) -> Result<()> {
        let now = cx.now();
        self.follow(settings, now);
        self.cut_if_due(settings, cx);
        let head = self.backlog.head(&self.row, cx)?;
        if let Some(head) = head.filter(|_| settings.is_some()) {
            self.dispatch(&head, cx);
        }
        self.review_alerts(head, cx);
        self.backlog.flush(&mut self.row, cx);
        if self.stored.as_ref() != Some(&self.row) {
            JOBS.put(cx, self.export.as_bytes(), &self.row, None)?;
            self.stored = Some(self.row.clone());
        }

        let is_watching = self.row.waiting_records > 0 || self.row.taken.is_some();
        let wakes = [
            self.row.open.zip(settings).map(|(open, export)| cut_time(&open, export)),
            self.handover.ready_at().filter(|_| head.is_some() && settings.is_some()),
            has_rows_to_sweep(&self.row).then_some(now),
            is_watching.then(|| now + REVIEW_INTERVAL),
        ];
        self.wake_at = wakes.into_iter().flatten().min();
        Ok(())
    }

    pub fn raise_taken(&mut self, text: String, cx: &mut Context) {
        tracing::warn!("export {}: {text}", self.export);
        self.alert("export_file_taken", Some(&text), cx);
        self.row.taken = Some(Trouble { at: cx.now().0, text });
        self.row.last_error.clone_from(&self.row.taken);
    }

    /// A mended folder or login is tried at once.
    fn follow(&mut self, settings: Option<&Export>, now: Timestamp) {
        self.unknown_since = settings.is_none().then(|| self.unknown_since.unwrap_or(now));
        if self.folder.as_ref() != settings.map(|it| &it.folder) {
            self.folder = settings.map(|it| it.folder.clone());
            self.handover.hurry();
        }
    }

    fn cut_if_due(&mut self, settings: Option<&Export>, cx: &mut Context) {
        let due = self.row.open.zip(settings).map(|(open, export)| cut_time(&open, export));
        if let Some(due) = due.filter(|due| *due <= cx.now()) {
            self.backlog.cut(due, &mut self.row, cx);
        }
    }

    fn review_alerts(&mut self, head: Option<File>, cx: &mut Context) {
        let delay = self.delay(head, cx.now());
        if delay != self.row.delay {
            self.alert("export_delayed", delay.as_deref(), cx);
            self.row.delay = delay;
        }
        let now = cx.now();
        if self.row.taken.take_if(|it| now.since(Timestamp(it.at)) >= TAKEN_ALERT_TIME).is_some() {
            self.alert("export_file_taken", None, cx);
        }
    }

    fn delay(&self, head: Option<File>, now: Timestamp) -> Option<String> {
        let export = &self.export;
        let has_lasted = |since| self.row.delay.is_some() || now.since(since) >= FAILING_LIMIT;
        if self.row.waiting_records == 0 {
            None
        } else if self.unknown_since.is_some_and(has_lasted) {
            Some(format!(
                "Export {export} has left the catalogue, and its records still wait. Put it back \
                 with collect = false to hand them over, or run `smsluice exports discard {export}`."
            ))
        } else if self.row.failing_since.map(Timestamp).is_some_and(has_lasted) {
            let why = self.row.last_error.as_ref().map_or("", |error| &error.text);
            Some(format!("Export {export} cannot hand over its files, which wait: {why}."))
        } else {
            head.filter(|file| now.since(Timestamp(file.cut_at)) >= WAITING_LIMIT).map(|_| {
                let minutes = WAITING_LIMIT.as_secs() / 60;
                format!("Export {export} is more than {minutes} minutes behind with its files.")
            })
        }
    }

    /// Without a summary, it clears the alert.
    fn alert(&self, kind: &str, summary: Option<&str>, cx: &mut Context) {
        let (kind, subject, is_raised) = (kind.into(), self.export.clone(), summary.is_some());
        let cleared = || format!("Export {} is handing over its files again.", self.export);
        Alert { kind, subject, is_raised, summary: summary.map_or_else(cleared, String::from) }
            .emit(cx);
    }
}
