//! What history is told besides events. None of it is public.

use prost::Message as _;
use prost::encoding::{bool, bytes, int32, message, string, uint32, uint64};
use stream::{Context, Outgoing, Timestamp};

use super::{Mark, add, point};
use crate::events::Direction;
use crate::history::{Extra, Given, Journal, Unmatched};
use crate::records::{Answer, Ending, Handle, Header, Id, Message};
use crate::topics::JOURNAL;

/// One task has the unmatched receipts of all suppliers.
pub const UNMATCHED_KEY: &[u8] = b"unmatched";
const UNMATCHED_IN_A_RECORD: usize = 64;

/// The ids that the customer was given, and where their receipts go.
pub fn note_submission(cx: &mut Context, message: &Message) {
    if message.direction() != Direction::Mt {
        return;
    }
    // Field by field, since every message comes here and an `Extra` would need copies.
    add(cx, message.id, Mark::Extra, |out| {
        for &Handle { id, registered_delivery, is_short } in &message.handles {
            let id = (id != message.id).then_some(id);
            message::encode(102, &Given { id, registered_delivery, is_short }, out);
        }
        let Header { source_ton, source_npi, destination_ton, destination_npi, .. } =
            *message.submitted();
        let types = [source_ton, source_npi, destination_ton, destination_npi];
        uint32::encode(103, &u32::from_be_bytes(types.map(|it| it as u8)), out);
        if let Some(callback) = &message.callback {
            message::encode(104, callback, out);
        }
        if let Some(lane) = &message.lane {
            uint32::encode(105, lane, out);
        }
    });
}

/// No event names the ids of parts that were repeated late.
pub(crate) fn note_aliases(cx: &mut Context, aliases: &Message) {
    for &Handle { id, registered_delivery, is_short } in &aliases.handles {
        if id != aliases.id {
            point(cx, id, aliases.id, aliases.expires_at);
            let given = Given { id: Some(id), registered_delivery, is_short };
            add(cx, aliases.id, Mark::Alias, |out| message::encode(102, &given, out));
        }
    }
}

/// For a try that leaves parts untaken, since a SENT event may never follow.
pub fn note_taken(cx: &mut Context, message: Id, taken: &[Answer]) {
    let time = cx.now().0.wrapping_sub(message.time().0);
    for Answer { index, message_id, .. } in taken {
        add(cx, message, Mark::Taken, |out| {
            string::encode(16, &String::from_utf8_lossy(message_id).into_owned(), out);
            uint64::encode(3, &time, out);
            uint32::encode(110, index, out);
        });
    }
}

pub fn note_schedule(cx: &mut Context, id: Id, scheduled_at: Option<u64>) {
    note(cx, id, &Extra { scheduled_at, ..Extra::default() });
}

/// Goes with the ENDED event.
pub fn note_ending(cx: &mut Context, message: &Message, ending: &Ending) {
    let ending_lead = cx.now().0.checked_sub(ending.at).filter(|lead| *lead >= 1000);
    let (price, cost) = (message.price, message.cost);
    if price.is_some() || cost.is_some() || ending_lead.is_some() {
        note(cx, message.id, &Extra { price, cost, ending_lead, ..Extra::default() });
    }
}

fn note(cx: &mut Context, id: Id, extra: &Extra) {
    if extra.encoded_len() > 0 {
        add(cx, id, Mark::Extra, |out| extra.encode_raw(out));
    }
}

/// Takes the words out of a supplier's receipt, so that they travel no further. `told_id` is the
/// supplier's id for the part, if a SENT event has it.
pub fn note_receipt(
    cx: &mut Context,
    message: Id,
    part: u32,
    told_id: Option<&[u8]>,
    ending: &mut Ending,
) {
    ending.echo_at = None;
    let Some(mut raw) = ending.raw.take() else { return };
    let rest = told_id.and_then(|id| raw.strip_prefix(b"id:")?.strip_prefix(id));
    let id_bytes = rest.map(|rest| raw.len() - rest.len());
    let time = cx.now().0.wrapping_sub(message.time().0);
    add(cx, message, Mark::Receipt, |out| {
        uint64::encode(3, &time, out);
        uint32::encode(110, &part, out);
        int32::encode(11, &ending.state, out);
        if ending.is_intermediate() {
            bool::encode(113, &true, out);
        }
        if id_bytes.is_some() {
            bool::encode(112, &true, out);
        }
        bytes::encode(111, &raw.split_off(id_bytes.unwrap_or(0)), out);
    });
}

/// For the operator's request to send a message's receipts again.
pub fn note_resending(out: &mut Outgoing, id: Id, now: Timestamp, ticket: u64) {
    let mut record = Journal { span: id.span(), ..Journal::default() };
    let time = now.0.wrapping_sub(id.time().0);
    id.slot().write(Mark::Resent, &mut record.entries, |body| uint64::encode(3, &time, body));
    out.store(&JOURNAL, &record.span.to_be_bytes(), &record, ticket);
}

pub fn note_unmatched(cx: &mut Context, unmatched: Unmatched) {
    let fits = |open: &Journal| (1..UNMATCHED_IN_A_RECORD).contains(&open.unmatched.len());
    cx.gather(&JOURNAL, UNMATCHED_KEY, fits).unmatched.push(unmatched);
}
