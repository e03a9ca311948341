//! Puts a message through the code that takes in, routes and cuts real ones, and reports each step.

#[cfg(test)]
mod price_tests;
mod report;
#[cfg(test)]
mod tests;

use catalogue::{Barred, Catalogue, Profile, Route, Wish};
use edge::{Origin, Refusal};
use prices::Prices;
use proto::events::{Cause, Direction};
use proto::records::{Header, Id, Message};
pub use report::{Candidate, Explanation, Failure, Miss, Question};
use smpp::{Address, Sm, Status, Tlv};
use stream::Timestamp;
use view::View;

use crate::{choice, mt, offers};

/// How many ids are tried to find each supplier's share.
const SAMPLES: u64 = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadQuestion {
    #[error("there is no {0} {1:?}")]
    Unknown(&'static str, String),
    #[error("routes depend on who sends the message; name a customer")]
    NoCustomer,
    #[error("an MT is given by its customer and an MO by its supplier; routing finds the other")]
    WrongPeer,
}

/// Opt-outs are not in the catalogue: see [`Explanation::opted_out`].
pub fn explain(
    question: &Question,
    view: &View,
    now: Timestamp,
) -> Result<Explanation, BadQuestion> {
    let catalogue = &view.catalogue.load().clone();
    let common = Profile::default();
    let origin = origin(question, catalogue, &common)?;
    let mut report = Explanation {
        catalogue_version: Some(catalogue.version()).filter(|version| *version > 0),
        mo: question.mo,
        customer: (!question.mo).then(|| origin.account.into()),
        from: question.from.clone(),
        to: question.to.clone(),
        ..Explanation::default()
    };
    match take_in(question, origin) {
        Ok(message) if question.mo => report.follow_mo(message, catalogue),
        Ok(message) => report.follow_mt(message, catalogue, view, now),
        Err(status) => {
            let reason = match status {
                Status::INVALID_DESTINATION => "it has no destination",
                Status::INVALID_SOURCE => "a name as sender can have at most 11 characters",
                Status::INVALID_MESSAGE_LENGTH => "its text takes more than 255 parts",
                _ => "its PDU would not be valid",
            };
            report.fail(Some(status), None, reason);
        }
    }
    Ok(report)
}

fn origin<'a>(
    question: &Question,
    catalogue: &'a Catalogue,
    common: &'a Profile,
) -> Result<Origin<'a>, BadQuestion> {
    let unknown = |kind, name: &String| BadQuestion::Unknown(kind, name.clone());
    let (account, profile) = match (question.mo, &question.customer, &question.supplier) {
        (true, Some(_), _) | (false, _, Some(_)) => return Err(BadQuestion::WrongPeer),
        (true, _, None) => ("", common),
        (true, _, Some(name)) => {
            let supplier = catalogue.supplier(name).ok_or_else(|| unknown("supplier", name))?;
            (&supplier.name[..], &supplier.profile)
        }
        (false, name, _) => {
            let only = catalogue.customers().next().filter(|_| catalogue.customers().len() == 1);
            let customer = match name {
                Some(name) => catalogue.customer(name).ok_or_else(|| unknown("customer", name))?,
                None => only.ok_or(BadQuestion::NoCustomer)?,
            };
            (&customer.name[..], &customer.profile)
        }
    };
    let direction = if question.mo { Direction::Mo } else { Direction::Mt };
    Ok(Origin { direction, account, bind: 0, profile })
}

