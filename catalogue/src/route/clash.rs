//! Routes that would have to compare currencies between which there is no rate.

use money::Currency;

use super::{Choice, Route, Routing, Side};

impl Routing {
    /// Says which two accounts a route cannot compare, and how to mend that. `currency` gives the
    /// one that an account's prices are in, if that is known.
    pub fn clash(
        &self,
        route: &Route,
        currency: impl Fn(Side, &str) -> Option<Currency>,
    ) -> Option<String> {
        let customers = route.guarded_customers.iter().flatten().map(|it| (Side::Customer, it));
        let suppliers = route.suppliers.iter().map(|it| (Side::Supplier, it));
        let compares = route.choice == Choice::Cheapest || route.refuses_loss();
        let mut known = (suppliers.chain(customers).filter(|_| compares))
            .filter_map(|(side, name)| Some((side, name, currency(side, name)?)));
        let (_, supplier, first) = known.next().filter(|(side, ..)| *side == Side::Supplier)?;
        let (side, name, other) = known.find(|it| !self.exchange.can_compare(first, it.2))?;
        Some(format!(
            "route {} cannot compare {first} (supplier {supplier}) with {other} ({side} {name}); \
             give both a rate under [routing], like exchange_rates = {{ {first} = 1, {other} = RATE }}",
            route.name
        ))
    }
}
