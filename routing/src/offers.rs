//! What each of a route's suppliers would charge for a message, and whether it may have it.

use std::cmp::Ordering;

use catalogue::{Catalogue, Route};
use money::Money;
use prices::{Prices, Rate};
use proto::events::Cause;
use proto::records::{Message, Tries};
use smallvec::SmallVec;
use stream::Timestamp;
use view::View;

/// One for each of the route's suppliers, in its order.
pub type Offers = SmallVec<[Offer; 4]>;

#[derive(Clone, Copy)]
pub struct Offer {
    /// For one part.
    pub cost: Option<Money>,
    /// Why the supplier is left out.
    pub bar: Option<Cause>,
}

/// The number that prices go by, once a message is routed.
pub fn priced_number(message: &Message) -> &[u8] {
    prices::number(&message.submitted().destination, &message.header.destination)
}

/// What the customer pays for the whole message. It fails if that should be known and is not.
pub fn revenue(message: &Message, rate: impl FnOnce() -> Rate) -> Result<Option<Money>, Cause> {
    if let Some(charged) = message.price {
        return Ok(charged.money());
    }
    let arrived = message.contents.first().and_then(|first| first.arrived.as_ref());
    let parts = arrived.map_or(message.contents.len(), |arrived| arrived.contents.len());
    match rate() {
        Rate::Missing => Err(Cause::NoPrice),
        rate => Ok(rate.money().map(|price| price * parts as u32)),
    }
}

pub fn offers(
    message: &Message,
    number: &[u8],
    revenue: Option<Money>,
    route: &Route,
    catalogue: &Catalogue,
    prices: Prices,
    now: Timestamp,
) -> Offers {
    let offer = |supplier: &String| {
        let rate = prices.cost(supplier, number, now);
        let parts = || parts_at(supplier, message, catalogue).unwrap_or(1);
        let bar = match rate {
            Rate::Missing => Some(Cause::NoPrice),
            _ if route.refuses_loss() && !pays(revenue, rate, parts(), catalogue) => {
                Some(Cause::Loss)
            }
            _ => None,
        };
        Offer { cost: rate.money(), bar }
    };
    route.suppliers.iter().map(offer).collect()
}

/// Whether a message, which is fitted to its supplier, would leave at a loss that its route refuses.
pub fn is_loss(message: &Message, view: &View, at: Timestamp) -> bool {
    if !message.refuses_loss() {
        return false;
    }
    let (catalogue, library, number) =
        (view.catalogue.load(), view.books.load(), priced_number(message));
    let prices = Prices::new(&catalogue, &library);
    let revenue = revenue(message, || prices.price(&message.customer, number, at)).unwrap_or(None);
    let cost = prices.cost(&message.supplier, number, at);
    // The operator may have lifted the rule since.
    let decide =
        || catalogue.routing().decide(&edge::query(&message.customer, message.submitted()));
    !pays(revenue, cost, message.parts_on_air(), &catalogue)
        && decide().is_ok_and(|decision| decision.route.refuses_loss())
}

/// What cannot be shown to pay counts as a loss.
fn pays(revenue: Option<Money>, cost: Rate, parts: usize, catalogue: &Catalogue) -> bool {
    let compare = || catalogue.routing().exchange().compare(revenue?, cost.money()? * parts as u32);
    compare().is_some_and(Ordering::is_ge)
}

/// Why a message is refused when every supplier is left out.
pub fn refusal(offers: &[Offer]) -> Cause {
    let is_loss = offers.iter().any(|offer| offer.bar == Some(Cause::Loss));
    if is_loss { Cause::Loss } else { Cause::NoPrice }
}

/// The parts for which a supplier would charge. Only a message that must be cut anew is copied.
pub fn parts_at(supplier: &str, message: &Message, catalogue: &Catalogue) -> Result<usize, Cause> {
    let profile = &catalogue.supplier(supplier).ok_or(Cause::NoRoute)?.profile;
    let was_fitted = message.contents.first().is_some_and(|first| first.arrived.is_some());
    if !was_fitted && !edge::needs_refit(message, &Tries::default(), profile) {
        return Ok(message.parts_on_air());
    }
    let mut message = message.clone();
    edge::fit(&mut message, profile).map(|()| message.parts_on_air())
}
