//! How each supplier's link stands.

use std::collections::BTreeMap;

use parking_lot::RwLock;

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
pub enum Standing {
    /// No node speaks for it: it is starting or changing nodes, or its node has died.
    Unknown = 0,
    Up = 1,
    /// It is bound, but takes nothing.
    Failing = 2,
    /// It has no bind that can submit.
    Down = 3,
}

impl Standing {
    /// Whether a message that has a choice should go there.
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Unknown | Self::Up)
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct News {
    #[prost(string, tag = "1")]
    supplier: String,
    #[prost(enumeration = "Standing", tag = "2")]
    standing: i32,
    #[prost(uint64, optional, tag = "3")]
    call: Option<u64>,
}

/// What a supplier's outbox has made of the answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Well,
    /// With a `call`, it asks each node for one message to probe with. A new number asks again.
    Failing { call: Option<u64> },
}

/// A node that has died is still heard for a while, so of two words the graver counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Word {
    standing: Standing,
    call: Option<u64>,
}

#[derive(Default)]
struct Known {
    here: BTreeMap<String, (Standing, Health)>,
    elsewhere: BTreeMap<String, Word>,
    /// The last call of each supplier that this node has answered.
    answered: BTreeMap<String, u64>,
}

impl Known {
    fn word(&self, supplier: &str) -> Word {
        let here = self.here.get(supplier).and_then(word_of);
        here.or_else(|| self.elsewhere.get(supplier).copied()).unwrap_or_default()
    }
}

fn word_of(here: &(Standing, Health)) -> Option<Word> {
    match *here {
        (Standing::Unknown, Health::Well) => None,
        (Standing::Unknown | Standing::Up, Health::Failing { call }) => {
            Some(Word { standing: Standing::Failing, call })
        }
        (standing, _) => Some(Word { standing, call: None }),
    }
}

#[derive(Default)]
pub struct Links(RwLock<Known>);

impl Links {
    pub fn standing(&self, supplier: &str) -> Standing {
        self.0.read().word(supplier).standing
    }

    /// Whether to give the supplier a message that has a choice. Ask only with such a message in
    /// hand, since a failing supplier now and then admits one as a probe.
    pub fn admits(&self, supplier: &str) -> bool {
        let Word { standing, call } = self.0.read().word(supplier);
        let is_new = |call| self.0.write().answered.insert(supplier.into(), call) != Some(call);
        standing.is_usable() || call.is_some_and(is_new)
    }

    /// What this node's own link last said, whatever the outbox or other nodes think.
    pub fn of_own_link(&self, supplier: &str) -> Standing {
        self.0.read().here.get(supplier).map(|(standing, _)| *standing).unwrap_or_default()
    }

    /// For the node that has the link. `Unknown` gives it up.
    pub fn set(&self, supplier: &str, standing: Standing) {
        self.0.write().here.entry(supplier.into()).or_default().0 = standing;
    }

    /// For the node that has the outbox. `Well` gives it up.
    pub fn set_health(&self, supplier: &str, health: Health) {
        self.0.write().here.entry(supplier.into()).or_default().1 = health;
    }

    pub(crate) fn news(&self) -> Vec<News> {
        let news = |(supplier, here): (&String, _)| {
            let Word { standing, call } = word_of(here)?;
            Some(News { supplier: supplier.clone(), standing: standing.into(), call })
        };
        self.0.read().here.iter().filter_map(news).collect()
    }

    pub(crate) fn hear<'a>(&self, news: impl Iterator<Item = &'a News>) {
        let mut elsewhere = BTreeMap::<_, Word>::new();
        for it in news {
            let word = elsewhere.entry(it.supplier.clone()).or_default();
            *word = Word { standing: it.standing(), call: it.call }.max(*word);
        }
        self.0.write().elsewhere = elsewhere;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_of_our_own_outranks_hearsay_and_of_hearsay_the_graver_counts() {
        let [here, old, new] = [(); 3].map(|()| Links::default());
        old.set("carrier", Standing::Up);
        new.set("carrier", Standing::Down);
        here.hear(new.news().iter().chain(&old.news()));
        assert_eq!(here.standing("carrier"), Standing::Down);
        here.set("carrier", Standing::Up);
        assert_eq!(here.standing("carrier"), Standing::Up);

        here.set("carrier", Standing::Unknown);
        here.hear([].iter());
        assert_eq!((here.standing("carrier"), here.news()), (Standing::Unknown, vec![]));
    }

    #[test]
    fn each_node_answers_a_call_for_a_probe_once() {
        let [here, there] = [(); 2].map(|()| Links::default());
        there.set("carrier", Standing::Up);
        for (call, is_new) in [(None, false), (Some(1), true), (Some(1), false), (Some(2), true)] {
            there.set_health("carrier", Health::Failing { call });
            here.hear(there.news().iter());
            for node in [&here, &there] {
                assert_eq!(node.standing("carrier"), Standing::Failing);
                assert_eq!([node.admits("carrier"), node.admits("carrier")], [is_new, false]);
            }
        }
        there.set("carrier", Standing::Down);
        there.set_health("carrier", Health::Failing { call: Some(3) });
        assert!(!there.admits("carrier"));
    }
}
