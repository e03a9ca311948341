//! Follows each part from its submit to the supplier and back, and counts what goes wrong.

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use smpp::receipt::{Receipt, State};
use smpp::{Address, Sm};

use super::latency::Stopwatch;
use super::load::{Load, Place};
use super::receipts::{Arrival, Receipts};
use super::{Interval, Progress, Report};
use crate::supplier::{BindId, Event, MessageId};
use crate::text;

#[derive(Clone, Copy, Default)]
struct Part {
    /// When it was first submitted. A retry does not restart the clock.
    sent_us: Option<u64>,
    index: u8,
    total: u8,
    acknowledged: bool,
    refused: bool,
    /// Its receipt has come or, in a run without receipts, the supplier has it.
    ended: bool,
    /// How many of the parts after it were given the same id.
    followers: u8,
    /// Submits that got no answer. Each may rightly give one more copy.
    unanswered: u8,
    /// The supplier has seen it, even if only to refuse it.
    offered: bool,
    copies: u8,
    /// That of the first copy.
    reference: u16,
    /// That of the latest copy.
    bind: u32,
}

impl Part {
    fn age_us(&self, now_us: u64) -> u64 {
        now_us.saturating_sub(self.sent_us.unwrap_or(now_us))
    }
}

pub struct Ledger {
    load: Load,
    epoch: Instant,
    /// The latest parts. Older ones are judged and forgotten, so a long run needs no more memory.
    parts: VecDeque<Part>,
    first: u64,
    horizon: usize,
    receipts: Receipts,
    open_binds: HashSet<BindId>,
    /// Parts neither refused nor ended.
    pending: u64,
    ended: u64,
    /// How many had ended when the last interval did.
    ended_before: u64,
    /// Parts acknowledged and not yet at the supplier.
    in_gateway: u64,
    first_submit_us: Option<u64>,
    last_end_us: u64,
    to_ack: Stopwatch,
    to_supplier: Stopwatch,
    to_receipt: Stopwatch,
    pub report: Report,
}

impl Ledger {
    pub fn new(load: Load, horizon: usize, now: Instant) -> Self {
        Self {
            load,
            epoch: now,
            parts: VecDeque::new(),
            first: 0,
            horizon,
            receipts: Receipts::new(horizon),
            open_binds: HashSet::default(),
            pending: 0,
            ended: 0,
            ended_before: 0,
            in_gateway: 0,
            first_submit_us: None,
            last_end_us: 0,
            to_ack: Stopwatch::new(),
            to_supplier: Stopwatch::new(),
            to_receipt: Stopwatch::new(),
            report: Report::default(),
        }
    }

    pub fn without_receipts(mut self, without_receipts: bool) -> Self {
        self.report.without_receipts = without_receipts;
        self
    }

    pub fn progress(&self) -> Progress {
        let Report { submitted, acknowledged, at_supplier, receipts, try_later, repeated, .. } =
            self.report;
        Progress { submitted, acknowledged, at_supplier, receipts, try_later, repeated }
    }

    pub fn pending(&self) -> u64 {
        self.pending
    }

    /// Whether every part begun has come to its end.
    pub fn is_settled(&self) -> bool {
        self.pending == 0 && self.in_gateway == 0
    }

    /// Whether every part begun is refused, or acknowledged and at the supplier.
    pub fn is_handed_over(&self) -> bool {
        let Report { submitted, acknowledged, refused, .. } = self.report;
        acknowledged + refused == submitted && self.in_gateway == 0
    }

    /// From the first submit until the last part ended.
    pub fn span(&self) -> Option<(Instant, Instant)> {
        let at = |micros| self.epoch + Duration::from_micros(micros);
        Some((at(self.first_submit_us?), at(self.last_end_us)))
    }

    /// A part's source and destination.
    pub fn addresses(&self, number: u64) -> Option<(Address, Address)> {
        let Part { index, total, .. } = *self.parts.get(self.index(number)?)?;
        Some(self.load.content(Place { number, index, total }).addresses())
    }

    /// Reports what has happened since the last call.
    pub fn end_interval(&mut self, length: Duration) {
        let ended = self.ended - std::mem::replace(&mut self.ended_before, self.ended);
        self.report.intervals.push(Interval {
            parts_per_second: ended as f64 / length.as_secs_f64(),
            submit_to_ack: self.to_ack.lap(),
            submit_to_supplier: self.to_supplier.lap(),
            submit_to_receipt: self.to_receipt.lap(),
        });
    }

    /// Begins a message of at most `limit` parts, and returns their numbers.
    pub fn begin(&mut self, limit: u64) -> Range<u64> {
        while self.parts.len() >= self.horizon {
            self.judge_oldest();
        }
        let total = u64::from(self.load.next_total()).min(limit) as u8;
        self.parts.extend((1..=total).map(|index| Part { index, total, ..Part::default() }));
        self.pending += u64::from(total);
        self.report.messages += 1;
        self.report.submitted += u64::from(total);
        self.report.submitted - u64::from(total)..self.report.submitted
    }

