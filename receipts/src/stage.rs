//! The stage: follows each message from the first news of it to its ending.

use std::borrow::Cow;

use catalogue::{Catalogue, Current, Supplier};
use proto::Till;
use proto::events::{Cause, Kind, State};
use proto::records::{self, Answer, Attempt, Ended, Ending, Grouped, Message, Receipt, result};
use proto::state::{Awaited, Tracked, TrackedPart, Wait};
use proto::topics::publish;
use stream::{Context, DueRow, Record, Result, Stage, Table, Timestamp};
use view::View;

use crate::advice::Advice;
use crate::charges;
use crate::ids::Settings;
use crate::join::{Joins, Match, Scope};
use crate::matching::handset;
use crate::notices::{
    add_supplier_id, announce_progress, announce_sent, deliver, deliver_to_aliases,
};
use crate::rates::Rates;
use crate::timers::{self, AFTER_EXPIRY, ENDING_KEPT, Grace, SECOND_LOOK, wait};
use crate::tracked::TrackedExt;
use crate::unmatched::Reviewer;

const MESSAGES: Table<Tracked> = Table::new(0);

/// Late aliases that may wait with one message. Any more are told UNKNOWN at once.
const MOST_ALIASES: usize = 4096;

pub struct Receipts {
    catalogue: Current,
    view: View,
    till: Till,
    joins: Joins,
    advice: Advice,
    rates: Rates,
    /// Whether history may keep the message's text where a receipt repeats it.
    pub(crate) keeps_echo: bool,
}

impl Receipts {
    pub fn new(view: impl Into<View>) -> Self {
        let (view, (till, joins, advice, rates)) = (view.into(), Default::default());
        Self {
            catalogue: view.catalogue.clone(),
            view,
            till,
            joins,
            advice,
            rates,
            keeps_echo: false,
        }
    }

    /// `group` is set for news that was sent on to its supplier's receipt group.
    fn on_news(
        &mut self,
        news: records::Result,
        group: Option<&str>,
        catalogue: &Catalogue,
        cx: &mut Context,
    ) -> Result<()> {
        let name = str::from_utf8(news.key()).unwrap_or_default();
        let supplier = catalogue.last_known(name);
        let own_group = supplier.and_then(|it| it.profile.receipts.group.as_ref());
        let onward = own_group.filter(|own| group.is_none() && *own != name);
        match (news.kind, onward) {
            (Some(result::Kind::Grouped(grouped)), _) => {
                self.on_news(*grouped.result, Some(&grouped.group), catalogue, cx)
            }
            (Some(result::Kind::Receipt(receipt)), Some(onward)) => {
                // Its part may have been sent before the supplier joined the group.
                let scope = Scope { account: &receipt.supplier, settings: Settings::of(supplier) };
                match self.joins.find(scope, &receipt, cx)? {
                    Some(part) => self.on_match((part, receipt.ending), cx)?,
                    None => send_on(result::Kind::Receipt(receipt), onward, cx),
                }
                Ok(())
            }
            (Some(kind), Some(onward)) => {
                send_on(kind, onward, cx);
                Ok(())
            }
            (Some(result::Kind::Attempt(it)), None) => self.on_attempt(it, supplier, group, cx),
            (Some(result::Kind::Receipt(receipt)), None) => {
                let matched = self.on_receipt(receipt, supplier, group, cx)?;
                matched.map_or(Ok(()), |matched| self.on_match(matched, cx))
            }
            (Some(result::Kind::Aliases(aliases)), None) => self.on_aliases(aliases, cx),
            (Some(result::Kind::Ended(ended)), None) => self.on_ended_elsewhere(ended, cx),
            (None, _) => Ok(()),
        }
    }

