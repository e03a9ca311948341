//! What the admin API does with exports.

use std::time::Duration;

use catalogue::Export;
use folder::Session;
use proto::bills::KEY;
use proto::exports::request::Action;
use proto::exports::{Note, Reply, Request, note};
use proto::topics::EXPORTS;
use stream::{Address, Node, Timestamp, Unanswered};

const PATIENCE: Duration = Duration::from_secs(5);

/// Does any action to the named export, and says how all jobs stand.
pub async fn ask(node: &Node, action: Option<(&str, Action)>) -> Result<Reply, Unanswered> {
    let (export, action) = action.unzip();
    let note = |Address { node, port }| {
        let kind = Some(note::Kind::Request(Request { action }));
        Note { node, port, export: export.unwrap_or_default().into(), kind }
    };
    node.ask(&EXPORTS, KEY, note, PATIENCE).await
}

/// Logs in and does all that a hand-over does, with an empty file that keeps a temporary name.
pub async fn test(export: &Export) -> folder::Result<()> {
    let session = Session::open(&export.folder).await?;
    let stem = format!(".{}.test-{:x}", export.name, Timestamp::now().0);
    let (first, second) = (format!("{stem}-a.part"), format!("{stem}-b.part"));
    session.create(&first).await?.finish().await?;
    let renamed = session.rename(&first, &second).await;
    let removed = session.remove(if renamed.is_ok() { &second } else { &first }).await;
    renamed.and(removed)
}
