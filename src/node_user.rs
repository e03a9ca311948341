//! Who may write in a node's data folder: what another user writes there, the node may not read.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::process::geteuid;

/// A file that only a node makes.
const MARK: &str = "node";

pub fn has_run_in(data_dir: &Path) -> bool {
    data_dir.join(MARK).exists()
}

/// Fails if this process is known not to be the node's user.
pub fn check(data_dir: &Path) -> Result<()> {
    check_user(data_dir, geteuid().as_raw())
}

fn check_user(data_dir: &Path, user: u32) -> Result<()> {
    let owner = |path: &Path| path.metadata().ok().map(|it| it.uid());
    // A folder of root's may be a volume that is open to the node's user.
    match owner(&data_dir.join(MARK)).or_else(|| owner(data_dir).filter(|uid| *uid != 0)) {
        Some(owner) if owner != user => bail!(
            "the data folder {} belongs to user {owner}, whose node could not read what user \
             {user} writes there; run this as that user, as with `sudo -u '#{owner}'`",
            data_dir.display()
        ),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_nodes_user_may_write_in_its_folder() {
        let dir = tempfile::TempDir::new().unwrap();
        std::fs::write(dir.path().join(MARK), "").unwrap();
        check(dir.path()).unwrap();
        let error = check_user(dir.path(), geteuid().as_raw() + 1).unwrap_err();
        assert!(error.to_string().contains("run this as that user"), "{error}");
    }
}
