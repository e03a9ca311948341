//! Gives an MT its suppliers and its lane.

use catalogue::{Catalogue, Lane, Route};
use proto::events::Cause;
use proto::records::Message;
use view::Links;

/// Fills in `supplier`, `fallbacks` and `lane`, also for a message that has been routed before.
/// An error is the cause with which to reject it, and leaves it as it was.
pub fn route<'a>(
    message: &mut Message,
    catalogue: &'a Catalogue,
    links: &Links,
) -> Result<&'a Route, Cause> {
    let route = catalogue.route(&message.header.destination).ok_or(Cause::NoRoute)?;
    let suppliers = &route.suppliers;
    let chosen = suppliers.iter().position(|name| links.admits(name)).unwrap_or(0);
    message.supplier.clone_from(&suppliers[chosen]);
    message.fallbacks = [&suppliers[..chosen], &suppliers[chosen + 1..]].concat();
    message.lane = Some(route.lane.unwrap_or(Lane::Normal).number());
    Ok(route)
}
