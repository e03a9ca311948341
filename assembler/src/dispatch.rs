//! Makes a message of parts, announces it and routes it.

use std::time::Duration;

use catalogue::{Catalogue, Route};
use proto::Till;
use proto::events::{Cause, Direction, Event, Kind, State};
use proto::records::{
    Attempt, Charge, Content, Delivery, Ending, Handle, Message, Outbound, Part, Sum, Tries, result,
};
use proto::state::Original;
use proto::topics::publish;
use routing::opt_out;
use stream::{Context, Result, Timestamp};
use view::View;

use crate::counters::Counters;

/// For a message whose customer is not in the catalogue.
const DEFAULT_VALIDITY: Duration = Duration::from_secs(48 * 3600);
const WARNING_INTERVAL: Duration = Duration::from_secs(600);

/// A message's parts, put together but not yet routed.
pub struct Draft {
    message: Message,
    total: u32,
    scheduled_at: Option<u64>,
    valid_until: Option<u64>,
    /// The prices of parts that came after the customer's currency had changed.
    refunds: Vec<Sum>,
}

impl Draft {
    /// From the lowest part, which gives the message its id and header.
    pub fn new(part: Part) -> Self {
        let mut message = Message {
            id: part.handle.id,
            direction: part.direction,
            accepted_at: part.received_at,
            header: part.header,
            contents: vec![part.content],
            callback: part.callback,
            price: part.charge.map(|charge| charge.price),
            priced_parts: part.charge.map(|charge| charge.parts),
            ..Message::default()
        };
        if is_mo(&message) {
            message.supplier = part.account;
        } else {
            message.customer = part.account;
            message.handles = vec![part.handle];
        }
        let Part { total, scheduled_at, valid_until, .. } = part;
        Self { message, total, scheduled_at, valid_until, refunds: Vec::new() }
    }

    pub fn push(&mut self, part: Part) {
        self.message.accepted_at = self.message.accepted_at.min(part.received_at);
        self.message.contents.push(part.content);
        self.scheduled_at = self.scheduled_at.max(part.scheduled_at);
        self.valid_until = self.valid_until.or(part.valid_until);
        self.add_handles([part.handle]);
        part.charge.into_iter().for_each(|charge| self.add_charge(charge));
        // Each part may have its own dlr-url.
        match (&mut self.message.callback, part.callback.filter(|own| own.mask.is_some())) {
            (Some(first), Some(own)) if first.mask.is_some() => first.later.push(*own),
            (Some(first), Some(own)) => *first = own,
            _ => {}
        }
    }

    fn add_charge(&mut self, Charge { price, parts, .. }: Charge) {
        let sum = self.message.price.get_or_insert(Sum { nanos: 0, ..price });
        match sum.nanos.checked_add(price.nanos).filter(|_| sum.currency == price.currency) {
            Some(nanos) => {
                sum.nanos = nanos;
                *self.message.priced_parts.get_or_insert(0) += parts;
            }
            None => self.refunds.push(price),
        }
    }

    /// Nobody was told the ids of an MO, so it keeps none.
    pub fn add_handles(&mut self, handles: impl IntoIterator<Item = Handle>) {
        if !is_mo(&self.message) {
            self.message.handles.extend(handles);
        }
    }

    pub fn is_whole(&self) -> bool {
        self.message.contents.len() == self.total as usize
    }

    /// The customer's cap counts from the schedule, or a distant one could never be kept.
    fn set_validity(&mut self, catalogue: &Catalogue) {
        let message = &mut self.message;
        let customer = catalogue.customer(&message.customer);
        let start = Timestamp(message.accepted_at.max(self.scheduled_at.unwrap_or(0)));
        let cap = start + customer.map_or(DEFAULT_VALIDITY, |customer| customer.validity);
        message.expires_at = cap.0.min(self.valid_until.unwrap_or(u64::MAX));
        message.has_validity = self.valid_until.is_some();
    }
}

pub struct Dispatch {
    pub till: Till,
    view: View,
    include_text: bool,
    counters: Counters,
    /// When the log may next hear of an MO that nobody owns.
    warn_from: Timestamp,
    /// Reused from event to event.
    route_name: String,
}

impl Dispatch {
    pub fn new(view: View, include_text: bool) -> Self {
        Self {
            till: Till::default(),
            view,
            include_text,
            counters: Counters::new(),
            warn_from: Timestamp(0),
            route_name: String::new(),
        }
    }

    pub fn open(&mut self, cx: &Context) -> Result<()> {
        self.counters.open(cx)
    }

