//! The rules for reading and publishing versions, whether a node or a command applies them.

use axum::http::StatusCode;
use catalogue::{Document, Draft};
use cluster::{Cause, Manifest, Store, hazards};
use web::Problem;

use super::{Changes, Edit, Outcome, Remark, Rollback, Text, Version, Versions};
use crate::archive::problem;
use crate::{Archive, Caller};

#[derive(Clone, Copy)]
pub enum Act {
    Check,
    /// With who asked, if it came over the API.
    Publish(Option<Caller>),
}

impl Act {
    fn writes(self) -> bool {
        matches!(self, Self::Publish(_))
    }
}

/// A document and its warnings, or why there is none.
type Proposal = Result<(Document, Vec<Remark>), Remark>;

impl Archive {
    /// The current version, which is never 0.
    pub fn latest(&self) -> Result<cluster::Version, Problem> {
        self.with_store(false, |store| {
            self.count(store).and_then(|_| store.latest().map_err(problem))
        })
    }

    pub fn text(&self, version: Option<u64>) -> Result<Text, Problem> {
        self.with_store(false, |store| {
            let version = match version {
                Some(number) => self.recall(store, number)?.1,
                None => store.latest().map_err(problem)?,
            };
            Ok(Text { version: version.number, text: version.document.masked(store.key()) })
        })
    }

    pub fn versions(&self) -> Result<Versions, Problem> {
        let version = |manifest: &Manifest| Version {
            version: manifest.number,
            published_at: web::time(manifest.published_at),
            host: manifest.host.clone(),
            cause: manifest.cause.clone(),
            by: manifest.by.clone(),
            changes: manifest.changes,
        };
        self.with_store(false, |store| {
            self.count(store)?;
            Ok(Versions { versions: store.manifests().iter().map(version).collect() })
        })
    }

    pub fn changes(&self, version: u64) -> Result<Changes, Problem> {
        let (old, new) = self.with_store(false, |store| self.recall(store, version))?;
        Ok(Changes { version, changes: changes(&old.document, &new.document) })
    }

    pub fn edit(&self, Edit { text, parent }: &Edit, act: Act) -> Result<Outcome, Problem> {
        self.with_store(act.writes(), |store| {
            let old = parent_of(store, *parent)?;
            let edited = old.edited(text, store.key()).map_err(Remark::from);
            let edited =
                edited.map(|(new, said)| (new, said.into_iter().map(Into::into).collect()));
            self.propose(store, &old, edited, Cause::Apply, act)
        })
    }

    /// For a file that this process has read itself.
    pub fn apply(&self, draft: &Draft, act: Act) -> Result<Outcome, Problem> {
        self.with_store(act.writes(), |store| {
            let (old, new) = (parent_of(store, None)?, draft.document(store.key()));
            self.propose(store, &old, Ok((new, Vec::new())), Cause::Apply, act)
        })
    }

    pub fn roll_back(&self, to: &Rollback, act: Act) -> Result<Outcome, Problem> {
        // It has its key if it has a version.
        self.with_store(false, |store| {
            let previous = Some(self.count(store)? - 1).filter(|number| *number > 0);
            let number = to.version.or(previous).ok_or_else(|| {
                Problem::new(StatusCode::NOT_FOUND, "there is no version before the current one")
            })?;
            let (old, new) = (parent_of(store, to.parent)?, self.recall(store, number)?.1);
            self.propose(store, &old, Ok((new.document, Vec::new())), Cause::Rollback(number), act)
        })
    }

    fn propose(
        &self,
        store: &mut Store,
        old: &Document,
        proposal: Proposal,
        cause: Cause,
        act: Act,
    ) -> Result<Outcome, Problem> {
        let proposal = proposal.and_then(|it| match hazards::refusal(old, &it.0) {
            Some(why) if matches!(cause, Cause::Apply) => Err(Remark::on_the_whole(why.into())),
            _ => Ok(it),
        });
        let mut outcome = Outcome { site: self.site.name(), ..Outcome::default() };
        match proposal {
            Err(error) if act.writes() => return Err(error.into()),
            Err(error) => outcome.errors.push(error),
            Ok((new, warnings)) => {
                let hazards = hazards::warnings(old, &new).into_iter().map(Remark::on_the_whole);
                outcome.warnings = hazards.chain(warnings).collect();
                (outcome.is_valid, outcome.changes) = (true, changes(old, &new));
                if let Act::Publish(by) = act
                    && (!outcome.changes.is_empty() || store.latest_id() == 0)
                {
                    store.publish_by(by.map(|it| it.to_string()), new, cause).map_err(problem)?;
                    outcome.is_published = true;
                }
            }
        }
        let (version, id) = (store.manifests().len() as u64, format!("{:016x}", store.latest_id()));
        Ok(Outcome { version, id, ..outcome })
    }

    fn count(&self, store: &Store) -> Result<u64, Problem> {
        Some(store.manifests().len() as u64).filter(|count| *count > 0).ok_or_else(|| {
            let detail = format!("{} has no catalogue; has a node run there?", self.site.name());
            Problem::new(StatusCode::NOT_FOUND, detail)
        })
    }

    fn recall(
        &self,
        store: &Store,
        number: u64,
    ) -> Result<(cluster::Version, cluster::Version), Problem> {
        if !(1..=self.count(store)?).contains(&number) {
            let detail = format!("there is no version {number}; `smsluice history` lists them");
            return Err(Problem::new(StatusCode::NOT_FOUND, detail));
        }
        store.recall(number).map_err(problem)
    }
}

/// The current document, unless the caller had another version in mind.
fn parent_of(store: &Store, parent: Option<u64>) -> Result<Document, Problem> {
    let latest = store.latest().map_err(problem)?;
    match parent.filter(|parent| *parent != latest.number) {
        None => Ok(latest.document),
        Some(parent) => {
            let detail = format!(
                "this starts from version {parent}, but the current version is {}; \
                 fetch that one, and make the change again",
                latest.number
            );
            Err(Problem::new(StatusCode::CONFLICT, detail).code("stale"))
        }
    }
}

fn changes(old: &Document, new: &Document) -> Vec<String> {
    old.changes_to(new).iter().map(ToString::to_string).collect()
}

impl Remark {
    fn on_the_whole(message: String) -> Self {
        Self { line: None, key: String::new(), message }
    }
}

impl From<catalogue::Remark> for Remark {
    fn from(catalogue::Remark { line, key, message, .. }: catalogue::Remark) -> Self {
        Self { line, key, message }
    }
}

impl From<Remark> for Problem {
    fn from(Remark { line, key, message }: Remark) -> Self {
        let line = line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let invalid = |detail| Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail).code("invalid");
        match key.is_empty() {
            true => invalid(format!("{line}{message}")),
            false => invalid(format!("{line}{key}: {message}")).field(key),
        }
    }
}
