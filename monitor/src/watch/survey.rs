//! How the whole cluster stands, as the node that has the alerts finds it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream as streams};
use money::Money;
use proto::accounts::{Account, note};
use proto::alerts::Alert;
use proto::topics::{DELIVERIES, OUTBOUND};
use stream::outbox::{self, Depth, Request, Selection};
use stream::{Node, Timestamp, Topic};
use tokio::time::{Instant, sleep};
use view::{Standing, View};

use super::PATIENCE;
use crate::alerts::Report;
use crate::traffic::{Dimension, Question, Share};

/// How far back suppliers' counts go.
pub(super) const RECENT: Duration = Duration::from_mins(10);
/// Tasks that do not answer must not hold up a round, or its alerts would clear.
const LONGEST_SURVEY: Duration = Duration::from_secs(6);
/// Few, so that messages get their turn between the questions.
const ASKED_AT_ONCE: usize = 256;

#[derive(Default)]
pub(crate) struct Survey {
    pub alerts: Vec<Alert>,
    pub links: BTreeMap<String, Standing>,
    /// By supplier. One whose queue did not answer is missing.
    pub queues: BTreeMap<String, Backlog>,
    /// By customer, with its webhooks' queues.
    pub mailboxes: BTreeMap<String, Backlog>,
    pub recent: Vec<Share>,
    /// Of the customers that have prices, in the currency of those.
    pub balances: BTreeMap<String, Money>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    /// Waiting, between two tries or in flight.
    pub due: u64,
    pub scheduled: u64,
    /// How long the oldest has been due.
    pub oldest: Duration,
    pub is_paused: bool,
}

impl Backlog {
    fn add(&mut self, depth: &Depth, now: Timestamp) {
        self.due += depth.waiting + depth.retrying + depth.leased;
        self.scheduled += depth.scheduled;
        self.oldest = self.oldest.max(now.since(depth.due_since.map_or(now, Timestamp)));
        self.is_paused |= depth.is_paused;
    }
}

impl Survey {
    pub async fn take(node: &Node, view: &View, alerts: Report) -> Self {
        let catalogue = view.catalogue.load().clone();
        let suppliers = Vec::from_iter(catalogue.suppliers().map(|it| it.name.clone()));
        let customers = Vec::from_iter(catalogue.customers().map(|it| it.name.clone()));
        let (queues, mailboxes, balances, recent) = tokio::join!(
            backlogs(node, &OUTBOUND, suppliers.clone()),
            backlogs(node, &DELIVERIES, customers.clone()),
            balances(node, view, customers),
            Question::breakdown(Dimension::Supplier, RECENT).ask(node, PATIENCE),
        );
        let link = |name: String| (name.clone(), view.links.standing(&name));
        Self {
            alerts: alerts.active.into_iter().map(|change| change.alert).collect(),
            links: suppliers.into_iter().map(link).collect(),
            queues,
            mailboxes,
            balances,
            recent: recent.map(|answer| answer.shares).unwrap_or_default(),
        }
    }
}

async fn backlogs<I>(
    node: &Node,
    topic: &Topic<I>,
    mut owners: Vec<String>,
) -> BTreeMap<String, Backlog> {
    let mut backlogs = BTreeMap::<_, Backlog>::new();
    let deadline = Instant::now() + LONGEST_SURVEY;
    while !owners.is_empty() {
        let ask = async |owner: String| {
            let patience = PATIENCE.min(deadline.saturating_duration_since(Instant::now()));
            let report = Request::List(Selection::default()).ask(node, topic, &owner, patience);
            Some((report.await.ok()?, owner))
        };
        let asks = streams::iter(std::mem::take(&mut owners)).map(ask);
        let answers: Vec<Option<(outbox::Report, String)>> =
            asks.buffer_unordered(ASKED_AT_ONCE).collect().await;
        let now = Timestamp::now();
        for (report, owner) in answers.into_iter().flatten() {
            let backlog = backlogs.entry(outbox::home_of(&owner).into()).or_default();
            report.depths.iter().for_each(|depth| backlog.add(depth, now));
            owners.extend(report.annexes);
        }
    }
    backlogs
}

async fn balances(node: &Node, view: &View, customers: Vec<String>) -> BTreeMap<String, Money> {
    let ask = async |customer: String| {
        let currency = view.currency(&customer)?;
        let shown = proto::accounting::ask(node, &customer, note::Question::Show(true)).await;
        let account: Account = shown.ok()?;
        Some((customer, Money { amount: account.balance(currency), currency }))
    };
    let answers = streams::iter(customers).map(ask).buffer_unordered(ASKED_AT_ONCE);
    answers.take_until(sleep(LONGEST_SURVEY)).filter_map(std::future::ready).collect().await
}
