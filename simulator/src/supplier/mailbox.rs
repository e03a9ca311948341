//! The receipts and MOs that a supplier holds for one account.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fastrand::Rng;
use smpp::receipt::{Report, State};
use smpp::{Address, Sm};

use super::{Behaviour, MessageId, ReceiptIds, ReceiptOrder, ReceiptStyle};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// How long receipts gather before they are shuffled.
const SHUFFLE_SPAN: Duration = Duration::from_millis(50);

/// A receipt or an MO on its way to the gateway.
pub struct Delivery(pub(super) Content);

pub(super) enum Content {
    Receipt(Outcome),
    Mo(Box<Sm>),
}

/// What became of an accepted submit.
pub(super) struct Outcome {
    pub id: MessageId,
    pub state: State,
    pub source: Address,
    pub destination: Address,
    pub submitted_at_ms: u64,
}

impl Outcome {
    pub fn to_sm(&self, behaviour: &Behaviour, now_ms: u64) -> Sm {
        let mut padded = [b'0'; 20];
        padded[4..].copy_from_slice(&self.id.digits());
        let id = match behaviour.receipt_ids {
            ReceiptIds::Same => &padded[4..],
            ReceiptIds::ZeroPadded => &padded[..],
            ReceiptIds::UpperCase => {
                padded.make_ascii_uppercase();
                &padded[4..]
            }
        };
        let report = Report {
            id,
            state: self.state,
            error: u16::from(self.state != State::Delivered),
            submitted_at_ms: self.submitted_at_ms,
            done_at_ms: now_ms,
        };
        let mut sm = report.to_sm(self.source.clone(), self.destination.clone());
        match behaviour.receipts {
            ReceiptStyle::Text => sm.tlvs.clear(),
            ReceiptStyle::Tlv => sm.short_message = Bytes::new(),
            ReceiptStyle::Full | ReceiptStyle::None => {}
        }
        sm
    }
}

#[derive(Default)]
pub(super) struct Mailbox {
    /// Receipts within their delay, each with the time that it began.
    delayed: VecDeque<(Instant, Delivery)>,
    /// What the gateway did not take, each with the time to try again.
    resting: VecDeque<(Instant, Delivery)>,
    pub ready: VecDeque<Delivery>,
}

impl Mailbox {
    pub fn add(&mut self, now: Instant, outcome: Outcome) {
        self.delayed.push_back((now, Delivery(Content::Receipt(outcome))));
    }

    pub fn retry(&mut self, now: Instant, delivery: Delivery) {
        self.resting.push_back((now + RETRY_PAUSE, delivery));
    }

    /// Makes ready whatever has waited long enough.
    pub fn release(&mut self, now: Instant, behaviour: &Behaviour, rng: &mut Rng) {
        while let Some((_, delivery)) = self.resting.pop_front_if(|(due, _)| *due <= now) {
            self.ready.push_back(delivery);
        }
        if self.next_release(behaviour).is_none_or(|due| due > now) {
            return;
        }
        let due = |(since, _): &mut (Instant, _)| now - *since >= behaviour.receipt_delay;
        while let Some((_, delivery)) = self.delayed.pop_front_if(due) {
            self.ready.push_back(delivery);
            if behaviour.receipt_order == ReceiptOrder::Shuffled {
                self.ready.swap(self.ready.len() - 1, rng.usize(..self.ready.len()));
            }
        }
    }

    pub fn deadline(&self, behaviour: &Behaviour) -> Option<Instant> {
        let retry = self.resting.front().map(|&(due, _)| due);
        retry.into_iter().chain(self.next_release(behaviour)).min()
    }

    fn next_release(&self, behaviour: &Behaviour) -> Option<Instant> {
        let due = self.delayed.front()?.0.checked_add(behaviour.receipt_delay)?;
        match behaviour.receipt_order {
            ReceiptOrder::Shuffled => due.checked_add(SHUFFLE_SPAN),
            _ => Some(due),
        }
    }
}