    /// The PDU for a part that is being sent, or `None` if it has been given up on.
    pub fn submit(&mut self, now: Instant, number: u64) -> Option<Sm> {
        self.sending(now, number).map(|place| self.load.sm(place))
    }

    /// Writes a message that is being sent as JSON, and leaves its object open.
    pub fn submit_json(&mut self, now: Instant, parts: Range<u64>, out: &mut Vec<u8>) {
        let total = (parts.end - parts.start) as u8;
        for (number, index) in parts.zip(1..) {
            self.sending(now, number);
            self.load.write_json(Place { number, index, total }, out);
        }
    }

    fn sending(&mut self, now: Instant, number: u64) -> Option<Place> {
        let now_us = self.micros(now);
        self.first_submit_us.get_or_insert(now_us);
        let part = self.part(number)?;
        part.sent_us.get_or_insert(now_us);
        Some(Place { number, index: part.index, total: part.total })
    }

    /// These parts share one id, and so one receipt.
    pub fn acknowledged(&mut self, now: Instant, parts: Range<u64>, id: &[u8]) {
        for number in parts.clone() {
            let Some(part) = self.part(number) else { return };
            (part.acknowledged, part.followers) = (true, (parts.end - 1 - number) as u8);
            let part = *part;
            self.to_ack.record(part.age_us(self.micros(now)));
            self.report.acknowledged += 1;
            self.in_gateway += u64::from(part.copies == 0);
            self.end_without_receipt(now, number);
        }
        if !self.report.without_receipts
            && let Some(arrival) = self.receipts.expect(id, parts.start)
        {
            self.receipted(parts.start, arrival);
        }
    }

    pub fn refused(&mut self, number: u64, why: impl Display) {
        let Some(part) = self.part(number) else { return };
        part.refused = true;
        self.pending -= 1;
        self.report.refused += 1;
        self.report.first_refusal.get_or_insert_with(|| why.to_string());
    }

    pub fn unanswered(&mut self, number: u64) {
        let Some(part) = self.part(number) else { return };
        part.unanswered = part.unanswered.saturating_add(1);
        self.report.resubmitted += 1;
    }

    /// Takes a deliver_sm that is marked as a receipt.
    pub fn receipt(&mut self, now: Instant, sm: &Sm) {
        let Some(Receipt { id, state, .. }) = Receipt::parse(sm) else {
            self.report.receipts_unknown += 1;
            return;
        };
        if state.is_final() {
            self.final_receipt(now, &id, state == State::Delivered);
        }
    }

    pub fn final_receipt(&mut self, now: Instant, id: &[u8], delivered: bool) {
        let arrival = Arrival { at_us: self.micros(now), delivered };
        if let Some(number) = self.receipts.arrive(id, arrival) {
            self.receipted(number, arrival);
        }
    }

    fn receipted(&mut self, first: u64, Arrival { at_us, delivered }: Arrival) {
        let followers = self.part(first).map_or(0, |part| part.followers);
        for number in first..=first + u64::from(followers) {
            let Some(age_us) = self.end(number, at_us) else { return };
            self.to_receipt.record(age_us);
            self.report.receipts += 1;
            self.report.receipts_not_delivered += u64::from(!delivered);
        }
    }

    fn end_without_receipt(&mut self, now: Instant, number: u64) {
        if self.report.without_receipts
            && self.part(number).is_some_and(|part| part.acknowledged && part.copies > 0)
        {
            self.end(number, self.micros(now));
        }
    }

    /// Returns the part's age.
    fn end(&mut self, number: u64, at_us: u64) -> Option<u64> {
        let part = self.part(number)?;
        part.ended = true;
        let age_us = part.age_us(at_us);
        self.last_end_us = self.last_end_us.max(at_us);
        self.pending -= 1;
        self.ended += 1;
        Some(age_us)
    }

    /// Returns the supplier's id and the part's number, if it took one of this run's.
    pub fn at_supplier(&mut self, now: Instant, event: Event<'_>) -> Option<(MessageId, u64)> {
        match event {
            Event::Bound { bind, .. } => _ = self.open_binds.insert(bind),
            Event::Closed { bind, .. } => _ = self.open_binds.remove(&bind),
            Event::Submit { bind, sm, outcome } => {
                return outcome.ok().zip(self.offered(now, bind, sm, outcome.is_ok()));
            }
            Event::Delivery { .. } => {}
        }
        None
    }

