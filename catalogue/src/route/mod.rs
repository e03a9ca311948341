//! Which route takes an MT, what bars one, and which customer gets an MO.
//!
//! `docs/routing.md` is the manual.

mod clash;
mod index;
mod list;
mod networks;
mod owners;
mod price_list;
mod rewrite;
mod rule;
mod terms;
#[cfg(test)]
mod tests;
mod words;

use foldhash::{HashMap, HashSet};
pub use index::Condition;
use index::{Conditions, Index, Passed};
use list::Blocked;
use money::{Currency, Exchange};
pub use networks::Network;
use networks::Networks;
use owners::Owners;
pub use owners::Reply;
pub(crate) use price_list::decimal;
pub use price_list::{PriceList, Side, instant};
pub use rewrite::Rewrite;
pub use rule::{Choice, Route};
use smallvec::SmallVec;
use sms::number::normalise;
use terms::Terms;
pub use words::{Wish, Words};

use crate::error::Result;
use crate::prefix;
use crate::reader::Table;
use crate::{Catalogue, Lane, schema};

/// All that routes can see of an MT, as its customer submitted it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub customer: &'a str,
    pub sender: &'a [u8],
    pub number: &'a [u8],
    pub service_type: &'a [u8],
    pub priority_flag: u32,
}

#[derive(Debug, PartialEq)]
pub struct Decision<'a> {
    /// It has at least one supplier.
    pub route: &'a Route,
    pub lane: Lane,
    /// The destination, if the route rewrites it.
    pub number: Option<String>,
}

/// Why an MT cannot be sent, in the order in which that is checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Barred<'a> {
    BadNumber,
    Sender,
    BlockedForAll,
    BlockedForCustomer,
    NoRoute,
    Refused(&'a Route),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Routing {
    routes: Vec<Route>,
    index: Index,
    networks: Networks,
    blocked: Blocked,
    /// Only of the customers that have any but the default.
    terms: HashMap<String, Terms>,
    /// By [`Side`], and only of the accounts that have a currency.
    price_lists: [HashMap<String, PriceList>; 2],
    exchange: Exchange,
    owners: Owners,
}

impl Routing {
    /// In the file's order.
    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    pub fn decide(&self, query: &Query) -> std::result::Result<Decision<'_>, Barred<'_>> {
        let terms = self.terms.get(query.customer);
        let check = |number: &[u8]| match normalise(number) {
            number if !prefix::is_digits(number) => Err(Barred::BadNumber),
            _ if terms.is_some_and(|it| !it.allows(query.sender)) => Err(Barred::Sender),
            number if self.blocked.has(number) => Err(Barred::BlockedForAll),
            number if terms.is_some_and(|it| it.blocked.has(number)) => {
                Err(Barred::BlockedForCustomer)
            }
            _ => Ok(()),
        };
        check(query.number)?;
        let route = self.first_match(query).ok_or(Barred::NoRoute)?;
        if route.suppliers.is_empty() {
            return Err(Barred::Refused(route));
        }
        let number = route.rewrite.number(query.number);
        number.as_ref().map_or(Ok(()), |number| check(number.as_bytes()))?;
        let sent = normalise(number.as_ref().map_or(query.number, String::as_bytes));
        if self.blocked.has_national(sent) {
            return Err(Barred::BlockedForAll);
        }
        if terms.is_some_and(|it| it.blocked.has_national(sent)) {
            return Err(Barred::BlockedForCustomer);
        }
        Ok(Decision { route, lane: route.lane.unwrap_or_else(|| self.class(query)), number })
    }

    /// The conditions that the message fails, for each route before the first that it matches.
    pub fn misses(&self, query: &Query) -> Vec<(&Route, Vec<Condition>)> {
        let passed = Vec::from_iter(self.index.in_use().map(|it| (it, self.passed(it, query))));
        let failed = |route: u32| {
            Vec::from_iter(passed.iter().filter(|(_, it)| !it.has(route)).map(|(it, _)| *it))
        };
        let routes = self.routes.iter().zip(0..).map(|(route, at)| (route, failed(at)));
        routes.take_while(|(_, failed)| !failed.is_empty()).collect()
    }

    pub fn class(&self, query: &Query) -> Lane {
        self.terms.get(query.customer).map_or(Lane::Normal, |terms| terms.class(query))
    }

    pub fn network(&self, number: &[u8]) -> Option<&Network> {
        self.networks.of(normalise(number)).map(|(_, network)| network)
    }

    /// The network of a normalised number, after the length of the prefix that decided it.
    pub fn listing(&self, number: &[u8]) -> Option<(usize, &Network)> {
        self.networks.of(number)
    }

    /// Whether there is a table of networks.
    pub fn has_networks(&self) -> bool {
        !self.networks.codes.is_empty()
    }

    /// `None` for an account without a currency.
    pub fn price_list(&self, side: Side, name: &str) -> Option<&PriceList> {
        self.price_lists[side as usize].get(name)
    }

    /// A supplier that is removed still charges for the parts that it has yet to answer.
    pub(crate) fn keep_costs(&mut self, supplier: &str, earlier: &Self) {
        let costs = earlier.price_list(Side::Supplier, supplier).cloned();
        self.price_lists[Side::Supplier as usize].extend(costs.map(|it| (supplier.into(), it)));
    }

    pub fn currency(&self, side: Side, name: &str) -> Option<Currency> {
        self.price_list(side, name).map(|list| list.currency)
    }

    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// Whether handsets can opt out of the customer's messages.
    pub fn heeds_stop(&self, customer: &str) -> bool {
        self.terms.get(customer).is_some_and(|terms| terms.opt_out.is_some())
    }

