//! What a search asks of a message.

use proto::events::State;
use proto::history::Search;
use proto::journal::{Entry, Mark, entries};

use crate::terms::{Term, has_any};

pub struct Wanted<'a> {
    /// A message must have a term of each. The one that is likely to be rarest comes first.
    conditions: Vec<Vec<Term<'a>>>,
    state: Option<State>,
}

impl<'a> Wanted<'a> {
    pub fn of(search: &'a Search) -> Self {
        let given = |text: &'a String| (!text.is_empty()).then_some(text.as_bytes());
        let ids = search.supplier_ids.iter().filter_map(given).map(Term::SupplierId);
        let state = search.state.map(|_| search.state());
        let is_failure =
            |it: &State| !matches!(it, State::Pending | State::Sent | State::Delivered);
        let conditions = [
            ids.chain(given(&search.number).map(Term::Number)).collect(),
            Vec::from_iter(state.filter(is_failure).map(Term::Ended)),
            Vec::from_iter(given(&search.customer).map(Term::Customer)),
            Vec::from_iter(given(&search.supplier).map(Term::Supplier)),
            Vec::from_iter(state.filter(|it| *it == State::Delivered).map(Term::Ended)),
            vec![Term::Any],
        ];
        Self { conditions: conditions.into_iter().filter(|it| !it.is_empty()).collect(), state }
    }

    /// What to look for in the index.
    pub fn lead(&self) -> &[Term<'a>] {
        &self.conditions[0]
    }

    /// Whether this entry alone shows that its message is not wanted.
    pub fn rules_out(&self, entry: Entry) -> bool {
        entry.mark == Mark::Ended
            && self.state.is_some_and(|it| !has_any(entry, &[Term::Ended(it)]))
    }

    /// `all` are the entries of one message.
    pub fn admits(&self, all: &[u8]) -> bool {
        let has = |mark| entries(all).any(|entry| entry.mark == mark);
        let in_progress = if has(Mark::Sent) { State::Sent } else { State::Pending };
        !has(Mark::Erased)
            && self.conditions.iter().all(|terms| entries(all).any(|it| has_any(it, terms)))
            && !entries(all).any(|entry| self.rules_out(entry))
            && (has(Mark::Ended) || self.state.is_none_or(|state| state == in_progress))
    }
}
