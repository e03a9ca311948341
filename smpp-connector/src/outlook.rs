//! How a link looks to an operator: its binds, and the last thing that it was refused.

use smpp::Status;
use stream::Timestamp;
use view::{Bound, Contact, Refused};

use crate::Link;

/// What a bind has met since it was last looked at.
pub enum Setback {
    Submit(Status),
    Bind(Status),
    Connection(String),
}

#[derive(Default)]
pub struct Outlook {
    is_serving: bool,
    /// For each of the link's binds, if it is up.
    binds: Vec<Option<Bound>>,
    last_setback: Option<(Timestamp, Setback)>,
}

impl Outlook {
    /// Allocates only when a bind comes up.
    pub fn observe(&mut self, link: &mut Link, now: Timestamp) {
        self.is_serving = link.is_serving();
        self.binds.resize(link.binds.len(), None);
        for (shown, bind) in self.binds.iter_mut().zip(&mut link.binds) {
            if bind.is_bound() != shown.is_some() {
                *shown = bind.is_bound().then(|| Bound {
                    mode: bind.kind.to_string(),
                    peer: bind.address().into(),
                    since: now.0,
                });
            }
            if let Some(setback) = bind.setback.take() {
                self.last_setback = Some((now, setback));
            }
        }
    }

    /// `None` unless the link is this node's.
    pub fn contact(&self, supplier: &str) -> Option<Contact> {
        let refused = |(at, setback): &(Timestamp, Setback)| {
            let (what, why) = match setback {
                Setback::Submit(status) => ("submit", format!("the supplier answered {status}")),
                Setback::Bind(status) => ("bind", format!("the supplier answered {status}")),
                Setback::Connection(why) => ("connection", why.clone()),
            };
            Refused { at: at.0, what: what.into(), why }
        };
        self.is_serving.then(|| Contact {
            name: supplier.into(),
            binds: self.binds.iter().flatten().cloned().collect(),
            last_refusal: self.last_setback.as_ref().map(refused),
        })
    }
}