    fn on_attempt(
        &mut self,
        attempt: Attempt,
        supplier: Option<&Supplier>,
        group: Option<&str>,
        cx: &mut Context,
    ) -> Result<()> {
        let Attempt { mut message, taken, closed, failure } = attempt;
        let (key, now) = (message.id.key(), cx.now());
        let mut tracked = MESSAGES.take(cx, &key)?.unwrap_or_default();
        let earlier = (!tracked.parts.is_empty()).then(|| tracked.read_message()).transpose()?;
        let is_overtaken = earlier.as_ref().is_some_and(|it| !closed && it.moves > message.moves);
        // An attempt closes once, and one that the message has left has no more to say.
        if tracked.sent() || tracked.ending.is_some() || is_overtaken {
            self.keep(&key, &tracked, cx);
            return Ok(());
        }
        match earlier {
            Some(earlier) if earlier.supplier != message.supplier => {
                self.forget_parts(&mut tracked, &earlier, cx)?;
                (tracked.group, tracked.progress) = (group.map(str::to_owned), None);
            }
            Some(earlier) => message.cost = earlier.cost,
            None => tracked.group = group.map(str::to_owned),
        }
        let (before, sent_at) = (tracked.parts.len() as u32, taken.last().map(|it| it.sent_at));
        for answer in taken {
            self.add_part(&mut tracked, &message, Settings::of(supplier), answer, cx)?;
        }
        if let (Some(sent_at), all) = (sent_at, tracked.parts.len() as u32) {
            charges::add_cost(&mut message, (all - before, all), Timestamp(sent_at), &self.view);
        }

        if !closed {
            tracked.wait = wait_for_attempt(&message, now);
        } else if let Some(failure) = failure {
            return self.end(tracked, message, failure, cx);
        } else {
            announce_sent(&tracked, &mut message, cx);
            if supplier.is_some_and(|supplier| !supplier.receipts) {
                return self.end(tracked, message, Ending::new(State::Sent, Cause::None, now), cx);
            }
            self.rates.sent(&message.supplier, now);
            tracked.sent = Some(true);
            tracked.wait = match supplier {
                Some(_) => timers::for_receipts(&message, supplier, now),
                None => wait(now, SECOND_LOOK),
            };
            tracked.any_part = supplier.and_then(|it| it.profile.receipts.any_part.then_some(true));
            for state in tracked.heard() {
                announce_progress(&tracked, &mut message, state, cx);
            }
            if let Some(ending) = tracked.verdict() {
                return self.end(tracked, message, ending, cx);
            }
            tracked.hurry_if_failed(now);
        }
        tracked.message = Some(message.to_bytes());
        self.keep(&key, &tracked, cx);
        Ok(())
    }

    fn add_part(
        &mut self,
        tracked: &mut Tracked,
        message: &Message,
        settings: Settings,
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
        let account = tracked.group.as_ref().unwrap_or(&message.supplier);
        let (mut ending, mut progress) =
            self.joins.expect(Scope { account, settings }, awaited, cx)?;
        for early in progress.iter_mut().chain(&mut ending) {
            proto::journal::note_receipt(cx, message.id, index, None, early);
        }
        for progress in progress {
            tracked.hear(progress.state());
        }
        tracked.parts.insert(gap, TrackedPart { index, supplier_id, ending });
        Ok(())
    }

    fn on_receipt(
        &mut self,
        receipt: Receipt,
        supplier: Option<&Supplier>,
        group: Option<&str>,
        cx: &mut Context,
    ) -> Result<Option<Match>> {
        let now = cx.now();
        if receipt.is_at_odds() {
            self.advice.count_disagreement(&receipt.supplier, now);
        }
        let name =
            supplier.map_or_else(|| receipt.supplier.clone().into(), |it| Cow::from(&it.name));
        let account = group.unwrap_or(&name);
        let scope = Scope { account, settings: Settings::of(supplier) };
        self.joins.offer(scope, receipt, || wait(now, timers::parking(supplier)), cx)
    }

