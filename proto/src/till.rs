//! Where a stage gathers what it charges and refunds, so that a commit makes one record for each
//! customer, however many messages it had.

use std::collections::BTreeMap;

use stream::{Context, Timestamp};

use crate::accounting::day_of;
use crate::accounts::{Entry, Line, Movement};
use crate::records::{Message, Part, Sum};
use crate::topics::ACCOUNTS;

/// Its stage must [`flush`](Self::flush) it before each commit.
#[derive(Default)]
pub struct Till(BTreeMap<String, Movement>);

impl Till {
    /// Charges a part that has arrived, if it has a price.
    pub fn charge(&mut self, part: &Part) {
        let Some(charge) = &part.charge else { return };
        let entry = self.entry(&part.account, charge.price, charge.lease);
        entry.drawn += charge.price.amount();
        entry.charged += charge.price.amount();
    }

    /// Gives back the credit that was taken for a part that is dropped before it is charged.
    pub fn waive(&mut self, part: &Part) {
        let Some(charge) = &part.charge else { return };
        self.entry(&part.account, charge.price, charge.lease).drawn += charge.price.amount();
    }

    pub fn refund(&mut self, customer: &str, price: Sum) {
        self.entry(customer, price, 0).charged += -price.amount();
    }

    /// Adds a message that has ended to its day's totals, if it has a price or a cost.
    pub fn count(&mut self, message: &Message, sent_parts: usize, is_refunded: bool) {
        if message.price.is_none() && message.cost.is_none() {
            return;
        }
        let (price, cost) = (message.price.unwrap_or_default(), message.cost.unwrap_or_default());
        let own = Line {
            day: day_of(Timestamp(message.accepted_at)),
            supplier: String::new(),
            currency: price.currency,
            cost_currency: cost.currency,
            messages: 1,
            refunded: is_refunded.into(),
            parts: if is_refunded { 0 } else { message.priced_parts().into() },
            sent_parts: sent_parts as u64,
            revenue: price.amount().into(),
            cost: cost.amount().into(),
        };
        let key = (own.day, &*message.supplier, own.currency, own.cost_currency);
        let lines = &mut self.movement(&message.customer).lines;
        match lines.iter_mut().find(|line| line.key() == key) {
            Some(line) => line.add(&own),
            None => lines.push(Line { supplier: message.supplier.clone(), ..own }),
        }
    }

    pub fn flush(&mut self, cx: &mut Context) {
        for (customer, movement) in std::mem::take(&mut self.0) {
            cx.emit(&ACCOUNTS, |it| it.customer.as_bytes(), Movement { customer, ..movement });
        }
    }

    fn entry(&mut self, customer: &str, Sum { currency, .. }: Sum, lease: u64) -> &mut Entry {
        let entries = &mut self.movement(customer).entries;
        let at = entries.iter().position(|it| (it.currency, it.lease) == (currency, lease));
        let at = at.unwrap_or_else(|| {
            entries.push(Entry { currency, lease, ..Entry::default() });
            entries.len() - 1
        });
        &mut entries[at]
    }

    fn movement(&mut self, customer: &str) -> &mut Movement {
        if !self.0.contains_key(customer) {
            self.0.insert(customer.into(), Movement::default());
        }
        self.0.get_mut(customer).expect("it was just checked or made")
    }
}
