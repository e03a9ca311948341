//! Reading and publishing the catalogue's versions.

use std::fmt;
use std::time::Duration;

use catalogue::{Document, Key};
use stream::Timestamp;
use stream::board::{Board, Keep};

use crate::envelope::{self, Kind};
use crate::history::{Fault, History};
use crate::tokens::Replacement;
use crate::{Error, Manifest, Result, Role, Site, Version, host_name};

const BOARD: &str = "catalogue";

/// What made a version.
#[derive(Clone, Copy)]
pub enum Cause {
    Start,
    Hangup,
    Apply,
    Rollback(u64),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("start"),
            Self::Hangup => f.write_str("SIGHUP"),
            Self::Apply => f.write_str("apply"),
            Self::Rollback(version) => write!(f, "rollback to {version}"),
        }
    }
}

pub struct Store {
    site: Site,
    board: Box<dyn Board>,
    history: History,
}

impl Store {
    /// Reads the whole history.
    pub fn open(site: &Site) -> Result<Self> {
        let board = site.board(BOARD, Keep::All)?;
        let mut store = Self { site: site.clone(), board, history: History::default() };
        store.catch_up()?;
        Ok(store)
    }

    pub fn key(&self) -> &Key {
        &self.site.key
    }

    /// Oldest first.
    pub fn manifests(&self) -> &[Manifest] {
        &self.history.manifests
    }

    /// The empty version 0 if none has been published.
    pub fn latest(&self) -> Result<Version> {
        self.history.latest()
    }

    /// A version and the one before it. This reads the history again.
    pub fn recall(&self, number: u64) -> Result<(Version, Version)> {
        let (mut history, mut before, mut wanted) = (History::default(), None, None);
        self.site.board(BOARD, Keep::All)?.catch_up(&mut |record| {
            history.take(&self.site.key, &record);
            match number.checked_sub(history.manifests.len() as u64) {
                Some(1) if number > 1 => _ = before.get_or_insert_with(|| history.latest()),
                Some(0) if number > 0 => _ = wanted.get_or_insert_with(|| history.latest()),
                _ => {}
            }
        })?;
        let wanted = wanted.ok_or_else(|| {
            Error::Fatal(format!("there is no version {number}; `smsluice history` lists them"))
        })?;
        Ok((before.transpose()?.unwrap_or_default(), wanted?))
    }

    /// Makes `document` the successor of the latest version that has been read, and returns its
    /// number.
    pub fn publish(&mut self, document: Document, cause: Cause) -> Result<u64> {
        self.publish_by(None, document, cause)
    }

    /// `by` says who asked over the admin API.
    pub fn publish_by(
        &mut self,
        by: Option<String>,
        document: Document,
        cause: Cause,
    ) -> Result<u64> {
        let (key, latest) = (&self.site.key, self.latest()?);
        let version = latest.followed_by(document);
        // No node must be handed what it cannot read.
        version.catalogue(key)?;
        let id = fastrand::u64(1..);
        let manifest = Manifest {
            number: version.number,
            id,
            parent: self.history.latest_id(),
            chunks: 0,
            by,
            fingerprint: version.document.fingerprint(key).into(),
            published_at: Timestamp::now().0,
            host: host_name(),
            cause: cause.to_string(),
            changes: latest.document.changes_to(&version.document).len() as u64,
        };
        let records = version.records(key, manifest)?;
        let written = records.iter().try_for_each(|record| self.board.append(record));
        written.map_err(Error::from).and_then(|()| self.catch_up()).map_err(
            |error| match error {
                Error::Interrupted(why) => Error::Interrupted(format!(
                    "{why}; `smsluice history` will tell whether version {} was published",
                    version.number
                )),
                error => error,
            },
        )?;
        match self.manifests().get(latest.number as usize) {
            Some(winner) if winner.id == id => Ok(version.number),
            Some(winner) => Err(Error::Overtaken(winner.number)),
            None => Err(Error::Interrupted("too many versions came at once; try again".into())),
        }
    }

    /// Makes every node refuse the role's token, and accept a new one.
    pub fn replace_token(&mut self, role: Role) -> Result<()> {
        // By the clock, so that none is used again after the board has been begun anew.
        let generation = Timestamp::now().0.max(self.generation(role) + 1);
        let replacement = Replacement { role: role.into(), generation };
        self.board.append(&envelope::seal(&self.site.key, Kind::Tokens, &replacement)?)?;
        self.catch_up()
    }

    pub(crate) fn generation(&self, role: Role) -> u64 {
        self.history.generations[role as usize]
    }

    /// 0 if there is no version.
    pub fn latest_id(&self) -> u64 {
        self.history.latest_id()
    }

    pub fn catch_up(&mut self) -> Result<()> {
        let ignored = self.history.ignored;
        self.board.catch_up(&mut |record| self.history.take(&self.site.key, &record))?;
        self.check(ignored)
    }

    /// Waits for a record, and reads on to the end if one comes.
    pub(crate) fn follow(&mut self, wait: Duration) -> Result<()> {
        let (ignored, mut wait) = (self.history.ignored, wait);
        while let Some(record) = self.board.next(std::mem::take(&mut wait))? {
            self.history.take(&self.site.key, &record);
        }
        self.check(ignored)
    }

    fn check(&self, ignored_before: u64) -> Result<()> {
        match self.history.fault {
            Some(Fault::WrongKey) => return Err(self.site.wrong_key()),
            Some(Fault::NewerFormat(format)) => return Err(Fault::newer_format(format)),
            None => {}
        }
        // Once only, or a stranger could flood the log.
        if ignored_before == 0 && self.history.ignored > 0 {
            tracing::warn!("ignoring records among the catalogue's that our key did not seal");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::testing::{config, document, supplier};

    #[test]
    fn of_two_racing_publishers_one_is_told_that_it_lost() {
        let dir = TempDir::new().unwrap();
        let site = Site::to_write(&config(&dir, "")).unwrap();
        let [mut first, mut second] = [(); 2].map(|()| Store::open(&site).unwrap());
        let [a, b] = ["a", "b"].map(|name| document(&site.key, &supplier(name)));

        assert_eq!(first.publish(a.clone(), Cause::Apply).unwrap(), 1);
        assert!(matches!(second.publish(b.clone(), Cause::Apply), Err(Error::Overtaken(1))));
        assert_eq!(second.publish(b.clone(), Cause::Apply).unwrap(), 2);

        let documents =
            |number| first.recall(number).map(|(old, new)| (old.document, new.document));
        assert_eq!(documents(1).unwrap(), (Document::default(), a.clone()));
        assert_eq!(documents(2).unwrap(), (a, b));
        assert!(documents(0).is_err() && documents(3).is_err());
    }

    #[test]
    fn a_lost_key_is_named() {
        let dir = TempDir::new().unwrap();
        let site = || Site::to_write(&config(&dir, "")).unwrap();
        Store::open(&site()).unwrap().publish(Document::default(), Cause::Start).unwrap();
        std::fs::remove_file(stream::board::folder(&dir.path().join("data")).join("key")).unwrap();
        let error = Store::open(&site()).err().unwrap();
        assert!(error.to_string().contains("is not the key that sealed"), "{error}");
    }
}
