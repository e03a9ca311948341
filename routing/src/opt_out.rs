//! The handsets that have told a customer to stop.
//!
//! Each entry is a row of the assembler task that sees all of the handset's messages, so a STOP
//! holds from the next MT on. No roll-back of the catalogue can undo it.

use std::time::Duration;

use catalogue::Wish;
use proto::records::{Id, Message};
use proto::topics::{PARTS, handset_key};
use sms::number::normalise;
use stream::{Address, Context, Node, Result, Table, Unanswered};

/// It shares its numbering with the tables in the `assembler` crate.
const ENTRIES: Table<Entry> = Table::new(3);
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, PartialEq, prost::Message)]
pub struct Entry {
    /// Unix milliseconds.
    #[prost(fixed64, tag = "1")]
    pub since: u64,
    /// The MO that asked for it. `None` if the operator did.
    #[prost(message, optional, tag = "2")]
    pub message: Option<Id>,
}

/// An operator's question to the assembler.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Note {
    #[prost(message, required, tag = "1")]
    pub asker: Address,
    #[prost(string, tag = "2")]
    pub customer: String,
    #[prost(string, tag = "3")]
    pub number: String,
    /// `None` changes nothing.
    #[prost(bool, optional, tag = "4")]
    pub opted_out: Option<bool>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Answer {
    #[prost(message, optional, tag = "1")]
    pub entry: Option<Entry>,
}

/// Whether an MT's handset has opted out, under the number as submitted or as rewritten.
pub fn bars(message: &Message, cx: &Context) -> Result<bool> {
    let has = |number| Ok(ENTRIES.get(cx, &key(&message.customer, number))?.is_some());
    let (submitted, sent) = (&message.submitted().destination, &message.header.destination);
    Ok(has(submitted)? || sent != submitted && has(sent)?)
}

pub fn heed(mo: &Message, customer: &str, wish: Wish, cx: &mut Context) -> Result<()> {
    set(&key(customer, &mo.header.source), wish == Wish::Stop, Some(mo.id), cx)
}

pub fn answer(note: &Note, cx: &mut Context) -> Result<()> {
    let key = key(&note.customer, note.number.as_bytes());
    if let Some(opted_out) = note.opted_out {
        set(&key, opted_out, None, cx)?;
    }
    cx.post(note.asker, &Answer { entry: ENTRIES.get(cx, &key)? });
    Ok(())
}

/// Returns the entry as it stands once the change, if any, is stored.
pub async fn ask(
    node: &Node,
    customer: &str,
    number: &str,
    opted_out: Option<bool>,
) -> std::result::Result<Option<Entry>, Unanswered> {
    let note = |asker| Note { asker, customer: customer.into(), number: number.into(), opted_out };
    let answer: Answer = node.ask(&PARTS, handset_key(number.as_bytes()), note, PATIENCE).await?;
    Ok(answer.entry)
}

/// A second STOP leaves the first on record.
fn set(key: &[u8], opted_out: bool, message: Option<Id>, cx: &mut Context) -> Result<()> {
    if !opted_out {
        ENTRIES.take(cx, key)?;
    } else if ENTRIES.get(cx, key)?.is_none() {
        ENTRIES.insert(cx, key, &Entry { since: cx.now().0, message }, None);
    }
    Ok(())
}

fn key(customer: &str, number: &[u8]) -> Vec<u8> {
    [customer.as_bytes(), normalise(number)].join(&0)
}
