//! How a node's file stands to the cluster's versions.

use std::collections::BTreeSet;

use catalogue::Settings;

use crate::Manifest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It says what the current version says.
    InStep,
    /// To be published: there is no version, or it was edited from the current one.
    Ahead,
    /// It says what this older version said.
    Stale(u64),
    /// Publishing it might undo what it has never seen.
    Diverged,
}

impl Standing {
    /// `in_step_with` is the id of the version that the file was last seen to equal.
    pub fn of(fingerprint: &[u8], in_step_with: Option<u64>, history: &[Manifest]) -> Self {
        let Some((current, older)) = history.split_last() else { return Self::Ahead };
        if current.fingerprint == fingerprint {
            Self::InStep
        } else if in_step_with == Some(current.id) {
            Self::Ahead
        } else {
            let same = older.iter().rfind(|manifest| manifest.fingerprint == fingerprint);
            same.map_or(Self::Diverged, |manifest| Self::Stale(manifest.number))
        }
    }
}

/// What to tell an operator whose file has other node settings than those in force, if it has.
pub fn changed_settings(running: &Settings, file: &Settings) -> Option<String> {
    let keys: BTreeSet<_> = running.keys().chain(file.keys()).map(String::as_str).collect();
    let changed =
        Vec::from_iter(keys.into_iter().filter(|key| running.get(*key) != file.get(*key)));
    (!changed.is_empty()).then(|| {
        format!(
            "node settings are not in the catalogue, and change only when a node restarts with \
             them in its own file; these differ from the node's: {}",
            changed.join(", ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::Standing::*;
    use super::*;
    use crate::testing::key;

    /// One version for each letter, whose id is ten times its number.
    fn standing(file: char, in_step_with: Option<u64>, versions: &str) -> Standing {
        let manifest = |(number, content)| Manifest {
            number,
            id: 10 * number,
            fingerprint: vec![content],
            ..Manifest::default()
        };
        let history = Vec::from_iter((1..).zip(versions.bytes()).map(manifest));
        Standing::of(&[file as u8], in_step_with, &history)
    }

    #[test]
    fn the_first_node_publishes_whatever_it_remembers() {
        assert_eq!([standing('a', None, ""), standing('a', Some(70), "")], [Ahead; 2]);
    }

    #[test]
    fn an_edit_of_the_current_version_is_published_even_if_it_goes_back() {
        assert_eq!([standing('c', Some(20), "ab"), standing('a', Some(20), "ab")], [Ahead; 2]);
    }

    #[test]
    fn a_file_that_the_cluster_has_left_behind_is_never_published() {
        assert_eq!(standing('a', Some(10), "ab"), Stale(1));
        assert_eq!(standing('c', Some(10), "ab"), Diverged);
    }

    #[test]
    fn a_file_that_was_rolled_back_is_stale_though_its_node_missed_that() {
        assert_eq!(standing('b', Some(10), "aba"), Stale(2));
    }

    #[test]
    fn a_node_with_a_wiped_folder_publishes_nothing() {
        assert_eq!(
            ['a', 'b', 'c'].map(|file| standing(file, None, "ab")),
            [Stale(1), InStep, Diverged]
        );
    }

    #[test]
    fn changed_node_settings_are_named() {
        let settings =
            |text| catalogue::Config::parse(text, "a.toml").unwrap().draft.settings(&key(1));
        let running = settings("smpp.max_connections = 5\nnode.data_dir = 'x'");
        let notice = changed_settings(&running, &settings("smpp.max_connections = 6")).unwrap();
        assert!(notice.ends_with("node.data_dir, smpp.max_connections"), "{notice}");
        assert_eq!(changed_settings(&running, &running), None);
    }
}
