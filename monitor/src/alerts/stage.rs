//! The stage that keeps alerts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use catalogue::Current;
use proto::alerts::Alert;
use stream::{Context, DueRow, Result, Stage, Table, Timestamp};

use super::{About, Change, GRACE, LINGER, Note, Report};

/// By the number of the change that raised it.
const ACTIVE: Table<Change> = Table::new(0);
/// By number.
const CHANGES: Table<Change> = Table::new(1);
/// One row: the number of the last change that the webhook took, or was not there for.
const SENT: Table<u64> = Table::new(2);

pub(super) const KEPT_CHANGES: usize = 4096;
/// Keeps a report within one note.
const MOST_REPORTED: usize = 2048;
const SWEEP: Duration = Duration::from_secs(5);

/// The kind and the subject.
type Name = (String, String);

pub struct Alerts {
    catalogue: Current,
    /// With the time at which each was last known to hold.
    active: BTreeMap<Name, (Change, Timestamp)>,
    /// The first and the last sighting of conditions that are within their grace.
    suspected: BTreeMap<Name, (Timestamp, Timestamp)>,
    changes: VecDeque<Change>,
    sent: u64,
    send_error: Option<String>,
    swept_at: Timestamp,
}

impl Alerts {
    pub fn new(catalogue: Current) -> Self {
        let (active, suspected, changes, sent, send_error, swept_at) = Default::default();
        Self { catalogue, active, suspected, changes, sent, send_error, swept_at }
    }

    fn sight(&mut self, alert: Alert, cx: &mut Context) -> Result<()> {
        let (name, now) = (name(&alert), cx.now());
        if !self.active.contains_key(&name) {
            let (first, last) = self.suspected.entry(name.clone()).or_insert((now, now));
            *last = now;
            if now.since(*first) < GRACE {
                return Ok(());
            }
            self.suspected.remove(&name);
        }
        self.raise(alert, true, cx)
    }

    fn raise(&mut self, alert: Alert, is_sighted: bool, cx: &mut Context) -> Result<()> {
        let name = name(&alert);
        let change = match self.active.remove(&name) {
            Some((change, _)) => Change { alert, ..change },
            None => {
                let Alert { kind, subject, summary, .. } = &alert;
                tracing::warn!("alert {kind} for {subject}: {}", one_line(summary));
                self.record(alert, is_sighted, cx)?
            }
        };
        ACTIVE.put(cx, &change.number.to_be_bytes(), &change, None)?;
        self.active.insert(name, (change, cx.now()));
        Ok(())
    }

    /// Without a summary of its own, the change repeats what was wrong.
    fn clear(&mut self, name: &Name, summary: String, cx: &mut Context) -> Result<()> {
        let Some((raised, _)) = self.active.remove(name) else { return Ok(()) };
        tracing::info!("alert {} for {} has cleared", name.0, name.1);
        ACTIVE.remove(cx, &raised.number.to_be_bytes());
        let summary = if summary.is_empty() { raised.alert.summary } else { summary };
        let alert = Alert { is_raised: false, summary, ..raised.alert };
        self.record(alert, raised.is_sighted, cx).map(drop)
    }

    fn record(&mut self, alert: Alert, is_sighted: bool, cx: &mut Context) -> Result<Change> {
        let change = Change { number: self.latest() + 1, at: cx.now().0, alert, is_sighted };
        CHANGES.insert(cx, &change.number.to_be_bytes(), &change, None);
        self.changes.push_back(change.clone());
        if self.changes.len() > KEPT_CHANGES
            && let Some(oldest) = self.changes.pop_front()
        {
            CHANGES.remove(cx, &oldest.number.to_be_bytes());
            self.mark_sent(oldest.number, cx)?;
        }
        // A webhook that is set later is not sent old news.
        if self.catalogue.load().alert_webhook.is_none() {
            self.mark_sent(change.number, cx)?;
        }
        Ok(change)
    }

    fn latest(&self) -> u64 {
        self.changes.back().map_or(0, |change| change.number)
    }

    fn mark_sent(&mut self, number: u64, cx: &mut Context) -> Result<()> {
        if !(self.sent + 1..=self.latest()).contains(&number) {
            return Ok(());
        }
        (self.sent, self.send_error) = (number, None);
        SENT.put(cx, b"", &number, None)
    }

    fn sweep(&mut self, cx: &mut Context) -> Result<()> {
        let (now, catalogue) = (cx.now(), self.catalogue.load());
        self.swept_at = now;
        self.suspected.retain(|_, (_, last)| now.since(*last) < LINGER);
        let mut over = Vec::new();
        for (name, (change, held_at)) in &mut self.active {
            // An account gets the same time, since another node may see a new catalogue first.
            if !change.is_sighted && About::of(&name.0).exists(&name.1, &catalogue) {
                *held_at = now;
            } else if now.since(*held_at) >= LINGER {
                over.push(name.clone());
            }
        }
        over.iter().try_for_each(|name| self.clear(name, String::new(), cx))
    }

    fn report(&self, history: usize) -> Report {
        let mut active = Vec::from_iter(self.active.values().map(|(change, _)| change.clone()));
        active.sort_unstable_by_key(|change| Reverse(change.number));
        active.truncate(MOST_REPORTED);
        let unsent = self.changes.partition_point(|change| change.number <= self.sent);
        Report {
            active,
            history: self.changes.iter().rev().take(history).cloned().collect(),
            next: self.changes.get(unsent).cloned(),
            unsent: (self.changes.len() - unsent) as u64,
            send_error: self.send_error.clone(),
        }
    }
}

impl Stage for Alerts {
    type Input = Alert;
    type Note = Note;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        // The watchers may be starting too.
        let held_at = cx.now() + GRACE;
        let active = ACTIVE.all(cx)?.into_iter();
        self.active = active.map(|(_, change)| (name(&change.alert), (change, held_at))).collect();
        self.changes = CHANGES.all(cx)?.into_iter().map(|(_, change)| change).collect();
        self.sent = SENT.get(cx, b"")?.unwrap_or(0);
        Ok(())
    }

    fn process(&mut self, alert: Alert, cx: &mut Context) -> Result<()> {
        match alert.is_raised {
            true => self.raise(alert, false, cx),
            false => self.clear(&name(&alert), alert.summary, cx),
        }
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_note(&mut self, note: Note, cx: &mut Context) -> Result<()> {
        note.sightings.into_iter().try_for_each(|alert| self.sight(alert, cx))?;
        self.mark_sent(note.sent, cx)?;
        self.send_error = note.send_error.or(self.send_error.take());
        if let Some(asker) = note.reply_to {
            cx.post(asker, &self.report(note.history as usize));
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        if self.wake_at().is_some_and(|at| at <= cx.now()) {
            self.sweep(cx)?;
        }
        Ok(())
    }

    fn wake_at(&self) -> Option<Timestamp> {
        (!self.active.is_empty() || !self.suspected.is_empty()).then(|| self.swept_at + SWEEP)
    }
}

fn name(alert: &Alert) -> Name {
    (alert.kind.clone(), alert.subject.clone())
}

/// A summary may quote a peer or a file's name.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