    fn on_match(&mut self, (part, mut ending): Match, cx: &mut Context) -> Result<()> {
        let key = part.message.key();
        let Some(mut tracked) = MESSAGES.take(cx, &key)? else { return Ok(()) };
        let told_id = tracked.sent().then_some(&part.supplier_id[..]);
        proto::journal::note_receipt(cx, part.message, part.index, told_id, &mut ending);
        if ending.is_intermediate() {
            // Until the attempt closes, the connector counts the message's events.
            if tracked.hear(ending.state()) && tracked.sent() {
                let mut message = tracked.read_message()?;
                announce_progress(&tracked, &mut message, ending.state(), cx);
                tracked.message = Some(message.to_bytes());
            }
        } else if let Ok(at) = tracked.position(part.index) {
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

    /// Late aliases come to a message's first supplier, whose task may not be the one that ended it.
    fn on_ended_elsewhere(&mut self, ended: Ended, cx: &mut Context) -> Result<()> {
        let key = ended.id.key();
        if let Some(tracked) = MESSAGES.take(cx, &key)?.filter(|it| it.ending.is_none()) {
            self.release(tracked, ended.ending.clone(), cx)?;
        }
        self.keep_ending(&key, ended.ending, cx);
        Ok(())
    }

    fn on_timeout(&mut self, tracked: Tracked, cx: &mut Context) -> Result<()> {
        match tracked.ending {
            Some(_) => Ok(()),
            None if tracked.sent() => self.on_silence(tracked, cx),
            None => self.release(tracked, silence(cx.now()), cx),
        }
    }

    /// Whoever closes the attempt ends the message. Only the aliases are ours to answer.
    fn release(&mut self, mut tracked: Tracked, ending: Ending, cx: &mut Context) -> Result<()> {
        let message = tracked.read_message()?;
        self.forget_parts(&mut tracked, &message, cx)?;
        deliver_to_aliases(Message { handles: tracked.aliases, ..message }, ending, cx);
        Ok(())
    }

    /// Looks at the supplier again, since this node may not have known it when the wait began, and
    /// its settings may have changed.
    fn on_silence(&mut self, mut tracked: Tracked, cx: &mut Context) -> Result<()> {
        let (message, catalogue, now) = (tracked.read_message()?, self.catalogue.load(), cx.now());
        let supplier = catalogue.last_known(&message.supplier);
        let whole = timers::for_receipts(&message, supplier, Timestamp(tracked.wait.from));
        tracked.any_part = supplier.and_then(|it| it.profile.receipts.any_part.then_some(true));
        let ending = match tracked.failure().cloned().or_else(|| tracked.verdict()) {
            Some(ending) => ending,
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
        &mut self,
        mut tracked: Tracked,
        mut message: Message,
        mut ending: Ending,
        cx: &mut Context,
    ) -> Result<()> {
        if tracked.sent() && ending.is_success() {
            self.rates.delivered(&message.supplier, Timestamp(tracked.wait.from));
        }
        let was_sent = tracked.sent() || ending.is_success();
        charges::settle(&mut message, tracked.parts.len(), was_sent, &mut self.till);
        add_supplier_id(&mut ending, &tracked, &message.handles);
        crate::bills::export(&self.catalogue, &tracked, &message, &ending, cx);
        self.forget_parts(&mut tracked, &message, cx)?;
        let event = message.ending_event(Kind::Ended, &ending, cx.now());
        let event = event.with_money(message.price, message.cost);
        publish(cx, &event);
        proto::journal::note_ending(cx, &message, &ending);
        // Only a message that came in several parts can have late aliases.
        if message.handles.len() > 1 {
            self.keep_ending(&message.id.key(), ending.clone(), cx);
            if let Some(first_supplier) = message.first_supplier.take() {
                let ended = Ended { id: message.id, first_supplier, ending: ending.clone() };
                result::Kind::Ended(ended).emit(cx);
            }
        }
        message.handles.append(&mut tracked.aliases);
        deliver(message, ending, cx);
        Ok(())
    }

    fn forget_parts(
        &mut self,
        tracked: &mut Tracked,
        of: &Message,
        cx: &mut Context,
    ) -> Result<()> {
        let account = tracked.group.as_ref().unwrap_or(&of.supplier);
        let mut awaited = tracked.parts.drain(..).filter(|part| part.ending.is_none());
        awaited.try_for_each(|part| self.joins.forget(account, &part.supplier_id, of.id, cx))
    }

    fn keep_ending(&self, key: &[u8], ending: Ending, cx: &mut Context) {
        let (ending, wait) = (Some(ending), wait(cx.now(), ENDING_KEPT));
        self.keep(key, &Tracked { ending, wait, ..Tracked::default() }, cx);
    }

    fn keep(&self, key: &[u8], tracked: &Tracked, cx: &mut Context) {
        MESSAGES.insert(cx, key, tracked, Some(self.joins.grace.due(tracked.wait)));
    }
}

impl Stage for Receipts {
    type Input = records::Result;
    type Note = ();

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.joins.grace = Grace { opened_at: cx.now() };
        Ok(())
    }

    fn process(&mut self, input: records::Result, cx: &mut Context) -> Result<()> {
        self.on_news(self.without_echo(input), None, &self.catalogue.load(), cx)
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        match MESSAGES.claim(&row)? {
            Some((key, tracked)) if cx.now() < self.joins.grace.due(tracked.wait) => {
                self.keep(key, &tracked, cx);
                Ok(())
            }
            Some((_, tracked)) => self.on_timeout(tracked, cx),
            None => {
                let (catalogue, joins, advice) =
                    (&self.catalogue.load(), &mut self.joins, &mut self.advice);
                let matches =
                    Reviewer { catalogue, joins, advice, matches: Vec::new() }.on_due(&row, cx)?;
                matches.into_iter().try_for_each(|matched| self.on_match(matched, cx))
            }
        }
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.till.flush(cx);
        self.rates.flush(cx)
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.rates.wake_at()
    }
}

fn send_on(kind: result::Kind, group: &str, cx: &mut Context) {
    let result = records::Result { kind: Some(kind) }.into();
    result::Kind::Grouped(Grouped { group: group.to_owned(), result }.into()).emit(cx);
}

fn wait_for_attempt(message: &Message, now: Timestamp) -> Wait {
    Wait { from: now.0, until: (now.max(Timestamp(message.expires_at)) + AFTER_EXPIRY).0 }
}

fn silence(now: Timestamp) -> Ending {
    Ending::new(State::Unknown, Cause::NoReceipt, now)
}
