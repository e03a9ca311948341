//! The stage: follows each message from the first news of it to its ending.

use catalogue::Current;
use proto::events::{Cause, Event, Kind, State};
use proto::records::{self, Answer, Attempt, Delivery, Ending, Message, Receipt, result};
use proto::state::{Awaited, Tracked, TrackedPart, Wait};
use proto::topics::publish;
use stream::{Context, DueRow, Record, Result, Stage, Table, Timestamp};

use crate::join::{Joins, Match};
use crate::matching::handset;
use crate::timers::{self, AFTER_EXPIRY, ENDING_KEPT, Grace, SECOND_LOOK, wait};
use crate::tracked::TrackedExt;

const MESSAGES: Table<Tracked> = Table::new(0);

/// Late aliases that may wait with one message. Any more are told UNKNOWN at once.
const MOST_ALIASES: usize = 4096;

pub struct Receipts {
    catalogue: Current,
    grace: Grace,
}

impl Receipts {
    pub fn new(catalogue: Current) -> Self {
        Self { catalogue, grace: Grace::default() }
    }

    fn on_attempt(&self, attempt: Attempt, cx: &mut Context) -> Result<()> {
        let Attempt { mut message, taken, closed, failure } = attempt;
        let (key, now) = (message.id.key(), cx.now());
        let mut tracked = MESSAGES.take(cx, &key)?.unwrap_or_default();
        if tracked.sent() || tracked.ending.is_some() {
            // An attempt closes once, so this is no news.
            self.keep(&key, &tracked, cx);
            return Ok(());
        }
        if !tracked.parts.is_empty() {
            let earlier = tracked.read_message()?;
            if earlier.supplier != message.supplier {
                self.forget_parts(&mut tracked, &earlier, cx)?;
            }
        }
        for answer in taken {
            self.add_part(&mut tracked, &message, answer, cx)?;
        }

        if !closed {
            tracked.wait = wait_for_attempt(&message, now);
        } else if let Some(failure) = failure {
            return self.end(tracked, message, failure, cx);
        } else {
            announce_sent(&tracked, &mut message, cx);
            let catalogue = self.catalogue.load();
            let supplier = catalogue.last_known(&message.supplier);
            if supplier.is_some_and(|supplier| !supplier.receipts) {
                return self.end(tracked, message, Ending::new(State::Sent, Cause::None, now), cx);
            }
            tracked.sent = Some(true);
            if let Some(ending) = tracked.verdict() {
                return self.end(tracked, message, ending, cx);
            }
            tracked.wait = wait(now, supplier.map_or(SECOND_LOOK, |it| it.receipt_timeout));
            tracked.hurry_if_failed(now);
        }
        tracked.message = Some(message.to_bytes());
        self.keep(&key, &tracked, cx);
        Ok(())
    }

    fn add_part(
        &self,
        tracked: &mut Tracked,
        message: &Message,
        answer: Answer,
        cx: &mut Context,
    ) -> Result<()> {
        let Answer { index, sent_at, message_id: supplier_id, .. } = answer;
        // Of a part that was taken twice, the first copy speaks.
        let Err(gap) = tracked.position(index) else { return Ok(()) };
        let awaited = Awaited {
            message: message.id,
            index,
            supplier_id: supplier_id.clone(),
            handset: handset(&message.header.destination),
            sent_at,
        };
        let ending = Joins(self.grace).expect(&message.supplier, awaited, cx)?;
        tracked.parts.insert(gap, TrackedPart { index, supplier_id, ending });
        Ok(())
    }

    fn on_receipt(&self, receipt: Receipt, cx: &mut Context) -> Result<()> {
        let now = cx.now();
        let parking = |receipt: &Receipt| {
            let catalogue = self.catalogue.load();
            wait(now, timers::parking(catalogue.last_known(&receipt.supplier)))
        };
        match Joins(self.grace).offer(receipt, parking, cx)? {
            Some(matched) => self.on_match(matched, cx),
            None => Ok(()),
        }
    }

    fn on_match(&self, (part, ending): Match, cx: &mut Context) -> Result<()> {
        let key = part.message.key();
        let Some(mut tracked) = MESSAGES.take(cx, &key)? else { return Ok(()) };
        if let Ok(at) = tracked.position(part.index) {
            tracked.parts[at].ending = Some(ending);
        }
        if let Some(ending) = tracked.verdict() {
            let message = tracked.read_message()?;
            return self.end(tracked, message, ending, cx);
        }
        tracked.hurry_if_failed(cx.now());
        self.keep(&key, &tracked, cx);
        Ok(())
    }

    fn on_aliases(&self, mut aliases: Message, cx: &mut Context) -> Result<()> {
        if aliases.handles.iter().all(|handle| handle.registered_delivery == 0) {
            return Ok(());
        }
        let key = aliases.id.key();
        let mut tracked = MESSAGES.take(cx, &key)?.unwrap_or_else(|| Tracked {
            // It stands in for the message, which is still with the connector.
            message: Some(aliases.to_bytes()),
            wait: wait_for_attempt(&aliases, cx.now()),
            ..Tracked::default()
        });
        match &tracked.ending {
            Some(ending) => deliver_to_aliases(aliases, ending.clone(), cx),
            None if tracked.aliases.len() < MOST_ALIASES => {
                tracked.aliases.append(&mut aliases.handles);
            }
            None => deliver_to_aliases(aliases, silence(cx.now()), cx),
        }
        self.keep(&key, &tracked, cx);
        Ok(())
    }

