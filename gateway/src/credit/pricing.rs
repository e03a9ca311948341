//! What a customer pays for a part, by the prices in force as it arrives.

use std::time::Instant;

use catalogue::{Catalogue, Customer};
use money::Amount;
use prices::{Library, Prices, Rate};
use proto::events::Cause;
use proto::records::{Charge, Part, Sum};
use stream::Timestamp;

use super::purse::{Demand, Terms};

/// Gives the part its charge, if its customer has prices. A body that makes several SMS costs as
/// many.
pub fn price(part: &mut Part, catalogue: &Catalogue, books: &Library) -> Result<(), Cause> {
    let (prices, submitted) = (Prices::new(catalogue, books), &part.header.destination);
    let rewritten = prices::is_national(submitted).then(|| {
        catalogue.routing().decide(&edge::query(&part.account, &part.header)).ok()?.number
    });
    let number =
        rewritten.as_ref().and_then(Option::as_ref).map_or(&submitted[..], |it| it.as_ref());
    let each = match prices.price(&part.account, number, Timestamp(part.received_at)) {
        Rate::NoList => return Ok(()),
        Rate::Missing => return Err(Cause::NoPrice),
        Rate::Of(each) => each,
    };
    let parts = sms::count(part.header.alphabet(), &part.content.segment());
    let parts = parts.or(Err(Cause::TooLong))? as u32;
    let price = Sum::of(each * parts).ok_or(Cause::NoPrice)?;
    part.charge = Some(Charge { price, parts, lease: 0 });
    Ok(())
}

/// The credit that parts need, which were priced together. A customer with no limit needs none.
pub fn demand<'a>(
    customer: &Customer,
    parts: impl IntoIterator<Item = &'a Part>,
    since: Instant,
) -> Option<Demand> {
    let limit = customer.credit.limit?;
    let mut charges = parts.into_iter().filter_map(|part| part.charge.as_ref()).peekable();
    let terms = Terms { currency: charges.peek()?.price.money()?.currency, limit };
    let mut demand = Demand { terms, amount: Amount::ZERO, parts: 0, since };
    for charge in charges {
        demand.amount += charge.price.amount();
        demand.parts += charge.parts;
    }
    (demand.amount > Amount::ZERO).then_some(demand)
}
