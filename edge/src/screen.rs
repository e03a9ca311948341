//! What the catalogue refuses before a customer's part is stored.

use catalogue::{Catalogue, Customer};
use proto::events::Cause;
use proto::records::Part;
use smpp::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub status: Status,
    pub cause: Cause,
}

pub fn screen(_part: &Part, _customer: &Customer, _catalogue: &Catalogue) -> Result<(), Refusal> {
    Ok(())
}
