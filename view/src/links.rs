//! How each supplier's link stands.

use std::collections::BTreeMap;

use parking_lot::RwLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Standing {
    /// No node has spoken for it yet.
    Unknown = 0,
    Up = 1,
    /// It has no bind that can submit.
    Down = 2,
    /// It is bound, but takes little or nothing.
    Failing = 3,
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
}

#[derive(Default)]
pub struct Links {
    here: RwLock<BTreeMap<String, Standing>>,
    elsewhere: RwLock<BTreeMap<String, Standing>>,
}

impl Links {
    pub fn standing(&self, supplier: &str) -> Standing {
        let here = self.here.read().get(supplier).copied();
        here.or_else(|| self.elsewhere.read().get(supplier).copied()).unwrap_or_default()
    }

    /// For the node that has the link. `Unknown` gives it up.
    pub fn set(&self, supplier: &str, standing: Standing) {
        match standing {
            Standing::Unknown => self.here.write().remove(supplier),
            _ => self.here.write().insert(supplier.into(), standing),
        };
    }

    pub(crate) fn news(&self) -> Vec<News> {
        let news = |(supplier, standing): (&String, &Standing)| News {
            supplier: supplier.clone(),
            standing: (*standing).into(),
        };
        self.here.read().iter().map(news).collect()
    }

    pub(crate) fn hear<'a>(&self, news: impl Iterator<Item = &'a News>) {
        *self.elsewhere.write() = news.map(|it| (it.supplier.clone(), it.standing())).collect();
    }
}
