//! What the stage tells customers and the `events` topic.

use proto::events::{Cause, Direction, Event, Kind, State};
use proto::records::{Delivery, Ending, Handle, Message, Receipt};
use proto::state::{Review, Tracked};
use proto::topics::publish;
use stream::Context;

pub fn announce_sent(tracked: &Tracked, message: &mut Message, cx: &mut Context) {
    let event = Event {
        parts: tracked.parts.len() as u32,
        supplier_ids: tracked.parts.iter().map(|part| text(&part.supplier_id)).collect(),
        ..message.event(Kind::Sent, State::Sent, cx.now())
    };
    publish(cx, &event);
    deliver_progress(tracked, message, State::Sent, |it| it.asks(Handle::SENT_NOTICE), cx);
}

/// Passes on a supplier's intermediate receipt.
pub fn announce_progress(tracked: &Tracked, message: &mut Message, state: State, cx: &mut Context) {
    let event = message.event(Kind::Progress, State::Sent, cx.now());
    publish(cx, &event);
    let wants = |handle: &Handle| {
        let knows = state == State::Sent && handle.asks(Handle::SENT_NOTICE);
        handle.asks(Handle::INTERMEDIATE) && !knows
    };
    deliver_progress(tracked, message, state, wants, cx);
}

fn deliver_progress(
    tracked: &Tracked,
    message: &Message,
    state: State,
    wants: impl Fn(&Handle) -> bool,
    cx: &mut Context,
) {
    let handles = message.handles.iter().chain(&tracked.aliases);
    let handles: Vec<_> = handles.filter(|handle| wants(handle)).cloned().collect();
    if !handles.is_empty() {
        let ending = Ending::new(state, Cause::None, cx.now());
        let mut ending = Ending { is_intermediate: Some(true), ..ending };
        add_supplier_id(&mut ending, tracked, &handles);
        let message = Message { handles, contents: Vec::new(), ..message.clone() };
        Delivery { message, ending: Some(ending), ..Delivery::default() }.emit(cx);
    }
}

pub fn add_supplier_id(ending: &mut Ending, tracked: &Tracked, handles: &[Handle]) {
    if handles.iter().any(|handle| handle.asks(Handle::SUPPLIER_ID)) {
        ending.supplier_id = tracked.parts.first().map(|part| part.supplier_id.clone());
    }
}

pub fn deliver(mut message: Message, ending: Ending, cx: &mut Context) {
    message.handles.retain(|handle| handle.wants(&ending));
    if !message.handles.is_empty() {
        message.contents.clear();
        Delivery { message, ending: Some(ending), ..Delivery::default() }.emit(cx);
    }
}

/// Their events are outside the message's own count.
pub fn deliver_to_aliases(aliases: Message, ending: Ending, cx: &mut Context) {
    deliver(Message { events: 0, ..aliases }, ending, cx);
}

/// Unless its review says that it has been.
pub fn report_unmatched(
    receipt: &Receipt,
    review: Option<Review>,
    detail: String,
    cx: &mut Context,
) {
    let Review { is_redundant, is_reported, .. } = review.unwrap_or_default();
    if is_reported {
        return;
    }
    if review.is_none() {
        crate::unmatched::list(receipt, None, false, cx);
    }
    let is_redundant = is_redundant && detail.is_empty();
    let mut ids = vec![&receipt.tlv_id, &receipt.text_id];
    ids.dedup();
    let event = Event {
        time: cx.now().0,
        kind: if is_redundant { Kind::ReceiptRedundant } else { Kind::ReceiptUnmatched }.into(),
        direction: Direction::Mt.into(),
        supplier: receipt.supplier.clone(),
        destination: text(&receipt.handset),
        state: receipt.ending.state,
        cause: receipt.ending.cause,
        peer_error: text(&receipt.ending.peer_error),
        supplier_ids: ids.iter().filter(|id| !id.is_empty()).map(|id| text(id)).collect(),
        detail,
        ..Event::default()
    };
    publish(cx, &event);
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
