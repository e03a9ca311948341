//! A node's file, on its way to being published or turned down.

use std::time::{Duration, Instant};

use catalogue::{Config, Document, Draft, Key};

use crate::standing::Standing;
use crate::{Cause, Memo, Result, Store, hazards};

const RETRY_PAUSE: Duration = Duration::from_secs(2);
const CHANGES_LOGGED: usize = 10;

pub(crate) struct Offer {
    draft: Draft,
    pub cause: Cause,
    due_at: Instant,
    /// The id of the version that was current when it first could not be written.
    failed_at: Option<u64>,
}

impl Offer {
    pub fn new(draft: Draft, cause: Cause) -> Self {
        Self { draft, cause, due_at: Instant::now(), failed_at: None }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due_at
    }

    /// Returns whether this is the first time.
    pub fn put_off(&mut self, store: &Store) -> bool {
        let is_first = self.failed_at.is_none();
        self.failed_at.get_or_insert(store.latest_id());
        self.due_at = Instant::now() + RETRY_PAUSE;
        is_first
    }

    /// Publishes the file if that can undo nothing, and otherwise says why not. `node` is what the
    /// node started with.
    pub fn weigh(&self, store: &mut Store, node: &Config, key: &Key) -> Result<()> {
        store.catch_up()?;
        let (file, current) = (node.path.display(), store.manifests().len());
        let (latest, document) = (store.latest()?.document, self.draft.document(key));
        if let Some(why) = hazards::refusal(&latest, &document) {
            tracing::error!("{file} was NOT APPLIED: {why}. This node runs version {current}");
            return Ok(());
        }
        let fingerprint = document.fingerprint(key);
        let edited_from = Memo::read(&node.node.data_dir)
            .filter(|memo| memo.is_about(node) && memo.last_read != fingerprint)
            .and_then(|memo| memo.in_step_with)
            // While this waited, the file may have been edited again and applied.
            .filter(|id| self.failed_at.is_none_or(|then| then == *id));
        let mut in_step_with = None;
        match Standing::of(&fingerprint, edited_from, store.manifests()) {
            Standing::InStep => {
                tracing::info!("{file} is in step with version {current} of the catalogue");
                in_step_with = Some(store.latest_id());
            }
            Standing::Ahead => {
                let warnings = hazards::warnings(&latest, &document);
                let number = store.publish(document, self.cause)?;
                tracing::info!("published {file} as version {number} of the catalogue");
                warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                in_step_with = Some(store.manifests()[current].id);
            }
            Standing::Stale(number) => tracing::warn!(
                "{file} is stale: it equals version {number} of the catalogue, so this node runs \
                 the current version {current}. To go back, run `smsluice rollback {number}`"
            ),
            Standing::Diverged => tracing::error!(
                "{file} was NOT APPLIED: it differs from the current version {current} of the \
                 catalogue, and is not known to be an edit of that version, so it might undo \
                 other changes. This node runs version {current}. The file would make these \
                 changes: {}. If all are meant, run `smsluice apply -c {file} {file}`; otherwise \
                 bring the file up to date first",
                summary(&latest, &document)
            ),
        }
        Memo::new(node, key, &fingerprint, in_step_with).write(&node.node.data_dir);
        Ok(())
    }
}

fn summary(old: &Document, new: &Document) -> String {
    let changes = old.changes_to(new);
    let mut shown = Vec::from_iter(changes.iter().take(CHANGES_LOGGED).map(ToString::to_string));
    if changes.len() > shown.len() {
        shown.push(format!("and {} more", changes.len() - shown.len()));
    }
    shown.join("; ")
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::Site;
    use crate::testing::{config, supplier};

    struct Rig {
        dir: TempDir,
        site: Site,
        store: Store,
    }

    impl Rig {
        /// Its node has published a file with the supplier `a`.
        fn new() -> Self {
            let dir = TempDir::new().unwrap();
            let site = Site::to_write(&config(&dir, "")).unwrap();
            let mut rig = Self { store: Store::open(&site).unwrap(), dir, site };
            assert_eq!(rig.start("smsluice.toml", &supplier("a")), 1);
            rig
        }

        /// Returns the current version.
        fn start(&mut self, file: &str, text: &str) -> usize {
            let node = Config::parse(text, self.dir.path().join(file)).unwrap();
            let offer = Offer::new(node.draft.clone(), Cause::Start);
            offer.weigh(&mut self.store, &node, &self.site.key).unwrap();
            self.store.manifests().len()
        }

        /// As `apply` does when it reads this from the node's file.
        fn apply(&mut self, text: &str) {
            let config = config(&self.dir, text);
            self.store.publish(config.draft.document(&self.site.key), Cause::Apply).unwrap();
            let mut memo = Memo::read(&config.node.data_dir).unwrap();
            memo.in_step_with = Some(self.store.latest_id());
            memo.write(&config.node.data_dir);
        }
    }

    #[test]
    fn a_file_that_reads_as_the_node_last_read_it_is_no_edit() {
        let mut rig = Rig::new();
        rig.apply(&supplier("a").replace("'pw'", "'fresh'"));
        assert_eq!(rig.start("smsluice.toml", &supplier("a")), 2);
        assert_eq!(rig.start("smsluice.toml", &(supplier("a") + &supplier("b"))), 2);
    }

    #[test]
    fn only_the_nodes_own_file_can_be_edited_back() {
        for (file, version) in [("backup.toml", 2), ("smsluice.toml", 3)] {
            let mut rig = Rig::new();
            assert_eq!(rig.start("smsluice.toml", &supplier("b")), 2);
            assert_eq!(rig.start(file, &supplier("a")), version);
        }
    }

    #[test]
    fn a_file_with_no_accounts_is_not_published_but_the_next_edit_is() {
        let mut rig = Rig::new();
        assert_eq!(rig.start("smsluice.toml", ""), 1);
        assert_eq!(rig.start("smsluice.toml", &supplier("b")), 2);
    }

    #[test]
    fn an_edit_that_had_to_wait_does_not_undo_a_later_apply() {
        let mut rig = Rig::new();
        let node = config(&rig.dir, &supplier("b"));
        let mut offer = Offer::new(node.draft.clone(), Cause::Hangup);
        offer.put_off(&rig.store);
        rig.apply(&supplier("c"));
        offer.weigh(&mut rig.store, &node, &rig.site.key).unwrap();
        assert_eq!(rig.store.manifests().len(), 2);
    }
}
