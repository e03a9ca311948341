//! A customer's own balance, for each of the APIs that tell it.

use money::{Amount, Money};
use proto::accounting::ask;
use proto::accounts::Account;
use proto::accounts::note::Question;
use stream::Unanswered;

use super::{Api, Caller};

pub(super) struct Funds {
    pub balance: Money,
    pub limit: Option<Amount>,
}

impl Funds {
    /// `None` is unlimited.
    pub fn available(&self) -> Option<Amount> {
        self.limit.map(|limit| self.balance.amount + limit)
    }
}

impl Api {
    /// A customer that has no currency has no balance.
    pub(super) async fn funds(&self, caller: &Caller) -> Result<Option<Funds>, Unanswered> {
        let name = &caller.customer.name;
        let currency = self.accounts.view.currency(name);
        let Some(currency) = currency else { return Ok(None) };
        let account: Account = ask(&self.node, name, Question::Show(true)).await?;
        let balance = Money { amount: account.balance(currency), currency };
        Ok(Some(Funds { balance, limit: caller.customer.credit.limit }))
    }
}
