//! The stage: hands each record and note to its export's job.

use std::collections::BTreeMap;

use catalogue::Current;
use proto::exports::note::Kind;
use proto::exports::request::Action;
use proto::exports::{Batches, Note, Reply};
use stream::{Address, Context, DueRow, Result, Stage, Timestamp};

use crate::job::Job;

pub struct Exports {
    catalogue: Current,
    jobs: BTreeMap<String, Job>,
}

impl Exports {
    pub fn new(catalogue: Current) -> Self {
        Self { catalogue, jobs: BTreeMap::new() }
    }

    fn job(&mut self, export: &str, cx: &Context) -> Result<&mut Job> {
        if !self.jobs.contains_key(export) {
            self.jobs.insert(export.into(), Job::new(export, cx)?);
        }
        Ok(self.jobs.get_mut(export).expect("it was just made"))
    }

    /// Returns why not, if it is not done.
    fn act(&mut self, export: &str, action: Action, cx: &mut Context) -> Result<Option<String>> {
        let is_known = self.catalogue.load().export(export).is_some();
        match (action, self.jobs.get_mut(export)) {
            (Action::Discard(_), _) if is_known => {
                return Ok(Some(format!("{export} is in the catalogue; remove it there first")));
            }
            (Action::Discard(_), Some(job)) => job.discard(cx),
            (Action::Cut(_), Some(job)) => job.cut_now(cx),
            (Action::Discard(_) | Action::Cut(_), None) => {}
            (Action::Settle(settlement), job) => {
                if !job.map_or(Ok(false), |job| job.settle(settlement, cx))? {
                    return Ok(Some(format!(
                        "file {} of {export} is not in doubt",
                        settlement.file
                    )));
                }
            }
        }
        Ok(None)
    }
}

impl Stage for Exports {
    type Input = Batches;
    type Note = Note;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.jobs = Job::load_all(cx)?.into_iter().map(|job| (job.export.clone(), job)).collect();
        Ok(())
    }

    fn process(&mut self, input: Batches, cx: &mut Context) -> Result<()> {
        let catalogue = self.catalogue.load();
        input.batches.into_iter().try_for_each(|batch| {
            self.job(&batch.export, cx)?.add(&batch.entries, catalogue.export(&batch.export), cx)
        })
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_note(&mut self, Note { node, port, export, kind }: Note, cx: &mut Context) -> Result<()> {
        let from = Address { node, port };
        match kind {
            Some(Kind::Report(report)) => self.job(&export, cx)?.on_report(from, report, cx),
            Some(Kind::Request(request)) => {
                let refusal = request.action.map_or(Ok(None), |it| self.act(&export, it, cx))?;
                let jobs = self.jobs.values().map(|job| job.standing(cx)).collect::<Result<_>>()?;
                cx.post(from, &Reply { jobs, refusal });
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let catalogue = self.catalogue.load();
        self.jobs.values_mut().try_for_each(|job| job.flush(catalogue.export(&job.export), cx))
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.jobs.values().filter_map(|job| job.wake_at).min()
    }
}
