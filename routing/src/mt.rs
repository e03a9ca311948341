//! Gives an MT its suppliers, its lane and its route's changes.

use catalogue::{Catalogue, Decision, Route};
use edge::Refusal;
use prices::Prices;
use proto::events::Cause;
use proto::records::{Header, Message, Rewriting, Tlv};
use sms::number::guess_ton_npi;
use stream::Timestamp;
use view::View;

use crate::{choice, offers};

/// Fills in `supplier`, `fallbacks`, `lane` and `rewriting`. A message that has been routed before
/// starts again from what was submitted. An error is the cause with which to reject the message,
/// and leaves it as it was. Costs are those in force `at` the time when it may first leave.
pub fn route<'a>(
    message: &mut Message,
    catalogue: &'a Catalogue,
    view: &View,
    at: Timestamp,
) -> Result<&'a Route, Cause> {
    let (routing, submitted) = (catalogue.routing(), message.submitted());
    let decision = routing.decide(&edge::query(&message.customer, submitted));
    let decision = decision.map_err(|barred| Refusal::from(barred).cause)?;
    let route = decision.route;
    let sent = decision.number.as_ref().map_or(&submitted.destination[..], String::as_bytes);
    let (number, library) = (prices::number(&submitted.destination, sent), view.books.load());
    let prices = Prices::new(catalogue, &library);
    let revenue = offers::revenue(message, || prices.price(&message.customer, number, at))?;
    let offers = offers::offers(message, number, revenue, route, catalogue, prices, at);
    let order = choice::order(&route.choice, &offers, routing.exchange());
    if order.is_empty() {
        return Err(offers::refusal(&offers));
    }
    let turns = choice::turns(&route.choice, &order, message.id);
    let chosen = choice::pick(&turns, |it| view.links.admits(&route.suppliers[it]));

    message.supplier.clone_from(&route.suppliers[chosen]);
    let others = turns.into_iter().filter(|it| *it != chosen);
    message.fallbacks = others.map(|it| route.suppliers[it].clone()).collect();
    message.refuses_loss = route.refuses_loss().then_some(true);
    apply(&decision, message);
    Ok(route)
}

/// Does all that a route does, apart from choosing a supplier.
pub(crate) fn apply(decision: &Decision, message: &mut Message) {
    message.lane = Some(decision.lane.number());
    let header = &mut message.header;
    if let Some(earlier) = message.rewriting.take() {
        restore_addresses(header, earlier.submitted);
    }
    let rewrite = &decision.route.rewrite;
    let sender = rewrite.sender(&header.source);
    if sender.is_none() && decision.number.is_none() && rewrite.tlvs.is_empty() {
        return;
    }
    let tlv =
        |(tag, value): &(u16, Vec<u8>)| Tlv { tag: (*tag).into(), value: value.clone().into() };
    let tlvs = rewrite.tlvs.iter().map(tlv).collect();
    message.rewriting = Some(Box::new(Rewriting { submitted: header.clone(), tlvs }));
    let address = |text: String| {
        let (ton, npi) = guess_ton_npi(&text);
        (ton.into(), npi.into(), text.into())
    };
    if let Some(sender) = sender {
        (header.source_ton, header.source_npi, header.source) = address(sender);
    }
    if let Some(number) = decision.number.clone() {
        (header.destination_ton, header.destination_npi, header.destination) = address(number);
    }
}

/// The rest of the header may have been fitted to a supplier since, along with the contents.
fn restore_addresses(header: &mut Header, submitted: Header) {
    let Header { source, source_ton, source_npi, .. } = submitted;
    let Header { destination, destination_ton, destination_npi, .. } = submitted;
    (header.source, header.source_ton, header.source_npi) = (source, source_ton, source_npi);
    (header.destination, header.destination_ton, header.destination_npi) =
        (destination, destination_ton, destination_npi);
}
