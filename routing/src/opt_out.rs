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

/// These share their numbering with the tables in the `assembler` crate.
const ENTRIES: Table<Entry> = Table::new(3);
/// The numbers that have entries, by the digits that every spelling of a number ends in.
const ENDINGS: Table<Numbers> = Table::new(4);
const ENDING: usize = 7;
/// Any more that end alike are barred only as they were spelled.
const MOST_ALIKE: usize = 64;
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

#[derive(Clone, PartialEq, prost::Message)]
struct Numbers {
    #[prost(bytes = "vec", repeated, tag = "1")]
    numbers: Vec<Vec<u8>>,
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
    let has = |number| Ok(find(&message.customer, number, cx)?.is_some());
    let (submitted, sent) = (&message.submitted().destination, &message.header.destination);
    Ok(has(submitted)? || sent != submitted && has(sent)?)
}

pub fn heed(mo: &Message, customer: &str, wish: Wish, cx: &mut Context) -> Result<()> {
    set(customer, &mo.header.source, wish == Wish::Stop, Some(mo.id), cx)
}

pub fn answer(note: &Note, cx: &mut Context) -> Result<()> {
    let (customer, number) = (&note.customer, note.number.as_bytes());
    if let Some(opted_out) = note.opted_out {
        set(customer, number, opted_out, None, cx)?;
    }
    cx.post(note.asker, &Answer { entry: find(customer, number, cx)? });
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

fn find(customer: &str, number: &[u8], cx: &Context) -> Result<Option<Entry>> {
    let number = normalise(number);
    let Numbers { numbers } = ENDINGS.get(cx, &ending(customer, number))?.unwrap_or_default();
    let spelling = numbers.iter().find(|it| is_same_handset(it, number));
    ENTRIES.get(cx, &key(customer, spelling.map_or(number, |it| it)))
}

/// A second STOP leaves the first on record.
fn set(
    customer: &str,
    number: &[u8],
    opted_out: bool,
    message: Option<Id>,
    cx: &mut Context,
) -> Result<()> {
    let number = normalise(number);
    let (key_of, ending) = (|number: &[u8]| key(customer, number), ending(customer, number));
    let Numbers { mut numbers } = ENDINGS.take(cx, &ending)?.unwrap_or_default();
    if !opted_out {
        ENTRIES.take(cx, &key_of(number))?;
        for spelling in numbers.extract_if(.., |it| is_same_handset(it, number)) {
            ENTRIES.take(cx, &key_of(&spelling))?;
        }
    } else if ENTRIES.get(cx, &key_of(number))?.is_none() {
        ENTRIES.insert(cx, &key_of(number), &Entry { since: cx.now().0, message }, None);
        numbers.push(number.into());
        numbers.truncate(MOST_ALIKE);
    }
    if !numbers.is_empty() {
        ENDINGS.put(cx, &ending, &Numbers { numbers }, None)?;
    }
    Ok(())
}

/// Suppliers give an MO's sender with or without its country code, and seldom say which.
fn is_same_handset(one: &[u8], other: &[u8]) -> bool {
    one == other || is_national_form(one, other) || is_national_form(other, one)
}

fn key(customer: &str, number: &[u8]) -> Vec<u8> {
    [customer.as_bytes(), number].join(&0)
}

fn ending(customer: &str, number: &[u8]) -> Vec<u8> {
    key(customer, &number[number.len().saturating_sub(ENDING)..])
}

/// Whether `number` is `national` with a country code in place of its leading 0, if it has one.
fn is_national_form(national: &[u8], number: &[u8]) -> bool {
    let digits = national.strip_prefix(b"0").unwrap_or(national);
    let code = number.strip_suffix(digits).filter(|_| digits.len() >= ENDING);
    code.is_some_and(|code| (1..=3).contains(&code.len()))
}
