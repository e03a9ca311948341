//! What the task that keeps alerts is told, and what it answers.

use std::time::Duration;

use proto::alerts::Alert;
use proto::topics::ALERTS;
use stream::{Address, Node, Outgoing, Reach, Unanswered};

/// Safe to repeat.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Note {
    /// Where a [`Report`] is wanted.
    #[prost(message, optional, tag = "1")]
    pub reply_to: Option<Address>,
    /// Conditions that hold now.
    #[prost(message, repeated, tag = "2")]
    pub sightings: Vec<Alert>,
    /// How many of the latest changes to report.
    #[prost(uint32, tag = "3")]
    pub history: u32,
    /// The operator's webhook has taken the changes up to this number.
    #[prost(uint64, tag = "4")]
    pub sent: u64,
    /// Why it has not taken the next.
    #[prost(string, optional, tag = "5")]
    pub send_error: Option<String>,
}

impl Note {
    pub async fn ask(self, node: &Node, patience: Duration) -> Result<Report, Unanswered> {
        node.ask(&ALERTS, Alert::KEY, |to| self.answered_at(to), patience).await
    }

    /// Only the node that has the alerts gets an answer.
    pub(crate) async fn ask_here(
        self,
        node: &Node,
        patience: Duration,
    ) -> Result<Report, Unanswered> {
        let note = |to| self.answered_at(to);
        node.ask_within(Reach::ThisNode, &ALERTS, Alert::KEY, note, patience).await
    }

    pub(crate) fn tell(self, node: &Node) {
        let mut out = Outgoing::default();
        out.tell(&ALERTS, Alert::KEY, Reach::Cluster, &self);
        node.port().send(&mut out);
    }

    fn answered_at(self, address: Address) -> Self {
        Self { reply_to: Some(address), ..self }
    }
}

/// An alert was raised or cleared.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Change {
    /// Counts from 1.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(uint64, tag = "2")]
    pub at: u64,
    #[prost(message, required, tag = "3")]
    pub alert: Alert,
    #[prost(bool, tag = "4")]
    pub is_sighted: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Report {
    /// The changes that raised them, with their latest summaries. Newest first.
    #[prost(message, repeated, tag = "1")]
    pub active: Vec<Change>,
    /// Newest first.
    #[prost(message, repeated, tag = "2")]
    pub history: Vec<Change>,
    /// The oldest change that the webhook has yet to take.
    #[prost(message, optional, tag = "3")]
    pub next: Option<Change>,
    #[prost(uint64, tag = "4")]
    pub unsent: u64,
    #[prost(string, optional, tag = "5")]
    pub send_error: Option<String>,
}
