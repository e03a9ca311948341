//! Questions to the history tasks, on whichever nodes they are.

use std::cmp::Reverse;
use std::time::Duration;

use axum::http::StatusCode;
use futures_util::future::try_join_all;
use proto::history::question::About;
use proto::history::{AnyShortId, Erased, Findings, Question, Search};
use proto::journal::{Mark, entries};
use proto::records::Id;
use proto::topics::JOURNAL;
use stream::{Address, Timestamp};
use web::Problem;

use super::query::place;
use super::story::Story;
use crate::Backend;

/// Long enough for a task to come back on another node.
const PATIENCE: Duration = Duration::from_secs(20);
/// How far another node's clock may be ahead.
const CLOCK_SKEW: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct History<'a>(pub &'a Backend);

#[derive(Clone, Copy)]
pub enum Absence {
    Unknown,
    PastRetention,
    Erased,
}

impl Absence {
    pub fn why(self) -> &'static str {
        match self {
            Self::Unknown => "no message has this id",
            Self::PastRetention => "no message has this id, or it is older than history reaches",
            Self::Erased => "this message was erased from history",
        }
    }
}

impl History<'_> {
    /// `id` may be any part's, or an alias's.
    pub async fn story(self, mut id: Id) -> Result<Result<Story, Absence>, Problem> {
        let (mut all, mut is_past_retention) = self.filed_under(id).await?;
        let target = entries(&all).find_map(|entry| entry.target());
        if let Some((message, _)) = target {
            (id, (all, is_past_retention)) = (message, self.filed_under(message).await?);
        }
        if entries(&all).any(|entry| entry.mark == Mark::Erased) {
            return Ok(Err(Absence::Erased));
        }
        Ok(match Story::read(id.span(), &all) {
            Some(story) => Ok(story),
            None if is_past_retention => Err(Absence::PastRetention),
            None => self.arriving(id).ok_or(Absence::Unknown),
        })
    }

    /// History hears of a message once its parts are joined. Until then its checksum speaks for it.
    fn arriving(self, id: Id) -> Option<Story> {
        let catalogue = self.0.view.catalogue.load();
        let customer = catalogue.customers().find(|customer| id.may_be_of(&customer.name))?;
        (id.time() <= Timestamp::now() + CLOCK_SKEW).then(|| Story::arriving(id, &customer.name))
    }

    async fn filed_under(self, id: Id) -> Result<(Vec<u8>, bool), Problem> {
        let search = Search { id: Some(id), limit: 1, ..Search::default() };
        let mut findings = self.run(&id.span().to_be_bytes(), search).await?;
        Ok((findings.messages.pop().unwrap_or_default().entries, findings.is_past_retention))
    }

    pub async fn stories_of_short_id(
        self,
        digits: u32,
        customer: Option<&str>,
    ) -> Result<Vec<Story>, Problem> {
        let customers = match customer.filter(|name| !name.is_empty()) {
            Some(name) => vec![name.into()],
            None => self.0.view.catalogue.load().customers().map(|it| it.name.clone()).collect(),
        };
        let (about, keys) = (About::AnyShort(AnyShortId { digits, customers }), self.keys().await?);
        let answers =
            try_join_all(keys.iter().map(|key| self.ask(key, Some(about.clone())))).await?;
        let ids = Vec::from_iter(answers.into_iter().flat_map(|findings| findings.see));
        let stories = try_join_all(ids.into_iter().map(|id| self.story(id))).await?;
        Ok(stories.into_iter().flatten().collect())
    }

    /// One page, and where the next starts.
    pub async fn search(self, search: Search) -> Result<(Vec<Story>, Option<Id>), Problem> {
        let keys = self.keys().await?;
        let answers = try_join_all(keys.iter().map(|key| self.run(key, search.clone()))).await?;
        Ok(merge(answers, search.limit as usize))
    }

    pub async fn erase(self, search: Search) -> Result<Erased, Problem> {
        let mut sum = Erased::default();
        for key in self.keys().await? {
            let mut before = None;
            loop {
                let Findings { erased, reached, .. } =
                    self.run(&key, Search { before, ..search.clone() }).await?;
                sum.messages += erased.messages;
                sum.in_progress += erased.in_progress;
                sum.unmatched += erased.unmatched;
                before = reached;
                if before.is_none() {
                    break;
                }
            }
        }
        Ok(sum)
    }

    /// One for each task.
    async fn keys(self) -> Result<Vec<[u8; 4]>, Problem> {
        Ok(JOURNAL.key_for_each(self.ask(&[], None).await?.partitions))
    }

    async fn run(self, key: &[u8], search: Search) -> Result<Findings, Problem> {
        let ticket = fastrand::u64(..);
        loop {
            let findings =
                self.ask(key, Some(About::Search(Search { ticket, ..search.clone() }))).await?;
            if !findings.is_unfinished {
                return Ok(findings);
            }
        }
    }

    pub async fn ask(self, key: &[u8], about: Option<About>) -> Result<Findings, Problem> {
        let question = |Address { node, port }| Question { node, port, about };
        self.0.node.ask(&JOURNAL, key, question, PATIENCE).await.map_err(|_| {
            let detail = "history did not answer; it runs on the nodes that have the admin role";
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
        })
    }
}

/// A page reaches back only as far as every task has looked.
pub(super) fn merge(answers: Vec<Findings>, limit: usize) -> (Vec<Story>, Option<Id>) {
    let mut next = answers.iter().filter_map(|findings| findings.reached).max_by_key(place);
    let found = answers.iter().flat_map(|findings| &findings.messages);
    let mut stories = Vec::from_iter(found.filter_map(|it| Story::read(it.span, &it.entries)));
    stories.retain(|story| next.is_none_or(|next| place(&story.id) >= place(&next)));
    stories.sort_by_key(|story| Reverse(place(&story.id)));
    if stories.len() > limit {
        stories.truncate(limit);
        next = stories.last().map(|story| story.id);
    }
    (stories, next)
}
