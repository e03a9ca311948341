//! Joins a session to the watches on its account.

use std::fmt::Display;
use std::sync::Arc;

use smpp::Way;
use smpp::describe::claimed_name;

use crate::watch::Watch;
use crate::{Captures, Side};

struct Tap {
    captures: Arc<Captures>,
    side: Side,
    /// A customer has none until it tries to bind.
    account: Option<String>,
    connection: Arc<str>,
    /// Those on this account, as of `generation`.
    watches: Vec<Arc<Watch>>,
    generation: u64,
}

impl Captures {
    /// For a connection that we accepted. It belongs to whichever customer its bind names.
    pub fn customer_tap(self: &Arc<Self>, peer: impl Display) -> Box<dyn smpp::Tap> {
        self.tap(Side::Customer, None, peer.to_string())
    }

    /// `bind` counts from 1.
    pub fn supplier_tap(self: &Arc<Self>, supplier: &str, bind: usize) -> Box<dyn smpp::Tap> {
        self.tap(Side::Supplier, Some(supplier.into()), format!("bind {bind}"))
    }

    fn tap(self: &Arc<Self>, side: Side, account: Option<String>, name: String) -> Box<Tap> {
        let (captures, connection) = (self.clone(), name.into());
        Box::new(Tap { captures, side, account, connection, watches: Vec::new(), generation: 0 })
    }
}

impl smpp::Tap for Tap {
    fn see(&mut self, way: Way, frame: &[u8]) {
        if self.account.is_none() {
            self.account = claimed_name(frame);
        }
        let Some(account) = &self.account else { return };
        let generation = self.captures.generation();
        if generation != self.generation {
            (self.watches, self.generation) = (self.captures.watches_on(account), generation);
        }
        for watch in &self.watches {
            watch.see(self.side, &self.connection, way, frame);
        }
    }
}