    /// Sends a message on, and says where it went.
    pub fn message(&mut self, mut draft: Draft, cx: &mut Context) -> Result<Original> {
        let catalogue = self.view.catalogue.load();
        let is_whole = draft.is_whole();
        let (route, refusal) = if is_mo(&draft.message) {
            self.route_mo(&mut draft.message, &catalogue, cx)?;
            (None, None)
        } else if is_whole {
            let leaves_at = cx.now().max(Timestamp(draft.scheduled_at.unwrap_or(0)));
            self.route_mt(&mut draft.message, leaves_at, &catalogue, cx)?
        } else {
            (None, Some(Cause::Incomplete))
        };
        draft.set_validity(&catalogue);
        let Draft { mut message, total, scheduled_at, refunds, .. } = draft;
        refunds.into_iter().for_each(|price| self.till.refund(&message.customer, price));
        if total > 1 || message.contents.iter().any(may_be_split) {
            message.reference = self.counters.next(&message.header.destination, cx)?.into();
        }
        self.announce(&mut message, route, &catalogue, cx);

        let Message { id, expires_at, .. } = message;
        let original = Original { id, supplier: message.supplier.clone(), expires_at };
        if is_mo(&message) {
            message.incomplete_of = (!is_whole).then_some(total);
            Delivery { message, ..Delivery::default() }.emit(cx);
        } else if let Some(cause) = refusal {
            message.contents.clear();
            fail(message, cause, cx);
        } else {
            proto::journal::note_schedule(cx, message.id, scheduled_at);
            let tries = Tries { not_before: scheduled_at, ..Tries::default() };
            Outbound { message, tries }.emit(cx);
        }
        Ok(original)
    }

    /// Sends the ids of a late repeat after their message. The repeat of an MO is just dropped.
    pub fn aliases(&mut self, original: Original, mut repeat: Draft, cx: &mut Context) {
        if let Some(price) = repeat.message.price.take() {
            self.till.refund(&repeat.message.customer, price);
        }
        if !is_mo(&repeat.message) {
            let Original { id, supplier, expires_at } = original;
            let contents = Vec::new();
            let aliases = Message { id, supplier, expires_at, contents, ..repeat.message };
            result::Kind::Aliases(aliases).emit(cx);
        }
    }

    /// Returns the route that took the message, and why it is rejected, if it is.
    fn route_mt<'a>(
        &self,
        message: &mut Message,
        leaves_at: Timestamp,
        catalogue: &'a Catalogue,
        cx: &Context,
    ) -> Result<(Option<&'a Route>, Option<Cause>)> {
        let route = match routing::route(message, catalogue, &self.view, leaves_at) {
            Ok(route) => route,
            Err(cause) => return Ok((None, Some(cause))),
        };
        if catalogue.routing().heeds_stop(&message.customer) && opt_out::bars(message, cx)? {
            // Its failure must not count against a supplier.
            message.supplier.clear();
            return Ok((None, Some(Cause::OptedOut)));
        }
        Ok((Some(route), None))
    }

    fn route_mo(
        &mut self,
        mo: &mut Message,
        catalogue: &Catalogue,
        cx: &mut Context,
    ) -> Result<()> {
        let reply = routing::reply(mo, catalogue);
        for (customer, wish) in reply.wishes {
            opt_out::heed(mo, customer, wish, cx)?;
        }
        mo.customer = reply.customer.unwrap_or_default().into();
        if reply.customer.is_none() && self.warn_from <= cx.now() {
            self.warn_from = cx.now() + WARNING_INTERVAL;
            tracing::warn!(
                supplier = mo.supplier, message_id = %mo.id,
            "no customer has the number or the keyword of MO {} to \"{}\"; it and any like it \
                 are kept until one does",
                mo.id,
                mo.header.destination.escape_ascii()
            );
        }
        Ok(())
    }

    fn announce(
        &mut self,
        message: &mut Message,
        route: Option<&Route>,
        catalogue: &Catalogue,
        cx: &mut Context,
    ) {
        route.map_or("", |route| &route.name).clone_into(&mut self.route_name);
        let event = Event {
            route: std::mem::take(&mut self.route_name),
            catalogue_version: catalogue.version(),
            parts: message.contents.len() as u32,
            part_ids: message.handles.iter().map(|handle| handle.id.into()).collect(),
            text: self.include_text.then(|| message.text()).flatten().unwrap_or_default(),
            ..message.event(Kind::Accepted, State::Pending, cx.now())
        };
        publish(cx, &event);
        proto::journal::note_submission(cx, message);
        self.route_name = event.route;
    }
}

fn fail(message: Message, cause: Cause, cx: &mut Context) {
    let failure = Some(Ending::new(State::Rejected, cause, cx.now()));
    result::Kind::Attempt(Attempt { message, taken: Vec::new(), closed: true, failure }).emit(cx);
}

fn is_mo(message: &Message) -> bool {
    message.direction() == Direction::Mo
}

fn may_be_split(content: &Content) -> bool {
    content.elements.len() + content.body.len() > sms::NEVER_SPLIT
}
