//! A local folder. The black-box tests hold a folder on OpenSSH's server to the same.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use catalogue::Folder;
use tempfile::TempDir;

use crate::{Error, Session};

async fn open() -> (TempDir, Session) {
    let root = TempDir::new().unwrap();
    fs::create_dir(root.path().join("in")).unwrap();
    let session = Session::open(&Folder::Local(root.path().join("in"))).await.unwrap();
    (root, session)
}

#[tokio::test]
async fn files_are_listed_and_read_whatever_their_names_and_nothing_else_is() {
    let (root, session) = open().await;
    let folder = root.path().join("in");
    fs::write(folder.join(OsStr::from_bytes(b"M\xE4rz")), "abc").unwrap();
    fs::write(root.path().join("outside"), "x").unwrap();
    fs::create_dir(folder.join("old")).unwrap();
    for (link, target) in [("link", "../outside"), ("loop", "loop"), ("stale", "gone")] {
        std::os::unix::fs::symlink(target, folder.join(link)).unwrap();
    }

    let listed = session.list().await.unwrap();
    let sizes = Vec::from_iter(listed.iter().map(|it| (it.name.as_str(), it.size)));
    assert_eq!(sizes, [("M\u{FFFD}rz", 3), ("link", 1)]);
    assert_eq!(session.read(&listed[0].name, 3).await.unwrap(), b"abc");
    assert!(matches!(session.read(&listed[0].name, 2).await, Err(Error::TooLarge { .. })));
    assert!(matches!(session.read("../outside", 9).await, Err(Error::Failed(_))));
}

#[tokio::test]
async fn nothing_replaces_a_file() {
    let (_root, session) = open().await;
    for name in ["a", "b"] {
        let mut upload = session.create(name).await.unwrap();
        upload.write(name.as_bytes()).await.unwrap();
        upload.finish().await.unwrap();
    }
    assert_eq!(session.create("a").await.err(), Some(Error::Exists("a".into())));
    assert_eq!(session.rename("a", "b").await, Err(Error::Exists("b".into())));
    session.rename("a", "c").await.unwrap();
    assert_eq!(session.read("b", 9).await.unwrap(), b"b");
    assert_eq!(session.stat("a").await, Ok(None));
}

#[tokio::test]
async fn an_upload_that_was_taken_away_does_not_finish() {
    let (_root, session) = open().await;
    let upload = session.create("a").await.unwrap();
    session.remove("a").await.unwrap();
    assert_eq!(upload.finish().await, Err(Error::NoSuchFile("a".into())));
}

#[tokio::test]
async fn a_folder_that_has_gone_or_is_another_does_not_pass_for_a_missing_file() {
    let (root, session) = open().await;
    fs::rename(root.path().join("in"), root.path().join("away")).unwrap();
    assert!(matches!(session.stat("a").await, Err(Error::NoFolder(_))));

    fs::create_dir(root.path().join("in")).unwrap();
    assert!(matches!(session.stat("a").await, Err(Error::NoFolder(_))));
    let again = Session::open(&Folder::Local(root.path().join("in"))).await.unwrap();
    assert_ne!(again.identity(), session.identity());
}
