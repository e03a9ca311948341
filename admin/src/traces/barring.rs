//! A submit that is refused in its response is not in history, but the routes can say that it was.

use catalogue::{Barred, Catalogue};
use proto::records::Header;

use super::query::{MessageQuery, whole_number};

/// Some customers may never have had a route to the number, so their refusal is told only if nothing
/// was found.
pub fn note(query: &MessageQuery, is_unfound: bool, catalogue: &Catalogue) -> Option<String> {
    let sought = query.sought().filter(|_| query.before.is_none())?;
    // Bare digits that have found a message may well be an id, or a national number.
    let number = whole_number(sought).ok().filter(|_| is_unfound || sought.starts_with('+'))?;
    let header = Header { destination: number.clone().into(), ..Header::default() };
    let named = query.customer.as_deref().filter(|name| !name.is_empty());
    let customers = catalogue.customers().filter(|it| named.is_none_or(|name| it.name == name));
    let verdicts = Vec::from_iter(customers.map(|it| refusal(&it.name, &header, catalogue)));
    let count = verdicts.iter().flatten().count();
    let (customer, why) = verdicts.iter().flatten().next()?;
    let others = match count - 1 {
        0 => String::new(),
        others => format!(" So is one from {others} more of the customers."),
    };
    (is_unfound || count == verdicts.len()).then(|| {
        format!(
            "A plain submit from {customer} to +{number} is refused at present, because {why}.{others} \
             Refused submits are not recorded; `smsluice route explain` tries one in full."
        )
    })
}

fn refusal<'a>(customer: &'a str, header: &Header, of: &Catalogue) -> Option<(&'a str, String)> {
    let why = match of.routing().decide(&edge::query(customer, header)).err()? {
        Barred::BlockedForAll | Barred::BlockedForCustomer => {
            "the number is on a block list".into()
        }
        Barred::NoRoute => "no route takes it".into(),
        Barred::Refused(route) => format!("route {} refuses it", route.name),
        // Its sender is not known here.
        Barred::Sender | Barred::BadNumber => return None,
    };
    Some((customer, why))
}
