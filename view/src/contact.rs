//! An account's binds on one node and its last refusal there, for an operator to look at.

#[derive(Clone, PartialEq, prost::Message)]
pub struct Contact {
    /// A customer or a supplier.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub binds: Vec<Bound>,
    #[prost(message, optional, tag = "3")]
    pub last_refusal: Option<Refused>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Bound {
    #[prost(string, tag = "1")]
    pub mode: String,
    #[prost(string, tag = "2")]
    pub peer: String,
    /// Unix milliseconds.
    #[prost(uint64, tag = "3")]
    pub since: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Refused {
    /// Unix milliseconds.
    #[prost(uint64, tag = "1")]
    pub at: u64,
    /// Such as `bind` or `submit`.
    #[prost(string, tag = "2")]
    pub what: String,
    #[prost(string, tag = "3")]
    pub why: String,
}

impl Contact {
    /// Leaves what a node's report has room for: the latest refusals, and so many binds.
    pub fn trim(contacts: &mut Vec<Self>, mut binds: usize, refusals: usize) {
        contacts.sort_by_key(|it| std::cmp::Reverse(it.last_refusal.as_ref().map(|it| it.at)));
        for (index, contact) in contacts.iter_mut().enumerate() {
            contact.last_refusal.take_if(|_| index >= refusals);
            contact.binds.truncate(binds);
            binds -= contact.binds.len();
        }
        contacts.retain(|it| it.last_refusal.is_some() || !it.binds.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_is_cut_to_the_latest_refusals_and_the_binds_that_fit() {
        let contact = |at| Contact {
            name: format!("c{at}"),
            binds: vec![Bound::default(); 2],
            last_refusal: Some(Refused { at, ..Refused::default() }),
        };
        let mut contacts = Vec::from_iter((1..=3).map(contact));
        Contact::trim(&mut contacts, 3, 1);
        let left = contacts.iter().map(|it| (&*it.name, it.binds.len(), it.last_refusal.is_some()));
        assert_eq!(Vec::from_iter(left), [("c3", 2, true), ("c2", 1, false)]);
    }
}
