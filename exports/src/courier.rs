//! The shell: does what a job orders in its export's folder, and reports how it went.
//!
//! Every billing node has a courier for each export, but a report reaches only a task on its own
//! node. A courier decides nothing, so one that is cut off or deposed at any point does no harm.

use std::future::poll_fn;
use std::time::Duration;

use catalogue::{Current, Folder};
use folder::{Error, Session};
use prost::Message;
use proto::bills::KEY;
use proto::exports::order::Step;
use proto::exports::report::Outcome;
use proto::exports::{Note, Order, Report, Sighting, Upload, note};
use proto::topics::EXPORTS;
use stream::{Address, Node, Outgoing, Port, Reach, Signal};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::csv;
use crate::names::is_stale;

const REPEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A connection that has had no work for this long is closed.
const IDLE_TIME: Duration = Duration::from_secs(2);
/// After this, an upload that gets no blocks is given up: its task has moved.
const FETCH_TIME: Duration = Duration::from_secs(30);

/// Keeps a courier for each export until `stop`, which cuts them off wherever they are.
pub async fn serve(node: Node, catalogue: Current, stop: CancellationToken) {
    let couriers = folder::keep_jobs(
        &catalogue,
        |it| it.exports().iter().map(|export| export.name.clone()).collect(),
        |export| {
            run(Line { port: node.port(), export, report: Report::default() }, catalogue.clone())
        },
    );
    stop.run_until_cancelled(couriers).await;
}

async fn run(mut line: Line, catalogue: Current) {
    let mut open: Option<(Folder, Session)> = None;
    line.report(0, None);
    loop {
        let order = match timeout(IDLE_TIME, line.order()).await {
            Ok(order) => order,
            Err(_idle) => {
                open = None;
                line.order().await
            }
        };
        let folder = catalogue.load().export(&line.export).map(|export| export.folder.clone());
        let kept = open.take().filter(|(opened, _)| Some(opened) == folder.as_ref());
        let done = async {
            let folder = folder.ok_or_else(|| failed("the export has left the catalogue"))?;
            let session = match kept {
                Some((_, session)) => session,
                None => Session::open(&folder).await?,
            };
            let outcome = obey(&order, &session, &mut line).await?;
            open = Some((folder, session));
            Ok(outcome)
        };
        let outcome = done.await.unwrap_or_else(|error: Error| Outcome::Failed(error.to_string()));
        line.report(order.attempt, Some(outcome));
    }
}

async fn obey(order: &Order, session: &Session, line: &mut Line) -> folder::Result<Outcome> {
    let (temporary, place) = (&order.temporary_name, session.identity());
    let found = match &order.step {
        Some(Step::Upload(file)) => {
            sweep(temporary, file.last_handed(), session).await;
            let bytes = upload(order, file, session, line).await?;
            return Ok(Outcome::Uploaded(Sighting { place, bytes }));
        }
        Some(Step::Rename(rename)) if rename.place == place => {
            match session.rename(temporary, &rename.name).await {
                Ok(()) => return Ok(Outcome::Renamed(true)),
                // A server may say so for another reason, such as a name that it does not allow.
                Err(Error::NoSuchFile(_)) if session.stat(temporary).await?.is_none() => None,
                Err(error) => return Err(error),
            }
        }
        Some(Step::Rename(_) | Step::Look(_)) => session.stat(temporary).await?,
        Some(Step::Blocks(_)) | None => return Err(failed("an order came out of turn")),
    };
    match found {
        Some(file) => Ok(Outcome::Found(Sighting { place, bytes: file.size })),
        // The process that renamed it may have died before it synced.
        None => session.sync().await.map(|()| Outcome::Absent(place)),
    }
}

/// Removes what earlier attempts have left. A folder that forbids that still takes files.
async fn sweep(ordered: &str, last_handed: &str, session: &Session) {
    let swept = async {
        let names = session.list().await?.into_iter().map(|file| file.name);
        for name in names.filter(|name| is_stale(name, ordered)) {
            if name != last_handed {
                session.remove(&name).await?;
                continue;
            }
            // A server that loses power may undo a rename. This is then the only copy.
            let kept = format!("{name}.undone");
            tracing::error!(
                "{name} was handed over, but is back in {}; it is kept as {kept}, so ask the \
                 receiver whether it has the file",
                session.identity()
            );
            session.rename(&name, &kept).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = swept.await {
        tracing::debug!("not removing old temporary files: {error}");
    }
}

/// Returns the file's size.
async fn upload(
    order: &Order,
    &Upload { first_block, end_block, .. }: &Upload,
    session: &Session,
    line: &mut Line,
) -> folder::Result<u64> {
    let (mut next, mut bytes) = (first_block, csv::HEADER.len());
    line.report(order.attempt, Some(Outcome::Fetch(next)));
    let mut file = session.create(&order.temporary_name).await?;
    file.write(csv::HEADER.as_bytes()).await?;
    while next < end_block {
        let blocks = match timeout(FETCH_TIME, line.order()).await.map(|answer| answer.step) {
            Ok(Some(Step::Blocks(answer))) if !answer.blocks.is_empty() => answer.blocks,
            _ => return Err(failed("the upload was called off, since its job has moved on")),
        };
        next += blocks.len() as u64;
        if next < end_block {
            // They are read while these are written.
            line.report(order.attempt, Some(Outcome::Fetch(next)));
        }
        let lines =
            spawn_blocking(move || csv::lines(&blocks)).await.map_err(failed)?.map_err(failed)?;
        file.write(lines.as_bytes()).await?;
        bytes += lines.len();
    }
    file.finish().await?;
    Ok(bytes as u64)
}

fn failed(why: impl ToString) -> Error {
    Error::Failed(why.to_string())
}

/// A courier's talk with its job: one report, then the one order that answers it.
struct Line {
    port: Port,
    export: String,
    report: Report,
}

impl Line {
    fn report(&mut self, attempt: u64, outcome: Option<Outcome>) {
        self.report = Report { turn: self.report.turn + 1, attempt, outcome };
        self.send();
    }

    async fn order(&mut self) -> Order {
        loop {
            match timeout(REPEAT_INTERVAL, poll_fn(|cx| self.port.poll_signal(cx))).await {
                Ok(Signal::Note(note)) => match Order::decode(note) {
                    Ok(order) if order.turn == self.report.turn => return order,
                    _ => {}
                },
                Ok(Signal::Stored(_) | Signal::Refused(_)) => {}
                Err(_unanswered) => self.send(),
            }
        }
    }

    fn send(&self) {
        let Address { node, port } = self.port.address();
        let (export, kind) = (self.export.clone(), Some(note::Kind::Report(self.report.clone())));
        let mut out = Outgoing::default();
        out.tell(&EXPORTS, KEY, Reach::ThisNode, &Note { node, port, export, kind });
        self.port.send(&mut out);
    }
}
