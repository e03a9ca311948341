//! The admin API's tokens.
//!
//! Each is derived from the key and a generation, so all nodes have the same and none is stored in
//! a topic. A record among the catalogue's starts a new generation.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use catalogue::Key;
use parking_lot::Mutex;
use prost::Message;
use subtle::ConstantTimeEq;

use crate::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Role {
    Admin = 0,
    ReadOnly = 1,
}

const ROLES: [Role; 2] = [Role::Admin, Role::ReadOnly];

impl Role {
    /// The file in a node's data folder that holds its token.
    pub fn file(self) -> &'static str {
        match self {
            Self::Admin => "admin-token",
            Self::ReadOnly => "read-only-token",
        }
    }

    /// Its prefix lets a scanner for leaked secrets know it.
    fn token(self, key: &Key, generation: u64) -> String {
        let digest = key.hash("admin token", &[&[self as u8], &generation.to_be_bytes()]);
        let kind = if self == Self::Admin { "admin" } else { "read" };
        format!("sluice_{kind}_{}", hex::encode(&digest[..20]))
    }
}

/// The highest generation counts, so a replayed record brings no token back.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Replacement {
    #[prost(enumeration = "Role", tag = "1")]
    pub role: i32,
    #[prost(uint64, tag = "2")]
    pub generation: u64,
}

/// A generation, and its token.
type Held = (u64, String);

/// The tokens that this node accepts. Clones share them.
#[derive(Clone)]
pub struct Tokens {
    data_dir: PathBuf,
    /// By role. There is none until the board has been read.
    current: Arc<Mutex<[Option<Held>; 2]>>,
}

impl Tokens {
    pub(crate) fn new(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.into(), current: Arc::default() }
    }

    pub fn role_of(&self, offered: &str) -> Option<Role> {
        let is_offered = |token: String| token.as_bytes().ct_eq(offered.as_bytes()).into();
        ROLES.into_iter().find(|role| self.of(*role).is_some_and(is_offered))
    }

    pub fn of(&self, role: Role) -> Option<String> {
        self.current.lock()[role as usize].as_ref().map(|(_, token)| token.clone())
    }

    /// Takes up what `store` has read, unless that is older, and leaves it in the data folder.
    pub fn follow(&self, store: &Store) {
        let mut current = self.current.lock();
        for (role, held) in ROLES.into_iter().zip(current.iter_mut()) {
            let (key, generation) = (store.key(), store.generation(role));
            let holds =
                |(ours, token): &Held| *ours >= generation && *token == role.token(key, *ours);
            if !held.as_ref().is_some_and(holds) {
                let (_, token) = held.insert((generation, role.token(key, generation)));
                let path = self.data_dir.join(role.file());
                if let Err(error) = save(&path, token) {
                    tracing::error!("cannot write {}: {error}", path.display());
                }
            }
        }
    }
}

fn save(path: &Path, token: &str) -> io::Result<()> {
    // A node must be able to start again on a full disk.
    if fs::read_to_string(path).is_ok_and(|saved| saved.trim() == token) {
        return Ok(());
    }
    let draft = path.with_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    writeln!(file, "{token}")?;
    fs::rename(draft, path)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::Site;
    use crate::testing::config;

    #[test]
    fn nodes_agree_on_the_tokens_and_a_replaced_one_never_comes_back() {
        let [dir, other_dir] = [(); 2].map(|()| TempDir::new().unwrap());
        let site = Site::to_write(&config(&dir, "")).unwrap();
        let [mut store, stale] = [(); 2].map(|()| Store::open(&site).unwrap());
        let [here, there] = [&dir, &other_dir].map(|dir| Tokens::new(dir.path()));
        assert_eq!(here.role_of(""), None);
        here.follow(&store);
        there.follow(&stale);
        let [admin, leaked] = ROLES.map(|role| here.of(role).unwrap());
        assert_eq!([&admin, &leaked].map(|it| there.role_of(it)), ROLES.map(Some));

        store.replace_token(Role::ReadOnly).unwrap();
        there.follow(&Store::open(&site).unwrap());
        there.follow(&stale);
        let saved = fs::read_to_string(other_dir.path().join("read-only-token")).unwrap();
        let roles = [&*admin, &leaked, saved.trim()].map(|it| there.role_of(it));
        assert_eq!(roles, [Some(Role::Admin), None, Some(Role::ReadOnly)]);
    }
}
