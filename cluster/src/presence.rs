//! Each node tells the others, about once a second, that it is there and what it is doing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use parking_lot::Mutex;
use prost::Message;
use stream::board::{Board, Keep};
use tokio::sync::oneshot;

use crate::envelope::{self, Kind, Opened};
use crate::error::Complaints;
use crate::roster::Roster;
use crate::{Error, Result, Site};

const BOARD: &str = "presence";
pub(crate) const INTERVAL: Duration = Duration::from_secs(1);
/// How long a goodbye may wait to be noticed.
const STEP: Duration = Duration::from_millis(200);

#[derive(Clone, PartialEq, Message)]
pub struct Report {
    #[prost(fixed64, tag = "1")]
    pub node: u64,
    #[prost(string, tag = "2")]
    pub host: String,
    /// Of the program.
    #[prost(string, tag = "3")]
    pub version: String,
    #[prost(string, repeated, tag = "4")]
    pub roles: Vec<String>,
    /// The version of the catalogue that it runs.
    #[prost(uint64, tag = "5")]
    pub catalogue: u64,
    #[prost(message, repeated, tag = "6")]
    pub links: Vec<view::Contact>,
    #[prost(message, repeated, tag = "7")]
    pub customers: Vec<Usage>,
    #[prost(message, repeated, tag = "8")]
    pub tasks: Vec<Task>,
    #[prost(bool, tag = "9")]
    pub is_leaving: bool,
    #[prost(message, required, tag = "10")]
    pub view: view::News,
    /// Unix milliseconds.
    #[prost(uint64, tag = "20")]
    pub started_at: u64,
    /// Of customers. `customers` has the count of binds, should they not all fit here.
    #[prost(message, repeated, tag = "21")]
    pub contacts: Vec<view::Contact>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Usage {
    #[prost(string, tag = "1")]
    pub customer: String,
    #[prost(uint32, tag = "2")]
    pub binds: u32,
    /// Parts per second, counted only if the customer has a `rate`.
    #[prost(uint32, tag = "3")]
    pub rate: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Task {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bool, tag = "2")]
    pub is_open: bool,
    #[prost(uint64, tag = "3")]
    pub lag: u64,
}

/// A node, as presence sees it.
pub trait Member: Send + 'static {
    fn id(&self) -> u64;

    /// Fills in all but the id. `span` is the time since the last report.
    fn describe(&self, report: &mut Report, span: Duration);

    /// The latest reports of all other nodes that are present.
    fn hear(&self, others: &[&Report]);
}

/// The latest report of each node that is present, this one's included. Clones share it.
#[derive(Clone, Default)]
pub struct Attendance(Arc<Mutex<Vec<Arc<Report>>>>);

impl Attendance {
    /// In order of id.
    pub fn reports(&self) -> Vec<Arc<Report>> {
        self.0.lock().clone()
    }
}

/// A node's place on the board.
pub struct Presence {
    staying: Sender<()>,
    gone: oneshot::Receiver<()>,
}

impl Presence {
    pub fn start(site: &Site, member: impl Member, attendance: Attendance) -> Result<Self> {
        let ((staying, stay), (going, gone)) = (crossbeam_channel::bounded(0), oneshot::channel());
        let announcer = Announcer {
            site: site.clone(),
            member,
            attendance,
            own: Arc::default(),
            stay,
            _going: going,
            reported_at: Instant::now(),
            complaints: Complaints::default(),
        };
        let thread = std::thread::Builder::new().name("presence".into());
        thread
            .spawn(move || announcer.run())
            .map_err(|error| Error::Fatal(format!("cannot start a thread: {error}")))?;
        Ok(Self { staying, gone })
    }

    /// Says goodbye. This takes long if no broker answers, and may be abandoned.
    pub async fn leave(self) {
        let Self { staying, gone } = self;
        drop(staying);
        // Nothing is ever sent: the sender's end is the news.
        gone.await.ok();
    }
}

