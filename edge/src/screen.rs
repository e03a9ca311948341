//! What the catalogue refuses before a customer's part is stored.

use catalogue::{Barred, Catalogue, Customer, Query};
use proto::events::Cause;
use proto::records::{Header, Part};
use smpp::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub status: Status,
    pub cause: Cause,
}

impl From<Barred<'_>> for Refusal {
    fn from(barred: Barred) -> Self {
        let (status, cause) = match barred {
            Barred::BadNumber => (Status::INVALID_DESTINATION, Cause::BadNumber),
            Barred::Sender => (Status::INVALID_SOURCE, Cause::Sender),
            Barred::BlockedForAll | Barred::BlockedForCustomer => {
                (Status::REJECTED, Cause::Blocked)
            }
            Barred::NoRoute => (Status::INVALID_DESTINATION, Cause::NoRoute),
            Barred::Refused(_) => (Status::REJECTED, Cause::Rule),
        };
        Self { status, cause }
    }
}

/// The assembler asks the same of the whole message, by the catalogue as it is then.
pub fn screen(part: &Part, customer: &Customer, catalogue: &Catalogue) -> Result<(), Refusal> {
    catalogue.routing().decide(&query(&customer.name, &part.header))?;
    Ok(())
}

pub fn query<'a>(customer: &'a str, header: &'a Header) -> Query<'a> {
    Query {
        customer,
        sender: &header.source,
        number: &header.destination,
        service_type: &header.service_type,
        priority_flag: header.priority_flag,
    }
}