    fn first_match(&self, query: &Query) -> Option<&Route> {
        let passed: SmallVec<[_; Condition::ALL.len()]> =
            self.index.in_use().map(|condition| self.passed(condition, query)).collect();
        self.index.first(&passed).map(|at| &self.routes[at as usize])
    }

    fn passed(&self, condition: Condition, query: &Query) -> Passed<'_> {
        let passed = |value: &[u8]| self.index.passed(condition, value);
        let network = || self.network(query.number);
        match condition {
            Condition::Customer => passed(query.customer.as_bytes()),
            Condition::Prefix => passed(normalise(query.number)),
            Condition::Country => passed(network().map_or("", |it| &it.country).as_bytes()),
            Condition::Network => passed(network().map_or("", |it| &it.code).as_bytes()),
            Condition::Sender => passed(&prefix::fold_sender(query.sender)),
            Condition::Class => passed(self.class(query).name().as_bytes()),
        }
    }

    /// `catalogue` has its customers and suppliers.
    pub(crate) fn read(file: &Table, catalogue: &Catalogue) -> Result<Self> {
        let shared = file.table("routing", &schema::ROUTING)?;
        let mut routing = Self {
            networks: shared.optional("networks", Networks::read)?.unwrap_or_default(),
            blocked: shared.optional("blocked", list::blocked)?.unwrap_or_default(),
            exchange: shared.optional("exchange_rates", price_list::exchange)?.unwrap_or_default(),
            ..Self::default()
        };
        for (name, table) in file.named_tables("customers", &schema::CUSTOMER)? {
            let (terms, customer) = (Terms::read(&table)?, catalogue.customer(name));
            let customer = customer.expect("it was read from the same table");
            routing.owners.add(customer, terms.opt_out.is_some(), &table)?;
            routing.read_price_list(Side::Customer, name, &table)?;
            if terms != Terms::default() {
                routing.terms.insert(name.into(), terms);
            }
        }
        let suppliers = file.named_tables("suppliers", &schema::SUPPLIER)?;
        for (name, table) in &suppliers {
            routing.read_price_list(Side::Supplier, name, table)?;
        }
        routing.read_routes(file, catalogue)?;

        let used = HashSet::from_iter(routing.routes.iter().flat_map(|route| &route.suppliers));
        for (_, table) in suppliers.iter().filter(|(name, _)| !used.contains(&name.to_string())) {
            table.place.warn("no route uses it, so it gets no messages");
        }
        Ok(routing)
    }

    fn read_price_list(&mut self, side: Side, name: &str, account: &Table) -> Result<()> {
        let key = if side == Side::Customer { "prices" } else { "costs" };
        let list = PriceList::read(account, key, &self.networks)?;
        self.price_lists[side as usize].extend(list.map(|list| (name.into(), list)));
        Ok(())
    }

    fn read_routes(&mut self, file: &Table, catalogue: &Catalogue) -> Result<()> {
        let items = file.optional("routes", |value| {
            value.items().ok_or_else(|| value.place.error("each needs a table headed [[routes]]"))
        })?;
        let mut names = HashSet::default();
        for (item, number) in items.iter().flatten().zip(1..) {
            let table = item.table(&schema::ROUTE)?;
            let route = Route::read(number, &table, catalogue)?;
            if !names.insert(route.name.clone()) {
                return Err(table.place_of("name").error("an earlier route has it; rename one"));
            }
            self.check_prices(&route, &table)?;
            let conditions = rule::conditions(&table, catalogue, &self.networks)?;
            self.check_reach(&route, &conditions, &table)?;
            self.index.add(conditions);
            self.routes.push(route);
        }
        if self.routes.is_empty() {
            file.place_of("routes").warn("there are none, so nothing can be sent; add [[routes]]");
        }
        Ok(())
    }

    fn check_prices(&self, route: &Route, table: &Table) -> Result<()> {
        let place = table.place_of(if route.refuses_loss() { "refuse_loss" } else { "least_cost" });
        if let Some(clash) = self.clash(route, |side, name| self.currency(side, name)) {
            return Err(place.error(clash));
        }
        let fate = match route.choice {
            _ if route.refuses_loss() => "this route leaves it out",
            Choice::Cheapest => "it comes after those that have",
            _ => return Ok(()),
        };
        let lacks = |side, name: &&String| self.currency(side, name).is_none();
        let mend = "if they come from rate sheets, give it a currency";
        if let Some(name) = route.suppliers.iter().find(|it| lacks(Side::Supplier, it)) {
            place.warn(format!("{name} has no costs, so {fate}; {mend}"));
        }
        let mut customers = route.guarded_customers.iter().flatten();
        if let Some(name) = customers.find(|it| lacks(Side::Customer, it)) {
            place.warn(format!("{name} has no prices, so this route refuses its messages; {mend}"));
        }
        Ok(())
    }

    /// Refuses a route that earlier ones leave nothing, and warns of entries that they take.
    fn check_reach(&self, route: &Route, conditions: &Conditions, table: &Table) -> Result<()> {
        for shadow in self.index.shadows(conditions) {
            let (name, earlier) = (&route.name, &self.routes[shadow.earlier as usize].name);
            if shadow.is_total {
                return Err(table.place.error(format!(
                    "route {name} can never match, as the first match wins and route {earlier} \
                     comes first; move it up or remove it"
                )));
            }
            let entry = conditions[shadow.condition as usize][shadow.entry].text();
            let more = match shadow.entries - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            table.place_of(shadow.condition.key()).warn(format!(
                "{entry}{more} never reaches route {name}, as route {earlier} comes first"
            ));
        }
        Ok(())
    }
}