    fn offered(&mut self, now: Instant, bind: BindId, sm: &Sm, accepted: bool) -> Option<u64> {
        let identified = text::open(sm).ok().and_then(|(concat, segment)| {
            let number = self.load.identify(&segment.body)?;
            (number < self.report.submitted).then_some((number, concat, segment))
        });
        let Some((number, concat, segment)) = identified else {
            self.report.foreign += 1;
            return None;
        };
        let Some(slot) = self.part(number) else {
            // It was judged long ago, as arrived or as lost.
            self.report.repeated += u64::from(accepted);
            return Some(number);
        };
        let (before, reference) = (*slot, concat.map_or(0, |concat| concat.reference));
        slot.offered = true;
        if accepted {
            slot.copies = slot.copies.saturating_add(1);
            slot.bind = bind.0;
            slot.reference = if before.copies == 0 { reference } else { before.reference };
        }

        let Part { index, total, .. } = before;
        if !before.offered && index > 1 && self.part(number - 1).is_some_and(|p| !p.offered) {
            self.report.out_of_order += 1;
        }
        if !accepted {
            return Some(number);
        }
        let mut intact = concat.map_or((1, 1), |c| (c.index, c.total)) == (index, total)
            && segment.elements.is_empty()
            && self.load.content(Place { number, index, total }).matches(sm, &segment.body);
        match before.copies {
            0 => intact &= self.first_copy(now, number, before, bind, reference),
            copies if copies <= before.unanswered => self.report.resubmitted_copies += 1,
            _ => {
                self.report.repeated += 1;
                let renewed = before.unanswered == 0 && reference != before.reference;
                self.report.repeated_with_new_reference += u64::from(renewed);
            }
        }
        self.report.altered += u64::from(!intact);
        Some(number)
    }

    /// Returns whether the part's reference agrees with those of the parts beside it.
    fn first_copy(
        &mut self,
        now: Instant,
        number: u64,
        part: Part,
        bind: BindId,
        reference: u16,
    ) -> bool {
        self.report.at_supplier += 1;
        self.in_gateway -= u64::from(part.acknowledged);
        self.to_supplier.record(part.age_us(self.micros(now)));
        self.end_without_receipt(now, number);

        // A resubmitted message may be two, each with a reference and a bind of its own.
        let mut beside = |exists: bool, number: u64| {
            let other = *self.part(number).filter(|_| exists)?;
            (other.copies > 0 && other.unanswered == 0 && part.unanswered == 0).then_some(other)
        };
        let previous = beside(part.index > 1, number.wrapping_sub(1));
        let next = beside(part.index < part.total, number + 1);
        let split =
            |other: Part| other.bind != bind.0 && self.open_binds.contains(&BindId(other.bind));
        self.report.split_across_binds += u64::from(previous.is_some_and(split));
        previous.into_iter().chain(next).all(|other| other.reference == reference)
    }

    /// Passes the last word on the oldest message.
    fn judge_oldest(&mut self) {
        let total = self.parts.front().map_or(0, |part| usize::from(part.total));
        let whole = self.parts.range(..total).all(|part| part.acknowledged);
        for part in self.parts.drain(..total) {
            let in_gateway = part.acknowledged && part.copies == 0;
            self.report.lost += u64::from(in_gateway && whole);
            let is_owed = part.acknowledged && !self.report.without_receipts;
            self.report.receipts_missing += u64::from(is_owed && !part.ended);
            self.report.unacknowledged += u64::from(!part.acknowledged && !part.refused);
            self.in_gateway -= u64::from(in_gateway);
            self.pending -= u64::from(!part.ended && !part.refused);
            self.first += 1;
        }
    }

    /// Judges every part as it stands. Call it once.
    pub fn finish(&mut self) -> Report {
        while !self.parts.is_empty() {
            self.judge_oldest();
        }
        let (receipts_repeated, strangers) = self.receipts.finish();
        let resubmitted_receipts = strangers.min(self.report.resubmitted);
        let micros = self.last_end_us.saturating_sub(self.first_submit_us.unwrap_or(0));
        let seconds = micros as f64 / 1e6;
        Report {
            parts_per_second: if micros == 0 { 0.0 } else { self.ended as f64 / seconds },
            seconds,
            submit_to_ack: self.to_ack.finish(),
            submit_to_supplier: self.to_supplier.finish(),
            submit_to_receipt: self.to_receipt.finish(),
            receipts_repeated,
            resubmitted_receipts,
            receipts_unknown: self.report.receipts_unknown + strangers - resubmitted_receipts,
            ..self.report.clone()
        }
    }

    fn part(&mut self, number: u64) -> Option<&mut Part> {
        self.parts.get_mut(self.index(number)?)
    }

    fn index(&self, number: u64) -> Option<usize> {
        number.checked_sub(self.first)?.try_into().ok()
    }

    fn micros(&self, now: Instant) -> u64 {
        (now - self.epoch).as_micros() as u64
    }
}