struct Announcer<M> {
    site: Site,
    member: M,
    attendance: Attendance,
    own: Arc<Report>,
    stay: Receiver<()>,
    _going: oneshot::Sender<()>,
    reported_at: Instant,
    complaints: Complaints,
}

impl<M: Member> Announcer<M> {
    fn run(mut self) {
        self.describe();
        self.hear(Vec::new());
        while let Err(error) = self.attend() {
            self.complaints.raise(format!("cannot announce this node: {error}"));
            self.describe();
            self.hear(Vec::new());
            if self.stay.recv_timeout(INTERVAL).is_err_and(|error| error.is_disconnected()) {
                return;
            }
        }
    }

    fn attend(&mut self) -> Result<()> {
        let mut listener = Listener::join(&self.site)?;
        let (node, mut due_at) = (self.member.id(), Instant::now());
        while self.stay.try_recv() != Err(TryRecvError::Disconnected) {
            let now = Instant::now();
            if now >= due_at {
                self.describe();
                due_at = now + INTERVAL;
                listener.say(&self.own)?;
                self.complaints.clear();
            }
            let others = listener.roster.reports().filter(|report| report.node != node);
            self.hear(others.cloned().collect());
            listener.listen(due_at.saturating_duration_since(Instant::now()).min(STEP))?;
        }
        listener.say(&Report { node, is_leaving: true, ..Report::default() })
    }

    fn describe(&mut self) {
        let (mut report, now) =
            (Report { node: self.member.id(), ..Report::default() }, Instant::now());
        let span = now - std::mem::replace(&mut self.reported_at, now);
        self.member.describe(&mut report, span.max(STEP));
        self.own = report.into();
    }

    fn hear(&self, mut reports: Vec<Arc<Report>>) {
        self.member.hear(&Vec::from_iter(reports.iter().map(Arc::as_ref)));
        reports.push(self.own.clone());
        reports.sort_by_key(|report| report.node);
        *self.attendance.0.lock() = reports;
    }
}

/// The nodes that are present. Each is waited for until it speaks, which takes about a second, or
/// has been silent for too long.
pub fn survey(site: &Site) -> Result<Vec<Arc<Report>>> {
    let mut listener = Listener::join(site)?;
    let joined_at = Instant::now();
    while !listener.roster.have_all_spoken_since(joined_at) {
        listener.listen(STEP)?;
    }
    Ok(listener.roster.reports().cloned().collect())
}

struct Listener {
    site: Site,
    board: Box<dyn Board>,
    roster: Roster,
}

impl Listener {
    fn join(site: &Site) -> Result<Self> {
        let (mut board, mut earlier) = (site.board(BOARD, Keep::Recent)?, Vec::new());
        board.catch_up(&mut |record| earlier.extend(read(site, &record)))?;
        Ok(Self { site: site.clone(), board, roster: Roster::recall(earlier, Instant::now()) })
    }

    fn say(&mut self, report: &Report) -> Result<()> {
        Ok(self.board.append(&envelope::seal(&self.site.key, Kind::Report, report)?)?)
    }

    /// Waits for a report, and takes those that follow at once too.
    fn listen(&mut self, mut wait: Duration) -> Result<()> {
        let deadline = Instant::now() + INTERVAL;
        while Instant::now() < deadline
            && let Some(record) = self.board.next(std::mem::take(&mut wait))?
        {
            if let Some(report) = read(&self.site, &record) {
                self.roster.hear(report, Instant::now());
            }
        }
        self.roster.forget_silent(Instant::now());
        Ok(())
    }
}

fn read(site: &Site, record: &[u8]) -> Option<Report> {
    let report = match envelope::open(&site.key, record) {
        Opened::Ours(Kind::Report, plain) => Report::decode(&plain[..]).ok(),
        _ => None,
    };
    if report.is_none() {
        tracing::debug!("ignored a record among the nodes' reports");
    }
    report
}