fn take_in(question: &Question, origin: Origin) -> Result<Message, Status> {
    let address = |typed: &String| {
        let (ton, npi) = sms::number::guess_ton_npi(typed);
        Address { ton, npi, text: typed.clone().into() }
    };
    let (alphabet, body) = sms::text::encode(&question.text);
    let intake =
        |sm, profile| edge::intake(sm, Origin { profile, ..origin }, Id::default(), Timestamp(0));
    let envelope = Sm {
        service_type: question.service_type.clone().into(),
        source: address(&question.from),
        destination: address(&question.to),
        priority_flag: question.priority_flag,
        ..Sm::default()
    };
    let part = intake(envelope.clone(), origin.profile)?;
    // The text is in the common encoding, which the peer's own profile might misread.
    let tlvs = vec![Tlv { tag: Tlv::MESSAGE_PAYLOAD, value: body.into() }];
    let common = Profile::default();
    let text = intake(Sm { data_coding: alphabet.data_coding(), tlvs, ..envelope }, &common)?;
    Ok(Message {
        direction: part.direction,
        customer: part.account,
        header: Header { data_coding: text.header.data_coding, ..part.header },
        contents: vec![text.content],
        ..Message::default()
    })
}

impl Explanation {
    /// The numbers under which an opt-out would bar an MT that is otherwise sent.
    pub fn handsets(&self) -> impl Iterator<Item = &String> {
        let numbers = [&self.to].into_iter().chain(&self.rewritten_to);
        numbers.filter(|_| !self.mo && self.failure.is_none())
    }

    pub fn opted_out(&mut self) {
        self.suppliers.clear();
        self.fail(None, Some(Cause::OptedOut), "the handset has opted out of this customer");
    }

    fn follow_mt(
        &mut self,
        mut message: Message,
        catalogue: &Catalogue,
        view: &View,
        now: Timestamp,
    ) {
        let (routing, header) = (catalogue.routing(), message.header.clone());
        let query = edge::query(&message.customer, &header);
        (self.from, self.to) = (shown(&header.source), shown(&header.destination));
        let network = routing.network(query.number);
        (self.country, self.network) = network.map(|it| it.names()).unwrap_or_default();
        self.class = Some(routing.class(&query).name().into());

        let decision = routing.decide(&query);
        if matches!(decision, Ok(_) | Err(Barred::NoRoute | Barred::Refused(_))) {
            let misses = routing.misses(&query).into_iter().map(|(route, failed)| Miss {
                route: route.name.clone(),
                conditions: failed.iter().map(|condition| condition.key().into()).collect(),
            });
            self.passed_over = misses.collect();
        }
        let decision = match decision {
            Ok(decision) => decision,
            Err(barred) => return self.bar(barred),
        };
        self.route = Some(decision.route.name.clone());
        self.lane = Some(decision.lane.name().into());
        mt::apply(&decision, &mut message);
        self.rewritten_from = Some(shown(&message.header.source)).filter(|it| *it != self.from);
        self.rewritten_to = Some(shown(&message.header.destination)).filter(|it| *it != self.to);
        self.tlvs = message.added_tlvs().iter().map(|tlv| tlv.tag).collect();
        self.weigh_suppliers(&message, decision.route, catalogue, view, now);
    }

