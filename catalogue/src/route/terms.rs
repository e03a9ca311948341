//! What one customer may send, and how urgently.

use std::collections::BTreeMap;

use super::list::{self, Blocked, SENDERS};
use super::words::{self, OptOut};
use crate::error::Result;
use crate::prefix::{self, PatternSet};
use crate::reader::{Table, Value};
use crate::{Lane, Query};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Terms {
    class: Lane,
    /// The keys are in upper case.
    by_service_type: BTreeMap<Vec<u8>, Lane>,
    /// The class of a message with a priority_flag, unless it has a better one.
    priority_class: Option<Lane>,
    /// `None` allows any.
    senders: Option<PatternSet>,
    pub blocked: Blocked,
    pub opt_out: Option<OptOut>,
}

impl Terms {
    pub fn class(&self, query: &Query) -> Lane {
        let mut by_type = self.by_service_type.iter();
        let by_type = by_type.find(|(name, _)| name.eq_ignore_ascii_case(query.service_type));
        let class = by_type.map_or(self.class, |(_, class)| *class);
        self.priority_class.filter(|_| query.priority_flag > 0).map_or(class, |it| it.min(class))
    }

    pub fn allows(&self, sender: &[u8]) -> bool {
        self.senders.as_ref().is_none_or(|senders| senders.has(&prefix::fold_sender(sender)))
    }

    pub fn read(customer: &Table) -> Result<Self> {
        Ok(Self {
            class: customer.optional("class", Lane::read)?.unwrap_or_default(),
            by_service_type: customer.optional("service_types", classes)?.unwrap_or_default(),
            priority_class: customer.optional("priority_class", Lane::read)?,
            senders: customer.optional("senders", senders)?,
            blocked: customer.optional("blocked", list::blocked)?.unwrap_or_default(),
            opt_out: customer.optional("opt_out", words::opt_out)?.flatten(),
        })
    }
}

fn senders(value: &Value) -> Result<PatternSet> {
    let senders = PatternSet::from_iter(SENDERS.in_place(value)?);
    if senders.is_empty() {
        value.place.warn("is empty, so the customer cannot send; to allow any, leave the key out");
    }
    Ok(senders)
}

fn classes(value: &Value) -> Result<BTreeMap<Vec<u8>, Lane>> {
    let entries = value.entries();
    let entries = entries.ok_or_else(|| value.place.error(r#"must be like { OTP = "high" }"#))?;
    let mut classes = BTreeMap::new();
    for (name, class) in entries {
        if classes.insert(name.to_ascii_uppercase().into(), Lane::read(&class)?).is_some() {
            return Err(class.place.error("is here in another letter case too; keep one"));
        }
    }
    Ok(classes)
}
