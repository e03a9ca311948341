//! The stage: finds each part's row, and sends on whatever leaves that row.

use catalogue::Current;
use proto::records::Part;
use proto::state;
use sms::number::normalise;
use stream::{Context, DueRow, Result, Stage, Table, Timestamp};
use view::View;

use crate::census::Census;
use crate::dispatch::{Dispatch, Draft};
use crate::held;
use crate::reference::{Leaving, Reference};
use crate::timers::Grace;

const REFERENCES: Table<state::Reference> = Table::new(0);

pub struct Assembler {
    catalogue: Current,
    dispatch: Dispatch,
    grace: Grace,
    census: Census,
    /// Reused from part to part.
    key: Vec<u8>,
}

impl Assembler {
    /// With `include_text`, ACCEPTED events carry the message's text.
    pub fn new(view: impl Into<View>, include_text: bool) -> Self {
        let view = view.into();
        let catalogue = view.catalogue.clone();
        let census = Census::new(view.clone());
        let dispatch = Dispatch::new(view, include_text);
        Self { catalogue, dispatch, census, grace: Grace::default(), key: Vec::new() }
    }

    fn join(&mut self, key: &[u8], part: Part, cx: &mut Context) -> Result<()> {
        let mut reference = Reference::from(REFERENCES.take(cx, key)?.unwrap_or_default());
        let deadline = cx.now() + self.catalogue.load().assembly_timeout;
        let before = reference.open_groups();
        if let Some(Part { account, charge: Some(charge), .. }) =
            reference.add(part, deadline, cx)?
        {
            self.dispatch.till.refund(&account, charge.price);
        }
        if reference.open_groups() > before && self.census.is_overfull(account(key)) {
            let leaving = reference.take_newest();
            self.send(leaving, &mut reference, cx)?;
        }
        while let Some(leaving) = reference.take_ready().or_else(|| reference.take_excess()) {
            self.send(leaving, &mut reference, cx)?;
        }
        self.keep(key, reference, before, cx);
        Ok(())
    }

    fn send(
        &mut self,
        leaving: Leaving,
        reference: &mut Reference,
        cx: &mut Context,
    ) -> Result<()> {
        for mut repeat in leaving.repeats {
            let original = repeat.suspicion.take().and_then(|suspicion| suspicion.original);
            let draft = held::release([repeat], cx)?;
            match original {
                Some(original) => self.dispatch.aliases(original, draft, cx),
                // It was pushed out before the message that it repeats, so it ends as incomplete.
                None => drop(self.dispatch.message(draft, cx)?),
            }
        }
        if leaving.parts.is_empty() {
            return Ok(());
        }
        let digests: Vec<_> = leaving.parts.iter().map(|part| part.digest).collect();
        let draft = held::release(leaving.parts, cx)?;
        let is_whole = draft.is_whole();
        let original = self.dispatch.message(draft, cx)?;
        if is_whole {
            reference.finish(original, digests, cx.now());
        }
        Ok(())
    }

    fn keep(&mut self, key: &[u8], reference: Reference, groups_before: usize, cx: &mut Context) {
        self.census.count(account(key), groups_before, reference.open_groups());
        if let Some((due, _)) = reference.next_timer(&self.grace) {
            REFERENCES.insert(cx, key, &reference.into(), Some(due));
        }
    }
}

impl Stage for Assembler {
    type Input = Part;
    type Note = routing::opt_out::Note;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.grace = Grace::new(cx.now(), self.catalogue.load().assembly_timeout);
        self.census.open(cx)?;
        self.dispatch.open(cx)
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.dispatch.till.flush(cx);
        self.census.flush(cx)
    }

    fn process(&mut self, mut part: Part, cx: &mut Context) -> Result<()> {
        self.dispatch.till.charge(&part);
        if !is_one_of_several(&part) {
            (part.total, part.content.index) = (1, 1);
            return self.dispatch.message(Draft::new(part), cx).map(drop);
        }
        let mut key = std::mem::take(&mut self.key);
        write_key(&part, &mut key);
        let joined = self.join(&key, part, cx);
        self.key = key;
        joined
    }

    fn on_note(&mut self, note: Self::Note, cx: &mut Context) -> Result<()> {
        routing::opt_out::answer(&note, cx)
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        let Some((key, row)) = REFERENCES.claim(&row)? else { return Ok(()) };
        let mut reference = Reference::from(row);
        let before = reference.open_groups();
        // One timer at a time: only the engine knows whether unread input comes before the next.
        let has_come = |(due, _): &(Timestamp, _)| *due <= cx.now();
        if let Some((_, timer)) = reference.next_timer(&self.grace).filter(has_come) {
            let leaving = reference.fire(timer);
            self.send(leaving, &mut reference, cx)?;
        }
        self.keep(key, reference, before, cx);
        Ok(())
    }
}

/// Impossible numbers make a single message, as they do on a handset.
fn is_one_of_several(part: &Part) -> bool {
    (2..=sms::MAX_PARTS as u32).contains(&part.total)
        && (1..=part.total).contains(&part.content.index)
}

fn write_key(part: &Part, key: &mut Vec<u8>) {
    key.clear();
    key.push(part.direction as u8);
    key.extend_from_slice(part.account.as_bytes());
    key.extend([0, part.total as u8]);
    key.extend(part.reference.to_be_bytes());
    for address in [&part.header.source, &part.header.destination] {
        key.push(0);
        key.extend_from_slice(normalise(address));
    }
}

/// The start of a key: the direction, then the account's name.
fn account(key: &[u8]) -> &[u8] {
    &key[..1 + key[1..].iter().take_while(|byte| **byte != 0).count()]
}