    fn weigh_suppliers(
        &mut self,
        message: &Message,
        route: &Route,
        catalogue: &Catalogue,
        view: &View,
        now: Timestamp,
    ) {
        let (number, library) = (offers::priced_number(message), view.books.load());
        let (prices, exchange) = (Prices::new(catalogue, &library), catalogue.routing().exchange());
        let rate = prices.price(&message.customer, number, now);
        self.price = rate.money().map(|it| it.amount.to_string());
        self.currency = rate.money().map(|it| it.currency.to_string());
        // The text is still in one piece, and is charged as the parts that a customer would send.
        let mut in_parts = message.clone();
        if edge::fit(&mut in_parts, &Profile::default()).is_ok() {
            in_parts.contents.iter_mut().for_each(|content| content.arrived = None);
        }
        let Ok(revenue) = offers::revenue(&in_parts, || rate) else {
            let reason = "the customer has prices, but none for this number";
            return self.fail(Some(Status::INVALID_DESTINATION), Some(Cause::NoPrice), reason);
        };
        let offers = offers::offers(message, number, revenue, route, catalogue, prices, now);
        let order = choice::order(&route.choice, &offers, exchange);
        let names = &route.suppliers;
        let standings = Vec::from_iter(names.iter().map(|name| view.links.standing(name)));
        let parts = Vec::from_iter(names.iter().map(|it| offers::parts_at(it, message, catalogue)));
        let mut picks = vec![0u32; names.len()];
        match order.last().map(|last| parts[*last]) {
            None => {
                let cause = offers::refusal(&offers);
                let reason = match cause {
                    Cause::Loss => "no supplier's cost is known to be within the price",
                    _ => "no supplier has a cost for this number",
                };
                self.fail(None, Some(cause), reason);
            }
            Some(Err(cause)) if order.iter().all(|at| parts[*at].is_err()) => {
                return self.fail(None, Some(cause), "no supplier's profile can carry it");
            }
            Some(_) => {
                for low in 0..SAMPLES {
                    let mut turns = choice::turns(&route.choice, &order, Id { high: 0, low });
                    // A supplier passes on what its profile cannot carry.
                    turns.retain(|at| parts[*at].is_ok());
                    picks[choice::pick(&turns, |at| standings[at].is_usable())] += 1;
                }
            }
        }
        let candidate = |at: usize| {
            let (cost, count) = (offers[at].cost, parts[at].ok());
            let margin = || exchange.margin(revenue?, cost? * count? as u32);
            Candidate {
                supplier: names[at].clone(),
                standing: format!("{:?}", standings[at]).to_lowercase(),
                percent: (f64::from(picks[at]) * 1000.0 / SAMPLES as f64).round() / 10.0,
                cost: cost.map(|it| it.amount.to_string()),
                currency: cost.map(|it| it.currency.to_string()),
                margin: margin().map(|it| it.amount.to_string()),
                parts: count,
                cause: offers[at].bar.or(parts[at].err()).map(word),
            }
        };
        let left_out = (0..names.len()).filter(|at| offers[*at].bar.is_some());
        self.suppliers = order.iter().copied().chain(left_out).map(candidate).collect();
    }

    fn follow_mo(&mut self, mut message: Message, catalogue: &Catalogue) {
        (self.from, self.to) = (shown(&message.header.source), shown(&message.header.destination));
        let reply = crate::reply(&message, catalogue);
        self.customer = reply.customer.map(Into::into);
        self.keyword = reply.keyword.map(Into::into);
        for (customer, wish) in reply.wishes {
            let list = if wish == Wish::Stop { &mut self.stops } else { &mut self.starts };
            list.push(customer.into());
        }
        let Some(customer) = reply.customer.and_then(|name| catalogue.customer(name)) else {
            let reason = "no customer has this number, or this keyword on it";
            return self.fail(None, Some(Cause::NoRoute), reason);
        };
        match edge::fit(&mut message, &customer.profile) {
            Ok(()) => self.parts = Some(message.contents.len()),
            Err(cause) => self.fail(None, Some(cause), "the customer's profile cannot carry it"),
        }
    }

    fn bar(&mut self, barred: Barred) {
        let reason = match barred {
            Barred::BadNumber => "the destination is not a number of up to 20 digits".into(),
            Barred::Sender => "the sender is not among the customer's senders".into(),
            Barred::BlockedForAll => "the number is in routing.blocked".into(),
            Barred::BlockedForCustomer => "the number is in the customer's block list".into(),
            Barred::NoRoute => "no route matches".into(),
            Barred::Refused(route) => {
                self.route = Some(route.name.clone());
                format!("route {} refuses it", route.name)
            }
        };
        let Refusal { status, cause } = barred.into();
        self.fail(Some(status), Some(cause), reason);
    }

    fn fail(&mut self, status: Option<Status>, cause: Option<Cause>, reason: impl Into<String>) {
        let status = status.map(|it| it.name().map_or_else(|| it.to_string(), Into::into));
        self.failure = Some(Failure { status, cause: cause.map(word), reason: reason.into() });
    }
}

fn shown(address: &[u8]) -> String {
    String::from_utf8_lossy(sms::number::normalise(address)).into_owned()
}

fn word(cause: Cause) -> String {
    cause.as_str_name().trim_start_matches("CAUSE_").to_lowercase()
}
