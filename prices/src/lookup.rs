//! The price of one part, from the catalogue and the books together.

use catalogue::{Catalogue, PriceList, Routing};
use money::{Currency, Money};
use sms::number::normalise;
use stream::Timestamp;

use crate::{Library, Side};

/// What one part to some number costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// The account has no prices at all.
    NoList,
    /// It has prices or a credit limit, but no price for this number.
    Missing,
    Of(Money),
}

impl Rate {
    pub fn money(self) -> Option<Money> {
        match self {
            Self::Of(money) => Some(money),
            Self::NoList | Self::Missing => None,
        }
    }
}

/// Where a price is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Catalogue,
    Book,
}

#[derive(Clone, Copy)]
pub struct Prices<'a> {
    catalogue: &'a Catalogue,
    routing: &'a Routing,
    library: &'a Library,
}

impl<'a> Prices<'a> {
    pub fn new(catalogue: &'a Catalogue, library: &'a Library) -> Self {
        Self { catalogue, routing: catalogue.routing(), library }
    }

    /// It is in the customer's `currency`, if that is set.
    pub fn price(self, customer: &str, number: &[u8], at: Timestamp) -> Rate {
        self.find(Side::Customer, customer, number, at).0
    }

    pub fn cost(self, supplier: &str, number: &[u8], at: Timestamp) -> Rate {
        self.find(Side::Supplier, supplier, number, at).0
    }

    /// The catalogue's entries come first, then the book, and then the catalogue's `"*"`.
    pub fn find(
        self,
        side: Side,
        name: &str,
        number: &[u8],
        at: Timestamp,
    ) -> (Rate, Option<Origin>) {
        let (list, book) = (self.routing.price_list(side, name), self.library.book(side, name));
        if book.is_none() && list.is_none_or(PriceList::is_empty) {
            // Or a prepaid customer whose first sheet is late would send without end, for nothing.
            let is_limited = side == Side::Customer
                && list.is_some()
                && self.catalogue.customer(name).is_some_and(|it| it.credit.limit.is_some());
            return (if is_limited { Rate::Missing } else { Rate::NoList }, None);
        }
        let number = normalise(number);
        let by_network =
            list.is_some_and(PriceList::has_networks) || book.is_some_and(|it| it.has_networks());
        let network = by_network.then(|| self.routing.listing(number)).flatten();
        let written = |money| (money, Origin::Catalogue);
        let in_book = || {
            // A customer's balance is in its currency, and must not be charged in another.
            let is_payable = |money: &Money| {
                side == Side::Supplier || list.is_none_or(|it| it.currency == money.currency)
            };
            Some((book?.find(number, network, at).filter(is_payable)?, Origin::Book))
        };
        let found = (list.and_then(|it| it.entry(number, network, at.0)).map(written))
            .or_else(in_book)
            .or_else(|| list?.elsewhere(at.0).map(written));
        found.map_or((Rate::Missing, None), |(money, origin)| (Rate::Of(money), Some(origin)))
    }

    /// What the books have brought about that the operator must mend, each with its mend.
    pub fn faults(self) -> Vec<String> {
        let currency = |side, name: &str| -> Option<Currency> {
            let book = self.library.book(side, name).map(|book| book.currency());
            book.or(self.routing.currency(side, name))
        };
        let routes = self.routing.routes().iter();
        let mut faults = Vec::from_iter(routes.filter_map(|it| self.routing.clash(it, currency)));
        for side in [Side::Customer, Side::Supplier] {
            for (name, holding) in self.library.holdings(side) {
                let Some(book) = &holding.book else { continue };
                let (theirs, ours) = (book.currency(), self.routing.currency(side, name));
                if let Some(ours) = ours.filter(|ours| *ours != theirs) {
                    faults.push(format!(
                        "the book of {side} {name} is in {theirs}, but its currency is {ours}; \
                         import a sheet in {ours}"
                    ));
                }
                if book.has_networks() && !self.routing.has_networks() {
                    faults.push(format!(
                        "the book of {side} {name} prices networks, which match no number; add \
                         networks = {{ file = \"PATH\" }} under [routing]"
                    ));
                }
            }
        }
        for customer in self.catalogue.customers().filter(|it| it.credit.limit.is_some()) {
            let name = &customer.name;
            if self.routing.price_list(Side::Customer, name).is_none_or(PriceList::is_empty)
                && self.library.book(Side::Customer, name).is_none()
            {
                faults.push(format!(
                    "customer {name} has a credit_limit but no prices, so all that it sends is \
                     refused; give it prices, or import a sheet"
                ));
            }
        }
        faults.sort();
        faults
    }
}

/// Prices go by international numbers, which a national one becomes only by being rewritten.
pub fn number<'a>(submitted: &'a [u8], sent: &'a [u8]) -> &'a [u8] {
    if is_national(submitted) { sent } else { submitted }
}

pub fn is_national(number: &[u8]) -> bool {
    normalise(number).starts_with(b"0")
}
