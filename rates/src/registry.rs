//! Reaches the registrar, on whichever node it is.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::iter;
use futures_util::{StreamExt, TryStreamExt};
use prices::Account;
use proto::rates::{Entry, Ledger};
use stream::{Node, Unanswered};

use crate::registrar::{self, Action, Answer, Chunk, KEY, RATES, Request};

const PATIENCE: Duration = Duration::from_secs(15);
/// Well under what one Kafka record holds.
const CHUNK: usize = 256 << 10;
/// So that a large file is never more than a small part of a commit that messages wait for.
const AT_ONCE: usize = 8;

#[derive(Clone)]
pub(crate) struct Registry(pub Node);

impl Registry {
    pub async fn ask(
        &self,
        account: &Account,
        action: Option<Action>,
    ) -> Result<Answer, Unanswered> {
        self.ask_about(account.to_string(), action).await
    }

    async fn ask_about(
        &self,
        account: String,
        action: Option<Action>,
    ) -> Result<Answer, Unanswered> {
        self.0.ask(&RATES, KEY, |reply_to| Request { reply_to, account, action }, PATIENCE).await
    }

    pub async fn ledger(&self, account: &Account) -> Result<Ledger, Unanswered> {
        Ok(self.ask(account, None).await?.ledger)
    }

    pub async fn ledgers(
        &self,
        accounts: Vec<Account>,
    ) -> Result<Vec<(Account, Ledger)>, Unanswered> {
        let with_ledger = |account| async move {
            let ledger = self.ledger(&account).await?;
            Ok((account, ledger))
        };
        iter(accounts).map(with_ledger).buffered(4 * AT_ONCE).try_collect().await
    }

    /// Those that have a ledger.
    pub async fn accounts(&self) -> Result<Vec<Account>, Unanswered> {
        let answer = self.ask_about(String::new(), Some(Action::Accounts(()))).await?;
        Ok(answer.accounts.iter().filter_map(|it| registrar::account_of(it)).collect())
    }

    pub async fn put_file(
        &self,
        account: &Account,
        entry: &Entry,
        file: &Bytes,
    ) -> Result<(), Unanswered> {
        let put = |start: usize| {
            let data = file.slice(start..file.len().min(start + CHUNK));
            let chunk = Chunk { digest: entry.digest.clone(), index: (start / CHUNK) as u32, data };
            self.ask(account, Some(Action::Put(chunk)))
        };
        let answers = iter((0..file.len()).step_by(CHUNK)).map(put).buffer_unordered(AT_ONCE);
        answers.try_for_each(|_| std::future::ready(Ok(()))).await
    }

    /// `None` if it is not kept.
    pub async fn file(
        &self,
        account: &Account,
        entry: &Entry,
    ) -> Result<Option<Bytes>, Unanswered> {
        let get = |index: u64| {
            let chunk =
                Chunk { digest: entry.digest.clone(), index: index as u32, data: Bytes::new() };
            self.ask(account, Some(Action::Get(chunk)))
        };
        let mut answers = iter(0..entry.size.div_ceil(CHUNK as u64)).map(get).buffered(AT_ONCE);
        let mut file = Vec::new();
        while let Some(answer) = answers.try_next().await? {
            let Some(chunk) = answer.chunk else { return Ok(None) };
            file.extend_from_slice(&chunk);
        }
        Ok(Some(file.into()))
    }
}