    fn on_timeout(&self, mut tracked: Tracked, cx: &mut Context) -> Result<()> {
        if tracked.ending.is_some() {
            return Ok(());
        }
        let message = tracked.read_message()?;
        if tracked.sent() {
            return self.on_silence(tracked, message, cx);
        }
        // Whoever closes the attempt ends the message. Only the aliases are ours to answer.
        self.forget_parts(&mut tracked, &message, cx)?;
        deliver_to_aliases(Message { handles: tracked.aliases, ..message }, silence(cx.now()), cx);
        Ok(())
    }

    /// Looks at the supplier again, since this node may not have known it when the wait began.
    fn on_silence(&self, mut tracked: Tracked, message: Message, cx: &mut Context) -> Result<()> {
        let (catalogue, now) = (self.catalogue.load(), cx.now());
        let supplier = catalogue.last_known(&message.supplier);
        let whole = wait(Timestamp(tracked.wait.from), timers::receipt_timeout(supplier));
        let ending = match tracked.failure() {
            Some(failure) => failure.clone(),
            None if supplier.is_some_and(|it| !it.receipts) => {
                Ending::new(State::Sent, Cause::None, now)
            }
            None if whole.until <= now.0 => silence(now),
            None => {
                tracked.wait = whole;
                self.keep(&message.id.key(), &tracked, cx);
                return Ok(());
            }
        };
        self.end(tracked, message, ending, cx)
    }

    fn end(
        &self,
        mut tracked: Tracked,
        mut message: Message,
        ending: Ending,
        cx: &mut Context,
    ) -> Result<()> {
        self.forget_parts(&mut tracked, &message, cx)?;
        let event = message.ending_event(Kind::Ended, &ending, cx.now());
        publish(cx, &event);
        // Only a message that came in several parts can have late aliases.
        if message.handles.len() > 1 {
            let (ending, wait) = (Some(ending.clone()), wait(cx.now(), ENDING_KEPT));
            self.keep(&message.id.key(), &Tracked { ending, wait, ..Tracked::default() }, cx);
        }
        message.handles.append(&mut tracked.aliases);
        deliver(message, ending, cx);
        Ok(())
    }

    fn forget_parts(&self, tracked: &mut Tracked, of: &Message, cx: &mut Context) -> Result<()> {
        let mut awaited = tracked.parts.drain(..).filter(|part| part.ending.is_none());
        awaited.try_for_each(|p| Joins(self.grace).forget(&of.supplier, &p.supplier_id, of.id, cx))
    }

    fn keep(&self, key: &[u8], tracked: &Tracked, cx: &mut Context) {
        MESSAGES.insert(cx, key, tracked, Some(self.grace.due(tracked.wait)));
    }
}

impl Stage for Receipts {
    type Input = records::Result;
    type Note = ();

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.grace = Grace { opened_at: cx.now() };
        Ok(())
    }

    fn process(&mut self, input: records::Result, cx: &mut Context) -> Result<()> {
        match input.kind {
            Some(result::Kind::Attempt(attempt)) => self.on_attempt(attempt, cx),
            Some(result::Kind::Receipt(receipt)) => self.on_receipt(receipt, cx),
            Some(result::Kind::Aliases(aliases)) => self.on_aliases(aliases, cx),
            None => Ok(()),
        }
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        match MESSAGES.claim(&row)? {
            Some((key, tracked)) if cx.now() < self.grace.due(tracked.wait) => {
                self.keep(key, &tracked, cx);
                Ok(())
            }
            Some((_, tracked)) => self.on_timeout(tracked, cx),
            None => {
                let matches = Joins(self.grace).on_due(&row, cx)?;
                matches.into_iter().try_for_each(|matched| self.on_match(matched, cx))
            }
        }
    }
}

fn wait_for_attempt(message: &Message, now: Timestamp) -> Wait {
    Wait { from: now.0, until: (now.max(Timestamp(message.expires_at)) + AFTER_EXPIRY).0 }
}

fn silence(now: Timestamp) -> Ending {
    Ending::new(State::Unknown, Cause::NoReceipt, now)
}

fn announce_sent(tracked: &Tracked, message: &mut Message, cx: &mut Context) {
    let ids = tracked.parts.iter().map(|part| String::from_utf8_lossy(&part.supplier_id).into());
    let event = Event {
        parts: tracked.parts.len() as u32,
        supplier_ids: ids.collect(),
        ..message.event(Kind::Sent, State::Sent, cx.now())
    };
    publish(cx, &event);
}

fn deliver(mut message: Message, ending: Ending, cx: &mut Context) {
    message.handles.retain(|handle| handle.wants(&ending));
    if !message.handles.is_empty() {
        message.contents.clear();
        Delivery { message, ending: Some(ending), ..Delivery::default() }.emit(cx);
    }
}

/// Their events are outside the message's own count.
fn deliver_to_aliases(aliases: Message, ending: Ending, cx: &mut Context) {
    deliver(Message { events: 0, ..aliases }, ending, cx);
}
